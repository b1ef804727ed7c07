"""Lattice fitting: the regular grid of pots or wells behind some points, by seeded region growing.

A point and two of its neighbours propose a basis, which grows outwards under a homography. The
proposal that makes the points likeliest, against points strewn at random, is kept.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations, product
from math import lgamma, log, pi

import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.data.site_names import site_name

_SEEDS = 8
_TOLERANCE = 0.3  # how far a point may lie from its site, in the shortest distance between sites
_LEAST_SCATTER = 0.03  # likewise; so that a few exact points cannot outweigh many good ones
_LEAST_EVIDENCE = 4.0  # log odds against points strewn at random
_STRAY_COST = 1.0  # log odds against a stray point that lies on a site
_LEAST_FILLED = 0.5  # any points lie near the sites of a grid that is fine enough
_MOST_SHEAR = 0.25  # the cosine between rows and columns
_PERSPECTIVE = 0.03  # by how much the pitch usually changes from one site to the next
_DIRECTIONS = np.array([[1, 0], [0, 1], [1, 1], [1, -1], [2, 1], [2, -1], [1, 2], [1, -2]])


@dataclass(frozen=True, eq=False)
class Lattice:
    """A grid of S sites, row by row from the top left, and the N points that it was fitted to.

    Rows run along whichever of its axes is nearer the horizontal.

    Attributes:
        names: (S,) A1, A2, ... B1, whether or not a site has a point.
        sites: (S, 2) row and column, from 0.
        centres: (S, 2) x, y in pixels.
        cells: (S, 4, 2) corners of each site's share of the plane. They tile it, like bricks if
            the grid is staggered.
        site_of: (N,) the site of each point; -1 for a stray one. No site has two.
        pitch: Pixels between the nearest sites.
        staggered: Whether every second row or column is shifted by half a step, as in a honeycomb.
    """

    names: list[str]
    sites: Ints
    centres: Floats
    cells: Floats
    site_of: Ints
    pitch: float
    staggered: bool

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and of columns."""
        rows, columns = self.sites.max(axis=0) + 1
        return int(rows), int(columns)


#: Given the (S, 4, 2) cells of a grid and of the line next to it, whether that line has sites too.
Continues = Callable[[Floats, Floats], bool]


def fit_lattice(points: Floats, continues: Continues | None = None) -> Lattice | None:
    """Return the grid that most of (N, 2) points lie on, or None if they show none.

    It may be turned, staggered, in mild perspective, or a single row. It takes four points,
    and half of its sites filled. A dozen points or fewer may show a grid by chance, and a
    stray one that lies right on a site beside the grid counts. It reaches as far as the points
    do, and then as far as it `continues`.
    """
    points = np.asarray(points, np.float64).reshape(-1, 2)
    if len(np.unique(points, axis=0)) < 4:
        return None
    fits = [fit for seed, basis in _proposals(points) if (fit := _grow(points, seed, basis))]
    if not fits:
        return None
    best = max(fits, key=lambda fit: fit.evidence(fit.on_site))
    members = best.without_stray_edges()
    if 2 * members.sum() <= len(points) or best.evidence(members) < _LEAST_EVIDENCE:
        return None
    bounds = np.array([best.steps[members].min(axis=0), best.steps[members].max(axis=0)])
    if members.sum() < _LEAST_FILLED * len(best.steps_within(bounds)):
        return None
    return best.lattice(members, best.widened(bounds, continues) if continues else bounds)


@dataclass(frozen=True, eq=False)
class _Fit:
    """A grid without bounds, with steps to the right and down.

    Attributes:
        homography: From steps to pixels.
        steps: (N, 2) of the site nearest to each point, which is `misses` (N,) pixels from it.
        stride: (2,) steps from one column, and one row, to the next. A staggered grid has 2 for
            one of them, and sites only where the steps' sum is even.
        area: Square pixels over which stray points are spread.
    """

    homography: Floats
    steps: Ints
    misses: Floats
    on_site: Bools
    stride: Ints
    pitch: float
    area: float

    def evidence(self, members: Bools) -> float:
        """Return the log odds that some points fill this grid, against lying at random."""
        count, spans = int(members.sum()), np.ptp(self.steps[members], axis=0) + 1
        sites = max(count, spans.prod() / self.stride.prod())
        free = count - 1 - np.count_nonzero(spans > 1)  # the others only fix the grid
        if free < 1:
            return -np.inf
        variance = np.sum(self.misses[members] ** 2) / (2 * free)
        variance += (_LEAST_SCATTER * self.pitch) ** 2
        closeness = log(self.area / (2 * pi * variance)) - 1
        seatings = lgamma(sites + 1) - lgamma(sites - count + 1)
        return float(free * (closeness - seatings / count) - _log_choose(len(members), count))

    def without_stray_edges(self) -> Bools:
        """Return the points on sites, but for outer rows and columns that chance explains better.

        Such a row would shift every name. One that directly follows the last shifts none, and is
        kept: a tray's last row is often part full.
        """

        def merit(members: Bools) -> float:
            return self.evidence(members) + _STRAY_COST * int(members.sum())

        path = [self.on_site]
        while peeled := self._peeled(path[-1]):
            path.append(max(peeled, key=merit))
        best = max(path, key=merit)
        low, high = self.steps[best].min(axis=0), self.steps[best].max(axis=0)
        beyond = (self.steps < low) | (self.steps > high + np.array([0, 1]))
        return np.asarray(self.on_site & ~beyond.any(axis=1))

    def _peeled(self, members: Bools) -> list[Bools]:
        """Return `members` without each outer row or column that is mostly empty."""
        low, high = self.steps[members].min(axis=0), self.steps[members].max(axis=0)
        edges = np.hstack([self.steps == low, self.steps == high]).T
        lengths = np.tile((high - low + 1)[::-1] / self.stride.prod(), 2)
        sparse = 2 * np.sum(members & edges, axis=1) < lengths
        return [rest for rest in members & ~edges[sparse] if rest.any()]

    def steps_within(self, bounds: Ints) -> Ints:
        """Return (S, 2) the sites from the least to the greatest of (2, 2) steps."""
        (left, top), (right, bottom) = bounds
        down, across = np.mgrid[top : bottom + 1, left : right + 1].reshape(2, -1)
        return np.asarray(np.c_[across, down][(across + down) % self.stride.prod() == 0])

    def cells(self, steps: Ints) -> Floats:
        """Return (S, 4, 2) the corners of some sites' cells, clockwise from the top left."""
        corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * self.stride / 2
        return _project(self.homography, steps[:, None] + corners)

    def widened(self, bounds: Ints, continues: Continues) -> Ints:
        """Return (2, 2) bounds, moved outwards line by line for as long as the grid goes on."""
        known, bounds = self.cells(self.steps_within(bounds)), bounds.copy()
        for axis, (end, way) in product((1, 0), enumerate((-1, 1))):
            while True:
                line = bounds.copy()
                line[:, axis] = bounds[end, axis] + way
                if not len(steps := self.steps_within(line)):
                    break
                if not continues(known, self.cells(steps)):
                    break
                bounds[end, axis] += way
        return bounds

    def lattice(self, members: Bools, bounds: Ints) -> Lattice:
        """Return the part of the grid within (2, 2) bounds, with some of the points on it."""
        steps = self.steps_within(bounds)
        sites = ((steps - bounds[0]) // self.stride)[:, ::-1]
        order = np.lexsort(sites.T[::-1])
        steps, sites = steps[order], sites[order]
        numbers = {tuple(step): number for number, step in enumerate(steps)}
        site_of = np.full(len(members), -1)
        site_of[members] = [numbers[tuple(step)] for step in self.steps[members]]
        return Lattice(
            names=[site_name(row, column) for row, column in sites.tolist()],
            sites=sites,
            centres=_project(self.homography, steps),
            cells=self.cells(steps),
            site_of=site_of,
            pitch=self.pitch,
            staggered=bool(self.stride.prod() > 1),
        )


def _proposals(points: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Yield origins from the middle of the points, each with a (2, 2) basis, a vector a row."""
    at = np.unique(points @ np.array([1, 1j]))
    seeds = at[np.argsort(np.abs(at - at.mean()), kind="stable")]
    offsets = (at - seeds[:100, None]).ravel()

    def typical(offset: complex, reach: float) -> complex:
        for _ in range(2):  # mean shift: one pair of points is too noisy to grow from
            offset = offsets[np.abs(offsets - offset) <= reach].mean()
        return offset

    for seed in seeds[:_SEEDS]:
        near = (at - seed)[np.argsort(np.abs(at - seed), kind="stable")][1:]
        for first in near[:2]:
            reach = _TOLERANCE * abs(first)
            first = typical(first, reach)
            aside = near[np.abs((near / first).imag) > 0.25 + 0.1 * np.abs(near / first)]
            seconds = [typical(second, reach) for second in aside[:1]]
            if len(aside) < len(near) / 3:
                seconds.append(first * 1j)  # a single row
            for second in seconds:
                basis = np.array([[first.real, first.imag], [second.real, second.imag]])
                if abs((second / first).imag) > 0.2:
                    yield np.array([seed.real, seed.imag]), _reduced(basis)


def _reduced(basis: Floats) -> Floats:
    """Return the shortest basis of the same grid, shorter vector first (Lagrange's reduction)."""
    short, long = sorted(basis, key=np.linalg.norm)
    multiple = round(short @ long / (short @ short))
    basis = np.array([short, long - multiple * short])
    return _reduced(basis) if multiple else basis


def _grow(points: Floats, origin: Floats, basis: Floats) -> _Fit | None:
    """Fit a grid to the points near its origin, and then to ever more."""
    pitch = float(np.linalg.norm(basis[0]))
    local = (points - origin) / pitch
    homography: Floats = np.vstack([np.c_[basis.T / pitch, [0, 0]], [0, 0, 1]])
    start = homography
    extent = np.abs(_seat(local, start)[0]).max()
    for reach in [*1.6 ** np.arange(1, log(extent + 1, 1.6) + 1), np.inf]:
        steps, _, on_site = _seat(local, homography)
        used = on_site & (np.abs(steps).max(axis=1) <= reach)
        homography = _homography(steps[used], local[used], start, _TOLERANCE / 3)
    steps, misses, on_site = _seat(local, homography)
    scatter = float(np.sqrt(np.sum(misses[on_site] ** 2) / max(on_site.sum(), 1)))
    homography = _homography(steps[on_site], local[on_site], start, scatter + 1e-3)
    steps, misses, on_site = _seat(local, homography)
    if on_site.sum() < 4:
        return None
    homography = np.array([[pitch, 0, origin[0]], [0, pitch, origin[1]], [0, 0, 1]]) @ homography
    middle = steps[on_site].mean(axis=0)
    basis = _project(homography, middle + np.eye(2)) - _project(homography, middle)
    to_axes, stride = _axes(steps[on_site], basis)
    right, down = np.linalg.inv(to_axes) @ basis @ np.array([1, 1j])
    if abs(np.cos(np.angle(down / right))) > _MOST_SHEAR:
        return None
    homography[:, :2] = homography[:, :2] @ np.linalg.inv(to_axes).T
    misses, pitch = misses * pitch, float(np.linalg.norm(_reduced(basis)[0]))
    return _Fit(homography, steps @ to_axes, misses, on_site, stride, pitch, _area(points))


def _seat(points: Floats, homography: Floats) -> tuple[Ints, Floats, Bools]:
    """Return each point's nearest site, its distance, and whether it is the one on that site."""
    inverse = np.linalg.inv(homography).astype(float)
    steps = _project(inverse, points).clip(-1e4, 1e4).round().astype(np.int64)
    misses = np.linalg.norm(_project(homography, steps) - points, axis=1)
    order = np.argsort(misses, kind="stable")
    nearest = np.zeros(len(points), np.bool_)
    nearest[order[np.unique(steps[order] @ [1, 1 << 16], return_index=True)[1]]] = True
    return steps, misses, nearest & (misses < _TOLERANCE)


def _homography(steps: Ints, points: Floats, start: Floats, scatter: float) -> Floats:
    """Fit by the direct linear transform, with a ridge that holds it to `start` where unknown."""
    lifted = np.c_[steps, np.ones(len(steps))]
    x, y, zeros = points[:, :1], points[:, 1:], np.zeros_like(lifted)
    design = np.vstack([np.c_[lifted, zeros, -x * steps], np.c_[zeros, lifted, -y * steps]])
    ridge = np.array([0.05] * 6 + [scatter / _PERSPECTIVE] * 2) ** 2
    moments = design.T @ points.T.ravel() + ridge * start.ravel()[:8]
    return np.append(np.linalg.solve(design.T @ design + np.diag(ridge), moments), 1).reshape(3, 3)


def _axes(steps: Ints, basis: Floats) -> tuple[Ints, Ints]:
    """Return the (2, 2) matrix that turns steps into steps to the right and down, and the stride.

    The axes are the two directions, as square and level as may be, whose rectangle the points fill.
    """
    choices = []
    for pair in combinations(_DIRECTIONS, 2):
        axes = np.array(pair)
        cells = abs(axes[0, 0] * axes[1, 1] - axes[0, 1] * axes[1, 0])
        if cells > 2 or (cells == 2 and np.any(axes.sum(axis=0) % 2)):
            continue  # neither a basis, nor a rectangle with a site in its middle
        lengths = np.linalg.norm(axes @ basis, axis=1)
        units = axes @ basis / lengths[:, None]
        order = np.argsort(-np.abs(units[:, 0]), kind="stable")
        axes, units, lengths = axes[order], units[order], lengths[order]
        axes = axes * np.where(np.diag(units) < 0, -1, 1)[:, None]
        to_axes = (cells * np.linalg.inv(axes)).round().astype(np.int64)
        # The log of the number of sites, in a form that a stray point hardly moves.
        log_sites = sum(map(_entropy, (steps @ to_axes).T)) - log(cells)
        cost = log_sites + 2 * abs(units[0] @ units[1]) + 0.3 * abs(units[0, 1])
        stride = np.array([cells, 1] if lengths[0] < 1.1 * lengths[1] else [1, cells])
        choices.append((cost, to_axes, stride))
    return min(choices, key=lambda choice: choice[0])[1:]


def _entropy(values: Ints) -> float:
    """Return the entropy of some whole numbers, with the Miller-Madow correction."""
    shares = np.unique(values, return_counts=True)[1] / len(values)
    return float(-shares @ np.log(shares) + (len(shares) - 1) / (2 * len(values)))


def _area(points: Floats) -> float:
    """Return the area that the points are spread over, with a margin of their usual spacing."""
    centred = points - points.mean(axis=0)
    spans = np.ptp(centred @ np.linalg.eigh(centred.T @ centred)[1], axis=0)
    return float(np.prod(spans + max(np.sqrt(spans.prod() / len(points)), spans[1] / len(points))))


def _project(homography: Floats, points: Floats | Ints) -> Floats:
    lifted = points @ homography[:, :2].T + homography[:, 2]
    return np.asarray(lifted[..., :2] / lifted[..., 2:])


def _log_choose(total: int, chosen: int) -> float:
    return lgamma(total + 1) - lgamma(chosen + 1) - lgamma(total - chosen + 1)
