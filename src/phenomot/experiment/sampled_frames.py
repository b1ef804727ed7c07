"""Tells frames in which nothing was found from frames that nobody looked at."""

import numpy as np

from phenomot.data import Clock, Detections
from phenomot.errors import InputError

_FEWEST = 6  # frames with rows, from which a pattern can be told
_ADJACENT = 0.1  # share of them that may follow each other directly
_SEED_LEAVES = 2


def on_its_frames(detections: Detections, subject: str | None) -> Detections:
    """Return a table on the frames that were looked at, as far as its rows show them."""
    return _without_skipped_frames(
        _from_frame_one(detections) if subject in ("leaves", "plants") else detections
    )


def within(
    detections: Detections,
    span: tuple[int | None, int | None],
    crop: tuple[int, int, int, int] | None,
) -> Detections:
    """Return the rows from the first to the last frame of a span whose centres lie in a crop."""
    numbers = detections.clock.frames
    first, last = span
    wanted = (numbers >= (first or 0)) & (last is None or numbers <= last)
    if len(numbers) and not wanted.any():
        raise InputError(
            f"{detections.facts.source or 'The table'}: --frames holds none of its frames, which "
            f"are numbered {numbers[0]} to {numbers[-1]}."
        )
    kept = wanted[detections.clock.index(detections.frames)]
    if crop:
        offsets = detections.centres - crop[:2]
        kept &= ((offsets >= 0) & (offsets <= crop[2:])).all(1)
    return detections.filter(kept).with_clock(detections.clock.take(np.flatnonzero(wanted)))


def _from_frame_one(detections: Detections) -> Detections:
    """Return a table whose clock starts at frame 1, if its plant came up some frames later."""
    clock = detections.clock
    if clock.seconds is not None or clock.names or len(clock) < 2:
        return detections
    first, last = clock.frames[[0, -1]].tolist()
    if not 1 < first <= last / 2 or last - first + 1 != len(clock):
        return detections
    counts = np.bincount(detections.frames - first, minlength=1)
    areas = np.nan_to_num(detections.boxes[:, 2:].prod(axis=1))
    are_seedlings = 4 * areas[detections.frames == first].max(initial=0) < areas.max(initial=0)
    if not (are_seedlings and counts[0] <= _SEED_LEAVES < counts.max()):
        return detections
    return detections.with_clock(Clock(np.arange(1, last + 1)))


def _without_skipped_frames(detections: Detections) -> Detections:
    """Return a table on the frames that were sampled, if its rows lie on about every n-th.

    Each object would otherwise seem to be missed nearly always, and be taken for clutter.
    """
    clock = detections.clock
    busy = np.bincount(clock.index(detections.frames)).nonzero()[0]
    if 3 * len(busy) > 2 * len(clock):
        return detections
    steps = np.diff(busy)
    if len(busy) < _FEWEST or np.count_nonzero(steps == 1) > max(_ADJACENT * len(steps), 1):
        return detections
    # A step of twice the usual length holds one frame in which nothing was found.
    usual = np.quantile(steps, 0.5, method="lower")
    counts = np.maximum(np.rint(steps / usual), 1).astype(np.int64)
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    kept = np.repeat(busy[:-1], counts) + within * np.repeat(steps, counts) // counts.repeat(counts)
    before, after = np.arange(busy[0], -1, -usual)[:0:-1], np.arange(busy[-1], len(clock), usual)
    return detections.with_clock(clock.take(np.concatenate([before, kept, after])))
