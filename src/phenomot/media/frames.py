"""What every source of frames offers, whatever file lies behind it."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from phenomot.data.arrays import Bytes, Ints
from phenomot.data.clock import Clock
from phenomot.errors import InputError, PhenomotWarning
from phenomot.media.pictures import Picture

# After this many warnings, more would only bury the rest of the output.
_MOST_NAMED = 20
#: The limit for one frame, which keeps a damaged file from filling memory.
MAX_PIXELS = 175_000_000
#: Crops of one view often differ by a pixel or two; more than this is another view.
SIZE_SLACK = 4


class UnreadableError(InputError):
    """One frame is damaged. The others may be sound."""


class Frames(ABC):
    """The frames of one sequence, by position in its clock. None is kept in memory.

    One thread at a time may read. Reading forwards is quickest.

    Attributes:
        path: The video, stack or folder.
        clock: Frame numbers, real times where known, and the names of photos.
        skipped: Why each frame that could not be read so far was skipped, by position.
        origin: (x, y) of the frames' top-left pixel in the whole recording's frames.
        pixel_aspect: A pixel's width over its height. Frames are not resampled to square pixels.
        mm_per_pixel: A pixel's height, if the file states it.
    """

    origin = (0, 0)
    pixel_aspect = 1.0
    mm_per_pixel: float | None = None

    def __init__(self, path: Path, clock: Clock) -> None:
        self.path = path
        self.clock = clock
        self.skipped: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self.clock)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def values(self, index: int) -> NDArray[Any]:
        """Return an upright frame at its own depth: (H, W) or (H, W, 3) RGB.

        Raises:
            UnreadableError: The frame is damaged.
        """

    @abstractmethod
    def stamp(self, index: int) -> str:
        """Return a text that stays the same for as long as the frame's file does."""

    def close(self) -> None:  # noqa: B027
        """Let go of open files. Reading opens them again."""

    def read(self, index: int) -> Bytes | None:
        """Return a frame as (H, W, 3) RGB, or None, with a warning, if it is damaged."""
        if not 0 <= index < len(self):
            raise IndexError(f"{self.path} has {len(self)} frames, so none at position {index}.")
        try:
            return self.picture(index).pixels
        except UnreadableError as error:
            self.skip(index, str(error))
            return None

    def picture(self, index: int) -> Picture:
        """Return a frame before any conversion that may be spared. Raises as `values` does."""
        values = self.values(index)
        stretch = None if values.dtype == np.uint8 else self.stretch
        return Picture.of(self._fitted(to_rgb(values, stretch)))

    @property
    def entry_points(self) -> Ints:
        """The positions from which a `twin` reads on without decoding what comes before."""
        return np.zeros(0, np.int64)

    def twin(self) -> Self:
        """Return the same frames for another thread or machine, if they have `entry_points`."""
        return copy(self)

    def stream(self, indices: Iterable[int] | None = None) -> Iterator[tuple[int, Bytes]]:
        """Yield the position and (H, W, 3) RGB pixels of all sound frames, or of some."""
        for index in range(len(self)) if indices is None else indices:
            if (pixels := self.read(int(index))) is not None:
                yield int(index), pixels

    def section(
        self,
        first: int | None = None,
        last: int | None = None,
        crop: tuple[int, int, int, int] | None = None,
    ) -> "Frames":
        """Return the frames numbered `first` to `last`, both included, cut to a rectangle.

        They keep their numbers and times. None leaves an end, or the picture, as it is. `crop` is
        x, y, width and height in pixels; add `origin` to a position to undo it.
        """
        numbers = self.clock.frames
        low, high = int(numbers[0]), int(numbers[-1])
        first, last = low if first is None else first, high if last is None else last
        positions = np.flatnonzero((numbers >= first) & (numbers <= last))
        if first < low or last > high or not len(positions):
            raise InputError(
                f"{self.path}: --frames {first}:{last} is not a span of its frames, which are "
                f"numbered {low} to {high}. Give FIRST:LAST within those."
            )
        if crop:
            (x, y, width, height), (across, down) = crop, self.size
            if not (0 <= x < x + width <= across and 0 <= y < y + height <= down):
                raise InputError(
                    f"{self.path}: --crop {x},{y},{width},{height} does not lie inside its "
                    f"{across}x{down} frames. Give the left, top, width and height in pixels."
                )
        whole = len(positions) == len(self) and not crop
        return self if whole else _Section(self, positions, crop)

    def take(self, positions: Ints) -> "Frames":
        """Return the frames at some rising positions, with their numbers and times."""
        return _Section(self, positions, None)

    def spread(self, count: int) -> Ints:
        """Return up to `count` positions, evenly spread from the first frame to the last."""
        return evenly(len(self), count)

    def landmarks(self, count: int) -> Ints:
        """Return up to `count` spread positions that are quick to read.

        They seldom change as a series grows, so what is learned from them can be kept.
        """
        grain = 1 << max(len(self).bit_length() - 3, 0)
        return evenly(len(self) // grain * grain, count)

    def name_of(self, index: int) -> str | None:
        """Return the name of a frame's own file, if it has one."""
        return self.clock.names[index] if self.clock.names else None

    @cached_property
    def signature(self) -> str:
        """A text that changes when frames whose files are unchanged would be read differently."""
        deep = self._first[1] != np.uint8
        return f"{self.size}{self.stretch if deep else ''}"

    @property
    def size(self) -> tuple[int, int]:
        """(width, height) of the first sound frame."""
        return self._first[0]

    @cached_property
    def _first(self) -> tuple[tuple[int, int], np.dtype[Any]]:
        for values in self._sound(range(len(self))):
            return (values.shape[1], values.shape[0]), values.dtype
        raise InputError(f"{self.path}: no frame can be read. Check that the files are whole.")

    @cached_property
    def stretch(self) -> tuple[float, float]:
        """The values shown as black and white, the same for all frames deeper than 8 bits."""
        # These positions stay the same when the series grows, and so then does the stretch.
        positions = [0, *(4**n for n in range(8) if 4**n < len(self))]
        ranges = [value_range(v) for v in self._sound(positions) if v.dtype != np.uint8]
        lows, highs = zip(*ranges or [(0.0, 65535.0)], strict=True)
        return min(lows), max(highs)

    def _sound(self, indices: Iterable[int]) -> Iterator[NDArray[Any]]:
        for index in indices:
            try:
                yield self.values(index)
            except UnreadableError:
                continue

    def _fitted(self, pixels: Bytes) -> Bytes:
        return pixels

    def skip(self, index: int, reason: str) -> None:
        """Note, and warn once, that a frame cannot be read."""
        if index in self.skipped:
            return
        self.skipped[index] = reason
        if len(self.skipped) <= _MOST_NAMED:
            more = " Further ones are skipped unnamed." if len(self.skipped) == _MOST_NAMED else ""
            warnings.warn(f"{reason} The frame is skipped.{more}", PhenomotWarning, stacklevel=3)


class Selection(Frames):
    """Some frames, on another clock. `positions` (T,) is -1 where there is no such frame."""

    def __init__(self, frames: Frames, clock: Clock, positions: Ints) -> None:
        super().__init__(frames.path, clock)
        self._frames = frames
        self._positions = positions
        self.pixel_aspect, self.mm_per_pixel = frames.pixel_aspect, frames.mm_per_pixel

    def values(self, index: int) -> NDArray[Any]:
        return self._frames.values(self._position(index))

    def picture(self, index: int) -> Picture:
        if len(self._frames.entry_points):  # a video, whose frames need no fitting
            return self._frames.picture(self._position(index))
        return super().picture(index)

    @property
    def entry_points(self) -> Ints:
        return np.flatnonzero(np.isin(self._positions, self._frames.entry_points))

    def twin(self) -> Self:
        other = copy(self)
        other._frames = self._frames.twin()
        return other

    def stamp(self, index: int) -> str:
        position = int(self._positions[index])
        return self._frames.stamp(position) if position >= 0 else ""

    def name_of(self, index: int) -> str | None:
        position = int(self._positions[index])
        return self._frames.name_of(position) if position >= 0 else None

    def landmarks(self, count: int) -> Ints:
        present = np.flatnonzero(self._positions >= 0)
        quick = np.flatnonzero(np.isin(self._positions, self._frames.landmarks(count)))
        return quick if len(quick) > 1 else present[:: 1 + len(present) // count]

    def close(self) -> None:
        self._frames.close()

    def _fitted(self, pixels: Bytes) -> Bytes:
        return self._frames._fitted(pixels)

    def _position(self, index: int) -> int:
        if self._positions[index] < 0:
            raise UnreadableError(f"{self.path}: it has no frame {self.clock.frames[index]}.")
        return int(self._positions[index])


class _Section(Selection):
    """A span and a rectangle of some frames, which look just as they do in the whole."""

    def __init__(
        self, frames: Frames, positions: Ints, crop: tuple[int, int, int, int] | None
    ) -> None:
        super().__init__(frames, frames.clock.take(positions), positions)
        self._crop = crop
        x, y = crop[:2] if crop else (0, 0)
        self.origin = frames.origin[0] + x, frames.origin[1] + y

    def values(self, index: int) -> NDArray[Any]:
        values = super().values(index)
        if self._crop is None:
            return values
        x, y, width, height = self._crop
        inside = values[y : y + height, x : x + width]
        lack = height - inside.shape[0], width - inside.shape[1]
        if max(lack) > SIZE_SLACK or not inside.size:
            number = self.clock.frames[index]
            raise UnreadableError(f"{self.path}, frame {number}: it is too small for the crop.")
        return np.pad(inside, [(0, lack[0]), (0, lack[1]), (0, 0)][: inside.ndim], "edge")

    def picture(self, index: int) -> Picture:
        return Frames.picture(self, index) if self._crop else super().picture(index)

    def landmarks(self, count: int) -> Ints:
        quick = np.flatnonzero(np.isin(self._positions, self._frames.landmarks(count)))
        return quick if 2 * len(quick) >= count else self.spread(count)

    @property
    def size(self) -> tuple[int, int]:
        return self._crop[2:] if self._crop else self._frames.size

    @cached_property
    def signature(self) -> str:
        return f"{self._frames.signature}{self._crop or ''}"

    @cached_property
    def stretch(self) -> tuple[float, float]:
        return self._frames.stretch

    def _fitted(self, pixels: Bytes) -> Bytes:
        return pixels if self._crop else super()._fitted(pixels)


def evenly(length: int, count: int) -> Ints:
    """Return up to `count` positions from 0 to `length` - 1, evenly spread."""
    return np.linspace(0, length - 1, min(count, length)).round().astype(np.int64)


def value_range(values: NDArray[Any]) -> tuple[float, float]:
    """Return the darkest and brightest value of a frame, leaving out stuck pixels."""
    finite = values[np.isfinite(values)]
    if not finite.size:
        return 0.0, 1.0
    low, high = np.quantile(finite, [1e-5, 1 - 1e-5], method="nearest")
    return float(low), float(high)


def to_rgb(values: NDArray[Any], stretch: tuple[float, float] | None = None) -> Bytes:
    """Return grey or RGB values as (H, W, 3) bytes. Deep ones need the range to show."""
    import cv2

    if values.dtype != np.uint8:
        low, high = stretch or value_range(values)
        shown = (values.astype(np.float32) - low) * (255 / ((high - low) or 1.0))
        values = np.nan_to_num(shown).clip(0, 255).round().astype(np.uint8)
    rgb = cv2.cvtColor(values, cv2.COLOR_GRAY2RGB) if values.ndim == 2 else values
    return np.require(rgb, np.uint8, ["C", "W"])


def stamp_of(file: Path) -> str:
    """Return a text that changes when a file does."""
    try:
        facts = file.stat()
    except OSError:
        return file.name
    return f"{file.name}:{facts.st_size}:{facts.st_mtime_ns}"
