"""Tells real tracks from false ones."""

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.tracking.auto.scene import Scene


def realness(scene: Scene, labels: Ints, heads: Ints, tails: Ints) -> Floats:
    """Return (K,) the chance that each track is a real object."""
    rows, frames = scene.rows, scene.frames
    count = np.bincount(labels)
    doubt = np.bincount(labels, rows["doubt"]) / count
    twin = np.bincount(labels, rows["twin"]) / count
    usual = np.median(count[labels])
    cut_off = (rows["frame"][heads] == 0) | (rows["frame"][tails] == len(frames) - 1)
    logit = 2.0 * np.log((count + cut_off) / usual) + 6.0 - 1.2 * np.maximum(doubt, 0) - 3 * twin
    chance: Floats = 1 / (1 + np.exp(-logit))
    chance[labels[rows["kept"]]] = 1.0
    return chance
