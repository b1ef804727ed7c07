"""The centre of each body: from its mask, else from its keypoints, else from its box.

The three differ by an offset, which is interpolated over the rows that lack the better one. So a
track does not jump when a mask or a body part drops out.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from phenomot.data import keypoints
from phenomot.data.arrays import Bools, Floats, Ints, Points
from phenomot.traits.groupby import interpolate, last_true, next_true
from phenomot.traits.morphometry import Shapes
from phenomot.traits.trajectories import Trajectories, as_pairs, as_points

_AROUND = 41  # rows that give a mask's usual area
_PARTIAL = 0.3  # the share by which a whole body's area seldom differs from that
_SELDOM = 0.5  # a part seen less than this share as often as a track's best one is left out


@dataclass(frozen=True, eq=False)
class Pose:
    """What keypoints say of each row, in pixels; NaN where they say nothing.

    Attributes:
        centre: (N,) the part that stands for the body, or else the mean of the trunk's parts.
        axis: (N,) from one end of the trunk to the other.
        directed: Whether the parts' names show that the axis points to the head.
    """

    centre: Points
    axis: Points
    directed: bool


def locate(rows: Trajectories, shapes: Shapes, pose: Pose | None, mobile: bool) -> Trajectories:
    """Return the rows at the best centre that each track has. `mobile` objects pass each other."""
    sources = [pose.centre] if pose else []
    if "x" in shapes:
        middles = shapes["x"] + 1j * shapes["y"]
        sources.append(
            np.where(_is_partial(rows, shapes["area"]), np.nan, middles) if mobile else middles
        )
    centres, located = as_points(rows.pixel_centres), rows.located
    for better in sources:
        known = np.isfinite(better)
        centres = centres + np.nan_to_num(interpolate(better - centres, rows.time, rows.by_track))
        # Over a short lapse, a straight line is nearer the truth than a box that holds a tail.
        before, after = last_true(known), next_true(known)
        inside = known[before] & known[after]
        inside &= rows.by_track.labels[before] == rows.by_track.labels[after]
        short = inside & (rows.time[after] - rows.time[before] <= rows.longest_bridge)
        located = known | (located & ~short)
    return replace(rows, pixel_centres=as_pairs(centres), located=located)


def _is_partial(rows: Trajectories, areas: Floats) -> Bools:
    """Return the masks that lost a part, or gained a neighbour's, as in a crossing (Hampel filter).

    Their centre is not the body's, and its jumps would add to the path.
    """
    usual = pl.col("area").rolling_median(_AROUND, min_samples=5, center=True).over("track")
    table = pl.DataFrame({"track": rows.by_track.labels, "area": areas}, nan_to_null=True)
    return np.asarray(np.abs(areas / table.select(usual).to_series().to_numpy() - 1) > _PARTIAL)


def pose_of(rows: Trajectories) -> Pose | None:
    """Return the pose of each row; None if the table has no keypoints of the animal."""
    if (column := rows.column(keypoints.KEYPOINTS)) is None:
        return None
    names, values = keypoints.from_column(column)
    setup = rows.table.setup
    seen = keypoints.seen(values, setup.least_likelihood)
    seen[~rows.observed] = keypoints.NOWHERE
    body = keypoints.anatomy(names, seen)
    seen = keypoints.without_strays(seen, body)
    middle = np.array([name == setup.centre_part for name in names])
    middle = middle if middle.any() else body.trunk
    if not (used := body.trunk | body.front | body.rear | middle).any():
        return None

    places = seen[:, used].astype(np.complex128)
    trunk, front, rear, middle = (one[used] for one in (body.trunk, body.front, body.rear, middle))
    sightings = np.array([rows.by_track.sum(np.isfinite(part)) for part in places.T]).T
    steady = sightings >= np.maximum(_SELDOM * sightings[:, middle].max(axis=1, keepdims=True), 1)
    steady = steady[rows.by_track.labels]
    filled = np.column_stack([_imputed(rows, places, k) for k in range(len(trunk))])

    def mean(parts: Bools) -> Points:
        counted = steady & parts
        return np.asarray(np.where(counted, filled, 0).sum(axis=1) / counted.sum(axis=1))

    if (trunk & ~front).any() and front.any():
        return Pose(mean(middle), mean(front) - mean(rear if rear.any() else ~front), True)
    if rear.any() and (~rear).any():
        return Pose(mean(middle), mean(~rear) - mean(rear), True)
    some = filled[:: 1 + len(filled) // 1000]
    apart = np.nansum(np.abs(some[:, :, None] - some[:, None]), axis=0)
    first, second = np.unravel_index(apart.argmax(), apart.shape)
    return Pose(mean(middle), filled[:, first] - filled[:, second], False)


def _imputed(rows: Trajectories, places: Points, part: int) -> Points:
    """Return a part's (N,) places. While it is unseen, it moves rigidly with the other parts."""
    own, labels = places[:, part].copy(), rows.by_track.labels
    seen = np.isfinite(own)
    gaps = np.flatnonzero(~seen)
    total, weights = np.zeros(len(gaps), np.complex128), np.zeros(len(gaps))
    for source in (last_true(seen)[gaps], next_true(seen)[gaps]):
        carried = _carried(places, part, source, gaps)
        usable = np.isfinite(carried) & (labels[source] == labels[gaps])
        weight = np.where(usable, 1 / np.abs(rows.time[source] - rows.time[gaps]), 0)
        total, weights = total + weight * np.nan_to_num(carried), weights + weight
    own[gaps] = total / weights
    return own


def _carried(places: Points, part: int, source: Ints, target: Ints) -> Points:
    """Move a part from some rows to others, by the Procrustes fit of the parts seen in both."""
    shared = np.isfinite(places[source] + places[target])
    before, after = (np.where(shared, places[at], 0) for at in (source, target))
    start, end = (parts.sum(axis=1) / shared.sum(axis=1) for parts in (before, after))
    turn = np.sum(shared * (after - end[:, None]) * (before - start[:, None]).conj(), axis=1)
    return np.asarray(end + (places[source, part] - start) * np.exp(1j * np.angle(turn)))
