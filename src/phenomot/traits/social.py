"""Distances between animals, time together, and a group's spread and polarisation.

Animals meet only within their arena.
"""

import warnings
from itertools import pairwise

import numpy as np

from phenomot.data.arrays import Floats, Ints, Points
from phenomot.errors import PhenomotWarning
from phenomot.matching.jit import inline, kernel
from phenomot.traits.builder import TableBuilder
from phenomot.traits.groupby import GroupBy, nan_unless
from phenomot.traits.trajectories import Trajectories, as_points

_BATCH = 500_000  # rows in which neighbours are sought at a time
_MOST_PAIRS = 250_000


def add_social(
    rows: Trajectories, out: TableBuilder, arena: Ints, heading: Points, together: float
) -> None:
    """Add the traits of animals among others.

    Args:
        arena: (K,) each track's arena, as a number from 0.
        heading: (N,) unit vectors; NaN where unknown.
        together: The distance within which two animals are together; 0 or NaN if there is none.
    """
    dwell = rows.dwell
    # In a long gap, a filled row says nothing of where the animal was.
    points = np.where(rows.observed | (dwell > 0), as_points(rows.centres), np.nan)
    crowds = GroupBy(rows.index, len(rows.times))
    if arena.any():
        keys = rows.index * (arena.max() + 1) + arena[rows.by_track.labels]
        distinct, labels = np.unique(keys, return_inverse=True)
        crowds = GroupBy(labels, len(distinct))

    nearest = _nearest_neighbours(points, crowds)
    out.observe(nearest_neighbour=nearest)
    _add_mean(out, "nearest_neighbour", nearest)
    _add_mean(out, "group_spread", _spread(crowds, points)[crowds.labels])
    _add_mean(out, "polarisation", np.abs(_mean_of_several(crowds, heading))[crowds.labels])
    if together > 0:
        close = (nearest <= together) * dwell
        out.summarise(
            lambda by: {
                "time_together": by.sum(close),
                "together_share": by.sum(close) / by.sum(dwell),
            }
        )
        out.sequence["together_within"] = together
    _add_pairs(rows, out, arena, points, dwell, together)


def _add_mean(out: TableBuilder, key: str, values: Floats) -> None:
    out.summarise(lambda by: {key: by.mean(values)})
    out.timeline[key] = out.by_frame.mean(values)
    out.sequence[key] = np.nansum(values) / np.isfinite(values).sum()


def _mean_of_several(crowds: GroupBy, points: Points) -> Points:
    """Return the mean of each crowd's points; NaN for fewer than two."""
    count = crowds.sum(np.isfinite(points))
    total = crowds.sum(points.real) + 1j * crowds.sum(points.imag)
    return np.asarray(total / nan_unless(count, count > 1))


def _spread(crowds: GroupBy, points: Points) -> Floats:
    """Return each crowd's root-mean-square distance from its centre."""
    offsets = np.abs(points - _mean_of_several(crowds, points)[crowds.labels])
    return np.sqrt(crowds.mean(offsets**2))


def _nearest_neighbours(points: Points, crowds: GroupBy) -> Floats:
    nearest, placed = np.full(len(points), np.nan), np.isfinite(points)
    for start, stop in pairwise(np.linspace(0, crowds.count, 2 + len(points) // _BATCH)):
        batch = np.flatnonzero(placed & (crowds.labels >= start) & (crowds.labels < stop))
        x, y, crowd = points[batch].real, points[batch].imag, crowds.labels[batch]
        # One key sorts by crowd and then from left to right.
        order = np.argsort(crowd + (x - x.min(initial=0)) / (2 * np.abs(x).max(initial=0) + 1))
        nearest[batch[order]] = _sweep_nearest(x[order], y[order], crowd[order])
    return nearest


@kernel
def _sweep_nearest(x: Floats, y: Floats, crowd: Ints) -> Floats:
    """Return each point's distance to the nearest of its crowd, looking left and right."""
    nearest = np.empty(len(x))
    for i in range(len(x)):
        least = np.inf
        for way in (-1, 1):
            j = i + way
            while 0 <= j < len(x) and crowd[j] == crowd[i] and (x[j] - x[i]) ** 2 < least:
                least, j = min(least, (x[j] - x[i]) ** 2 + (y[j] - y[i]) ** 2), j + way
        nearest[i] = np.sqrt(least) if least < np.inf else np.nan
    return nearest


def _add_pairs(
    rows: Trajectories,
    out: TableBuilder,
    arena: Ints,
    points: Points,
    dwell: Floats,
    together: float,
) -> None:
    """Add a row for each two tracks that share an arena and a frame."""
    starts, ends = (rows.index[at] + arena * len(rows.times) for at in (rows.first, rows.last))
    order = np.argsort(starts, kind="stable")
    later = np.searchsorted(starts[order], ends[order], "right") - np.arange(len(order)) - 1
    if later.sum() > _MOST_PAIRS:
        warnings.warn(
            f"{rows.table.facts.name or 'The table'}: {later.sum():,} pairs of tracks are too many "
            "to list, so the table of pairs is left out. Each animal's nearest neighbour and time "
            "together are still measured. Draw arenas, if the animals are kept apart.",
            PhenomotWarning,
            stacklevel=2,
        )
        return
    one = np.repeat(np.arange(len(order)), later)
    other = one + 1 + np.arange(len(one)) - np.repeat(np.cumsum(later) - later, later)
    pairs = np.sort(order[np.column_stack([one, other])], axis=1)
    pairs = pairs[np.lexsort(pairs.T[::-1])]
    sums = np.empty((len(pairs), 5))
    _sum_pairs(points, rows.index, dwell, rows.first, rows.last, pairs, together, sums)
    met = sums[:, 0] > 0
    frames, total, least, shared, close = sums[met].T
    out.others["pairs"] = {
        "track": rows.ids[pairs[met, 0]],
        "other_track": rows.ids[pairs[met, 1]],
        "followed": shared,
        "mean_distance": total / frames,
        "min_distance": least,
    }
    if together > 0:
        out.others["pairs"] |= {"time_together": close, "together_share": close / shared}


@kernel
def _sum_pairs(
    points: Points,
    frames: Ints,
    dwell: Floats,
    first: Ints,
    last: Ints,
    pairs: Ints,
    together: float,
    sums: Floats,
) -> None:
    """Give each pair its frames, summed and least distance, time in view and time together."""
    for p in range(len(pairs)):
        a, b = pairs[p, 0], pairs[p, 1]
        i, j = first[a], first[b]
        count, total, least, shared, close = 0, 0.0, np.inf, 0.0, 0.0
        while i <= last[a] and j <= last[b]:
            if frames[i] < frames[j]:  # leap, as a long track may meet many short ones
                i += 1 + _steps_before(frames, i, last[a], frames[j])
            elif frames[j] < frames[i]:
                j += 1 + _steps_before(frames, j, last[b], frames[i])
            else:
                apart = points[i] - points[j]
                distance, time = np.sqrt(apart.real**2 + apart.imag**2), min(dwell[i], dwell[j])
                if distance >= 0:
                    count, total, least = count + 1, total + distance, min(least, distance)
                    shared, close = shared + time, close + (time if distance <= together else 0.0)
                i, j = i + 1, j + 1
        sums[p, 0], sums[p, 1], sums[p, 2] = count, total, least
        sums[p, 3], sums[p, 4] = shared, close


@inline
def _steps_before(frames: Ints, row: int, last: int, frame: int) -> int:
    """Return how many rows after `row` can be skipped, as they too lie before a frame."""
    steps = 0
    while row + 2 * steps + 1 <= last and frames[row + 2 * steps + 1] < frame:
        steps = 2 * steps + 1
    return steps
