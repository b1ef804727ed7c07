"""Outlier removal and non-maximum suppression (NMS), for boxes that would spoil calibration."""

import numpy as np
from numpy.typing import NDArray

from phenomot.data.arrays import Bools, Floats
from phenomot.matching.jit import Records

_OUTLIER_FACTOR = 1000  # times the usual size, or the usual distance from the middle
_GAP = 3  # and times as far as the next row
_DUPLICATE_IOU = 0.85
_MANY_DUPLICATES = 0.1  # share of rows, from which it is not just objects that meet


def outlier_boxes(boxes: Floats) -> Bools:
    """Return (N,) which of (N, 4) boxes are absurdly large or far away, as after a typing slip."""
    # The usual case, told quickly.
    if boxes.max() - boxes.min() <= _OUTLIER_FACTOR * boxes[:, 2:].min():
        return np.zeros(len(boxes), np.bool_)
    usual = np.median(boxes, axis=0)
    # However many objects sit still, those that roam set the scale. Slips are few.
    slips = max(len(boxes) // 100, min(len(boxes) // 4, 10))
    apart = np.sort(np.abs(boxes[:, :2] - usual[:2]).max(axis=1))[-1 - slips]
    scale = apart + usual[2:].max()
    away = np.abs(boxes - usual).max(axis=1)
    is_outlier = np.asarray(away > _OUTLIER_FACTOR * scale)
    if is_outlier.any() and not is_outlier.all():
        # Animals that mostly sit still make the scale tiny. A slip lies beyond a gap; a walk not.
        steps = np.sort(np.append(away[is_outlier], away[~is_outlier].max()))
        beyond = steps[1:][steps[1:] > _GAP * steps[:-1]]
        is_outlier = np.asarray(away >= beyond.min(initial=np.inf))
    # Points that nearly all lie in one place have no scale to judge by.
    return is_outlier if scale and not is_outlier.all() else np.zeros(len(boxes), np.bool_)


def duplicate_boxes(rows: Records, masks: NDArray[np.object_] | None) -> Bools:
    """Return (N,) the rows that repeat a better or earlier neighbour, if the file has many such.

    A detector that ran twice leaves them, and so does one that reports a box for each class. With
    two equal candidates for every link, none would ever be sure.
    """
    duplicated = rows["max_iou"] > _DUPLICATE_IOU
    if np.count_nonzero(duplicated) < _MANY_DUPLICATES * len(rows):
        return np.zeros(len(rows), np.bool_)
    other, penalty = rows["neighbours"][:, 0], rows["score_penalty"]
    if masks is not None:  # two bodies that cross may share a box
        duplicated &= masks == masks[other]
    earlier = other < np.arange(len(rows))
    worse = np.where(penalty[other] == penalty, earlier, penalty[other] < penalty)
    return np.asarray(duplicated & worse)
