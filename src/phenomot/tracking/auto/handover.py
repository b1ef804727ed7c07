"""Joins a track to one that starts beside it just before it ends.

A detector often gives one object two boxes for a moment, and then keeps the new one. The two tracks
overlap in time, so no link between them could be made.
"""

import numpy as np

from phenomot.data.arrays import Ints
from phenomot.matching.jit import kernel
from phenomot.tracking.auto.chains import cut_before, label_tracks
from phenomot.tracking.auto.model import Model
from phenomot.tracking.auto.offers import Judge
from phenomot.tracking.auto.records import DOUBLE, NEIGHBOURS, Records
from phenomot.tracking.auto.revision import mend
from phenomot.tracking.auto.scene import Scene

_OVERLAP = 20  # frames
_BRIEF = 0.15  # of either track: for longer, they are a leaf that is covered and a new one
_BESIDE = 1.2  # sizes


def hand_over(scene: Scene, model: Model, judge: Judge | None) -> None:
    """Drop the last rows of such tracks, where that lets them go on."""
    rows = scene.rows
    # A track that was left without its sequel may have been joined to a far one instead.
    far = rows["frame"] - rows["frame"][rows["last"]] > _OVERLAP
    loose = np.flatnonzero(far & (rows["last"] >= 0) & (rows["confidence"] < 0.5))
    loose = loose[(rows["fixed"][loose] == 0) & ~rows["dropped"][loose]]
    cut_before(rows, loose)
    cuts = _cut_back(rows, *label_tracks(rows))
    if len(cuts) or len(loose):
        among = np.zeros(len(scene.frames), np.bool_)
        opening = scene.frames["opening"][rows["frame"]]
        among[opening[np.append(cuts[:, 0], loose)]] = True
        mend(scene, model, judge, among[opening])
        _settle(rows, cuts)


@kernel
def _cut_back(rows: Records, labels: Ints, heads: Ints, tails: Ints) -> Ints:
    """Set the overlapping rows aside, and return (n, 2) the rows before and after each cut."""
    cuts, count = np.empty((len(tails), 2), np.int64), 0
    for n in range(2 * len(tails)):
        is_tail = n < len(tails)
        end = tails[n] if is_tail else heads[n - len(tails)]
        for k in range(NEIGHBOURS if rows[end].room < _BESIDE else 0):
            other = rows[end].near[k]
            if other < 0 or rows[other].dropped or rows[end].dropped:
                continue
            old, new = (labels[end], labels[other]) if is_tail else (labels[other], labels[end])
            tail, start = rows[tails[old]], rows[heads[new]].frame
            earlier, later = start - rows[heads[old]].frame, rows[tails[new]].frame - tail.frame
            both = tail.frame - start + 1
            if tail.dropped or both > min(_OVERLAP, _BRIEF * min(earlier, later)):
                continue
            first, last, free = -1, tails[old], True
            while rows[last].frame >= start:
                free &= not (rows[last].kept or rows[last].fixed)
                first, last = last, rows[last].last
            if free:
                cuts[count, 0], cuts[count, 1], rows[last].next = last, first, -1
                count += 1
                while first >= 0:
                    rows[first].dropped, first = True, rows[first].next
            break
    return cuts[:count]


@kernel
def _settle(rows: Records, cuts: Ints) -> None:
    """Put the rows back where their track found no sequel."""
    for n in range(len(cuts)):
        last, row = cuts[n, 0], cuts[n, 1]
        goes_on = rows[last].next >= 0
        if goes_on:
            rows[row].last = -1
        else:
            rows[last].next = row
        while row >= 0:
            rows[row].dropped = goes_on
            rows[row].fate = DOUBLE if goes_on else rows[row].fate
            row = rows[row].next
