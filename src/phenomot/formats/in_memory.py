"""Tables in memory: pandas and Polars frames, and `supervision.Detections`, in and out."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from phenomot.data import Clock, Detections, masks
from phenomot.discovery.series import WHOLE
from phenomot.errors import InputError, PhenomotError
from phenomot.formats import csv, deeplabcut, export, registry
from phenomot.formats.base import SourceRef, reading
from phenomot.formats.options import ReadOptions
from phenomot.formats.plain_text import unused_name
from phenomot.formats.shapes import Shapes, from_corners


def from_object(given: Any, options: ReadOptions) -> Detections:
    """Make a table from a data frame or from supervision's detections."""
    if isinstance(given, Detections):
        return given
    source = SourceRef("table", Path("The table"), Path(), options=options)
    with reading(source.path):
        if isinstance(given, pl.DataFrame | pl.LazyFrame):
            table = _from_frame(given.lazy().collect(), source)
        elif hasattr(given, "iloc") and given.columns.nlevels > 1:
            labels = [tuple(map(str, label)) for label in given.columns]
            index = pl.Series(given.index.get_level_values(-1).tolist())
            table = deeplabcut.from_columns(labels, index, given.to_numpy(np.float32), source)
        elif hasattr(given, "iloc"):
            table = _from_frame(_from_pandas(given), source)
        else:
            table = _from_supervision(given)
        return registry.finished(table, source)


def to_pandas(table: Detections) -> Any:
    """Return the rows of tracks.csv as a pandas frame. Ids are whole numbers, or <NA>."""
    try:
        import pandas as pd
    except ImportError as error:
        raise PhenomotError("This needs pandas. Run: pip install pandas") from error

    def converted(column: pl.Series) -> Any:
        if column.name == "track" or (column.dtype.is_integer() and column.has_nulls()):
            return pd.arrays.IntegerArray(
                column.fill_null(0).to_numpy().copy(), column.is_null().to_numpy().copy()
            )
        return column.to_list() if column.dtype.is_nested() else column.to_numpy()

    return pd.DataFrame({column.name: converted(column) for column in csv.public_rows(table)})


def to_supervision(table: Detections) -> dict[int, Any]:
    """Return `supervision.Detections` for each frame. Each mask takes a whole frame."""
    try:
        import supervision as sv
    except ImportError as error:
        raise PhenomotError("This needs supervision. Run: pip install supervision") from error
    table = export.boxed(table, "supervision")
    numbers, names = export.class_numbers(table.rows["class"], 0)
    boxes, outlines = table.boxes, export.mask_list(table)
    columns = {
        "xyxy": np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]),
        "confidence": None if np.isnan(table.scores).all() else table.scores,
        "class_id": np.array(numbers, np.int64),
        "tracker_id": table.tracks if table.track_count else None,
    }
    data = {name: table.rows[name].to_numpy() for name in table.own_columns}
    data["class_name"] = np.array([names[number] for number in numbers], np.str_)
    return {
        frame: sv.Detections(
            **{name: None if values is None else values[span] for name, values in columns.items()},
            mask=np.stack([masks.decode(m) for m in outlines[span] if m])
            if outlines[span] and all(outlines[span])
            else None,
            data={name: values[span] for name, values in data.items()},
        )
        for frame, span in zip(table.clock.frames.tolist(), export.frame_spans(table), strict=True)
    }


def _from_frame(frame: pl.DataFrame, source: SourceRef) -> Detections:
    wanted = source.options.sequence
    names = [] if wanted == WHOLE else csv.sequences_in(frame, source)
    if names and wanted not in names:
        raise InputError(
            f"The table holds {len(names)} sequences ({', '.join(names[:8])}). "
            "Name one with sequence=."
        )
    return csv.from_table(frame, replace(source, part=wanted if names else None))


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Convert column by column, since Polars' own conversion needs pyarrow for text."""
    if any(frame.index.names):
        frame = frame.reset_index()
    columns: list[pl.Series] = []
    for label, column in frame.items():
        name = unused_name(str(label), [one.name for one in columns])
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            columns.append(pl.Series(name, column.to_numpy(), nan_to_null=True))
        else:
            values = column.astype(object).where(column.notna(), None).tolist()
            columns.append(pl.Series(name, values, strict=False))
    return pl.DataFrame(columns)


def _from_supervision(given: Any) -> Detections:
    if hasattr(given, "xyxy") or not isinstance(given, Iterable):
        given = [given]
    shapes, frames, numbered = Shapes("The detections"), [], False
    for frame, detections in given.items() if isinstance(given, Mapping) else enumerate(given, 1):
        if not hasattr(detections, "xyxy"):
            raise InputError(
                f"Cannot read a {type(detections).__name__}. Give a path, a data frame or "
                "supervision's Detections; for arrays, use Detections.from_xywh or from_xyxy."
            )
        frames.append(frame)
        numbered |= _add(shapes, frame, detections)
    return Detections.from_rows(
        shapes.rows(), None if numbered else Clock(np.unique(np.array(frames, np.int64)))
    )


def _add(shapes: Shapes, frame: int, detections: Any) -> bool:
    """Add supervision's detections, and return whether they carry frame numbers of their own."""

    def listed(values: Any) -> list[Any]:
        return [None] * len(detections) if values is None else np.asarray(values).tolist()

    data = {name: listed(values) for name, values in detections.data.items()}
    labels = data.pop("class_name", None) or listed(detections.class_id)
    frames = next(
        (data.pop(key) for key in ("frame", "frame_index", "frame_number") if key in data), None
    )
    columns = zip(
        listed(detections.xyxy),
        listed(detections.confidence),
        listed(detections.tracker_id),
        labels,
        strict=True,
    )
    for i, (corners, score, track, label) in enumerate(columns):
        mask = (
            None
            if detections.mask is None
            else masks.encode(np.asarray(detections.mask[i], np.bool_))
        )
        own = {name: values[i] for name, values in data.items()}
        shapes.add(
            frames[i] if frames else frame, from_corners(*corners), mask, score, track, label, own
        )
    return bool(frames)
