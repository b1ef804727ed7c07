"""Samples for the swap MLP: did two tracks leave an encounter on each other's objects?"""

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.tracking.auto.refine.id_switches import find_encounters, swap_features
from train_auto.fit import TrainingSamples
from train_auto.lessons import Lesson


def swap_samples(lesson: Lesson) -> list[TrainingSamples]:
    """Return the samples in a scene's encounters."""
    scene, model = lesson.scene, lesson.model
    if not len(encounters := find_encounters(scene)):
        return []
    encounters, features = swap_features(scene, model, encounters)
    a, b, c, d = (
        lesson.objects_from(ends, link)
        for ends, link in zip(
            encounters["bounds"].T, ("previous", "previous", "next", "next"), strict=True
        )
    )
    gain = _agreement(a, d) + _agreement(b, c) - _agreement(a, c) - _agreement(b, d)
    clear, scene_weight = np.abs(gain) > 0.1, 1 / np.sqrt(1 + np.sum(gain > 0.3) / 10)
    return [
        TrainingSamples.plain(
            features[clear], np.where(gain[clear] > 0, 1.0, 0.0), np.abs(gain[clear]) * scene_weight
        )
    ]


def _agreement(first: Ints, second: Ints) -> Floats:
    same = (first[:, :, None] == second[:, None]) & (second[:, None] >= 0)
    return np.asarray(same.mean(axis=(1, 2)))
