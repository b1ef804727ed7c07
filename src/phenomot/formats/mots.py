"""MOTS text: frame, object id, class, frame height, frame width and a COCO run-length mask."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from phenomot.data import Detections, Facts, masks
from phenomot.data.table import LINE, MASK
from phenomot.errors import InputError
from phenomot.formats import export, limits, segmentations
from phenomot.formats.base import Format, Probe, SourceRef
from phenomot.formats.plain_text import read_text
from phenomot.formats.shapes import boxes_from_masks
from phenomot.formats.tabular import delimited
from phenomot.formats.tabular.numbers import first_true, place

_LINE = r"^\s*(\d{1,19})\s+(-?\d{1,18})\s+(\d{1,9})\s+(\d{1,9})\s+(\d{1,9})\s+([0-o]+)\s*$"
_IGNORE = 10_000  # The id of a region that nobody labelled.
_PER_CLASS = 1000  # By custom, an object's id is 1000 times its class plus its number.


def _recognises(probe: Probe) -> bool:
    # A mask of digits alone could be a box's height, but then it would not fill its frame.
    match = re.match(_LINE, re.split("[\r\n]", probe.text, maxsplit=1)[0])
    return bool(
        match
        and (
            not match[6].isdigit()
            or segmentations.fills([match[6]], [int(match[4]) * int(match[5])])
        )
    )


def _read(source: SourceRef) -> Detections:
    lines = delimited.numbered(
        pl.DataFrame({"text": read_text(source.path).splitlines()}, {"text": pl.String})
    )
    limits.check_rows(source.path, len(lines))
    lines = lines.filter(pl.col("text").str.strip_chars() != "")
    parts = lines["text"].str.extract_groups(_LINE).struct.unnest().with_columns(lines[LINE])
    if (row := first_true(parts["1"].is_null())) is not None:
        raise InputError(
            f"{place(parts, row, source.path)}: this is not frame, id, class, height, width and "
            "mask. Correct or remove the line."
        )
    rows = parts.select(
        pl.format("{}x{}:{}", "4", "5", "6").alias(MASK),
        LINE,
        pl.col("3").alias("class"),
        frame=pl.col("1").cast(pl.Int64),
        track=pl.col("2").cast(pl.Int64),
        **dict.fromkeys(("x", "y", "width", "height"), np.nan),
    ).filter((pl.col("track") != _IGNORE) | (pl.col("class") != "10"))
    segmentations.check(rows[MASK], source.path)
    ids, classes = rows["track"], rows["class"].cast(pl.Int64)
    if (ids // _PER_CLASS == classes).all() and (ids % _PER_CLASS).n_unique() == ids.n_unique():
        ids = ids % _PER_CLASS
    rows = boxes_from_masks(rows.with_columns(ids.set(ids < 0, None)))
    size = (int(parts["5"][0]), int(parts["4"][0])) if len(parts) else None
    return Detections.from_rows(rows, facts=Facts(size=size))


def _write(table: Detections, path: Path) -> None:
    table = export.identified(export.masked(table, "MOTS"), "MOTS")
    classes = export.track_classes(table)
    numbers = np.array(export.class_numbers(classes, 1)[0], np.int64)
    if "10" not in classes:  # Class 10 means "ignore".
        numbers += numbers >= 10
    ids = table.tracks + (numbers * _PER_CLASS if (table.tracks < _PER_CLASS).all() else 0)
    outlines = table.rows[MASK].to_list()
    for span in export.frame_spans(table):
        outlines[span] = _apart(outlines[span], path)
    shape = pl.Series(outlines, dtype=pl.String).str.replace(r"^(\d+)x(\d+):", "$1 $2 ")
    rows = pl.DataFrame({"frame": table.frames, "id": ids, "class": numbers, "shape": shape})
    rows.drop_nulls().write_csv(path, include_header=False, separator=" ", quote_style="never")


def _apart(outlines: list[str], path: Path) -> list[str | None]:
    """Return the masks of one frame without overlap, as MOTS demands; None for a hidden one."""
    whole = segmentations.union(outlines)
    if whole is None or masks.areas([whole])[0] == masks.areas(outlines).sum():
        return list(outlines)
    height, width = masks.to_coco(outlines[0])["size"]
    numbers = range(1, len(outlines) + 1)
    shown = segmentations.from_labels(
        segmentations.paint(outlines, numbers, (width, height)), 0, path
    )
    return [shown.get(number) for number in numbers]


FORMATS = [Format("mots", ".txt", _recognises, _read, _write)]
