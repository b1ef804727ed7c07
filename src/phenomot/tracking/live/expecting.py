"""What live `auto` expects of each track, and what a match is worth.

Points, vectors and shapes are complex numbers, as in the offline tracker, whose ROW and FRAME
records describe the detections.
"""

import math

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import kernel
from phenomot.tracking.auto.warps import carry, into, outside, sigmoid, square, turned
from phenomot.tracking.live import online
from phenomot.tracking.live.bookkeeping import LARGEST
from phenomot.tracking.live.history import ARRIVES, PLACE, RETURNS, SHAPE
from phenomot.tracking.live.state import Record, Records

#: Gaps are fitted apart by the ticks that they span: 1, 2, 3-4, 5-8, and so on.
SPANS = 7
# In log odds. The fits learn from the tracker's own matches, which makes them too ready to let go.
_LOYALTY = 2.0
_UNPROVEN = 4.0  # keeps a track that may be false from taking a confirmed one's detection
_SCORE_CHANGE = 1.3  # per unit of doubt
_WEAK = 0.7  # doubt from which a detection counts for less in reviving a lost track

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
    warp = into(frame)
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
    spun = turned((past.turn, 0j, 0j, 0j))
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
def doubts_of(scores: Floats, place: Ints, sums: Floats) -> Floats:
    """Return (N,) how far each score lies below the usual one: -3 log of their ratio, bounded.

    `sums` runs over the squares of past scores, and over the scores. So each weighs by itself, and
    a flood of low ones does not become the usual.
    """
    for j in range(len(scores)):
        if place[j] >= 0 and 0 < scores[j] < LARGEST:
            sums[0], sums[1] = 0.999 * sums[0] + scores[j] ** 2, 0.999 * sums[1] + scores[j]
    doubts = np.zeros(len(scores), np.float64)
    for j in range(len(scores) if sums[1] else 0):
        doubts[j] = min(3 * math.log(max(sums[0] / sums[1] / max(scores[j], 1e-9), 0.7)), 4.0)
    return doubts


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
    tracks: Records,
    histories: Records,
    guesses: Records,
    boxes: Records,
    place: Ints,
    crowding: Floats,
    rows: Ints,
    cols: Ints,
    doubts: Floats,
) -> Floats:
    """Return (E,) minus the log odds of each match, against a miss and a newcomer."""
    costs = np.empty(len(rows), np.float64)
    for e in range(len(rows)):
        i, box = rows[e], boxes[place[cols[e]]]
        past = histories[i]
        odds = past.odds * online.density(guesses[i, PLACE], box.at - past.at)
        odds *= online.density(guesses[i, SHAPE], box.shape - past.shape)
        doubt = doubts[cols[e]]
        costs[e] = _SCORE_CHANGE * abs(doubt - past.doubt) - _LOYALTY
        costs[e] += _UNPROVEN if tracks[i].id < 0 else 0.0
        costs[e] += max(doubt - _WEAK, 0.0) if past.hidden else 0.0
        costs[e] -= math.log(odds / crowding[cols[e]] + 1e-300)
    return costs
