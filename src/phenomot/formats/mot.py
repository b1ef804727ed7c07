"""MOTChallenge text: frame, id, left, top, width, height, and what its dialects add."""

import re
import warnings
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from phenomot.data import Detections
from phenomot.data.table import EMBEDDING, LINE
from phenomot.errors import InputError, PhenomotWarning
from phenomot.formats import seqinfo
from phenomot.formats.base import Format, Probe, SourceRef
from phenomot.formats.export import belongs, identified, in_pieces
from phenomot.formats.tabular import box_columns, delimited
from phenomot.formats.tabular.numbers import first_true, place, to_numbers

_START = ["frame", "track", "x", "y", "width", "height", "score"]
_SHORTEST_EMBEDDING = 16  # DeepSORT's detection files carry one after the tenth column.
_FEWEST_ROWS = 30  # from which the numbers show what they are
_SLIMMEST = 40  # the longer side of a usual box, over its shorter
_NUMBER = re.compile(r"\s*[-+\u2212]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*")


def is_number(cell: str | None) -> bool:
    """Return whether a cell holds a number."""
    return bool(cell and _NUMBER.fullmatch(cell))


def is_data(row: delimited.Row) -> bool:
    """Return whether a row is one of numbers, not a header or a title."""
    return len(row) > 1 and is_number(row[0]) and sum(map(is_number, row)) > 1


def _is_title(row: delimited.Row) -> bool:
    filled = [cell for cell in row if cell and cell.strip()]
    return len(filled) < 4 or filled[0].lstrip().startswith("#")


def _recognises(probe: Probe) -> bool:
    rows = [row for row in probe.rows if is_data(row) or not _is_title(row)]
    if not rows:
        return probe.path.suffix.lower() in (".txt", ".csv", ".tsv") and not probe.head.strip(
            b"\xef\xbb\xbf\xff\xfe\r\n\t "
        )
    return len(rows[0]) >= 6 and is_data(rows[0])


def _read(source: SourceRef) -> Detections:
    slices = delimited.read_slices(source.path, source.options.sheet)
    first = _without_titles(next(slices))
    if first.is_empty():
        return Detections.from_rows(pl.DataFrame(schema=dict.fromkeys([*_START, LINE], pl.Int64)))
    count = first.width - 1
    while count > 6 and first[:, count - 1].null_count() == len(first):
        count -= 1
    if count < 6:
        raise InputError(
            f"{place(first, 0, source.path)}: {count} values, but MOTChallenge text has at least "
            "6 (frame, id, left, top, width, height). Add a header that names the columns."
        )
    rows = delimited.joined(_values(grid, count, source) for grid in chain([first], slices))
    rows = box_columns.blanks_as_nan(rows)
    if ((rows["width"] == -1) & (rows["height"] == -1)).all():
        return _table(rows.drop("width", "height"), source)
    if not (source.options.xy or source.options.format) and (doubt := _doubt(rows)):
        raise InputError(
            f"{source.path}: has no header, and its numbers do not behave like MOTChallenge's "
            f"frame, id, left, top, width and height: {doubt}. Add a header that names the "
            "columns, or give --format mot if they are such boxes."
        )
    xy = source.options.xy or (_six_columns(rows, source) if count == 6 else None)
    return _table(box_columns.to_corner(rows, xy), source)


def _table(rows: pl.DataFrame, source: SourceRef) -> Detections:
    rows = box_columns.in_pixels(rows, source)
    return Detections.from_rows(box_columns.from_origin(rows, source))


def _doubt(rows: pl.DataFrame) -> str | None:
    """Return what speaks against some rows being MOTChallenge's boxes, if anything does."""
    some = rows.gather_every(1 + len(rows) // 2000).select(_START[2:6])
    some = some.filter(pl.sum_horizontal(_START[2:6]).is_finite())
    if len(some) < _FEWEST_ROWS:
        return None
    x, y, width, height = some.to_numpy().astype(np.float64).T
    if np.mean((width <= 0) | (height <= 0)) > 0.5:
        return "most would have no size"
    with np.errstate(all="ignore"):
        if np.nanmedian(np.maximum(width / height, height / width)) > _SLIMMEST:
            return "most would be lines"
    sides = (x, width), (y, height)
    if all((end > start).all() for start, end in sides) and any(
        2 * np.std(end - start) < np.std(end) for start, end in sides
    ):
        return "their sizes follow their positions, like a second corner's (for that, --xy corners)"
    steps = np.diff(rows["track"].head(2000).to_numpy().astype(np.float64))
    if rows["frame"].is_unique().all() and min(np.mean(steps > 0), np.mean(steps < 0)) > 0.25:
        return "with one row for each frame, the id goes up and down like a coordinate"
    return None


def _without_titles(grid: pl.DataFrame) -> pl.DataFrame:
    start = next((i for i, row in enumerate(delimited.head_rows(grid)) if is_data(row)), 0)
    return _without_comments(grid[start:])


def _without_comments(grid: pl.DataFrame) -> pl.DataFrame:
    comments = grid["0"].str.starts_with("#")
    return grid.filter(~comments.fill_null(False)) if comments.any() else grid


def _values(grid: pl.DataFrame, count: int, source: SourceRef) -> pl.DataFrame:
    """Return the values in some lines of a file that has `count` columns."""
    rest = ["class", "visibility"] if count < 10 else ["world_x", "world_y", "world_z"]
    names = [*_START, *rest]
    names += [f"column_{i}" for i in range(len(names) + 1, grid.width)]
    grid = _without_comments(grid).rename(dict(zip(grid.columns[:-1], names, strict=False)))
    # -1 throughout is how the format says that a column is not used.
    grid = grid.drop(c.name for c in grid[:, 6:-1] if (c == "-1").all())
    numeric = [name for name in grid.columns if name not in ("class", LINE)]
    box_columns.check_thousands(grid, numeric[2:], source)
    rows = to_numbers(grid, numeric, source.path, whole=_START[:2], decimal=source.options.decimal)
    if (row := first_true(rows["frame"].is_null())) is not None:
        raise InputError(f"{place(rows, row, source.path)}: the frame number is missing. Add it.")
    rows = rows.drop(c.name for c in rows[:, 6:-1] if c.dtype.is_float() and (c == -1).all())
    rows = rows.with_columns(pl.when(pl.col("track") >= 0).then("track").alias("track"))
    if "class" in rows.columns:
        rows = rows.with_columns(_classes(rows["class"]))
    if len(extra := [n for n in rows.columns if n.startswith("column_")]) >= _SHORTEST_EMBEDDING:
        vectors = pl.concat_arr(pl.col(extra).cast(pl.Float32)).alias(EMBEDDING)
        return rows.with_columns(vectors).drop(extra)
    return rows


def _classes(given: pl.Series) -> pl.Series:
    """Return classes in which 1.0 is 1, and -1 is none."""
    spellings = given.drop_nulls().unique()
    number = spellings.str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)
    whole = number.cast(pl.Int64, strict=False)
    names = whole.cast(pl.String).zip_with(
        (whole == number).fill_null(False), spellings.str.strip_chars()
    )
    return (
        given
        if names.equals(spellings) and "-1" not in names
        else given.replace(spellings, names.replace("-1", None))
    )


def _six_columns(rows: pl.DataFrame, source: SourceRef) -> str:
    """Settle whether x, y are a corner, as in MOTChallenge, or a centre, as for silkworms."""
    x, y, width, height = (rows[name].fill_nan(None) for name in _START[2:6])
    # A centre lies at least half a box inside the frame, since labelling tools clip boxes.
    if rows["track"].is_null().all() or ((x < width / 2 - 1) | (y < height / 2 - 1)).any():
        return "corner"
    if re.search(r"(?i)\bMST[-_ ]?(50|100)(?!\d)", str(source.path.absolute())):
        message = (
            f"{source.path}: read as box centres, as the silkworm data sets give them. "
            "If they are corners, give --xy corner."
        )
        warnings.warn(message, PhenomotWarning, stacklevel=2)
        return "centre"
    if seqinfo.seqinfo_of(source.path):
        return "corner"
    raise InputError(
        f"{place(rows, 0, source.path)}: with six columns, x and y may be a box's top-left corner "
        "(MOTChallenge) or its centre (the silkworm data sets). Give --xy corner or --xy centre."
    )


def _write_rows(table: Detections, path: Path, *rest: pl.Expr) -> None:
    start = pl.col(_START[:6]).fill_null(-1)
    ending = (column.alias(str(i)) for i, column in enumerate(rest))
    with path.open("wb") as file:
        for piece in in_pieces(table.rows.select(start, *ending), belongs(table)):
            piece.write_csv(file, include_header=False)


def _write(table: Detections, path: Path) -> None:
    score = pl.col("score").fill_nan(None).fill_null(1)
    _write_rows(table, path, score, *[pl.lit(-1)] * 3)


def _write_truth(table: Detections, path: Path) -> None:
    """Write nine columns. The seventh is a flag, since TrackEval would drop a row scored 0.9."""
    table = identified(table, "MOTChallenge truth")
    counts = pl.col("score").ne_missing(0).cast(pl.Int64)
    visible = (
        pl.col("visibility").cast(pl.Float64, strict=False)
        if "visibility" in table.rows
        else pl.lit(1)
    )
    _write_rows(
        table,
        path,
        counts,
        pl.col("class").cast(pl.Int64, strict=False).fill_null(1),
        visible.fill_null(1),
    )


FORMATS = [
    Format("mot", ".txt", _recognises, _read, _write),
    Format("mot-gt", ".txt", None, _read, _write_truth),
]
