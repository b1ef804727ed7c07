"""Any table, as people save it, split into cells of text."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from phenomot.data.table import LINE
from phenomot.errors import InputError
from phenomot.formats import limits
from phenomot.formats.plain_text import HEAD_ROWS, sniff, unused_name, utf8
from phenomot.formats.tabular import workbooks

Row = Sequence[str | None]
_SLICE_BYTES = 2**25
# A row of these below the header is not data.
_UNIT = re.compile(
    r"\s*(\(\D*\)|\[\D*\]|px|pixels?|[cmnu\u00b5\u03bc]?m|microns?|deg|rad|m?s|sec|min|h|d|days?|hours?"
    r"|[-%#])\s*"
)


def read_grid(
    path: Path, sheet: str | None = None, knows: Callable[[str], bool] | None = None
) -> pl.DataFrame:
    """Return the rows of a text table or workbook that are not blank, header and titles included.

    The columns are "0", "1", ... (text, null where empty) and `_line`. Of several sheets, the
    one is read in which `knows` finds column names.
    """
    return joined(read_slices(path, sheet, knows))


def read_slices(
    path: Path, sheet: str | None = None, knows: Callable[[str], bool] | None = None
) -> Iterator[pl.DataFrame]:
    """As `read_grid`, in one or more slices: cells of text take several times a file's size."""
    raw = limits.read_bytes(path)
    if is_workbook(raw):
        return iter([_without_blanks(numbered(workbooks.read(path, sheet, knows)))])
    return split(utf8(raw), path)


def joined(slices: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Return slices as one table, with `_line` last."""
    return pl.concat(slices, how="diagonal").select(pl.exclude(LINE), LINE)


def is_workbook(head: bytes) -> bool:
    """Return whether a file starts as Excel and OpenDocument workbooks do."""
    return head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def split(text: bytes, path: Path) -> Iterator[pl.DataFrame]:
    """As `read_slices`, from UTF-8 text."""
    if b"\0" in text[:4096]:
        raise InputError(f"{path}: this is not a text file. Save the table as CSV (UTF-8).")
    if b"\n" not in text[:65536].rstrip():
        text = text.replace(b"\r", b"\n")  # "CSV (Macintosh)"
    separator, head = sniff(text[: 2**21])
    width = max(map(len, head), default=1)
    limits.check(path, width, limits.COLUMNS, "columns", "Give one row per object and frame.")
    size = len(text) if b'"' in text else _SLICE_BYTES  # A line end in quotes is no place to cut.
    start = above = 0
    while start < len(text) or not above:
        end = text.find(b"\n", start + size) + 1 or len(text)
        piece = text[start:end]
        ends = np.frombuffer(piece, np.uint8) == ord("\n")  # Many times quicker than bytes.count.
        count = int(np.count_nonzero(ends)) + (not piece.endswith(b"\n"))
        limits.check_rows(path, above + count)
        grid = _split_slice(piece.rstrip(b"\x1a"), count, separator, width, path)
        yield _without_blanks(grid.with_columns(pl.col(LINE) + above))
        start, above = end, above + count


def _split_slice(text: bytes, count: int, separator: str, width: int, path: Path) -> pl.DataFrame:
    text = text if text.endswith(b"\n") else text + b"\n"
    if separator == " " and any(gap in text for gap in (b"  ", b"\t", b"\n ", b" \n", b" \r")):
        text = re.sub(rb"(?m)^ | (?=\r?$)", b"", re.sub(rb"[ \t]+", b" ", text))
    header = separator.join(map(str, range(width))).encode() + b"\n"
    try:
        grid = pl.read_csv(header + text, separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError:
        grid = pl.DataFrame()
    if len(grid) == count and not (b'"' in text and f'{separator} "'.encode() in text):
        return numbered(grid)
    return _split_irregular(text.decode(), separator, path)


def head_rows(grid: pl.DataFrame) -> list[Row]:
    """Return the first rows of a grid."""
    return list(grid.head(HEAD_ROWS).drop(LINE).rows())


def find_header(rows: Sequence[Row], knows: Callable[[str], bool] | None = None) -> int:
    """Return the position of the header: the row with most known names, or the first full one."""
    filled = [[cell.strip() for cell in row if cell and cell.strip()] for row in rows]
    if knows is not None:
        known = [sum(map(knows, cells)) for cells in filled]
        if max(known) > 1:
            return known.index(max(known))
    full = max(map(len, filled))
    # A header may lack the name of an index column.
    enough = full - 1 if full > 3 else full
    return next(
        i
        for i, cells in enumerate(filled)
        if len(cells) >= enough or (len(cells) > 1 and not rows[i][0] and len(cells) == full - 1)
    )


def with_header(
    grid: pl.DataFrame,
    header: int,
    path: Path,
    with_unit: Callable[[str, str | None], str] = lambda name, _: name,
) -> pl.DataFrame:
    """Return the rows below the header, under its names, and `_line`.

    `with_unit` makes a column's name from its cells in the header and in a row of units.
    """
    given = [(cell or "").strip() for cell in grid.drop(LINE).row(header)]
    last = max(i for i, name in enumerate(given) if name)
    body = grid[header + 1 :]
    if any(cell and cell[0] == " " for cell in grid.drop(LINE).row(header)[1:]):
        body = body.with_columns(pl.col(pl.String).str.strip_chars())  # Padded for the eye.
    below = [cell for row in head_rows(body[:1]) for cell in row if cell and cell.strip()]
    if (
        len(body) > 1
        and below
        and (len(below) > 1 or body[0, 0] is None)
        and all(map(_UNIT.fullmatch, below))
    ):
        given, body = list(map(with_unit, given, body.row(0))), body[1:]
    # Files that were joined end to end repeat their header.
    if (body[:, last] == grid[header, last]).any():
        same = [pl.col(str(i)).eq_missing(grid[header, i]) for i in range(last + 1)]
        body = body.filter(~pl.all_horizontal(same))
    names = {LINE: LINE}
    for i, name in enumerate(given):
        if not name:
            used = body.filter(pl.col(str(i)).str.strip_chars() != "")
            if used.is_empty():
                continue
            if i > last and len(used) < len(body):
                raise InputError(
                    f"{path}, line {used[LINE][0]}: '{used[0, i]}' has no column name above it. "
                    "Put quotes around values that contain the separator, or name the column."
                )
        names[str(i)] = unused_name(name or f"column_{i + 1}", list(names.values()))
    return body.select(*list(names)[1:], LINE).rename(names)


def _without_blanks(grid: pl.DataFrame) -> pl.DataFrame:
    suspects = (grid.to_series(0).str.strip_chars_start().fill_null("") == "").arg_true()
    if suspects.is_empty():
        return grid
    filled = pl.any_horizontal(pl.exclude(LINE).str.strip_chars() != "").fill_null(False)
    return grid.filter(~pl.col(LINE).is_in(grid[suspects].filter(~filled)[LINE].implode()))


def _split_irregular(text: str, separator: str, path: Path) -> pl.DataFrame:
    """Split text with stray quotes, cells of several lines, or rows of many lengths."""
    padded = (
        re.search(f'(?m)^(?:[^"\n]|"[^"]*")*?{re.escape(separator)} +"', text[:4096]) is not None
    )
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=padded)
    rows, ends = [], [0]
    try:
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:
        rows.append(['"\n'])
        ends.append(0)
    # A quote that is never closed swallows the rest of the file, its last line end included.
    if rows[-1] and rows[-1][-1].endswith("\n") and not text.endswith('\n"\n'):
        raise InputError(
            f"{path}, line {ends[-2] + 1}: a quote is never closed. Close or remove it."
        )
    width = max(1, *map(len, rows))
    limits.check(path, width, limits.COLUMNS, "columns", "Give one row per object and frame.")
    columns = {
        str(i): pl.Series(
            [row[i] or None if i < len(row) else None for row in rows], dtype=pl.String
        )
        for i in range(width)
    }
    return pl.DataFrame({**columns, LINE: pl.Series(ends[:-1]) + 1})


def numbered(table: pl.DataFrame) -> pl.DataFrame:
    """Return a table with `_line`, from 1."""
    return table.with_columns(pl.int_range(1, len(table) + 1).alias(LINE))
