"""When each row of a headed table was seen, from its columns of dates and times."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from phenomot.data.arrays import Floats
from phenomot.data.dates import UnclearDateError, elapsed, parse_dates
from phenomot.errors import InputError
from phenomot.formats.base import SourceRef
from phenomot.formats.plain_text import plain
from phenomot.formats.tabular import column_roles
from phenomot.formats.tabular.numbers import MISSING, place, shown, to_numbers

DAY, _HOUR = 86400.0, 3600.0
_FRAMES_A_SECOND = 4  # the fewest of a video
NUMBER = r"^\s*[-+\u2212]?[\d.,' \u00a0\u202f]*\d([eE][-+]?\d+)?\s*$"
_DIGIT_DATE = r"^(19|20)\d\d[01]\d[0-3]\d$|\..*\.\d\d(\d\d)?$"  # 20240304 or 4.3.2024
_DIGIT_MOMENT = r"^((?:19|20)\d\d[01]\d[0-3]\d)([0-2]\d[0-5]\d(?:[0-5]\d)?)$"
_RECENT_DAYS = 40_000, 55_000  # 2009 to 2050, as a spreadsheet counts them
_CLOCK_TIME = r"^\d+:\d\d(:\d\d)?([.,]\d+)?$"


class Moments(NamedTuple):
    """What one column, or several together, say of the time.

    Attributes:
        seconds: (N,) NaN where unknown.
        start: The date at 0 seconds, when known.
        unit: Seconds in what the column counts; None if it does not say.
    """

    seconds: Floats
    start: datetime | None = None
    unit: float | None = 1.0


def holds(column: pl.Series, pattern: str) -> bool:
    """Return whether most of a column's first values match."""
    values = _text(column.head(200)).drop_nulls()
    if values.is_empty():
        values = _text(column).drop_nulls().head(200)
    return 2 * int(values.str.contains(pattern).sum()) >= len(values)


def moments_of(table: pl.DataFrame, roles: dict[str, str], source: SourceRef) -> Moments | None:
    """Return the time of each row. Roles that turn out to be wrong leave `roles`."""
    if (
        table.is_empty()
        and roles.keys() & {"time", "date"}
        and not roles.keys() & {"frame", "file"}
    ):
        return Moments(np.zeros(0))
    for role in ("time", "date"):
        if role in roles and table[roles[role]].null_count() == len(table):
            del roles[role]
    if "time" in roles and "frame" in roles and _is_a_word(table[roles["time"]]):
        del roles["time"]
    columns = [table[roles[role]] for role in ("date", "time") if role in roles]
    if not columns:
        return None
    if len(columns) == 2 and not holds(columns[1], NUMBER):
        return _of_column(_on_its_day(*columns), table, source)
    is_chosen = column_roles.is_ours(table.columns) or source.options.roles.keys() & {
        "time",
        "date",
    }
    others = map(plain, set(table.columns) - set(roles.values()))
    if not is_chosen and any(name == "month" or column_roles.is_a_time(name) for name in others):
        columns = _with_other_parts(columns, table, roles, source)
    parts = {column.name: _of_column(column, table, source) for column in columns}
    known = {name: part for name, part in parts.items() if part}
    if not known:
        return None
    (name, whole), *finer = sorted(known.items(), key=lambda one: -(one[1].unit or 0))
    for other, part in finer:
        whole = _refined(whole, part, f"{source.path}: the columns {name} and {other}")
    if "time" in roles and whole is not parts.get(roles["time"]):
        del roles["time"]  # it holds only a part, and stays as the user's own column
    if len(columns) == 1 and holds(columns[0], _CLOCK_TIME):
        frames = table[roles["frame"]] if "frame" in roles else None
        if frames is not None:
            _refuse_player_times(columns[0], whole, frames, source)
        return _past_midnight(whole, frames)
    return whole


def _on_its_day(date: pl.Series, time: pl.Series) -> pl.Series:
    """Put the date before a time of day. Any other time stands alone."""
    if not holds(time, r"^\d\d?:\d\d"):
        return time
    day = _text(date).str.replace(r"[ T]00:00:00(\.0+)?$", "")
    return (day + " " + _text(time)).alias(time.name)


def _is_a_word(column: pl.Series) -> bool:
    """Return whether a column holds the user's own words for times, such as "morning"."""
    return column.dtype == pl.String and not holds(column, rf"\d.*\d|{NUMBER}")


def _text(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String).str.strip_chars()
    return text.set(
        text.is_in([*MISSING, *map(str.upper, MISSING), "NaT", "NaN"]).fill_null(False), None
    )


def _with_other_parts(
    columns: list[pl.Series], table: pl.DataFrame, roles: dict[str, str], source: SourceRef
) -> list[pl.Series]:
    """Add the columns that may hold another part of the time, such as day beside hours."""
    key, own = roles.get("frame") or roles.get("file"), _of_column(columns[-1], table, source)
    is_complete = own and own.start and own.unit != DAY
    tells_frames_apart = key and table[key].n_unique() == columns[-1].n_unique()
    if is_complete or (tells_frames_apart and not column_roles.is_a_time(columns[-1].name)):
        return columns
    named = {plain(name): name for name in table.columns}
    if "date" not in roles and {"year", "month", "day"} <= named.keys():
        year, month, day = (_text(table[named[part]]) for part in ("year", "month", "day"))
        date = (year + "-" + month + "-" + day).alias("date")
        table = table.drop(named["day"])
        columns = [date, *(column for column in columns if column.name != named["day"])]
    return columns + [
        column
        for column in table
        if column.name not in roles.values()
        and column_roles.is_a_time(column.name)
        and column_roles.time_unit(column.name) != (own and own.unit)
        and column.null_count() < len(column)
        and holds(column, NUMBER)
        # One that differs within a frame, such as a leaf's age, is about the objects.
        and (not key or table.n_unique([key, column.name]) == table[key].n_unique())
    ]


def _refined(coarse: Moments, fine: Moments, which: str) -> Moments:
    """Join two columns: the finer counts within the coarser, or says the same more exactly."""
    known = np.isfinite(coarse.seconds + fine.seconds)
    large, small, unit = coarse.seconds[known], fine.seconds[known], coarse.unit or 1.0
    if not known.any() or not np.ptp(large):
        return fine
    if fine.unit and not (large % unit).any() and 0 <= small.min() <= small.max() < unit:
        return Moments(coarse.seconds + fine.seconds, coarse.start, fine.unit)
    adds_nothing = len(np.unique(large + 1j * small)) == len(np.unique(large))
    if np.ptp(small - large) <= unit and ((fine.unit or unit) < unit or not adds_nothing):
        return fine
    if adds_nothing:
        return coarse
    raise InputError(
        f"{which} do not make one time. Write a time of day like 08:00, or name its unit, as in "
        "time_h; or choose with --columns time=NAME,date=none."
    )


def _of_column(column: pl.Series, table: pl.DataFrame, source: SourceRef) -> Moments | None:
    name = column.name
    if isinstance(column.dtype, pl.Duration):
        return Moments(column.dt.total_microseconds().to_numpy() / 1e6)
    if holds(column, _DIGIT_MOMENT):
        column = _text(column).str.replace(_DIGIT_MOMENT, "${1}T${2}")
    elif "date" in name.lower() and holds(column, r"^\d{6}$"):
        column = _text(column).str.zfill(6).str.replace(r"^(..)(..)(..)$", "${1}-${2}-${3}")
    elif (column.dtype.is_numeric() or holds(column, NUMBER)) and not holds(column, _DIGIT_DATE):
        values = to_numbers(table, [name], source.path, decimal=source.options.decimal)[name]
        return _from_numbers(values.to_numpy(), name, table, source)
    text = _text(column)
    if not holds(text, _CLOCK_TIME):
        return _from_dates(text, table, source)
    parts = text.str.replace(",", ".").str.split(":").cast(pl.List(pl.Float64), strict=False)
    # Two parts are hours and minutes, unless the second has decimals.
    scale = 1 if holds(text, r":.*[:.,]") else 60
    weighed = parts.list.eval(pl.element() * 60.0 ** pl.int_range(pl.len()).reverse())
    return Moments(weighed.list.sum().to_numpy() * scale)


def _refuse_player_times(
    column: pl.Series, clock: Moments, frames: pl.Series, source: SourceRef
) -> None:
    """Refuse 00:00, 00:01 and so on with many frames at each: a player shows seconds so."""
    if not holds(column, r"^\d+:\d\d$") or not (clock.seconds < _HOUR).any():
        return
    if 1 < column.n_unique() <= frames.n_unique() / _FRAMES_A_SECOND:
        raise InputError(
            f"{source.path}: '{_text(column).drop_nulls()[-1]}' in {column.name} may be hours and "
            "minutes, or minutes and seconds. Write times like 00:01:30, or give --columns "
            "time=none with --fps or --interval."
        )


def _past_midnight(clock: Moments, frames: pl.Series | None) -> Moments:
    """Put times of day that follow midnight on the next day."""
    seconds = clock.seconds
    order = slice(None) if frames is None else frames.cast(pl.Float64, strict=False).arg_sort()
    met = pl.Series(seconds)[order].drop_nans().unique(maintain_order=True).to_numpy()
    drops = np.flatnonzero(np.diff(met) < 0)
    # Rows that are sorted by object also drop back, but the night is then their longest pause.
    if len(drops) != 1 or not 0 < DAY + np.diff(met)[drops[0]] < met[0] - met[-1]:
        return clock
    return Moments(seconds + DAY * (seconds < met[0]))


def _from_numbers(
    values: Floats, name: str, table: pl.DataFrame, source: SourceRef
) -> Moments | None:
    if np.isnan(values).all():
        return None
    first, chosen = float(np.nanmin(values)), source.options.roles
    is_date = "date" in name.lower() or plain(chosen.get("date", "")) == plain(name)
    if is_date and 20_000 < first < 80_000:  # Days, as a spreadsheet counts them.
        start = datetime(1899, 12, 30) + timedelta(seconds=round(first * DAY))
        return Moments(np.round((values - first) * DAY), start, DAY)
    for per_second in (1, 1e3, 1e6, 1e9):  # Counted from 1970.
        if 1e9 < first / per_second < 4e9 and (name != "time" or per_second > 1):
            start = datetime.fromtimestamp(first / per_second, UTC)
            return Moments((values - first) / per_second, start)
    unit = column_roles.time_unit(name)
    is_said = unit or "time" in chosen or column_roles.is_ours(table.columns)
    if not is_said and _RECENT_DAYS[0] < first and np.nanmax(values) < _RECENT_DAYS[1]:
        raise InputError(
            f"{source.path}: {first:g} in {name} may be a spreadsheet's date, or seconds. Say "
            f"which with --columns date={name} or --columns time={name}."
        )
    return Moments(values * (unit or 1.0), None, unit)


def _from_dates(text: pl.Series, table: pl.DataFrame, source: SourceRef) -> Moments:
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
            f"{text.name} is not a whole date like the others. Write it like 2024-03-04 14:30, "
            "with the year."
        )
    seconds = text.replace_strict(spellings, elapsed(dates), default=None, return_dtype=pl.Float64)
    are_days = not any(moment.hour or moment.minute or moment.second for moment in dates)
    return Moments(seconds.to_numpy(), min(dates), DAY if are_days else 1.0)
