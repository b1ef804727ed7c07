"""Prices a link as log odds: "b continues a" against "a ended, and b is something else"."""

import math

import numpy as np

from phenomot.data.arrays import Floats
from phenomot.matching.compiled import kernel
from phenomot.tracking.auto.candidates import reach
from phenomot.tracking.auto.model import Model
from phenomot.tracking.auto.records import Record, Records
from phenomot.tracking.auto.regression import TERMS, density, surprise
from phenomot.tracking.auto.scene import Scene
from phenomot.tracking.auto.terms import ANY_PACE, BLOCKS, PACE, PLACE, SHAPE, list_terms, span_of


def price(
    scene: Scene, model: Model, tails: Records, heads: Records, edges: Records, horizon: int
) -> Floats:
    """Return the (E,) log odds of each edge, when links are sought within `horizon` frames."""
    gains, terms = np.empty(len(edges)), np.zeros(BLOCKS, TERMS)
    given = model.fits, model.pace, model.miss_tables, horizon
    _price(scene.rows, scene.frames, tails, heads, edges, *given, terms, gains)
    return gains


@kernel
def _unexplained(end: Record, frames_left: int, horizon: int, at_least: Floats) -> float:
    """Return the chance that an end has no partner in reach: it is a true end, or hidden longer."""
    hidden = at_least[min(frames_left, reach(end, horizon), len(at_least) - 1)]
    return float(end.hazard + (1 - end.hazard) * hidden)


@kernel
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
) -> None:
    exactly, at_least = miss_tables[0], miss_tables[1]
    for e in range(len(edges)):
        tail, head = tails[edges[e].tail], heads[edges[e].head]
        a, b = rows[tail.row], rows[head.row]
        frame = frames[b.frame]
        span = span_of(list_terms(rows, frames, tail, head, pace, terms))
        place = density(*surprise(terms[PLACE], fits[span, PLACE])) / frame.density
        odd = b.shape + head.recent - frame.usual
        any_shape = density(
            odd.real**2 / frame.variety.real + odd.imag**2 / frame.variety.imag,
            math.sqrt(frame.variety.real * frame.variety.imag),
        )
        shape = density(*surprise(terms[SHAPE], fits[span, SHAPE])) / any_shape
        speed = 1.0
        if terms[PACE].floor:
            speed = density(*surprise(terms[PACE], fits[span, PACE]))
            speed /= density(*surprise(terms[ANY_PACE], fits[span, ANY_PACE]))
        ended = _unexplained(tail, frame.closing - a.frame, horizon, at_least)
        began = _unexplained(head, b.frame - frame.opening, horizon, at_least)
        gap = (1 - tail.hazard) * exactly[min(edges[e].misses, len(exactly) - 1)]
        odds = (place + 1e-4) * (shape + 0.01) * (speed + 0.02) * gap / (ended * began)
        gains[e] = math.log(odds)
