"""How often objects come, go and are missed in a scene, and where."""

import math

import numpy as np

from phenomot.data.arrays import Floats
from phenomot.matching.jit import fast_kernel, inline
from phenomot.tracking.auto.ends import HEAD, TAIL, sum_up
from phenomot.tracking.auto.records import Record, Records
from phenomot.tracking.auto.regression import solve
from phenomot.tracking.auto.scene import Scene
from phenomot.tracking.auto.warps import sigmoid, square

#: Misses in a row are counted in bins: 0, 1, 2-3, 4-7, and so on.
MISS_BINS = 11
_BIN_WIDTHS = np.array([1.0, *(2.0 ** np.arange(MISS_BINS - 1))])
PRIOR_MISSES = np.array([0.92, *(0.04 * 0.5 ** np.arange(MISS_BINS - 1))])
PRIOR_HAZARD = np.array([-4.0, 0.6, 1.0, 1.5, 2.0, 0.0, 0.0, 0.5])
_SIGNS = len(PRIOR_HAZARD)
_SAMPLE = 700


def fit_misses(scene: Scene) -> Floats:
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
    """Return (2, M): the chance of exactly m misses in a row, and of at least m."""
    exactly = np.repeat(shares / _BIN_WIDTHS, _BIN_WIDTHS.astype(np.int64))
    return np.stack([exactly, np.cumsum(exactly[::-1])[::-1]])


def fit_hazards(scene: Scene) -> Floats:
    """Return (2, signs) logistic weights for the chance that a tail, and a head, is a true end."""
    rows, frames = scene.rows, scene.frames
    weights = np.stack([PRIOR_HAZARD, PRIOR_HAZARD])
    for k, (side, link, edge) in enumerate(((TAIL, "next", "closing"), (HEAD, "last", "opening"))):
        counted = (rows["frame"] != frames[edge][rows["frame"]]) & ~(
            rows["dropped"] | rows["waiting"]
        )
        ending = np.flatnonzero(counted & (rows[link] < 0))
        going_on = np.flatnonzero(counted & (rows[link] >= 0))
        strides = 1 + len(ending) // _SAMPLE, 1 + len(going_on) // _SAMPLE
        ending, going_on = ending[:: strides[0]], going_on[:: strides[1]]
        ends = sum_up(scene, np.concatenate([ending, going_on]), side)
        _fit_hazard(rows, frames, ends, len(ending), strides, weights[k])
    return weights


@inline
def _signs(rows: Records, frames: Records, end: Record, signs: Floats) -> None:
    """List what may mark the true end, or start, of an object."""
    row = rows[end.row]
    frame = frames[row.frame]
    signs[0] = 1.0
    signs[1] = (row.doubt + end.doubt) / 2
    signs[2] = 1 / end.count
    signs[3] = 1 / (1 + (min(end.outside + 0.5, 0.0) * 2) ** 2)
    signs[4] = min(max(end.outside + 0.5, 0.0), 1.0)
    signs[5] = min(max((row.shape.real - frame.usual.real), -1.5), 1.5)
    signs[6] = min(math.sqrt(square(row.at - frame.middle)) / frame.spread, 2.0) - 1
    signs[7] = row.cover


@fast_kernel
def mark_hazards(rows: Records, frames: Records, ends: Records, weights: Floats) -> None:
    """Write each END's hazard."""
    signs = np.empty(_SIGNS)
    for end in ends:
        _signs(rows, frames, end, signs)
        logit = 0.0
        for k in range(_SIGNS):
            logit += weights[k] * signs[k]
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
    signs = np.empty((len(ends), _SIGNS))
    for n in range(len(ends)):
        _signs(rows, frames, ends[n], signs[n])
    for _ in range(7):
        curvature, slope = np.zeros((_SIGNS, _SIGNS)), np.zeros(_SIGNS)
        for k in range(_SIGNS):
            curvature[k, k] = 0.5
            slope[k] = 0.5 * (PRIOR_HAZARD[k] - weights[k])
        for n in range(len(ends)):
            logit = 0.0
            for k in range(_SIGNS):
                logit += weights[k] * signs[n, k]
            chance, count = sigmoid(logit), strides[0] if n < true_ends else strides[1]
            for k in range(_SIGNS):
                slope[k] += count * ((n < true_ends) - chance) * signs[n, k]
                for j in range(k + 1):
                    curvature[k, j] += count * chance * (1 - chance) * signs[n, k] * signs[n, j]
        solve(curvature, slope)
        longest = 0.0
        for k in range(_SIGNS):
            longest = max(longest, abs(slope[k]))
        for k in range(_SIGNS):
            weights[k] += slope[k] * 1.5 / max(longest, 1.5)
        if longest < 0.05:
            break
