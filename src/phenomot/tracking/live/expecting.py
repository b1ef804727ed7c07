"""What live `auto` expects of each track, what a match is worth, and what it teaches.

Points, vectors and shapes are complex numbers, as in the offline tracker, whose ROW and FRAME
records describe the detections.
"""

import math

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.compiled import kernel
from phenomot.tracking.auto.records import NEIGHBOURS
from phenomot.tracking.auto.warps import carry, outside, sigmoid, square, turned
from phenomot.tracking.live import online
from phenomot.tracking.live.online import SIGNS
from phenomot.tracking.live.state import Record, Records

PLACE, SHAPE = range(2)
RETURNS, ARRIVES = range(2)
#: Gaps are fitted apart by the ticks that they span: 1, 2, 3-4, 5-8, and so on.
SPANS = 7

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

# fmt: off
PRIOR_MEANS = [[0.7, 0, 0.1, -0.1, 0, 0.4, 0, 0], [0, 0, 0.3, 0.3, 0.1, 0.1, 1, 1]]
PRIOR_SPREADS = [
    [0.006, 0.004, 0.004, 0.002, 0.002, 0.03, 0.02, 0.1, 0.002, 0.02],
    [0.006, 0.012, 0.002, 0.002, 0.1, 0.1, 0.004, 0.008, 0.004, 0.1],
]
PRIOR_ODDS = [
    [2.5, -2.5, -1.0, -0.5, -1.0, -0.5, -0.5, -0.5, -0.5, -0.5, 0.0, 0.0],
    [-3.0, 0.5, 1.5, 2.0, 0.5, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
]
# fmt: on


@kernel
def expect(
    tracks: Records,
    histories: Records,
    guesses: Records,
    fits: Records,
    odds: Records,
    frames: Records,
    ticks: float,
    predicted: Floats,
    windows: Floats,
) -> None:
    """Carry each track into the newest of `frames`, and write where and how surely it is due."""
    frame = frames[-1]
    warp = (frame.turn, frame.skew, frame.shift)
    for i in range(len(histories)):
        track, past, place = tracks[i], histories[i], guesses[i, PLACE]
        if not track.serial:
            continue
        moved = carry(warp, past.at) - past.at
        past.at, past.carried = past.at + moved, past.carried + moved
        past.quick, past.medium = past.quick * frame.turn, past.medium * frame.turn
        past.slow, past.flow = past.slow * frame.turn, past.flow * frame.turn
        past.turn *= frame.turn
        elapsed = max(track.unseen + ticks, 0.25)
        past.span = min(max(math.ceil(math.log2(elapsed) - 0.3), 0), SPANS - 1)
        _place_terms(past, track.hits, frame, elapsed, place)
        _shape_terms(past, track.hits, frame, elapsed, guesses[i, SHAPE])
        for block in range(2):
            online.foresee(guesses[i, block], fits[block, past.span])
        centre = past.at + place.mean
        edge = outside(centre, frame.low, frame.high) / past.size
        past.in_view = edge < 0
        _return_signs(past, track.hits, track.missed, edge)
        past.odds = math.exp(min(online.logit(odds[RETURNS], past.signs), 6.0))
        # Beyond this, not even a perfect shape makes up for the distance.
        best = 100 * past.odds * online.density(place, place.mean) / (frame.density * 1e-2)
        far = online.FREEDOM * min(max(best ** (1 / 3) - 1, 0.0), 20.0)
        reach_x = math.sqrt(far * (place.even + place.odd.real))
        reach_y = math.sqrt(far * (place.even - place.odd.real))
        width, height = past.size * math.sqrt(1 + past.wide), past.size * math.sqrt(1 - past.wide)
        _write(predicted, i, centre, width / 2, height / 2)
        _write(windows, i, centre, reach_x, reach_y)
        # A track that the camera has carried far off cannot be found again.
        track.leaving = not square(centre - frame.middle) + place.even < 1e16


@kernel
def _write(boxes: Floats, i: int, centre: complex, reach_x: float, reach_y: float) -> None:
    boxes[i, 0], boxes[i, 1] = centre.real - reach_x, centre.imag - reach_y
    boxes[i, 2], boxes[i, 3] = 2 * reach_x, 2 * reach_y


@kernel
def _along(guess: Record, k: int, vector: complex, scale: float) -> None:
    guess.evens[k], guess.odds[k] = square(vector) * scale / 2, vector * vector * (scale / 2)


@kernel
def _place_terms(past: Record, hits: int, frame: Record, ticks: float, guess: Record) -> None:
    """List what may explain a track's own move, and how far it may be off."""
    area, medium, blind = past.size**2, past.medium * ticks, 1.0 if hits == 1 else 0.0
    outward = past.outward * past.turn * (past.size * ticks)
    guess.means[0] = medium
    guess.means[1] = past.quick * ticks - medium
    guess.means[2] = past.slow * ticks - medium
    guess.means[3] = medium * (1 / max(hits - 1, 1))
    guess.means[4] = outward
    guess.means[5] = past.flow * (ticks * blind)
    guess.means[6] = past.flow * (ticks * (1 - blind))
    brisk = square(past.quick) / (square(past.quick) + 0.03 * area)
    guess.means[7] = past.quick * (ticks * brisk)
    walk = area * ticks
    guess.floor = 1e-4 * area
    guess.evens[0] = walk
    guess.evens[1] = frame.unit**2 * ticks
    guess.evens[2], guess.odds[2] = walk, walk * past.wide
    _along(guess, 3, 1 + 0j, walk)
    guess.evens[4] = walk * past.cover
    _along(guess, 5, medium, 1.0)
    guess.evens[6] = square(medium)
    guess.evens[7] = past.shake * ticks
    _along(guess, 8, past.carried, 1 / min(hits, 3))
    guess.evens[8] += square(past.carried) * 0.1 / ticks
    guess.evens[9] = walk * ticks * (1.0 if hits == 1 else 0.2 if hits == 2 else 0.0)


@kernel
def _shape_terms(past: Record, hits: int, frame: Record, ticks: float, guess: Record) -> None:
    """The same for the change in log size (real part) and aspect (imaginary part)."""
    spun = turned((past.turn, 0j, 0j))
    recent, lasting = past.recent - past.shape, past.lasting - past.shape
    guess.means[0] = ticks
    guess.means[1] = min(max(frame.usual.real - past.shape.real, -1.0), 2.0)
    guess.means[2], guess.means[3] = recent.real, 1j * recent.imag
    guess.means[4], guess.means[5] = lasting.real, 1j * lasting.imag
    guess.means[6] = -2j * spun * past.shape.imag
    guess.means[7] = 0.5 * math.log(max(square(past.turn), 0.1))
    root = math.sqrt(ticks)
    guess.floor = 2e-4
    _along(guess, 0, 1 + 0j, root)
    _along(guess, 1, 1j, root)
    _along(guess, 2, complex((1 + past.wide) / 2, 1), root)  # the width alone changes
    _along(guess, 3, complex((1 - past.wide) / 2, -1), root)  # the height alone
    _along(guess, 4, 1 + 0j, past.flicker.real * root)
    _along(guess, 5, 1j, past.flicker.imag * root)
    _along(guess, 6, 1 + 0j, 2 / hits)
    _along(guess, 7, 1j, 2 / hits)
    guess.evens[8] = past.cover * root
    _along(guess, 9, 1j, 4 * spun * (1 - spun) + spun)


@kernel
def _near_edge(edge: float) -> float:
    """Return 1 for a box on the view's edge, falling to 0 further in. `edge` is in its sizes."""
    return 1 / (1 + (min(edge + 0.5, 0.0) * 2) ** 2)


@kernel
def _return_signs(past: Record, hits: int, missed: int, edge: float) -> None:
    """List what may tell whether a track is detected in this frame."""
    lost, signs = 1.0 if missed else 0.0, past.signs
    signs[0], signs[1] = 1.0, lost
    signs[2] = math.log(max(past.hidden, 1.0))
    signs[3] = 1 / hits
    signs[4] = lost / hits
    signs[5] = past.doubt / math.sqrt(hits)
    signs[6] = _near_edge(edge)
    signs[7] = signs[6] * lost
    signs[8] = past.cover * (1 - lost)
    signs[9] = past.twin / hits
    signs[10] = past.cover * lost
    signs[11] = lost * min(math.log(hits), 4.0) / 4


@kernel
def describe_arrivals(
    rows: Records, frames: Records, place: Ints, doubts: Floats, odds: Records, signs: Floats
) -> Floats:
    """Return (N,) how densely new objects like each detection turn up, and write its signs."""
    frame, crowding = frames[-1], np.empty(len(place), np.float64)
    inverse = 1 / max(square(frame.turn) - square(frame.skew), 1e-9)
    for j in range(len(place)):
        if place[j] >= 0:
            row = rows[place[j]]
            back = row.at - frame.shift
            back = (frame.turn.conjugate() * back - frame.skew * back.conjugate()) * inverse
            edge, odd = outside(back, frame.low, frame.high) / row.size, row.shape - frame.usual
            signs[j, 0], signs[j, 1], signs[j, 2] = 1.0, doubts[j], _near_edge(edge)
            signs[j, 3], signs[j, 4] = min(max(edge + 0.5, 0.0), 1.0), row.twin
            signs[j, 5], signs[j, 6] = min(max(odd.real, -1.5), 1.5), row.cover
            signs[j, 7] = min(math.sqrt(square(row.at - frame.middle)) / frame.spread, 2.0) - 1
            far = 1 + (odd.real**2 / frame.variety.real + odd.imag**2 / frame.variety.imag) / 4
            usual = 1 / (2 * math.pi * math.sqrt(frame.variety.real * frame.variety.imag) * far**3)
            share = max(sigmoid(online.logit(odds[ARRIVES], signs[j])), 1e-3)
            crowding[j] = frame.density * usual * min(share / (1 - share), 3.0)
    return crowding


@kernel
def price(
    histories: Records,
    guesses: Records,
    boxes: Records,
    place: Ints,
    crowding: Floats,
    rows: Ints,
    cols: Ints,
) -> Floats:
    """Return (E,) minus the log odds of each match, against a miss and a newcomer."""
    costs = np.empty(len(rows), np.float64)
    for e in range(len(rows)):
        i, box = rows[e], boxes[place[cols[e]]]
        past = histories[i]
        odds = past.odds * online.density(guesses[i, PLACE], box.at - past.at)
        odds *= online.density(guesses[i, SHAPE], box.shape - past.shape)
        costs[e] = -math.log(odds / crowding[cols[e]] + 1e-300)
    return costs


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
                past.shake = past.doubt = 0.0
            past.doubt += (doubts[track.match] - past.doubt) * max(1 / (hits + 1), 0.3)
            past.at, past.shape, past.size, past.wide = box.at, box.shape, box.size, box.wide
            past.outward, past.cover, past.twin = box.outward, box.cover, box.twin
            past.carried, past.turn, past.hidden = 0j, 1 + 0j, 0.0
        elif track.serial:
            past.hidden += past.in_view
            track.leaving |= past.hidden > 3 + 5 * track.hits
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
