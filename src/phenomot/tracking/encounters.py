"""Encounters (mutual occlusions) of two tracks: how far one reaches, and what a swap would cost.

Tracks are given as linked lists: `onward` is (N,), each row's neighbour in its track in the
direction of the walk, or -1 where the walk must stop. `steps` is (N,), each row's frame.
"""

from typing import Any

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.boxes import iou
from phenomot.matching.jit import inline, kernel


@inline
def walk_apart(
    boxes: Floats, steps: Ints, onward: Ints, a: int, b: int, way: int, min_iou: float, most: int
) -> tuple[int, int]:
    """Walk two tracks in step from rows `a` and `b`, until they overlap less than `min_iou`.

    `way` is 1 forward in time, and -1 back. The walk takes at `most` so many steps.
    """
    for _ in range(most):
        lead = (steps[a] - steps[b]) * way
        next_a, next_b = a if lead > 0 else onward[a], b if lead < 0 else onward[b]
        if min(next_a, next_b) < 0:
            break
        a, b = next_a, next_b
        if steps[a] == steps[b] and iou(boxes, a, boxes, b) < min_iou:
            break
    return a, b


@kernel
def encounter_ends(
    boxes: Floats, steps: Ints, onward: Ints, pairs: Ints, way: int, min_iou: float, most: int
) -> Ints:
    """Return (n, 2) where `walk_apart` takes (n, 2) pairs of rows. Those apart already stay."""
    ends = np.empty((len(pairs), 2), np.int64)
    for n in range(len(pairs)):
        a, b = pairs[n, 0], pairs[n, 1]
        if iou(boxes, a, boxes, b) > min_iou:
            a, b = walk_apart(boxes, steps, onward, a, b, way, min_iou, most)
        ends[n, 0], ends[n, 1] = a, b
    return ends


@inline
def link_strain(move: Any, resize: Any, area: Any, frames: Any) -> Any:
    """Return how far a box must move and stretch along a link, in square sizes per frame.

    Two tracks most likely swapped where that adds the least strain. `move` is x + iy and `resize`
    is width + i height, in pixels, and `area` is in square pixels. Takes scalars or arrays.
    """
    moved = move.real * move.real + move.imag * move.imag
    resized = resize.real * resize.real + resize.imag * resize.imag
    return (moved + resized / 4) / (area * frames)
