"""Folders of labels, as `phenomot label` and the review write them and `phenomot train` reads."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from phenomot import formats, media
from phenomot.data import Clock, Detections, Facts, suffixes
from phenomot.data.arrays import Bytes, Ints
from phenomot.data.order import natural_sorted
from phenomot.errors import InputError
from phenomot.formats import atomic

PathLike = str | os.PathLike[str]

IMAGES, LABELS, VIDEO_LABELS, WEAK = "images", "labels.json", "youtube-vis.json", "weak"
#: Lists the frames to label, and marks a folder as one of `phenomot label`.
SUGGESTED = "suggested.csv"
#: The model's objects in those frames. Hidden, so that they are never taken for labels.
DRAFTS = ".drafts.parquet"


def listed(places: PathLike | Iterable[PathLike]) -> list[Path]:
    """Return one path or several as a list."""
    return [Path(places)] if isinstance(places, str | os.PathLike) else [*map(Path, places)]


def drafts(folder: PathLike) -> Detections:
    """Return the model's objects in the frames of a label folder; no rows if there was no model."""
    images = Path(folder).absolute() / IMAGES
    # Photos to label need not be a series, so nothing is read into their names.
    files = (file for file in images.rglob("[!.]*") if file.suffix.lower() in suffixes.IMAGES)
    if not (names := natural_sorted(file.relative_to(images).as_posix() for file in files)):
        raise InputError(f"{images}: holds no photos. Put those to label there.")
    clock = Clock(np.arange(1, len(names) + 1), names=tuple(names))
    facts = Facts(images.parent.name, media.frame_size(images / names[0]), media=str(images))
    if not (file := images.parent / DRAFTS).exists():
        return Detections.from_xywh([], [], clock=clock, facts=facts)
    keys = pl.DataFrame({"image": clock.names, "frame": clock.frames})
    rows = pl.read_parquet(file).join(keys, on="image", maintain_order="left").drop("image")
    return Detections.from_rows(rows.sort("frame", maintain_order=True), clock, facts)


def write_labels(
    table: Detections, frames: Sequence[int] | Ints, folder: PathLike, suffix: str = ".png"
) -> Detections:
    """Write the labels of some frames as COCO, with their images, and return what was written.

    Every object in those frames must be labelled. Rejected rows are left out.
    """
    images = Path(folder).absolute() / IMAGES
    part = only_frames(table, frames)
    part = part.filter(pl.col("status").ne_missing("rejected"))
    if not (table.facts.media and Path(table.facts.media).resolve() == images.resolve()):
        names = save_frames(table, part.clock.frames, images, suffix)
        part = only_frames(part, list(names))
        part = part.with_clock(replace(part.clock, names=tuple(names.values())))
    formats.write(part := part.with_facts(media=str(images)), images.parent / LABELS, "coco")
    return part


def only_frames(table: Detections, frames: Sequence[int] | Ints) -> Detections:
    """Return the same sequence with a clock of only some frames."""
    clock = table.clock.take(np.flatnonzero(np.isin(table.clock.frames, frames)))
    return replace(table.filter(np.isin(table.frames, frames)), clock=clock)


def save_frames(
    table: Detections, keys: Ints, folder: Path, suffix: str = ".png"
) -> dict[int, str]:
    """Save some frames of a table, upright, and return the file name of each sound one."""
    names = {}
    for key, pixels in read_frames(table, keys):
        names[key] = f"{table.facts.name or 'frame'}_{key:06d}{suffix}"
        with atomic.replacing(folder / names[key]) as draft:
            Image.fromarray(pixels).save(draft, quality=95, compress_level=1)
    return names


def read_frames(table: Detections, keys: Ints) -> Iterable[tuple[int, Bytes]]:
    """Yield the key and RGB pixels of some frames of a table, if they are sound."""
    if (frames := media.frames_of(table)) is None:
        raise InputError(
            f"{table.facts.source or table.facts.name}: the pictures of these labels were not "
            "found. Put them in images/ beside the labels, or name the video like the labels."
        )
    with frames:
        for index, pixels in frames.stream(table.clock.index(keys)):
            yield int(table.clock.frames[index]), pixels
