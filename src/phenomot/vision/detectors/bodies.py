"""Splits a blob of animals that touch into bodies of the usual size and shape."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from phenomot.data.arrays import Bools, Floats, Points

_MOST_POINTS = 300
_ROUNDS = 12
_STARTS = 4


@dataclass(frozen=True)
class Body:
    """What one animal alone looks like, in pixels.

    Attributes:
        area: Its usual area.
        along, across: Its variance along its two axes.
        fill: The share of its own ellipse below which a blob is seldom one animal.
        largest: The area of the largest individuals.
    """

    area: float
    along: float
    across: float
    fill: float
    largest: float

    @classmethod
    def usual(cls, blobs: Sequence[Bools]) -> Self:
        """Learn it from blobs, most of which are one animal each."""
        shapes = np.array([_shape(blob) for blob in blobs])
        areas = np.sort(shapes[:, 0])
        # Specks are many but hold few pixels, so the middle pixel's blob is no speck.
        weighty = areas[np.searchsorted(np.cumsum(areas), areas.sum() / 2)]
        area = np.quantile(areas[areas > weighty / 5], 0.45, method="nearest")
        singles = shapes[(shapes[:, 0] > 0.7 * area) & (shapes[:, 0] < 1.3 * area)]
        _, along, across, _ = np.median(singles, axis=0).tolist()
        body = cls(float(area), along, across, float(np.quantile(singles[:, 3], 0.25)), 0.0)
        alone = [blob.sum() for blob in blobs if blob.sum() < 1.7 * area and body.suits(blob)]
        return replace(
            body, largest=float(max(1.3 * area, 1.05 * np.quantile([area, *alone], 0.98)))
        )

    def suits(self, blob: Bools) -> bool:
        """Return whether a blob has the shape of one animal, whatever its size."""
        _, along, across, fill = _shape(blob)
        slender = (along / across) / (self.along / self.across)
        return fill >= 0.95 * self.fill and 0.5 < slender < 2

    def count(self, blob: Bools) -> int:
        """Return how many animals a blob holds."""
        area = np.count_nonzero(blob)
        if area <= self.largest or (area < 1.7 * self.area and self.suits(blob)):
            return 1
        # In doubt, fewer: a track bridges a missed body, but an extra one can take its identity.
        return max(int(area / self.area + 0.4), 2)

    def split(self, blob: Bools, count: int) -> list[Bools]:
        """Return the (h, w) pixels of `count` bodies in a blob. Crossing ones share some."""
        y, x = np.nonzero(blob)
        points = x + 1j * y
        some = points[:: 1 + len(points) // (_MOST_POINTS * (1 + count // 6))]
        middles, axes = self._fit(some, count)
        distances = self._distances(points, middles[None], axes[None])[0]
        bodies = []
        for own in (distances <= distances.min(0)) | (distances < 2):
            body = np.zeros_like(blob)
            body[y[own], x[own]] = True
            bodies.append(body)
        return [body for body in bodies if body.sum() > 0.2 * self.area]

    def _fit(self, points: Points, count: int) -> tuple[Points, Points]:
        """Fit a mixture of bodies that differ only in place and direction, from several starts."""
        # Bodies start side by side in each direction, and also crossing in the middle.
        turns = np.exp(1j * np.pi * np.arange(_STARTS) / _STARTS)[:, None]
        ranks = ((np.arange(count) + 0.5) / count * len(points)).astype(np.int64)
        apart = points[np.argsort((points * turns).real, kind="stable")[:, ranks]]
        fans = np.sqrt(turns[::2]) * np.exp(1j * np.pi * np.arange(count) / count)
        crossing = self._distances(points, np.full(fans.shape, points.mean()), fans)
        rounded = np.abs(points - apart[..., None]) ** 2 / np.sqrt(self.along * self.across)
        near = np.exp(-0.5 * np.vstack([rounded, crossing]).clip(max=60))
        for _ in range(_ROUNDS):
            shares = near / near.sum(1, keepdims=True)
            shares /= shares.sum(2, keepdims=True)
            middles = shares @ points
            axes = np.exp(0.5j * np.angle(shares @ points**2 - middles**2))
            near = np.exp(-0.5 * self._distances(points, middles, axes).clip(max=60))
        best = np.log(near.sum(1)).sum(1).argmax()
        return middles[best], axes[best]

    def _distances(self, points: Points, middles: Points, axes: Points) -> Floats:
        """Return (starts, bodies, points) squared distances, in a body's own spreads."""
        offsets = (points - middles[..., None]) * axes.conj()[..., None]
        # Bodies bend, which widens them.
        distances: Floats = offsets.real**2 / self.along + offsets.imag**2 / (1.2 * self.across)
        return distances


def _shape(blob: Bools) -> tuple[float, float, float, float]:
    """Return a blob's area, its variances along and across, and how well it fills its ellipse."""
    moments = cv2.moments(blob.astype(np.uint8), True)
    area = moments["m00"]
    mean = (moments["mu20"] + moments["mu02"]) / (2 * area) + 1 / 12
    skew = np.hypot((moments["mu20"] - moments["mu02"]) / 2, moments["mu11"]) / area
    return area, mean + skew, mean - skew, area / (4 * np.pi * np.sqrt(mean**2 - skew**2))
