"""Between a frame's pixels and a network's: resizing, and overlapping tiles for large frames."""

from itertools import pairwise, product
from math import ceil
from typing import NamedTuple

import cv2
import numpy as np

from phenomot.data.arrays import Bytes, Floats, Floats32, Ints


def resize_input(pixels: Bytes, size: tuple[int, int]) -> Bytes:
    """Return an image at (width, height), in the one way that training and running share."""
    how = cv2.INTER_AREA if size[0] < pixels.shape[1] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, size, interpolation=how), np.uint8)


def upsample_window(
    values: Floats32, factor: Floats, corner: Floats | Ints, shape: Ints
) -> Floats32:
    """Return the part at `corner`, of (width, height) `shape`, of a map enlarged by `factor`."""
    back = np.column_stack([np.diag(1 / factor), (corner + 0.5) / factor - 0.5])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    part = cv2.warpAffine(
        values, back, shape.tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    return np.asarray(part, np.float32)


class TileSpan(NamedTuple):
    """A tile along one axis, in pixels. It answers for `own_start` to `own_stop`."""

    start: int
    stop: int
    own_start: int
    own_stop: int


def tiles(
    size: tuple[int, int], tile: tuple[int, int], overlap: int, step: int = 1
) -> list[tuple[TileSpan, TileSpan]]:
    """Return the spans across and down of tiles that cover a frame of `size` (width, height).

    Tiles overlap by about `overlap` or more, and their own parts cover each pixel once. If the
    sizes are multiples of `step`, so is every edge.
    """
    across, down = (_spans(*lengths, overlap, step) for lengths in zip(size, tile, strict=True))
    return list(product(across, down))


def _spans(length: int, tile: int, overlap: int, step: int) -> list[TileSpan]:
    if length <= tile:
        return [TileSpan(0, length, 0, length)]
    jumps = ceil((length - tile) / (tile - overlap))
    starts = [(length - tile) * i // jumps // step * step for i in range(jumps + 1)]
    seams = [0, *((a + tile + b) // 2 // step * step for a, b in pairwise(starts)), length]
    return [TileSpan(s, s + tile, *own) for s, own in zip(starts, pairwise(seams), strict=True)]
