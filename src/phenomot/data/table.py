"""The one table that holds detections, tracks and ground truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from phenomot.data.arrays import Bools, Floats, Floats32, Ints
from phenomot.data.clock import Clock
from phenomot.data.facts import Facts, Setup
from phenomot.errors import InputError

#: The columns that every table has, in the order of tracks.csv.
COLUMNS: dict[str, pl.DataType] = {
    "frame": pl.Int64(),
    "time": pl.Float64(),  # seconds
    "track": pl.Int64(),  # null: no identity
    "x": pl.Float64(),  # pixels: the top-left corner, or the point itself in a table of points
    "y": pl.Float64(),
    "width": pl.Float64(),  # null throughout in a table of points; NaN where a box lacks it
    "height": pl.Float64(),
    "score": pl.Float64(),
    "class": pl.String(),
    "status": pl.String(),  # observed, filled, edited or rejected; null before tracking
    "reason": pl.String(),  # why a row was rejected
}
MASK = "mask"  # String: see phenomot.data.masks
# A leading underscore keeps working columns apart from the user's own and out of tracks.csv.
EMBEDDING = "_embedding"  # Array(Float32, D): what the object looks like
PORTRAIT = "_portrait"  # Binary: see phenomot.vision.appearance.portraits; null in most rows
LINE = "_line"  # Int64: the row's line in its source file
CONFIDENCE = "_confidence"  # Float64: chance that the link from the track's last box is right
DOUBTFUL = 0.9  # a link is in doubt below this confidence
FORCED = "_forced"  # Boolean: that link was made only to meet a head count
SEQUEL = "_sequel"  # Float64: chance that a track's first box continues one that had ended
REALNESS = "_realness"  # Float64: chance that the row's track is a real object


@dataclass(frozen=True, eq=False)
class Detections:
    """The rows of one sequence, one per object and frame, with its clock and facts.

    Build one with `from_rows`, `from_xywh`, `from_xyxy` or `from_points`.

    Attributes:
        rows: `COLUMNS` first, then masks, working columns and the user's own.
        clock: Every frame of the sequence; it lists at least the frames of `rows`.
        facts: Name, frame size, source, scale and measuring set-up.
        found: What the tracker found out about the scene, as plain JSON values.
    """

    rows: pl.DataFrame
    clock: Clock
    facts: Facts = field(default_factory=Facts)
    found: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def from_rows(
        cls, rows: pl.DataFrame, clock: Clock | None = None, facts: Facts | None = None
    ) -> Self:
        """Make a table from columns with the standard names; `frame`, `x` and `y` are needed.

        Without a clock, one is inferred from `frame` and `time`. A clock's time replaces `time`.
        """
        if missing := [name for name in ("frame", "x", "y") if name not in rows.columns]:
            raise InputError(f"The table needs the column {' and '.join(missing)}.")
        present = rows.schema
        standard = [
            (pl.col(name).cast(kind) if name in present else pl.lit(None, kind)).alias(name)
            for name, kind in COLUMNS.items()
        ]
        rows = rows.with_columns(standard).select(*COLUMNS, pl.exclude(*COLUMNS))
        if rows["frame"].has_nulls():
            raise InputError(f"Row {rows['frame'].is_null().arg_true()[0] + 1} has no frame.")
        frames = rows["frame"].to_numpy()
        if clock is None:
            timed = rows["time"].null_count() < len(rows)
            clock = Clock.infer(frames, rows["time"].to_numpy() if timed else None)
            return cls(rows, clock, facts or Facts())
        return cls(rows, clock, facts or Facts()).with_clock(clock)

    @classmethod
    def from_xywh(
        cls,
        frames: ArrayLike,
        boxes: ArrayLike,
        *,
        scores: ArrayLike | None = None,
        tracks: ArrayLike | None = None,
        classes: Sequence[str | int | None] | None = None,
        masks: Sequence[str | None] | None = None,
        embeddings: ArrayLike | None = None,
        clock: Clock | None = None,
        facts: Facts | None = None,
    ) -> Self:
        """Make a table from (N,) frame keys and (N, 4) boxes: left, top, width, height in pixels.

        A negative value in `tracks` means no identity. `embeddings` is (N, D).
        """
        columns: dict[str, Any] = {"frame": _frame_keys(frames)}
        columns |= dict(zip(("x", "y", "width", "height"), _matrix(boxes, 4).T, strict=True))
        if scores is not None:
            columns["score"] = np.asarray(scores, np.float64)
        if tracks is not None:
            ids = np.asarray(tracks, np.int64)
            columns["track"] = pl.Series(ids).scatter(np.flatnonzero(ids < 0), None)
        if classes is not None:
            columns["class"] = pl.Series(
                [c if c is None else str(c) for c in classes], dtype=pl.String
            )
        if masks is not None:
            columns[MASK] = pl.Series(list(masks), dtype=pl.String)
        if embeddings is not None:
            columns[EMBEDDING] = pl.Series(np.asarray(embeddings, np.float32))
        if len(lengths := {len(column) for column in columns.values()}) > 1:
            raise InputError(f"Give one value per box in every array, not {sorted(lengths)}.")
        return cls.from_rows(pl.DataFrame(columns), clock, facts)

    @classmethod
    def from_xyxy(cls, frames: ArrayLike, corners: ArrayLike, **others: Any) -> Self:
        """As `from_xywh`, from (N, 4) boxes given as left, top, right, bottom."""
        box = _matrix(corners, 4)
        return cls.from_xywh(frames, np.hstack([box[:, :2], box[:, 2:] - box[:, :2]]), **others)

    @classmethod
    def from_points(cls, frames: ArrayLike, points: ArrayLike, **others: Any) -> Self:
        """As `from_xywh`, from (N, 2) points: x, y in pixels."""
        xy = _matrix(points, 2)
        table = cls.from_xywh(frames, np.hstack([xy, xy]), **others)
        empty = pl.lit(None, pl.Float64)
        return table.with_rows(table.rows.with_columns(width=empty, height=empty))

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return (
            f"Detections({self.facts.name or 'unnamed'}: {len(self)} {self.geometry}, "
            f"{len(self.clock)} frames, {self.track_count} tracks)"
        )

    @property
    def geometry(self) -> Literal["boxes", "masks", "points"]:
        """The finest shape that the rows have. Masks come with their boxes."""
        if MASK in self.rows.columns and self.rows[MASK].null_count() < len(self):
            return "masks"
        return "points" if 0 < len(self) == self.rows["width"].null_count() else "boxes"

    @property
    def setup(self) -> Setup:
        """How the sequence is to be measured."""
        timed = self.clock.seconds is not None
        return self.facts.setup or Setup.from_findings(self.found, self.facts.mm_per_pixel, timed)

    @property
    def own_columns(self) -> list[str]:
        """The names of the user's own columns."""
        rest = self.rows.columns[len(COLUMNS) :]
        return [name for name in rest if name != MASK and not name.startswith("_")]

    def own_column(self, name: str) -> pl.Series | None:
        """Return the user's column of this name, in whatever letter case."""
        alike = (own for own in self.own_columns if own.strip().casefold() == name)
        return next((self.rows[own] for own in sorted(alike, key=name.__ne__)), None)

    @property
    def frames(self) -> Ints:
        """(N,) frame keys."""
        return self.rows["frame"].to_numpy()

    @property
    def boxes(self) -> Floats:
        """(N, 4) left, top, width, height in pixels, as a new array. A point has size 0."""
        boxes = np.zeros((len(self), 4))
        for i, name in enumerate(("x", "y", "width", "height")):
            column = self.rows.get_column(name)
            if i < 2 or column.null_count() < len(boxes):
                boxes[:, i] = column.to_numpy()
        return boxes

    @property
    def centres(self) -> Floats:
        """(N, 2) x, y in pixels."""
        boxes = self.boxes
        return boxes[:, :2] + boxes[:, 2:] / 2

    @property
    def scores(self) -> Floats:
        """(N,) scores; NaN where there is none."""
        return self.rows["score"].to_numpy()

    @property
    def tracks(self) -> Ints:
        """(N,) identities; -1 where there is none."""
        return self.rows["track"].fill_null(-1).to_numpy()

    @property
    def track_count(self) -> int:
        """The number of identities."""
        return self.rows["track"].drop_nulls().n_unique()

    @property
    def embeddings(self) -> Floats32 | None:
        """(N, D) appearance vectors, NaN in rows without one; None if the table has none."""
        return self.rows[EMBEDDING].to_numpy() if EMBEDDING in self.rows.columns else None

    @property
    def usable(self) -> Bools:
        """(N,) whether a row has a finite position and, unless it is a point, a size."""
        return self._usable.copy()

    @cached_property
    def _usable(self) -> Bools:
        x, y, width, height = self.boxes.T
        finite: Bools = np.isfinite(x + y + width + height)
        return finite if self.geometry == "points" else finite & (width > 0) & (height > 0)

    def with_rows(self, rows: pl.DataFrame) -> Self:
        """Return the same sequence with other rows, which keep the standard columns and clock."""
        return replace(self, rows=rows)

    def with_facts(self, **facts: Any) -> Self:
        """Return the same sequence with some facts changed."""
        return replace(self, facts=replace(self.facts, **facts))

    def with_setup(self, **changes: Any) -> Self:
        """Return the same sequence with some fields of its `setup` changed."""
        return self.with_facts(setup=replace(self.setup, **changes))

    def with_findings(self, entries: Mapping[str, Any]) -> Self:
        """Return the same sequence with some entries of `found` added or replaced."""
        return replace(self, found={**self.found, **entries})

    def with_clock(self, clock: Clock) -> Self:
        """Return the same rows on another clock, with its time if it has one."""
        frames = self.frames
        index = clock.index(frames)
        listed = index < len(clock)
        listed[listed] = clock.frames[index[listed]] == frames[listed]
        if not listed.all():
            raise InputError(
                f"There is a row for frame {frames[~listed][0]}, which the sequence does not have. "
                "Check that rows and frames belong together and count from the same number."
            )
        if clock.seconds is None:
            return replace(self, clock=clock)
        return replace(self, rows=self.rows.with_columns(time=clock.seconds[index]), clock=clock)

    def filter(self, keep: Bools | pl.Expr) -> Self:
        """Return the rows for which `keep` holds."""
        return self.with_rows(self.rows.filter(keep))

    def tracked(self) -> Self:
        """Return the rows that have an identity."""
        return self.filter(pl.col("track").is_not_null())


def _frame_keys(frames: ArrayLike) -> Ints:
    given = np.asarray(frames)
    if given.dtype.kind == "f" and np.any(given != np.round(given)):
        raise InputError("Frame numbers must be whole. Give real time through a Clock.")
    return given.astype(np.int64)


def _matrix(values: ArrayLike, width: int) -> Floats:
    matrix = np.asarray(values, np.float64)
    if matrix.size and (matrix.ndim != 2 or matrix.shape[1] != width):
        raise InputError(f"Expected an array of shape (N, {width}), not {matrix.shape}.")
    return matrix.reshape(-1, width)
