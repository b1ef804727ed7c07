"""Putting annotations on the frames of their photos: numbers, times, sizes and orientation.

Coordinates always refer to a photo as it is displayed, with its EXIF orientation applied.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from phenomot import media
from phenomot.data import Clock, Detections, Facts, masks
from phenomot.data.arrays import Ints
from phenomot.data.table import MASK
from phenomot.discovery.dates import clock_for, dated_clock, undated_few
from phenomot.discovery.pairing import PairedPhotos, find_photos
from phenomot.discovery.photos import times_of
from phenomot.errors import PhenomotWarning
from phenomot.formats.base import SourceRef

Size = tuple[int, int]  # width, height in pixels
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
    photos: PairedPhotos | None

    def table(
        self, rows: pl.DataFrame, sizes: Sequence[Size | None], source: SourceRef
    ) -> Detections:
        """Make the table, from rows whose `frame` is a position among the names.

        `sizes` are those that the annotations state, which are held against the photos.
        """
        photos, sizes = self.photos, list(sizes)
        for i, photo in enumerate(photos.paths if photos else ()):
            (shown, orientation), stated = media.displayed(photo), sizes[i]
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
            media=str(photos.folder) if photos else None,
        )
        rows = rows.with_columns(frame=self.frames[rows["frame"].to_numpy()])
        return Detections.from_rows(rows, self.clock, facts)


def pair(
    names: Sequence[str], source: SourceRef, hint: str = "", every_photo: bool = False
) -> Pairing:
    """Find the photos of some annotated frames, and number the frames as the photos are numbered.

    `hint` is the path that the file gives for one photo. A photo without annotations is not part of
    the sequence, since nobody may have looked at it, unless `every_photo` is set.
    """
    order, pattern = source.options.date_order, source.options.name_pattern
    photos = photos_of(names, source, hint)
    if photos is None:
        times = times_of(names, source.path, pattern)
        clock, frame_of = clock_for(names, order, source.path, times)
        return Pairing(np.array([frame_of[name] for name in names], np.int64), clock, None)
    strays = set(undated_few(photos.series)) - set(photos.named)
    series = [name for name in photos.series if name not in strays]
    clock = dated_clock(series, order, photos.folder, times_of(series, photos.folder, pattern))
    position = {name: i for i, name in enumerate(clock.names or ())}
    index = np.array([position[name] for name in photos.named])
    frames = clock.frames[index]
    return Pairing(frames, clock if every_photo else clock.take(np.unique(index)), photos)


def photos_of(names: Sequence[str], source: SourceRef, hint: str = "") -> PairedPhotos | None:
    """Return the photos of some frames of a source; None unless each has one."""
    return find_photos(names, source.path, hint, source.options.name_pattern)


def folder_of(names: Sequence[str], source: SourceRef) -> Path | None:
    """Return the folder that holds the photos of some frames."""
    photos = photos_of(names, source, names[0]) if names else None
    return photos.folder if photos else None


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
