"""The wells or tubes of a plate: extremal regions of one shape on a lattice, which hold animals.

A well is a convex contour of the empty scene at some level of brightness, colour or edge strength.
Holes in a floor and squares of a printed grid repeat just as well, so the animals decide: they must
roam their cells, and yet never pass a wall.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Self

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.special import pdtr

from phenomot.data import Detections
from phenomot.data.arrays import Bools, Bytes, Floats, Ints
from phenomot.data.site_names import site_name
from phenomot.media import Frames
from phenomot.vision.lattice import fit_lattice
from phenomot.vision.resize import resized, within

_FEWEST_ANIMALS = 3  # that can show that there are walls between them
_SIDE = 640  # of the picture that is searched
_MOST_ROWS, _RUN = 60_000, 100  # detections that are looked at, in runs of so many frames
_LEVELS = 10  # at which contours are drawn
_SOLID = 0.8  # the share of its convex hull that a well's contour fills
_ALIKE = 0.2  # how far the logs of two wells' axes may differ
_SAME = 2.0  # pixels between the centres of one contour at two levels
_SHAPES, _TRIES = 24, 4  # the commonest shapes are ranked, and so many of them tried as plates
_ROUND = 0.89  # share of its bounding rectangle; between a disc's and a square's
_TUBE = 2.0  # length over width
_GROWTH = 1.35  # how far beyond its contour a well may reach, where animals go there
_HELD = 0.2  # share of the frames in which a well has as many animals as it holds, or more
_MOST_OUTSIDE = 0.15, 0.05  # shares of the detections, and of the places that they visit
_MOST_VISITORS = 0.1  # share of the detections that are more than their well holds
_MOST_CROSSINGS = 0.05  # of walls, for each crossing of a well's middle
_LEAST_EVIDENCE = 8.0  # log odds against roaming so far and meeting no wall by chance
_IDLE = 0.1  # share of a well's width that jitter and fidgeting may span
_CIRCLE = np.exp(2j * np.pi * np.arange(32) / 32).view(np.float64).reshape(-1, 2)
_SQUARE = np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])


@dataclass(frozen=True, eq=False)
class Well:
    """One compartment of a plate.

    Attributes:
        name: A1, A2, ... B1, by its row and column as the picture shows them.
        outline: (V, 2) corners in pixels.
        circle: x, y and radius, if that is its shape.
    """

    name: str
    outline: Floats
    circle: tuple[float, float, float] | None = None


def median_picture(frames: Frames, count: int) -> Bytes | None:
    """Return the median of some frames from all over a recording; None if none can be read."""
    pictures = [within(pixels, _SIDE) for _, pixels in frames.stream(frames.landmarks(count))]
    if not pictures:
        return None
    size = pictures[0].shape[1], pictures[0].shape[0]
    return np.asarray(np.sort([resized(one, size) for one in pictures], axis=0)[len(pictures) // 2])


def find_wells(picture: Bytes, detections: Detections) -> list[Well]:
    """Return the wells that keep some animals apart, empty ones too; none if there is no plate.

    Args:
        picture: (H, W, 3) RGB of the scene, best a median over time. It may have been shrunk,
            if `detections` know the size of their frames.
        detections: The animals. Identities are not looked at.
    """
    small = within(picture, _SIDE)
    zoom = (detections.facts.size or picture.shape[1::-1])[0] / small.shape[1]
    if (animals := _Animals.of(detections, zoom)) is None:
        return []
    plates = (_Plate.of(hulls, animals) for hulls in _repeated_shapes(small, animals))
    for plate in islice(plates, _TRIES):
        if plate and plate.confines(animals):
            return plate.wells(zoom)
    return []


@dataclass(frozen=True, eq=False)
class _Animals:
    """N detections in the searched picture's pixels, linked to their mutual nearest neighbours.

    Attributes:
        steps: (N,) the frame of each, counted from 0 among those that have any.
        size: The usual width of a body.
        links: (2, L) earlier and later detections.
        paths: (N,) the chain of links that each is on.
    """

    points: Floats
    steps: Ints
    size: float
    links: Ints
    paths: Ints

    @classmethod
    def of(cls, detections: Detections, zoom: float) -> Self | None:
        """Return a sample of the detections; None if they are too few to tell anything."""
        steps = detections.clock.index(detections.frames).astype(np.int64)
        used = detections.usable & (steps // _RUN % (1 + len(steps) // _MOST_ROWS) == 0)
        points, steps = detections.centres[used] / zoom, steps[used]
        seen, ranks = np.unique(steps, return_inverse=True)
        if len(seen) < 3 or np.quantile(np.bincount(ranks), 1 - _HELD) < _FEWEST_ANIMALS:
            return None
        size = max(float(np.median(detections.boxes[used, 2:].min(axis=1))) / zoom, 2.0)
        apart = 4.0 * _SIDE  # between frames, so that a search stays in one
        tree = KDTree(np.c_[points, steps * apart])
        (lengths, later), (_, earlier) = (
            tree.query(np.c_[points, (steps + way) * apart], distance_upper_bound=_SIDE)
            for way in (1, -1)
        )
        mutual = np.flatnonzero(np.append(earlier, -1)[later] == np.arange(len(points)))
        if not len(mutual):
            return None
        # A long link is more often from an animal that was missed to its neighbour.
        mutual = mutual[lengths[mutual] <= max(size, 3 * np.quantile(lengths[mutual], 0.75))]
        links = np.array([mutual, later[mutual]])
        graph = coo_array((np.ones(len(mutual)), tuple(links)), (len(points), len(points)))
        return cls(points, ranks, size, links, connected_components(graph, directed=False)[1])

    def counts(self, places: Ints, count: int) -> Ints:
        """Return (T, count) the animals in each frame and place, given (N,) places or -1."""
        table = np.zeros((self.steps.max() + 1, count + 1), np.int64)
        np.add.at(table, (self.steps, places), 1)
        return table[:, :-1]

    def residents(self, places: Ints, count: int) -> Ints:
        """Return (count,) how many animals each place holds, allowing for misses."""
        return np.asarray(np.quantile(self.counts(places, count), 1 - _HELD, 0, method="lower"))


def _repeated_shapes(picture: Bytes, animals: _Animals) -> Iterator[list[Floats]]:
    """Yield sets of (V, 2) convex outlines of one shape, by how many animals they keep apart."""
    hulls = list(_convex_contours(picture, 4 * animals.size**2))
    if not hulls:
        return
    centres, shapes = (np.array(part) for part in zip(*map(_centre_and_shape, hulls), strict=True))
    # A true edge gives the same contour at many levels. One that cuts through shading does not.
    looks = np.c_[centres, shapes * _SAME / 0.04]
    stability = KDTree(looks).query_ball_point(looks, _SAME, return_length=True)
    kinds = np.unique((shapes * 2 / _ALIKE).round(), axis=0, return_inverse=True)[1]
    cover = np.bincount(kinds, np.exp(2 * shapes[:, 0])) * (np.bincount(kinds) >= _FEWEST_ANIMALS)
    x, y = animals.points.astype(int).clip(0, np.subtract(picture.shape[1::-1], 1)).T
    ranked = []
    for kind in np.argsort(-cover, kind="stable")[:_SHAPES]:
        shape = np.median(shapes[kinds == kind], axis=0)
        unlike = np.linalg.norm(shapes - shape, axis=1) / _ALIKE
        order = np.argsort(unlike - np.log(stability) / 2, kind="stable")
        labels, members = np.full(picture.shape[:2], -1, np.int32), list[int]()
        for i in order[unlike[order] < 1]:
            if labels[int(centres[i, 1]), int(centres[i, 0])] < 0:
                cv2.fillConvexPoly(labels, hulls[i].astype(np.int32), (len(members),))
                members.append(i)
        places = labels[y, x].astype(np.int64)
        held = np.count_nonzero(animals.residents(places, len(members)))
        if held >= _FEWEST_ANIMALS and (inside := float(np.mean(places >= 0))) > 0.5:
            # Of a rim's edges, the innermost that holds the animals is the wall.
            steady = np.log2(np.median(stability[members])).round()
            ranked.append((-held * min(inside, 0.98), -steady, shape[0], members))
    for *_, members in sorted(ranked):
        yield [hulls[i] for i in members]


def _convex_contours(picture: Bytes, least_area: float) -> Iterator[Floats]:
    """Yield the hulls of the nearly convex regions above and below levels of several channels."""
    lab = cv2.GaussianBlur(cv2.cvtColor(picture, cv2.COLOR_RGB2LAB).astype(np.float32), (0, 0), 0.8)
    light, red, yellow = cv2.split(lab)
    local = light - cv2.blur(light, (_SIDE // 10, _SIDE // 10))
    edges = cv2.magnitude(*(cv2.Sobel(light, cv2.CV_32F, dx, 1 - dx) for dx in (0, 1)))
    least_area, most_area = max(least_area, 100), light.size / 4
    for channel in (light, local, red, yellow, edges):
        low, high = np.quantile(channel[::3, ::3], [0.01, 0.99])
        if high - low < 6:
            continue
        for level in np.linspace(low, high, _LEVELS + 2)[1:-1]:
            for mask in (channel > level, channel <= level):
                found = cv2.findContours(
                    mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
                )
                for contour in found[0]:
                    area = -cv2.contourArea(contour, oriented=True)  # below zero for a hole
                    if least_area < area < most_area:
                        hull = cv2.convexHull(contour)
                        if area > _SOLID * cv2.contourArea(hull):
                            yield hull[:, 0] + 0.5


def _centre_and_covariance(hull: Floats) -> tuple[Floats, Floats]:
    m = cv2.moments(hull.astype(np.float32))
    covariance = np.array([[m["mu20"], m["mu11"]], [m["mu11"], m["mu02"]]])
    return np.array([m["m10"], m["m01"]]) / m["m00"], covariance / m["m00"]


def _centre_and_shape(hull: Floats) -> tuple[Floats, Floats]:
    """Return an outline's centre, and its log size with its log elongation as a vector."""
    centre, ((xx, xy), (_, yy)) = _centre_and_covariance(hull)
    lean = complex((xx - yy) / 2, xy)
    long, short = (xx + yy) / 2 + abs(lean), (xx + yy) / 2 - abs(lean)
    elongation = np.log(long / short) / 4 * np.exp(1j * np.angle(lean))
    return centre, np.array([np.log(long * short) / 4, elongation.real, elongation.imag])


@dataclass(frozen=True, eq=False)
class _Plate:
    """S wells of one shape, and the N animals in them.

    Attributes:
        axes: (S, 2, 2) from each well's centre to the middles of its right and lower walls.
        places: (N,) the well of each animal; -1 for none.
        offsets: (N, 2) from the nearest well's centre, along its axes.
    """

    names: list[str]
    centres: Floats
    axes: Floats
    is_round: bool
    places: Ints
    offsets: Floats

    @classmethod
    def of(cls, hulls: list[Floats], animals: _Animals) -> Self | None:
        """Return the plate that most of some outlines are the wells of, if they lie on a grid."""
        middles, covariances = zip(*map(_centre_and_covariance, hulls), strict=True)
        # A tube's middle is less certain along it than across, so tubes are shortened for the fit.
        variances, directions = np.linalg.eigh(np.median(covariances, axis=0))
        squeeze = directions * variances**-0.25 @ directions.T
        if (lattice := fit_lattice(np.array(middles) @ squeeze)) is None:
            return None
        centres, cells = (one @ np.linalg.inv(squeeze) for one in (lattice.centres, lattice.cells))
        axes = np.einsum("ca,scx->sax", _SQUARE, cells) / 4  # to the edges of each cell
        to_cell = np.linalg.inv(axes)
        seen = {site: hull for site, hull in zip(lattice.site_of, hulls, strict=True) if site >= 0}
        outlines = [((hull - centres[site]) @ to_cell[site]) for site, hull in seen.items()]
        halves = np.array([np.ptp(outline, axis=0) / 2 for outline in outlines])
        areas = [cv2.contourArea(outline.astype(np.float32)) for outline in outlines]
        is_tube = variances[1] > _TUBE**2 * variances[0]  # whose contour tapers where light fades
        is_round = bool(not is_tube and np.median(areas / (4 * halves.prod(axis=1))) < _ROUND)
        half = np.median(halves, axis=0)

        whiten = squeeze @ squeeze
        nearest = KDTree(centres @ whiten).query(animals.points @ whiten)[1]
        offsets = np.einsum("nx,nxa->na", animals.points - centres[nearest], to_cell[nearest])
        room = np.where(np.greater(lattice.shape[::-1], 1), 1 / half, np.inf).clip(1, _GROWTH)
        half = half * _growth(offsets / half, animals.paths, room, is_round)
        offsets, axes = offsets / half, axes * half[:, None]
        slack = animals.size / 2 / np.linalg.norm(axes[nearest], axis=2)
        inside = np.linalg.norm(offsets / (1 + slack), 2 if is_round else np.inf, axis=1) <= 1
        places = np.where(inside, nearest, -1)

        occupied = animals.residents(places, len(centres)) > 0
        real = _real_sites(lattice.sites, np.isin(np.arange(len(centres)), list(seen)), occupied)
        places = np.where(inside & real[nearest], np.cumsum(real)[nearest] - 1, -1)
        names = [site_name(*site) for site in lattice.sites[real] - lattice.sites[real].min(axis=0)]
        return cls(names, centres[real], axes[real], is_round, places, offsets)

    def confines(self, animals: _Animals) -> bool:
        """Return whether the animals move as if these wells had walls."""
        places, count = self.places, len(self.names)
        visits = np.unique(animals.points // animals.size @ [1, 1j], return_index=True)[1]
        outside = np.mean(places < 0), np.mean(places[visits] < 0)
        counts, residents = animals.counts(places, count), animals.residents(places, count)
        visitors = np.maximum(counts - residents, 0).sum() / len(places)
        earlier, later = animals.links
        stays = (places[earlier] == places[later]) & (places[later] >= 0)
        crossings = np.sum(~stays & (np.maximum(places[earlier], places[later]) >= 0))
        middles = np.any(self.offsets[earlier] * self.offsets[later] < 0, axis=1) & stays
        return bool(
            np.all(np.less_equal(outside, _MOST_OUTSIDE))
            and visitors <= _MOST_VISITORS
            and residents.sum() <= 1.25 * counts.sum(axis=1).max()
            and crossings <= _MOST_CROSSINGS * middles.sum()
            and self._evidence(animals.paths, residents) + _evenness(residents) >= _LEAST_EVIDENCE
        )

    def _evidence(self, paths: Ints, residents: Ints) -> float:
        """Return the log odds against the widest path in each well having met no wall by chance."""
        inside = (self.places >= 0) & (np.bincount(paths)[paths] >= 3)
        paths = np.where(residents[self.places] == 1, 0, paths)  # a lone animal's, across misses
        stays, stay = np.unique(np.c_[self.places, paths][inside], axis=0, return_inverse=True)
        low, high = np.full((len(stays), 2), np.inf), np.full((len(stays), 2), -np.inf)
        np.minimum.at(low, stay, self.offsets[inside])
        np.maximum.at(high, stay, self.offsets[inside])
        spans = ((high - low) / 2 - _IDLE).clip(0, 0.8)
        widest = np.zeros(len(self.names))
        np.maximum.at(widest, stays[:, 0], -np.log1p(-spans).sum(axis=1))
        return float(widest.sum())

    def wells(self, zoom: float) -> list[Well]:
        """Return the wells, in a picture that is `zoom` times as large."""
        wells = []
        for name, centre, axes in zip(
            self.names, self.centres * zoom, self.axes * zoom, strict=True
        ):
            long, short = np.linalg.svd(axes, compute_uv=False)
            is_circle = self.is_round and long < 1.06 * short
            outline = centre + (_CIRCLE if self.is_round else _SQUARE) @ axes
            circle = float(centre[0]), float(centre[1]), float(long + short) / 2
            wells.append(Well(name, outline, circle if is_circle else None))
        return wells


def _evenness(residents: Ints) -> float:
    """Return the log odds against so few wells being shared, if animals lay about at random.

    It is at most half of what is needed, since specks on a floor's pattern are as even.
    """
    animals, wells = residents.sum(), len(residents)
    expected = animals * (animals - 1) / (2 * wells)  # pairs in one well; nearly Poisson
    pairs = np.sum(residents * (residents - 1)) // 2
    return min(-float(np.log(pdtr(pairs, expected) + 1e-9)), _LEAST_EVIDENCE / 2)


def _real_sites(sites: Ints, shown: Bools, occupied: Bools) -> Bools:
    """Return which of (S, 2) sites are wells. A holder may lack some, and a stray add a row."""
    real = shown | occupied
    for line in np.hstack([sites == 0, sites == sites.max(axis=0)]).T:
        if not occupied[line].any() and shown[line].mean() <= 0.5:
            real &= ~line
    return real


def _growth(offsets: Floats, paths: Ints, room: Floats, is_round: bool) -> Floats:
    """Return (2,) how much larger than its contour a well must be, to hold all paths in it."""
    reach = np.abs(offsets)
    if is_round:
        reach, room = np.linalg.norm(offsets, axis=1, keepdims=True), room.min(keepdims=True)
    entered = np.bincount(paths, np.all(reach <= 1, axis=1)) > 0
    held: Bools = entered[paths] & np.all(reach <= room, axis=1)
    return np.asarray(np.ones(2) * reach[held].max(axis=0, initial=1))
