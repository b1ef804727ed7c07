"""Finds the boxes that would spoil what is learned about all the others."""

import numpy as np
from numpy.typing import NDArray

from phenomot.data.arrays import Bools, Floats
from phenomot.tracking.auto.records import Records

_WILD = 1000  # times the usual size, or the usual distance from the middle
_COPY = 0.85  # IoU
_MANY_COPIES = 0.1  # share of rows from which they are a habit of the file, not two that meet


def wild(boxes: Floats) -> Bools:
    """Return (N,) which of (N, 4) boxes are absurdly large or far away, as after a typing slip."""
    if boxes.max() - boxes.min() <= _WILD * boxes[:, 2:].min():  # the usual case, told quickly
        return np.zeros(len(boxes), np.bool_)
    some = boxes[:: 1 + len(boxes) // 500]
    usual = np.sort(some, axis=0)[len(some) // 2]
    apart = np.sort(np.abs(some[:, :2] - usual[:2]).max(axis=1))[len(some) * 3 // 4]
    scale = apart + usual[2:].max()
    is_wild = np.asarray((np.abs(boxes - usual) > _WILD * scale).any(axis=1))
    # Points that nearly all lie in one place have no scale to judge by.
    return is_wild if scale and not is_wild.all() else np.zeros(len(boxes), np.bool_)


def copies(rows: Records, masks: NDArray[np.object_] | None) -> Bools:
    """Return (N,) the rows that repeat a better or earlier neighbour, if the file has many such.

    A detector that ran twice leaves them, and so does one that reports a box for each class. With
    two equal candidates for every link, none would ever be sure.
    """
    doubled = rows["twin"] > _COPY
    if np.count_nonzero(doubled) < _MANY_COPIES * len(rows):
        return np.zeros(len(rows), np.bool_)
    other, doubt = rows["near"][:, 0], rows["doubt"]
    if masks is not None:  # two bodies that cross may share a box
        doubled &= masks == masks[other]
    earlier = other < np.arange(len(rows))
    return np.asarray(doubled & np.where(doubt[other] == doubt, earlier, doubt[other] < doubt))
