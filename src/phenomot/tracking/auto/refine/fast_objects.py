"""Constant-velocity track initiation, for what flies through far faster than the rest.

No step of such a path is likely by itself. Several equal steps in a row are.
"""

import numpy as np

from phenomot.data.arrays import Ints
from phenomot.data.row_groups import RowGroups
from phenomot.matching.jit import Records, inline, kernel
from phenomot.matching.numerics import norm2
from phenomot.tracking.auto.linking.gating import passes_gates
from phenomot.tracking.auto.motion.homography import motion_into, warp_point
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.gates import SpeedLimit

_MIN_ROWS = 5  # in a line; fewer line up by chance
_MAX_LONE = 6  # rows in a frame; among more, some line up by chance
_MAX_BEND = 0.3  # share of a step by which the next may differ
_MAX_SIZE_CHANGE = 0.4  # in log size
_CONFIDENCE = 0.8  # of the links that this makes


def link_fast_objects(scene: TrackingScene) -> None:
    """Link straight runs of high-score rows that have no link, and vouch for them."""
    rows = scene.rows
    lone = (rows["next"] < 0) & (rows["previous"] < 0) & ~(rows["dropped"] | rows["low_score"])
    by_frame = RowGroups(rows["frame"], len(scene.frames), lone & ~rows["known_real"])
    if len(by_frame.order) >= _MIN_ROWS:
        path = np.empty(len(by_frame.order), np.int64)
        _link(rows, scene.frames, by_frame.order, by_frame.starts, scene.speed_limit, path)


@kernel
def _link(
    rows: Records, frames: Records, lone: Ints, firsts: Ints, limit: SpeedLimit, path: Ints
) -> None:
    """`firsts` is where each frame begins in `lone`."""
    for first in lone:
        t = rows[first].frame
        if t == frames[t].sequence_end or firsts[t + 2] - firsts[t + 1] > _MAX_LONE:
            continue
        for second in lone[firsts[t + 1] : firsts[t + 2]]:
            if rows[first].known_real or not _may_follow(rows, frames, first, second, limit):
                continue
            path[0], path[1] = first, second
            count = _follow(rows, frames, lone, firsts, limit, path)
            for n in range(1, count if count >= _MIN_ROWS else 0):
                earlier, later = rows[path[n - 1]], rows[path[n]]
                earlier.next, later.previous, later.confidence = path[n], path[n - 1], _CONFIDENCE
                earlier.known_real = later.known_real = True


@inline
def _own_step(rows: Records, frames: Records, earlier: int, later: int) -> complex:
    return complex(
        rows[later].centre
        - warp_point(motion_into(frames[rows[later].frame]), rows[earlier].centre)
    )


@inline
def _may_follow(
    rows: Records, frames: Records, earlier: int, later: int, limit: SpeedLimit
) -> bool:
    a, b = rows[earlier], rows[later]
    step = norm2(_own_step(rows, frames, earlier, later))
    ticks = frames[b.frame].tick - frames[a.frame].tick
    alike = abs(a.shape.real - b.shape.real) < _MAX_SIZE_CHANGE
    return bool(alike and not b.known_real and passes_gates(a, b, step, ticks, limit))


@inline
def _follow(
    rows: Records, frames: Records, lone: Ints, firsts: Ints, limit: SpeedLimit, path: Ints
) -> int:
    """Carry on a path from its first two rows, and return its length."""
    count = 2
    while rows[path[count - 1]].frame < frames[rows[path[0]].frame].sequence_end:
        last = path[count - 1]
        t, step = rows[last].frame + 1, _own_step(rows, frames, path[count - 2], last)
        best, match = _MAX_BEND**2 * norm2(step), -1
        for k in range(firsts[t], firsts[t + 1]):
            bend = norm2(_own_step(rows, frames, last, lone[k]) - step)
            if bend < best and _may_follow(rows, frames, last, lone[k], limit):
                best, match = bend, lone[k]
        if match < 0:
            break
        path[count] = match
        count += 1
    return count
