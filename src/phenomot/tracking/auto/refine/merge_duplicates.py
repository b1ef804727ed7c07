"""Track merging: two tracks on one object, overlapping in time or interleaved, become one."""

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.data.row_groups import RowGroups
from phenomot.matching.boxes import intersection
from phenomot.matching.jit import Records, kernel
from phenomot.tracking.auto.linking.candidates import LinkScorer
from phenomot.tracking.auto.linking.constraints import enforce_cannot_link
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.records import DUPLICATE, NEIGHBOURS
from phenomot.tracking.auto.refine.interpolation import gap_links, interpolate
from phenomot.tracking.auto.refine.relink import close_gaps
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.tracklets import cut_before, label_tracks

_MAX_OVERLAP = 20  # frames in which two tracks on one object both have a box
_MAX_OVERLAP_SHARE = 0.15  # of either track: for longer, they are a covered leaf and a new one
_BESIDE = 1.2  # sizes between the two boxes, at most
_SHORT = 10  # rows of a track that may be interleaved, and frames of a gap that may take it
_MIN_OVERLAP = 0.5  # share of the smaller box that it has in common with the interpolated one
_MERGED_CONFIDENCE = 0.8  # of the links that this makes


def merge_overlapping(scene: TrackingScene, model: SceneModel, scorer: LinkScorer | None) -> None:
    """Join a track to one that starts beside it just before it ends, by dropping its last rows.

    A detector often gives one object two boxes for a moment, and then keeps the new one. The two
    tracks overlap in time, so no link between them could be made.
    """
    rows = scene.rows
    # A track that was left without its successor may have been joined to a far one instead.
    far = rows["frame"] - rows["frame"][rows["previous"]] > _MAX_OVERLAP
    loose = np.flatnonzero(far & (rows["previous"] >= 0) & (rows["confidence"] < 0.5))
    loose = loose[(rows["pinned"][loose] == 0) & ~rows["dropped"][loose]]
    cut_before(rows, loose)
    cuts = _trim_overlaps(rows, *label_tracks(rows))
    if len(cuts) or len(loose):
        among = np.zeros(len(scene.frames), np.bool_)
        sequence_start = scene.frames["sequence_start"][rows["frame"]]
        among[sequence_start[np.append(cuts[:, 0], loose)]] = True
        close_gaps(scene, model, scorer, among[sequence_start])
        _restore_unmerged(rows, cuts)


@kernel
def _trim_overlaps(rows: Records, labels: Ints, heads: Ints, tails: Ints) -> Ints:
    """Set the overlapping rows aside, and return (n, 2) the rows before and after each cut."""
    cuts, count = np.empty((len(tails), 2), np.int64), 0
    for n in range(2 * len(tails)):
        is_tail = n < len(tails)
        end = tails[n] if is_tail else heads[n - len(tails)]
        for k in range(NEIGHBOURS if rows[end].nn_distance < _BESIDE else 0):
            other = rows[end].neighbours[k]
            if other < 0 or rows[other].dropped or rows[end].dropped:
                continue
            old, new = (labels[end], labels[other]) if is_tail else (labels[other], labels[end])
            tail, start = rows[tails[old]], rows[heads[new]].frame
            earlier, later = start - rows[heads[old]].frame, rows[tails[new]].frame - tail.frame
            both = tail.frame - start + 1
            if tail.dropped or both > min(_MAX_OVERLAP, _MAX_OVERLAP_SHARE * min(earlier, later)):
                continue
            first, last, free = -1, tails[old], True
            while rows[last].frame >= start:
                free &= not (rows[last].known_real or rows[last].pinned)
                first, last = last, rows[last].previous
            if free:
                cuts[count, 0], cuts[count, 1], rows[last].next = last, first, -1
                count += 1
                while first >= 0:
                    rows[first].dropped, first = True, rows[first].next
            break
    return cuts[:count]


@kernel
def _restore_unmerged(rows: Records, cuts: Ints) -> None:
    """Put the rows back where their track found no successor."""
    for n in range(len(cuts)):
        last, row = cuts[n, 0], cuts[n, 1]
        goes_on = rows[last].next >= 0
        if goes_on:
            rows[row].previous = -1
        else:
            rows[last].next = row
        while row >= 0:
            rows[row].dropped = goes_on
            rows[row].reject_reason = DUPLICATE if goes_on else rows[row].reject_reason
            row = rows[row].next


def merge_interleaved(scene: TrackingScene, model: SceneModel) -> None:
    """Merge each short track whose boxes all lie where one other track was missed.

    A detector may flip between two boxes for one object, such as a leaf with its stalk and without.
    Each kind then links up with its own, and the object is counted twice.
    """
    rows, labels = scene.rows, label_tracks(scene.rows)[0]
    counts = np.append(np.bincount(labels + 1)[1:], _SHORT + 1)
    short = RowGroups(
        rows["frame"], len(scene.frames), (counts[labels] <= _SHORT) & ~rows["known_real"]
    )
    if not len(short.order):
        return
    candidates = gap_links(scene, model)
    brief = (candidates.edges["misses"] <= _SHORT) & (rows["pinned"][candidates.rows[1]] == 0)
    fills = interpolate(candidates, np.flatnonzero(brief))
    hosts = _hosts(
        rows, scene.boxes, short.order, short.starts, fills.after, fills.step, fills.boxes
    )
    _interleave(rows, labels, counts, hosts)
    enforce_cannot_link(scene)


@kernel
def _hosts(
    rows: Records,
    boxes: Floats,
    short_rows: Ints,
    firsts: Ints,
    after: Ints,
    step: Ints,
    filled: Floats,
) -> Ints:
    """Return (N,) the row before the gap that each row lies in, or -1. `firsts` is by frame."""
    hosts = np.full(len(rows), -1)
    for n in range(len(after)):
        best, match = _MIN_OVERLAP, -1
        for i in short_rows[firsts[step[n]] : firsts[step[n] + 1]]:
            smaller = min(filled[n, 2] * filled[n, 3], boxes[i, 2] * boxes[i, 3])
            share = intersection(filled, n, boxes, i) / smaller
            if share > best and rows[i].group == rows[after[n]].group:
                best, match = share, i
        if match >= 0:
            hosts[match] = after[n]
    return hosts


@kernel
def _interleave(rows: Records, labels: Ints, counts: Ints, hosts: Ints) -> None:
    host_of = np.full(len(counts), -2)  # each track's one host; -1 if it has none
    for i in range(len(rows)):
        host, track = labels[hosts[i]] if hosts[i] >= 0 else -1, labels[i]
        agrees = host_of[track] == -2 or host_of[track] == host
        host_of[track] = host if agrees and counts[host] > counts[track] else -1
    for i in range(len(rows)):
        if labels[i] >= 0 and host_of[labels[i]] >= 0 and host_of[host_of[labels[i]]] < 0:
            row, previous = rows[i], hosts[i]
            while rows[rows[previous].next].frame < row.frame:
                previous = rows[previous].next
            row.previous, row.next = previous, rows[previous].next
            rows[previous].next = rows[row.next].previous = i
            row.confidence = rows[row.next].confidence = _MERGED_CONFIDENCE
            row.realness = rows[previous].realness
