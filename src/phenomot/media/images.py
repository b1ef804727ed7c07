"""Pictures through Pillow: one file, or a folder of photos."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from phenomot.data.arrays import Bytes
from phenomot.data.clock import Clock
from phenomot.errors import InputError, PhenomotError, PhenomotWarning
from phenomot.media.frames import MAX_PIXELS, SIZE_SLACK, Frames, UnreadableError, stamp_of, to_rgb

#: Pillow's readers raise all of these on damaged files.
FAULTS = (OSError, SyntaxError, ValueError, TypeError, EOFError)
_PLAIN_MODES = ("RGB", "L", "I", "F", "I;16", "I;16L", "I;16B", "I;16N")


def read_image(path: str | Path) -> Bytes:
    """Return a picture as (H, W, 3) RGB, turned upright as its EXIF tag says."""
    return to_rgb(read_values(path))


def read_values(path: str | Path) -> NDArray[Any]:
    """Return an upright picture at its own depth: (H, W) or (H, W, 3) RGB."""
    with opened(path) as image:
        return values_of(image, Path(path))


@contextmanager
def reading(place: object) -> Iterator[None]:
    """Turn a decoder's complaint into an error that names the picture."""
    try:
        yield
    except PhenomotError:
        raise
    except UnidentifiedImageError as error:
        raise UnreadableError(f"{place}: this is damaged, or is not a picture.") from error
    except FAULTS as error:
        reason = getattr(error, "strerror", None) or error
        raise UnreadableError(f"{place}: this picture cannot be read ({reason}).") from error


@contextmanager
def opened(path: str | Path) -> Iterator[Image.Image]:
    """Open a picture that is within the pixel limit, without decoding it yet."""
    # Given a path, Pillow maps an uncompressed TIFF into memory, and scrambles one that is turned.
    with reading(path), Path(path).open("rb") as file:
        try:
            with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                image = Image.open(file)
        except Image.DecompressionBombError:
            raise too_large(path) from None
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large(path)
            yield image


def too_large(path: str | Path) -> InputError:
    """Return the error for a picture past the pixel limit."""
    return InputError(
        f"{path}: has more pixels than the limit of {MAX_PIXELS:,}. "
        "Scale it down, or cut it into tiles."
    )


def displayed(photo: Path) -> tuple[tuple[int, int], int]:
    """Return the (width, height) at which a photo is displayed, and its EXIF orientation."""
    with opened(photo) as image:
        # Asking a PNG for EXIF that is not in its header would decode it. A TIFF's size is turned.
        turn = image.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in image.info else 1
        width, height = image.size
    return (height, width) if turn in (5, 6, 7, 8) else (width, height), turn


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


class Photos(Frames):
    """The photos that `clock.names` lists in a folder.

    One that is a few pixels off the first one's size is padded or cut at its right and bottom.
    """

    def __init__(self, folder: Path, clock: Clock) -> None:
        super().__init__(folder, clock)
        self._names = clock.names or ()
        self._warned = False

    def values(self, index: int) -> NDArray[Any]:
        return read_values(self.path / self._names[index])

    def stamp(self, index: int) -> str:
        return stamp_of(self.path / self._names[index])

    def _fitted(self, pixels: Bytes) -> Bytes:
        width, height = self.size
        lack = height - pixels.shape[0], width - pixels.shape[1]
        if lack == (0, 0):
            return pixels
        if max(map(abs, lack)) <= SIZE_SLACK:
            padding = (0, max(lack[0], 0)), (0, max(lack[1], 0)), (0, 0)
            return np.pad(pixels[:height, :width], padding, "edge")
        if not self._warned:
            self._warned = True
            warnings.warn(
                f"{self.path}: the photos differ in size ({width}x{height} and {pixels.shape[1]}x"
                f"{pixels.shape[0]}). Sizes in pixels compare only if their scale is the same.",
                PhenomotWarning,
                stacklevel=2,
            )
        return pixels
