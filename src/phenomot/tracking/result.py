"""Turns the identity or rejection of each row into the table of tracks. Every method ends here."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from phenomot.data import Clock, Detections, Hints
from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.data.table import CONFIDENCE, DOUBTFUL, FORCED, LINE, REALNESS, SEQUEL

INPUT_TRACK = "input_track"
_STATUS = pl.Series("status", ["rejected", "observed", "filled"])
_NO_REASON = pl.Series("reason", [None], pl.String)


@dataclass(frozen=True)
class Fills:
    """Boxes for frames in which a track was not seen.

    Attributes:
        after: (F,) the input row at which the track was last seen.
        step: (F,) the frame's position in the clock.
        boxes: (F, 4) left, top, width, height in pixels. A point is the centre of its box.
    """

    after: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    step: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    boxes: Floats = field(default_factory=lambda: np.zeros((0, 4)))


class Assignments:
    """What became of each of a table's N rows. Rows that cannot be tracked start out rejected.

    Attributes:
        open: (N,) rows that have not been rejected.
        ids: (N,) identities from 1, or -1.
        confidence: (N,) chance that the link from the track's last box is right; NaN for none.
        sequel: (N,) chance that a track's first row continues an ended one; None when unknown.
        realness: (N,) chance that the row's track is a real object; NaN when unknown.
        forced: (N,) links made only to meet a head count.
    """

    def __init__(self, detections: Detections, hints: Hints | None = None) -> None:
        self._detections = detections
        self._reasons: list[str | None] = [None]
        self._reason = np.zeros(len(detections), np.uint32)
        self.open: Bools = np.ones(len(detections), np.bool_)
        self.ids: Ints = np.full(len(detections), -1)
        self.confidence: Floats = np.full(len(detections), np.nan)
        self.sequel: Floats | None = None
        self.realness: Floats = np.full(len(detections), np.nan)
        self.forced: Bools = np.zeros(len(detections), np.bool_)
        if len(unusable := np.flatnonzero(~detections.usable)):
            self._reject_each(unusable, _unusable_reasons(detections, unusable))
        if hints is not None and hints.rejected is not None:
            barred = np.flatnonzero(hints.rejected.astype(np.bool_) & self.open)
            self._reject_each(barred, hints.rejected[barred].tolist())

    def reject(self, rows: Ints | Bools, reason: str) -> None:
        """Keep some rows out of the tracks, and say why."""
        self._reason[rows] = len(self._reasons)
        self._reasons.append(reason)
        self.open[rows] = False
        self.ids[rows] = -1

    def _reject_each(self, rows: Ints, reasons: list[str]) -> None:
        self._reason[rows] = len(self._reasons) + np.arange(len(rows))
        self._reasons += reasons
        self.open[rows] = False

    def table(self, summary: Mapping[str, Any], fills: Fills | None = None) -> Detections:
        """Return the input rows, unchanged and in their order, then the filled ones."""
        detections, rows = self._detections, self._detections.rows.clone()
        track, rejected = pl.Series("track", self.ids), np.flatnonzero(~self.open)
        if len(rejected):
            track = track.scatter(rejected, None)
            status = _STATUS[pl.Series(self.open.astype(np.uint32))]
            reason = pl.Series("reason", self._reasons, pl.String)[pl.Series(self._reason)]
        else:
            status = _STATUS.new_from_index(1, len(rows))
            reason = _NO_REASON.new_from_index(0, len(rows))
        added = [
            track,
            status,
            reason,
            pl.Series(CONFIDENCE, np.where(self.open, self.confidence, np.nan), nan_to_null=True),
            pl.Series(FORCED, self.forced & self.open),
            pl.Series(REALNESS, self.realness, nan_to_null=True),
        ]
        if self.sequel is not None:
            added.append(pl.Series(SEQUEL, self.sequel, nan_to_null=True))
        elif SEQUEL in rows.columns:
            rows.drop_in_place(SEQUEL)
        if rows["track"].null_count() < len(rows) and INPUT_TRACK not in rows.columns:
            added.insert(0, rows["track"].alias(INPUT_TRACK))
        # Not `with_columns`, which would take longer than linking a short sequence does.
        names = rows.columns
        for column in added:
            if column.name in names:
                rows.replace_column(names.index(column.name), column)
        rows = rows.hstack([column for column in added if column.name not in names])
        if fills is not None and len(fills.step):
            rows = pl.concat([rows, filled_rows(detections, rows, fills)], how="diagonal")
        return replace(detections, rows=rows, found=summary)


def counts_of(rows: pl.DataFrame, clock: Clock) -> dict[str, int]:
    """Return the findings that count the tracks and links of a finished table."""
    frame, (early, late) = pl.col("frame"), clock.frames[[len(clock) // 10, -1 - len(clock) // 10]]
    sure = pl.col(CONFIDENCE) if CONFIDENCE in rows.columns else pl.lit(1.0)
    seen = rows.lazy().filter(pl.col("track").is_not_null(), pl.col("status") != "filled")
    tracks = seen.group_by("track").agg(
        tracks=1,
        arrivals=frame.min() > early,
        departures=frame.max() < late,
        links=pl.len() - 1,
        doubtful_links=(sure < DOUBTFUL).sum(),
    )
    return {"frames": len(clock)} | tracks.drop("track").sum().collect().row(0, named=True)


def _unusable_reasons(detections: Detections, rows: Ints) -> list[str]:
    """Say, for each unusable row, what is wrong with it and where it stands in its file."""
    lines = (
        detections.rows[LINE].gather(rows)
        if LINE in detections.rows.columns
        else [None] * len(rows)
    )
    finite = np.asarray(np.isfinite(detections.boxes[rows]).all(axis=1))
    return [
        ("the box has no size" if known else "a coordinate is not a number")
        + (f" (row {row + 1})" if line is None else f" (line {line})")
        for row, line, known in zip(rows, lines, finite, strict=True)
    ]


def filled_rows(detections: Detections, rows: pl.DataFrame, fills: Fills) -> pl.DataFrame:
    """Return the rows for `fills`, each with the identity and class that it follows in `rows`."""
    columns: dict[str, Any] = {"frame": detections.clock.frames[fills.step]}
    if detections.clock.seconds is not None:
        columns["time"] = detections.clock.seconds[fills.step]
    values, sides = fills.boxes, fills.boxes[:, 2:]
    if detections.geometry == "points":
        values = values[:, :2] + sides / 2
    # Six digits of the largest coordinate: short in a file, whatever the unit of length. Far from
    # the origin, as in a map's coordinates, the boxes' size sets the digits instead.
    scale = min(np.abs(values).max(), 1000 * sides.max() or np.inf)
    values = np.round(values, 5 - int(np.log10(scale + 1e-9)))
    columns |= dict(zip(("x", "y", "width", "height"), values.T, strict=False))
    columns |= {name: rows[name][fills.after] for name in ("track", "class", REALNESS)}
    columns["status"] = _STATUS[np.full(len(fills.step), 2, np.uint32)]
    columns[FORCED] = np.zeros(len(fills.step), np.bool_)
    return pl.DataFrame(columns)
