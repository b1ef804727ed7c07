"""Cannot-link constraints: rows that a reviewer has parted never share a track."""

import numpy as np

from phenomot.data.arrays import Bools, Ints
from phenomot.tracking.auto.records import BY_REVIEWER
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.tracklets import cut_before, label_tracks


def violates_cannot_link(scene: TrackingScene, tails: Ints, heads: Ints) -> Bools:
    """Return, for pairs of rows, whether linking them would put parted rows in one track."""
    if not len(scene.cannot_link):
        return np.zeros(len(tails), np.bool_)
    labels = label_tracks(scene.rows)[0]
    first, second = labels[scene.cannot_link].T
    return np.isin(labels[tails] * len(labels) + labels[heads], first * len(labels) + second)


def enforce_cannot_link(scene: TrackingScene) -> None:
    """Cut the weakest link between parted rows that several links have brought together."""
    rows = scene.rows
    for earlier, later in scene.cannot_link:
        path = [later]
        while path[-1] > earlier:
            path.append(rows["previous"][path[-1]])
        loose = np.array([row for row in path[:-1] if rows["pinned"][row] != BY_REVIEWER], np.int64)
        if path[-1] == earlier and len(loose):
            cut_before(rows, loose[[np.argmin(rows["confidence"][loose])]])
