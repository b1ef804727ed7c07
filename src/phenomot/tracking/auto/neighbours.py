"""The k nearest neighbours of each box in its frame, by a sweep line, and how they overlap it."""

import math

import numpy as np

from phenomot.data.arrays import Floats, Ints, Points
from phenomot.matching.boxes import intersection
from phenomot.matching.jit import Record, Records, inline, kernel
from phenomot.matching.numerics import norm2
from phenomot.tracking.auto.records import NEIGHBOURS

_MAX_BANDS = 64  # in a frame; bounds the scratch arrays


@kernel
def find_neighbours(boxes: Floats, rows: Records, frames: Records) -> None:
    """Write each row's neighbours and overlaps. Low-score rows are no neighbours to the others.

    A frame's rows run from left to right. A crowd is sorted into horizontal bands, which keep that
    order, so a row looks at few others however many there are.
    """
    distances, order = np.empty(NEIGHBOURS), np.empty(len(rows), np.int64)
    firsts, passed = np.empty(_MAX_BANDS + 1, np.int64), np.empty(_MAX_BANDS, np.int64)
    centres = np.empty(len(rows), np.complex128)  # in that order, side by side for the sweep
    for frame in frames:
        bands = min(max(int(math.sqrt(frame.stop - frame.first) / 4), 1), _MAX_BANDS)
        top, height = _sort_into_bands(rows, frame, bands, firsts, passed, order)
        for n in range(frame.first, frame.stop):
            centres[n] = rows[order[n]].centre
        for i in range(frame.first, frame.stop):
            row = rows[i]
            for k in range(NEIGHBOURS):
                distances[k], row.neighbours[k] = math.inf, -1
            depth = row.centre.imag - top
            own = _band(depth, height, bands)
            for way in (1, -1):
                band = own if way == 1 else own - 1
                while 0 <= band < bands:
                    gap = max(band * height - depth, depth - (band + 1) * height, 0.0)
                    if gap * gap > distances[-1]:
                        break
                    span = firsts[band], passed[band], firsts[band + 1]
                    _sweep(rows, i, order, centres, span, distances)
                    band += way
            passed[own] += 1
            row.nn_distance = min(math.sqrt(distances[0]) / row.size, 100.0)
            _measure_overlap(boxes, rows, i)


@inline
def _band(depth: float, height: float, bands: int) -> int:
    return min(max(int(depth / height), 0), bands - 1)


@inline
def _sort_into_bands(
    rows: Records, frame: Record, bands: int, firsts: Ints, passed: Ints, order: Ints
) -> tuple[float, float]:
    """Sort a frame's rows by band into `order`. Return the top of the bands and their height."""
    top = bottom = rows[frame.first].centre.imag if frame.stop > frame.first else 0.0
    for i in range(frame.first, frame.stop):
        top, bottom = min(top, rows[i].centre.imag), max(bottom, rows[i].centre.imag)
    height = max((bottom - top) / bands, 1e-9)
    for band in range(bands + 1):
        firsts[band] = 0 if band else frame.first
    for i in range(frame.first, frame.stop):
        firsts[_band(rows[i].centre.imag - top, height, bands) + 1] += 1
    for band in range(bands):
        firsts[band + 1] += firsts[band]
        passed[band] = firsts[band + 1]
    for i in range(frame.stop - 1, frame.first - 1, -1):
        band = _band(rows[i].centre.imag - top, height, bands)
        passed[band] -= 1
        order[passed[band]] = i
    return top, height


@inline
def _sweep(
    rows: Records,
    i: int,
    order: Ints,
    centres: Points,
    span: tuple[int, int, int],
    distances: Floats,
) -> None:
    """Look left and right from the middle of `span` for nearer rows. `distances` are squared."""
    row, (first, middle, stop) = rows[i], span
    for side in (-1, 1):
        n = middle if side == 1 else middle - 1
        while first <= n < stop:
            away, k = centres[n] - row.centre, NEIGHBOURS - 1
            if away.real**2 > distances[k]:
                break
            j = order[n]
            if norm2(away) < distances[k] and j != i and rows[j].low_score <= row.low_score:
                while k and distances[k - 1] > norm2(away):
                    distances[k], row.neighbours[k] = distances[k - 1], row.neighbours[k - 1]
                    k -= 1
                distances[k], row.neighbours[k] = norm2(away), j
            n += side


@inline
def _measure_overlap(boxes: Floats, rows: Records, i: int) -> None:
    row = rows[i]
    row.occlusion, row.max_iou, row.neighbour_penalty = 0, 0, row.score_penalty
    for k in range(NEIGHBOURS):
        j = row.neighbours[k]
        if j >= 0:
            shared, own = intersection(boxes, i, boxes, j), boxes[i, 2] * boxes[i, 3]
            row.occlusion = max(row.occlusion, shared / own)
            max_iou = shared / (own + boxes[j, 2] * boxes[j, 3] - shared)
            if max_iou > row.max_iou:
                row.max_iou, row.neighbour_penalty = max_iou, rows[j].score_penalty
