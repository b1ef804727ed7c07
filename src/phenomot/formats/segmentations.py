"""Masks to and from polygons, label images and run lengths, which are checked on the way in."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from pycocotools import mask as coco

from phenomot.data import masks
from phenomot.data.arrays import Bools
from phenomot.errors import InputError
from phenomot.formats import limits

_SHAPE = r"^(\d{1,9})x(\d{1,9}):([0-o]*[0-O])$"
_BATCH = 2000


def are_masks(column: pl.Series, where: object) -> bool:
    """Return whether a column holds masks as text. If so, they are checked."""
    given = column.drop_nulls()
    if column.dtype != pl.String or not given.head(1).str.contains(r"^\d+x\d+:").any():
        return False
    check(given, where)
    return True


def check(texts: pl.Series, where: object) -> None:
    """Refuse masks whose runs do not fill their frame exactly, or whose frame is too large."""
    parts = texts.drop_nulls().str.extract_groups(_SHAPE).struct.unnest()
    sizes = parts[:, :2].cast(pl.Int64)
    whole = not parts["3"].has_nulls()
    for height, width in sizes.unique().rows() if whole else ():
        limits.check_size(where, width, height)
    for start in range(0, len(parts) if whole else 0, _BATCH):
        pixels = sizes[start : start + _BATCH].to_numpy().prod(axis=1)
        whole &= fills(parts["3"][start : start + _BATCH].to_list(), pixels)
    if not whole:
        raise _damaged(where)


def fills(counts: list[str], pixels: ArrayLike) -> bool:
    """Return whether each run-length string has runs of at least 0 that add up to its pixels."""
    runs, bounds = masks.unpack_runs(counts)
    return bool(runs.min() >= 0 and np.array_equal(np.add.reduceat(runs, bounds[:-1]), pixels))


def uncompressed(outlines: Sequence[str]) -> list[dict[str, Any]]:
    """Return COCO's other form of masks, whose counts are a list of numbers."""
    shapes = [masks.to_coco(mask) for mask in outlines]
    for start in range(0, len(shapes), _BATCH):
        batch = shapes[start : start + _BATCH]
        runs, bounds = masks.unpack_runs([shape["counts"] for shape in batch])
        for shape, own in zip(batch, np.split(runs, bounds[1:-1]), strict=True):
            shape["counts"] = own.tolist()
    return shapes


def from_polygons(
    polygons: Sequence[Sequence[float]], size: tuple[int, int], where: object
) -> str | None:
    """Return the mask inside polygons, each a flat x, y list in pixels; None if there is none."""
    width, height = size
    limits.check_size(where, width, height)
    outlines = [outline for outline in polygons if len(outline) >= 6]
    # The outline is walked pixel by pixel, so a wild vertex would fill memory.
    reach = 4 * max(size)
    if not all(-reach < min(one) and max(one) < reach and sum(one) == sum(one) for one in outlines):
        raise InputError(
            f"{where}: a polygon lies far outside the {width}x{height} frame. Check the frame size."
        )
    if not outlines:
        return None
    pieces = coco.frPyObjects(outlines, height, width)
    return masks.from_coco(pieces[0] if len(pieces) == 1 else coco.merge(pieces))


def from_coco(shape: dict[str, Any], where: object) -> str:
    """Return the text of COCO run lengths, which still needs `check`."""
    (height, width), counts = shape["size"], shape["counts"]
    if isinstance(counts, str):
        return f"{height:.0f}x{width:.0f}:{counts}"
    limits.check_size(where, width, height)
    if not counts or min(counts) < 0 or sum(counts) != height * width:
        raise _damaged(where)
    return masks.from_coco({"size": [int(height), int(width)], "counts": counts})


def from_crop(crop: Bools, corner: tuple[int, int], size: tuple[int, int], where: object) -> str:
    """Return the mask of (h, w) pixels whose top-left is at `corner`, cut to a frame of `size`."""
    limits.check_size(where, *size)
    x, y = corner
    inside = crop[max(-y, 0) : max(size[1] - y, 0), max(-x, 0) : max(size[0] - x, 0)]
    return masks.encode(inside, (max(x, 0), max(y, 0)), size)


def union(outlines: Sequence[str]) -> str | None:
    """Return the pixels that are in any of some masks of one frame; None if there are no masks."""
    if len(outlines) < 2:
        return outlines[0] if outlines else None
    return masks.from_coco(coco.merge([masks.to_coco(mask) for mask in outlines]))


def from_labels(labels: NDArray[Any], background: int, where: object) -> dict[int, str]:
    """Return the mask of each value in a (height, width) image, in one pass over its pixels."""
    flat = labels.ravel("F")
    edges = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1, [flat.size]])
    values = flat[edges[:-1]]
    runs = np.flatnonzero(values != background)
    runs = runs[np.argsort(values[runs], kind="stable")]
    distinct, firsts = np.unique(values[runs], return_index=True)
    remedy = "It looks like a photo; give label images, in which each object has one value."
    limits.check(where, len(distinct), limits.BOXES_PER_FRAME, "different values", remedy)
    segments = {}
    for value, own in zip(distinct.tolist(), np.split(runs, firsts[1:]), strict=False):
        counts = np.diff(
            np.column_stack([edges[own], edges[own + 1]]).ravel(), prepend=0, append=flat.size
        )
        segments[value] = masks.from_coco(
            {"size": labels.shape, "counts": counts if counts[-1] else counts[:-1]}
        )
    return segments


def paint(
    outlines: Sequence[str], values: Sequence[int], size: tuple[int, int]
) -> NDArray[np.int32]:
    """Return a (height, width) image of `values`. Where masks overlap, the smaller one shows."""
    labels = np.zeros(size[::-1], np.int32)
    for i in np.argsort(-masks.areas(outlines), kind="stable"):
        crop, (x, y) = masks.decode_crop(outlines[i])
        labels[y : y + crop.shape[0], x : x + crop.shape[1]][crop] = values[i]
    return labels


def _damaged(where: object) -> InputError:
    return InputError(
        f"{where}: a run-length mask does not fill its frame, so it is cut short or the frame "
        "size is wrong. Export the file again, without opening it in a spreadsheet."
    )
