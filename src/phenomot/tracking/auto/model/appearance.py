"""Appearance (re-ID embeddings) and mask overlap as cues, each calibrated by Platt scaling.

A cue is one number per pair. Calibration sets it against pairs from one track and pairs of
neighbours, so a cue that cannot tell them apart gets no weight.
"""

import math

import numpy as np

from phenomot.data import masks
from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.data.boxes import ious
from phenomot.matching.jit import Records, kernel
from phenomot.tracking.auto.scene import TrackingScene

CUES = ("appearance", "mask overlap")
#: Weights are fitted apart for links that span 1 frame, up to 4, and more.
CUE_GAP_BINS = 3
# The cues share much with position and size, which are counted already.
_CUE_WEIGHT, _MAX_LOG_ODDS = 0.6, 5.0
_LOOK_BACK = 6  # rows whose embeddings are averaged, the nearest counting most
_MASK_PAIRS = 300  # that calibration compares; decoding masks is dear
_MASKS_AT_ONCE = 4000  # pairs, which bounds the memory


def cue_log_odds(scene: TrackingScene, weights: Floats, earlier: Ints, later: Ints) -> Floats:
    """Return (E,) log odds that the cues add to links. `weights` is (cues, CUE_GAP_BINS, 2)."""
    log_odds = np.zeros(len(earlier))
    for cue, measure in enumerate((_embedding_similarity, _mask_overlap)):
        if weights[cue].any():
            bias, slope = weights[cue, _gap_bin(scene, earlier, later)].T
            odds = np.nan_to_num(bias + slope * measure(scene, earlier, later))
            log_odds += _CUE_WEIGHT * np.clip(odds, -_MAX_LOG_ODDS, _MAX_LOG_ODDS)
    return log_odds


def fit_cues(scene: TrackingScene, pairs: Ints) -> Floats:
    """Return (cues, CUE_GAP_BINS, 2) bias and slope, from (n, 2) pairs of rows of one track."""
    weights = np.zeros((len(CUES), CUE_GAP_BINS, 2))
    if scene.embeddings is None and scene.masks is None:
        return weights
    for cue, measure in enumerate((_embedding_similarity, _mask_overlap)):
        earlier, later = pairs[:: 1 + cue * (len(pairs) // _MASK_PAIRS)].T.copy()
        neighbours = scene.rows["neighbours"][later, 0].astype(np.int64)
        has_neighbour, bins = neighbours >= 0, _gap_bin(scene, earlier, later)
        same = measure(scene, earlier, later)
        other = measure(scene, earlier[has_neighbour], neighbours[has_neighbour])
        for k in range(CUE_GAP_BINS):
            weights[cue, k] = _fit_logistic(same[bins == k], other[bins[has_neighbour] == k])
    return weights


def cues_used(scene: TrackingScene, weights: Floats) -> list[str]:
    """Return the names of the cues that the scene has and that earned a weight."""
    given = scene.embeddings is not None, scene.masks is not None
    return [name for name, has, w in zip(CUES, given, weights, strict=True) if has and w.any()]


def _gap_bin(scene: TrackingScene, earlier: Ints, later: Ints) -> Ints:
    frame = scene.rows["frame"]
    return np.asarray(np.searchsorted([1, 4], frame[later] - frame[earlier]))


def _fit_logistic(same: Floats, other: Floats) -> tuple[float, float]:
    """Return the bias and slope of a logistic fit with equal classes; zeros if it shows nothing."""
    same, other = same[np.isfinite(same)], other[np.isfinite(other)]
    if min(len(same), len(other)) < 10:
        return 0.0, 0.0
    if same.mean() - other.mean() <= 3 * np.sqrt(same.var() / len(same) + other.var() / len(other)):
        return 0.0, 0.0
    values = np.concatenate([same, other])
    mean, deviation = values.mean(), values.std()
    design = np.column_stack([np.ones(len(values)), (values - mean) / deviation])
    answer = np.arange(len(values)) < len(same)
    count = min(len(same), len(other)) / np.where(answer, len(same), len(other))
    fit = np.zeros(2)
    for _ in range(8):
        probability = 1 / (1 + np.exp(-design @ fit))
        hessian = design.T * (count * probability * (1 - probability)) @ design + np.eye(2)
        fit += np.linalg.solve(hessian, design.T @ (count * (answer - probability)) - fit)
    return fit[0] - fit[1] * mean / deviation, fit[1] / deviation


def _embedding_similarity(scene: TrackingScene, earlier: Ints, later: Ints) -> Floats:
    """Return (E,) minus the log distance between two ends' embeddings; NaN where one has none."""
    out = np.full(len(earlier), np.nan)
    if scene.embeddings is not None:
        _compare_embeddings(scene.rows, scene.embeddings, earlier, later, out)
    return out


@kernel
def _compare_embeddings(
    rows: Records, embeddings: Floats32, earlier: Ints, later: Ints, out: Floats
) -> None:
    sums = np.empty((2, embeddings.shape[1]), np.float32)
    for e in range(len(earlier)):
        sums[:] = 0
        for side in range(2):
            i, weight = later[e] if side else earlier[e], 1.0
            for _ in range(_LOOK_BACK):
                if i >= 0:
                    for k in range(embeddings.shape[1]):
                        sums[side, k] += weight * embeddings[i, k]
                    i, weight = rows[i].next if side else rows[i].previous, weight * 0.6
        product, first, second = 0.0, 0.0, 0.0
        for k in range(embeddings.shape[1]):
            product += sums[0, k] * sums[1, k]
            first, second = first + sums[0, k] ** 2, second + sums[1, k] ** 2
        out[e] = -math.log(1.1 - product / math.sqrt(first * second))


def _mask_overlap(scene: TrackingScene, earlier: Ints, later: Ints) -> Floats:
    """Return (E,) by how much masks overlap more than their boxes; NaN where that says nothing."""
    out = np.full(len(earlier), np.nan)
    if scene.masks is None:
        return out
    moves = scene.frames["motion_count"][scene.rows["frame"]]
    of_boxes = ious(scene.boxes[earlier], scene.boxes[later])
    near = np.flatnonzero((moves[earlier] == moves[later]) & (of_boxes > 0.1))
    for start in range(0, len(near), _MASKS_AT_ONCE):
        some = near[start : start + _MASKS_AT_ONCE]
        rows, pairs = np.unique([earlier[some], later[some]], return_inverse=True)
        spans, bounds = masks.column_spans(scene.masks[rows].tolist())
        out[some] = _span_ious(np.ascontiguousarray(spans), bounds, pairs.reshape(2, -1))
    out -= of_boxes
    return out


@kernel
def _span_ious(spans: Ints, bounds: Ints, pairs: Ints) -> Floats:
    """Return the IoU of (2, E) pairs of masks, given as `column_spans`; NaN if one is empty."""
    out = np.empty(pairs.shape[1])
    for e in range(len(out)):
        first, second = pairs[0, e], pairs[1, e]
        total = shared = 0
        for mask in (first, second):
            for s in range(bounds[mask], bounds[mask + 1]):
                total += spans[s, 2] - spans[s, 1]
        a, b = bounds[first], bounds[second]
        has_both = a < bounds[first + 1] and b < bounds[second + 1]
        while a < bounds[first + 1] and b < bounds[second + 1]:  # a merge of two sorted lists
            if spans[a, 0] == spans[b, 0]:
                shared += max(min(spans[a, 2], spans[b, 2]) - max(spans[a, 1], spans[b, 1]), 0)
                is_done = spans[a, 2] < spans[b, 2]
            else:
                is_done = spans[a, 0] < spans[b, 0]
            a, b = a + is_done, b + 1 - is_done
        out[e] = shared / (total - shared) if has_both else np.nan
    return out
