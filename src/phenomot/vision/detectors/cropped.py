"""A detector that looks at one rectangle of each frame, and answers in the whole frame's pixels."""

from dataclasses import dataclass, replace

import numpy as np

from phenomot.data import masks
from phenomot.data.arrays import Bytes
from phenomot.vision.detectors.base import Found, FrameDetector

Crop = tuple[int, int, int, int]  # left, top, width, height


@dataclass(frozen=True, eq=False)
class Cropped:
    """A `FrameDetector` that shows another only a `crop`."""

    detector: FrameDetector
    crop: Crop

    @property
    def name(self) -> str:
        return self.detector.name

    @property
    def key(self) -> str:
        return f"{self.detector.key}-{self.crop}"

    def __call__(self, pixels: Bytes) -> Found | None:
        inside = cut(pixels, self.crop)
        if not inside.size or (objects := self.detector(inside)) is None:
            return None
        (left, top), size = self.crop[:2], (pixels.shape[1], pixels.shape[0])
        outlines = objects.masks and [
            masks.encode(mask, (x + left, y + top), size)
            for mask, (x, y) in map(masks.decode_crop, objects.masks)
        ]
        return replace(objects, boxes=objects.boxes + np.array([left, top, 0, 0]), masks=outlines)


def cut(pixels: Bytes, crop: Crop) -> Bytes:
    """Return a rectangle of a frame."""
    left, top, width, height = crop
    return np.ascontiguousarray(pixels[top : top + height, left : left + width])
