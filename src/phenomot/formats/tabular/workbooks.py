"""Excel and OpenDocument workbooks, as cells of text."""

import zipfile
from collections.abc import Callable
from pathlib import Path

import polars as pl

from phenomot.errors import InputError
from phenomot.formats import limits
from phenomot.formats.plain_text import HEAD_ROWS

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def heads(path: Path) -> list[tuple[str | None, ...]]:
    """Return the first rows of every sheet."""
    return [row for grid in _sheets(path, HEAD_ROWS).values() for row in grid.rows()]


def read_all(path: Path, sheet: str | None) -> dict[str, pl.DataFrame]:
    """Return the columns "0", "1", ... of every sheet, or of the one named."""
    sheets = _sheets(path)
    if sheet is not None and sheet not in sheets:
        raise InputError(
            f"{path}: there is no table in a sheet '{sheet}'. Choose from: {', '.join(sheets)}."
        )
    return sheets if sheet is None else {sheet: sheets[sheet]}


def read(path: Path, sheet: str | None, knows: Callable[[str], bool] | None) -> pl.DataFrame:
    """Return the columns "0", "1", ... of `sheet`, or of the one in which `knows` finds names."""
    sheets = read_all(path, sheet)
    known = {
        name: max(sum(map(knows, filter(None, row))) for row in grid[:HEAD_ROWS].rows())
        if knows
        else 0
        for name, grid in sheets.items()
    }
    tables = [name for name in sheets if known[name] > 2 or known[name] == max(known.values())]
    tables = [name for name in tables if sheets[name].width > 1] or tables
    if len(tables) > 1:
        raise InputError(
            f"{path}: several sheets hold tables ({', '.join(tables)}). Name one with --sheet."
        )
    return sheets[tables[0]] if tables else pl.DataFrame(schema={"0": pl.String})


def _sheets(path: Path, rows: int | None = None) -> dict[str, pl.DataFrame]:
    """Return the sheets that are visible and not empty."""
    import fastexcel

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                unpacked = sum(entry.file_size for entry in archive.infolist())
            limits.check(path, unpacked, limits.FILE_BYTES, "bytes unpacked", "Save it as CSV.")
        book = fastexcel.read_excel(path)
        sheets = [
            book.load_sheet(name, header_row=None, skip_rows=0, n_rows=rows, dtypes="string")
            for name in book.sheet_names
        ]
        shown = [one for one in sheets if one.width and one.height and one.visible == "visible"]
        grids = {one.name: one.to_polars() for one in shown}
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path}: this workbook cannot be opened. Save it again as .xlsx."
        ) from error
    for grid in grids.values():
        grid.columns = [str(i) for i in range(grid.width)]
    return grids
