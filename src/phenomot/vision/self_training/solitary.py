"""The first stage of a cascade: a blob of change that is plainly one whole animal needs no network.

What "plainly" means is distilled from the network on the recording's own samples. A blob passes if
its nearest neighbours in size, shape and contrast are all ones in which the network saw one animal,
with the same outline. Pairs made of such blobs stand for the animals that will touch later.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from phenomot.data import masks
from phenomot.data.arrays import Bools, Bytes, Floats, Ints
from phenomot.vision.resize import disc
from phenomot.vision.self_training.model import Sighting
from phenomot.vision.self_training.tracing import Components, Outline, regions_of

#: A blob of less than this share of an animal's area is noise.
SPECK = 0.04
_LEVELS = (0.75, 1.0, 1.3, 1.6)  # of the threshold, at which an outline may be drawn
_OPENINGS = (0, 1, 2)  # radii, of which the larger take off a tail or legs
_SAME, _UNLIKE = 0.7, 0.5  # intersection over union of two outlines of one body
_TWO = 1.5  # the mass under which two sightings in a blob may be the network's own mistake
_FEWEST = 20  # solitary animals to learn from
_KEPT = 300  # of each kind
_VOTERS = 3
_MARGIN = 1.3  # how much further than its voters any counter-example must be
_MOST_WRONG = 0.02  # of the blobs that pass, with each left out in turn
#: The least differences that count: in log area, elongation, fill, rim and contrast.
_GRAIN = np.array([0.05, 0.1, 0.05, 0.05, 0.05])


@dataclass(frozen=True, eq=False)
class Solitary:
    """Knows the blobs that are one animal, and outlines them.

    Attributes:
        singles, others: (N, 5) the descriptions of such blobs and of others, divided by `scale`.
        scores: (N,) what the network gave each of the singles.
        reach: The distance within which a blob's voters must be.
        level, opening: The change at an outline, after a grey opening of this radius.
    """

    singles: Floats
    others: Floats
    scores: Floats
    scale: Floats
    reach: float
    level: float
    opening: int

    @classmethod
    def distilled(
        cls, seen: Sequence[tuple[Bytes, Sequence[Sighting]]], threshold: float, area: float
    ) -> Self | None:
        """Learn from (H, W) changes and what the network found in them; None if that is unsafe."""
        samples = [_Sample.of(change, found, threshold, area) for change, found in seen]
        if sum(len(one.lone) for one in samples) < _FEWEST:
            return None
        ways = [(threshold * level, radius) for level, radius in product(_LEVELS, _OPENINGS)]
        some = samples[:: 1 + sum(len(one.lone) for one in samples) // 100]
        way = max(ways, key=lambda way: sum(one.agreement(*way).sum() for one in some))
        singles, others, scores, patches = [], [], [], []
        for one in samples:
            overlaps = one.agreement(*way)
            same = overlaps > _SAME
            singles.append(one.shapes[one.lone[same]])
            others.append(one.shapes[np.append(one.others, one.lone[overlaps < _UNLIKE])])
            scores += [found.score for found, kept in zip(one.found, same, strict=True) if kept]
            patches += [one.patch(region) for region in one.lone[same][:20]]
        if len(scores) < _FEWEST:
            return None
        good, bad = np.vstack(singles), np.vstack(others)
        scale = good.std(0) + _GRAIN
        step = 1 + len(good) // _KEPT
        good, bad = good[::step] / scale, bad[:: 1 + len(bad) // (2 * _KEPT)] / scale
        pairs = _pairs(patches, threshold) / scale
        reach = float(np.quantile(np.sort(cdist(good, good))[:, _VOTERS], 0.98))
        made = cls(good, np.vstack([bad, pairs]), np.array(scores[::step]), scale, reach, *way)
        right = made._passes(good, own=0).sum() * step
        wrong = made._passes(bad, own=1).sum() * (1 + sum(map(len, others)) // (2 * _KEPT))
        return made if right >= _FEWEST / 2 and wrong <= _MOST_WRONG * right else None

    def among(
        self, blobs: Components, change: Bytes, area: float, size: tuple[int, int]
    ) -> tuple[list[Sighting], Ints]:
        """Return the solitary animals in a frame of `size`, and which of the blobs they are."""
        sizeable = np.flatnonzero(blobs.sums() > SPECK * area)
        shapes = _described(blobs, change)[sizeable] / self.scale
        passed = self._passes(shapes)
        scores = self.scores[cdist(shapes[passed], self.singles).argmin(1)]
        chosen = sizeable[passed]
        outlines = _outlines(blobs, chosen, change, self.level, self.opening, size)
        found = [
            Sighting(outline, 1.0, score, 0)
            for outline, score in zip(outlines, scores.tolist(), strict=True)
            if outline
        ]
        return found, chosen[[outline is not None for outline in outlines]]

    def _passes(self, shapes: Floats, own: int | None = None) -> Bools:
        """Return which shapes are single. They are its `own` singles (0) or others (1), if any."""
        voters, rivals = _VOTERS - 1 + (own == 0), int(own == 1)
        near = np.partition(cdist(shapes, self.singles), voters, axis=1)[:, voters]
        far = np.partition(cdist(shapes, self.others), rivals, axis=1)[:, rivals]
        return np.asarray((near <= self.reach) & (_MARGIN * near < far))


@dataclass(frozen=True, eq=False)
class _Sample:
    """The blobs of one frame. In each `lone` one the network `found` one whole animal, and in
    the `others` it surely did not.
    """

    change: Bytes
    blobs: Components
    shapes: Floats
    others: Ints
    lone: Ints
    found: list[Sighting]

    @classmethod
    def of(cls, change: Bytes, found: Sequence[Sighting], threshold: float, area: float) -> Self:
        blobs = regions_of(change > threshold)
        areas = blobs.sums()
        tenants: dict[int, list[Sighting]] = {}
        for one in found:
            under = np.bincount(one.blob.of(blobs.labels), minlength=blobs.count + 1)[1:]
            for region in np.flatnonzero(under > 0.15 * np.minimum(areas, one.blob.area)):
                tenants.setdefault(int(region), []).append(one)
        lone = {k: own[0] for k, own in tenants.items() if len(own) == 1 and own[0].mass > 0.6}
        split = [k for k, own in tenants.items() if 0.6 < sum(one.mass for one in own) < _TWO]
        others = np.setdiff1d(np.flatnonzero(areas > SPECK * area), [*lone, *split])
        shapes = _described(blobs, change)
        return cls(change, blobs, shapes, others, np.array([*lone], np.int64), [*lone.values()])

    def agreement(self, level: float, opening: int) -> Floats:
        """Return the overlap of each lone blob's outline with the network's."""
        size = self.change.shape[1], self.change.shape[0]
        outlines = _outlines(self.blobs, self.lone, self.change, level, opening, size)
        return np.array(
            [
                masks.overlaps([own.mask], [one.outline.mask])[0, 0] if own else 0
                for own, one in zip(outlines, self.found, strict=True)
            ]
        )

    def patch(self, region: int) -> Bytes:
        """Return the change in and just around one blob."""
        own = self.blobs.owners == region
        x, y = self.blobs.x[own], self.blobs.y[own]
        span = np.s_[max(y.min() - 2, 0) : y.max() + 3, max(x.min() - 2, 0) : x.max() + 3]
        near = cv2.dilate((self.blobs.labels[span] == region + 1).view(np.uint8), disc(2))
        return np.asarray(self.change[span] * near)


def _outlines(
    blobs: Components,
    chosen: Ints,
    change: Bytes,
    level: float,
    opening: int,
    size: tuple[int, int],
) -> list[Outline | None]:
    if opening and len(chosen):
        change = np.asarray(cv2.morphologyEx(change, cv2.MORPH_OPEN, disc(opening)), np.uint8)
    cell = np.divide(size, change.shape[::-1])
    corners = np.zeros((len(chosen), 2))
    return blobs.outlines(chosen, change, np.full(len(chosen), level), corners, cell, size)


def _described(blobs: Components, change: Bytes) -> Floats:
    """Return the (N, 5) logs of each blob's area, elongation, fill, rim and mean change."""
    area = blobs.sums()
    x, y = (one - (blobs.sums(one) / area)[blobs.owners] for one in (blobs.x, blobs.y))
    xx, xy, yy = (blobs.sums(one) / area for one in (x * x, x * y, y * y))
    middle, apart = (xx + yy) / 2 + 1 / 12, np.hypot((xx - yy) / 2, xy)
    along, across = np.sqrt(middle + apart), np.sqrt(middle - apart)
    cells, width = blobs.y * change.shape[1] + blobs.x, change.shape[1]
    sides = sum(
        blobs.labels.take(cells + step, mode="clip") == 0 for step in (-1, 1, -width, width)
    )
    rim = (blobs.sums(np.asarray(sides > 0)) + 1) / (along + across)
    level = blobs.sums(change.take(cells)) / area
    return np.log(np.column_stack([area, along / across, area / (along * across), rim, level]))


def _pairs(patches: Sequence[Bytes], threshold: float) -> Floats:
    """Return the descriptions of blobs that are two animals, touching or partly overlapping."""
    rng = np.random.default_rng(0)
    side = 3 * int(np.median([max(patch.shape) for patch in patches]))
    sheet = []
    for first, second in rng.integers(len(patches), size=(_KEPT, 2)):
        angle, shift = rng.uniform(0, 360), rng.normal(0, side / 12, 2)
        turn = rng.choice([rng.uniform(0, 360), rng.normal(0, 10), rng.normal(180, 10)])
        one = _placed(patches[first], angle, np.zeros(2), side)
        other = _placed(patches[second], angle + turn, shift, side)
        areas = [np.count_nonzero(each > threshold) for each in (one, other)]
        both = np.maximum(one, other)
        if np.count_nonzero(both > threshold) > max(areas) + 0.4 * min(areas):
            blobs = regions_of(both > threshold)
            if blobs.count and (sizes := blobs.sums()).max() > 0.95 * sizes.sum():
                sheet.append(_described(blobs, both)[sizes.argmax()])
    return np.reshape([*sheet, np.zeros(5), np.ones(5)], (-1, 5))  # and two specks, so never none


def _placed(patch: Bytes, angle: float, shift: Floats, side: int) -> Bytes:
    """Return a patch in the middle of a square, with its long axis at an angle in degrees."""
    moments = cv2.moments(patch)
    own = np.degrees(np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    affine = cv2.getRotationMatrix2D(centre.tolist(), own + angle, 1)
    affine[:, 2] += side / 2 + shift - centre
    return np.asarray(cv2.warpAffine(patch, affine, (side, side)), np.uint8)
