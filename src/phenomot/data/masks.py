"""Run-length encoded (RLE) masks: `"<height>x<width>:<COCO run-length string>"`.

One string holds one instance, which may have several parts. It fits in any table cell, and costs
memory by the length of its outline rather than by the size of the frame.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocotools import mask as coco

from phenomot.data.arrays import Bools, Floats, Ints

MOST_GROUPS = 7  # characters of one run; more than any frame needs


def from_coco(rle: dict[str, Any]) -> str:
    """Return the text of a COCO run-length mask, whose counts are a string, bytes or a list."""
    height, width = rle["size"]
    counts = rle["counts"]
    if not isinstance(counts, str | bytes):
        counts = coco.frPyObjects(rle, height, width)["counts"]
    return f"{height}x{width}:{counts if isinstance(counts, str) else counts.decode('ascii')}"


def to_coco(mask: str) -> dict[str, Any]:
    """Return `{"size": [height, width], "counts": str}`, as pycocotools and COCO files take it."""
    size, _, counts = mask.partition(":")
    height, _, width = size.partition("x")
    return {"size": [int(height), int(width)], "counts": counts}


def encode(
    pixels: Bools, corner: tuple[int, int] = (0, 0), size: tuple[int, int] | None = None
) -> str:
    """Return the text of a (h, w) mask.

    `pixels` may be a crop whose top-left is at `corner` (x, y) inside a frame of `size`
    (width, height); the cost is then that of the crop.
    """
    width, height = size or pixels.shape[::-1]
    columns = np.zeros((pixels.shape[1], pixels.shape[0] + 2), np.bool_)
    columns[:, 1:-1] = pixels.T
    x, y = np.nonzero(columns[:, 1:] != columns[:, :-1])
    edges = (x + corner[0]) * height + y + corner[1]
    # A run that ends at the foot of a column and goes on at the head of the next is one run.
    joint = np.flatnonzero(edges[1:] == edges[:-1])
    edges = np.delete(edges, np.concatenate([joint, joint + 1]))
    runs = np.diff(edges, prepend=0, append=width * height)
    return from_coco({"size": [height, width], "counts": runs if runs[-1] else runs[:-1]})


def decode(mask: str) -> Bools:
    """Return the (height, width) pixels of a mask."""
    crop, (x, y) = decode_crop(mask)
    pixels = np.zeros(to_coco(mask)["size"], np.bool_)
    pixels[y : y + crop.shape[0], x : x + crop.shape[1]] = crop
    return pixels


def decode_crop(mask: str) -> tuple[Bools, tuple[int, int]]:
    """Return the (h, w) pixels inside a mask's tight box, and the box's top-left (x, y)."""
    rle = to_coco(mask)
    height = rle["size"][0]
    edges = np.cumsum(unpack_runs([rle["counts"]])[0])
    starts, ends = edges[0:-1:2], edges[1::2]
    starts, ends = starts[ends > starts], ends[ends > starts]
    if not len(starts):
        return np.zeros((0, 0), np.bool_), (0, 0)
    left, right = starts[0] // height, (ends[-1] - 1) // height + 1
    if np.any(starts // height != (ends - 1) // height):
        top, bottom = 0, height
    else:
        top, bottom = (starts % height).min(), ((ends - 1) % height).max() + 1
    # Runs are renumbered down the columns of the box, where each is still one stretch.
    first = (starts // height - left) * (bottom - top) + starts % height - top
    change = np.zeros((right - left) * (bottom - top) + 1, np.int8)
    change[first] = 1
    change[first + ends - starts] -= 1
    crop = np.cumsum(change[:-1], dtype=np.int8).view(np.bool_).reshape(right - left, bottom - top)
    return np.ascontiguousarray(crop.T), (int(left), int(top))


def contours(mask: str) -> list[Ints]:
    """Return the (V, 2) x, y of the pixels around each part and hole of a mask."""
    import cv2  # slow to import, and only drawing needs it

    crop, corner = decode_crop(mask)
    if not crop.size:
        return []
    pixels = crop.view(np.uint8)
    found, _ = cv2.findContours(pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=corner)
    return [part[:, 0].astype(np.int64) for part in found]


def boxes(masks: Sequence[str]) -> Floats:
    """Return the (N, 4) tight boxes of masks: x, y, width, height in pixels."""
    return np.asarray(coco.toBbox([to_coco(m) for m in masks]), np.float64).reshape(-1, 4)


def areas(masks: Sequence[str]) -> Floats:
    """Return the (N,) areas of masks, in pixels."""
    return np.array([coco.area(to_coco(m)) for m in masks], np.float64)


def overlaps(first: Sequence[str], second: Sequence[str]) -> Floats:
    """Return the (N, M) intersection over union of masks; 0 where frame sizes differ."""
    if not len(first) or not len(second):
        return np.zeros((len(first), len(second)))
    iou = coco.iou([to_coco(m) for m in first], [to_coco(m) for m in second], [0] * len(second))
    return np.maximum(np.asarray(iou, np.float64), 0.0)


def unpack_runs(counts: Sequence[str]) -> tuple[Ints, Ints]:
    """Return the (R,) run lengths of COCO strings end to end, and the (N + 1,) bounds of each's.

    Runs go down the columns, and alternate between background and object. A damaged string gives
    runs that are negative, or that do not add up to its frame.
    """
    groups = np.frombuffer("".join(counts).encode(), np.uint8) - np.uint8(48)
    last = np.flatnonzero(groups < 32)
    lengths = last + 1
    lengths[1:] = last[1:] - last[:-1]
    # Five bits a group, low bits first, and signed: so start from the last group and work back.
    runs = (groups[last].astype(np.int64) ^ 16) - 16
    longer, back = np.flatnonzero(lengths > 1), 1
    while len(longer) and back < MOST_GROUPS:
        runs[longer] = runs[longer] << 5 | groups[last[longer] - back] & 31
        back += 1
        longer = longer[lengths[longer] > back]
    runs[longer] = -(2**40)
    bounds = np.searchsorted(last, np.cumsum([0, *map(len, counts)]))
    # From the fourth on, a run is stored as its difference from the run two places back.
    absolute = np.zeros(len(runs) + 3, np.bool_)
    absolute[bounds[:-1, None] + np.arange(3)] = True
    for side in (0, 1):
        steps, begins = runs[side::2], np.flatnonzero(absolute[side : len(runs) : 2])
        if len(steps):
            steps[begins[1:]] -= np.add.reduceat(steps, begins)[:-1]
            np.cumsum(steps, out=steps)
    return runs, bounds


def column_spans(masks: Sequence[str | None]) -> tuple[Ints, Ints]:
    """Return masks as plain arrays, for compiled code. None is an empty mask.

    Returns:
        spans: (S, 3) x, top and bottom (exclusive) of each stretch of pixels down a column.
        bounds: (N + 1,) where the spans of each mask begin.
    """
    parts = [(mask or "1x1:1").partition(":") for mask in masks]
    heights = np.array([int(size.partition("x")[0]) for size, _, _ in parts], np.int64)
    runs, bounds = unpack_runs([counts for _, _, counts in parts])
    edges = np.concatenate([[0], np.cumsum(runs)])
    counts = np.diff(bounds) // 2  # every second run is of the object
    firsts = np.concatenate([[0], np.cumsum(counts)])
    inside = 2 * np.arange(firsts[-1]) + np.repeat(bounds[:-1] + 1 - 2 * firsts[:-1], counts)
    height = np.repeat(heights, counts)
    x, top = np.divmod(edges[inside] - np.repeat(edges[bounds[:-1]], counts), height)
    bottom = top + runs[inside]
    if ((top < bottom) & (bottom <= height)).all():
        return np.column_stack([x, top, bottom]), firsts
    # A run that goes on into the next columns is a span in each, and an empty run is none.
    pieces = np.where(top < bottom, (bottom - 1) // height + 1, 0)
    starts = np.concatenate([[0], np.cumsum(pieces)])
    x, top, bottom, height = (np.repeat(values, pieces) for values in (x, top, bottom, height))
    step = np.arange(starts[-1]) - np.repeat(starts[:-1], pieces)
    spans = x + step, np.where(step, 0, top), np.minimum(bottom - step * height, height)
    return np.column_stack(spans), starts[firsts]
