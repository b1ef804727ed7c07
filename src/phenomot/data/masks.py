"""Masks as short text: `"<height>x<width>:<COCO run-length string>"`.

One string holds one instance, which may have several parts. It fits in any table cell, and costs
memory by the length of its outline rather than by the size of the frame.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocotools import mask as coco

from phenomot.data.arrays import Bools, Floats, Ints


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
    edges = np.cumsum(_runs(rle["counts"]))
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


def _runs(counts: str) -> Ints:
    """Unpack COCO's string: signed numbers in groups of five bits, then a second difference."""
    groups = np.frombuffer(counts.encode("ascii"), np.uint8).astype(np.int64) - 48
    last = np.flatnonzero(groups & 32 == 0)
    if not len(last):
        return last
    first = np.concatenate([[0], last[:-1] + 1])
    place = np.arange(last[-1] + 1) - np.repeat(first, last - first + 1)
    runs: Ints = np.add.reduceat((groups[: last[-1] + 1] & 31) << (5 * place), first)
    runs -= (groups[last] & 16) << (5 * place[last] + 1)
    runs[1::2] = np.cumsum(runs[1::2])
    runs[2::2] = np.cumsum(runs[2::2])
    return runs
