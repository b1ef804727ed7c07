"""Puts truth and tracks on the same frame numbers, where each had numbered its own photos."""

from dataclasses import replace
from datetime import timedelta
from pathlib import PureWindowsPath

import numpy as np
import polars as pl

from phenomot.data import Clock, Detections
from phenomot.data.order import natural_sorted


def aligned(truth: Detections, tracks: Detections) -> tuple[Detections, Detections]:
    """Return both as they are, unless they give the same photo, or moment, different numbers."""
    for keys_of in (_moments, _names):
        true, tracked = keys_of(truth.clock), keys_of(tracks.clock)
        if len(true) != len(truth.clock) or len(tracked) != len(tracks.clock):
            continue
        if common := true.keys() & tracked.keys():
            if all(true[key] == tracked[key] for key in common):
                break
            ranks = {key: i for i, key in enumerate(natural_sorted(true | tracked), 1)}
            return _renumbered(truth, true, ranks), _renumbered(tracks, tracked, ranks)
    return truth, tracks


def _moments(clock: Clock) -> dict[str, int]:
    if clock.start is None or clock.seconds is None:
        return {}
    start = clock.start.replace(tzinfo=None)
    dates = (start + timedelta(seconds=seconds) for seconds in clock.seconds.tolist())
    stamps = (date.isoformat(timespec="microseconds") for date in dates)
    return dict(zip(stamps, clock.frames.tolist(), strict=True))


def _names(clock: Clock) -> dict[str, int]:
    stems = (PureWindowsPath(name).stem for name in clock.names or ())
    return dict(zip(stems, clock.frames.tolist(), strict=False))


def _renumbered(table: Detections, frames: dict[str, int], ranks: dict[str, int]) -> Detections:
    numbers = np.array([ranks[key] for key in frames], np.int64)
    rows = table.rows.with_columns(pl.Series("frame", numbers[table.clock.index(table.frames)]))
    return replace(table, rows=rows, clock=Clock(np.sort(numbers)))
