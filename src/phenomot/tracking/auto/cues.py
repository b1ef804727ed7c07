"""Appearance and mask overlap, each worth what it proves to be worth on the scene's own tracks.

A cue is one number per pair. Calibration sets it against pairs from one track and pairs of
neighbours, so a cue that cannot tell them apart gets no weight.
"""

import math

import numpy as np

from phenomot.data import masks
from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.matching.boxes import iou
from phenomot.matching.jit import kernel
from phenomot.tracking.auto.records import Records
from phenomot.tracking.auto.scene import Scene

CUES = ("appearance", "mask overlap")
#: Weights are fitted apart for links that span 1 frame, up to 4, and more.
REACHES = 3
# The cues share much with place and size, which are counted already.
_TRUST, _MOST = 0.6, 5.0
_LOOK_BACK = 6  # rows whose appearance is averaged, the nearest counting most
_MASK_PAIRS = 300


def cue_gains(scene: Scene, weights: Floats, earlier: Ints, later: Ints) -> Floats:
    """Return (E,) log odds that the cues add to links. `weights` is (cues, REACHES, 2)."""
    gains = np.zeros(len(earlier))
    for cue, measure in enumerate((_likeness, _fit_of_masks)):
        if weights[cue].any():
            bias, slope = weights[cue, _reach(scene, earlier, later)].T
            odds = np.nan_to_num(bias + slope * measure(scene, earlier, later))
            gains += _TRUST * np.clip(odds, -_MOST, _MOST)
    return gains


def fit_cues(scene: Scene, pairs: Ints) -> Floats:
    """Return (cues, REACHES, 2) bias and slope, from (n, 2) pairs of rows of one track."""
    weights = np.zeros((len(CUES), REACHES, 2))
    if scene.looks is None and scene.masks is None:
        return weights
    for cue, measure in enumerate((_likeness, _fit_of_masks)):
        earlier, later = pairs[:: 1 + cue * (len(pairs) // _MASK_PAIRS)].T.copy()
        rivals = scene.rows["near"][later, 0].astype(np.int64)
        met, reach = rivals >= 0, _reach(scene, earlier, later)
        same, other = measure(scene, earlier, later), measure(scene, earlier[met], rivals[met])
        for k in range(REACHES):
            weights[cue, k] = _tell_apart(same[reach == k], other[reach[met] == k])
    return weights


def cues_used(scene: Scene, weights: Floats) -> list[str]:
    """Return the names of the cues that the scene has and that earned a weight."""
    given = scene.looks is not None, scene.masks is not None
    return [name for name, has, w in zip(CUES, given, weights, strict=True) if has and w.any()]


def _reach(scene: Scene, earlier: Ints, later: Ints) -> Ints:
    frame = scene.rows["frame"]
    return np.asarray(np.searchsorted([1, 4], frame[later] - frame[earlier]))


def _tell_apart(same: Floats, other: Floats) -> tuple[float, float]:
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
        chance = 1 / (1 + np.exp(-design @ fit))
        curvature = design.T * (count * chance * (1 - chance)) @ design + np.eye(2)
        fit += np.linalg.solve(curvature, design.T @ (count * (answer - chance)) - fit)
    return fit[0] - fit[1] * mean / deviation, fit[1] / deviation


def _likeness(scene: Scene, earlier: Ints, later: Ints) -> Floats:
    """Return (E,) minus the log distance between two ends' looks; NaN where one has none."""
    out = np.full(len(earlier), np.nan)
    if scene.looks is not None:
        _compare_looks(scene.rows, scene.looks, earlier, later, out)
    return out


@kernel
def _compare_looks(rows: Records, looks: Floats32, earlier: Ints, later: Ints, out: Floats) -> None:
    sums = np.empty((2, looks.shape[1]), np.float32)
    for e in range(len(earlier)):
        sums[:] = 0
        for side in range(2):
            i, weight = later[e] if side else earlier[e], 1.0
            for _ in range(_LOOK_BACK):
                if i >= 0:
                    for k in range(looks.shape[1]):
                        sums[side, k] += weight * looks[i, k]
                    i, weight = rows[i].next if side else rows[i].last, weight * 0.6
        product, first, second = 0.0, 0.0, 0.0
        for k in range(looks.shape[1]):
            product += sums[0, k] * sums[1, k]
            first, second = first + sums[0, k] ** 2, second + sums[1, k] ** 2
        out[e] = -math.log(1.1 - product / math.sqrt(first * second))


def _fit_of_masks(scene: Scene, earlier: Ints, later: Ints) -> Floats:
    """Return (E,) by how much masks overlap more than their boxes; NaN where that says nothing."""
    out = np.full(len(earlier), np.nan)
    if scene.masks is None:
        return out
    moves = scene.frames["moves"][scene.rows["frame"]]
    for e in np.flatnonzero(moves[earlier] == moves[later]):
        first, second = scene.masks[earlier[e]], scene.masks[later[e]]
        of_boxes = iou(scene.boxes, earlier[e], scene.boxes, later[e])
        if of_boxes > 0.1 and first and second and first.split(":")[0] == second.split(":")[0]:
            out[e] = masks.overlaps([first], [second])[0, 0] - of_boxes
    return out
