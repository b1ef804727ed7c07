"""What might predict how an object moves and changes across a link, and how surely.

Each function lists the terms of one regression. Calibration gives each term its weight in this
scene; the tables below are only where it starts.
"""

import math

import numpy as np

from phenomot.matching.jit import inline
from phenomot.tracking.auto.escorts import escort
from phenomot.tracking.auto.records import Record, Records
from phenomot.tracking.auto.regression import FIT, MEANS, SPREADS
from phenomot.tracking.auto.warps import Warp, between, carry, square, turned, zoom

PLACE, SHAPE, PACE, ANY_PACE = range(4)
BLOCKS = 4
#: The terms that each has. ANY_PACE has those of PACE, less the means that come from the tail.
USED = (MEANS, SPREADS), (MEANS, SPREADS), (6, 10), (2, 10)
#: Links are fitted apart by the ticks that they span: 1, 2, 3-4, 5-8, and so on.
SPANS = 8

_PRIOR_MEANS = {
    PLACE: [0.7, 0, 0, -0.1, 0, 0, 0, 0, 0, 0.2, 0, 1],
    SHAPE: [0, 0, 0.2, 0.2, 0.2, 0.2, 0, 0, 0, 0, 0, 0],
    PACE: [0, 0, 0.6] + [0] * 9,
    ANY_PACE: [0] * 12,
}
_PRIOR_SPREADS: dict[int, list[float]] = {  # in thousandths
    PLACE: [6, 4, 4, 2, 2, 20, 20, 50, 2, 0.5, 3, 4, 20, 10],
    SHAPE: [6, 12, 2, 2, 100, 100, 4, 8, 4, 100, 4, 8, 3, 10],
    PACE: [4, 4, 2, 2, 50, 50, 20, 10, 1, 10, 0, 0, 0, 0],
    ANY_PACE: [20, 20, 5, 5, 0, 0, 0, 10, 1, 0, 0, 0, 0, 0],
}


def prior_fits() -> Records:
    """Return the (SPANS, BLOCKS) FIT records to start from."""
    fits = np.zeros((SPANS, BLOCKS), FIT)
    for block in range(BLOCKS):
        fits["mean"][:, block] = _PRIOR_MEANS[block]
        fits["spread"][:, block] = np.divide(_PRIOR_SPREADS[block], 1000)
    return fits


@inline
def span_of(ticks: float) -> int:
    """Return which of the SPANS a link of this length belongs to."""
    span, limit = 0, 1.0
    while ticks > limit + 0.5 and span < SPANS - 1:
        span, limit = span + 1, limit * 2
    return span


@inline
def list_terms(
    rows: Records, frames: Records, tail: Record, head: Record, pace: float, terms: Records
) -> float:
    """Write the PLACE, SHAPE and PACE TERMS of a link, and return the ticks that it spans.

    `pace` is the scene's usual squared step, in square sizes.
    """
    a, b = rows[tail.row], rows[head.row]
    frame = frames[b.frame]
    ticks = max(frame.tick - frames[a.frame].tick, 0.25)
    warp = between(frames, a.frame, b.frame)
    flow = (tail.flow * warp[0] + head.flow) * (ticks / 2), (tail.flow_known + head.flow_known) / 2
    if b.frame > a.frame + 1 and frame.moves != frames[a.frame].moves and flow[1]:
        flow = escort(rows, frames, a, b, warp)
    _place(a, b, tail, head, frame, warp, ticks, pace, flow, terms[PLACE])
    _shape(a, b, tail, head, frame, warp, ticks, terms[SHAPE])
    terms[PACE].floor = 0.0
    if tail.count > 1 and head.count > 1:
        _pace(a, b, tail, head, frame, warp, pace, terms[PACE])
    return float(ticks)


@inline
def _along(terms: Record, k: int, vector: complex, scale: float) -> None:
    """Make term `k` a variance along `vector` only."""
    terms.even[k] = square(vector) * scale / 2
    terms.odd[k] = vector * vector * (scale / 2)


@inline
def _brisk(velocity: complex, usual: float) -> complex:
    """Return a velocity that stands out from the usual jitter; a smaller one fades to nothing."""
    return velocity * (square(velocity) / (square(velocity) + usual))


@inline
def _place(
    a: Record,
    b: Record,
    tail: Record,
    head: Record,
    frame: Record,
    warp: Warp,
    ticks: float,
    pace: float,
    neighbours: tuple[complex, float],
    terms: Record,
) -> None:
    """The object's own move. `neighbours` is theirs, and how well it is known."""
    shared = carry(warp, a.at) - a.at
    before, after = min(tail.count - 1, 3), min(head.count - 1, 3)
    known = before + after
    from_tail, from_head = warp[0] * (ticks * before / max(known, 1)), ticks * after / max(known, 1)
    medium = from_tail * tail.medium + from_head * head.medium
    quick = from_tail * tail.quick + from_head * head.quick
    area, blind = a.size * b.size, 1.0 if known == 0 else 0.0
    outward = (a.outward * warp[0] + b.outward) * 0.5
    (flow, flow_known), sensed, gap = neighbours, 0j, b.frame - a.frame
    if a.sensed:
        sensed = ((a.shift + b.shift) * 0.5 if b.sensed and gap > 1 else a.shift) * gap - shared
        medium, quick, flow, from_tail, from_head = 0j, 0j, 0j, 0j, 0.0
    terms.target = b.at - a.at - shared
    terms.mean[0] = medium
    terms.mean[1] = quick - medium
    terms.mean[2] = from_tail * tail.slow + from_head * head.slow - medium
    terms.mean[3] = medium * (1 / max(known, 1))
    terms.mean[4] = _brisk(medium, pace * area * ticks * ticks)
    terms.mean[5] = _brisk(quick, 4 * pace * area * ticks * ticks)
    terms.mean[6] = 0j if before and after else medium
    terms.mean[7] = outward * (math.sqrt(area) * ticks)
    terms.mean[8] = terms.mean[7] * blind
    terms.mean[9] = flow * blind
    terms.mean[10] = flow * (1 - blind)
    terms.mean[11] = sensed
    walk = area * ticks
    terms.floor = 2e-5 * area
    terms.even[0] = walk
    terms.even[1] = frame.unit**2 * ticks
    terms.even[2], terms.odd[2] = walk, walk * (a.wide + b.wide) / 2
    _along(terms, 3, 1 + 0j, walk)
    _along(terms, 4, 1j, walk)
    _along(terms, 5, medium, 1.0)
    terms.even[6] = square(medium)
    shaken = (tail.count > 2) + (head.count > 2)
    terms.even[7] = (tail.shake + head.shake) / max(shaken, 1) * ticks
    _along(terms, 8, shared, (1 / (1 + known)) * (0.1 if a.sensed else 1.0))
    terms.even[9] = square(shared) / ticks * (1.5 - flow_known)
    _along(terms, 10, outward, walk)
    terms.even[11] = walk * max(a.cover, b.cover)
    terms.even[12] = walk * ticks * blind * (1.5 - flow_known)
    terms.even[13] = walk * (1.0 if not shaken else 0.0 if before and after else 0.3)


@inline
def _shape(
    a: Record,
    b: Record,
    tail: Record,
    head: Record,
    frame: Record,
    warp: Warp,
    ticks: float,
    terms: Record,
) -> None:
    """The change in log size (real part) and aspect (imaginary part)."""
    spun = turned(warp)
    recent, lasting = tail.recent - head.recent, tail.lasting - head.lasting
    trend = (tail.trend + head.trend) * (ticks / 2)
    small = min(max(frame.usual.real - a.shape.real, -1.0), 2.0)
    terms.target = b.shape - a.shape
    terms.mean[0] = ticks
    terms.mean[1] = small
    terms.mean[2], terms.mean[3] = recent.real, 1j * recent.imag
    terms.mean[4], terms.mean[5] = lasting.real, 1j * lasting.imag
    terms.mean[6], terms.mean[7] = trend.real, 1j * trend.imag
    terms.mean[8] = 1j * (frame.usual.imag - a.shape.imag)
    # A leaf lies along its bearing, so its box follows the bearing round.
    terms.mean[9] = 1j * (b.outward * b.outward - a.outward * a.outward).real
    terms.mean[10] = -2j * spun * a.shape.imag
    terms.mean[11] = 0.5 * math.log(max(zoom(warp, a.at), 0.1))
    terms.floor = 1e-4
    root = math.sqrt(ticks)
    wide, cover = (a.wide + b.wide) / 2, max(a.cover, b.cover)
    flicker = (tail.flicker + head.flicker) * (root / max((tail.count > 1) + (head.count > 1), 1))
    fresh = 1 / tail.count + 1 / head.count
    speed = min((square(tail.medium) + square(head.medium)) / (a.size * b.size), 1.0)
    _along(terms, 0, 1 + 0j, root)
    _along(terms, 1, 1j, root)
    _along(terms, 2, complex((1 + wide) / 2, 1), root)  # the width alone changes
    _along(terms, 3, complex((1 - wide) / 2, -1), root)  # the height alone
    _along(terms, 4, 1 + 0j, flicker.real)
    _along(terms, 5, 1j, flicker.imag)
    _along(terms, 6, 1 + 0j, fresh)
    _along(terms, 7, 1j, fresh)
    terms.even[8] = cover * root
    _along(terms, 9, 1j, 4 * spun * (1 - spun) + spun)
    _along(terms, 10, 1 + 0j, max(small, 0.0) * root)
    _along(terms, 11, 1j, math.sqrt(speed) * ticks)
    terms.even[12] = max(a.doubt + b.doubt, 0.0)
    terms.even[13] = 1.0 if max(tail.outside, head.outside) > -0.6 else 0.0


@inline
def _pace(
    a: Record,
    b: Record,
    tail: Record,
    head: Record,
    frame: Record,
    warp: Warp,
    pace: float,
    terms: Record,
) -> None:
    """The velocity with which the later track sets off."""
    area, medium = a.size * b.size, warp[0] * tail.medium
    terms.target = head.medium
    terms.mean[0] = head.flow
    terms.mean[1] = b.outward * b.size
    terms.mean[2] = medium
    terms.mean[3] = warp[0] * tail.quick - medium
    terms.mean[4] = warp[0] * tail.slow - medium
    terms.mean[5] = _brisk(medium, pace * area)
    terms.floor = 1e-5 * area
    terms.even[0] = area
    terms.even[1], terms.odd[1] = area, area * b.wide
    _along(terms, 2, 1 + 0j, area)
    _along(terms, 3, 1j, area)
    _along(terms, 4, medium, 1.0)
    terms.even[5] = square(medium)
    terms.even[6] = tail.shake
    terms.even[7] = area * (1.0 if head.count == 2 else 0.3 if head.count == 3 else 0.0)
    terms.even[8] = frame.unit**2
    terms.even[9] = area * (1.0 if tail.count == 2 else 0.3 if tail.count == 3 else 0.0)
