"""What a detector is: a frame goes in, and the objects in it come out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from phenomot.data import masks as mask_text
from phenomot.data.arrays import Bytes, Floats, Floats32
from phenomot.media.pictures import Picture


@dataclass(frozen=True, eq=False)
class Found:
    """The N objects in one frame.

    Attributes:
        boxes: (N, 4) left, top, width, height in the frame's pixels.
        scores: (N,) from 0 to 1.
        classes: The name of each object's class.
        masks: Each object's mask at the frame's size, as `phenomot.data.masks` writes it.
        embeddings: (N, D) re-ID vectors, from a detector that has an embedding head.
    """

    boxes: Floats
    scores: Floats
    classes: Sequence[str] | None = None
    masks: Sequence[str] | None = None
    embeddings: Floats32 | None = None

    def __len__(self) -> int:
        return len(self.boxes)

    @classmethod
    def nothing(cls) -> Self:
        """Return a frame without objects."""
        return cls(np.zeros((0, 4)), np.zeros(0))

    @classmethod
    def from_masks(cls, masks: Sequence[str], scores: Sequence[float], name: str) -> Self:
        """Return objects of one class, with the tight boxes of their masks."""
        boxes = mask_text.boxes(masks) if masks else np.zeros((0, 4))
        return cls(boxes, np.asarray(scores, np.float64), [name] * len(masks), masks)


class FrameDetector(Protocol):
    """Finds objects in one frame at a time. Several threads may call it at once."""

    @property
    def name(self) -> str:
        """Says in a few words what it is, for the user."""

    @property
    def key(self) -> str:
        """Changes whenever the same frame could give other objects; caches go by it."""

    def __call__(self, pixels: Bytes) -> Found | None:
        """Return the objects in a (H, W, 3) RGB frame of any size; None if it cannot be judged."""


class PictureDetector(ABC):
    """A `FrameDetector` that may do without a whole frame in RGB, which a video is slow to give."""

    @abstractmethod
    def find(self, picture: Picture) -> Found | None:
        """Return the objects in a frame; None if it cannot be judged."""

    def __call__(self, pixels: Bytes) -> Found | None:
        return self.find(Picture.of(pixels))


def find_with(detector: FrameDetector, picture: Picture) -> Found | None:
    """Show a detector a frame, in the quickest form that it takes."""
    if isinstance(detector, PictureDetector):
        return detector.find(picture)
    return detector(picture.pixels)


class NoObjects(PictureDetector):
    """The `FrameDetector` of an empty scene."""

    name = key = "none, as nothing moves"

    def find(self, picture: Picture) -> Found:
        return Found.nothing()
