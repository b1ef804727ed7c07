"""Outlines at a frame's full size from a coarse field: the level set of its bilinear interpolant.

Each column of pixels is solved for where it crosses the level, so no large mask is ever drawn.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenomot.data import masks
from phenomot.data.arrays import Bytes, Floats, Ints
from phenomot.matching.jit import fast_kernel
from phenomot.vision import run_lengths
from phenomot.vision.self_training.blobs import Blob

_CRUMB = 0.25  # of an object's largest part: smaller ones are dropped


@dataclass(frozen=True, eq=False)
class Outline:
    """One object in a frame: its `mask` as text, its box, and the x, y of its centroid."""

    mask: str
    box: Floats
    centre: Floats

    @cached_property
    def blob(self) -> Blob:
        pixels, (x, y) = masks.decode_crop(self.mask)
        return Blob(pixels, x, y)


@dataclass(frozen=True, eq=False)
class Components:
    """Labelled cells of a grid.

    Attributes:
        labels: (h, w) from 1, and 0 where there is none.
        x, y, owners: (C,) each labelled cell's place, and its label less one.
    """

    labels: NDArray[np.int32]
    x: Ints
    y: Ints
    owners: Ints
    count: int

    @property
    def extents(self) -> Ints:
        """(N, 5) each one's label, and its left, top, right and bottom, the last two exclusive."""
        return _extents(self.x, self.y, self.owners, self.count)

    def sums(self, values: NDArray[Any] | None = None) -> Floats:
        """Return each region's (N,) sum of (C,) values; by default its area."""
        return np.bincount(self.owners, values, self.count).astype(np.float64)

    def maxima(self, values: NDArray[np.number]) -> Floats:
        """Return each region's (N,) greatest of (C,) values."""
        greatest = np.full(self.count, -np.inf)
        np.maximum.at(greatest, self.owners, values.astype(np.float64))
        return greatest

    def outlines(
        self,
        chosen: Ints,
        field: Bytes,
        levels: Floats,
        corners: Floats,
        cell: Floats,
        size: tuple[int, int],
    ) -> list[Outline | None]:
        """Return the outlines of N chosen regions in a frame of `size`; None for those outside.

        Args:
            field: (h, w) above a region's level (N,) where the object is.
            corners: (N, 2) where the grid's top left corner lies in the frame, for each.
            cell: The width and height of a cell, in the frame's pixels.
        """
        if not len(chosen):
            return []
        regions = self.extents[chosen]
        across, down = cell.tolist()
        most = ((regions[:, 3] - regions[:, 1] + 2) * across + 2) @ (
            (regions[:, 4] - regions[:, 2]) / 2 + 1
        )
        spans, bounds = np.empty((int(most), 3), np.int64), np.zeros(len(chosen) + 1, np.int64)
        shapes = np.zeros((len(chosen), 6))
        placing = np.column_stack([levels, corners]).astype(np.float64)
        _trace(field, self.labels, regions, placing, across, down, *size, spans, bounds, shapes)
        texts = run_lengths.from_spans(spans[: bounds[-1]], bounds, size)
        return [
            Outline(text, shape[:4], shape[4:]) if shape[2] else None
            for text, shape in zip(texts, shapes, strict=True)
        ]


def regions_of(mask: NDArray[np.bool_]) -> Components:
    """Return the connected components of a mask."""
    cells = np.flatnonzero(mask)
    labels = np.zeros(mask.shape, np.int32)
    count = _label(mask, cells, labels)
    y, x = np.divmod(cells, mask.shape[1])
    return Components(labels, x, y, labels.ravel()[cells].astype(np.int64) - 1, count)


@fast_kernel
def _extents(x: Ints, y: Ints, owners: Ints, count: int) -> Ints:
    found = np.zeros((count, 5), np.int64)
    for c in range(len(owners)):
        own = found[owners[c]]
        if not own[0]:
            own[0], own[1], own[2] = owners[c] + 1, x[c], y[c]
        own[1], own[2] = min(own[1], x[c]), min(own[2], y[c])
        own[3], own[4] = max(own[3], x[c] + 1), max(own[4], y[c] + 1)
    return found


@fast_kernel
def _label(mask: NDArray[np.bool_], cells: Ints, labels: NDArray[np.int32]) -> int:
    """Flood fill, whose cost goes by the cells that are set, and not by the size of the grid."""
    height, width = mask.shape
    stack, count = np.empty(len(cells), np.int64), 0
    for first in cells:
        if labels[first // width, first % width]:
            continue
        count += 1
        labels[first // width, first % width] = count
        stack[0], depth = first, 1
        while depth:
            depth -= 1
            row, column = stack[depth] // width, stack[depth] % width
            for y in range(max(row - 1, 0), min(row + 2, height)):
                for x in range(max(column - 1, 0), min(column + 2, width)):
                    if mask[y, x] and not labels[y, x]:
                        labels[y, x] = count
                        stack[depth] = y * width + x
                        depth += 1
    return count


@fast_kernel
def _patch(field: Bytes, labels: NDArray[np.int32], region: Ints, level: float) -> Floats:
    """Return a region's field less its level, with a border; negative off it, and on crumbs."""
    label, left, top = region[0], region[1] - 1, region[2] - 1
    rows, columns = region[4] + 1 - top, region[3] + 1 - left
    patch, inside = np.empty((rows, columns)), np.zeros((rows, columns), np.bool_)
    cells, count = np.empty(rows * columns, np.int64), 0
    for j in range(rows):
        for i in range(columns):
            y = min(max(top + j, 0), field.shape[0] - 1)
            x = min(max(left + i, 0), field.shape[1] - 1)
            patch[j, i] = -abs(field[y, x] - level) - 1e-3
            if y == top + j and x == left + i and labels[y, x] == label and field[y, x] > level:
                inside[j, i], cells[count] = True, j * columns + i
                count += 1
    parts = np.zeros((rows, columns), np.int32)
    areas, largest = np.zeros(_label(inside, cells[:count], parts) + 1), 0.0
    for cell in cells[:count]:
        part = parts[cell // columns, cell % columns]
        areas[part] += 1
        largest = max(largest, areas[part])
    for cell in cells[:count]:
        if areas[parts[cell // columns, cell % columns]] > _CRUMB * largest:
            patch[cell // columns, cell % columns] *= -1
    return patch


@fast_kernel
def _trace(
    field: Bytes,
    labels: NDArray[np.int32],
    regions: Ints,
    placing: Floats,
    across: float,
    down: float,
    width: int,
    height: int,
    spans: Ints,
    bounds: Ints,
    shapes: Floats,
) -> None:
    """Fill `spans` and `bounds` as `masks.column_spans` has them, and each box and centroid."""
    count = 0
    for n in range(len(regions)):
        patch = _patch(field, labels, regions[n], placing[n, 0])
        # Where the middle of the patch's first cell is, counting a pixel's middle as whole.
        first_x = placing[n, 1] + (regions[n, 1] - 0.5) * across - 0.5
        first_y = placing[n, 2] + (regions[n, 2] - 0.5) * down - 0.5
        last = min(int(np.ceil(first_x + (patch.shape[1] - 1) * across)), width)
        highest, lowest, area, sum_x, sum_y = height, 0, 0, 0.0, 0.0
        for x in range(max(int(np.ceil(first_x)), 0), last):
            at = (x - first_x) / across
            i = min(int(at), patch.shape[1] - 2)
            above, top = -1.0, 0
            for j in range(patch.shape[0]):
                value = patch[j, i] + (at - i) * (patch[j, i + 1] - patch[j, i])
                if (value > 0) != (above > 0):
                    crossing = first_y + (j - value / (value - above)) * down
                    y = min(max(int(np.ceil(crossing)), 0), height)
                    if value > 0:
                        top = y
                    elif y > top:
                        spans[count, 0], spans[count, 1], spans[count, 2] = x, top, y
                        count += 1
                        highest, lowest = min(highest, top), max(lowest, y)
                        area += y - top
                        sum_x += x * (y - top)
                        sum_y += (top + y - 1) / 2 * (y - top)
                above = value
        bounds[n + 1] = count
        if area:
            shapes[n, 0], shapes[n, 1] = spans[bounds[n], 0], highest
            shapes[n, 2], shapes[n, 3] = spans[count - 1, 0] + 1 - shapes[n, 0], lowest - highest
            shapes[n, 4], shapes[n, 5] = sum_x / area, sum_y / area
