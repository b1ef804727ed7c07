"""Which frames a sequence has, and when each was taken."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.errors import InputError

# Keys further apart than this, on average, are time stamps rather than counters with holes.
_SPARSEST_COUNTER = 100
# A hole longer than this many frames is a pause in the recording: its frames are not listed.
_LONGEST_HOLE = 10_000
_MOST_FRAMES = 10**8  # of one recording


@dataclass(frozen=True, eq=False)
class Clock:
    """The frames of a sequence, including those in which nothing was found.

    Attributes:
        frames: (T,) frame keys, rising. They may start anywhere, have holes, or be time stamps.
        seconds: (T,) time of each frame, rising, or None when real time is unknown.
        start: The date and time at `seconds == 0`, when known.
        names: The file behind each frame, when there is one.
    """

    frames: Ints
    seconds: Floats | None = None
    start: datetime | None = None
    names: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if np.any(self.frames[1:] <= self.frames[:-1]):
            raise InputError("The frame numbers of a clock must rise.")
        if self.seconds is None:
            return
        wrong = np.flatnonzero(~(self.seconds[1:] > self.seconds[:-1]))
        if len(wrong):
            i = wrong[0]
            raise InputError(
                f"Time must rise with the frame number, but frame {self.frames[i]} is at "
                f"{self.seconds[i]:g} s and frame {self.frames[i + 1]} at "
                f"{self.seconds[i + 1]:g} s. Correct the times or leave them out."
            )

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def stamps(self) -> Floats | Ints:
        """(T,) the time of each frame in seconds, or in frames where real time is unknown."""
        return self.frames if self.seconds is None else self.seconds

    @classmethod
    def infer(cls, frames: Ints, seconds: Floats | None = None) -> Self:
        """Make the clock that best explains the frame keys of some rows, in any order.

        Holes in a frame counter are frames in which nothing was found, so they are listed too.
        `seconds` holds each row's time, NaN where unknown; frames without one are interpolated.
        """
        keys, first = np.unique(frames, return_index=True)
        listed = _with_holes(keys)
        if seconds is None or not len(keys):
            return cls(listed)
        known = np.isfinite(seconds[first])
        if not known.all():
            keys, first = np.unique(frames[np.isfinite(seconds)], return_index=True)
            first = np.flatnonzero(np.isfinite(seconds))[first]
            if len(keys) < 2:
                return cls(listed)
        return cls(listed, _extend(listed - keys[0], keys - keys[0], seconds[first]))

    def with_interval(self, interval: float, start: datetime | None = None) -> Self:
        """Return this clock with `interval` seconds per frame number, from 0 at the first frame.

        Keys that are time stamps count one interval per usual step.
        """
        if not (np.isfinite(interval) and interval > 0):
            raise InputError(f"The time between frames must be above zero, not {interval}.")
        steps = (self.frames - self.frames[:1]).astype(np.float64)
        if _are_stamps(self.frames):
            steps /= _usual(steps)
        return replace(self, seconds=steps * interval, start=start or self.start)

    def take(self, positions: Ints) -> Self:
        """Return the clock of the frames at some rising positions."""
        seconds = None if self.seconds is None else self.seconds[positions]
        names = self.names and tuple(self.names[i] for i in positions)
        return replace(self, frames=self.frames[positions], seconds=seconds, names=names)

    def index(self, frames: Ints) -> Ints:
        """Return the position in this clock of each frame key."""
        return np.searchsorted(self.frames, frames)

    def ticks(self) -> Floats:
        """Return (T,) time from the first frame, in units of the usual step between frames."""
        if len(self) < 2:
            return np.zeros(len(self))
        elapsed: Floats = (self.stamps - self.stamps[0]).astype(np.float64)
        return elapsed / _usual(elapsed)


def _usual(time: Floats | Ints) -> float:
    """Return the median step: the lower one of two, so that it is a step that happened."""
    steps = np.sort(time[1:] - time[:-1])
    return float(steps[(len(steps) - 1) // 2])


def _are_stamps(keys: Ints) -> bool:
    """Return whether keys are times, rather than the numbers of a few frames of a long video."""
    if len(keys) < 2 or (step := _usual(keys - keys[0])) <= _SPARSEST_COUNTER:
        return False
    jittery = step > _SPARSEST_COUNTER * np.gcd.reduce(np.diff(keys))
    return bool(keys[0] > _MOST_FRAMES or (jittery and step > _LONGEST_HOLE))


def _with_holes(keys: Ints) -> Ints:
    if len(keys) < 2:
        return keys
    steps = keys[1:] - keys[:-1]
    # Three keys with a common step may be chance; more are every n-th frame of a video.
    stride = int(np.gcd.reduce(steps)) if len(keys) > 3 else 1
    if _usual((keys - keys[0]).astype(np.float64)) > _SPARSEST_COUNTER * stride:
        return keys
    counts = np.where(steps // stride > _LONGEST_HOLE, 1, steps // stride)
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.append(np.repeat(keys[:-1], counts) + within * stride, keys[-1])


def _extend(at: Ints, keys: Ints, values: Floats) -> Floats:
    """Interpolate `values`, and carry their mean slope on past both ends."""
    inside: Floats = np.interp(at, keys, values)
    if len(keys) < 2:
        return inside
    beyond: Ints = at - np.clip(at, keys[0], keys[-1])
    return inside + beyond * float((values[-1] - values[0]) / (keys[-1] - keys[0]))
