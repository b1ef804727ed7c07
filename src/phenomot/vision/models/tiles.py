"""Covering a large frame with overlapping tiles."""

from itertools import pairwise, product
from math import ceil
from typing import NamedTuple


class Span(NamedTuple):
    """A tile along one axis, in pixels. It answers for `own_start` to `own_stop`."""

    start: int
    stop: int
    own_start: int
    own_stop: int


def tiles(
    size: tuple[int, int], tile: tuple[int, int], overlap: int, step: int = 1
) -> list[tuple[Span, Span]]:
    """Return the spans across and down of tiles that cover a frame of `size` (width, height).

    Tiles overlap by about `overlap` or more, and their own parts cover each pixel once. If the
    sizes are multiples of `step`, so is every edge.
    """
    across, down = (_spans(*lengths, overlap, step) for lengths in zip(size, tile, strict=True))
    return list(product(across, down))


def _spans(length: int, tile: int, overlap: int, step: int) -> list[Span]:
    if length <= tile:
        return [Span(0, length, 0, length)]
    jumps = ceil((length - tile) / (tile - overlap))
    starts = [(length - tile) * i // jumps // step * step for i in range(jumps + 1)]
    seams = [0, *((a + tile + b) // 2 // step * step for a, b in pairwise(starts)), length]
    return [Span(s, s + tile, *own) for s, own in zip(starts, pairwise(seams), strict=True)]
