"""A scene that shows itself closed: who vanishes in mid-view is who turns up, by linear assignment.

After a long absence, position says next to nothing about which animal has come back. That it is
one of those that went follows from the head count, which is the same at both ends of the sequence
and never higher in between.
"""

import numpy as np

from phenomot.data.arrays import Ints
from phenomot.matching.assignment import assign
from phenomot.tracking.auto.linking.candidates import ends_with_hazards, score_edges
from phenomot.tracking.auto.linking.constraints import allowed_links, enforce_cannot_link
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.records import EDGE
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.tracklets import label_tracks

_MARGIN = 0.05  # share of a sequence, within which a track is there at its start or end
_MIN_PRESENCE = 0.5  # share of the time for which the individuals are tracked
_MIN_STAY = 50  # rows of the usual track; leaves in daily photos have fewer
_MAX_BREAKS = 10, 100  # for each individual, and in all
_ROAMING = 3.0  # sizes that a track spans, if it shows an animal that might turn up anywhere
_AT_EDGE, _MAX_EDGE_SHARE = -0.8, 0.4  # sizes past the edge of the view; share of ends there
_MAX_MOVING_SHARE = 0.2  # of frames with camera motion
_MUST = 1e3  # log odds that make the matching complete
_CONFIDENCE = 0.5  # of a join, if it is the only one that its ends could make


def join_if_closed(scene: TrackingScene, model: SceneModel) -> None:
    """Join the broken tracks of each sequence that looks closed, and mark the joins as forced."""
    rows, frames = scene.rows, scene.frames
    labels, heads, tails = label_tracks(rows)
    counts = np.bincount(labels + 1)[1:]
    sequence = frames["sequence_start"][rows["frame"][heads]]
    for start in np.unique(sequence[counts >= _MIN_STAY]):
        own = np.flatnonzero(sequence == start)
        if np.median(counts[own]) < _MIN_STAY:
            continue
        lost, found = _broken_ends(scene, heads[own], tails[own])
        if len(lost) and _roam(scene, labels, own):
            _join(scene, model, lost, found)


def _broken_ends(scene: TrackingScene, heads: Ints, tails: Ints) -> tuple[Ints, Ints]:
    """Return the tails and heads that are to be joined; none unless the sequence looks closed."""
    frames, frame = scene.frames, scene.rows["frame"]
    start, end = (frames[name][frame[heads[0]]] for name in ("sequence_start", "sequence_end"))
    length, first, last = end - start + 1, frame[heads] - start, frame[tails] - start
    births, deaths = (np.bincount(t, minlength=length + 1) for t in (first, last + 1))
    present = np.cumsum(births - deaths)[:-1]
    count, margin = present.max(), 1 + int(_MARGIN * length)
    breaks = len(heads) - count
    moving = frames["motion_count"][end] - frames["motion_count"][start]
    closed = (
        present[:margin].max() == present[-margin:].max() == count
        and present.mean() >= _MIN_PRESENCE * count
        and breaks <= min(_MAX_BREAKS[0] * count, _MAX_BREAKS[1])
        # With one or two in view, the camera's motion may be their own.
        and (moving <= _MAX_MOVING_SHARE * length or count < 3)
    )
    return (np.sort(tails)[:breaks], heads[count:]) if closed else (tails[:0], heads[:0])


def _roam(scene: TrackingScene, labels: Ints, tracks: Ints) -> bool:
    """Say whether at least half of some tracks get about, unlike plants or fruit."""
    centre, counts = scene.rows["centre"], np.bincount(labels + 1)[tracks + 1]
    x, y, square = (
        np.bincount(labels + 1, values)[tracks + 1] / counts
        for values in (centre.real, centre.imag, np.abs(centre) ** 2)
    )
    size = np.bincount(labels + 1, scene.rows["size"])[tracks + 1] / counts
    # An even spread of variance v spans the root of 12 v.
    return bool(np.mean(12 * (square - x**2 - y**2) > (_ROAMING * size) ** 2) >= 0.5)


def _join(scene: TrackingScene, model: SceneModel, tails: Ints, heads: Ints) -> None:
    rows, frame = scene.rows, scene.rows["frame"]
    ends = ends_with_hazards(scene, model, tails, heads)
    if np.mean([side["edge_distance"] > _AT_EDGE for side in ends]) > _MAX_EDGE_SHARE:
        return
    tail, head = np.nonzero(frame[tails, None] < frame[heads])
    allowed = allowed_links(scene, tails[tail], heads[head])
    tail, head = tail[allowed], head[allowed]
    earlier, later = tails[tail], heads[head]
    edges = np.zeros(len(tail), EDGE)
    edges["tail"], edges["head"], edges["misses"] = tail, head, frame[later] - frame[earlier] - 1
    log_odds = score_edges(scene, model, *ends, edges).log_odds
    if scene.user_cues:
        log_odds += scene.user_cues(earlier, later)
    best = assign(tail, head, _MUST + log_odds, len(tails), len(heads))
    best = best[best >= 0]
    rows["next"][earlier[best]], rows["previous"][later[best]] = later[best], earlier[best]
    rows["forced"][later[best]] = True
    rows["confidence"][later[best]] = _CONFIDENCE / np.bincount(head)[head[best]]
    enforce_cannot_link(scene)
