"""Samples for the swap MLP: did two tracks leave an encounter on each other's objects?"""

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import Records
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.refine.id_switches import find_encounters, swap_features
from phenomot.tracking.auto.scene import TrackingScene
from train_auto.fit import TrainingSamples

_VOTING_ROWS = 12  # rows beyond the bounds that say which object a track is on


def swap_samples(scene: TrackingScene, model: SceneModel, origins: Ints) -> list[TrainingSamples]:
    """Return the samples in a scene's encounters. `origins` is (N,), each row's true identity."""
    if not len(encounters := find_encounters(scene)):
        return []
    encounters, features = swap_features(scene, model, encounters)
    a, b, c, d = (
        _objects(scene.rows, origins, ends, link)
        for ends, link in zip(
            encounters["bounds"].T, ("previous", "previous", "next", "next"), strict=True
        )
    )
    gain = _agreement(a, d) + _agreement(b, c) - _agreement(a, c) - _agreement(b, d)
    clear, scene_weight = np.abs(gain) > 0.1, 1 / np.sqrt(1 + np.sum(gain > 0.3) / 10)
    return [
        TrainingSamples.plain(
            features[clear], 1.0 * (gain[clear] > 0), np.abs(gain[clear]) * scene_weight
        )
    ]


def _objects(rows: Records, origins: Ints, ends: Ints, link: str) -> Ints:
    """Return (n, W) the objects under a track's rows from each end on; below 0 for none."""
    seen = []
    for _ in range(_VOTING_ROWS):
        seen.append(np.where(ends >= 0, origins[ends], -1))
        ends = np.where(ends >= 0, rows[link][ends], -1)
    return np.column_stack(seen)


def _agreement(first: Ints, second: Ints) -> Floats:
    same = (first[:, :, None] == second[:, None]) & (second[:, None] >= 0)
    return np.asarray(same.mean(axis=(1, 2)))
