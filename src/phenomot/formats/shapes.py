"""Collecting the objects of an annotation file, one by one, into the columns of a table."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from phenomot.data import masks
from phenomot.data.order import natural_sorted
from phenomot.data.table import COLUMNS, MASK
from phenomot.formats import limits, segmentations
from phenomot.formats.plain_text import unused_name
from phenomot.formats.tabular.box_columns import DIGITS, upright
from phenomot.formats.tabular.numbers import MISSING

Box = Sequence[float | None]  # left, top, width, height in pixels; a point has None for its size
NO_BOX = (math.nan,) * 4


class Shapes:
    """The objects of one sequence, in the order in which they were added."""

    def __init__(self, where: object) -> None:
        self.where = where
        self._rows: list[tuple[Any, ...]] = []

    def add(
        self,
        frame: int,
        box: Box | None,
        mask: str | None = None,
        score: Any = None,
        track: Any = None,
        label: Any = None,
        own: Mapping[str, Any] | None = None,
    ) -> None:
        """Add one object. Without a box it gets that of its mask; `own` holds the user's values."""
        x, y, width, height = box or NO_BOX
        self._rows.append((frame, x, y, width, height, score, mask, track, label, own))

    def rows(self, check_masks: bool = False) -> pl.DataFrame:
        """Return the columns. Masks that were copied from a file need checking."""
        frames, *numbers, outlines, tracks, labels, own = (
            zip(*self._rows, strict=True) if self._rows else [()] * 10
        )
        names = ("x", "y", "width", "height", "score")
        rows = pl.DataFrame(
            [
                pl.Series("frame", frames, pl.Int64),
                *(_floats(name, values) for name, values in zip(names, numbers, strict=True)),
                identities(_text("track", tracks)),
                _text("class", labels).str.normalize("NFC"),
                *_own_columns(own, self.where),
            ]
        )
        if any(outlines):
            rows = rows.with_columns(pl.Series(MASK, outlines, pl.String))
            if check_masks:
                segmentations.check(rows[MASK], self.where)
            rows = boxes_from_masks(rows)
        if rows["width"].null_count() < len(rows):  # A point among boxes is a box without a size.
            rows = rows.with_columns(pl.col("width", "height").fill_null(math.nan))
        return rows


def without_rotation(rows: pl.DataFrame) -> pl.DataFrame:
    """Use the attribute `rotation`, in degrees, that CVAT adds to the boxes of COCO and VOC."""
    if "rotation" not in rows.columns or MASK in rows.columns:
        return rows
    degrees = rows["rotation"].cast(pl.Float64, strict=False)
    return upright(rows.drop("rotation"), degrees.radians()) if degrees.abs().sum() else rows


def boxes_from_masks(rows: pl.DataFrame) -> pl.DataFrame:
    """Return rows in which each mask without a box has its tight box."""
    lacking = np.flatnonzero((rows["x"].is_nan() & rows[MASK].is_not_null()).fill_null(False))
    if not len(lacking):
        return rows
    tight = masks.boxes(rows[MASK].gather(lacking).to_list())
    sides = enumerate(("x", "y", "width", "height"))
    return rows.with_columns(rows[name].clone().scatter(lacking, tight[:, i]) for i, name in sides)


def box_around(points: Sequence[float]) -> Box:
    """Return the box around a flat list of x, y; a single point stays a point."""
    if len(points) <= 2:
        return (points[0], points[1], None, None) if points else NO_BOX
    xs, ys = points[0::2], points[1::2]
    return from_corners(min(xs), min(ys), max(xs), max(ys))


def from_corners(left: float, top: float, right: float, bottom: float) -> Box:
    """Return the box between two corners."""
    return left, top, round(right - left, DIGITS), round(bottom - top, DIGITS)


def ellipse(x: float, y: float, across: float, down: float) -> list[float]:
    """Return the outline of an ellipse, from its centre and radii, as a flat list of x, y."""
    turns = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    outline = np.column_stack([x + across * np.cos(turns), y + down * np.sin(turns)])
    return list(outline.round(DIGITS).ravel().tolist())


def identities(given: pl.Series) -> pl.Series:
    """Return ids as numbers, null where there is none. Names are numbered in natural order."""
    ids = given.cast(pl.String).cast(pl.Int64, strict=False)
    if ids.null_count() > given.null_count():
        text = given.cast(pl.String).str.strip_chars().str.replace(r"^(-?\d+)[.,]0+$", "$1")
        text = text.set(
            text.str.to_lowercase().is_in([*MISSING, "nan", "-1"]).fill_null(False), None
        )
        ids = text.cast(pl.Int64, strict=False)
        if ids.null_count() > text.null_count():
            names = natural_sorted(text.drop_nulls().unique())
            numbers = list(range(1, len(names) + 1))
            ids = text.replace_strict(names, numbers, default=None, return_dtype=pl.Int64)
    return ids.set((ids < 0).fill_null(False), None)


def own_name(name: str, taken: Sequence[str]) -> str:
    """Return the name for a column of the user's. One that is ours becomes source_<name>."""
    if name in COLUMNS or name == MASK or name.startswith("_") or not name:
        return unused_name(f"source_{name.lstrip('_')}", taken)
    return unused_name(name, ())


def _floats(name: str, values: Sequence[Any]) -> pl.Series:
    try:
        return pl.Series(name, values, pl.Float64)
    except TypeError:  # Numbers in quotes.
        return pl.Series(name, [None if v in (None, "") else float(v) for v in values], pl.Float64)


def _text(name: str, values: Sequence[Any]) -> pl.Series:
    texts = [
        v if v is None or type(v) is str else str(v) if type(v) is int else json.dumps(v)
        for v in values
    ]
    return pl.Series(name, texts, pl.String)


def _own_columns(own: Sequence[Mapping[str, Any] | None], where: object) -> list[pl.Series]:
    names = list(dict.fromkeys(name for values in own if values for name in values))
    limits.check(
        where, len(names), limits.ATTRIBUTES, "attribute names", "Export the file with fewer."
    )
    return [
        _text(own_name(name, names), [values.get(name) if values else None for values in own])
        for name in names
    ]
