"""Links the lone boxes that something leaves when it flies through, far faster than the rest.

No step of such a path is likely by itself. Several equal steps in a row are.
"""

import numpy as np

from phenomot.data.arrays import Ints
from phenomot.matching.jit import inline, kernel
from phenomot.tracking.auto.candidates import allowed
from phenomot.tracking.auto.records import Records
from phenomot.tracking.auto.scene import Limit, Scene
from phenomot.tracking.auto.warps import carry, into, square

_FEWEST = 5  # rows
_MOST_LONE = 6  # rows in a frame; among more, some line up by chance
_BEND = 0.3  # of a step, by which the next may differ
_UNLIKE = 0.4  # in log size
_CONFIDENCE = 0.8


def link_streaks(scene: Scene) -> None:
    """Link straight runs of strong rows that have no link, and vouch for them."""
    rows = scene.rows
    lone = (rows["next"] < 0) & (rows["last"] < 0) & ~(rows["dropped"] | rows["waiting"])
    if len(found := np.flatnonzero(lone & ~rows["kept"])) >= _FEWEST:
        firsts = np.searchsorted(rows["frame"][found], np.arange(len(scene.frames) + 1))
        _link(rows, scene.frames, found, firsts, scene.limit, np.empty(len(found), np.int64))


@kernel
def _link(
    rows: Records, frames: Records, lone: Ints, firsts: Ints, limit: Limit, path: Ints
) -> None:
    """`firsts` is where each frame begins in `lone`."""
    for first in lone:
        t = rows[first].frame
        if t == frames[t].closing or firsts[t + 2] - firsts[t + 1] > _MOST_LONE:
            continue
        for second in lone[firsts[t + 1] : firsts[t + 2]]:
            if rows[first].kept or not _may_follow(rows, frames, first, second, limit):
                continue
            path[0], path[1] = first, second
            count = _follow(rows, frames, lone, firsts, limit, path)
            for n in range(1, count if count >= _FEWEST else 0):
                earlier, later = rows[path[n - 1]], rows[path[n]]
                earlier.next, later.last, later.confidence = path[n], path[n - 1], _CONFIDENCE
                earlier.kept = later.kept = True


@inline
def _own_step(rows: Records, frames: Records, earlier: int, later: int) -> complex:
    return complex(rows[later].at - carry(into(frames[rows[later].frame]), rows[earlier].at))


@inline
def _may_follow(rows: Records, frames: Records, earlier: int, later: int, limit: Limit) -> bool:
    a, b = rows[earlier], rows[later]
    step = square(_own_step(rows, frames, earlier, later))
    ticks = frames[b.frame].tick - frames[a.frame].tick
    alike = abs(a.shape.real - b.shape.real) < _UNLIKE
    return bool(alike and not b.kept and allowed(a, b, step, ticks, limit))


@inline
def _follow(
    rows: Records, frames: Records, lone: Ints, firsts: Ints, limit: Limit, path: Ints
) -> int:
    """Carry on a path from its first two rows, and return its length."""
    count = 2
    while rows[path[count - 1]].frame < frames[rows[path[0]].frame].closing:
        last = path[count - 1]
        t, step = rows[last].frame + 1, _own_step(rows, frames, path[count - 2], last)
        best, match = _BEND**2 * square(step), -1
        for k in range(firsts[t], firsts[t + 1]):
            bend = square(_own_step(rows, frames, last, lone[k]) - step)
            if bend < best and _may_follow(rows, frames, last, lone[k], limit):
                best, match = bend, lone[k]
        if match < 0:
            break
        path[count] = match
        count += 1
    return count
