"""Writes many masks at once as the text of `data.masks`: COCO's run-length strings, compiled.

`masks.encode` leaves the packing to pycocotools, one mask a call. Detectors need a whole frame's
masks without Python's lock, which takes a kernel, and `data` lies below the compiler's layer.
A test holds the two to the same text.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from phenomot.data import masks
from phenomot.data.arrays import Bytes, Ints
from phenomot.matching.jit import fast_kernel


def from_spans(spans: Ints, bounds: Ints, size: tuple[int, int]) -> list[str]:
    """Return the texts of masks in a frame of (width, height). It undoes `masks.column_spans`."""
    width, height = size
    text = np.empty(masks.MOST_GROUPS * (2 * len(spans) + len(bounds)), np.uint8)
    ends = np.zeros(len(bounds), np.int64)
    _pack(spans, bounds, width, height, text, ends)
    whole = text[: ends[-1]].tobytes().decode("ascii")
    return [f"{height}x{width}:{whole[start:end]}" for start, end in pairwise(ends.tolist())]


def moved(texts: Sequence[str], corner: tuple[int, int], size: tuple[int, int]) -> list[str]:
    """Return the masks of a crop, whose top left is at `corner`, in a frame of `size`."""
    spans, bounds = masks.column_spans(texts)
    return from_spans(spans + np.array([corner[0], corner[1], corner[1]]), bounds, size)


@fast_kernel
def _pack(spans: Ints, bounds: Ints, width: int, height: int, text: Bytes, ends: Ints) -> None:
    runs, written = np.empty(2 * len(spans) + 1, np.int64), 0
    for n in range(len(bounds) - 1):
        count = reached = 0
        for s in range(bounds[n], bounds[n + 1]):
            start, length = spans[s, 0] * height + spans[s, 1], spans[s, 2] - spans[s, 1]
            if count and start == reached:  # it goes on from the foot of the last column
                runs[count - 1] += length
            else:
                runs[count], runs[count + 1] = start - reached, length
                count += 2
            reached = start + length
        if reached < width * height:
            runs[count] = width * height - reached
            count += 1
        for r in range(count):
            value, more = runs[r] - (runs[r - 2] if r > 2 else 0), True
            while more:
                group = value & 31
                value >>= 5
                more = value != (-1 if group & 16 else 0)
                text[written] = 48 + group + (32 if more else 0)
                written += 1
        ends[n + 1] = written
