"""Tells frames in which nothing was found from frames that nobody looked at."""

import numpy as np

from phenomot.data import Detections

_FEWEST = 6  # frames with rows, from which a pattern can be told
_ADJACENT = 0.1  # share of them that may follow each other directly


def without_skipped_frames(found: Detections) -> Detections:
    """Return a table on the frames that were sampled, if its rows lie on about every n-th.

    Each object would otherwise seem to be missed nearly always, and be taken for clutter.
    """
    clock = found.clock
    if 3 * found.rows["frame"].n_unique() > 2 * len(clock):
        return found
    busy = np.unique(clock.index(found.frames))
    steps = np.diff(busy)
    if len(busy) < _FEWEST or np.count_nonzero(steps == 1) > max(_ADJACENT * len(steps), 1):
        return found
    # A step of twice the usual length holds one frame in which nothing was found.
    usual = np.quantile(steps, 0.5, method="lower")
    counts = np.maximum(np.rint(steps / usual), 1).astype(np.int64)
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    kept = np.repeat(busy[:-1], counts) + within * np.repeat(steps, counts) // counts.repeat(counts)
    before, after = np.arange(busy[0], -1, -usual)[:0:-1], np.arange(busy[-1], len(clock), usual)
    return found.with_clock(clock.take(np.concatenate([before, kept, after])))
