"""Turns a ledger back into a table."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from phenomot.corrections.editable_tracks import EditableTracks
from phenomot.corrections.row_store import CHECKED, DRAWN, State
from phenomot.data import Detections
from phenomot.data.arrays import Floats, Ints
from phenomot.data.table import CONFIDENCE, FORCED, MASK, REALNESS

INPUT_CLASS = "input_class"
REASONS = {State.DELETED: "deleted in review", State.REPLACED: "replaced by a box drawn in review"}
_STATUS = pl.Series([min(state, State.REJECTED).name.lower() for state in State])


class Snapshot:
    """A quick copy of a ledger, from which a table can be built while editing goes on."""

    def __init__(self, ledger: EditableTracks) -> None:
        count = len(ledger.base) + len(ledger.drawings)
        drawn = np.arange(len(ledger.base), count)
        self._base, self._classes = ledger.base, list(ledger.classes)
        self._scale = ledger.values.get("scale", ledger.base.facts.mm_per_pixel)
        self._drawn = (
            ledger.step[drawn],
            ledger.boxes[drawn],
            [ledger.drawings[i] for i in drawn.tolist()],
        )
        names = ("state", "kind", "track", "confidence", "realness", "forced", "checked", "drawn")
        self._arrays = {name: getattr(ledger, name)[:count].copy() for name in names}
        filled = np.flatnonzero(self._arrays["state"] == State.FILLED)
        self._arrays["track"][filled] = ledger.tracks_of(filled)

    def table(self) -> Detections:
        """Return the input rows in their order, then the filled and drawn ones that remain."""
        arrays, base = self._arrays, with_drawn(self._base, *self._drawn)
        state, track = arrays["state"], arrays["track"]
        own_reason = pl.Series([REASONS.get(one) for one in State], dtype=pl.String).gather(state)
        classes = pl.Series([None, *self._classes], dtype=pl.String).gather(arrays["kind"] + 1)
        rows = base.rows
        if INPUT_CLASS not in rows.columns:
            detected = pl.Series(~arrays["drawn"] & (state != State.FILLED))
            if (detected & classes.ne_missing(rows["class"])).any():
                rows = rows.with_columns(rows["class"].alias(INPUT_CLASS))
        rows = rows.with_columns(
            pl.Series("track", track).replace(-1, None),
            classes.alias("class"),
            _STATUS.gather(state).alias("status"),
            rows["reason"].zip_with(pl.Series(state == State.REJECTED), own_reason),
            pl.Series(CONFIDENCE, arrays["confidence"], nan_to_null=True),
            pl.Series(FORCED, arrays["forced"]),
            pl.Series(REALNESS, arrays["realness"], nan_to_null=True),
            pl.Series(CHECKED, arrays["checked"]),
            pl.Series(DRAWN, arrays["drawn"]),
        )
        remains = (state != State.GONE) & ((state != State.FILLED) | (track >= 0))
        return base.with_rows(rows.filter(remains)).with_facts(mm_per_pixel=self._scale)


def with_drawn(table: Detections, steps: Ints, boxes: Floats, masks: list[Any]) -> Detections:
    """Return a table with (D, 4) drawn boxes as its last rows."""
    if not len(steps):
        return table
    clock = table.clock
    columns: dict[str, Any] = {"frame": clock.frames[steps], DRAWN: np.ones(len(steps), np.bool_)}
    if clock.seconds is not None:
        columns["time"] = clock.seconds[steps]
    names = ("x", "y") if table.geometry == "points" else ("x", "y", "width", "height")
    columns |= dict(zip(names, boxes.T, strict=False))
    if any(masks):
        columns[MASK] = pl.Series(masks, dtype=pl.String)
    return replace(table, rows=pl.concat([table.rows, pl.DataFrame(columns)], how="diagonal"))
