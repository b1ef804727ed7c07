"""Limits set well above real use, so that a damaged file is refused before it fills memory."""

import warnings
from pathlib import Path

import numpy as np

from phenomot.data import Clock
from phenomot.data.arrays import Ints
from phenomot.errors import InputError, PhenomotWarning
from phenomot.media.frames import MAX_PIXELS

FILE_BYTES = 4 * 2**30
ROWS = 50_000_000
COLUMNS = 20_000
ATTRIBUTES = 1000
FRAMES = 20_000_000
# Frames that a file merely states are listed up to this many, and more for each with rows.
EMPTY_FRAMES, EMPTY_PER_FILLED = 500_000, 20
BOXES_PER_FRAME = 100_000
NESTING = 200  # The JSON parser has this limit built in.
FOLDER_DEPTH = 16


def check(where: object, count: int, limit: int, what: str, remedy: str) -> None:
    """Refuse a count past its limit."""
    if count > limit:
        raise InputError(f"{where}: {count:,} {what}, and the limit is {limit:,}. {remedy}")


def listed_frames(where: object, stated: range, filled: Ints, remedy: str) -> Ints:
    """Return the frames of a recording that states its length, in memory that goes by its rows.

    Of a long one that is nearly empty, only the ends and the stretches with rows are listed.

    Args:
        filled: The frames that have rows, in any order.
    """
    check(where, len(stated), FRAMES, "frames", remedy)
    filled = np.unique(filled)
    if len(stated) <= EMPTY_FRAMES + EMPTY_PER_FILLED * len(filled):
        return np.union1d(np.arange(stated.start, stated.stop, stated.step), filled)
    message = (
        f"{where}: states {len(stated):,} frames, and only {len(filled):,} have rows. Long empty "
        f"stretches get no rows in the timeline. If the length is wrong: {remedy}"
    )
    warnings.warn(message, PhenomotWarning, stacklevel=2)
    return np.union1d(Clock.infer(filled).frames, [stated[0], stated[-1]])


def check_rows(where: object, count: int) -> None:
    """Refuse too many rows."""
    check(where, count, ROWS, "rows", "Split the recording into parts.")


def check_size(where: object, width: int, height: int) -> None:
    """Refuse a frame size that is impossible or too large."""
    if width < 1 or height < 1:
        raise InputError(f"{where}: a frame cannot be {width}x{height} pixels. Correct the size.")
    check(where, width * height, MAX_PIXELS, "pixels in a frame", "Cut it into tiles.")


def read_bytes(path: Path) -> bytes:
    """Return the content of a file that is within the limit."""
    check(path, path.stat().st_size, FILE_BYTES, "bytes", "Split the recording into parts.")
    return path.read_bytes()
