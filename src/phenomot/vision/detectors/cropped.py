"""A detector that looks at one rectangle of each frame, and answers in the whole frame's pixels."""

from dataclasses import dataclass, replace

import numpy as np

from phenomot.data.arrays import Bytes
from phenomot.media.pictures import Picture
from phenomot.vision import run_lengths
from phenomot.vision.detectors.base import Found, FrameDetector, PictureDetector, find_with

Crop = tuple[int, int, int, int]  # left, top, width, height


@dataclass(frozen=True, eq=False)
class Cropped(PictureDetector):
    """A `FrameDetector` that shows another only a `crop`."""

    detector: FrameDetector
    crop: Crop

    @property
    def name(self) -> str:
        return self.detector.name

    @property
    def key(self) -> str:
        return f"{self.detector.key}-{self.crop}"

    def find(self, picture: Picture) -> Found | None:
        inside = picture.cut(self.crop)
        if not all(inside.size) or (objects := find_with(self.detector, inside)) is None:
            return None
        (left, top), size = self.crop[:2], picture.size
        outlines = objects.masks and run_lengths.moved(objects.masks, (left, top), size)
        return replace(objects, boxes=objects.boxes + np.array([left, top, 0, 0]), masks=outlines)


def cut(pixels: Bytes, crop: Crop) -> Bytes:
    """Return a rectangle of a frame."""
    return Picture.of(pixels).cut(crop).pixels
