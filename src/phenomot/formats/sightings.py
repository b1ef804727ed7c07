"""From the positions and poses that other trackers write to a table of what was seen.

Readers hand over every row of their file. Rows in which the animal was not seen are left out here,
however the tool says so, and their frames stay on the clock.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phenomot.data import Clock, Detections, Facts, keypoints
from phenomot.data.arrays import Bools, Floats, Floats32, Ints
from phenomot.data.keypoints import Places
from phenomot.data.table import LINE
from phenomot.errors import InputError, PhenomotWarning, first_few
from phenomot.formats import limits
from phenomot.formats.base import SourceRef
from phenomot.formats.shapes import identities, own_name
from phenomot.formats.tabular import box_columns
from phenomot.formats.tabular.numbers import first_true, place

#: The column that keeps the name which a file gives to each animal.
INDIVIDUAL = "individual"
# What tools write for both x and y when they have nothing.
_STAND_INS = (0, -1, -99, -999, -1000, -9999, -10000, -99999, 9999, 99999, 999999, 65535)
_JUMP = 10  # usual steps, from which a move to a stand-in is no movement
_WINDOW = 25  # sightings, about a second of video
_GLIMPSE = 0.25  # share of the usual number of parts, below which a guessed pose is no sighting
_SLIMMEST = 1 / 3  # a box's shorter side over its longer: parts in a line have no width
_DECIMALS = 5  # keypoints have the seven digits of a 32-bit number


def of_points(
    rows: pl.DataFrame, source: SourceRef, clock: Clock | None = None, facts: Facts | None = None
) -> Detections:
    """Return the rows that have a position, in frame order. They need `frame`, `x` and `y`."""
    _require_frames(rows, source)
    rows = rows if rows["frame"].is_sorted() else rows.sort("frame", maintain_order=True)
    table = Detections.from_rows(rows, clock or clock_of(rows), facts)
    table = without_stand_ins(table, source)
    table = table.filter(pl.col("x").is_finite() & pl.col("y").is_finite())
    return table.with_rows(box_columns.from_origin(table.rows, source))


def of_poses(
    rows: pl.DataFrame,
    names: Sequence[str],
    values: NDArray[np.floating],
    source: SourceRef,
    clock: Clock | None = None,
    facts: Facts | None = None,
    *,
    least_likelihood: float = keypoints.LEAST_LIKELIHOOD,
    position: str | None = None,
) -> Detections:
    """Return the rows in which an animal was seen, with their keypoints and a box or a point.

    Args:
        rows: They need `frame`.
        values: (N, K, 3) x, y and likelihood of the parts in `names`.
        least_likelihood: What counts as seen in this format, unless the options say.
        position: The part that the tool gives as the animal's position, if it has one.
    """
    _require_frames(rows, source)
    if not rows["frame"].is_sorted():
        order = np.argsort(rows["frame"].to_numpy(), kind="stable")
        rows, values = rows[order], values[order]
    if source.options.origin == "1":
        values = values - np.array([1, 1, 0], values.dtype)
    table = Detections.from_rows(rows.with_columns(x=None, y=None), clock or clock_of(rows), facts)
    chosen = source.options.least_likelihood
    least = least_likelihood if chosen is None else chosen
    given = np.asarray(values, np.float32)
    places = keypoints.seen(given, least)
    for part in range(len(names)):
        if (absent := _stand_ins(places[:, part], table, among_parts=True)).any():
            places[absent, part], given[absent, part, :2] = keypoints.NOWHERE, np.nan
    body = keypoints.anatomy(names, places)
    how = _choice(names, source, position or ("box" if body.own.sum() > 2 else "point"))
    centre: str | None
    if how in names:
        centre, part = how, names.index(how)
        is_seen = np.isfinite(places[:, part])
        shape = dict(zip("xy", _as_given(values[:, part, :2]).T, strict=True))
    else:
        centre, places = body.centre_among(names), keypoints.without_strays(places, body)
        is_guessed = least > 0 and bool(np.isfinite(given[..., 2]).any())
        is_seen = _shows_an_animal(places, body, table, source, is_guessed)
        shape = _shape(places, body, table, how)
    if table.rows["score"].null_count() == len(table):
        shape["score"] = _mean_likelihood(given[..., 2], np.isfinite(places) & body.own)
    columns = [pl.Series(name, column) for name, column in shape.items()]
    rows = table.rows.with_columns(*columns, keypoints.to_column(names, given))
    rows = rows.with_columns(pl.col("score").fill_nan(None))
    table = table.with_rows(rows if is_seen.all() else rows.filter(is_seen))
    if not len(table) and least and np.isfinite(given[..., 0]).any():
        message = f"{source.path}: no animal has a likelihood of {least:g}. Lower --min-likelihood."
        warnings.warn(message, PhenomotWarning, stacklevel=2)
    return table.with_setup(least_likelihood=least, centre_part=centre)


def _require_frames(rows: pl.DataFrame, source: SourceRef) -> None:
    if (row := first_true(rows["frame"].is_null())) is not None:
        raise InputError(f"{place(rows, row, source.path)}: the frame number is missing. Add it.")


def _choice(names: Sequence[str], source: SourceRef, usual: str) -> str:
    how = source.options.keypoints
    if how in (None, "animals"):
        return usual
    if how not in ("box", "point", *names):
        raise InputError(
            f"{source.path}: there is no keypoint '{how}'. "
            f"Choose from: box, point, {', '.join(names)}."
        )
    return str(how)


def _as_given(values: NDArray[np.floating]) -> Floats:
    """Return numbers without the digits that a 32-bit number gains as a 64-bit one."""
    wide = values.astype(np.float64)
    return wide if values.dtype == np.float64 else wide.round(_DECIMALS)


def _shows_an_animal(
    places: Places, body: keypoints.Anatomy, table: Detections, source: SourceRef, is_guessed: bool
) -> Bools:
    """A network that must place every part is now and then sure of a few in an empty cage."""
    count = np.isfinite(places[:, body.own]).sum(axis=1)
    is_seen: Bools = count >= max(_GLIMPSE * keypoints.usual(count) if is_guessed else 0, 1)
    if is_guessed and table.track_count == 1 and body.trunk.sum() > 1:
        low, high = keypoints.bounds(places[:, body.trunk])
        known = np.flatnonzero(is_seen & np.isfinite(low))
        is_seen[known[_excursions(low[known], high[known])]] = False
    if doubtful := np.count_nonzero(count[~is_seen]):
        message = (
            f"{source.path}: {doubtful:,} poses are taken for 'not seen', since only a few of "
            "their parts are likely, or they leap off the path and back."
        )
        warnings.warn(message, PhenomotWarning, stacklevel=2)
    return is_seen


def _excursions(low: Places, high: Places) -> Bools:
    """Return the rows, by their trunks' corners, that are briefly far off the path (Hampel filter).

    A network that looks for one animal gives its best guess, which may be a hand or a shadow.
    """
    middle = ((low + high) / 2).astype(np.complex128)
    steps = np.abs(np.diff(middle, prepend=middle[:1]))
    reach = max(_JUMP * keypoints.usual(steps), 2 * keypoints.usual(np.abs(high - low)))
    if len(middle) < _WINDOW or not (steps > reach).any():
        return np.zeros(len(middle), np.bool_)
    x, y = (
        pl.Series(axis).rolling_median(_WINDOW, min_samples=1, center=True).to_numpy()
        for axis in (middle.real, middle.imag)
    )
    # Only near a leap: the turning point of a quick run lies as far from the median.
    is_near_leap = np.convolve(steps > reach, np.ones(_WINDOW), "same") > 0
    return np.asarray(is_near_leap & (np.abs(middle - (x + 1j * y)) > reach))


def _shape(
    places: Places, body: keypoints.Anatomy, table: Detections, how: str
) -> dict[str, Floats]:
    """Return the mean of the trunk, or the box around it, as if none of its parts were missing."""
    if not body.own.any():
        return {"x": np.full(len(places), np.nan), "y": np.full(len(places), np.nan)}
    tracks = table.tracks if table.track_count else None
    trunk = keypoints.completed(places[:, body.trunk], tracks)
    if len(limbs_only := np.flatnonzero(np.isnan(trunk).all(axis=1))):
        whole = keypoints.completed(places[:, body.own], tracks)
        trunk[limbs_only] = whole[limbs_only][:, body.trunk[body.own]]
    if how == "point":
        known = np.isfinite(trunk)
        with np.errstate(invalid="ignore"):
            mean = np.where(known, trunk, 0).sum(axis=1) / known.sum(axis=1, dtype=np.float32)
        return {"x": _as_given(mean.real), "y": _as_given(mean.imag)}
    low, high = keypoints.bounds(trunk)
    middle, size = (low + high) / 2, high - low
    longer = np.maximum(size.real, size.imag)
    least = np.float32(_SLIMMEST) * np.where(longer > 0, longer, keypoints.usual(longer) or 3)
    width, height = np.maximum(size.real, least), np.maximum(size.imag, least)
    sides = middle.real - width / 2, middle.imag - height / 2, width, height
    return dict(zip(("x", "y", "width", "height"), map(_as_given, sides), strict=True))


def _mean_likelihood(likelihoods: Floats32, counted: Bools) -> Floats:
    counted = counted & np.isfinite(likelihoods)
    with np.errstate(invalid="ignore"):
        mean = np.where(counted, likelihoods, 0).sum(axis=1) / counted.sum(axis=1)
    return np.asarray(mean.round(_DECIMALS))


def without_stand_ins(table: Detections, source: SourceRef) -> Detections:
    """Return a table of points with NaN where a fixed value, such as -1, stands for "not seen"."""
    x, y = table.rows["x"].to_numpy(), table.rows["y"].to_numpy()
    if not (x == y).any():
        return table
    with np.errstate(invalid="ignore"):
        absent = _stand_ins(x + 1j * y, table, among_parts=False)
    if not absent.any():
        return table
    value = x[absent][0]
    message = (
        f"{source.path}: ({value:g}, {value:g}) is taken for 'not seen' ({absent.sum():,} rows)."
    )
    warnings.warn(message, PhenomotWarning, stacklevel=2)
    blank = (pl.Series(name, np.where(absent, np.nan, v)) for name, v in (("x", x), ("y", y)))
    return table.with_rows(table.rows.with_columns(blank))


def _stand_ins(places: NDArray[np.complexfloating], table: Detections, among_parts: bool) -> Bools:
    """Return which of (N,) places are a stand-in: tracks jump there, and do not walk there."""
    absent = np.zeros(len(places), np.bool_)
    on_diagonal = places.real[places.real == places.imag]
    for value in np.intersect1d(on_diagonal, _STAND_INS):
        there = places == complex(value, value)
        order = np.lexsort((table.frames, table.tracks))
        order = order[np.isfinite(places[order])]
        steps, at, tracks = np.abs(np.diff(places[order])), there[order], table.tracks[order]
        is_followed = (
            tracks[1:] >= 0 if table.track_count else table.rows["frame"].is_unique().all()
        )
        linked = (tracks[1:] == tracks[:-1]) & is_followed
        jumps, usual = steps[linked & (at[1:] != at[:-1])], steps[linked & ~at[1:] & ~at[:-1]]
        elsewhere = places[order][~at]
        if len(jumps) and len(usual):
            is_stand_in = np.median(jumps) > _JUMP * max(np.median(usual), usual.mean() / 2)
        else:  # With no path to judge by, it must lie apart, and be too round to be measured.
            is_round = value or among_parts or (elsewhere.real % 1).any()
            is_apart = len(elsewhere) and (value > 0 or elsewhere.real.min() > value)
            is_stand_in = is_round and is_apart and there.sum() > 1
        absent |= there & bool(is_stand_in)
    return absent


def require_flat(heights: pl.Series, source: SourceRef) -> None:
    """Refuse positions whose third coordinate changes, unless the user has set it aside."""
    if (
        heights.fill_nan(None).drop_nulls().n_unique() > 1
        and source.options.roles.get("z") != "none"
    ):
        raise InputError(
            f"{source.path}: the positions are in three dimensions ({heights.name} changes), and "
            "phenomot measures in a plane. To measure x and y alone, give --columns z=none."
        )


def individuals(names: pl.Series) -> list[pl.Series]:
    """Return the columns `track` and `INDIVIDUAL`, from the name of each row's animal."""
    distinct = names.unique(maintain_order=True)
    tracks = names.replace_strict(distinct, identities(distinct), return_dtype=pl.Int64)
    return [tracks.alias("track"), names.alias(INDIVIDUAL)]


def in_arenas(arena: pl.Series, animal: pl.Series) -> list[pl.Series]:
    """As `individuals`, with `arena`, for a tool that numbers the animals of each arena afresh."""
    arena, animal = (one.cast(pl.String).str.strip_chars() for one in (arena, animal))
    names = animal if arena.n_unique() < 2 else arena + "_" + animal
    return [*individuals(names), arena.alias("arena")]


def estimated(flags: pl.Series) -> pl.Series:
    """Return the column `status`, in which positions that the tool only estimated are filled."""
    return flags.replace_strict({True: "filled"}, default=None, return_dtype=pl.String).alias(
        "status"
    )


def own_columns(table: pl.DataFrame, used: Sequence[str]) -> list[pl.Series]:
    """Return the columns of a tool's table that play no part, as the user's own."""
    return [
        column if column.name == LINE else column.alias(own_name(column.name, table.columns))
        for column in table
        if column.name not in used
    ]


def require_columns(names: Sequence[str], needed: Sequence[str], source: SourceRef) -> None:
    """Refuse a tool's table that lacks some columns."""
    if missing := [name for name in needed if name not in names]:
        raise InputError(
            f"{source.path}: lacks the column {first_few(missing)}. Export the tracks with it."
        )


def clock_of(rows: pl.DataFrame) -> Clock:
    """Return the clock of rows that have `frame`, and may have `time` in seconds."""
    frames = rows["frame"].to_numpy()
    if "time" not in rows.columns:
        return Clock.infer(frames)
    timed = rows.select("frame", "time").filter(pl.col("time").is_finite())
    keys, seconds = (c.to_numpy() for c in timed.unique("frame").sort("frame"))
    clock = Clock.infer(frames)
    if len(keys) < 2:
        return clock
    if (even := at_even_rate(keys, seconds, clock.frames)) is not None:
        return replace(clock, seconds=even)
    return Clock.infer(frames, rows["time"].to_numpy())


def at_even_rate(frames: Ints, seconds: Floats, wanted: Ints) -> Floats | None:
    """Return the times of `wanted` frames, if `seconds` are those of one rate, rounded.

    At 30 frames a second, times to a hundredth would otherwise make speeds wrong by a fifth.
    """
    if len(frames) < 3:
        return None
    steps, elapsed = frames - frames[0], seconds - seconds[0]
    interval, start = np.polyfit(steps, elapsed, 1)
    exact = (n for n in range(2, 7) if np.allclose(seconds, seconds.round(n), rtol=0, atol=1e-9))
    rounding = max(10.0 ** -next(exact, 7), 1e-5 * np.abs(seconds).max())
    if interval <= 0 or np.abs(elapsed - start - steps * interval).max() > rounding:
        return None
    if rate := round(1 / interval):  # A whole rate that explains the times is the true one.
        interval = 1 / rate if np.ptp(elapsed - steps / rate) <= rounding else interval
    return np.asarray(seconds[0] + (wanted - frames[0]) * interval).round(box_columns.DIGITS)


def frames_at(seconds: pl.Series, source: SourceRef) -> pl.Series:
    """Return the frames, from 0 at time 0, of rows that were sampled at one rate but have gaps."""
    if seconds.has_nulls() or not seconds.is_finite().all():
        raise InputError(f"{source.path}: a row has no time. Export the tracks again.")
    times, index = np.unique(seconds.to_numpy(), return_inverse=True)
    if len(times) < 2:
        return pl.Series("frame", index, pl.Int64)
    steps = np.diff(times)
    usual = np.quantile(steps, 0.5, method="lower")
    interval = steps[np.abs(steps - usual) < usual / 2].mean()
    counts = np.append(np.rint(times[0] / interval), np.maximum(np.rint(steps / interval), 1))
    return pl.Series("frame", np.cumsum(counts).astype(np.int64)[index])


def from_frame_zero(frames: Ints, source: SourceRef, count: int = 0) -> Clock:
    """Return the clock of a video that counts from 0, so that a late first row shifts nothing."""
    stated = range(max(count, int(frames.max(initial=-1)) + 1))
    filled = frames[frames >= 0]
    return Clock(limits.listed_frames(source.path, stated, filled, "Correct the frame numbers."))
