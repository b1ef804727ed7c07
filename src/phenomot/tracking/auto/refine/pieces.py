"""Over-segmentation: tracks on pieces of bodies, and the head count that shows through them.

Only a detector that is known to split bodies is treated so. Another's brief box beside an animal
may be a real one, and on a conveyor a steady count is one of ever new objects.
"""

import numpy as np

from phenomot.data.boxes import intersections
from phenomot.matching.jit import Records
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
_AT_OTHERS = 0.5  # the share of tracks that start and end against another, if bodies are split
_LEVEL = 0.75  # the quantile of the counts: more are hidden in heaps than are split
_NEWCOMERS = 0.01  # the share of frames that may surely hold more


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
    rows, frames, (labels, heads, tails) = scene.rows, scene.frames, label_tracks(scene.rows)
    frame, view = rows["frame"], (frames["view_min"][0], frames["view_max"][0])
    loose = rows[np.append(heads[frame[heads] > 0], tails[frame[tails] < len(frames) - 1])]
    if not len(loose) or rows["exit"].any():
        return None
    inside = np.array([edge_distance(end["centre"], *view) < -1.5 * end["size"] for end in loose])
    count = _count_present(scene)
    if count is None and np.mean(inside & (loose["occlusion"] > 0)) >= _AT_OTHERS:
        count = _count_seen(rows[labels >= 0], len(frames))
    return count if count and count < len(heads) and (count >= _GROUP or inside.all()) else None


def _count_present(scene: TrackingScene) -> int | None:
    """Return how many tracks are under way, if that is nearly always the same."""
    counts = Census.of(scene, Tracklets.of(scene, len(scene.frames))).present
    usual = int(np.bincount(counts).argmax())
    holds = np.mean(counts == usual) >= _STEADY and np.mean(counts > usual) <= _EXTRA
    return usual if holds else None


def _count_seen(sightings: Records, frames: int) -> int | None:
    """Return the level about which the count wavers, as bodies are split and run together."""
    counts = np.bincount(sightings["frame"], minlength=frames)
    usual = int(np.quantile(counts, _LEVEL, method="lower"))
    # Two boxes that touch may be one body. What is left is surely there, be it a newcomer or young.
    surely = np.bincount(sightings["frame"], np.where(sightings["occlusion"] > 0, 0.5, 1), frames)
    wavers = np.mean(np.abs(counts - usual) <= 1 + usual // 10) >= _STEADY
    return usual if wavers and np.mean(surely > usual + 0.5) <= _NEWCOMERS else None
