"""Finds each box's nearest neighbours in its frame, and how much they cover it."""

import math

import numpy as np

from phenomot.data.arrays import Floats, Ints, Points
from phenomot.matching.boxes import intersection
from phenomot.matching.jit import inline, kernel
from phenomot.tracking.auto.records import NEIGHBOURS, Record, Records
from phenomot.tracking.auto.warps import square

_MOST_BANDS = 64


@kernel
def meet_neighbours(boxes: Floats, rows: Records, frames: Records) -> None:
    """Write `near`, `room`, `cover` and `twin`. Rows that wait are no neighbours to the others.

    A frame's rows run from left to right. A crowd is dealt into horizontal bands, which keep that
    order, so a row looks at few others however many there are.
    """
    distances, order = np.empty(NEIGHBOURS), np.empty(len(rows), np.int64)
    firsts, passed = np.empty(_MOST_BANDS + 1, np.int64), np.empty(_MOST_BANDS, np.int64)
    places = np.empty(len(rows), np.complex128)  # in that order, side by side for the sweep
    for frame in frames:
        bands = min(max(int(math.sqrt(frame.stop - frame.first) / 4), 1), _MOST_BANDS)
        top, height = _deal(rows, frame, bands, firsts, passed, order)
        for n in range(frame.first, frame.stop):
            places[n] = rows[order[n]].at
        for i in range(frame.first, frame.stop):
            row = rows[i]
            for k in range(NEIGHBOURS):
                distances[k], row.near[k] = math.inf, -1
            depth = row.at.imag - top
            own = _band(depth, height, bands)
            for way in (1, -1):
                band = own if way == 1 else own - 1
                while 0 <= band < bands:
                    gap = max(band * height - depth, depth - (band + 1) * height, 0.0)
                    if gap * gap > distances[-1]:
                        break
                    span = firsts[band], passed[band], firsts[band + 1]
                    _sweep(rows, i, order, places, span, distances)
                    band += way
            passed[own] += 1
            row.room = min(math.sqrt(distances[0]) / row.size, 100.0)
            _measure_cover(boxes, rows, i)


@inline
def _band(depth: float, height: float, bands: int) -> int:
    return min(max(int(depth / height), 0), bands - 1)


@inline
def _deal(
    rows: Records, frame: Record, bands: int, firsts: Ints, passed: Ints, order: Ints
) -> tuple[float, float]:
    """Sort a frame's rows by band into `order`. Return the top of the bands and their height."""
    top = bottom = rows[frame.first].at.imag if frame.stop > frame.first else 0.0
    for i in range(frame.first, frame.stop):
        top, bottom = min(top, rows[i].at.imag), max(bottom, rows[i].at.imag)
    height = max((bottom - top) / bands, 1e-9)
    for band in range(bands + 1):
        firsts[band] = 0 if band else frame.first
    for i in range(frame.first, frame.stop):
        firsts[_band(rows[i].at.imag - top, height, bands) + 1] += 1
    for band in range(bands):
        firsts[band + 1] += firsts[band]
        passed[band] = firsts[band + 1]
    for i in range(frame.stop - 1, frame.first - 1, -1):
        band = _band(rows[i].at.imag - top, height, bands)
        passed[band] -= 1
        order[passed[band]] = i
    return top, height


@inline
def _sweep(
    rows: Records,
    i: int,
    order: Ints,
    places: Points,
    span: tuple[int, int, int],
    distances: Floats,
) -> None:
    """Look left and right from the middle of `span` for nearer rows. `distances` are squared."""
    row, (first, middle, stop) = rows[i], span
    for side in (-1, 1):
        n = middle if side == 1 else middle - 1
        while first <= n < stop:
            away, k = places[n] - row.at, NEIGHBOURS - 1
            if away.real**2 > distances[k]:
                break
            j = order[n]
            if square(away) < distances[k] and j != i and rows[j].waiting <= row.waiting:
                while k and distances[k - 1] > square(away):
                    distances[k], row.near[k] = distances[k - 1], row.near[k - 1]
                    k -= 1
                distances[k], row.near[k] = square(away), j
            n += side


@inline
def _measure_cover(boxes: Floats, rows: Records, i: int) -> None:
    row = rows[i]
    row.cover, row.twin, row.rival_doubt = 0, 0, row.doubt
    for k in range(NEIGHBOURS):
        j = row.near[k]
        if j >= 0:
            shared, own = intersection(boxes, i, boxes, j), boxes[i, 2] * boxes[i, 3]
            row.cover = max(row.cover, shared / own)
            twin = shared / (own + boxes[j, 2] * boxes[j, 3] - shared)
            if twin > row.twin:
                row.twin, row.rival_doubt = twin, rows[j].doubt
