"""Turning the four numbers of a box into left, top, width and height."""

import polars as pl

# Sums of decimals pick up binary noise (0.1 + 0.2), which rounding this far down removes.
DIGITS = 9


def to_corner(rows: pl.DataFrame, xy: str | None) -> pl.DataFrame:
    """Return rows whose x, y, width, height are a corner and a size, from the layout `xy`."""
    x, y, width, height = (pl.col(name) for name in ("x", "y", "width", "height"))
    if xy == "centre":
        return rows.with_columns((x - width / 2).round(DIGITS), (y - height / 2).round(DIGITS))
    if xy == "corners":
        return rows.with_columns((width - x).round(DIGITS), (height - y).round(DIGITS))
    return rows


def blanks_as_nan(rows: pl.DataFrame) -> pl.DataFrame:
    """Return rows in which a missing part of a box is NaN, so that it is not taken for a point."""
    present = [name for name in ("x", "y", "width", "height") if name in rows.columns]
    return rows.with_columns(pl.col(present).fill_null(float("nan")))
