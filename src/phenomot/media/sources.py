"""Find and open the frames at a path, or those that a table of detections describes.

Pillow, tifffile and PyAV are imported when a file needs them, which detections alone never do.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from phenomot.data import Clock, Detections
from phenomot.data.arrays import Ints
from phenomot.data.suffixes import IMAGES
from phenomot.discovery import filenames, photos, series
from phenomot.discovery.dates import DATES_IN_NAME
from phenomot.discovery.photos import Recording as Recording
from phenomot.discovery.syntax import ANYTHING
from phenomot.errors import InputError
from phenomot.media.frames import Frames, Selection

_MOST_OF_IT = 0.6


def find(
    path: str | Path,
    name_pattern: str | None = None,
    *,
    whole: bool = False,
    skip: Callable[[Path], bool] = lambda _: False,
) -> list[Recording]:
    """Return the recordings at or under a path, but for the files and folders to `skip`.

    With `whole`, a folder's photos are one recording, whatever their names show.
    """
    return photos.Finder(_is_stack, name_pattern, whole, skip).find(Path(path))


def open_frames(
    path: str | Path,
    date_order: str | None = None,
    part: str | None = None,
    name_pattern: str | None = None,
) -> Frames:
    """Open a video, a GIF, a TIFF stack, one photo, or a folder that holds photos (or `images/`).

    Args:
        date_order: "dmy", "mdy" or "ymd", for file names in which the date is unclear.
        part: The series to open in a folder of several, as `find` names it.
        name_pattern: How the photos are named, such as "{sequence}_day{time}".
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder.")
    if path.is_file() and path.suffix.lower() not in (*IMAGES, ".gif"):
        from phenomot.media.video import Video

        return Video(path)
    from phenomot.media.exif import clock_of_photos
    from phenomot.media.images import Photos

    if path.is_file():
        if _is_stack(path):
            from phenomot.media.stacks import open_stack

            return open_stack(path)
        return Photos(path.parent, Clock(np.array([1]), names=(path.name,)))
    folder, names = _series_at(path, part, name_pattern)
    pattern = name_pattern or (ANYTHING if part == series.WHOLE else None)
    return Photos(folder, clock_of_photos(folder, names, date_order, pattern))


def frame_size(path: Path) -> tuple[int, int] | None:
    """Return the (width, height) of a video's or folder's first frame, if it can be read."""
    first = path if path.is_file() else next((path / n for n in photos.photos_in(path)), path)
    try:
        with open_frames(first) as frames:
            return frames.size
    except InputError:
        return None


def _is_stack(path: Path) -> bool:
    from phenomot.media.stacks import is_stack

    return is_stack(path)


def _series_at(path: Path, part: str | None, pattern: str | None) -> tuple[Path, list[str]]:
    """Return the folder that holds the photos of one series, and their names."""
    for folder in (path, *filenames.photo_folders(path)):
        if not (listed := photos.photo_series(folder, pattern, part == series.WHOLE)):
            continue
        if not (subjects := series.subjects_in(listed)):
            raise photos.misfit(folder, pattern, listed[series.OTHERS][0])
        if part in subjects:
            return folder, subjects[part]
        if len(subjects) > 1:
            raise InputError(f"{folder}: holds several series. Choose from: {', '.join(subjects)}.")
        photos.warn_of_strays(folder, listed)
        return folder, next(iter(subjects.values()))
    raise InputError(f"{path}: holds no photos ({', '.join(IMAGES)}).")


def _described(path: Path, clock: Clock) -> Frames:
    """Open frames that detections go with, which shows them to be of one subject."""
    if not path.is_dir():
        return open_frames(path)
    from phenomot.media.exif import clock_of_photos
    from phenomot.media.images import Photos

    folder, names = path, list(clock.names or ())
    if not names or not all((path / name).is_file() for name in names):
        folder, names = _series_at(path, None, None)
    return Photos(folder, clock_of_photos(folder, names, None, ANYTHING))


def frames_of(table: Detections, path: str | Path | None = None) -> Frames | None:
    """Return the frames of a table, by position in the table's own clock; None if it has none.

    They come from `path`, or else from `facts.media`. Photos are matched by name, or by the
    number in their names. Otherwise frames count from 1, or from 0 if the table has a frame 0.
    """
    if not (place := path or table.facts.media):
        return None
    clock, place = table.clock, Path(place)
    if clock.names and place.is_dir() and any((place / name).is_file() for name in clock.names):
        from phenomot.media.images import Photos

        return Photos(place, clock)
    frames = _described(place, clock)
    return Selection(frames, clock, _positions(clock.frames, frames))


def timed_clock(table: Detections) -> Clock:
    """Return a table's clock with the real time of its video or photos, if they plainly have it."""
    clock = table.clock
    if not table.facts.media:
        return clock
    try:
        frames = _described(Path(table.facts.media), clock)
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
    numbered = {int(numbers[-1]): i for i, numbers in enumerate(digits) if numbers}
    dated = any(
        pattern.search(name) for name in (frames.clock.names or ())[:1] for pattern in DATES_IN_NAME
    )
    if not dated and len(numbered) == len(frames) and all(key in numbered for key in keys.tolist()):
        return np.array([numbered[key] for key in keys.tolist()], np.int64)
    positions = keys - (0 if len(keys) and keys[0] == 0 else 1)
    return np.where((positions >= 0) & (positions < len(frames)), positions, -1)
