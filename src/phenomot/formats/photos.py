"""Pairing annotated frames with their photos.

Coordinates always refer to a photo as it is displayed, with its EXIF orientation applied.
"""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from phenomot.data import Clock, Detections, Facts, masks
from phenomot.data.arrays import Ints
from phenomot.data.dates import undated_few
from phenomot.data.series import series_in
from phenomot.data.suffixes import IMAGES
from phenomot.data.table import MASK
from phenomot.errors import InputError, PhenomotWarning
from phenomot.formats import limits, listing
from phenomot.formats.base import Source

if TYPE_CHECKING:
    from PIL.Image import Image

Size = tuple[int, int]  # width, height in pixels
_PHOTO_FOLDERS = ("images", "img", "img1", "imgs", "rgb", "photos", "frames", "JPEGImages", "data")
# The EXIF orientations that swap width and height: whether x, and y, then run backwards.
_QUARTER_TURNS = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}


@dataclass(frozen=True, eq=False)
class Pairing:
    """Where some named frames lie in their sequence.

    Attributes:
        frames: (N,) the frame of each name.
        clock: The frames of the sequence.
        photos: The photo of each name, if they were all found.
    """

    frames: Ints
    clock: Clock
    photos: list[Path] | None

    def table(self, rows: pl.DataFrame, sizes: Sequence[Size | None], source: Source) -> Detections:
        """Make the table, from rows whose `frame` is a position among the names.

        `sizes` are those that the annotations state, which are held against the photos.
        """
        photos, sizes = self.photos, list(sizes)
        for i, photo in enumerate(photos or ()):
            (shown, orientation), stated = displayed(photo), sizes[i]
            if (
                stated
                and stated != shown
                and stated == shown[::-1]
                and orientation in _QUARTER_TURNS
            ):
                rows = _turned(rows, i, shown, orientation)
            elif stated and stated != shown:
                message = (
                    f"{source.path}: the annotations are for {stated[0]}x{stated[1]} pixels, but "
                    f"{photo.name} has {shown[0]}x{shown[1]}, so the photos are not used."
                )
                warnings.warn(message, PhenomotWarning, stacklevel=2)
                photos = None
                break
            sizes[i] = shown
        known = [size for size in sizes if size]
        facts = Facts(
            size=(max(w for w, _ in known), max(h for _, h in known)) if known else None,
            media=str(_above(photos)) if photos else None,
        )
        rows = rows.with_columns(frame=self.frames[rows["frame"].to_numpy()])
        return Detections.from_rows(rows, self.clock, facts)


def pair(
    names: Sequence[str], source: Source, hint: str = "", every_photo: bool = False
) -> Pairing:
    """Find the photos of some annotated frames, and number the frames as the photos are numbered.

    `hint` is the path that the file gives for one photo. A photo without annotations is not part of
    the sequence, since nobody may have looked at it, unless `every_photo` is set.
    """
    order = source.options.date_order
    found = find(names, source, hint)
    if found is None:
        clock, frame_of = listing.clock_for(names, order, source.path)
        return Pairing(np.array([frame_of[name] for name in names], np.int64), clock, None)
    series, photos = found
    folder = _above(series)
    every, own = ([photo.relative_to(folder).as_posix() for photo in some] for some in found)
    strays = set(undated_few(every)) - set(own)
    clock = listing.dated_clock([name for name in every if name not in strays], order, folder)
    listed = clock.names or ()
    position = {name: i for i, name in enumerate(listed)}
    index = np.array([position[name] for name in own])
    frames = clock.frames[index]
    return Pairing(frames, clock if every_photo else clock.take(np.unique(index)), photos)


def find(
    names: Sequence[str], source: Source, hint: str = ""
) -> tuple[list[Path], list[Path]] | None:
    """Return all the photos of a series, and the one for each name; None unless each has one."""
    path = source.path.absolute()
    own = set(names) if path.is_dir() else {path.name}
    if len({listing.folder_name(name) for name in names}) > 1:  # a folder for each day
        for folder in _folders(path, ""):
            if all(map(Path.is_file, photos := [folder / name for name in names])):
                return photos, photos
    for folder in _folders(path, hint) if names and path.exists() else ():
        inside = folder == (path if path.is_dir() else path.parent)
        series = [photo for photo in photos_in(folder) if not (inside and photo.name in own)]
        subjects = series_in(photo.name for photo in series)
        for key in (listing.stem, _numbers) if series else ():
            keys = [key(name) for name in names]
            for some in (*subjects.values(), [photo.name for photo in series]):
                by_key = {key(name): name for name in some}
                if len(by_key) == len(some) and len(by_key.keys() & set(keys)) == len(keys):
                    return [folder / name for name in some], [folder / by_key[k] for k in keys]
    return None


def folder_of(names: Sequence[str], source: Source) -> Path | None:
    """Return the folder that holds the photos of some names."""
    found = find(names, source, names[0]) if names else None
    return _above(found[0]) if found else None


def _above(photos: Sequence[Path]) -> Path:
    """Return the folder that holds some photos, or that holds their folders."""
    return Path(os.path.commonpath({photo.parent for photo in photos})).absolute()


def photos_in(folder: Path) -> list[Path]:
    """Return the images of a folder that are not label images."""
    images = listing.files_in(folder, IMAGES)
    colour = [path for path in images if "rgb" in path.stem.lower()]
    return colour or [
        path
        for path in images
        if path.suffix.lower() in (".jpg", ".jpeg") or not listing.LABEL_WORD.search(path.stem)
    ]


@contextmanager
def opened(path: Path) -> Iterator["Image"]:
    """Open an image that is within the limit, without decoding it yet."""
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path)
        with image:
            limits.check_size(path, *image.size)
            yield image
    except Image.DecompressionBombError as error:
        raise InputError(
            f"{path}: has more pixels than the limit of {limits.IMAGE_PIXELS:,}. Cut it into tiles."
        ) from error
    except (OSError, SyntaxError) as error:
        raise InputError(
            f"{path}: this image cannot be opened ({error}). Replace or remove it."
        ) from error


def displayed(photo: Path) -> tuple[Size, int]:
    """Return the size at which a photo is displayed, and its EXIF orientation."""
    with opened(photo) as image:
        # Asking a PNG for EXIF that is not in its header would decode it. A TIFF's size is turned.
        orientation = image.getexif().get(0x0112, 1) if "exif" in image.info else 1
        width, height = image.size
    return (height, width) if orientation in _QUARTER_TURNS else (width, height), orientation


def media_size(media: Path) -> Size | None:
    """Return the size of the first frame of a video or a folder of photos, if it can be read."""
    if not media.is_file():
        return next((displayed(photo)[0] for photo in photos_in(media)), None)
    import cv2

    capture = cv2.VideoCapture(str(media))
    read, frame = capture.read()
    capture.release()
    return (frame.shape[1], frame.shape[0]) if read else None


def _numbers(name: str) -> str:
    """Return the numbers in a name, by which label_00_12.png goes with rgb_00_12.jpg."""
    return (
        " ".join(str(int(number)) for number in re.findall(r"[0-9]+", listing.stem(name))) or name
    )


def _folders(path: Path, hint: str) -> Iterator[Path]:
    """Yield the places where tools keep the photos of an annotation file or folder."""
    path = path.absolute()
    own = path if path.is_dir() else path.parent
    above = own.parent
    roots = [own, *(own / name for name in _PHOTO_FOLDERS)]
    if path.is_dir() or listing.LABEL_WORD.search(own.name):
        roots += [above / name for name in _PHOTO_FOLDERS]
        roots += [
            above / listing.LABEL_WORD.sub(word, own.name) for word in ("plant", "rgb", "images")
        ]
        roots += [above / own.name.removesuffix("_GT")]
        roots += [above.parent / name / own.name for name in ("images", "rgb", "JPEGImages")]
        if path.is_file():  # annotations/instances_train.json goes with train/ or images/train/.
            roots += [above / name / path.stem.rpartition("_")[2] for name in ("", "images")]
        roots += [above] * bool(listing.LABEL_WORD.search(own.name))
    inner = listing.folder_name(hint).lstrip("/")
    yield from filter(Path.is_dir, dict.fromkeys([*(root / inner for root in roots), *roots]))


def _turned(rows: pl.DataFrame, position: int, shown: Size, orientation: int) -> pl.DataFrame:
    """Move one frame's shapes from the photo as it is stored to the photo as it is displayed."""
    here = pl.col("frame") == position
    x, y, width, height = pl.col("y"), pl.col("x"), pl.col("height"), pl.col("width")
    flip_x, flip_y = _QUARTER_TURNS[orientation]
    turned = {
        "x": shown[0] - x - width.fill_null(0) if flip_x else x,
        "y": shown[1] - y - height.fill_null(0) if flip_y else y,
        "width": width,
        "height": height,
    }
    if MASK in rows.columns:
        steps = slice(None, None, -1 if flip_y else 1), slice(None, None, -1 if flip_x else 1)
        outlines = [
            masks.encode(masks.decode(mask).T[steps]) if mask and frame == position else mask
            for frame, mask in rows.select("frame", MASK).iter_rows()
        ]
        rows = rows.with_columns(pl.Series(MASK, outlines, pl.String))
    return rows.with_columns(
        pl.when(here).then(value).otherwise(name).alias(name) for name, value in turned.items()
    )
