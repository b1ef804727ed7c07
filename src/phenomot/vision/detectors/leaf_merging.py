"""Puts the pieces of a leaf together again, after veins and shadows have split it."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from phenomot.data.arrays import Bools, Floats32, Ints
from phenomot.vision.resize import disc

#: Half the width of the widest stalk, in pixels at the scale at which leaves are split.
STALK = 3.5
_WHOLE, _JOINED = 0.95, 0.92  # the solidity of a leaf that is left alone, and of one put together
_NOTCHES = 0.15  # of the smaller piece's area: what the hull may gain by a join
_SLIVER = 0.25  # of a neighbour's width


@dataclass(frozen=True)
class Piece:
    """Part of a plant, stalks left out: its area, its (K, 2) convex hull, and its half width."""

    area: float
    hull: NDArray[np.int32]
    radius: float

    @classmethod
    def of(cls, area: float, points: NDArray[np.int32], radius: float) -> "Piece":
        """Make a piece from any (K, 2) points whose hull is its own."""
        hull = cv2.convexHull(points) if len(points) else points
        return cls(area, np.asarray(hull, np.int32).reshape(-1, 2), radius)

    def __add__(self, other: "Piece") -> "Piece":
        points = np.vstack([self.hull, other.hull])
        return Piece.of(self.area + other.area, points, max(self.radius, other.radius))

    @property
    def cover(self) -> float:
        """The number of pixels in its hull."""
        if not len(self.hull):
            return 1.0
        return cv2.contourArea(self.hull) + cv2.arcLength(self.hull, True) / 2 + 1

    @property
    def solidity(self) -> float:
        """The share of its hull that it fills."""
        return min(self.area / self.cover, 1.0)


def convex(labels: Ints) -> Bools:
    """Return (H, W) whether each pixel's label has the convex outline of one leaf."""
    whole = np.zeros(labels.max() + 1, np.bool_)
    for label, piece in _pieces(labels, np.zeros(labels.shape, np.float32), STALK + 2).items():
        whole[label] = piece.solidity > _WHOLE
    return whole[labels]


def joined(labels: Ints, relief: Floats32) -> tuple[Ints, dict[int, Piece]]:
    """Return (H, W) labels in which pieces that together look like a leaf are one, and each piece.

    `relief` is each pixel's distance from the outline of its piece.
    """
    pieces, borders = _pieces(labels, relief, STALK), _borders(labels)
    owner = np.arange(labels.max() + 1)
    claims = {(a, b): _claim(pieces[a], pieces[b], length) for (a, b), length in borders.items()}
    while claims and claims[best := max(claims, key=claims.__getitem__)] > 0:
        kept, gone = best
        pieces[kept] += pieces.pop(gone)
        owner[owner == gone] = kept
        for pair in [pair for pair in borders if gone in pair]:
            length, other = borders.pop(pair), sum(pair) - gone
            del claims[pair]
            if other != kept:
                borders[min(other, kept), max(other, kept)] += length
        for (a, b), length in borders.items():
            if kept in (a, b):
                claims[a, b] = _claim(pieces[a], pieces[b], length)
    return owner[labels], pieces


def _claim(first: Piece, second: Piece, border: int) -> float:
    """Return above 0 if two pieces with a border this long are one leaf; more is surer."""
    small, large = sorted((first, second), key=lambda piece: piece.area)
    both = first + second
    if both.solidity > _JOINED and both.cover - first.cover - second.cover < _NOTCHES * small.area:
        return 1 + both.solidity
    if small.radius < max(STALK, _SLIVER * large.radius):
        return border / (border + 100)  # a sliver or a stalk goes with what it lies along
    return 0.0


def _pieces(labels: Ints, relief: Floats32, stalk: float) -> dict[int, Piece]:
    """Return the piece of each label from 1, without parts of the plant as thin as `stalk`."""
    y, x = np.nonzero(cv2.morphologyEx((labels > 0).view(np.uint8), cv2.MORPH_OPEN, disc(stalk)))
    order = np.argsort(labels[y, x], kind="stable")
    y, x = y[order], x[order]
    ends = np.searchsorted(labels[y, x], np.arange(1, labels.max() + 2))
    points, heights = np.column_stack([x, y]).astype(np.int32), relief[y, x]
    return {
        label: Piece.of(stop - start, points[start:stop], float(heights[start:stop].max(initial=0)))
        for label, (start, stop) in enumerate(pairwise(ends.tolist()), 1)
    }


def _borders(labels: Ints) -> Counter[tuple[int, int]]:
    """Return the length of the border between each two labels that touch, lower label first."""
    borders: Counter[tuple[int, int]] = Counter()
    for a, b in ((labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1])):
        meet = (a != b) & (a > 0) & (b > 0)
        a, b = a[meet], b[meet]
        borders.update(zip(np.minimum(a, b).tolist(), np.maximum(a, b).tolist(), strict=True))
    return borders
