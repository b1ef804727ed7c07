"""Which true and tracked objects of a frame resemble each other, and how much, from 0 to 1."""

from itertools import pairwise

import numpy as np

from phenomot.data import Detections, masks
from phenomot.data.arrays import Floats, Ints
from phenomot.data.table import MASK
from phenomot.errors import InputError
from phenomot.matching.boxes import iou
from phenomot.matching.jit import kernel
from phenomot.metrics.counting_sort import stable_order

#: (E,) truth rows, (E,) track rows and (E,) similarities above 0, sorted by truth row.
Similar = tuple[Ints, Ints, Floats]


def of_boxes(truth: Detections, tracks: Detections) -> Similar:
    """Return the intersection over union of boxes."""
    return _overlapping(truth, tracks, truth.boxes, tracks.boxes)


def of_points(truth: Detections, tracks: Detections, distance: float) -> Similar:
    """Return a similarity of centres that is 0.5 at `distance` pixels, and 0 at twice that."""
    true, tracked = truth.centres, tracks.centres
    squares = [np.hstack([xy - distance, np.full_like(xy, 2 * distance)]) for xy in (true, tracked)]
    rows, cols, _ = _overlapping(truth, tracks, *squares)
    apart = np.linalg.norm(true[rows] - tracked[cols], axis=1)
    return _positive(rows, cols, 1 - apart / (2 * distance))


def of_masks(truth: Detections, tracks: Detections) -> Similar:
    """Return the intersection over union of masks, which every row must have."""
    true, tracked = truth.rows[MASK].to_list(), tracks.rows[MASK].to_list()
    _check_sizes(truth, tracks)
    rows, cols, overlap = _overlapping(truth, tracks, masks.boxes(true), masks.boxes(tracked))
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


def _overlapping(truth: Detections, tracks: Detections, true: Floats, tracked: Floats) -> Similar:
    """Pair up the boxes that stand for two tables sorted by frame. The boxes are overwritten."""
    if not len(truth) or not len(tracks):
        return np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
    true, tracked = np.ascontiguousarray(true), np.ascontiguousarray(tracked)
    x, y, width, height = true[:: 1 + len(true) // 1000].T
    axis = int(np.ptp(x) * height.mean() < np.ptp(y) * width.mean())  # where objects spread most
    frames = truth.rows["frame"].unique().sort().to_numpy()
    low = min(true[:, axis].min(), tracked[:, axis].min())
    high = max((boxes[:, axis] + boxes[:, axis + 2]).max() for boxes in (true, tracked))
    if high - low > 1e100:
        raise InputError(f"Positions reach from {low:g} to {high:g}. Give them in pixels.")

    def along_one_line(table: Detections, boxes: Floats) -> tuple[Floats, Ints]:
        """Lay the frames end to end, so that one sort orders the boxes by frame and position."""
        runs = table.rows["frame"].rle().struct.unnest()
        keys, lengths = runs["value"].to_numpy(), runs["len"].to_numpy()
        # A frame that the truth lacks gets a place between two that it has.
        place = frames.searchsorted(keys) + frames.searchsorted(keys, "right")
        offset = np.repeat(place * 2 * (high - low + 1), lengths)
        order = np.argsort(offset + (boxes[:, axis] - low))
        return _spans(boxes, order, offset, low, axis), order

    sides = (true, *along_one_line(truth, true), tracked, *along_one_line(tracks, tracked))
    room = 4 * (len(true) + len(tracked))
    while True:
        rows, cols, overlap = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
        if (found := _sweep(*sides, rows, cols, overlap)) <= room:
            break
        room = found
    by_rows = stable_order(rows[:found])
    return rows[by_rows], cols[by_rows], overlap[by_rows]


@kernel
def _spans(boxes: Floats, order: Ints, offset: Floats, low: float, axis: int) -> Floats:
    """Return (N, 4) where the boxes, in `order`, start and end along the line and across it."""
    spans = np.empty((len(order), 4), np.float64)
    for i in range(len(order)):
        row = order[i]
        start, top = boxes[row, axis], boxes[row, 1 - axis]
        end, bottom = start + boxes[row, 2 + axis], top + boxes[row, 3 - axis]
        spans[i, 0], spans[i, 1] = offset[row] + (start - low), offset[row] + (end - low)
        spans[i, 2], spans[i, 3] = top, bottom
        # Sizes as trackeval rounds them, so that an overlap at a threshold falls on the same side.
        boxes[row, 2 + axis], boxes[row, 3 - axis] = end - start, bottom - top
    return spans


@kernel
def _sweep(
    true: Floats,
    true_spans: Floats,
    true_order: Ints,
    tracked: Floats,
    track_spans: Floats,
    track_order: Ints,
    rows: Ints,
    cols: Ints,
    overlap: Floats,
) -> int:
    """Count the overlapping pairs, and list as many as there is room for."""
    found = i = j = 0
    while i < len(true) and j < len(tracked):
        # The box that starts first meets those of the other side that start before it ends.
        truth_first = true_spans[i, 0] <= track_spans[j, 0]
        a, b = i, j
        while a < len(true) and b < len(tracked):
            if max(true_spans[a, 0], track_spans[b, 0]) > min(true_spans[a, 1], track_spans[b, 1]):
                break
            if max(true_spans[a, 2], track_spans[b, 2]) < min(true_spans[a, 3], track_spans[b, 3]):
                value = iou(true, true_order[a], tracked, track_order[b])
                if value > 0:
                    if found < len(rows):
                        rows[found], cols[found] = true_order[a], track_order[b]
                        overlap[found] = value
                    found += 1
            a, b = a + (not truth_first), b + truth_first
        i, j = i + truth_first, j + (not truth_first)
    return found
