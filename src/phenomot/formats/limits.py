"""Limits set well above real use, so that a damaged file is refused before it fills memory."""

from pathlib import Path

from phenomot.errors import InputError
from phenomot.media.frames import MAX_PIXELS

FILE_BYTES = 4 * 2**30
ROWS = 50_000_000
COLUMNS = 20_000
ATTRIBUTES = 1000
FRAMES = 20_000_000
BOXES_PER_FRAME = 100_000
IMAGE_PIXELS = MAX_PIXELS
NESTING = 200  # The JSON parser has this limit built in.
FOLDER_DEPTH = 16


def check(where: object, count: int, limit: int, what: str, remedy: str) -> None:
    """Refuse a count past its limit."""
    if count > limit:
        raise InputError(f"{where}: {count:,} {what}, and the limit is {limit:,}. {remedy}")


def check_rows(where: object, count: int) -> None:
    """Refuse too many rows."""
    check(where, count, ROWS, "rows", "Split the recording into parts.")


def check_size(where: object, width: int, height: int) -> None:
    """Refuse a frame size that is impossible or too large."""
    if width < 1 or height < 1:
        raise InputError(f"{where}: a frame cannot be {width}x{height} pixels. Correct the size.")
    check(where, width * height, IMAGE_PIXELS, "pixels in a frame", "Cut it into tiles.")


def read_bytes(path: Path) -> bytes:
    """Return the content of a file that is within the limit."""
    check(path, path.stat().st_size, FILE_BYTES, "bytes", "Split the recording into parts.")
    return path.read_bytes()
