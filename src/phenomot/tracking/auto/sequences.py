"""Concatenates the scenes of several sequences, splits them again, and cuts excerpts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import Records, kernel
from phenomot.tracking.auto.records import FRAME, NEIGHBOURS, ROW
from phenomot.tracking.auto.scene import TrackingScene


def concat_sequences(scenes: Sequence[TrackingScene]) -> TrackingScene:
    """Return one scene that holds copies of several, with no links between them."""
    rows = np.empty(sum(len(scene.rows) for scene in scenes), ROW)
    frames = np.empty(sum(len(scene.frames) for scene in scenes), FRAME)
    camera_hints = np.full(
        (len(frames), max(s.camera_hints.shape[1] for s in scenes), 2, 3), np.nan
    )
    row, frame = 0, 0
    for scene in scenes:
        _copy_shifted(scene.rows, scene.frames, row, frame, rows[row:], frames[frame:])
        camera_hints[frame : frame + len(scene.frames), : scene.camera_hints.shape[1]] = (
            scene.camera_hints
        )
        row, frame = row + len(scene.rows), frame + len(scene.frames)
    boxes = np.concatenate([scene.boxes for scene in scenes])
    source = np.concatenate([scene.source for scene in scenes])
    embeddings, masks = _stack([s.embeddings for s in scenes]), _stack([s.masks for s in scenes])
    classes = _stack([scene.classes for scene in scenes])
    return TrackingScene(rows, frames, boxes, source, camera_hints, embeddings, masks, classes)


def split_sequences(joined: TrackingScene, scenes: Sequence[TrackingScene]) -> None:
    """Write what has become of a joined scene into the scenes that it was made of."""
    row, frame = 0, 0
    for scene in scenes:
        rows = joined.rows[row:][: len(scene.rows)]
        frames = joined.frames[frame:][: len(scene.frames)]
        _copy_shifted(rows, frames, -row, -frame, scene.rows, scene.frames)
        row, frame = row + len(rows), frame + len(frames)


@kernel
def _copy_shifted(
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
        row.previous += by_rows * (row.previous >= 0)
        for k in range(NEIGHBOURS):
            row.neighbours[k] += by_rows * (row.neighbours[k] >= 0)
    for t in range(len(frames)):
        to_frames[t] = frames[t]
        frame = to_frames[t]
        frame.first, frame.stop = frame.first + by_rows, frame.stop + by_rows
        frame.sequence_start = frame.sequence_start + by_frames
        frame.sequence_end = frame.sequence_end + by_frames


@kernel
def sequence_sums(frames: Records, steps: Ints, values: Floats) -> Floats:
    """Return, for each of (n, K) `values`, the sum over all those of its own sequence.

    `steps` is (n,), the frame of each. A sequence's sums do not depend on what is joined to it.
    """
    sums, own = np.zeros((len(frames), values.shape[1])), np.empty(values.shape)
    for n in range(len(steps)):
        for k in range(values.shape[1]):
            sums[frames[steps[n]].sequence_start, k] += values[n, k]
    for n in range(len(steps)):
        for k in range(values.shape[1]):
            own[n, k] = sums[frames[steps[n]].sequence_start, k]
    return own


def _stack(arrays: Sequence[NDArray[Any] | None]) -> NDArray[Any] | None:
    """Return the arrays end to end, if every scene has one of the same kind."""
    given = [array for array in arrays if array is not None]
    alike = len(given) == len(arrays) and len({array.shape[1:] for array in given}) == 1
    return np.concatenate(given) if alike else None


def excerpt(scene: TrackingScene, start: int, stop: int) -> TrackingScene:
    """Return a copy of frames `start <= t < stop` of one sequence of a scene, without links."""
    first = int(scene.frames["first"][start])
    part = slice(first, scene.frames["stop"][stop - 1])
    rows, frames = np.empty(part.stop - first, ROW), np.empty(stop - start, FRAME)
    _copy_shifted(scene.rows[part], scene.frames[start:stop], -first, -int(start), rows, frames)
    rows["next"], rows["previous"], rows["pinned"] = -1, -1, 0
    frames["sequence_start"], frames["sequence_end"] = 0, len(frames) - 1
    embeddings = None if scene.embeddings is None else scene.embeddings[part]
    masks = None if scene.masks is None else scene.masks[part]
    camera_hints = scene.camera_hints[start:stop]
    return TrackingScene(
        rows, frames, scene.boxes[part], scene.source[part], camera_hints, embeddings, masks
    )
