"""Finds tracks of over-segmentation: a piece of one body, such as a spread wing, for a while."""

import numpy as np

from phenomot.data import Detections
from phenomot.data.arrays import Bools
from phenomot.data.boxes import intersections
from phenomot.data.row_groups import RowGroups

_BRIEF = 0.25  # of its host's life, at most
_ALWAYS = 0.9  # the share of its boxes that touch the host's
_LOOKED_AT = 40  # boxes of each track


def fragment_rows(tracks: Detections) -> Bools:
    """Return the rows of tracks that come out of another, never leave it, and soon go back in."""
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
