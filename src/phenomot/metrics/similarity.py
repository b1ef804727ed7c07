"""Which true and tracked objects of a frame resemble each other, and how much, from 0 to 1."""

from itertools import pairwise

import numpy as np

from phenomot.data import Detections, masks
from phenomot.data.arrays import Floats, Ints
from phenomot.data.table import MASK
from phenomot.errors import InputError
from phenomot.matching.compiled import kernel
from phenomot.matching.overlap import iou

#: (E,) truth rows, (E,) track rows and (E,) similarities above 0, sorted by both rows.
Similar = tuple[Ints, Ints, Floats]


def of_boxes(truth: Detections, tracks: Detections) -> Similar:
    """Return the intersection over union of boxes."""
    return _overlapping(truth, tracks, np.vstack([truth.boxes, tracks.boxes]))


def of_points(truth: Detections, tracks: Detections, distance: float) -> Similar:
    """Return a similarity of centres that is 0.5 at `distance` pixels, and 0 at twice that."""
    centres = np.vstack([truth.centres, tracks.centres])
    squares = np.hstack([centres - distance, np.full_like(centres, 2 * distance)])
    rows, cols, _ = _overlapping(truth, tracks, squares)
    apart = np.linalg.norm(centres[rows] - centres[len(truth) + cols], axis=1)
    return _positive(rows, cols, 1 - apart / (2 * distance))


def of_masks(truth: Detections, tracks: Detections) -> Similar:
    """Return the intersection over union of masks, which every row must have."""
    true, tracked = truth.rows[MASK].to_list(), tracks.rows[MASK].to_list()
    _check_sizes(truth, tracks)
    rows, cols, overlap = _overlapping(truth, tracks, masks.boxes(true + tracked))
    for start, stop in pairwise([*np.flatnonzero(np.diff(rows, prepend=-1)), len(rows)]):
        near = [tracked[col] for col in cols[start:stop]]
        overlap[start:stop] = masks.overlaps([true[rows[start]]], near)[0]
    return _positive(rows, cols, overlap)


def _check_sizes(truth: Detections, tracks: Detections) -> None:
    sizes = [
        table.rows.select("frame", size=table.rows[MASK].str.extract("^([^:]*)")).unique()
        for table in (truth, tracks)
    ]
    both = sizes[0].join(sizes[1], on="frame").sort("frame")
    if len(odd := both.filter(both["size"] != both["size_right"])):
        frame, true, tracked = odd.row(0)
        raise InputError(
            f"In frame {frame}, true masks are {true} pixels (height x width) but tracked masks "
            f"are {tracked}. Make both on images of one size."
        )


def _positive(rows: Ints, cols: Ints, similarity: Floats) -> Similar:
    keep = similarity > 0
    return rows[keep], cols[keep], similarity[keep]


def _overlapping(truth: Detections, tracks: Detections, boxes: Floats) -> Similar:
    """Pair up (N + M, 4) `boxes`, the truth's first, by sweeping across each frame."""
    if not len(truth) or not len(tracks):
        return np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
    x, y, width, height = boxes.T
    # Sizes as trackeval rounds them, so that an overlap at a threshold falls on the same side.
    width, height = (x + width) - x, (y + height) - y
    if np.ptp(x) * height.mean() < np.ptp(y) * width.mean():
        x, y, width, height = y, x, height, width  # sweep along the way in which objects spread
    frames = np.concatenate([truth.frames, tracks.frames])
    order = np.argsort(x)
    order = order[np.argsort(frames[order], kind="stable")]
    swept = np.column_stack([x, y, width, height]).take(order, axis=0)
    room = 2 * len(boxes)
    while True:
        rows, cols, overlap = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
        found = _sweep(frames[order], swept, order, len(truth), rows, cols, overlap)
        if found <= room:
            break
        room = found
    by_rows = np.argsort(rows[:found] * len(tracks) + cols[:found])
    return rows[by_rows], cols[by_rows], overlap[by_rows]


@kernel
def _sweep(
    frames: Ints, boxes: Floats, source: Ints, n_true: int, rows: Ints, cols: Ints, overlap: Floats
) -> int:
    """Count the overlaps of boxes sorted by frame and left edge; list as many as there is room for.

    `source` is each box's row in the truth, or `n_true` plus its row in the tracks.
    """
    found = 0
    for i in range(len(frames)):
        right, j = boxes[i, 0] + boxes[i, 2], i + 1
        while j < len(frames) and frames[j] == frames[i] and boxes[j, 0] < right:
            if (source[i] < n_true) != (source[j] < n_true):
                value = iou(boxes, i, boxes, j)
                if value > 0:
                    if found < len(rows):
                        rows[found] = min(source[i], source[j])
                        cols[found] = max(source[i], source[j]) - n_true
                        overlap[found] = value
                    found += 1
            j += 1
    return found
