"""Many frames in one picture file: a TIFF stack, through tifffile, or an animated GIF.

ImageJ's and OME's metadata say which pages are channels, when each frame was taken, and how large
a pixel is.
"""

import logging
import math
import struct
import warnings
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile
from defusedxml import ElementTree
from numpy.typing import NDArray
from PIL import Image, ImageSequence

from phenomot.data.arrays import Floats, Ints
from phenomot.data.clock import Clock
from phenomot.errors import InputError, PhenomotWarning
from phenomot.media.frames import MAX_PIXELS, Frames, stamp_of
from phenomot.media.images import FAULTS, opened, reading, too_large, values_of
from phenomot.units import MILLIMETRES, SECONDS

# tifffile logs damage, which is named here in the user's terms.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_COLOURS = 3
_PLAIN = (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB)
_LAST_UNTURNED = 4  # orientations above this exchange rows and columns
# For each orientation, the steps down and across once rows and columns are exchanged.
_FLIPS = {2: (1, -1), 3: (-1, -1), 4: (-1, 1), 6: (1, -1), 7: (-1, -1), 8: (-1, 1)}
_UNCALIBRATED = (0.001, 0.001)  # Micro-Manager writes 1 µm when it knows no pixel size


def is_stack(path: Path) -> bool:
    """Return whether a file is a TIFF or GIF with a second page of the first one's size."""
    try:
        if path.suffix.lower() == ".gif":
            with opened(path) as image:
                return bool(getattr(image, "is_animated", False))
        if path.suffix.lower() in (".tif", ".tiff"):
            with _tiff(path) as tiff:
                planes = (tiff.imagej_metadata or {}).get("images", 1)
                if planes > 1 or (tiff.is_shaped and tiff.series[0].is_truncated):
                    return True
                return bool(tiff.pages.is_multipage and tiff.pages[1].shape == tiff.pages[0].shape)
    except InputError:  # Reading it will say what is wrong.
        pass
    return False


def open_stack(path: Path) -> Frames:
    """Open a file for which `is_stack` holds."""
    return Gif(path) if path.suffix.lower() == ".gif" else TiffStack(path)


class _Pages(Frames):
    """Frames in one file, which is opened when a page is first read."""

    def __init__(self, path: Path, clock: Clock) -> None:
        super().__init__(path, clock)
        self._files = ExitStack()
        self._image: Image.Image | None = None

    def stamp(self, index: int) -> str:
        return f"{stamp_of(self.path)}:{index}"

    def close(self) -> None:
        self._files.close()
        self._image = None

    def _by_pillow(self, page: int) -> NDArray[Any]:
        self._image = self._image or self._files.enter_context(opened(self.path))
        self._image.seek(page)
        return values_of(self._image, self.path)


class Gif(_Pages):
    """An animated GIF. A frame without a delay has no stated length, so time is then unknown."""

    def __init__(self, path: Path) -> None:
        delays = []  # ms
        with opened(path) as image:
            image.load()
            try:
                for frame in ImageSequence.Iterator(image):
                    frame.load()
                    delays.append(frame.info.get("duration", 0))
            except FAULTS:
                _warn_cut_off(path, len(delays))
        seconds = np.cumsum([0, *delays[:-1]]) / 1000 if all(delays[:-1]) else None
        super().__init__(path, Clock(np.arange(1, len(delays) + 1), seconds))

    def values(self, index: int) -> NDArray[Any]:
        with reading(f"{self.path}, page {index + 1}"):
            return self._by_pillow(index)


class _Calibration(NamedTuple):
    """(T,) seconds of each frame, and a pixel's (width, height) in mm; None where unstated."""

    seconds: Floats | None = None
    pixel: tuple[float, float] | None = None


class TiffStack(_Pages):
    """A TIFF stack. Two or three channels of each frame become its red, green and blue."""

    def __init__(self, path: Path) -> None:
        with _tiff(path) as tiff:
            self._first_page = first = tiff.pages.first
            if first.imagewidth * first.imagelength > MAX_PIXELS:
                raise too_large(path)
            self._byte_order = tiff.byteorder
            self._orientation = int(first.tags.valueof("Orientation", 1))
            self._pages, self._offset = _layout(tiff, path)
            calibration = _calibration(tiff, path, len(self._pages))
        super().__init__(path, Clock(np.arange(1, len(self._pages) + 1), calibration.seconds))
        if calibration.pixel:
            width, height = calibration.pixel[:: -1 if self._orientation > _LAST_UNTURNED else 1]
            self.pixel_aspect, self.mm_per_pixel = round(width / height, 4), height
        self._tiff: tifffile.TiffFile | None = None

    def values(self, index: int) -> NDArray[Any]:
        with reading(f"{self.path}, page {index + 1}"):
            planes = [self._plane(page) for page in self._pages[index].tolist()]
        if len(planes) == 1:
            return planes[0]
        return np.dstack(planes + [np.zeros_like(planes[0])] * (_COLOURS - len(planes)))

    def close(self) -> None:
        super().close()
        self._tiff = None

    def _plane(self, page: int) -> NDArray[Any]:
        first = self._first_page
        self._tiff = self._tiff or self._files.enter_context(_tiff(self.path))
        if self._offset is not None:
            kind = self._byte_order + np.dtype(first.dtype).char
            at = self._offset + page * first.nbytes
            values = self._tiff.filehandle.read_array(kind, first.size, at).reshape(first.shape)
        elif _is_plain(first):
            values = self._tiff.pages[page].asarray()
        else:  # tifffile would need a large package of codecs for LZW and JPEG
            return self._by_pillow(page)
        if "S" in first.axes:
            values = np.moveaxis(values, first.axes.index("S"), -1)[..., :_COLOURS]
        if self._orientation > _LAST_UNTURNED:
            values = values.swapaxes(0, 1)
        down, across = _FLIPS.get(self._orientation, (1, 1))
        return values[::down, ::across]


@contextmanager
def _tiff(path: Path) -> Iterator[tifffile.TiffFile]:
    with reading(path):
        try:
            with tifffile.TiffFile(path, _multifile=False) as tiff:
                yield tiff
        except (struct.error, zlib.error, IndexError, KeyError, ElementTree.ParseError) as error:
            raise ValueError(error) from error


def _is_plain(page: tifffile.TiffPage) -> bool:
    """Return whether a page's stored values are its grey or colour, as they stand."""
    whole_bytes = page.bitspersample in (8, 16, 32, 64)
    plain = page.photometric in _PLAIN and page.samplesperpixel in (1, _COLOURS)
    return plain and whole_bytes and page.compression == tifffile.COMPRESSION.NONE


def _layout(tiff: tifffile.TiffFile, path: Path) -> tuple[Ints, int | None]:
    """Return the (T, C) pages of each frame; and where they start, if they have no directories."""
    first, sizes, offset = tiff.pages.first, {}, None
    if imagej := tiff.imagej_metadata:
        sizes = {"T": imagej.get("frames", 1), "Z": imagej.get("slices", 1)}
        sizes["C"] = imagej.get("channels", 1) if first.samplesperpixel == 1 else 1
        promised = imagej.get("images", 0)
    elif tiff.is_ome or tiff.is_shaped:
        series = tiff.series[0]
        if tiff.is_ome and sum(one.shape[-2:] == series.shape[-2:] for one in tiff.series) > 1:
            raise InputError(
                f"{path}: this file holds several stacks, such as stage positions. Save each one "
                "as a file of its own."
            )
        leading = len(series.shape) - len(first.shape)
        names = [f"{a}{i}" if a == "Q" else a for i, a in enumerate(series.axes[:leading])]
        sizes = dict(zip(names, series.shape, strict=False))
        promised = math.prod(sizes.values())
    else:
        promised = 0

    count, cut = _count_pages(tiff)
    if count == 1 and promised > 1 and first.is_contiguous:  # how ImageJ writes large stacks
        offset = first.dataoffsets[0]
        count = min(promised, (tiff.filehandle.size - offset) // first.nbytes)
    if cut or count < promised:
        _warn_cut_off(path, count)

    sizes = {axis: size for axis, size in sizes.items() if size > 1}
    channels = sizes.get("C", 1)
    if len(sizes.keys() - {"C"}) > 1 or channels > _COLOURS or sizes.keys() == {"C"}:
        raise InputError(
            f"{path}: this stack has several channels or slices per frame, which do not make one "
            "picture. Save it with one page per frame (in ImageJ: Z Project, or Stack to RGB)."
        )
    if channels == 1:
        return np.arange(count)[:, None], offset
    pages = np.arange(math.prod(sizes.values())).reshape(*sizes.values())
    pages = np.moveaxis(pages, list(sizes).index("C"), -1)
    return pages[(pages < count).all(axis=1)], offset


def _count_pages(tiff: tifffile.TiffFile) -> tuple[int, bool]:
    """Count pages up to the end or a thumbnail. Also return whether the file is cut off there."""
    count, shape = 0, tiff.pages.first.shape
    try:
        for page in tiff.pages:
            if page.shape != shape:
                return count, False
            count += 1
    except (*FAULTS, struct.error):
        return count, True
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    return count, any(tiff.filehandle.read(tiff.tiff.offsetsize))


def _calibration(tiff: tifffile.TiffFile, path: Path, count: int) -> _Calibration:
    if imagej := tiff.imagej_metadata:
        seconds = _evenly_timed(path, count, imagej.get("finterval"), imagej.get("tunit", "s"))
        # Inches are left out: they come from a resolution that was meant for printing.
        name = _unit(imagej.get("unit", ""))
        unit = None if name.startswith("inch") else MILLIMETRES.get(name)
        across, down = tiff.pages.first.resolution
        stated = unit and across > 0 < down and "XResolution" in tiff.pages.first.tags
        return _Calibration(seconds, (unit / across, unit / down) if unit and stated else None)
    if not tiff.is_ome:
        return _Calibration()
    pixels = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")
    increment, unit_of_time = pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s")
    seconds = _plane_times([plane.attrib for plane in pixels.findall("{*}Plane")], count)
    if seconds is None and int(pixels.get("SizeT", 1)) > 1:
        seconds = _evenly_timed(path, count, increment, unit_of_time)
    width, height = (
        float(pixels.get(f"PhysicalSize{axis}", 0))
        * MILLIMETRES.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"), 0)
        for axis in "XY"
    )
    stated_size = width > 0 < height and (width, height) != _UNCALIBRATED
    return _Calibration(seconds, (width, height) if stated_size else None)


def _unit(text: object) -> str:
    """Undo ImageJ's escape for the micro sign."""
    return str(text).strip().lower().replace("\\u00b5", "µ")


def _evenly_timed(path: Path, count: int, interval: float | str | None, unit: str) -> Floats | None:
    if not 0 < (step := float(interval or 0)) < math.inf:
        return None
    if _unit(unit) not in SECONDS:
        message = f"{path}: its frames are {step:g} '{unit}' apart, which is no unit of time."
        warnings.warn(f"{message} Give --interval.", PhenomotWarning, stacklevel=5)
        return None
    return np.arange(count, dtype=np.float64) * (step * SECONDS[_unit(unit)])


def _plane_times(planes: list[Mapping[str, str]], count: int) -> Floats | None:
    """Return when each frame's first plane was taken, if OME says so of them all."""
    seconds = np.full(count, np.nan)
    for plane in planes:
        if "DeltaT" in plane and 0 <= (frame := int(plane.get("TheT", 0))) < count:
            unit = SECONDS.get(plane.get("DeltaTUnit", "s"), np.nan)
            seconds[frame] = np.fmin(seconds[frame], float(plane["DeltaT"]) * unit)
    return seconds - seconds[0] if count > 1 and (np.diff(seconds) > 0).all() else None


def _warn_cut_off(path: Path, count: int) -> None:
    message = f"{path}: the file is cut off. Its first {count} pages are used."
    warnings.warn(message, PhenomotWarning, stacklevel=3)
