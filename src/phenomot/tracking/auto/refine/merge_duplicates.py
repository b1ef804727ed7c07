"""Track merging: a short track that lies in the gaps of another becomes a part of it.

A detector may flip between two boxes for one object, such as a leaf with its stalk and without.
Each kind then links up with its own, and the object is counted twice. Every link between the two
kinds is unlikely by itself, so the objective's joins cannot mend that.
"""

import numpy as np

from phenomot.tracking.auto.linking.constraints import enforce_cannot_link
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.refine.interpolation import (
    gap_links,
    insert_rows,
    interpolate,
    rows_under,
)
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.tracklets import label_tracks

_SHORT = 10  # rows of a track that may be interleaved, and frames of a gap that may take it
_MIN_OVERLAP = 0.5  # share of the smaller box that it has in common with the interpolated one
_MERGED_CONFIDENCE = 0.8  # of the links that this makes


def merge_interleaved(scene: TrackingScene, model: SceneModel) -> None:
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
