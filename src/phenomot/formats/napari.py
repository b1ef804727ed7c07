"""For napari: the arguments of a Tracks layer, and the CSV file of a Points layer.

napari opens no file as tracks, so the file holds points that have the property track_id.
"""

from pathlib import Path
from typing import Any

import polars as pl

from phenomot.data import Detections
from phenomot.formats import csv, export
from phenomot.formats.base import Format, Probe, SourceRef
from phenomot.formats.plain_text import plain
from phenomot.formats.spreadsheet import read_table

_AXES = ("axis-0", "axis-1", "axis-2")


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
    points = _points(_by_track(table)).select("t", "y", "x", "track_id")
    points.rename(dict(zip("tyx", _AXES, strict=True))).with_row_index().write_csv(path)


def _read(source: SourceRef) -> Detections:
    table = read_table(source.path, expect=_AXES).drop("index", strict=False)
    if "axis-3" in table.columns:
        roles = {"axis-0": "frame", "axis-1": "z", "axis-2": "y", "axis-3": "x"}
    else:
        roles = dict(zip(_AXES, ("frame", "y", "x"), strict=True))
    return csv.from_table(table.rename(roles), source)


def _recognises(probe: Probe) -> bool:
    return any({*map(plain, _AXES)} <= {*row} and "shapetype" not in row for row in probe.names)


FORMATS = [Format("napari", ".csv", _recognises, _read, _write)]
