"""Finds where two tracks run into each other, and where each is on its own again."""

import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.matching.boxes import iou
from phenomot.matching.jit import inline, kernel
from phenomot.tracking.auto.candidates import allowed
from phenomot.tracking.auto.records import BY_REVIEWER, NEIGHBOURS, Records
from phenomot.tracking.auto.scene import Limit, Scene
from phenomot.tracking.auto.warps import between, carry, square

#: `cut` and `rim` are four rows each: of the first and second track before, and then after.
ENCOUNTER = np.dtype(
    [
        ("cut", "i8", (4,)),  # around the step at which they could best trade places
        ("rim", "i8", (4,)),  # where their overlap has waned
        ("peak", "f8"),  # largest IoU
        ("strain", "f8"),  # how much a trade at the cut would lengthen the steps, in square sizes
        ("missed", "f8"),  # boxes missing within the rim
        ("span", "f8"),  # frames within the rim, of both tracks together
    ]
)

_NO_CUT = 1e9  # a strain
_TOUCH = 0.2  # IoU
_VANISHING = 0.15  # IoU that is added where one of the two is about to be hidden, or just was
_WANED, _FURTHEST = 0.6, 30  # share of the peak IoU at the rim, and most steps to get there


def find_encounters(scene: Scene) -> Records:
    """Return the ENCOUNTER records of a scene's tracks, the closest first."""
    contacts, overlaps = _contacts(scene.rows, scene.boxes)
    order = np.argsort(-overlaps, kind="stable")
    found = np.empty(len(order), ENCOUNTER)
    given = scene.rows, scene.frames, scene.boxes, scene.limit
    return found[: _grow(*given, contacts[order], overlaps[order], found)]


@kernel
def _contacts(rows: Records, boxes: Floats) -> tuple[Ints, Floats]:
    """Return (C,) `row * NEIGHBOURS + k` for rows that touch their k-th neighbour, and the IoU."""
    contacts, count = np.empty(len(rows) * NEIGHBOURS, np.int64), 0
    overlaps = np.empty(len(contacts))
    for i in range(len(rows)):
        for k in range(NEIGHBOURS if rows[i].cover and not rows[i].dropped else 0):
            j = rows[i].near[k]
            if j >= 0 and not rows[j].dropped:
                overlap = iou(boxes, i, boxes, j) + _VANISHING * _by_a_gap(rows, i)
                if overlap > _TOUCH:
                    contacts[count], overlaps[count] = i * NEIGHBOURS + k, overlap
                    count += 1
    return contacts[:count], overlaps[:count]


@inline
def _by_a_gap(rows: Records, i: int) -> bool:
    row = rows[i]
    after = row.next >= 0 and rows[row.next].frame > row.frame + 2
    return bool(after or (row.last >= 0 and rows[row.last].frame < row.frame - 2))


@kernel
def _grow(
    rows: Records,
    frames: Records,
    boxes: Floats,
    limit: Limit,
    contacts: Ints,
    overlaps: Floats,
    found: Records,
) -> int:
    """Grow each contact that is not yet part of an encounter into one, and return their number."""
    taken, count = np.zeros((len(rows), NEIGHBOURS), np.bool_), 0
    for n in range(len(contacts)):
        i, k = divmod(contacts[n], NEIGHBOURS)
        if taken[i, k]:
            continue
        one, j = found[count], int(rows[i].near[k])
        one.peak, rim = overlaps[n], one.rim
        rim[0], rim[1] = _part(rows, boxes, i, j, -1, _WANED * one.peak)
        rim[2], rim[3] = _part(rows, boxes, i, j, 1, _WANED * one.peak)
        _take(rows, rim, taken)
        one.strain = _cut(rows, frames, limit, rim, one.cut)
        reviewed = False  # a trade nearby would undo what a reviewer has settled
        one.span = one.missed = 0
        for track in range(2):
            row, last = rim[track], rim[track + 2]
            one.span += rows[last].frame - rows[row].frame
            while row != last:
                one.missed += rows[rows[row].next].frame - rows[row].frame - 1
                row = rows[row].next
                reviewed |= rows[row].fixed == BY_REVIEWER
        count += one.strain < _NO_CUT and not reviewed
    return count


@inline
def _part(rows: Records, boxes: Floats, a: int, b: int, way: int, bar: float) -> tuple[int, int]:
    """Walk two tracks in step, `way` 1 or -1 in time, until they overlap less than `bar`."""
    for _ in range(_FURTHEST):
        lead = (rows[a].frame - rows[b].frame) * way
        next_a = a if lead > 0 else rows[a].next if way > 0 else rows[a].last
        next_b = b if lead < 0 else rows[b].next if way > 0 else rows[b].last
        if min(next_a, next_b) < 0:
            break
        a, b = next_a, next_b
        if rows[a].frame == rows[b].frame and iou(boxes, a, boxes, b) < bar:
            break
    return a, b


@inline
def _take(rows: Records, rim: Ints, taken: Bools) -> None:
    """Mark the contacts of two tracks within the rim of their encounter."""
    a, b = rim[0], rim[1]
    while 0 <= a <= rim[2] and 0 <= b <= rim[3]:
        for k in range(NEIGHBOURS):
            taken[a, k] |= rows[a].near[k] == b
            taken[b, k] |= rows[b].near[k] == a
        a, b = (int(rows[a].next), b) if a < b else (a, int(rows[b].next))


@inline
def _cut(rows: Records, frames: Records, limit: Limit, rim: Ints, cut: Ints) -> float:
    """Write where the tracks may trade places with the least strain, and return that strain."""
    a, b, least = rim[0], rim[1], _NO_CUT
    stop = min(rows[rim[2]].frame, rows[rim[3]].frame)
    now = max(rows[a].frame, rows[b].frame)
    while now < stop:
        c, d = int(rows[a].next), int(rows[b].next)
        soon = min(rows[c].frame, rows[d].frame)
        if now < soon and not (rows[c].fixed or rows[d].fixed):
            strain = _strain(rows, frames, a, d, limit) - _strain(rows, frames, a, c, limit)
            strain += _strain(rows, frames, b, c, limit) - _strain(rows, frames, b, d, limit)
            if strain < least:
                least = strain
                cut[0], cut[1], cut[2], cut[3] = a, b, c, d
        a, b, now = c if rows[c].frame == soon else a, d if rows[d].frame == soon else b, soon
    return least


@inline
def _strain(rows: Records, frames: Records, earlier: int, later: int, limit: Limit) -> float:
    a, b = rows[earlier], rows[later]
    step = square(b.at - carry(between(frames, a.frame, b.frame), a.at))
    if a.next != later and not allowed(
        a, b, step, frames[b.frame].tick - frames[a.frame].tick, limit
    ):
        return 2 * _NO_CUT
    return float((step + square(b.sides - a.sides) / 4) / (a.size * b.size * (b.frame - a.frame)))
