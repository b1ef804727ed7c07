"""Where plants stand: the modes of the foliage in Gaussian scale space.

Blurred more and more, leaves run together into plants, and much later plants into a tray. The
scale of plants is the one at which the number of modes holds longest (Leung et al., 2000).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import cv2
import numpy as np
from scipy.spatial import KDTree

from phenomot.data.arrays import Bools, Floats, Floats32
from phenomot.vision.plants.candidates import Patch, patches_in
from phenomot.vision.resize import zoomed

_SMALLEST = 6  # pixels
_SURE = 2.0  # log odds
_SLIGHT = 14.0  # evidence: what two or three modes give
_STEP = 1.15  # between scales
_STEADY = 1.15  # the factor within which a number of modes counts as the same
#: Modes in one clump of foliage: those that may be plants, and those too many to be leaves.
FEWEST_TOUCHING, _FEWEST_IN_CANOPY = 6, 12
#: Pitches within which two modes are one plant.
APART = 0.5
#: A length along the frame's edge, over the root of the area, from which a plant is cut off.
CUT = 0.9


@dataclass(frozen=True, eq=False)
class Foliage:
    """The connected patches of foliage in a picture of some (H, W) shape."""

    patches: list[Patch]
    shape: tuple[int, int]

    @classmethod
    def of(cls, odds: Floats32) -> Self:
        """Return the patches that (H, W) log odds are sure of somewhere (hysteresis)."""
        patches = [
            patch
            for patch in patches_in(_without_glints(odds), _SMALLEST)
            if not (patch.is_rectangle and patch.cut_by(odds.shape) == 0)
        ]
        areas = np.array([patch.area for patch in patches])
        sure = np.array(
            [np.mean(odds[one.window][one.mask] > _SURE) > 0.15 for one in patches], bool
        )
        if sure.any():  # a faint patch counts if it is about as large as the others
            sure |= areas > 0.2 * np.average(areas[sure], weights=np.sqrt(areas[sure]))
        patches = list(compress(patches, sure))
        return cls(patches, (odds.shape[0], odds.shape[1]))

    def mask(self) -> Bools:
        mask = np.zeros(self.shape, np.bool_)
        for patch in self.patches:
            mask[patch.window] |= patch.mask
        return mask

    def inside(self) -> "Foliage":
        """Return it without what reaches in over the frame's edge, unless that is nearly all."""
        whole = [one for one in self.patches if one.cut_by(self.shape) < CUT]
        areas = [sum(one.area for one in some) for some in (whole, self.patches)]
        return Foliage(whole, self.shape) if areas[0] > 0.15 * areas[1] else self

    def modes(self, sigma: float) -> tuple[Floats, Floats]:
        """Return the (N, 2) x, y and (N,) heights of the modes at a scale, the highest first."""
        return _modes(self.mask().astype(np.float32), sigma)


@dataclass(frozen=True)
class Spacing:
    """How plants are set out.

    Attributes:
        sigma: The blur, in pixels, under which each is one mode.
        pitch: The usual distance to the nearest neighbour.
        evidence: For these, rather than for one plant alone, which has 0.
    """

    sigma: float
    pitch: float
    evidence: float

    @classmethod
    def of(cls, foliage: Foliage) -> Self:
        """Return the spacing that one picture shows."""
        side = max(foliage.shape)
        best = cls(side / 6, side, 0.0)
        if not foliage.patches:
            return best
        mask = foliage.mask()
        depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3)
        # Below the width of a leaf, every patch is a mode for as long as one likes.
        finest = max(0.7 * float(np.quantile(depth[mask], 0.9)), 1.5)
        sigmas = np.exp(np.arange(np.log(min(finest, side / 40)), np.log(side / 5), np.log(_STEP)))
        density = mask.astype(np.float32)
        modes = [_substantial(*_modes(density, sigma)) for sigma in sigmas]
        counts = np.array([len(one) for one in modes])
        points = np.argwhere(mask)[:: 1 + mask.sum() // 4000]
        owners = cv2.connectedComponents(mask.view(np.uint8))[1][tuple(points.T)]
        clumped = _is_one_clump(mask, depth) and not _are_heads(foliage.patches)
        for start in np.flatnonzero(counts > 1):
            length = int(np.argmin(np.append(counts[start:] * _STEADY >= counts[start], False)))
            chosen = start + length // 3
            tree = KDTree(modes[chosen])
            gaps = tree.query(modes[chosen], 2)[0][:, 1]
            cells = tree.query(points[:, ::-1])[1]
            whole, count = _whole_share(owners, cells), counts[chosen]
            canopy = length >= 3 and count >= _FEWEST_IN_CANOPY
            canopy |= length >= 4 and count >= FEWEST_TOUCHING and not _radiate(points, cells)
            if count < 2 or (clumped and not canopy):
                continue
            evidence = (length - 1) * np.log(1 + min(counts[chosen], 30)) * (0.25 + whole)
            if evidence > best.evidence:
                best = cls(float(sigmas[chosen]), float(np.median(gaps)), float(evidence))
        return best


def _without_glints(odds: Floats32) -> Bools:
    """Return the foliage, with the holes in it that are not surely ground."""
    ground = odds <= 0
    count, holes, facts, _ = cv2.connectedComponentsWithStats(ground.view(np.uint8), connectivity=4)
    means = np.bincount(holes.ravel(), odds.ravel(), count) / np.maximum(facts[:, 4], 1)
    filled = (means > -0.6 * _SURE) & (facts[:, 4] < odds.size / 200)
    return np.asarray(~ground | filled[holes.astype(np.intp)])


def _modes(density: Floats32, sigma: float) -> tuple[Floats, Floats]:
    small = zoomed(density, min(3 / sigma, 1))
    zoom = np.divide(small.shape, density.shape)[::-1]
    smooth = cv2.GaussianBlur(small, (0, 0), sigma * zoom[0], borderType=cv2.BORDER_CONSTANT)
    peaks = (smooth >= cv2.dilate(smooth, np.ones((5, 5)))) & (smooth > 1e-4)
    places = cv2.connectedComponentsWithStats(peaks.view(np.uint8))[3][1:]  # a flat top is one
    heights = smooth[tuple(places.round().astype(int).T[::-1])].astype(np.float64)
    order = np.argsort(-heights, kind="stable")
    return (places[order] + 0.5) / zoom - 0.5, heights[order]


def _substantial(places: Floats, heights: Floats) -> Floats:
    """Return the modes that are no mere specks."""
    usual = heights @ heights / max(heights.sum(), 1e-9)
    return places[heights > 0.15 * usual]


def _whole_share(patches: np.ndarray, modes: np.ndarray) -> float:
    """Return the share of some pixels whose patch is not shared out among several modes."""
    table = np.zeros((patches.max() + 1, modes.max() + 1))
    np.add.at(table, (patches, modes), 1)
    return float(table[table.max(1) > 0.9 * table.sum(1)].sum() / len(patches))


def _radiate(points: np.ndarray, cells: np.ndarray) -> bool:
    """Return whether groups of (N, 2) points lie lengthwise from their middle, as leaves do."""
    at = points @ (1, 1j)
    at, alignments = at - at.mean(), []
    for cell in np.unique(cells):
        own = at[cells == cell]
        offsets = (own - own.mean()) * np.exp(-1j * np.angle(own.mean()))
        alignments.append(np.sum(offsets**2).real / (np.sum(np.abs(offsets) ** 2) + 1e-9))
    return bool(np.mean(alignments) > 0.08)


def _is_one_clump(mask: Bools, depth: np.ndarray) -> bool:
    """Return whether nearly all foliage hangs together, over gaps of a stalk's length."""
    reach = 1.8 * np.quantile(depth[mask], 0.9)
    near = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3) <= reach
    areas = np.bincount(cv2.connectedComponents(near.view(np.uint8))[1][mask])
    return bool(areas.max() > 0.85 * areas.sum())


def _are_heads(patches: Sequence[Patch]) -> bool:
    """Return whether much of the foliage is in several round, lobed patches. Leaves are neither."""
    total = sum(one.area for one in patches)
    heads = [
        one.area
        for one in patches
        if one.elongation < 1.4 and one.lobedness > 0.03 and one.area < 0.4 * total
    ]
    return len(heads) > 2 and sum(heads) > 0.4 * total


def spacing_of(series: Sequence[Foliage]) -> Spacing:
    """Return the spacing of a series. What was one plant early on is one plant for good."""
    spacings = [Spacing.of(one.inside()) for one in series if one.patches]
    if not spacings:
        return Spacing.of(series[0])
    several = [one for one in spacings if one.evidence]
    if 3 * len(several) < len(spacings) and all(one.evidence < _SLIGHT for one in several):
        return next(one for one in spacings if not one.evidence)  # two cotyledons, soon joined
    if 2 * len(several) <= len(spacings) and not spacings[0].evidence:
        # Unless others came up later, far from the first.
        last = spacings[-1]
        if last.evidence < 8:
            return spacings[0]
    pitches, weights = [one.pitch for one in several], [one.evidence**2 for one in several]
    pitch = np.quantile(pitches, 0.5, weights=weights, method="inverted_cdf")
    return several[pitches.index(pitch)]


def new_sites(foliage: Foliage, spacing: Spacing, known: Floats) -> Floats:
    """Return (N, 2) places of plants that are none of the `known` (K, 2)."""
    places, heights = foliage.modes(spacing.sigma)
    mask = foliage.mask()
    owners = cv2.connectedComponents(mask.view(np.uint8))[1]
    points = np.argwhere(mask)
    if not len(points):
        return np.zeros((0, 2))
    tree = (
        KDTree(points[:, ::-1])
        if len(points) < 20_000
        else KDTree((points := points[::5])[:, ::-1])
    )

    def patch_at(place: Floats) -> int:
        distance, nearest = tree.query(place)
        return int(owners[tuple(points[nearest])]) if distance < 0.25 * spacing.pitch else -1

    grown = {patch_at(place) for place in known} - {-1}
    sites, strengths = list(known), [0.0] * len(known)
    for place, height in zip(places, heights, strict=True):
        if patch_at(place) in grown:  # a leaf of a plant that stood here before
            continue
        gaps = np.linalg.norm(np.reshape(sites, (-1, 2)) - place, axis=1) / spacing.pitch
        # A speck in the pot of a far larger plant is moss or a fallen leaf.
        if not np.any(gaps < np.where(height < 0.15 * np.array(strengths), 0.7, APART)):
            sites.append(place)
            strengths.append(height)
    # A dwarf beside a giant makes no mode of its own.
    for patch in sorted(foliage.patches, key=lambda one: -one.area):
        gaps = np.linalg.norm(np.reshape(sites, (-1, 2)) - patch.centre, axis=1)
        if (
            gaps.min(initial=np.inf) > 0.75 * spacing.pitch
            and patch.area < (spacing.pitch / 4) ** 2
        ):
            sites.append(patch.centre)
    return np.reshape(sites[len(known) :], (-1, 2))
