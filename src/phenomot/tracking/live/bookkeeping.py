"""The compiled steps that every method shares: admit, pair, settle, start and retire."""

import math

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.assignment import assign
from phenomot.matching.jit import kernel
from phenomot.matching.neighbours import touching
from phenomot.tracking.live.state import BARRED, FREE, NUMBER, STEP_X, STEP_Y, Records, X, Y

#: In the (3,) counters of a loop: tracks born, tracks confirmed, and slots in use.
BORN, CONFIRMED, ALIVE = range(3)
ANY, ONLY_CONFIRMED, ONLY_TENTATIVE = range(3)
#: A box beyond this many pixels is a fault, and would overflow the filters.
LARGEST = 1e12


@kernel
def admit(boxes: Floats, scores: Floats, min_score: float, extent: Floats) -> Ints:
    """Return (N,) FREE or BARRED for each detection, and widen `extent` to hold the free ones."""
    owner = np.empty(len(boxes), np.int64)
    for j in range(len(boxes)):
        x, y, width, height = boxes[j, 0], boxes[j, 1], boxes[j, 2], boxes[j, 3]
        sound = abs(x) + abs(y) + width + height < LARGEST and min(width, height) > 1 / LARGEST
        owner[j] = FREE if sound and scores[j] >= min_score else BARRED
        if owner[j] == FREE:
            extent[0], extent[1] = min(extent[0], x), min(extent[1], y)
            extent[2], extent[3] = max(extent[2], x + width), max(extent[3], y + height)
    return owner


@kernel
def candidates(
    tracks: Records,
    windows: Floats,
    boxes: Floats,
    scores: Floats,
    owner: Ints,
    order: Ints,
    low: float,
    high: float,
    which: int,
    max_missed: int,
) -> tuple[Ints, Ints]:
    """Return the (E,) slots and (E,) detections of the pairs that a stage has to price."""
    asking, offered = np.empty(len(tracks), np.bool_), np.empty(len(boxes), np.bool_)
    for i in range(len(tracks)):
        track = tracks[i]
        free = track.serial > 0 and track.match < 0 and not track.held
        kind = which == ANY or (which == ONLY_CONFIRMED) == (track.id > 0)
        asking[i] = free and kind and track.missed <= max_missed
    for j in range(len(boxes)):
        offered[j] = owner[j] == FREE and low <= scores[j] < high
    return touching(windows, asking, boxes, offered, order)


@kernel
def settle(
    tracks: Records,
    owner: Ints,
    rows: Ints,
    cols: Ints,
    costs: Floats,
    judged: Floats,
    limit: float,
    ceiling: float,
    cascade: bool,
) -> None:
    """Match the pairs that save the most against `ceiling`, if they are `judged` within `limit`."""
    gains, level = np.empty(len(rows), np.float64), 0
    while level >= 0:
        following = -1
        for e in range(len(rows)):
            missed = tracks[rows[e]].missed if cascade else 0
            open_now = missed == level and owner[cols[e]] == FREE
            # The tiny bonus lets a pair that lies exactly on the limit match.
            gains[e] = ceiling - costs[e] + 1e-9 if open_now and costs[e] > -math.inf else 0.0
            if missed > level and owner[cols[e]] == FREE and (following < 0 or missed < following):
                following = missed
        # Detections enter the solver, as lost tracks make the other side the larger one.
        for e in assign(cols, rows, gains, len(owner), len(tracks)):
            if e >= 0 and judged[e] <= limit + 1e-9:
                owner[cols[e]], tracks[rows[e]].match = rows[e], cols[e]
        level = following


@kernel
def enrol(tracks: Records, counters: Ints, owner: Ints, scores: Floats, new_score: float) -> int:
    """Start a track for each free detection that is sure enough; return how many found no slot."""
    slot, homeless = 0, 0
    for j in range(len(owner)):
        if owner[j] == FREE and scores[j] >= new_score:
            while slot < len(tracks) and tracks[slot].serial:
                slot += 1
            if slot == len(tracks):
                homeless += 1
                continue
            counters[BORN] += 1
            track = tracks[slot]
            track.serial, track.id, track.match, owner[j] = counters[BORN], -1, j, slot
            track.hits, track.missed, track.unseen = 0, 0, 0.0
            track.trusted = track.leaving = track.held = False
    return homeless


@kernel
def advance(
    tracks: Records,
    last: Floats,
    trail: Floats,
    counters: Ints,
    boxes: Floats,
    owner: Ints,
    number: int,
    ticks: float,
    min_hits: int,
    max_age: int,
    tentative_age: int,
) -> Ints:
    """Record hits and misses, confirm and retire. Return each detection's identity, or -1."""
    ids = np.empty(len(owner), np.int64)
    for j in range(len(owner)):
        i, ids[j] = owner[j], -1
        if i >= 0:
            track = tracks[i]
            _extend(trail, i, track.hits, boxes, j, number)
            for k in range(4):
                last[i, k] = boxes[j, k]
            track.hits, track.missed, track.unseen = track.hits + 1, 0, 0.0
            if track.id < 0 and (track.trusted or track.hits >= min_hits):
                counters[CONFIRMED] += 1
                track.id = counters[CONFIRMED]
            ids[j] = track.id
    counters[ALIVE] = 0
    for i in range(len(tracks)):
        track = tracks[i]
        if track.serial and track.match < 0:
            track.missed, track.unseen = track.missed + 1, track.unseen + ticks
            stale = track.missed > (max_age if track.id > 0 else tentative_age)
            if (stale or track.leaving) and not track.held:
                track.serial = 0
        track.match = -1
        counters[ALIVE] += track.serial > 0
    return ids


@kernel
def _extend(trail: Floats, i: int, hits: int, boxes: Floats, j: int, number: int) -> None:
    """Add box `j` to trail `i`. A track's first step is the size of its box."""
    x, y = boxes[j, 0] + boxes[j, 2] / 2, boxes[j, 1] + boxes[j, 3] / 2
    now = hits % trail.shape[1]
    step_x = abs(x - trail[i, now - 1, X]) if hits else boxes[j, 2]
    step_y = abs(y - trail[i, now - 1, Y]) if hits else boxes[j, 3]
    trail[i, now, X], trail[i, now, Y], trail[i, now, NUMBER] = x, y, number
    trail[i, now, STEP_X], trail[i, now, STEP_Y] = step_x, step_y
