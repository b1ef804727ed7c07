"""Over-segmentation: tracks on pieces of bodies, and the head count that shows through them.

Only a detector that is known to split bodies is treated so. Another's brief box beside an animal
may be a real one, and on a conveyor a steady count is one of ever new objects.
"""

import numpy as np

from phenomot.data.boxes import intersections
from phenomot.tracking.auto.model.rates import Census
from phenomot.tracking.auto.motion.homography import edge_distance
from phenomot.tracking.auto.records import PIECE
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.tracklets import Tracklets, label_tracks

_BRIEF = 0.25  # of its host's life, at most
_ALWAYS = 0.9  # the share of its boxes that touch the host's
_STEADY = 0.85  # the share of frames that hold just the head count
_EXTRA = 0.08  # and that may hold more
_GROUP = 5  # so many would not keep their number if they came and went


def reject_pieces(scene: TrackingScene) -> bool:
    """Drop the tracks that come out of another, never leave it, and soon go back in; say if any."""
    rows, (labels, heads, tails) = scene.rows, label_tracks(scene.rows)
    first, last = rows["frame"][heads], rows["frame"][tails]
    life, others = last - first + 1, rows["neighbours"]
    row, k = np.nonzero((rows["occlusion"][:, None] > 0) & (others >= 0))
    own, host = labels[row], labels[others[row, k]]
    rides = (own >= 0) & (host >= 0) & (life[own] <= _BRIEF * life[host])
    rides &= (first[host] < first[own]) & (last[host] > last[own])
    rides &= intersections(scene.boxes[row], scene.boxes[others[row, k]]) > 0
    pairs, touches = np.unique(own[rides] * len(heads) + host[rides], return_counts=True)
    riders = pairs // len(heads)
    always = touches >= _ALWAYS * np.bincount(labels + 1)[riders + 1]
    pieces = np.isin(labels, np.setdiff1d(riders[always], labels[rows["known_real"]]))
    rows["dropped"][pieces], rows["reject_reason"][pieces] = True, PIECE
    return bool(pieces.any())


def steady_count(scene: TrackingScene) -> int | None:
    """Return the number of objects if it hardly changes, unless a few come and go at the edge."""
    rows, frames, (_, heads, tails) = scene.rows, scene.frames, label_tracks(scene.rows)
    counts = Census.of(scene, Tracklets.of(scene, len(frames))).present
    usual = int(np.bincount(counts).argmax())
    if not 0 < usual < len(heads):
        return None
    if np.mean(counts == usual) < _STEADY or np.mean(counts > usual) > _EXTRA:
        return None
    frame, view = rows["frame"], (frames["view_min"][0], frames["view_max"][0])
    loose = rows[np.append(heads[frame[heads] > 0], tails[frame[tails] < len(frames) - 1])]
    inside = (edge_distance(end["centre"], *view) < -1.5 * end["size"] for end in loose)
    return usual if usual >= _GROUP or all(inside) else None
