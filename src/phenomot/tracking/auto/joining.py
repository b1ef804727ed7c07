"""Joins scenes into one, and cuts a part out of one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import kernel
from phenomot.tracking.auto.records import FRAME, NEIGHBOURS, ROW, Records
from phenomot.tracking.auto.scene import Scene


def join(scenes: Sequence[Scene]) -> Scene:
    """Return one scene that holds copies of several, with no links between them."""
    rows = np.empty(sum(len(scene.rows) for scene in scenes), ROW)
    frames = np.empty(sum(len(scene.frames) for scene in scenes), FRAME)
    guesses = np.full((len(frames), max(s.guesses.shape[1] for s in scenes), 2, 3), np.nan)
    row, frame = 0, 0
    for scene in scenes:
        _move(scene.rows, scene.frames, row, frame, rows[row:], frames[frame:])
        guesses[frame : frame + len(scene.frames), : scene.guesses.shape[1]] = scene.guesses
        row, frame = row + len(scene.rows), frame + len(scene.frames)
    boxes = np.concatenate([scene.boxes for scene in scenes])
    source = np.concatenate([scene.source for scene in scenes])
    looks, masks = _stack([s.looks for s in scenes]), _stack([s.masks for s in scenes])
    return Scene(rows, frames, boxes, source, guesses, looks, masks)


def hand_back(joined: Scene, scenes: Sequence[Scene]) -> None:
    """Write what has become of a joined scene into the scenes that it was made of."""
    row, frame = 0, 0
    for scene in scenes:
        rows, frames = (
            joined.rows[row:][: len(scene.rows)],
            joined.frames[frame:][: len(scene.frames)],
        )
        _move(rows, frames, -row, -frame, scene.rows, scene.frames)
        row, frame = row + len(rows), frame + len(frames)


@kernel
def _move(
    rows: Records,
    frames: Records,
    by_rows: int,
    by_frames: int,
    to_rows: Records,
    to_frames: Records,
) -> None:
    """Copy rows and frames to the start of others, and shift the positions that they refer to."""
    for i in range(len(rows)):
        to_rows[i] = rows[i]
        row = to_rows[i]
        row.frame += by_frames
        row.next += by_rows * (row.next >= 0)
        row.last += by_rows * (row.last >= 0)
        for k in range(NEIGHBOURS):
            row.near[k] += by_rows * (row.near[k] >= 0)
    for t in range(len(frames)):
        to_frames[t] = frames[t]
        frame = to_frames[t]
        frame.first, frame.stop = frame.first + by_rows, frame.stop + by_rows
        frame.opening, frame.closing = frame.opening + by_frames, frame.closing + by_frames


@kernel
def sequence_sums(frames: Records, steps: Ints, values: Floats) -> Floats:
    """Return, for each of (n, K) `values`, the sum over all those of its own sequence.

    `steps` is (n,), the frame of each. A sequence's sums do not depend on what is joined to it.
    """
    sums, own = np.zeros((len(frames), values.shape[1])), np.empty(values.shape)
    for n in range(len(steps)):
        for k in range(values.shape[1]):
            sums[frames[steps[n]].opening, k] += values[n, k]
    for n in range(len(steps)):
        for k in range(values.shape[1]):
            own[n, k] = sums[frames[steps[n]].opening, k]
    return own


def _stack(arrays: Sequence[NDArray[Any] | None]) -> NDArray[Any] | None:
    """Return the arrays end to end, if every scene has one of the same kind."""
    given = [array for array in arrays if array is not None]
    alike = len(given) == len(arrays) and len({array.shape[1:] for array in given}) == 1
    return np.concatenate(given) if alike else None


def excerpt(scene: Scene, start: int, stop: int) -> Scene:
    """Return a copy of frames `start <= t < stop` of one sequence of a scene, without links."""
    first = int(scene.frames["first"][start])
    part = slice(first, scene.frames["stop"][stop - 1])
    rows, frames = np.empty(part.stop - first, ROW), np.empty(stop - start, FRAME)
    _move(scene.rows[part], scene.frames[start:stop], -first, -int(start), rows, frames)
    rows["next"], rows["last"], rows["fixed"] = -1, -1, 0
    frames["opening"], frames["closing"] = 0, len(frames) - 1
    looks = None if scene.looks is None else scene.looks[part]
    masks = None if scene.masks is None else scene.masks[part]
    guesses = scene.guesses[start:stop]
    return Scene(rows, frames, scene.boxes[part], scene.source[part], guesses, looks, masks)
