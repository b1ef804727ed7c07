"""The frames and clock of a headed table, from its frame numbers, file names or times."""

import warnings
from dataclasses import replace

import numpy as np
import polars as pl

from phenomot.data import Clock
from phenomot.data.arrays import Ints
from phenomot.errors import InputError, PhenomotWarning
from phenomot.formats import alignment
from phenomot.formats.base import SourceRef
from phenomot.formats.tabular import column_roles
from phenomot.formats.tabular.numbers import first_true, place, to_numbers
from phenomot.formats.tabular.time_columns import DAY, NUMBER, Moments, holds, moments_of


def frames_and_clock(
    table: pl.DataFrame, roles: dict[str, str], source: SourceRef
) -> tuple[Ints, Clock]:
    """Return each row's frame and the clock. Roles that turn out to be wrong leave `roles`."""
    _settle_roles(table, roles, source)
    moments = moments_of(table, roles, source)
    if "frame" in roles:
        frames = _frame_numbers(table, roles["frame"], source)
        clock = _timed(frames, moments, source)
        return frames, _named(clock, frames, table[roles["file"]]) if "file" in roles else clock
    if "file" in roles and (moments is None or not _one_moment_each(table[roles["file"]], moments)):
        names = _filled(table, roles["file"], source).cast(pl.String).str.strip_chars()
        listed = names.unique().sort().to_list()
        pairing = alignment.pair(listed, source, listed[0] if listed else "", every_photo=True)
        return names.replace_strict(
            listed, pairing.frames, return_dtype=pl.Int64
        ).to_numpy(), pairing.clock
    if moments is None:
        raise InputError(
            f"{source.path}: no column says which frame a row belongs to (there are "
            f"{column_roles.listed(table.columns)}). "
            "Add a column frame, or name it with --columns frame=NAME."
        )
    if (row := first_true(pl.Series(np.isnan(moments.seconds)))) is not None:
        raise InputError(f"{place(table, row, source.path)}: the time is missing. Add it.")
    seconds, index = np.unique(moments.seconds, return_inverse=True)
    clock = Clock(np.arange(1, len(seconds) + 1), seconds, moments.start)
    return index + 1, _named(clock, index + 1, table[roles["file"]]) if "file" in roles else clock


def _settle_roles(table: pl.DataFrame, roles: dict[str, str], source: SourceRef) -> None:
    """Look at the values where a name can mean two things."""
    if name := roles.pop("t", None):
        values = to_numbers(table, [name], source.path, decimal=source.options.decimal)[name]
        roles["frame" if (values == values.round()).all() else "time"] = name
    if "frame" in roles and len(table) and not holds(table[roles["frame"]], NUMBER):
        name = roles.pop("frame")
        dated = holds(table[name], r"^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}([ T][\d:.]+)?$")
        roles["time" if dated else "file"] = name
    if "file" in roles and "frame" not in roles and holds(table[roles["file"]], r"^\d+$"):
        roles["frame"] = roles.pop("file")


def _filled(table: pl.DataFrame, name: str, source: SourceRef) -> pl.Series:
    if (row := first_true(table[name].is_null())) is not None:
        raise InputError(
            f"{place(table, row, source.path)}: {name} is empty. Fill it in, or remove the row."
        )
    return table[name]


def _frame_numbers(table: pl.DataFrame, name: str, source: SourceRef) -> Ints:
    table = to_numbers(table, [name], source.path, whole=[name], decimal=source.options.decimal)
    return _filled(table, name, source).to_numpy()


def _one_moment_each(names: pl.Series, moments: Moments) -> bool:
    pairs = pl.DataFrame({"name": names, "time": moments.seconds}).unique()
    return len(pairs) == pairs["name"].n_unique() == pairs["time"].n_unique()


def _timed(frames: Ints, moments: Moments | None, source: SourceRef) -> Clock:
    if moments is None:
        return Clock.infer(frames)
    known = np.isfinite(moments.seconds)
    keys, first = np.unique(frames[known], return_index=True)
    seconds = moments.seconds[known][first]
    steps = np.diff(seconds, prepend=-np.inf)
    if (steps < 0).any():
        late = int(np.argmax(steps < 0))
        raise InputError(
            f"{source.path}: frame {keys[late]} has an earlier time than frame {keys[late - 1]}. "
            "Correct it, or ignore the times with --columns time=none,date=none."
        )
    if (steps == 0).any():
        if (steps[1:] % DAY == 0).all():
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
    return clock if clock.seconds is None else replace(clock, start=moments.start)


def _named(clock: Clock, frames: Ints, names: pl.Series) -> Clock:
    """Return the clock with file names, if every frame has one of its own."""
    keys, first = np.unique(frames, return_index=True)
    listed = names.cast(pl.String).gather(first)
    if len(keys) < len(clock) or listed.has_nulls() or listed.n_unique() < len(keys):
        return clock
    return replace(clock, names=tuple(listed))
