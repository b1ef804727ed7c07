"""Tables that go to and from spreadsheets: sample sheets, trait tables, odometry."""

import os
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from phenomot.data.table import LINE
from phenomot.formats.atomic import replacing
from phenomot.formats.base import reading
from phenomot.formats.plain_text import plain
from phenomot.formats.tabular import delimited

# A spreadsheet runs a cell that starts with one of these as a formula, unless an apostrophe comes
# first. Text that has apostrophes already gets one more, so that reading can undo it exactly.
_FORMULA = r"[=+\-@\t\r][\s\S]"
_SIGNED_NUMBER = r"^[-+]\d*[.,]?\d+([eE][-+]?\d+)?$"


def read_table(
    path: str | os.PathLike[str], *, expect: Iterable[str] = (), sheet: str | None = None
) -> pl.DataFrame:
    """Read CSV, TSV, a workbook or Parquet into columns of trimmed text, and `_line`.

    Empty cells are null; titles above the header and blank rows are left out. A header that differs
    from a name in `expect` only in letter case, spaces or punctuation takes that name.
    """
    path = Path(path)
    expected = {plain(name): name for name in expect}

    def knows(name: str) -> bool:
        return plain(name) in expected

    with reading(path):
        with path.open("rb") as file:
            parquet = file.read(4) == b"PAR1"
        if parquet:
            table = delimited.numbered(pl.read_parquet(path, glob=False).cast(pl.String))
        else:
            grid = delimited.read_grid(path, sheet, knows)
            if grid.is_empty():
                return grid.select(LINE)
            header = delimited.find_header(delimited.head_rows(grid), knows)
            table = unguarded(delimited.with_header(grid, header, path))
    names = {plain(name): name for name in reversed(table.columns) if name != LINE}
    renamed = {names[k]: name for k, name in expected.items() if k in names and name not in table}
    return table.with_columns(
        pl.col(pl.String).str.strip_chars().str.normalize("NFC").replace("", None)
    ).rename(renamed)


def write_csv(frame: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write any frame as CSV, atomically, so that a spreadsheet runs no text as a formula."""
    with replacing(path) as draft:
        guarded(frame).write_csv(draft)


def guarded(frame: pl.DataFrame) -> pl.DataFrame:
    """Return a frame in which text and names that look like formulas start with an apostrophe."""
    nested = [c for c in frame if c.dtype.is_nested()]
    frame = frame.with_columns(
        pl.Series(c.name, [v if v is None else str(v) for v in c.to_list()], pl.String)
        for c in nested
    )
    text = [c.cast(pl.String) for c in frame if c.dtype in (pl.String, pl.Categorical, pl.Enum)]
    frame = frame.with_columns(_guard(column) for column in text)
    return frame.rename(
        dict(zip(frame.columns, _guard(pl.Series(frame.columns, dtype=pl.String)), strict=True))
    )


def unguarded(frame: pl.DataFrame) -> pl.DataFrame:
    """Undo `guarded`."""
    marked = frame.select(pl.col(pl.String).str.starts_with("'").any())
    frame = frame.with_columns(_unguard(frame[one.name]) for one in marked if one.item())
    return frame.rename(dict(zip(frame.columns, _unguard(pl.Series(frame.columns)), strict=True)))


def _guard(text: pl.Series) -> pl.Series:
    risky = text.str.contains(f"^'*{_FORMULA}")
    if not risky.any():
        return text
    risky = (risky & ~text.str.contains(_SIGNED_NUMBER)).fill_null(False)
    return text.str.replace("^", "'").zip_with(risky, text)


def _unguard(text: pl.Series) -> pl.Series:
    return text.str.replace(f"^'('*{_FORMULA})", "$1") if text.str.starts_with("'").any() else text
