"""The centre of each body: from its mask, else from its keypoints, else from its box.

The three differ by an offset, which is interpolated over the rows that lack the better one. So a
track does not jump when a mask or a body part drops out.
"""

import re
from dataclasses import dataclass, replace

import numpy as np

from phenomot.data import keypoints
from phenomot.data.arrays import Bools, Ints, Points
from phenomot.traits.groupby import interpolate, last_true, next_true
from phenomot.traits.morphometry import Shapes
from phenomot.traits.trajectories import Trajectories, as_pairs, as_points

# Parts are told by the words of their names, as in "tail_base", "forelegL4" or "LeftEar".
_LIMB = re.compile(r"tail|leg|paw|foot|toe|hand|knee|ankle|elbow|wrist|wing|antenna|whisker|fin\b")
_TAIL_BASE = re.compile(r"tail ?(base|root|start)|(base|root) (of )?tail")
_SCENERY = re.compile(r"corner|arena|wall|landmark")
_FRONT = re.compile(r"nose|snout|head|mouth|beak|neck|\beyes?\b|\bears?\b")
_REAR = re.compile(r"tail|abdomen|rump|\bhips?\b")
_SELDOM = 0.5  # a part seen less than this share as often as a track's best one is left out


@dataclass(frozen=True, eq=False)
class Pose:
    """What keypoints say of each row, in pixels; NaN where they say nothing.

    Attributes:
        centre: (N,) the mean of the trunk's parts.
        axis: (N,) from one end of the trunk to the other.
        directed: Whether the parts' names show that the axis points to the head.
    """

    centre: Points
    axis: Points
    directed: bool


def locate(rows: Trajectories, shapes: Shapes, pose: Pose | None) -> Trajectories:
    """Return the rows at the best centre that each track has."""
    sources = [pose.centre] if pose else []
    if "x" in shapes:
        sources.append(shapes["x"] + 1j * shapes["y"])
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


def pose_of(rows: Trajectories) -> Pose | None:
    """Return the pose of each row; None if the table has no keypoints of the animal."""
    if (column := rows.column(keypoints.KEYPOINTS)) is None:
        return None
    names, values = keypoints.from_column(column)
    points = keypoints.seen_points(values)
    points[~rows.observed] = np.nan
    words = [_words(name) for name in names]
    own = ~keypoints.landmarks(points) & ~_named(_SCENERY, words)
    trunk = own & (~_named(_LIMB, words) | _named(_TAIL_BASE, words))
    trunk = trunk if trunk.any() else own
    front, rear = own & _named(_FRONT, words), own & _named(_REAR, words)
    rear = rear & trunk if (rear & trunk).any() else rear
    if not (used := trunk | front | rear).any():
        return None

    places = points[:, used] @ np.array([1, 1j])
    trunk, front, rear = trunk[used], front[used], rear[used]
    sightings = np.array([rows.by_track.sum(np.isfinite(part)) for part in places.T]).T
    steady = sightings >= np.maximum(_SELDOM * sightings[:, trunk].max(axis=1, keepdims=True), 1)
    steady = steady[rows.by_track.labels]
    filled = np.column_stack([_imputed(rows, places, k) for k in range(len(trunk))])

    def mean(parts: Bools) -> Points:
        counted = steady & parts
        return np.asarray(np.where(counted, filled, 0).sum(axis=1) / counted.sum(axis=1))

    if (trunk & ~front).any() and front.any():
        return Pose(mean(trunk), mean(front) - mean(rear if rear.any() else ~front), True)
    if rear.any() and (~rear).any():
        return Pose(mean(trunk), mean(~rear) - mean(rear), True)
    some = filled[:: 1 + len(filled) // 1000]
    apart = np.nansum(np.abs(some[:, :, None] - some[:, None]), axis=0)
    first, second = np.unravel_index(apart.argmax(), apart.shape)
    return Pose(mean(trunk), filled[:, first] - filled[:, second], False)


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z]+", " ", name).lower()


def _named(pattern: re.Pattern[str], words: list[str]) -> Bools:
    return np.array([bool(pattern.search(one)) for one in words])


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
