"""The log-likelihood ratio of a link: b continues a, against a death and a birth."""

import math

import numpy as np

from phenomot.data.arrays import Floats, Floats32
from phenomot.matching.jit import Record, Records, fast_kernel, inline
from phenomot.tracking.auto.linking.gating import search_horizon
from phenomot.tracking.auto.model.link_terms import link_terms
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.records import (
    BIRTH_PROBABILITY,
    DEATH_PROBABILITY,
    FACTORS,
    GAP_FRAMES,
    GAP_PROBABILITY,
    POSITION_ERROR,
    POSITION_ODDS,
    POSITION_VARIANCE,
    SHAPE_ERROR,
    SHAPE_ODDS,
    SHAPE_VARIANCE,
    VELOCITY_ERROR,
    VELOCITY_ODDS,
)
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.link_model.regression import distance
from phenomot.tracking.link_model.student_t import density, diagonal_density
from phenomot.tracking.link_model.terms import (
    ALL_TERMS,
    ANY_VELOCITY,
    POSITION,
    SHAPE,
    TERM_COUNTS,
    TERMS,
    VELOCITY,
    gap_bin,
)

#: Floors of the likelihood ratios: now and then an object jumps, or its box is far off.
JUMP_ODDS, _MIN_SHAPE_ODDS, _MIN_VELOCITY_ODDS = 1e-4, 0.01, 0.02
_DRIFT = 0.06  # error of the camera motion, per pixel that it carries an object out of view


def link_log_odds(
    scene: TrackingScene,
    model: SceneModel,
    tails: Records,
    heads: Records,
    edges: Records,
    horizon: int,
) -> tuple[Floats, Floats32]:
    """Return the (E,) log odds of edges sought within `horizon` frames, and their (E, FACTORS)."""
    log_odds, factors = np.empty(len(edges)), np.empty((len(edges), FACTORS), np.float32)
    terms = np.zeros(VELOCITY + 1, TERMS)
    given = model.link_weights, model.usual_step, model.miss_tables, horizon, terms
    _log_odds(scene.rows, scene.frames, tails, heads, edges, *given, log_odds, factors)
    return log_odds, factors


@inline
def _unexplained(end: Record, frames_left: int, horizon: int, at_least: Floats) -> float:
    """Return the probability that an end has no partner in reach: it is true, or hidden longer."""
    hidden = at_least[min(frames_left, search_horizon(end, horizon), len(at_least) - 1)]
    return float(end.hazard + (1 - end.hazard) * hidden)


@fast_kernel
def _log_odds(
    rows: Records,
    frames: Records,
    tails: Records,
    heads: Records,
    edges: Records,
    link_weights: Records,
    usual_step: float,
    miss_tables: Floats,
    horizon: int,
    terms: Records,
    log_odds: Floats,
    factors: Floats32,
) -> None:
    exactly, at_least = miss_tables[0], miss_tables[1]
    for e in range(len(edges)):
        tail, head = tails[edges[e].tail], heads[edges[e].head]
        a, b = rows[tail.row], rows[head.row]
        frame = frames[b.frame]
        weights = link_weights[gap_bin(link_terms(rows, frames, tail, head, usual_step, terms))]
        terms[POSITION].floor += (_DRIFT * edges[e].unseen_travel) ** 2
        position_error, variance = distance(terms[POSITION], weights[POSITION], ALL_TERMS)
        position = density(position_error, variance) / frame.density + JUMP_ODDS
        deviation = b.shape + head.recent_shape - frame.mean_shape
        any_shape = diagonal_density(deviation, frame.shape_variance)
        shape_error, shape_variance = distance(terms[SHAPE], weights[SHAPE], ALL_TERMS)
        shape = density(shape_error, shape_variance) / any_shape + _MIN_SHAPE_ODDS
        velocity, velocity_error, after = 1.0, 2.0, terms[VELOCITY]
        if after.floor:
            velocity_error, spread = distance(after, weights[VELOCITY], TERM_COUNTS[VELOCITY])
            anyone = density(*distance(after, weights[ANY_VELOCITY], TERM_COUNTS[ANY_VELOCITY]))
            velocity = density(velocity_error, spread) / anyone + _MIN_VELOCITY_ODDS
        death = _unexplained(tail, frame.sequence_end - a.frame, horizon, at_least)
        birth = _unexplained(head, b.frame - frame.sequence_start, horizon, at_least)
        gap = (1 - tail.hazard) * exactly[min(edges[e].misses, len(exactly) - 1)]
        log_odds[e] = math.log(position * shape * velocity * gap / (death * birth))
        out = factors[e]
        out[POSITION_ODDS], out[SHAPE_ODDS], out[VELOCITY_ODDS] = position, shape, velocity
        out[GAP_PROBABILITY], out[DEATH_PROBABILITY], out[BIRTH_PROBABILITY] = gap, death, birth
        out[POSITION_ERROR], out[SHAPE_ERROR] = 1 + position_error, 1 + shape_error
        out[VELOCITY_ERROR] = 1 + velocity_error
        out[POSITION_VARIANCE] = variance / (a.size * b.size)
        out[SHAPE_VARIANCE], out[GAP_FRAMES] = shape_variance, 1 + edges[e].misses
