"""MOTChallenge text: frame, id, left, top, width, height, and what its dialects add."""

import re
import warnings
from pathlib import Path

import polars as pl

from phenomot.data import Detections
from phenomot.data.table import EMBEDDING, LINE
from phenomot.errors import InputError, PhenomotWarning
from phenomot.formats import boxes, cells, sequence
from phenomot.formats.base import Format, Probe, Source
from phenomot.formats.exporting import kept
from phenomot.formats.numbers import first_true, place, to_numbers

_START = ["frame", "track", "x", "y", "width", "height", "score"]
_SHORTEST_EMBEDDING = 16  # DeepSORT's detection files carry one after the tenth column.
_NUMBER = re.compile(r"\s*[-+\u2212]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?\s*")


def is_number(cell: str | None) -> bool:
    """Return whether a cell holds a number."""
    return bool(cell and _NUMBER.fullmatch(cell))


def is_data(row: cells.Row) -> bool:
    """Return whether a row is one of numbers, not a header or a title."""
    return len(row) > 1 and is_number(row[0]) and sum(map(is_number, row)) > 1


def _is_title(row: cells.Row) -> bool:
    filled = [cell for cell in row if cell and cell.strip()]
    return len(filled) < 4 or filled[0].lstrip().startswith("#")


def _recognises(probe: Probe) -> bool:
    rows = [row for row in probe.rows if is_data(row) or not _is_title(row)]
    if not rows:
        return probe.path.suffix.lower() in (".txt", ".csv", ".tsv") and not probe.head.strip(
            b"\xef\xbb\xbf\xff\xfe\r\n\t "
        )
    return len(rows[0]) >= 6 and is_data(rows[0])


def _read(source: Source) -> Detections:
    path = source.path
    grid = cells.read_grid(path, source.options.sheet)
    start = next((i for i, row in enumerate(cells.head_rows(grid)) if is_data(row)), 0)
    grid = grid[start:]
    if (comments := grid["0"].str.starts_with("#")).any():
        grid = grid.filter(~comments.fill_null(False))
    if grid.is_empty():
        return Detections.from_rows(pl.DataFrame(schema=dict.fromkeys([*_START, LINE], pl.Int64)))
    while grid.width > 7 and grid[:, -2].null_count() == len(grid):
        grid = grid.drop(grid.columns[-2])
    if grid.width < 7:
        raise InputError(
            f"{place(grid, 0, path)}: {grid.width - 1} values, but MOTChallenge text has at least "
            "6 (frame, id, left, top, width, height). Add a header that names the columns."
        )
    grid.columns = [*_names(grid.width - 1), LINE]
    return Detections.from_rows(_values(grid, source))


def _names(count: int) -> list[str]:
    if count < 10:
        return [*_START, "class", "visibility"][:count]
    return [
        *_START,
        "world_x",
        "world_y",
        "world_z",
        *(f"column_{i}" for i in range(11, count + 1)),
    ]


def _values(grid: pl.DataFrame, source: Source) -> pl.DataFrame:
    six = grid.width == 7
    # -1 throughout is how the format says that a column is not used.
    grid = grid.drop(c.name for c in grid[:, 6:-1] if (c == "-1").all() and not c.has_nulls())
    numeric = [name for name in grid.columns if name not in ("class", LINE)]
    rows = to_numbers(
        grid, numeric, source.path, whole=["frame", "track"], decimal=source.options.decimal
    )
    if (row := first_true(rows["frame"].is_null())) is not None:
        raise InputError(f"{place(rows, row, source.path)}: the frame number is missing. Add it.")
    rows = rows.drop(c.name for c in rows[:, 6:-1] if c.dtype.is_float() and (c == -1).all())
    rows = rows.with_columns(pl.when(pl.col("track") >= 0).then("track").alias("track"))
    if "class" in rows.columns:
        name = pl.col("class").str.strip_chars()
        number = name.cast(pl.Float64, strict=False)
        name = (
            pl.when(number == number.round())
            .then(number.cast(pl.Int64, strict=False).cast(pl.String))
            .otherwise(name)
        )
        rows = rows.with_columns(pl.when(name != "-1").then(name).alias("class"))
    if len(extra := [n for n in rows.columns if n.startswith("column_")]) >= _SHORTEST_EMBEDDING:
        rows = rows.with_columns(pl.concat_arr(pl.col(extra).cast(pl.Float32)).alias(EMBEDDING))
        rows = rows.drop(extra)
    rows = boxes.from_origin(boxes.blanks_as_nan(rows), source)
    if ((rows["width"] == -1) & (rows["height"] == -1)).all():
        return rows.drop("width", "height")
    return boxes.to_corner(rows, source.options.xy or (_six_columns(rows, source) if six else None))


def _six_columns(rows: pl.DataFrame, source: Source) -> str:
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
    if sequence.seqinfo_of(source.path):
        return "corner"
    raise InputError(
        f"{place(rows, 0, source.path)}: with six columns, x and y may be a box's top-left corner "
        "(MOTChallenge) or its centre (the silkworm data sets). Give --xy corner or --xy centre."
    )


def _write_rows(table: Detections, path: Path, *rest: pl.Expr) -> None:
    start = pl.col(_START[:6]).fill_null(-1)
    ending = (column.alias(str(i)) for i, column in enumerate(rest))
    table.rows.select(start, *ending).write_csv(path, include_header=False)


def _write(table: Detections, path: Path) -> None:
    score = pl.col("score").fill_nan(None).fill_null(1)
    _write_rows(kept(table), path, score, *[pl.lit(-1)] * 3)


def _write_truth(table: Detections, path: Path) -> None:
    """Write nine columns. The seventh is a flag, since TrackEval would drop a row scored 0.9."""
    table = kept(table).tracked()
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
