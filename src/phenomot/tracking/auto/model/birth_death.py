"""Birth and death hazards by logistic regression, and a histogram of gap lengths."""

import math

import numpy as np

from phenomot.data.arrays import Floats
from phenomot.matching.jit import Record, Records, fast_kernel, inline
from phenomot.matching.numerics import cholesky_solve, norm2, sigmoid
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.tracklets import HEAD, TAIL, tracklet_ends

#: Misses in a row are counted in bins: 0, 1, 2-3, 4-7, and so on.
MISS_BINS = 11
_BIN_WIDTHS = np.array([1.0, *(2.0 ** np.arange(MISS_BINS - 1))])
PRIOR_MISSES = np.array([0.92, *(0.04 * 0.5 ** np.arange(MISS_BINS - 1))])
# The features of the hazard's logistic regression, and their prior weights.
_BIAS, _PENALTY, _YOUTH, _NEAR_EDGE, _PAST_EDGE, _RELATIVE_SIZE, _RADIUS, _OCCLUSION = range(8)
PRIOR_HAZARD = np.array([-4.0, 0.6, 1.0, 1.5, 2.0, 0.0, 0.0, 0.5])
_FEATURES = len(PRIOR_HAZARD)
_SAMPLE = 700  # ends, and links, that the fit looks at


def fit_misses(scene: TrackingScene) -> Floats:
    """Return (MISS_BINS,) shares of links by the frames that they skip."""
    rows = scene.rows
    linked = rows["next"] >= 0
    misses = rows["frame"][rows["next"][linked]] - rows["frame"][linked] - 1
    bins = np.minimum(np.frexp(misses)[1], MISS_BINS - 1)
    counts = np.bincount(bins, minlength=MISS_BINS) + 10 * PRIOR_MISSES
    # Long gaps are found only if they are looked for, so none may be much rarer than the last.
    for k in range(2, MISS_BINS):
        counts[k] = max(counts[k], 0.4 * counts[k - 1])
    shares: Floats = counts / counts.sum()
    return shares


def miss_tables(shares: Floats) -> Floats:
    """Return (2, M): the probability of exactly m misses in a row, and of at least m."""
    exactly = np.repeat(shares / _BIN_WIDTHS, _BIN_WIDTHS.astype(np.int64))
    return np.stack([exactly, np.cumsum(exactly[::-1])[::-1]])


def fit_hazards(scene: TrackingScene) -> Floats:
    """Return (2, F) logistic weights for whether a tail, and a head, is a true end."""
    rows, frames = scene.rows, scene.frames
    weights = np.stack([PRIOR_HAZARD, PRIOR_HAZARD])
    for k, (side, link, edge) in enumerate(
        ((TAIL, "next", "sequence_end"), (HEAD, "previous", "sequence_start"))
    ):
        counted = (rows["frame"] != frames[edge][rows["frame"]]) & ~(
            rows["dropped"] | rows["low_score"]
        )
        ending = np.flatnonzero(counted & (rows[link] < 0))
        going_on = np.flatnonzero(counted & (rows[link] >= 0))
        strides = 1 + len(ending) // _SAMPLE, 1 + len(going_on) // _SAMPLE
        ending, going_on = ending[:: strides[0]], going_on[:: strides[1]]
        ends = tracklet_ends(scene, np.concatenate([ending, going_on]), side)
        _fit_hazard(rows, frames, ends, len(ending), strides, weights[k])
    return weights


@inline
def _hazard_features(rows: Records, frames: Records, end: Record, features: Floats) -> None:
    """List what may mark the true end, or start, of an object."""
    row = rows[end.row]
    frame = frames[row.frame]
    features[_BIAS] = 1.0
    features[_PENALTY] = (row.score_penalty + end.score_penalty) / 2
    features[_YOUTH] = 1 / end.count
    features[_NEAR_EDGE] = 1 / (1 + (min(end.edge_distance + 0.5, 0.0) * 2) ** 2)
    features[_PAST_EDGE] = min(max(end.edge_distance + 0.5, 0.0), 1.0)
    features[_RELATIVE_SIZE] = min(max((row.shape.real - frame.mean_shape.real), -1.5), 1.5)
    features[_RADIUS] = (
        min(math.sqrt(norm2(row.centre - frame.centroid)) / frame.rms_radius, 2.0) - 1
    )
    features[_OCCLUSION] = row.occlusion


@fast_kernel
def mark_hazards(rows: Records, frames: Records, ends: Records, weights: Floats) -> None:
    """Write each TRACKLET_END's hazard."""
    features = np.empty(_FEATURES)
    for end in ends:
        _hazard_features(rows, frames, end, features)
        logit = 0.0
        for k in range(_FEATURES):
            logit += weights[k] * features[k]
        end.hazard = min(max(sigmoid(logit), 1e-4), 0.9)


@fast_kernel
def _fit_hazard(
    rows: Records,
    frames: Records,
    ends: Records,
    true_ends: int,
    strides: tuple[int, int],
    weights: Floats,
) -> None:
    """Logistic regression by damped Newton steps. The first `true_ends` are the positives."""
    features = np.empty((len(ends), _FEATURES))
    for n in range(len(ends)):
        _hazard_features(rows, frames, ends[n], features[n])
    for _ in range(7):
        hessian, gradient = np.zeros((_FEATURES, _FEATURES)), np.zeros(_FEATURES)
        for k in range(_FEATURES):
            hessian[k, k] = 0.5
            gradient[k] = 0.5 * (PRIOR_HAZARD[k] - weights[k])
        for n in range(len(ends)):
            logit = 0.0
            for k in range(_FEATURES):
                logit += weights[k] * features[n, k]
            probability, count = sigmoid(logit), strides[0] if n < true_ends else strides[1]
            for k in range(_FEATURES):
                gradient[k] += count * ((n < true_ends) - probability) * features[n, k]
                for j in range(k + 1):
                    hessian[k, j] += (
                        count * probability * (1 - probability) * features[n, k] * features[n, j]
                    )
        cholesky_solve(hessian, gradient)
        longest = 0.0
        for k in range(_FEATURES):
            longest = max(longest, abs(gradient[k]))
        for k in range(_FEATURES):
            weights[k] += gradient[k] * 1.5 / max(longest, 1.5)
        if longest < 0.05:
            break
