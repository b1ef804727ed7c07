"""Prices a link as log odds: "b continues a" against "a ended, and b is something else"."""

import math

import numpy as np

from phenomot.data.arrays import Floats, Floats32
from phenomot.matching.jit import fast_kernel, inline
from phenomot.tracking.auto.candidates import reach
from phenomot.tracking.auto.model import Model
from phenomot.tracking.auto.records import Record, Records
from phenomot.tracking.auto.regression import TERMS, density, surprise
from phenomot.tracking.auto.scene import Scene
from phenomot.tracking.auto.terms import ANY_PACE, PACE, PLACE, SHAPE, USED, list_terms, span_of

#: The factors of a price, and what they rest on. All are above 0.
PARTS = 12
#: Two of them: 1 + the squared surprise of the place, and its variance in square sizes.
FAR, VARIANCE = 6, 9
#: The least that the first part, the odds by place, can be: now and then an object leaps.
LEAP = 1e-4
_DRIFT = 0.06  # error of the shared motion, per pixel that it carries an object out of view


def price(
    scene: Scene, model: Model, tails: Records, heads: Records, edges: Records, horizon: int
) -> tuple[Floats, Floats32]:
    """Return the (E,) log odds of edges sought within `horizon` frames, and their (E, PARTS)."""
    gains, parts = np.empty(len(edges)), np.empty((len(edges), PARTS), np.float32)
    given = model.fits, model.pace, model.miss_tables, horizon, np.zeros(PACE + 1, TERMS)
    _price(scene.rows, scene.frames, tails, heads, edges, *given, gains, parts)
    return gains, parts


@inline
def _unexplained(end: Record, frames_left: int, horizon: int, at_least: Floats) -> float:
    """Return the chance that an end has no partner in reach: it is a true end, or hidden longer."""
    hidden = at_least[min(frames_left, reach(end, horizon), len(at_least) - 1)]
    return float(end.hazard + (1 - end.hazard) * hidden)


@fast_kernel
def _price(
    rows: Records,
    frames: Records,
    tails: Records,
    heads: Records,
    edges: Records,
    fits: Records,
    pace: float,
    miss_tables: Floats,
    horizon: int,
    terms: Records,
    gains: Floats,
    parts: Floats32,
) -> None:
    exactly, at_least = miss_tables[0], miss_tables[1]
    for e in range(len(edges)):
        tail, head = tails[edges[e].tail], heads[edges[e].head]
        a, b = rows[tail.row], rows[head.row]
        frame = frames[b.frame]
        span = span_of(list_terms(rows, frames, tail, head, pace, terms))
        terms[PLACE].floor += (_DRIFT * edges[e].astray) ** 2
        far, variance = surprise(terms[PLACE], fits[span, PLACE], USED[PLACE])
        place = density(far, variance) / frame.density + LEAP
        odd = b.shape + head.recent - frame.usual
        any_shape = density(
            odd.real**2 / frame.variety.real + odd.imag**2 / frame.variety.imag,
            math.sqrt(frame.variety.real * frame.variety.imag),
        )
        unlike, shape_variance = surprise(terms[SHAPE], fits[span, SHAPE], USED[SHAPE])
        shape = density(unlike, shape_variance) / any_shape + 0.01
        speed, jolt = 1.0, 2.0
        if terms[PACE].floor:
            jolt, pace_variance = surprise(terms[PACE], fits[span, PACE], USED[PACE])
            any_pace = density(*surprise(terms[PACE], fits[span, ANY_PACE], USED[ANY_PACE]))
            speed = density(jolt, pace_variance) / any_pace + 0.02
        ended = _unexplained(tail, frame.closing - a.frame, horizon, at_least)
        began = _unexplained(head, b.frame - frame.opening, horizon, at_least)
        gap = (1 - tail.hazard) * exactly[min(edges[e].misses, len(exactly) - 1)]
        gains[e] = math.log(place * shape * speed * gap / (ended * began))
        out = parts[e]
        out[0], out[1], out[2], out[3], out[4], out[5] = place, shape, speed, gap, ended, began
        out[FAR], out[7], out[8] = 1 + far, 1 + unlike, 1 + jolt
        out[VARIANCE] = variance / (a.size * b.size)
        out[10], out[11] = shape_variance, 1 + edges[e].misses
