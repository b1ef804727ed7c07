"""The regressors of the link model, and their prior weights.

Each regression predicts a vector. Its mean is a weighted sum of vectors, and its covariance a
positive sum of matrices (variance components). A scene's own links set the weights.

A point or a vector is x + iy in pixels, and a shape is log size + i log(width / height). A size is
the root mean square of width and height. Time is in ticks, the usual step between two frames.
Stored calibrations hold the weights in the order of the terms here.
"""

import math
from typing import NamedTuple

import numpy as np

from phenomot.matching.jit import Record, Records, inline
from phenomot.matching.numerics import norm2

MEAN_TERMS, VARIANCE_TERMS = 12, 14
#: One observation. See student_t.py for `iso` and `aniso`.
TERMS = np.dtype(
    [
        ("target", "c16"),
        ("mean", "c16", (MEAN_TERMS,)),
        ("iso", "f8", (VARIANCE_TERMS,)),
        ("aniso", "c16", (VARIANCE_TERMS,)),
        ("floor", "f8"),  # least variance; 0 marks an observation that says nothing
    ]
)
#: One regression.
WEIGHTS = np.dtype([("mean", "f8", (MEAN_TERMS,)), ("variance", "f8", (VARIANCE_TERMS,))])

#: The regressions: a link's own move, its change of shape, and the velocity after it. ANY_VELOCITY
#: is the null model of that: the terms of VELOCITY, less the means that come from before the link.
POSITION, SHAPE, VELOCITY, ANY_VELOCITY = range(4)
REGRESSIONS = 4
#: How many of the mean terms, and of the variance terms, a regression has.
TermCounts = tuple[int, int]
ALL_TERMS = MEAN_TERMS, VARIANCE_TERMS
TERM_COUNTS = ALL_TERMS, ALL_TERMS, (6, 10), (2, 10)
#: Links are fitted apart by the ticks that they span: 1, 2, 3-4, 5-8, and so on.
GAP_BINS = 8

# The terms of POSITION's mean, and of its covariance.
(
    MOMENTUM, LAST_STEP, LONG_RUN, YOUNG_MOMENTUM, FAST_MOMENTUM, FAST_LAST_STEP,
    ONE_SIDED_MOMENTUM, OUTWARD, NEWBORN_OUTWARD, NEWBORN_FLOW, FLOW, ODOMETRY,
) = range(MEAN_TERMS)  # fmt: skip
(
    WALK, WALK_OF_ANY_SIZE, ALONG_BODY, ALONG_X, ALONG_Y, ALONG_HEADING, BY_SPEED, BY_ACCELERATION,
    ALONG_CAMERA, PARALLAX, ALONG_RADIUS, WALK_OCCLUDED, NEWBORN_VELOCITY, SHORT_HISTORY,
) = range(VARIANCE_TERMS)  # fmt: skip
# The same for SHAPE.
(
    GROWTH, CATCH_UP, RECENT_SIZE, RECENT_ASPECT, MEAN_SIZE, MEAN_ASPECT, SIZE_TREND, ASPECT_TREND,
    USUAL_ASPECT, BEARING, ROTATION, ZOOM,
) = range(MEAN_TERMS)  # fmt: skip
(
    SIZE_WALK, ASPECT_WALK, WIDTH_WALK, HEIGHT_WALK, SIZE_NOISE, ASPECT_NOISE, YOUNG_SIZE,
    YOUNG_ASPECT, SHAPE_OCCLUDED, ROTATED_ASPECT, SMALL_SIZE, ASPECT_BY_SPEED, LOW_SCORE, AT_EDGE,
) = range(VARIANCE_TERMS)  # fmt: skip

# Where calibration starts, term by term; chosen on the benchmark suites.
_PRIOR_MEANS = {
    POSITION: [0.7, 0, 0, -0.1, 0, 0, 0, 0, 0, 0.2, 0, 1],
    SHAPE: [0, 0, 0.2, 0.2, 0.2, 0.2, 0, 0, 0, 0, 0, 0],
    VELOCITY: [0, 0, 0.6] + [0] * 9,
    ANY_VELOCITY: [0] * 12,
}
_PRIOR_VARIANCES: dict[int, list[float]] = {  # in thousandths
    POSITION: [6, 4, 4, 2, 2, 20, 20, 50, 2, 0.5, 3, 4, 20, 10],
    SHAPE: [6, 12, 2, 2, 100, 100, 4, 8, 4, 100, 4, 8, 3, 10],
    VELOCITY: [4, 4, 2, 2, 50, 50, 20, 10, 1, 10, 0, 0, 0, 0],
    ANY_VELOCITY: [20, 20, 5, 5, 0, 0, 0, 10, 1, 0, 0, 0, 0, 0],
}
# The same for POSITION and SHAPE in a live tracker, which sees only what lies before a link.
# A term that is not listed stays out.
CAUSAL_MEANS = [
    {MOMENTUM: 0.7, LAST_STEP: 0, LONG_RUN: 0.1, YOUNG_MOMENTUM: -0.1, FAST_LAST_STEP: 0,
     FAST_MOMENTUM: 0, OUTWARD: 0, NEWBORN_OUTWARD: 0, NEWBORN_FLOW: 0.4, FLOW: 0},
    {GROWTH: 0, CATCH_UP: 0, RECENT_SIZE: 0.3, RECENT_ASPECT: 0.3, MEAN_SIZE: 0.1, MEAN_ASPECT: 0.1,
     USUAL_ASPECT: 0, ROTATION: 1, ZOOM: 1},
]  # fmt: skip
_CAUSAL_VARIANCES = [
    {WALK: 0.006, WALK_OF_ANY_SIZE: 0.004, ALONG_BODY: 0.004, ALONG_X: 0.002, ALONG_HEADING: 0.03,
     BY_SPEED: 0.02, BY_ACCELERATION: 0.1, ALONG_CAMERA: 0.002, PARALLAX: 0.00005,
     WALK_OCCLUDED: 0.002, NEWBORN_VELOCITY: 0.02, SHORT_HISTORY: 0.002},
    {SIZE_WALK: 0.006, ASPECT_WALK: 0.012, WIDTH_WALK: 0.002, HEIGHT_WALK: 0.002, SIZE_NOISE: 0.1,
     ASPECT_NOISE: 0.1, YOUNG_SIZE: 0.004, YOUNG_ASPECT: 0.008, SHAPE_OCCLUDED: 0.004,
     ROTATED_ASPECT: 0.1},
]  # fmt: skip
#: The prior of each gap bin is the bin before it, with its means and variances scaled by these.
MEAN_DECAY, VARIANCE_GROWTH = 0.9, 1.1


class LinkMotion(NamedTuple):
    """What is known of the motion around a link. Moves are over the whole link, in pixels."""

    ticks: float
    area: float  # the product of the two boxes' sizes
    usual_size: float  # of the scene's boxes
    usual_step: float  # the scene's usual squared step, in square sizes
    steps_before: int  # that the track has shown before the link, up to 3
    steps_after: int  # and after it
    move_1: complex  # at the velocity of the nearest step on each side
    move_3: complex  # of the nearest three
    move_10: complex  # of the nearest ten
    acceleration: float  # mean square change of velocity, summed over the two sides
    flow: complex  # the neighbours' own move
    flow_weight: float  # how well that is known, from 0 to 1
    camera: complex  # the move that all objects share
    camera_error: float  # factor on the variance along it
    odometry: complex  # the move by depth and odometry, less the camera motion
    outward: complex  # unit vector from the middle of the scene
    elongation: float  # (w² - h²) / (w² + h²)
    occlusion: float  # share of a box that lies under a neighbour


class LinkShape(NamedTuple):
    """What is known of the shapes around a link. Changes are from its earlier box."""

    ticks: float
    aspect: float  # of the earlier box
    to_usual: complex  # the change that would give it the scene's mean shape
    to_recent: complex  # the change that the nearest few boxes suggest
    to_mean: complex  # that the whole track suggests
    trend: complex  # that its rate of change suggests
    noise: complex  # mean square step of log size, and of aspect
    youth: float  # the sum of 1 / boxes seen, over the two sides
    bearing: float  # change in the cosine of twice its angle about the middle of the scene
    rotation: float  # squared sine of the angle by which the scene has turned
    zoom: float  # factor by which the camera motion enlarges areas
    speed: float  # squared, in sizes per tick
    elongation: float
    occlusion: float
    score_penalty: float  # of the two boxes together
    at_edge: bool  # of the view


def prior_weights() -> Records:
    """Return the (GAP_BINS, REGRESSIONS) WEIGHTS records to start from."""
    weights = np.zeros((GAP_BINS, REGRESSIONS), WEIGHTS)
    for regression in range(REGRESSIONS):
        weights["mean"][:, regression] = _PRIOR_MEANS[regression]
        weights["variance"][:, regression] = np.divide(_PRIOR_VARIANCES[regression], 1000)
    return weights


def causal_prior_weights() -> Records:
    """Return the (2,) WEIGHTS records of POSITION and SHAPE for a live tracker to start from."""
    priors = np.zeros(2, WEIGHTS)
    for part, tables in (("mean", CAUSAL_MEANS), ("variance", _CAUSAL_VARIANCES)):
        for regression, table in enumerate(tables):
            priors[part][regression, list(table)] = list(table.values())
    return priors


@inline
def gap_bin(ticks: float) -> int:
    """Return which of the GAP_BINS a link of this length belongs to."""
    index, limit = 0, 1.0
    while ticks > limit + 0.5 and index < GAP_BINS - 1:
        index, limit = index + 1, limit * 2
    return index


@inline
def variance_along(terms: Record, k: int, vector: complex, scale: float) -> None:
    """Make term `k` a variance along `vector` only."""
    terms.iso[k] = norm2(vector) * scale / 2
    terms.aniso[k] = vector * vector * (scale / 2)


@inline
def shrink(velocity: complex, usual: float) -> complex:
    """Return a velocity whose square stands out from `usual`; a smaller one fades to nothing."""
    return velocity * (norm2(velocity) / (norm2(velocity) + usual))


@inline
def position_terms(link: LinkMotion, terms: Record) -> None:
    """Write the TERMS of an object's own move, all but the target."""
    ticks, area, move = link.ticks, link.area, link.move_3
    steps = link.steps_before + link.steps_after
    newborn = 1.0 if steps == 0 else 0.0
    two_sided = link.steps_before > 0 and link.steps_after > 0
    terms.mean[MOMENTUM] = move
    terms.mean[LAST_STEP] = link.move_1 - move
    terms.mean[LONG_RUN] = link.move_10 - move
    terms.mean[YOUNG_MOMENTUM] = move * (1 / max(steps, 1))
    terms.mean[FAST_MOMENTUM] = shrink(move, link.usual_step * area * ticks * ticks)
    terms.mean[FAST_LAST_STEP] = shrink(link.move_1, 4 * link.usual_step * area * ticks * ticks)
    terms.mean[ONE_SIDED_MOMENTUM] = 0j if two_sided else move
    terms.mean[OUTWARD] = link.outward * (math.sqrt(area) * ticks)
    terms.mean[NEWBORN_OUTWARD] = terms.mean[OUTWARD] * newborn
    terms.mean[NEWBORN_FLOW] = link.flow * newborn
    terms.mean[FLOW] = link.flow * (1 - newborn)
    terms.mean[ODOMETRY] = link.odometry
    walk = area * ticks  # a random walk's variance grows with time
    long_sides = (link.steps_before > 1) + (link.steps_after > 1)
    terms.floor = 2e-5 * area
    terms.iso[WALK] = walk
    terms.iso[WALK_OF_ANY_SIZE] = link.usual_size**2 * ticks
    terms.iso[ALONG_BODY], terms.aniso[ALONG_BODY] = walk, walk * link.elongation
    variance_along(terms, ALONG_X, 1 + 0j, walk)
    variance_along(terms, ALONG_Y, 1j, walk)
    variance_along(terms, ALONG_HEADING, move, 1.0)
    terms.iso[BY_SPEED] = norm2(move)
    terms.iso[BY_ACCELERATION] = link.acceleration / max(long_sides, 1) * ticks
    variance_along(terms, ALONG_CAMERA, link.camera, (1 / (1 + steps)) * link.camera_error)
    terms.iso[PARALLAX] = norm2(link.camera) / ticks * (1.5 - link.flow_weight)
    variance_along(terms, ALONG_RADIUS, link.outward, walk)
    terms.iso[WALK_OCCLUDED] = walk * link.occlusion
    terms.iso[NEWBORN_VELOCITY] = walk * ticks * newborn * (1.5 - link.flow_weight)
    terms.iso[SHORT_HISTORY] = walk * (1.0 if not long_sides else 0.0 if two_sided else 0.3)


@inline
def shape_terms(link: LinkShape, terms: Record) -> None:
    """Write the TERMS of the change in log size (real part) and aspect, all but the target."""
    smallness, rotation = min(max(link.to_usual.real, -1.0), 2.0), link.rotation
    terms.mean[GROWTH] = link.ticks
    terms.mean[CATCH_UP] = smallness
    terms.mean[RECENT_SIZE] = link.to_recent.real
    terms.mean[RECENT_ASPECT] = 1j * link.to_recent.imag
    terms.mean[MEAN_SIZE], terms.mean[MEAN_ASPECT] = link.to_mean.real, 1j * link.to_mean.imag
    terms.mean[SIZE_TREND], terms.mean[ASPECT_TREND] = link.trend.real, 1j * link.trend.imag
    terms.mean[USUAL_ASPECT] = 1j * link.to_usual.imag
    terms.mean[BEARING] = 1j * link.bearing  # a leaf lies along its bearing, and its box follows
    terms.mean[ROTATION] = -2j * rotation * link.aspect
    terms.mean[ZOOM] = 0.5 * math.log(max(link.zoom, 0.1))
    root = math.sqrt(link.ticks)
    terms.floor = 1e-4
    variance_along(terms, SIZE_WALK, 1 + 0j, root)
    variance_along(terms, ASPECT_WALK, 1j, root)
    variance_along(terms, WIDTH_WALK, complex((1 + link.elongation) / 2, 1), root)
    variance_along(terms, HEIGHT_WALK, complex((1 - link.elongation) / 2, -1), root)
    variance_along(terms, SIZE_NOISE, 1 + 0j, link.noise.real * root)
    variance_along(terms, ASPECT_NOISE, 1j, link.noise.imag * root)
    variance_along(terms, YOUNG_SIZE, 1 + 0j, link.youth)
    variance_along(terms, YOUNG_ASPECT, 1j, link.youth)
    terms.iso[SHAPE_OCCLUDED] = link.occlusion * root
    variance_along(terms, ROTATED_ASPECT, 1j, 4 * rotation * (1 - rotation) + rotation)
    variance_along(terms, SMALL_SIZE, 1 + 0j, max(smallness, 0.0) * root)
    variance_along(terms, ASPECT_BY_SPEED, 1j, math.sqrt(min(link.speed, 1.0)) * link.ticks)
    terms.iso[LOW_SCORE] = max(link.score_penalty, 0.0)
    terms.iso[AT_EDGE] = 1.0 if link.at_edge else 0.0
