from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from benchmarks import simulated
from benchmarks.random_footage import RandomScene


@pytest.fixture(scope="module")
def scene():
    scenes = (RandomScene(seed, frames=40) for seed in simulated.SEEDS["choosing"])
    return next(one for one in scenes if "open" not in one.traits and one.at.shape[1] >= 4)


def judged(scene, at):
    """Score (T, N) positions, as x + iy, with a track for each column."""
    frame, track = np.indices(at.shape).reshape(2, -1)
    x, y = at.real.ravel() - 5, at.imag.ravel() - 5
    rows = pl.DataFrame({"frame": frame + 1, "track": track, "x": x, "y": y})
    rows = rows.with_columns(width=10.0, height=10.0)
    return simulated.scored(scene, SimpleNamespace(rows=rows, track_count=at.shape[1]))


def test_the_truth_is_right(scene):
    count = scene.at.shape[1]
    assert judged(scene, scene.at) == (1, count, count)


def test_missed_doubled_and_misplaced_animals_are_wrong(scene):
    for at in scene.at[:, ::2], np.tile(scene.at, 2), scene.at + scene.build.length:
        assert not simulated.is_right(*judged(scene, at))


def test_a_seed_decides_the_scene(scene):
    np.testing.assert_array_equal(RandomScene(scene.seed, frames=40).at, scene.at)
