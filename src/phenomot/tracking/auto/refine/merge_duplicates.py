"""Track merging: tracks that lie in each other's gaps become one.

A detector may flip between two boxes for one object, such as a leaf with its stalk and without.
Each kind then links up with its own, and the object is counted twice. Every link between the two
kinds is unlikely by itself, so the objective's joins cannot mend that.
"""

import numpy as np

from phenomot.data.row_groups import RowGroups
from phenomot.tracking.auto.linking.constraints import allowed_links, enforce_cannot_link
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.refine.interpolation import (
    before_gaps,
    gap_links,
    insert_rows,
    interpolate,
    rows_under,
)
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.tracklets import label_tracks
from phenomot.tracking.result import Fills

_SHORT = 10  # rows of a track that may be interleaved, and frames of a gap that may take it
_MIN_OVERLAP = 0.5  # share of the smaller box that it has in common with the interpolated one
_TURNS = 3  # times that longer tracks must take over from each other
_MERGED_CONFIDENCE = 0.8  # of the links that this makes


def merge_interleaved(scene: TrackingScene, model: SceneModel) -> None:
    """Merge the tracks that follow one object in turns."""
    _absorb_short(scene, model)
    _merge_alternating(scene)


def _absorb_short(scene: TrackingScene, model: SceneModel) -> None:
    """Merge each short track whose boxes all lie where one other track was missed."""
    rows, labels = scene.rows, label_tracks(scene.rows)[0]
    counts = np.append(np.bincount(labels + 1)[1:], _SHORT + 1)
    if not (short := (counts[labels] <= _SHORT) & ~rows["known_real"]).any():
        return
    gaps = gap_links(scene, model)
    brief = (gaps.edges["misses"] <= _SHORT) & (rows["pinned"][gaps.rows[1]] == 0)
    fills = interpolate(gaps, np.flatnonzero(brief))
    fill, guest = rows_under(scene, fills, short, _MIN_OVERLAP, of_smaller=True)
    after, own, host = fills.after[fill], labels[guest], labels[fills.after[fill]]
    _, pair, shared = np.unique(own * len(counts) + host, return_inverse=True, return_counts=True)
    merged = (shared[pair] == counts[own]) & (counts[host] > counts[own])
    merged &= ~np.isin(host, own[merged])
    after, guest = after[merged], guest[merged]
    insert_rows(rows, after, guest)
    rows["confidence"][guest] = rows["confidence"][rows["next"][guest]] = _MERGED_CONFIDENCE
    enforce_cannot_link(scene)


def _merge_alternating(scene: TrackingScene) -> None:
    """Merge two tracks that share no frame, and always take over from each other on the spot."""
    rows, boxes, (labels, heads, _) = scene.rows, scene.boxes, label_tracks(scene.rows)
    frame, lost = rows["frame"].astype(np.int64), before_gaps(rows)
    if len(lost) < _TURNS:
        return
    stayed = Fills(lost, frame[lost] + 1, boxes[lost])
    fill, taker = rows_under(scene, stayed, labels >= 0, 0.0, of_smaller=True)
    pairs = np.sort([labels[lost[fill]], labels[taker]], axis=0)
    keys, counts = np.unique(pairs[0] * len(heads) + pairs[1], return_counts=True)
    if not (counts >= _TURNS).any():
        return
    members, merged = RowGroups(labels, len(heads), labels >= 0), set[int]()
    for pair in (divmod(key, len(heads)) for key in keys[counts >= _TURNS].tolist()):
        both = np.sort(np.append(members[pair[0]], members[pair[1]]), kind="stable")  # one merge
        if merged.intersection(pair) or not np.diff(frame[both]).all():
            continue
        turns = np.flatnonzero(np.diff(labels[both]))
        earlier, later = both[turns], both[turns + 1]
        reach = np.hypot(*(boxes[earlier, 2:] + boxes[later, 2:]).T) / 2  # corner to corner
        on_the_spot = np.abs(rows["centre"][later] - rows["centre"][earlier]) <= reach
        if (on_the_spot & allowed_links(scene, earlier, later)).all():
            rows["next"][earlier], rows["previous"][later] = later, earlier
            rows["confidence"][later] = _MERGED_CONFIDENCE
            merged.update(pair)
    enforce_cannot_link(scene)
