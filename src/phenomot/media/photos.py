"""Frames from a folder of photos, and from the pages of a TIFF stack."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from phenomot.data.arrays import Bytes
from phenomot.data.clock import Clock
from phenomot.errors import InputError, PhenomotWarning
from phenomot.media.frames import Frames, UnreadableError, stamp_of
from phenomot.media.pictures import read_values, reading, values_of

# Crops of one view often differ by a pixel or two; more than this is another view.
_SIZE_SLACK = 4
_IMAGEJ_SECONDS = {"ms": 0.001, "msec": 0.001, "min": 60.0, "h": 3600.0, "hour": 3600.0}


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
        if max(map(abs, lack)) <= _SIZE_SLACK:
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
    """The pages of one TIFF file. ImageJ's frame interval gives them real time."""

    def __init__(self, path: Path) -> None:
        self._image: Image.Image | None = None
        with reading(path), Image.open(path) as image:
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
        super().__init__(path, clock)

    def values(self, index: int) -> NDArray[Any]:
        with reading(f"{self.path}, page {index + 1}"):
            self._image = self._image or Image.open(self.path)
            self._image.seek(index)
            return values_of(self._image, self.path)

    def stamp(self, index: int) -> str:
        return f"{stamp_of(self.path)}:{index}"

    def close(self) -> None:
        if self._image:
            self._image.close()
            self._image = None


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
    warnings.warn(
        f"{path}: the stack is cut off. Its first {count} pages are used.",
        PhenomotWarning,
        stacklevel=2,
    )
    return count


def is_stack(path: Path) -> bool:
    """Return whether a file is a TIFF with a second page of the first one's size."""
    if path.suffix.lower() not in (".tif", ".tiff"):
        return False
    try:
        with reading(path), Image.open(path) as image:
            size = image.size
            image.seek(1)
            return image.size == size
    except UnreadableError:
        return False
