"""One picture file: its pixels, upright, and the time at which it was taken."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from phenomot.data.arrays import Bytes
from phenomot.media.frames import UnreadableError, to_rgb

# Pillow's readers raise all of these on damaged files.
_FAULTS = (OSError, SyntaxError, ValueError, TypeError, EOFError, Image.DecompressionBombError)
_PLAIN_MODES = ("RGB", "L", "I", "F", "I;16", "I;16L", "I;16B", "I;16N")


def read_image(path: str | Path) -> Bytes:
    """Return a picture as (H, W, 3) RGB, turned upright as its EXIF tag says."""
    return to_rgb(read_values(path))


def read_values(path: str | Path) -> NDArray[Any]:
    """Return an upright picture at its own depth: (H, W) or (H, W, 3) RGB."""
    with reading(path), Image.open(path) as image:
        return values_of(image, Path(path))


@contextmanager
def reading(place: object) -> Iterator[None]:
    """Turn a decoder's complaint into an error that names the picture."""
    try:
        yield
    except UnidentifiedImageError as error:
        raise UnreadableError(f"{place}: this is damaged, or is not a picture.") from error
    except _FAULTS as error:
        reason = getattr(error, "strerror", None) or error
        raise UnreadableError(f"{place}: this picture cannot be read ({reason}).") from error


def values_of(image: Image.Image, path: Path) -> NDArray[Any]:
    """Return the upright values of the page that an open picture is at."""
    if image.mode in ("RGB", "RGBA") and ";16" in str(getattr(image, "tile", "")):
        return _deep_colour(path, image.tell())
    ImageOps.exif_transpose(image, in_place=True)
    if image.has_transparency_data and not image.mode.startswith("I"):
        # What lies under clear pixels is arbitrary, and no viewer shows it.
        black = Image.new("RGBA", image.size, "black")
        image = Image.alpha_composite(black, image.convert("RGBA"))
    values = np.asarray(image if image.mode in _PLAIN_MODES else image.convert("RGB"))
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _deep_colour(path: Path, page: int) -> NDArray[Any]:
    """Read 16-bit colour, of which Pillow keeps only the high byte."""
    import cv2

    content = np.memmap(path, np.uint8, "r")
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR
    _, pages = cv2.imdecodemulti(content, flags, range=(page, page + 1))
    if not pages:
        raise ValueError("its data is damaged")
    return pages[0][..., ::-1]


def taken_at(path: Path) -> str | None:
    """Return the moment at which a photo was taken, as EXIF spells it, if it says so."""
    with reading(path), Image.open(path) as image:
        # Pillow would decode a whole PNG in search of a tag that is almost never there.
        if image.format == "PNG" and "exif" not in image.info:
            return None
        tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
    moment, fraction, zone = (
        str(tags.get(tag, "")).strip("\0 :")
        for tag in (
            ExifTags.Base.DateTimeOriginal,
            ExifTags.Base.SubsecTimeOriginal,
            ExifTags.Base.OffsetTimeOriginal,
        )
    )
    return f"{moment}.{fraction or 0}{zone}" if moment else None
