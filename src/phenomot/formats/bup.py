"""BUP-ST20: a pickle for each frame, which maps an object's id to its box, mask and class."""

from pathlib import Path
from typing import Any

import numpy as np

from phenomot.data import Detections, masks
from phenomot.formats import alignment, limits, pickles
from phenomot.formats.alignment import Size
from phenomot.formats.base import Format, Probe, SourceRef, frame_files, reading, with_suffix
from phenomot.formats.shapes import Shapes

_picks = with_suffix(".pkl")


def _read(source: SourceRef) -> Detections:
    files = frame_files(source, _picks)
    # A detector's keys only count the objects of one frame.
    labelled = source.truth or any(
        "annotation" in part for part in source.path.absolute().parts[-3:]
    )
    shapes = Shapes(source.path)
    sizes: list[Size | None] = [None] * len(files)
    for position, path in enumerate(files):
        with reading(path):
            for key, entry in ((pickles.load(path) or {}) if path.stat().st_size else {}).items():
                box, mask = _box(entry.get("bbox")), _mask(entry.get("instance_mask"), path)
                if mask:
                    height, width = masks.to_coco(mask)["size"]
                    sizes[position] = width, height
                label = _plain(entry.get("semantic_label", entry.get("semlabel")))
                score = _plain(entry.get("score", entry.get("confidence")))
                shapes.add(position, box, mask, score, _plain(key) if labelled else None, label)
    pairing = alignment.pair(source.frame_names(files), source, every_photo=not labelled)
    return pairing.table(shapes.rows(), sizes, source)


def _plain(value: Any) -> Any:
    value = pickles.array(value)
    value = value.item() if isinstance(value, np.ndarray) else value
    if not isinstance(value, str | int | float | None):
        raise ValueError(f"a {type(value).__name__} stands where a name or a number belongs")
    return value


def _box(value: Any) -> list[float] | None:
    if value is None:
        return None
    x, y, width, height = pickles.array(value)
    return [float(side) for side in (x, y, width, height)]


def _mask(value: Any, path: Path) -> str | None:
    pixels = pickles.array(value)
    if not isinstance(pixels, np.ndarray):
        return None
    height, width = pixels.shape
    limits.check_size(path, width, height)
    rows, columns = np.flatnonzero(pixels.any(axis=1)), np.flatnonzero(pixels.any(axis=0))
    if not len(rows):
        return None
    crop = pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] != 0
    return masks.encode(crop, (columns[0], rows[0]), (width, height))


def _recognises(probe: Probe) -> bool:
    # A frame's file is named by its time stamp, or mentions a box or mask near its start.
    telling = probe.path.stem.isdecimal() or b"bbox" in probe.head or b"instance_mask" in probe.head
    return probe.head[:1] == b"\x80" and probe.head[1:2] in b"\x02\x03\x04\x05" and telling


FORMATS = [Format("bup-st20", None, _recognises, _read, picks=_picks)]
