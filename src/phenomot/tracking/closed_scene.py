"""What first tracks show of animals that stay in view: pieces of bodies, and the head count."""

import numpy as np

from phenomot.data import Detections
from phenomot.data.arrays import Bools
from phenomot.data.boxes import intersections
from phenomot.data.row_groups import RowGroups

_BRIEF = 0.25  # of its host's life, at most
_ALWAYS = 0.9  # the share of its boxes that touch the host's
_STEADY = 0.85  # the share of frames that hold just the head count
_EXTRA = 0.08  # and that may hold more
_GROUP = 5  # so many would not keep their number if they came and went
_LOOKED_AT = 40  # boxes of each track


def fragment_rows(tracks: Detections) -> Bools:
    """Return the rows of tracks that come out of another, never leave it, and soon go back in.

    Those are over-segmentation: a piece of one body, such as a spread wing.
    """
    ids, boxes, steps = tracks.tracks, tracks.boxes, tracks.clock.index(tracks.frames)
    by_track = RowGroups(ids, ids.max(initial=0) + 1, ids >= 0)
    by_frame = RowGroups(steps, len(tracks.clock), ids >= 0)
    first, last = np.full(len(by_track), len(tracks.clock)), np.full(len(by_track), -1)
    np.minimum.at(first, ids[ids >= 0], steps[ids >= 0])
    np.maximum.at(last, ids[ids >= 0], steps[ids >= 0])
    life, fragments = last - first + 1, np.zeros(len(ids), np.bool_)
    for track in np.flatnonzero((life > 0) & (life <= _BRIEF * life.max())).tolist():
        rows = by_track[track]
        some, touches = rows[:: 1 + len(rows) // _LOOKED_AT], np.zeros(len(by_track))
        for row in some:
            others = by_frame[steps[row]]
            touches[ids[others[intersections(boxes[row], boxes[others]) > 0]]] += 1
        outlives = (first < first[track]) & (last > last[track]) & (_BRIEF * life >= life[track])
        fragments[rows] = (outlives & (touches >= _ALWAYS * len(some))).any()
    return fragments


def head_count(tracks: Detections) -> int | None:
    """Return the number of objects if it hardly changes, unless a few come and go at the edge.

    A track that breaks in such a scene, as at a leap, can only go on as one that starts.
    """
    tracked, size = tracks.tracked(), tracks.facts.size
    if size is None or not len(tracked):
        return None
    steps, ids, boxes = tracks.clock.index(tracked.frames), tracked.tracks, tracked.boxes
    counts = np.bincount(steps, minlength=len(tracks.clock))
    usual = int(np.bincount(counts).argmax())
    if not usual or np.mean(counts == usual) < _STEADY or np.mean(counts > usual) > _EXTRA:
        return None
    if usual >= _GROUP:
        return usual
    order = np.lexsort((steps, ids))
    changes = np.flatnonzero(np.diff(ids[order], prepend=-1, append=-1))
    starts, ends = order[changes[:-1]], order[changes[1:] - 1]
    loose = boxes[np.r_[starts[steps[starts] > 0], ends[steps[ends] < len(counts) - 1]]]
    room = np.minimum(loose[:, :2], size - loose[:, :2] - loose[:, 2:]).min(1)
    return usual if (room > loose[:, 2:].max(1)).all() else None
