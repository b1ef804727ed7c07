"""The few frames from which a scene is learned, and the empty scene behind them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

import cv2
import numpy as np

from phenomot.data.arrays import Bytes
from phenomot.media import Frames
from phenomot.vision.motion.registration import Sketch
from phenomot.vision.resize import resized, within
from phenomot.vision.self_training import motion_examples
from phenomot.vision.self_training.background import Plate, compare, stretches

SAMPLES = 24
_SIDE = 1920  # larger frames are shrunk to this
_SAME = 16  # grey levels by which no pixel of two copies of a frame differs
_UNSTEADY = 0.25  # the share of a frame that changes when there is no empty scene to speak of


@dataclass(frozen=True, eq=False)
class Footage:
    """RGB frames of one size from all over a recording.

    Attributes:
        frame_size: (width, height) of the recording, which may be more than the samples'.
        followers: The frame after each sample, where there is one; tracks confirm through them.
        plates: The empty scene; none if the camera moves, or if there are too few frames.
        contrast: Levels by which what moves differs from it; None if nothing does.
    """

    frame_size: tuple[int, int]
    samples: list[Bytes]
    followers: list[Bytes | None]
    plates: list[Plate] = field(default_factory=list)
    contrast: float | None = None

    @classmethod
    def of(cls, frames: Frames) -> Self:
        """Read the samples of a recording, and find its background. Blank frames are left out."""
        samples, followers = _read(frames, frames.landmarks(SAMPLES))
        if len(frames.entry_points) > 1 and _repeat(samples):
            # Key frames may keep step with a loop or a wheel. The golden ratio does not.
            places = np.arange(SAMPLES) + np.arange(SAMPLES) * (5**0.5 - 1) / 2 % 1
            samples, followers = _read(
                frames, np.unique(places * len(frames) // SAMPLES).astype(int)
            )
        return cls(frames.size, samples, followers, *_background(samples))

    @property
    def is_fixed(self) -> bool:
        """Whether most samples show an empty scene just where it is, with no registration."""
        placed = [any(plate.is_in_place(one, 1) for plate in self.plates) for one in self.samples]
        return 2 * sum(placed) > len(placed)

    @property
    def size(self) -> tuple[int, int]:
        """(width, height) of the samples."""
        return self.samples[0].shape[1], self.samples[0].shape[0]


def _read(frames: Frames, positions: Iterable[int]) -> tuple[list[Bytes], list[Bytes | None]]:
    """Return the frames at some positions that show something, and the frame after each."""
    samples: list[Bytes] = []
    followers: list[Bytes | None] = []
    size = None
    for index, pixels in frames.stream(positions):
        size = size or within(pixels, _SIDE).shape[1::-1]
        if not Sketch.of(pixels).blank:
            follower = frames.read(index + 1) if index + 1 < len(frames) else None
            samples.append(resized(pixels, size))
            followers.append(None if follower is None else resized(follower, size))
    return samples, followers


def _repeat(samples: Sequence[Bytes]) -> bool:
    """Return whether samples show only a few different pictures."""
    distinct: list[Bytes] = []
    for grey in (Sketch.of(sample).grey for sample in samples):
        if all(cv2.norm(grey, other, cv2.NORM_INF) > _SAME for other in distinct):
            distinct.append(grey)
    return 3 * len(distinct) <= len(samples)


def _background(samples: Sequence[Bytes]) -> tuple[list[Plate], float | None]:
    if len(samples) < 3:
        return [], None
    groups = stretches(samples)
    plates = [Plate(group.median) for group in groups]
    views = [view for sample in samples if (view := compare(sample, plates))]
    if (
        2 * len(views) < len(samples)
        or np.median([np.mean(v.change > 16) for v in views]) > _UNSTEADY
    ):
        return [], None
    if (contrast := motion_examples.contrast_of(views)) is None:
        return plates, None
    palette = motion_examples.animal_palette(views, contrast)
    return [motion_examples.empty_plate(group, palette, contrast) for group in groups], contrast
