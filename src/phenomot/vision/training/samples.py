"""Labelled frames, and the reduced copies of them that training keeps in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from phenomot.data import masks as rle
from phenomot.data.arrays import Bytes, Floats, Ints
from phenomot.vision.models.card import USUAL_PX
from phenomot.vision.models.preprocessing import resize_input

InstanceMap = NDArray[np.uint16]

_SMALL_PX = 24.0  # the network sees the small objects at least at this size


@dataclass(frozen=True, eq=False)
class LabelledFrame:
    """One frame in which every object is labelled.

    Attributes:
        image: (H, W, 3) RGB.
        boxes: (N, 4) left, top, width, height in pixels.
        classes: The class of each object; None where it is not known.
        masks: One per object, or None if the frame has only boxes.
    """

    image: Bytes
    boxes: Floats
    classes: Sequence[str | None]
    masks: Sequence[str] | None = None


@dataclass(frozen=True, eq=False)
class Sample:
    """A labelled frame at the size at which the network sees it.

    Attributes:
        image: (h, w, 3) RGB.
        boxes: (N, 4) left, top, right, bottom in pixels of `image`.
        classes: (N,) position in the model's classes; -1 where not known.
        instances: The object of each pixel, counted from 1, at up to twice the size of `image` so
            that outlines stay finer than its pixels. None if the frame has only boxes.
        weak: Whether objects may be missing, so that others must teach what is background.
        identities: (N,) a number that an object keeps in all its samples. Empty if not known.
    """

    image: Bytes
    boxes: Floats
    classes: Ints
    instances: InstanceMap | None
    weak: bool = False
    identities: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def of(cls, frame: LabelledFrame, zoom: float, classes: Sequence[str]) -> "Sample":
        """Reduce a labelled frame by `zoom`."""
        height, width = frame.image.shape[:2]
        size = max(round(width * zoom), 1), max(round(height * zoom), 1)
        corners = np.hstack([frame.boxes[:, :2], frame.boxes[:, :2] + frame.boxes[:, 2:]])
        return cls(
            resize_input(frame.image, size),
            corners * np.tile(np.divide(size, (width, height)), 2),
            np.array([classes.index(c) if c in classes else -1 for c in frame.classes], np.int64),
            None if frame.masks is None else _instance_map(frame.masks, (width, height), zoom),
        )


def choose_zoom(boxes: Floats) -> float:
    """Return the factor by which frames are resized, given (N, 4) boxes of labelled objects."""
    small, usual = np.percentile(np.sqrt(boxes[:, 2] * boxes[:, 3]), [10, 50])
    return float(min(max(USUAL_PX / usual, min(_SMALL_PX / small, 2 * USUAL_PX / usual)), 2.0))


def _instance_map(masks: Sequence[str], size: tuple[int, int], zoom: float) -> InstanceMap:
    instances = np.zeros(size[::-1], np.uint16)
    # Where masks overlap, the smaller object is kept whole.
    for i in np.argsort(-rle.areas(masks)):
        crop, (x, y) = rle.decode_crop(masks[i])
        instances[y : y + crop.shape[0], x : x + crop.shape[1]][crop] = i + 1
    if zoom >= 0.5:
        return instances
    smaller = cv2.resize(
        instances, None, fx=2 * zoom, fy=2 * zoom, interpolation=cv2.INTER_NEAREST_EXACT
    )
    return np.asarray(smaller, np.uint16)
