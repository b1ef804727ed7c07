"""Which boxes touch which search windows, by sweep and prune."""

import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.matching.jit import kernel


@kernel
def touching(
    windows: Floats, asking: Bools, boxes: Floats, offered: Bools, order: Ints
) -> tuple[Ints, Ints]:
    """Return the (E,) windows, ascending, and the (E,) boxes of all pairs that touch.

    `windows` (T, 4) and `boxes` (N, 4) are left, top, width, height. Only those marked in `asking`
    and `offered` take part. `order` sorts the boxes by their left edge.
    """
    listed, lefts = np.empty(len(order), np.int64), np.empty(len(order), np.float64)
    count, widest = 0, 0.0
    for j in order:
        if offered[j]:
            listed[count], lefts[count] = j, boxes[j, 0]
            count, widest = count + 1, max(widest, boxes[j, 2])
    firsts, stops = np.empty(len(asking), np.int64), np.empty(len(asking), np.int64)
    room = 1
    for i in range(len(asking)):
        firsts[i] = stops[i] = 0
        if asking[i]:
            firsts[i] = _rank(lefts, count, windows[i, 0] - widest - 1e-9)
            stops[i] = max(_rank(lefts, count, windows[i, 0] + windows[i, 2]), firsts[i])
            room += stops[i] - firsts[i]
    rows, cols = np.empty(room, np.int64), np.empty(room, np.int64)
    found = 0
    for i in range(len(asking)):
        left, top, bottom = windows[i, 0], windows[i, 1], windows[i, 1] + windows[i, 3]
        for k in range(firsts[i], stops[i]):
            j = listed[k]
            rows[found], cols[found] = i, j
            level = (boxes[j, 1] <= bottom) & (boxes[j, 1] + boxes[j, 3] >= top)
            found += level & (boxes[j, 0] + boxes[j, 2] >= left)
    return rows[:found], cols[:found]


@kernel
def _rank(values: Floats, count: int, limit: float) -> int:
    """Return how many of the first `count` ascending values are at most `limit`."""
    low, high = 0, count
    while low < high:
        middle = (low + high) >> 1
        if values[middle] <= limit:
            low = middle + 1
        else:
            high = middle
    return low
