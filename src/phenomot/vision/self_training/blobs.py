"""Connected components of a mask, and the measures of their shape."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from phenomot.data.arrays import Bools, Floats
from phenomot.vision.resize import disc, resized_mask


@dataclass(frozen=True, eq=False)
class Blob:
    """The (h, w) pixels of one object, whose top left is at `x`, `y` in its frame."""

    mask: Bools
    x: int
    y: int

    @classmethod
    def union(cls, parts: Sequence[Self]) -> Self:
        """Return several as one."""
        if len(parts) == 1:
            return parts[0]
        x, y = min(part.x for part in parts), min(part.y for part in parts)
        bottom, right = (max(part.span[axis].stop for part in parts) for axis in (0, 1))
        mask = np.zeros((bottom - y, right - x), np.bool_)
        for part in parts:
            Blob(part.mask, part.x - x, part.y - y).paint(mask, True)
        return cls(mask, x, y)

    @property
    def span(self) -> tuple[slice, slice]:
        """The rows and columns that hold it."""
        return self.around(0)

    def around(self, margin: int) -> tuple[slice, slice]:
        """Return the rows and columns within a margin of it."""
        height, width = self.mask.shape
        return np.s_[
            max(self.y - margin, 0) : self.y + height + margin,
            max(self.x - margin, 0) : self.x + width + margin,
        ]

    def of(self, picture: NDArray[Any]) -> NDArray[Any]:
        """Return its (area, ...) pixels in a picture."""
        return np.asarray(picture[self.span][self.mask])

    def paint(self, picture: NDArray[Any], value: Any) -> None:
        """Set its pixels in a picture."""
        picture[self.span][self.mask] = value

    def within(self, span: tuple[slice, slice]) -> "Blob":
        """Return it in the coordinates of some rows and columns that hold it."""
        return Blob(self.mask, self.x - span[1].start, self.y - span[0].start)

    def holds(self, point: Floats) -> bool:
        """Return whether the pixel nearest to x, y is one of its own."""
        x, y = round(point[0]) - self.x, round(point[1]) - self.y
        return 0 <= y < self.mask.shape[0] and 0 <= x < self.mask.shape[1] and bool(self.mask[y, x])

    def grown(self, radius: int, shape: tuple[int, ...]) -> "Blob":
        """Return it with a margin, inside a frame of this (height, width)."""
        rows, columns = self.around(radius)
        height, width = (
            min(rows.stop, shape[0]) - rows.start,
            min(columns.stop, shape[1]) - columns.start,
        )
        mask = np.zeros((height, width), np.uint8)
        self.within((rows, columns)).paint(mask, 1)
        return Blob(cv2.dilate(mask, disc(radius)) > 0, columns.start, rows.start)

    def touches_edge(self, shape: tuple[int, ...]) -> bool:
        """Return whether the edge of a frame of this (height, width) may have cut it."""
        rows, columns = self.span
        return min(self.x, self.y, shape[0] - rows.stop, shape[1] - columns.stop) <= 0

    def rescaled(self, old: tuple[int, int], new: tuple[int, int]) -> Self:
        """Return it in the same frame at another (width, height)."""
        if old == new:
            return self
        rows, columns = self.span
        zoom = np.divide(new, old)
        low = np.minimum(np.round(zoom * (self.x, self.y)), np.subtract(new, 1)).astype(int)
        high = np.maximum(np.round(zoom * (columns.stop, rows.stop)).astype(int), low + 1)
        mask = resized_mask(self.mask, (int(high[0] - low[0]), int(high[1] - low[1])))
        mask[mask.shape[0] // 2, mask.shape[1] // 2] |= not mask.any()
        return replace(self, mask=mask, x=int(low[0]), y=int(low[1]))

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    @cached_property
    def _moments(self) -> dict[str, float]:
        return dict(cv2.moments(self.mask.astype(np.uint8), True))

    @cached_property
    def centre(self) -> Floats:
        """x, y of its centroid, counting the middle of the first pixel as 0."""
        m = self._moments
        return np.array([self.x + m["m10"] / m["m00"], self.y + m["m01"] / m["m00"]])

    @cached_property
    def covariance(self) -> Floats:
        """(2, 2) second moments about the centroid, in square pixels."""
        m = self._moments
        spread = np.array([[m["mu20"], m["mu11"]], [m["mu11"], m["mu02"]]]) / m["m00"]
        return np.asarray(spread + np.eye(2) / 12)

    @cached_property
    def elongation(self) -> float:
        """Length over width of its ellipse."""
        across, along = np.linalg.eigvalsh(self.covariance)
        return float(np.sqrt(along / across))

    @cached_property
    def fill(self) -> float:
        """Its area over that of its ellipse: 1 for an ellipse, less for a cross or a bend."""
        return float(self.area / (4 * np.pi * np.sqrt(np.linalg.det(self.covariance))))

    @cached_property
    def thickness(self) -> float:
        """The radius of the largest disc inside it."""
        padded = np.pad(self.mask, 1).view(np.uint8)
        return float(cv2.distanceTransform(padded, cv2.DIST_L2, 3).max())

    def bodies(self) -> list["Blob"]:
        """Return it without holes, and with only the stubs of tails and legs (an opening)."""
        pad = 2
        solid = np.pad(self.mask, pad).view(np.uint8)
        for outline in cv2.findContours(solid, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)[0]:
            if cv2.contourArea(outline) < 0.1 * self.area:
                cv2.drawContours(solid, [outline], 0, (1,), cv2.FILLED)
        thickness = Blob(solid > 0, 0, 0).thickness
        opened = cv2.morphologyEx(solid, cv2.MORPH_OPEN, disc(int(0.3 * thickness)))
        bodies = []
        for trunk in blobs_in(opened > 0, 0.1 * self.area):
            near = trunk.grown(int(0.6 * thickness), solid.shape)
            own = near.mask & (solid > opened)[near.span]
            trunk.within(near.span).paint(own, True)
            parts = blobs_in(own, 1, self.x - pad + near.x, self.y - pad + near.y)
            bodies.append(max(parts, key=lambda part: part.area))
        return bodies

    def with_bays(self, filled: Bools) -> "Blob":
        """Return it with those of the (H, W) `filled` pixels that lie in its convex hull."""
        hull = np.zeros(self.mask.shape, np.uint8)
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(self.mask.astype(np.uint8))), (1,))
        mask = self.mask | ((hull > 0) & filled[self.span])
        return max(blobs_in(mask, 1, self.x, self.y), key=lambda part: part.area)


def blobs_in(mask: Bools, smallest: float = 1, x: int = 0, y: int = 0) -> Iterator[Blob]:
    """Yield the connected components of a mask whose top left is at `x`, `y`."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    for label in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= smallest) + 1:
        left, top, width, height = stats[label, :4].tolist()
        yield Blob(labels[top : top + height, left : left + width] == label, x + left, y + top)
