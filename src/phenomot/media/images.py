"""Pictures through Pillow: one file, a folder of photos, a TIFF stack or an animated GIF."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, ImageSequence, UnidentifiedImageError

from phenomot.data.arrays import Bytes
from phenomot.data.clock import Clock
from phenomot.errors import InputError, PhenomotError, PhenomotWarning
from phenomot.media.frames import MAX_PIXELS, SIZE_SLACK, Frames, UnreadableError, stamp_of, to_rgb

# Pillow's readers raise all of these on damaged files.
_FAULTS = (OSError, SyntaxError, ValueError, TypeError, EOFError)
_PLAIN_MODES = ("RGB", "L", "I", "F", "I;16", "I;16L", "I;16B", "I;16N")
_IMAGEJ_SECONDS = {"ms": 0.001, "msec": 0.001, "min": 60.0, "h": 3600.0, "hour": 3600.0}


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
    except _FAULTS as error:
        reason = getattr(error, "strerror", None) or error
        raise UnreadableError(f"{place}: this picture cannot be read ({reason}).") from error


@contextmanager
def opened(path: str | Path) -> Iterator[Image.Image]:
    """Open a picture that is within the pixel limit, without decoding it yet."""
    with reading(path), _open(path) as image:
        yield image


def _open(path: str | Path) -> Image.Image:
    with suppress(Image.DecompressionBombError):
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path)
        if image.width * image.height <= MAX_PIXELS:
            return image
        image.close()
    raise InputError(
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


class Stack(Frames):
    """The pages of a TIFF file, or the frames of an animated GIF."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            path, _gif_clock(path) if path.suffix.lower() == ".gif" else _tiff_clock(path)
        )
        self._image: Image.Image | None = None

    def values(self, index: int) -> NDArray[Any]:
        with reading(f"{self.path}, page {index + 1}"):
            self._image = self._image or _open(self.path)
            self._image.seek(index)
            return values_of(self._image, self.path)

    def stamp(self, index: int) -> str:
        return f"{stamp_of(self.path)}:{index}"

    def close(self) -> None:
        if self._image:
            self._image.close()
            self._image = None


def _gif_clock(path: Path) -> Clock:
    """A frame without a delay is shown for as long as a viewer likes, so time is then unknown."""
    delays = []  # ms
    with opened(path) as image:
        image.load()
        try:
            for frame in ImageSequence.Iterator(image):
                frame.load()
                delays.append(frame.info.get("duration", 0))
        except _FAULTS:
            _warn_cut_off(path, len(delays))
    seconds = np.cumsum([0, *delays[:-1]]) / 1000 if all(delays[:-1]) else None
    return Clock(np.arange(1, len(delays) + 1), seconds)


def _tiff_clock(path: Path) -> Clock:
    """ImageJ's frame interval gives the pages real time."""
    with opened(path) as image:
        notes = str(image.getexif().get(ExifTags.Base.ImageDescription, ""))
        count = _count_pages(image, path)
    imagej = dict(re.findall(r"^(\w+)=(.*)$", notes, re.M)) if "ImageJ=" in notes else {}
    if "channels" in imagej or {"slices", "frames"} <= imagej.keys():
        raise InputError(
            f"{path}: this stack has several channels or slices per frame. Save it with one "
            "page per frame (in ImageJ: Z Project, or Stack to RGB)."
        )
    clock = Clock(np.arange(1, count + 1))
    if re.fullmatch(r"[\d.]*[1-9][\d.]*", interval := imagej.get("finterval", "")):
        unit = _IMAGEJ_SECONDS.get(imagej.get("tunit", ""), 1.0)
        clock = clock.with_interval(float(interval) * unit)
    return clock


def _count_pages(image: Image.Image, path: Path) -> int:
    """Count pages up to the end, a thumbnail, or the place where the file is cut off."""
    count, size = 1, image.size
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        try:
            while True:
                image.seek(count)
                if image.size != size:
                    return count
                count += 1
        except EOFError:
            return count
        except (OSError, SyntaxError, ValueError, TypeError):
            pass
    _warn_cut_off(path, count)
    return count


def _warn_cut_off(path: Path, count: int) -> None:
    message = f"{path}: the file is cut off. Its first {count} pages are used."
    warnings.warn(message, PhenomotWarning, stacklevel=3)


def is_stack(path: Path) -> bool:
    """Return whether a file is a TIFF or GIF with a second page of the first one's size."""
    if path.suffix.lower() not in (".tif", ".tiff", ".gif"):
        return False
    try:
        with opened(path) as image:
            size = image.size
            image.seek(1)
            return image.size == size
    except InputError:  # Reading it will say what is wrong.
        return False
