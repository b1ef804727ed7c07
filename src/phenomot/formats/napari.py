"""Tracks for napari's Tracks layer: id, place in the stack, y, x."""

from pathlib import Path
from typing import Any

import polars as pl

from phenomot.data import Detections
from phenomot.formats import export
from phenomot.formats.base import Format


def to_napari(table: Detections) -> dict[str, Any]:
    """Return the arguments for `viewer.add_tracks(**to_napari(tracks))`: `data` and `features`."""
    table = _by_track(table)
    features = {name: table.rows[name].to_numpy() for name in ("frame", "width", "height", "score")}
    return {"data": _points(table).cast(pl.Float64).to_numpy(), "features": features}


def _by_track(table: Detections) -> Detections:
    table = export.identified(table, "napari")
    return table.with_rows(table.rows.sort("track", "frame"))


def _points(table: Detections) -> pl.DataFrame:
    places = export.positions(table.clock)[table.clock.index(table.frames)]
    x, y = table.centres.T
    return pl.DataFrame({"track_id": table.tracks, "t": places, "y": y, "x": x})


def _write(table: Detections, path: Path) -> None:
    _points(_by_track(table)).write_csv(path)


FORMATS = [Format("napari", ".csv", write=_write)]
