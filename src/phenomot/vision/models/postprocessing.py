"""After a user's own network: NMS across classes, and a second look at crowds that fill it."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from phenomot.data import masks as rle
from phenomot.data.arrays import Bytes, Ints
from phenomot.data.boxes import ious
from phenomot.errors import PhenomotWarning
from phenomot.vision.detectors.base import Found

#: The IoU from which two detections are one object, as YOLO is trained and validated with.
NMS_IOU = 0.7
#: The grey that YOLO pads its input with.
PADDING = 114

# A network that removes duplicates itself may have kept two close objects on purpose.
_SAME_CLASS_IOU = 0.95
# Query-based networks leave a few outputs unused even in a crowd that overflows them.
_FULL = 0.9
# A limit below this is a head count that the user chose, and is meant to be reached.
_SMALLEST_CAP = 10
_GRIDS = (2, 4)  # windows along each side

#: Returns a frame's objects, and how many of the network's outputs were above its threshold.
CappedDetect = Callable[[Bytes], tuple[Found, int]]


def select(objects: Found, rows: Ints) -> Found:
    """Return some of a frame's objects."""
    chosen: dict[str, Any] = {}
    for field in fields(objects):
        values = getattr(objects, field.name)
        if isinstance(values, np.ndarray):
            chosen[field.name] = values[rows]
        elif isinstance(values, Sequence):
            chosen[field.name] = np.array(values, object)[rows].tolist()
    return replace(objects, **chosen)


def concatenate(parts: Sequence[Found]) -> Found:
    """Return the objects that one detector found in several looks at one frame."""
    return Found(
        np.vstack([part.boxes for part in parts]),
        np.concatenate([part.scores for part in parts]),
        [name for part in parts for name in part.classes or ()] or None,
        [mask for part in parts for mask in part.masks or ()] or None,
    )


def nms_across(objects: Found, groups: ArrayLike) -> Found:
    """Finish an NMS that was done within each of the (N,) `groups`, such as classes, only.

    Otherwise a half-ripe fruit is counted as a green one and a red one. Masks are compared if
    there are any, since two leaves that cross can share a box.
    """
    if objects.masks:
        overlaps = rle.overlaps(objects.masks, objects.masks)
    else:
        overlaps = ious(objects.boxes[:, None], objects.boxes)
    group = np.asarray(groups)
    duplicate = overlaps > np.where(group[:, None] == group, _SAME_CLASS_IOU, NMS_IOU)
    kept: list[int] = []
    for row in np.argsort(-objects.scores, kind="stable").tolist():
        if not duplicate[row, kept].any():
            kept.append(row)
    return select(objects, np.array(kept, np.int64))


def detect_uncapped(detect: CappedDetect, pixels: Bytes, cap: int, name: str, remedy: str) -> Found:
    """Return all objects in a frame, even if there are more than the network's `cap` of outputs.

    A frame that fills the outputs is shown again one window at a time. The rest is painted over
    rather than cut off, so that objects keep the size that the network knows.
    """
    objects, used = detect(pixels)
    if used < _FULL * cap:
        return objects
    if cap >= _SMALLEST_CAP and len(objects):
        reach = float(np.percentile(objects.boxes[:, 2:].max(axis=1), 99))
        for grid in _GRIDS:
            if (crowd := _in_windows(detect, pixels, cap, grid, reach)) is not None:
                return crowd
    warnings.warn(
        f"The output of {name} is full: it has room for {cap} objects a frame, so more may be "
        f"missed. {remedy}",
        PhenomotWarning,
        stacklevel=2,
    )
    return objects


def _in_windows(
    detect: CappedDetect, pixels: Bytes, cap: int, grid: int, reach: float
) -> Found | None:
    """Return the objects of `grid` x `grid` windows; None if one of them overflows too.

    Each window shows `reach` pixels, the size of a large object, beyond the cell it answers for.
    """
    cell = np.divide(pixels.shape[1::-1], grid)
    parts = []
    for place in np.ndindex(grid, grid):
        start, stop = cell * place, cell * place + cell
        left, top = np.maximum(start - reach, 0).astype(int)
        right, bottom = np.ceil(stop + reach).astype(int)
        shown = np.full_like(pixels, PADDING)
        shown[top:bottom, left:right] = pixels[top:bottom, left:right]
        objects, used = detect(shown)
        if used >= _FULL * cap:
            return None
        # An object on a seam is taken from both sides, lest each leave it to the other.
        centres, slack = objects.boxes[:, :2] + objects.boxes[:, 2:] / 2, reach / 4
        own = ((centres >= start - slack) & (centres < stop + slack)).all(axis=1)
        parts.append(select(objects, np.flatnonzero(own)))
    windows = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    return nms_across(concatenate(parts), windows)
