"""MOTChallenge's sequence folder around a file of detections: seqinfo.ini, frames and size."""

import configparser
import math
from pathlib import Path

import numpy as np

from phenomot.data import Clock, Detections
from phenomot.data.arrays import Ints
from phenomot.data.suffixes import IMAGES, VIDEOS
from phenomot.discovery.dates import counter_in
from phenomot.discovery.filenames import base_name, files_in, photo_folders
from phenomot.discovery.pairing import video_beside
from phenomot.errors import InputError
from phenomot.formats import limits
from phenomot.formats.plain_text import read_text


def home_of(path: Path) -> Path | None:
    """Return the sequence folder that a file such as det/det.txt belongs to."""
    path = path.absolute()
    if path.parent.name in ("det", "gt"):
        return (
            path.parent.parent
            if path.stem in ("det", "gt") or _has_info(path.parent.parent)
            else None
        )
    return path.parent if path.stem in ("det", "gt") and _has_info(path.parent) else None


def seqinfo_of(path: Path) -> Path | None:
    """Return the seqinfo.ini that describes a file of detections."""
    home = home_of(path)
    return home / "seqinfo.ini" if home and _has_info(home) else None


def with_surroundings(table: Detections, path: Path, part: str | None) -> Detections:
    """Return a table with the clock, frame size and pictures of its sequence folder."""
    home, media = home_of(path), media_of(path, part)
    if media and table.facts.media is None:
        table = table.with_facts(media=str(media))
    if home is None or table.clock.names:
        return table
    info = _read_seqinfo(home / "seqinfo.ini") if _has_info(home) else {}
    length, rate, width, height = (
        _positive(info, key, home) for key in ("seqLength", "frameRate", "imWidth", "imHeight")
    )
    photos = tuple(photo.name for photo in files_in(media, IMAGES)) if media else ()
    frames = _frames(table, int(length or len(photos)), home)
    if (
        (numbers := counter_in(photos)) is not None
        and np.isin(table.frames, numbers).all()
        and length in (None, len(numbers))
    ):
        frames = numbers
    if table.clock.seconds is None:
        clock = Clock(frames, names=photos if len(photos) == len(frames) > 0 else None)
        table = table.with_clock(clock.with_interval(_interval(rate)) if rate else clock)
    return table.with_facts(
        size=(int(width), int(height)) if width and height else table.facts.size
    )


def media_of(path: Path, part: str | None) -> Path | None:
    """Return the folder of photos, or the video, that a file of detections describes."""
    home = home_of(path)
    if home is None:
        return video_beside(path.parent / base_name(part) if part else path)
    named = _read_seqinfo(home / "seqinfo.ini").get("imdir") if _has_info(home) else None
    folders = [*([home / Path(named).name] if named else []), *photo_folders(home)]
    videos = files_in(home, VIDEOS)
    return next(
        (f for f in folders if files_in(f, IMAGES)), videos[0] if len(videos) == 1 else None
    )


def _has_info(folder: Path) -> bool:
    return (folder / "seqinfo.ini").is_file()


def _frames(table: Detections, length: int, home: Path) -> Ints:
    """Return `length` frames from 1, or from 0, unless the rows count in another way."""
    own = table.clock.frames
    if len(own) and not (length and 0 <= own[0] <= length):
        return own
    first = 0 if len(own) and own[0] == 0 else 1
    stated = range(first, first + length)
    listed = limits.listed_frames(home / "seqinfo.ini", stated, table.frames, "Correct seqLength.")
    return np.union1d(listed, own)


def _interval(rate: float) -> float:
    """Return the seconds between frames: a whole number, if that explains the rate."""
    whole = round(1 / rate)
    return float(whole) if math.isclose(whole * rate, 1, rel_tol=1e-5) else 1 / rate


def _read_seqinfo(path: Path) -> dict[str, str]:
    parser = configparser.ConfigParser(
        interpolation=None, strict=False, inline_comment_prefixes=(";", "#")
    )
    lines = (line.strip() for line in read_text(path).splitlines())
    try:
        parser.read_file(["[Sequence]", *lines])
    except configparser.ParsingError as error:
        line = error.errors[0][0] - 1
        raise InputError(f"{path}, line {line}: this is not a setting. Write key=value.") from error
    return {
        key: value.strip("\"'") for section in parser.values() for key, value in section.items()
    }


def _positive(info: dict[str, str], key: str, home: Path) -> float | None:
    """Return a setting of seqinfo.ini; None if it is absent, or 0 or -1 for unknown."""
    text = info.get(key.lower()) or "0"
    top, _, bottom = text.replace(",", ".").partition("/")
    try:
        value = float(top) / float(bottom or 1)
    except (ValueError, ZeroDivisionError):
        value = math.nan
    if not math.isfinite(value) or (key != "frameRate" and not value.is_integer()):
        raise InputError(f"{home / 'seqinfo.ini'}: {key} is '{text}'. Write a plain number there.")
    return value if value > 0 else None
