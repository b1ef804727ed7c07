"""LabelMe: one JSON file of shapes for each photo. A group id is taken as an identity."""

import base64
import io
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from phenomot.data import Detections
from phenomot.errors import InputError
from phenomot.formats import alignment, documents, limits, segmentations
from phenomot.formats.alignment import Size
from phenomot.formats.base import Format, SourceRef, frame_files, with_suffix
from phenomot.formats.shapes import Shapes, box_around, ellipse

_picks = with_suffix(".json")
_AREAS = ("polygon", "circle", "mask", "rotation", "oriented_rectangle")


def _read(source: SourceRef) -> Detections:
    shapes, hint = Shapes(source.path), ""
    names: list[str] = []
    sizes: list[Size | None] = []
    for path in frame_files(source, _picks):
        document = documents.read_json(path)
        if "shapes" not in document:  # Some other file that shares the folder.
            continue
        width, height = document.get("imageWidth"), document.get("imageHeight")
        size = (int(width), int(height)) if width and height else source.options.size
        instances = defaultdict(list)
        for i, shape in enumerate(document["shapes"]):
            group = shape.get("group_id")
            instances[shape.get("label"), group, i if group is None else None].append(shape)
        for (label, group, _), parts in instances.items():
            box, mask = _instance(parts, size, path)
            shapes.add(
                len(names), box, mask, parts[0].get("score"), group, label, parts[0].get("flags")
            )
        names += source.frame_names([path])
        sizes.append(size)
        hint = document.get("imagePath") or hint
    rows = shapes.rows()
    if rows.drop_nulls("track").select("frame", "track").is_duplicated().any():
        # Each label has its own series of group ids.
        each = pl.struct("class", "track").rank("dense").cast(pl.Int64)
        rows = rows.with_columns(pl.when(pl.col("track").is_not_null()).then(each).alias("track"))
    return alignment.pair(names, source, hint).table(rows, sizes, source)


def _instance(parts: list[dict[str, Any]], size: Size | None, path: Path) -> tuple[Any, str | None]:
    """Return the box around the shapes of one object, and the mask of those that have an area."""
    points, outlines = [], []
    for shape in parts:
        kind = shape.get("shape_type") or "polygon"
        flat = [float(value) for point in shape["points"] for value in point]
        if kind == "circle":
            radius = math.dist(flat[:2], flat[2:])
            flat = ellipse(flat[0], flat[1], radius, radius)
        if kind == "mask" and size:
            outlines.append(_mask(shape["mask"], flat, size, path))
            flat = [flat[0], flat[1], flat[2] + 1, flat[3] + 1]  # Both corners are pixels of it.
        elif kind in _AREAS and size and (mask := segmentations.from_polygons([flat], size, path)):
            outlines.append(mask)
        points += flat
    return box_around(points), segmentations.union(outlines)


def _mask(encoded: str, corners: list[float], size: Size, path: Path) -> str:
    from PIL import Image

    try:
        with Image.open(io.BytesIO(base64.b64decode(encoded))) as image:
            limits.check_size(path, *image.size)
            crop = np.asarray(image.convert("L")) > 0
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{path}: a mask cannot be decoded. Save the file again in LabelMe."
        ) from error
    return segmentations.from_crop(crop, (int(corners[0]), int(corners[1])), size, path)


FORMATS = [
    Format(
        "labelme",
        None,
        lambda probe: probe.has_keys("shapes") and probe.has_keys("imagePath|imageHeight"),
        _read,
        picks=_picks,
    )
]
