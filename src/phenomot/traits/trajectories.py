"""The tracked rows of one sequence, in order of track and time, and in the tables' units."""

from dataclasses import dataclass
from datetime import UTC
from functools import cached_property

import numpy as np
import polars as pl

from phenomot.data import Detections
from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.errors import InputError
from phenomot.traits.groupby import GroupBy, last_true, run_starts
from phenomot.traits.naming import Units
from phenomot.traits.scale import Scale

DEPTH = "depth"  # the input's own column: metres from the camera
_DAY = 86_400.0
# A gap is bridged by a straight line if it is no longer than either of these.
_BRIDGED_FRAMES = 10
_BRIDGED_SECONDS = 1.0
_EDGE = 1.0  # pixels from the frame's edge within which a box counts as cut


@dataclass(frozen=True, eq=False)
class Trajectories:
    """N rows of K tracks over T frames.

    Attributes:
        source: (N,) each row's position in `table`.
        by_track: The rows of each track.
        ids: (K,) the identities, rising.
        index: (N,) each row's position in the clock.
        observed: (N,) rows that were not filled in.
        boxes: (N, 4) left, top, width, height in pixels.
        centres: (N, 2) in units of length.
        jacobian: (N, 2, 2) units of length per pixel at each row: the scale's Jacobian.
        times: (T,) from the first frame, in units of time.
    """

    table: Detections
    units: Units
    source: Ints
    by_track: GroupBy
    ids: Ints
    index: Ints
    observed: Bools
    boxes: Floats
    centres: Floats
    jacobian: Floats
    times: Floats

    def __len__(self) -> int:
        return len(self.source)

    def column(self, name: str) -> pl.Series | None:
        """Return a column of the table in this order; None if it is absent or empty."""
        given = self.table.rows.get_column(name, default=None)
        return None if given is None or given.null_count() == len(given) else given[self.source]

    def dates(self, times: Floats) -> pl.Series | None:
        """Return times as dates on the clock's own wall, or None if the start is unknown."""
        clock = self.table.clock
        if clock.start is None or clock.seconds is None:
            return None
        first = clock.start.replace(tzinfo=UTC).timestamp() + clock.seconds[:1].sum()
        stamps = np.round(1000 * (first + times * (_DAY if self.units.time == "days" else 1)))
        return pl.Series(stamps, nan_to_null=True).cast(pl.Int64).cast(pl.Datetime("ms"))

    @cached_property
    def time(self) -> Floats:
        """(N,) from the first frame, in units of time."""
        return self.times[self.index]

    @cached_property
    def frame_interval(self) -> float:
        """The time between two frames."""
        return float(self.times[-1] / self.table.clock.ticks()[-1]) if len(self.times) > 1 else 1.0

    @cached_property
    def starts(self) -> Bools:
        """(N,) the first row of each track."""
        return run_starts(self.by_track.labels)

    @cached_property
    def first(self) -> Ints:
        """(K,) the first row of each track."""
        return np.flatnonzero(self.starts)

    @cached_property
    def last(self) -> Ints:
        """(K,) the last row of each track."""
        return np.flatnonzero(np.roll(self.starts, -1))

    @cached_property
    def elapsed(self) -> Floats:
        """(N,) time since the row before; NaN at a track's start and within a long gap."""
        anchors = self.observed | self.starts | np.roll(self.starts, -1)
        before = np.roll(self.time[last_true(anchors)], 1)
        after = self.time[::-1][last_true(anchors[::-1])][::-1]
        longest = (_BRIDGED_FRAMES + 1.5) * self.frame_interval
        if self.units.time == "s":
            longest = max(longest, _BRIDGED_SECONDS)
        broken = self.starts | (after - before > longest)
        return np.where(broken, np.nan, self.time - np.roll(self.time, 1))

    @property
    def pixel_centres(self) -> Floats:
        """(N, 2) in pixels."""
        return self.boxes[:, :2] + self.boxes[:, 2:] / 2

    @property
    def extents(self) -> Floats:
        """(N, 2) width and height in units of length."""
        return self.boxes[:, 2:] * np.hypot(self.jacobian[:, 0], self.jacobian[:, 1])

    @cached_property
    def truncated(self) -> Bools:
        """(N,) boxes that touch the frame's edge, if that is known."""
        if self.table.facts.size is None:
            return np.zeros(len(self), np.bool_)
        (left, top, width, height), (right, bottom) = self.boxes.T, self.table.facts.size
        room = np.minimum(np.minimum(left, right - left - width), top)
        touches: Bools = np.minimum(room, bottom - top - height) < _EDGE
        return touches


def arrange(
    table: Detections, scale: Scale | None, camera: Floats | None, in_days: bool
) -> Trajectories:
    """Put the tracked rows in order. Depth and a camera matrix come before a flat scale."""
    source, ids, index = _in_order(table)
    starts = run_starts(ids)
    by_track = GroupBy(np.cumsum(starts) - 1, int(starts.sum()))
    boxes = table.boxes[source]
    centres = boxes[:, :2] + boxes[:, 2:] / 2
    if deep := camera is not None and DEPTH in table.rows.columns:
        assert camera is not None
        depth = depths(table.rows[DEPTH][source], by_track)
        size = 1000 * depth[:, None] / np.diag(camera)[:2]
        centres, jacobian = (centres - camera[:2, 2]) * size, size[..., None] * np.eye(2)
    else:
        flat = scale or Scale.uniform(1.0)
        centres, jacobian = flat.apply(centres), flat.jacobian(centres)

    clock = table.clock
    time = "frames" if clock.seconds is None else "days" if in_days else "s"
    stamps = clock.frames if clock.seconds is None else clock.seconds
    # Rounded to the nanosecond, so that a tenth of a second is written as 0.1.
    times: Floats = np.asarray(stamps - stamps[:1], np.float64).round(9)
    times /= _DAY if time == "days" else 1
    units = Units("mm" if deep or scale else "px", time, table.geometry == "masks")
    seen = table.rows["status"].ne_missing("filled").to_numpy()[source]
    return Trajectories(
        table, units, source, by_track, ids[starts], index, seen, boxes, centres, jacobian, times
    )


def depths(given: pl.Series, by_track: GroupBy) -> Floats:
    """Return each row's depth in metres; its track's median where the sensor gave none."""
    depth = given.cast(pl.Float64, strict=False).to_numpy()
    depth = np.where(depth > 0, depth, np.nan)
    return np.where(np.isnan(depth), by_track.quantile(depth)[by_track.labels], depth)


def _in_order(table: Detections) -> tuple[Ints, Ints, Ints]:
    """Return the position, identity and clock position of each usable, tracked row."""
    source = np.flatnonzero((table.tracks >= 0) & table.usable)
    keys = table.rows.select("track", "frame")[source]
    source = source[keys.select(pl.arg_sort_by("track", "frame")).to_series().to_numpy()]
    ids, frames = table.tracks[source], table.frames[source]
    if len(twice := np.flatnonzero(~run_starts(ids) & ~run_starts(frames))):
        raise InputError(
            f"{table.facts.source or table.facts.name or 'The table'}: track {ids[twice[0]]} is in "
            f"frame {frames[twice[0]]} twice. Give each object an identity of its own."
        )
    return source, ids, table.clock.index(frames)
