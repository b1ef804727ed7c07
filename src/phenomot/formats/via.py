"""VIA tracks, the table of boxes that the VGG Image Annotator exports and `movement` loads."""

import json
import math
from pathlib import Path

import numpy as np
import polars as pl

from phenomot.data import Clock, Detections
from phenomot.discovery.series import Series
from phenomot.formats import alignment, export
from phenomot.formats.base import Format, SourceRef, remembered
from phenomot.formats.plain_text import plain
from phenomot.formats.shapes import Box, Shapes, box_around
from phenomot.formats.spreadsheet import guarded, read_table

_CELLS = ("filename", "file_attributes", "region_shape_attributes", "region_attributes")


@remembered
def _load(source: SourceRef) -> pl.DataFrame:
    return read_table(source.path, expect=_CELLS).select(_CELLS).drop_nulls(_CELLS[2])


def _series(source: SourceRef) -> Series:
    return source.series(_load(source)["filename"].unique(maintain_order=True))


def _rows(source: SourceRef) -> pl.DataFrame:
    table = _load(source)
    return (
        table.filter(pl.col("filename").is_in(_series(source)[source.part]))
        if source.part
        else table
    )


def _media(source: SourceRef) -> Path | None:
    return alignment.folder_of(_rows(source)["filename"].unique().sort().to_list(), source)


def _read(source: SourceRef) -> Detections:
    table = _rows(source)
    files = table.unique("filename", keep="first", maintain_order=True)
    names = files["filename"].to_list()
    position = {name: i for i, name in enumerate(names)}
    shapes = Shapes(source.path)
    for name, _, shape, region in table.iter_rows():
        if outline := json.loads(shape or "{}"):
            own = json.loads(region or "{}")
            score, track, label = (own.pop(key, None) for key in ("confidence", "track", "class"))
            shapes.add(position[name], _box(outline), None, score, track, label, own)
    numbers = [json.loads(text or "{}").get("frame") for text in files["file_attributes"]]
    if names and None not in numbers:
        frames = np.array(numbers, np.int64)
        pairing = alignment.Pairing(frames, Clock.infer(frames), None)
    else:
        pairing = alignment.pair(names, source)
    detections = pairing.table(shapes.rows(), [None] * len(names), source)
    folder = _media(source)
    return detections.with_facts(media=str(folder)) if folder else detections


def _box(shape: dict[str, float]) -> Box:
    if "width" in shape:
        return shape["x"], shape["y"], shape["width"], shape["height"]
    if "cx" in shape:  # A point, a circle or an ellipse.
        across, down = (shape.get(axis, shape.get("r", 0)) for axis in ("rx", "ry"))
        cos, sin = math.cos(shape.get("theta", 0)), math.sin(shape.get("theta", 0))
        across, down = math.hypot(across * cos, down * sin), math.hypot(across * sin, down * cos)
        corners = [
            shape["cx"] - across,
            shape["cy"] - down,
            shape["cx"] + across,
            shape["cy"] + down,
        ]
        return box_around(corners if across else corners[:2])
    return box_around(
        np.column_stack([shape["all_points_x"], shape["all_points_y"]]).ravel().tolist()
    )


def _write(table: Detections, path: Path) -> None:
    table = export.identified(export.boxed(table, "VIA tracks"), "VIA tracks")
    names = pl.Series(export.frame_names(table.clock), dtype=pl.String).gather(
        table.clock.index(table.frames)
    )
    # movement reads these cells as Python, which has no null, so a column is full or absent.
    region = [pl.col("track")]
    if table.rows["score"].fill_nan(None).count():
        region.append(pl.col("score").fill_nan(None).fill_null(1).alias("confidence"))
    if table.rows["class"].count():
        region.append(pl.col("class").fill_null(export.UNNAMED_CLASS))
    rows = table.rows.select(
        filename=names,
        file_size=0,
        file_attributes=pl.struct("frame").struct.json_encode(),
        region_count=pl.len().over("frame"),
        region_id=pl.int_range(pl.len()).over("frame"),
        region_shape_attributes=pl.struct(
            pl.lit("rect").alias("name"), "x", "y", "width", "height"
        ).struct.json_encode(),
        region_attributes=pl.struct(region).struct.json_encode(),
    )
    guarded(rows).write_csv(path)


FORMATS = [
    Format(
        "via",
        ".csv",
        lambda probe: any("regionshapeattributes" in map(plain, row) for row in probe.rows[:10]),
        _read,
        _write,
        lambda source: list(_series(source)),
        media=_media,
    )
]
