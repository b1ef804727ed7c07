"""What the writers share: which rows go out, and their names, sizes and numbers."""

import math
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from phenomot import media
from phenomot.data import Clock, Detections, masks
from phenomot.data.arrays import Bools, Ints
from phenomot.data.order import natural_sorted
from phenomot.data.row_groups import RowGroups
from phenomot.data.suffixes import IMAGES
from phenomot.data.table import MASK
from phenomot.discovery import filenames
from phenomot.errors import InputError, PhenomotWarning
from phenomot.formats import limits

UNNAMED_CLASS = "object"
_PIECE = 500_000  # rows


def by_frame(table: Detections) -> Detections:
    """Return the rows in frame order; those of one frame stay in their order."""
    if table.rows["frame"].is_sorted():
        return table
    return table.with_rows(table.rows.sort("frame", maintain_order=True))


def in_pieces(rows: pl.DataFrame, wanted: Bools | None = None) -> Iterator[pl.DataFrame]:
    """Yield the `wanted` rows as `by_frame` orders them, without a second copy of a long table."""
    order = np.argsort(rows["frame"].to_numpy(), kind="stable")
    order = order if wanted is None else order[wanted[order]]
    for start in range(0, max(len(order), 1), _PIECE):
        yield rows[order[start : start + _PIECE]]


def belongs(table: Detections) -> Bools:
    """Return (N,) whether a row belongs in an export: it is not rejected, and has a position."""
    wanted: Bools = table.rows["status"].ne_missing("rejected").to_numpy() & table.usable
    return wanted


def kept(table: Detections) -> Detections:
    """Return the rows that belong in an export, in frame order."""
    wanted = belongs(table)
    return by_frame(table if wanted.all() else table.filter(wanted))


def identified(table: Detections, format: str) -> Detections:
    """Return the kept rows that have an identity, for a format that cannot hold others."""
    table = kept(table)
    tracked = table.tracked()
    if len(table) and not len(tracked):
        raise InputError(
            f"{_name(table)}: {format} holds tracks, but no row has an id. "
            "Run phenomot track first."
        )
    twice = tracked.rows.select("track", "frame").is_duplicated()
    if twice.any():
        track, frame = tracked.rows.filter(twice).select("track", "frame").row(0)
        raise InputError(
            f"{_name(table)}: id {track} occurs twice in frame {frame}, which {format} cannot "
            "hold. Correct the ids."
        )
    _note_left_out(table, len(table) - len(tracked), "an id", format)
    return tracked


def boxed(table: Detections, format: str) -> Detections:
    """Return the kept rows, for a format that cannot hold points."""
    if table.geometry == "points":
        raise InputError(
            f"{_name(table)}: {format} holds boxes, but these are points. "
            "Choose csv, cvat or napari."
        )
    return kept(table)


def masked(table: Detections, format: str) -> Detections:
    """Return the kept rows that have a mask, for a format that holds nothing else."""
    table = kept(table)
    if table.geometry != "masks":
        if len(table):
            raise InputError(
                f"{_name(table)}: {format} holds masks, but these are {table.geometry}. "
                "Choose another format."
            )
        return table.with_rows(table.rows.with_columns(pl.lit(None, pl.String).alias(MASK)))
    lacking = table.rows[MASK].is_null() & table.rows["status"].ne_missing("filled")
    _note_left_out(table, int(lacking.sum()), "a mask", format)
    return table.filter(pl.col(MASK).is_not_null())


def mask_list(table: Detections) -> list[str | None]:
    """Return each row's mask, None where it has none."""
    return table.rows[MASK].to_list() if MASK in table.rows.columns else [None] * len(table)


def areas(table: Detections) -> list[float]:
    """Return each row's area in pixels: its mask's, or else its box's."""
    values = table.boxes[:, 2:].prod(axis=1)
    if table.geometry == "masks":
        outlines = table.rows[MASK]
        values[outlines.is_not_null().to_numpy()] = masks.areas(outlines.drop_nulls().to_list())
    return list(values.tolist())


def own_values(table: Detections) -> list[dict[str, Any]]:
    """Return each row's values in the user's own columns, and its status unless it was observed."""
    columns = [table.rows[name] for name in table.own_columns]
    if (table.rows["status"] != "observed").any():
        columns.append(table.rows["status"].replace("observed", None))
    rows = pl.DataFrame(columns).iter_rows(named=True) if columns else [{}] * len(table)
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


def frame_spans(table: Detections) -> Iterator[slice]:
    """Yield the rows of each frame of the clock, for rows in frame order."""
    starts = RowGroups(table.clock.index(table.frames), len(table.clock)).starts.tolist()
    return map(slice, starts, starts[1:])


def frame_names(clock: Clock) -> Sequence[str]:
    """Return a file name for each frame: its photo's, or its number."""
    if clock.names is None or not all(name.lower().endswith(IMAGES) for name in clock.names):
        stems = [filenames.stem(name) for name in clock.names or ()] or [
            f"{frame:06}" for frame in clock.frames.tolist()
        ]
        return [f"{stem}.jpg" for stem in stems]
    return clock.names


def file_stems(clock: Clock) -> list[str]:
    """Return a distinct, harmless file stem for each frame."""
    stems = [filenames.safe_name(filenames.stem(name)) for name in frame_names(clock)]
    if len({stem.casefold() for stem in stems}) == len(stems):
        return stems
    return [f"{frame:06}" for frame in clock.frames.tolist()]


def positions(clock: Clock) -> Ints:
    """Return (T,) the place of each frame in its video or stack of images, from 0."""
    frames = clock.frames
    if clock.names or not len(frames) or frames[0] < 0 or frames[-1] > limits.FRAMES:
        return np.arange(len(frames))
    return frames - min(frames[0], 1)


def frame_sizes(table: Detections, format: str, exact: bool = True) -> list[tuple[int, int]]:
    """Return each frame's width and height. Unless `exact`, the reach of the boxes will do."""
    own = {}
    if table.geometry == "masks":  # Photos of one series can differ by a few pixels.
        first = table.rows.drop_nulls(MASK).unique("frame").select("frame", MASK)
        own = {frame: tuple(masks.to_coco(mask)["size"][::-1]) for frame, mask in first.rows()}
    size = table.facts.size or max(own.values(), default=None)
    if size is None and table.facts.media:
        size = media.frame_size(Path(table.facts.media))
    if size is None and len(table):
        unknown = f"{_name(table)}: {format} needs the size of the frames"
        if exact:
            raise InputError(f"{unknown}. Give it with --image-size WxH.")
        reach = (table.boxes[:, :2] + table.boxes[:, 2:]).max(axis=0).clip(1)
        size = math.ceil(reach[0]), math.ceil(reach[1])
        message = (
            f"{unknown}, so the reach of the boxes, {size[0]}x{size[1]}, stands in. "
            "Give --image-size WxH."
        )
        warnings.warn(message, PhenomotWarning, stacklevel=2)
    return [own.get(frame) or size or (1, 1) for frame in table.clock.frames.tolist()]


def class_numbers(classes: pl.Series, first: int) -> tuple[list[int], dict[int, str]]:
    """Return each row's class number, and each number's name. Numeric classes stay."""
    classes = classes.fill_null(UNNAMED_CLASS)
    names = natural_sorted(classes.unique())
    if all(
        name.isascii() and name.isdigit() and len(name) < 5 and str(int(name)) == name
        for name in names
    ):
        numbers = {name: int(name) for name in names}
    else:
        numbers = {name: number for number, name in enumerate(names, first)}
    return [numbers[name] for name in classes], {number: name for name, number in numbers.items()}


def track_classes(table: Detections) -> pl.Series:
    """Return, for each row, the class that its track has most often."""
    voted = pl.col("class").drop_nulls().mode().sort().first().over("track")
    return table.rows.select(voted).to_series()


def _name(table: Detections) -> str:
    return table.facts.source or table.facts.name or "The table"


def _note_left_out(table: Detections, count: int, what: str, format: str) -> None:
    if count:
        message = (
            f"{_name(table)}: {count:,} rows without {what} are left out, since {format} cannot "
            "hold them."
        )
        warnings.warn(message, PhenomotWarning, stacklevel=3)
