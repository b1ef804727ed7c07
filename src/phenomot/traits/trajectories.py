"""The tracked rows of one sequence, in order of track and time, and in the tables' units."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC
from functools import cached_property

import numpy as np
import polars as pl

from phenomot.data import Detections
from phenomot.data.arrays import Bools, Floats, Ints, Points
from phenomot.errors import InputError
from phenomot.traits.groupby import GroupBy, last_true, next_true, run_starts
from phenomot.traits.scale import Scale, with_square_pixels
from phenomot.traits.schema import Units
from phenomot.units import SECONDS

DEPTH = "depth"  # the input's own column: metres from the camera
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
        pixel_centres: (N, 2) in the row's own frame: of the body if known, else of the box.
        located: (N,) rows whose centre was measured, rather than inferred from the rows around.
        to_units: Turns (N, 2) pixels, one for each row, into units of length.
        jacobian: (N, 2, 2) units of length per pixel at each row: the scale's Jacobian.
        times: (T,) from the first frame, in units of time.
        to_ground: (T, 2, 3) from each frame's pixels to the first's; None if the camera is still.
        adrift: (T,) frames into which the camera's motion is unknown, if there are any.
    """

    table: Detections
    units: Units
    source: Ints
    by_track: GroupBy
    ids: Ints
    index: Ints
    observed: Bools
    boxes: Floats
    pixel_centres: Floats
    located: Bools
    to_units: Callable[[Floats], Floats]
    jacobian: Floats
    times: Floats
    to_ground: Floats | None = None
    adrift: Bools | None = None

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
        stamps = np.round(1000 * (first + times * SECONDS[self.units.time]))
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
    def anchors(self) -> Bools:
        """(N,) the rows that a path runs through: those located, and the ends of each track."""
        return self.located | self.starts | np.roll(self.starts, -1)

    @property
    def longest_bridge(self) -> float:
        """The longest time between two sightings that a straight line may stand for."""
        longest = (_BRIDGED_FRAMES + 1.5) * self.frame_interval
        return max(longest, _BRIDGED_SECONDS) if self.units.time == "s" else longest

    @cached_property
    def elapsed(self) -> Floats:
        """(N,) time since the row before; NaN at a track's start and within a long gap."""
        before, after = np.roll(last_true(self.anchors), 1), next_true(self.anchors)
        broken = self.starts | (self.time[after] - self.time[before] > self.longest_bridge)
        broken |= ~np.isfinite(self.centres[before, 0] + self.centres[after, 0])
        if self.adrift is not None:
            lapses = np.cumsum(self.adrift)[self.index]
            broken |= lapses[after] > lapses[before]
        return np.where(broken, np.nan, self.time - np.roll(self.time, 1))

    @property
    def dwell(self) -> Floats:
        """(N,) the time that a row stands for: half of the step before it, and of the next."""
        elapsed = np.nan_to_num(self.elapsed)
        return (elapsed + np.roll(elapsed, -1)) / 2

    @cached_property
    def ground_pixels(self) -> Floats:
        """(N, 2) where each centre lies in the first frame."""
        if self.to_ground is None:
            return self.pixel_centres
        maps = self.to_ground[self.index]
        return np.asarray(np.einsum("nij,nj->ni", maps[..., :2], self.pixel_centres) + maps[..., 2])

    @cached_property
    def centres(self) -> Floats:
        """(N, 2) over the ground, in units of length."""
        return self.to_units(self.ground_pixels)

    def direction(self, pixels: Points) -> Points:
        """Return (N,) short vectors in each row's frame as they lie on the ground."""
        vectors = as_pairs(pixels)
        if self.to_ground is not None:
            vectors = np.einsum("nij,nj->ni", self.to_ground[self.index, :, :2], vectors)
        return as_points(np.einsum("nij,nj->ni", self.jacobian, vectors))

    @property
    def pixel_size(self) -> Floats:
        """(N,) the side of a pixel at each row, in units of length."""
        (a, b), (c, d) = self.jacobian.transpose(1, 2, 0)
        return np.asarray(np.sqrt(np.abs(a * d - b * c)))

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


def as_points(pairs: Floats) -> Points:
    """Return (N, 2) x, y as (N,) x + iy."""
    return np.ascontiguousarray(pairs).view(np.complex128)[:, 0]


def as_pairs(points: Points) -> Floats:
    """Undo `as_points`."""
    return np.ascontiguousarray(points).view(np.float64).reshape(-1, 2)


def arrange(
    table: Detections, scale: Scale | None, camera: Floats | None, in_days: bool
) -> Trajectories:
    """Put the tracked rows in order, each at its box's centre.

    With a camera matrix, the column `depth` takes the place of a flat scale.
    """
    source, ids, index = _in_order(table)
    starts = run_starts(ids)
    by_track = GroupBy.of_runs(starts)
    boxes = table.boxes[source]
    centres = boxes[:, :2] + boxes[:, 2:] / 2
    to_units: Callable[[Floats], Floats]
    if camera is not None:
        size = 1000 * depths(table.rows[DEPTH][source], by_track)[:, None] / np.diag(camera)[:2]
        to_units, jacobian = lambda at: (at - camera[:2, 2]) * size, size[..., None] * np.eye(2)
    elif flat := with_square_pixels(table, scale):
        to_units, jacobian = flat.apply, flat.jacobian(centres)
    else:
        to_units, jacobian = np.asarray, np.broadcast_to(np.eye(2), (len(centres), 2, 2))

    clock = table.clock
    time = "frames" if clock.seconds is None else "days" if in_days else "s"
    # Rounded to the nanosecond, so that a tenth of a second is written as 0.1.
    times: Floats = np.asarray(clock.stamps - clock.stamps[:1], np.float64).round(9)
    if time == "days":
        times /= SECONDS["days"]
    length = "mm" if camera is not None or scale else "px"
    observed = table.rows["status"].ne_missing("filled").to_numpy()[source]
    return Trajectories(
        table=table,
        units=Units(length, time, table.geometry == "masks"),
        source=source,
        by_track=by_track,
        ids=ids[starts],
        index=index,
        observed=observed,
        boxes=boxes,
        pixel_centres=centres,
        located=observed,
        to_units=to_units,
        jacobian=jacobian,
        times=times,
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
