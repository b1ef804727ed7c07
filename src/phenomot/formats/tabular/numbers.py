"""Numbers from cells of text, in the spellings that people and spreadsheets use."""

from collections.abc import Sequence

import polars as pl

from phenomot.data.table import LINE
from phenomot.errors import InputError

MISSING = ["", "-", "--", "?", "na", "n/a", "#n/a", "<na>", "null", "none", "-nan(ind)"]
# Spellings that only one decimal mark explains; 1,234 and 1.234 fit both.
ONLY = {
    mark: rf"^[-+]?(?:(?:0?|\d{{4,}}){m}\d+|\d+{m}(?:\d{{1,2}}|\d{{4,}})|\d+{m}\d*e.*"
    rf"|.*\d{other}\d{{3}}[.,]\d+)$"
    for mark, m, other in (("point", r"\.", ","), ("comma", ",", r"\."))
}


def to_numbers(
    cells: pl.DataFrame,
    columns: Sequence[str],
    where: object,
    *,
    whole: Sequence[str] = (),
    decimal: str | None = None,
) -> pl.DataFrame:
    """Return `cells` with `columns` as Float64, and those also in `whole` as Int64.

    Blank cells and words such as NA become null. Anything else that is no number is refused, naming
    `where` and the row's `_line`. The decimal mark, "point" or "comma", is
    decided for all columns together.
    """
    kinds = {name: pl.Int64 if name in whole else pl.Float64 for name in columns}
    quick = cells.select(
        pl.nth(cells.columns.index(n)).cast(k, strict=False) for n, k in kinds.items()
    )
    text = [name for name in columns if cells[name].dtype == pl.String]
    failed = [name for name in text if quick[name].null_count() > cells[name].null_count()]
    done = {name: quick[name] for name in columns}
    for name in set(whole) - set(text):
        if cells[name].dtype.is_float():
            done[name] = _whole(cells[name].fill_nan(None), done[name], cells, where)
    if failed or decimal == "comma":
        tidy = {name: _tidy(cells[name]) for name in failed}
        if decimal or any(column.str.contains(",", literal=True).any() for column in tidy.values()):
            tidy |= {name: _tidy(cells[name]) for name in text if name not in failed}
            decimal = decimal or _decimal_mark(list(tidy.values()), cells, where)
        for name, column in tidy.items():
            done[name] = _parse(column, decimal, name in whole, cells, where)
    return cells.with_columns(done.values())


def place(cells: pl.DataFrame, row: int, where: object) -> str:
    """Return the file and line of a row, for the start of a message."""
    return (
        f"{where}, line {cells[LINE][row]}" if LINE in cells.columns else f"{where}, row {row + 1}"
    )


def first_true(flags: pl.Series) -> int | None:
    """Return the position of the first true value, if there is one."""
    return int(flags.arg_true()[0]) if flags.any() else None


def _tidy(column: pl.Series) -> pl.Series:
    column = column.str.strip_chars()
    if column.cast(pl.Float64, strict=False).null_count() == column.null_count():
        return column
    column = column.str.to_lowercase().str.replace("[\u2212\u2013]", "-").str.strip_chars_start("'")
    column = column.str.replace_all(r"[\s'\u2019](\d{3})\b", "$1")
    return column.set(column.is_in(MISSING).fill_null(False), None)


def _decimal_mark(columns: list[pl.Series], cells: pl.DataFrame, where: object) -> str:
    seen = [m for m, only in ONLY.items() if any(c.str.contains(only).any() for c in columns)]
    if len(seen) == 1:
        return seen[0]
    for column in columns:
        row = first_true(column.str.contains(r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$" if seen else r"\d,\d"))
        if row is not None:
            raise InputError(
                f"{place(cells, row, where)}: '{cells[column.name][row]}' in {column.name} may "
                "hold a decimal mark or a thousands mark. "
                "Say which with --decimal comma or --decimal point."
            )
    return "either"


def _parse(
    column: pl.Series, decimal: str | None, whole: bool, cells: pl.DataFrame, where: object
) -> pl.Series:
    if decimal in ("point", "comma"):
        group = "," if decimal == "point" else "."
        grouped = column.str.contains(
            rf"^[-+]?[1-9]\d{{0,2}}(\{group}\d{{3}})+([.,]\d*)?$".replace(r"\,", ",")
        )
        column = column.str.replace_all(group, "", literal=True).zip_with(
            grouped.fill_null(False), column
        )
    if decimal in ("comma", "either"):
        column = column.str.replace(",", ".", literal=True)
    values = column.str.strip_chars_end("% ").cast(pl.Float64, strict=False)
    values = (values / 100).zip_with(column.str.ends_with("%").fill_null(False), values)
    if (row := first_true(values.is_null() & column.is_not_null())) is not None:
        raise InputError(
            f"{place(cells, row, where)}: '{shown(cells[column.name][row])}' in {column.name} is "
            "not a number. Correct it, or leave the cell empty."
        )
    if not whole:
        return values
    # Through text where possible: a float cannot hold a time stamp in nanoseconds.
    exact = column.cast(pl.Int64, strict=False).fill_null(values.cast(pl.Int64, strict=False))
    return _whole(values.fill_nan(None), exact, cells, where)


def _whole(values: pl.Series, exact: pl.Series, cells: pl.DataFrame, where: object) -> pl.Series:
    row = first_true(values.is_not_null() & (exact.is_null() | (values != values.round())))
    if row is not None:
        raise InputError(
            f"{place(cells, row, where)}: '{cells[values.name][row]}' in {values.name} is not a "
            "whole number of at most 18 digits. "
            "Correct it; real time belongs in a column named time."
        )
    return exact


def shown(text: str) -> str:
    """Return a cell short enough for a message, on one line."""
    return " ".join(text.split())[:40]
