"""Open the frames at a path, or those that a table of detections describes."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenomot.data import Clock, Detections
from phenomot.data.arrays import Bytes, Ints
from phenomot.data.dates import DATES_IN_NAME
from phenomot.data.series import WHOLE, series_in
from phenomot.data.suffixes import IMAGES
from phenomot.errors import InputError
from phenomot.media.finding import FRAME_FOLDERS, photos_in
from phenomot.media.frames import Frames, UnreadableError

_MOST_OF_IT = 0.6


def open_frames(path: str | Path, date_order: str | None = None, part: str | None = None) -> Frames:
    """Open a video, a TIFF stack, one photo, or a folder that holds photos (or `images/`).

    `date_order` is "dmy", "mdy" or "ymd", for file names in which the date is unclear. `part` is
    the series to open in a folder of several, as `find` names it.
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder.")
    if path.is_file() and path.suffix.lower() not in IMAGES:
        from phenomot.media.video import Video

        return Video(path)
    from phenomot.media.dating import clock_of_photos
    from phenomot.media.photos import Photos, Stack, is_stack

    if path.is_file():
        if is_stack(path):
            return Stack(path)
        return Photos(path.parent, Clock(np.array([1]), names=(path.name,)))
    for folder in (path, *(path / name for name in FRAME_FOLDERS)):
        if folder.is_dir() and (names := photos_in(folder)):
            if part != WHOLE and len(series := series_in(names)) > 1:
                if part not in series:
                    raise InputError(
                        f"{folder}: holds several series. Choose from: {', '.join(series)}."
                    )
                names = series[part]
            return Photos(folder, clock_of_photos(folder, names, date_order))
    raise InputError(f"{path}: holds no photos ({', '.join(IMAGES)}).")


def frames_of(table: Detections, path: str | Path | None = None) -> Frames | None:
    """Return the frames of a table, by position in the table's own clock; None if it has none.

    They come from `path`, or else from `facts.media`. Photos are matched by name, or by the
    number in their names. Otherwise frames count from 1, or from 0 if the table has a frame 0.
    """
    if not (place := path or table.facts.media):
        return None
    clock, place = table.clock, Path(place)
    if clock.names and place.is_dir() and any((place / name).is_file() for name in clock.names):
        from phenomot.media.photos import Photos

        return Photos(place, clock)
    frames = open_frames(place)
    return _Aligned(frames, clock, _positions(clock.frames, frames))


def timed_clock(table: Detections) -> Clock:
    """Return a table's clock with the real time of its video or photos, if they plainly have it."""
    clock = table.clock
    try:
        frames = open_frames(table.facts.media or "")
    except InputError:
        return clock
    with frames:
        theirs, at = frames.clock, _positions(clock.frames, frames)
    if clock.names and theirs.names:
        places = {name: i for i, name in enumerate(theirs.names)}
        at = np.array([places.get(name, -1) for name in clock.names])
    if theirs.seconds is None or not len(at) or (np.diff(at, prepend=-1) <= 0).any():
        return clock
    # Rows that end halfway through a video may count only every second frame.
    if not theirs.names and at[-1] < _MOST_OF_IT * len(theirs):
        return clock
    return replace(clock, seconds=theirs.seconds[at], start=theirs.start)


def _positions(keys: Ints, frames: Frames) -> Ints:
    """Return (T,) the position among `frames` of each frame key; -1 where there is none."""
    digits = [re.findall("[0-9]+", Path(name).stem) for name in frames.clock.names or ()]
    numbered = {int(found[-1]): i for i, found in enumerate(digits) if found}
    dated = any(
        pattern.search(name) for name in (frames.clock.names or ())[:1] for pattern in DATES_IN_NAME
    )
    if not dated and len(numbered) == len(frames) and all(key in numbered for key in keys.tolist()):
        return np.array([numbered[key] for key in keys.tolist()], np.int64)
    positions = keys - (0 if len(keys) and keys[0] == 0 else 1)
    return np.where((positions >= 0) & (positions < len(frames)), positions, -1)


class _Aligned(Frames):
    """Some frames, on another clock."""

    def __init__(self, frames: Frames, clock: Clock, positions: Ints) -> None:
        super().__init__(frames.path, clock)
        self._frames = frames
        self._positions = positions

    def values(self, index: int) -> NDArray[Any]:
        if self._positions[index] < 0:
            raise UnreadableError(f"{self.path}: it has no frame {self.clock.frames[index]}.")
        return self._frames.values(int(self._positions[index]))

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
