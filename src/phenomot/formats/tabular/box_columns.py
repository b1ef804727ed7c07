"""Turning the four numbers of a box into left, top, width and height."""

from typing import cast

import polars as pl

from phenomot.errors import InputError
from phenomot.formats.base import SourceRef
from phenomot.formats.tabular.numbers import ONLY, first_true, place

# Sums of decimals pick up binary noise (0.1 + 0.2), which rounding this far down removes.
DIGITS = 9
BOX = ("x", "y", "width", "height")
_WHOLE_FRAME = 1.1  # a detector's box may reach a little past the edge


def to_corner(rows: pl.DataFrame, xy: str | None) -> pl.DataFrame:
    """Return rows whose x, y, width, height are a corner and a size, from the layout `xy`."""
    x, y, width, height = (pl.col(name) for name in BOX)
    if xy == "centre":
        return rows.with_columns((x - width / 2).round(DIGITS), (y - height / 2).round(DIGITS))
    if xy == "corners":
        return rows.with_columns((width - x).round(DIGITS), (height - y).round(DIGITS))
    return rows


def upright(rows: pl.DataFrame, radians: pl.Series) -> pl.DataFrame:
    """Return the boxes around boxes that are each turned about their centre."""
    x, y, width, height = (pl.col(name) for name in BOX)
    cos, sin = radians.fill_null(0).cos().abs(), radians.fill_null(0).sin().abs()
    across, down = width * cos + height * sin, width * sin + height * cos
    sides = x + (width - across) / 2, y + (height - down) / 2, across, down
    return rows.with_columns(
        side.round(DIGITS).alias(name) for name, side in zip(BOX, sides, strict=True)
    )


def blanks_as_nan(rows: pl.DataFrame) -> pl.DataFrame:
    """Return rows in which a missing part of a box is NaN, so that it is not taken for a point."""
    present = [name for name in BOX if name in rows.columns]
    return rows.with_columns(pl.col(present).fill_null(float("nan")))


def check_thousands(cells: pl.DataFrame, names: list[str], source: SourceRef) -> None:
    """Refuse pixels such as 1.234 among whole ones such as 987: the point may mark thousands."""
    columns = [cells[name] for name in names if cells[name].dtype == pl.String]

    def settled(rows: int) -> bool:
        return any(c.head(rows).str.contains(only).any() for c in columns for only in ONLY.values())

    if source.options.decimal or settled(200):
        return
    for column in columns:
        row = first_true(column.str.contains(r"^[1-9]\.\d{3}$"))
        if row is not None and column.str.contains(r"^\d{3}$").any() and not settled(len(cells)):
            raise InputError(
                f"{place(cells, row, source.path)}: '{column[row]}' in {column.name} may hold a "
                "decimal mark or a thousands mark. "
                "Say which with --decimal comma or --decimal point."
            )


def in_pixels(rows: pl.DataFrame, source: SourceRef) -> pl.DataFrame:
    """Return shapes in pixels. Those that all lie within one pixel are fractions of the frame."""
    reach = [rows[name].max() for name in BOX if name in rows.columns]  # NaN is passed over
    if not all(isinstance(value, float) and value <= _WHOLE_FRAME for value in reach):
        return rows
    sides = cast("list[float]", reach[2:])
    if sides and not 0 < min(sides) < 1:
        return rows
    if source.options.size:
        return scaled(rows, *source.options.size)
    if sides:  # Points so near to each other may be in metres.
        raise InputError(
            f"{source.path}: all values are between 0 and 1, so they are fractions of the frame. "
            "Give its size in pixels with --image-size WxH."
        )
    return rows


def scaled(rows: pl.DataFrame, width: float | pl.Expr, height: float | pl.Expr) -> pl.DataFrame:
    """Return boxes in pixels, from fractions of a frame of this size."""
    return rows.with_columns(
        (pl.col("^(x|width)$") * width).round(DIGITS),
        (pl.col("^(y|height)$") * height).round(DIGITS),
    )


def from_origin(rows: pl.DataFrame, source: SourceRef) -> pl.DataFrame:
    """Return rows counted from pixel 0, if the user says that the file counts from 1."""
    return (
        rows.with_columns((pl.col("x", "y") - 1).round(DIGITS))
        if source.options.origin == "1"
        else rows
    )
