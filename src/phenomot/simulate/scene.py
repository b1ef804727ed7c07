"""What all simulated scenes have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from phenomot.data import Clock, Detections
from phenomot.data.arrays import Bytes, Ints
from phenomot.errors import InputError
from phenomot.simulate.detector import Detector

# Each use of chance has its own stream, so that another detector or drawing changes no truth.
WORLD, DETECTOR, PAINT = range(3)


@dataclass(frozen=True, eq=False, repr=False)
class Scene(ABC):
    """A simulated sequence.

    Attributes:
        objects: All that a detector may find. Rows without a track are not to be counted.
        known: One row per true object, with the values that its traits should have.
        detector: Makes `detections`.
        seed: The same seed and settings give the same scene.
    """

    subject: ClassVar[str]

    objects: Detections
    known: pl.DataFrame
    detector: Detector
    seed: int

    def __len__(self) -> int:
        return len(self.objects.clock)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.known)} {self.subject}, {len(self)} frames)"

    @cached_property
    def truth(self) -> Detections:
        """The visible part of every object, with its identity."""
        return self.objects.tracked()

    @property
    def detections(self) -> Detections:
        """What the detector found: no identities, and shuffled within each frame."""
        return self._detected[0]

    @property
    def origins(self) -> Ints:
        """(N,) the true track behind each detection; -1 for a false one."""
        return self._detected[1]

    @property
    def size(self) -> tuple[int, int]:
        """(width, height) of the frames, in pixels."""
        assert self.objects.facts.size is not None
        return self.objects.facts.size

    @abstractmethod
    def draw(self, index: int) -> Bytes:
        """Return the (H, W, 3) RGB frame at a position in the clock, counted from 0."""

    def frames(self) -> Iterator[Bytes]:
        """Draw each frame in turn."""
        return map(self.draw, range(len(self)))

    @cached_property
    def _detected(self) -> tuple[Detections, Ints]:
        return self.detector.detect(self.objects, chance(self.seed, DETECTOR))


def chance(seed: int, *stream: int) -> np.random.Generator:
    """Return one of the independent random streams of a seed."""
    return np.random.default_rng([seed, *stream])


def steady_clock(frames: int, interval: float) -> Clock:
    """Return a clock of frames numbered from 1, `interval` seconds apart."""
    return Clock(np.arange(1, frames + 1)).with_interval(interval)


def require_positive(**settings: float) -> None:
    """Refuse settings that are zero, negative or NaN."""
    for name, value in settings.items():
        if not value > 0:
            raise InputError(f"{name} must be above zero, not {value}.")
