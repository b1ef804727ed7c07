"""The frames and real time of a headed table, from its frame, file, date and time columns."""

import warnings
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from phenomot.data import Clock
from phenomot.data.arrays import Floats, Ints
from phenomot.data.dates import UnclearDateError, elapsed, parse_dates
from phenomot.errors import InputError, PhenomotWarning
from phenomot.formats import photos, roles
from phenomot.formats.base import Source
from phenomot.formats.numbers import MISSING, first_true, place, shown, to_numbers

_DAY = 86400.0
_NUMBER = r"^\s*[-+\u2212]?[\d.,' \u00a0\u202f]*\d([eE][-+]?\d+)?\s*$"
_DIGIT_DATE = r"^(19|20)\d\d[01]\d[0-3]\d$|\..*\.\d\d(\d\d)?$"  # 20240304 or 4.3.2024
_CLOCK_TIME = r"^\d+:\d\d(:\d\d)?([.,]\d+)?$"
Moments = tuple[Floats, datetime | None]  # (N,) seconds, NaN where unknown, and the date at 0


def frames_and_clock(
    table: pl.DataFrame, found: dict[str, str], source: Source
) -> tuple[Ints, Clock]:
    """Return each row's frame and the clock. Roles that turn out to be wrong leave `found`."""
    _settle_roles(table, found, source)
    moments = _moments(table, found, source)
    if "frame" in found:
        frames = _frame_numbers(table, found["frame"], source)
        clock = _timed(frames, moments, source)
        return frames, _named(clock, frames, table[found["file"]]) if "file" in found else clock
    if "file" in found and (moments is None or not _one_moment_each(table[found["file"]], moments)):
        names = _filled(table, found["file"], source).cast(pl.String).str.strip_chars()
        listed = names.unique().sort().to_list()
        pairing = photos.pair(listed, source, listed[0] if listed else "", every_photo=True)
        return names.replace_strict(
            listed, pairing.frames, return_dtype=pl.Int64
        ).to_numpy(), pairing.clock
    if moments is None:
        raise InputError(
            f"{source.path}: no column says which frame a row belongs to (there are "
            f"{roles.listed(table.columns)}). "
            "Add a column frame, or name it with --columns frame=NAME."
        )
    if (row := first_true(pl.Series(np.isnan(moments[0])))) is not None:
        raise InputError(f"{place(table, row, source.path)}: the time is missing. Add it.")
    seconds, index = np.unique(moments[0], return_inverse=True)
    clock = Clock(np.arange(1, len(seconds) + 1), seconds, moments[1])
    return index + 1, _named(clock, index + 1, table[found["file"]]) if "file" in found else clock


def _settle_roles(table: pl.DataFrame, found: dict[str, str], source: Source) -> None:
    """Look at the values where a name can mean two things."""
    if name := found.pop("t", None):
        values = to_numbers(table, [name], source.path, decimal=source.options.decimal)[name]
        found["frame" if (values == values.round()).all() else "time"] = name
    if "frame" in found and len(table) and not _holds(table[found["frame"]], _NUMBER):
        name = found.pop("frame")
        dated = _holds(table[name], r"^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}([ T][\d:.]+)?$")
        found["time" if dated else "file"] = name
    if "file" in found and "frame" not in found and _holds(table[found["file"]], r"^\d+$"):
        found["frame"] = found.pop("file")


def _holds(column: pl.Series, pattern: str) -> bool:
    """Return whether most of a column's first values match."""
    values = _text(column.head(200)).drop_nulls()
    return 2 * int(values.str.contains(pattern).sum()) >= len(values)


def _text(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String).str.strip_chars()
    return text.set(
        text.is_in([*MISSING, *map(str.upper, MISSING), "NaT", "NaN"]).fill_null(False), None
    )


def _filled(table: pl.DataFrame, name: str, source: Source) -> pl.Series:
    if (row := first_true(table[name].is_null())) is not None:
        raise InputError(
            f"{place(table, row, source.path)}: {name} is empty. Fill it in, or remove the row."
        )
    return table[name]


def _frame_numbers(table: pl.DataFrame, name: str, source: Source) -> Ints:
    table = to_numbers(table, [name], source.path, whole=[name], decimal=source.options.decimal)
    return _filled(table, name, source).to_numpy()


def _one_moment_each(names: pl.Series, moments: Moments) -> bool:
    pairs = pl.DataFrame({"name": names, "time": moments[0]}).unique()
    return len(pairs) == pairs["name"].n_unique() == pairs["time"].n_unique()


def _moments(table: pl.DataFrame, found: dict[str, str], source: Source) -> Moments | None:
    for role in ("time", "date"):
        if role in found and table[found[role]].null_count() == len(table):
            del found[role]
    name = found.get("time") or found.get("date")
    if name is None:
        return None
    column = table[name]
    if isinstance(column.dtype, pl.Duration):
        return column.dt.total_microseconds().to_numpy() / 1e6, None
    if (column.dtype.is_numeric() or _holds(column, _NUMBER)) and not _holds(column, _DIGIT_DATE):
        values = to_numbers(table, [name], source.path, decimal=source.options.decimal)[name]
        return _from_numbers(values.to_numpy(), name)
    text = _text(column)
    if "time" in found and "date" in found and _holds(text, r"^\d\d?:\d\d"):
        text = _text(table[found["date"]]).str.replace(r"[ T]00:00:00(\.0+)?$", "") + " " + text
    if _holds(text, _CLOCK_TIME):
        parts = text.str.replace(",", ".").str.split(":").cast(pl.List(pl.Float64), strict=False)
        # Two parts are hours and minutes, unless the second has decimals.
        scale = 1 if _holds(text, r":.*[:.,]") else 60
        weighed = parts.list.eval(pl.element() * 60.0 ** pl.int_range(pl.len()).reverse())
        return weighed.list.sum().to_numpy() * scale, None
    if "frame" in found and not _holds(text, r"\d.*\d"):  # "morning" is the user's own word.
        found.pop("time", None)
        return None
    return _from_dates(text.alias(name), table, source)


def _from_numbers(values: Floats, name: str) -> Moments | None:
    if np.isnan(values).all():
        return None
    first = float(np.nanmin(values))
    if "date" in name.lower() and 20_000 < first < 80_000:  # Days, as a spreadsheet counts them.
        return np.round((values - first) * _DAY), datetime(1899, 12, 30) + timedelta(
            seconds=round(first * _DAY)
        )
    for per_second in (1, 1e3, 1e6, 1e9):  # Counted from 1970.
        if 1e9 < first / per_second < 4e9 and (name != "time" or per_second > 1):
            return (values - first) / per_second, datetime.fromtimestamp(first / per_second, UTC)
    return values * roles.time_unit(name), None


def _from_dates(text: pl.Series, table: pl.DataFrame, source: Source) -> Moments:
    spellings = text.drop_nulls().unique(maintain_order=True).to_list()
    try:
        parsed = parse_dates(spellings, source.options.date_order)
    except UnclearDateError as error:
        raise InputError(f"{source.path}, column {text.name}: {error}") from error
    dates = [moment for moment in parsed if moment]
    zoned = [moment is not None and moment.tzinfo is not None for moment in parsed]
    if len(dates) < len(parsed) or len(set(zoned)) > 1:
        wrong = spellings[parsed.index(None) if None in parsed else zoned.index(not zoned[0])]
        raise InputError(
            f"{place(table, text.index_of(wrong) or 0, source.path)}: '{shown(wrong)}' in "
            f"{text.name} is not a "
            "whole date like the others. Write it like 2024-03-04 14:30, with the year."
        )
    seconds = text.replace_strict(spellings, elapsed(dates), default=None, return_dtype=pl.Float64)
    return seconds.to_numpy(), min(dates)


def _timed(frames: Ints, moments: Moments | None, source: Source) -> Clock:
    if moments is None:
        return Clock.infer(frames)
    known = np.isfinite(moments[0])
    keys, first = np.unique(frames[known], return_index=True)
    seconds = moments[0][known][first]
    steps = np.diff(seconds, prepend=-np.inf)
    if (steps < 0).any():
        late = int(np.argmax(steps < 0))
        raise InputError(
            f"{source.path}: frame {keys[late]} has an earlier time than frame {keys[late - 1]}. "
            "Correct it, or ignore the times with --columns time=none,date=none."
        )
    if (steps == 0).any():
        if (steps[1:] % _DAY == 0).all():
            if steps[1:].any():
                message = (
                    f"{source.path}: several frames share a day, so real time is left unknown."
                )
                warnings.warn(message, PhenomotWarning, stacklevel=2)
            return Clock.infer(frames)
        seconds[steps == 0] = np.nan  # A clock that ticks slower than the frames: interpolate.
    every = np.unique(frames)
    by_frame = np.full(len(every), np.nan)
    by_frame[np.searchsorted(every, keys)] = seconds
    clock = Clock.infer(every, by_frame)
    return clock if clock.seconds is None else replace(clock, start=moments[1])


def _named(clock: Clock, frames: Ints, names: pl.Series) -> Clock:
    """Return the clock with file names, if every frame has one of its own."""
    keys, first = np.unique(frames, return_index=True)
    listed = names.cast(pl.String).gather(first)
    if len(keys) < len(clock) or listed.has_nulls() or listed.n_unique() < len(keys):
        return clock
    return replace(clock, names=tuple(listed))
