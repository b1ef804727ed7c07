"""What live `auto` remembers of each track, and what each frame's matches teach it."""

import math

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import kernel
from phenomot.tracking.auto.records import NEIGHBOURS
from phenomot.tracking.auto.warps import square
from phenomot.tracking.live import online
from phenomot.tracking.live.online import SIGNS
from phenomot.tracking.live.state import Record, Records

PLACE, SHAPE = range(2)
RETURNS, ARRIVES = range(2)
# A detection adds this evidence, less its doubt and its overlap with a twin. One of usual score
# proves its track at once.
_PER_HIT, _PROOF = 1.1, 0.5
_PATIENCE = 3  # frames in view for which a lost track is kept, per detection that it has had

#: What a track has shown. Positions and velocities are carried along by the shared motion.
HISTORY = np.dtype(
    [
        ("at", "c16"),  # its last centre
        ("shape", "c16"),
        ("size", "f8"),
        ("wide", "f8"),
        ("outward", "c16"),
        ("quick", "c16"),  # own velocity over the last step, in pixels per tick
        ("medium", "c16"),  # moving averages of that
        ("slow", "c16"),
        ("flow", "c16"),  # of its neighbours
        ("recent", "c16"),  # moving averages of its shape
        ("lasting", "c16"),
        ("shake", "f8"),  # of its squared surprise, in square pixels per tick
        ("flicker", "c16"),  # the same for log size, and for aspect
        ("cover", "f8"),
        ("twin", "f8"),
        ("doubt", "f8"),
        ("evidence", "f8"),  # that it is a real object
        ("carried", "c16"),  # the shared motion since it was last seen
        ("turn", "c16"),
        ("hidden", "f8"),  # frames in view in which it was missed since
        ("span", "i8"),
        ("in_view", "?"),
        ("odds", "f8"),  # that it is detected in this frame
        ("signs", "f8", (SIGNS,)),  # what those odds follow from
    ],
    align=True,
)


@kernel
def teach(
    tracks: Records,
    histories: Records,
    guesses: Records,
    fits: Records,
    odds: Records,
    boxes: Records,
    place: Ints,
    owner: Ints,
    signs: Floats,
    number: int,
) -> None:
    """Let the fits learn from a frame. In a crowd, each takes its turn with a share of it."""
    terms, stride = np.empty(2 * SIGNS, np.float64), 1 + min(len(place) // 40, number // 5)
    for i in range(len(histories)):
        track, past = tracks[i], histories[i]
        if not (track.serial and track.hits):
            continue
        due = (i + number) % stride == 0
        if past.in_view and due:
            online.tally(odds[RETURNS], past.signs, track.match >= 0, terms)
        if track.match >= 0 and (due or past.span or track.hits < 3):
            box = boxes[place[track.match]]
            online.observe(fits[PLACE, past.span], guesses[i, PLACE], box.at - past.at, terms)
            change = box.shape - past.shape
            online.observe(fits[SHAPE, past.span], guesses[i, SHAPE], change, terms)
    for j in range(number % stride, len(place) if number > 1 else 0, stride):
        if owner[j] >= 0:
            online.tally(odds[ARRIVES], signs[j], tracks[owner[j]].hits == 0, terms)


@kernel
def remember(
    tracks: Records,
    histories: Records,
    guesses: Records,
    boxes: Records,
    place: Ints,
    doubts: Floats,
    ticks: float,
) -> None:
    """Add each track's match, or its miss, to its history."""
    slots = np.empty(len(boxes), np.int64)
    for row in range(len(boxes)):
        slots[row] = -1
    for i in range(len(histories)):
        track, past = tracks[i], histories[i]
        if track.serial and track.match >= 0:
            box, hits = boxes[place[track.match]], track.hits
            if hits:
                slots[place[track.match]] = i
                _follow(past, box, hits, max(track.unseen + ticks, 0.25), guesses[i, PLACE].mean)
            else:
                past.quick = past.medium = past.slow = past.flicker = 0j
                past.recent = past.lasting = box.shape
                past.shake = past.doubt = past.evidence = 0.0
            past.doubt += (doubts[track.match] - past.doubt) * max(1 / (hits + 1), 0.3)
            past.evidence = max(past.evidence + _PER_HIT - doubts[track.match] - box.twin, 0.0)
            track.trusted |= past.evidence > _PROOF
            past.at, past.shape, past.size, past.wide = box.at, box.shape, box.size, box.wide
            past.outward, past.cover, past.twin = box.outward, box.cover, box.twin
            past.carried, past.turn, past.hidden = 0j, 1 + 0j, 0.0
        elif track.serial:
            past.hidden += past.in_view
            track.leaving |= past.hidden > (_PATIENCE * (track.hits + 1) if track.id > 0 else 1)
    for i in range(len(histories)):
        if tracks[i].serial and tracks[i].match >= 0:
            total, count = 0j, 0.5
            for k in range(NEIGHBOURS):
                near = boxes[place[tracks[i].match]].near[k]
                if near >= 0 and slots[near] >= 0:
                    total, count = total + histories[slots[near]].medium, count + 1
            histories[i].flow = total * (1 / count)


@kernel
def _follow(past: Record, box: Record, hits: int, ticks: float, expected: complex) -> None:
    step, change = box.at - past.at, box.shape - past.shape
    medium, slow = max(1 / hits, 1 - 0.65**ticks), max(1 / hits, 1 - 0.88**ticks)
    past.quick = step * (1 / ticks)
    past.medium += (past.quick - past.medium) * medium
    past.slow += (past.quick - past.slow) * slow
    past.recent += (box.shape - past.recent) * max(1 / (hits + 1), 0.4)
    past.lasting += (box.shape - past.lasting) * max(1 / (hits + 1), 0.08)
    rate = max(1 / hits, 0.2)
    past.shake += (square(step - expected) / ticks - past.shake) * rate
    flicker = complex(change.real**2, change.imag**2) * (1 / math.sqrt(ticks))
    past.flicker += (flicker - past.flicker) * rate
