"""Keeps apart what must not share a track: rows that a reviewer parted, and different pots."""

import numpy as np

from phenomot.data.arrays import Bools, Ints
from phenomot.tracking.auto.chains import cut_before, label_tracks
from phenomot.tracking.auto.records import BY_REVIEWER
from phenomot.tracking.auto.scene import Scene


def forbidden(scene: Scene, tails: Ints, heads: Ints) -> Bools:
    """Return, for pairs of rows, whether linking them would put parted rows in one track."""
    if not len(scene.parted):
        return np.zeros(len(tails), np.bool_)
    labels = label_tracks(scene.rows)[0]
    first, second = labels[scene.parted].T
    return np.isin(labels[tails] * len(labels) + labels[heads], first * len(labels) + second)


def separate(scene: Scene) -> None:
    """Cut the weakest link between parted rows that several links have brought together."""
    rows = scene.rows
    for earlier, later in scene.parted:
        path = [later]
        while path[-1] > earlier:
            path.append(rows["last"][path[-1]])
        loose = np.array([row for row in path[:-1] if rows["fixed"][row] != BY_REVIEWER], np.int64)
        if path[-1] == earlier and len(loose):
            cut_before(rows, loose[[np.argmin(rows["confidence"][loose])]])
