"""Lessons for the trade network: did two tracks leave an encounter on each other's objects?"""

import numpy as np

from judges.learning import Lessons
from phenomot.data.arrays import Floats, Ints
from phenomot.tracking.auto.encounters import find_encounters
from phenomot.tracking.auto.model import Model
from phenomot.tracking.auto.records import Records
from phenomot.tracking.auto.scene import Scene
from phenomot.tracking.auto.uncrossing import open_encounters

_WITNESSES = 12  # rows beyond the rim that say which object a track is on


def trade_lessons(scene: Scene, model: Model, origins: Ints) -> list[Lessons]:
    """Return the lessons in a scene's encounters. `origins` is (N,), each row's true identity."""
    if not len(met := find_encounters(scene)):
        return []
    met, features = open_encounters(scene, model, met)
    a, b, c, d = (
        _objects(scene.rows, origins, ends, link)
        for ends, link in zip(met["rim"].T, ("last", "last", "next", "next"), strict=True)
    )
    gain = _alike(a, d) + _alike(b, c) - _alike(a, c) - _alike(b, d)
    clear, calm = np.abs(gain) > 0.1, 1 / np.sqrt(1 + np.sum(gain > 0.3) / 10)
    return [Lessons.plain(features[clear], 1.0 * (gain[clear] > 0), np.abs(gain[clear]) * calm)]


def _objects(rows: Records, origins: Ints, ends: Ints, link: str) -> Ints:
    """Return (n, W) the objects under a track's rows from each end on; below 0 for none."""
    seen = []
    for _ in range(_WITNESSES):
        seen.append(np.where(ends >= 0, origins[ends], -1))
        ends = np.where(ends >= 0, rows[link][ends], -1)
    return np.column_stack(seen)


def _alike(first: Ints, second: Ints) -> Floats:
    same = (first[:, :, None] == second[:, None]) & (second[:, None] >= 0)
    return np.asarray(same.mean(axis=(1, 2)))
