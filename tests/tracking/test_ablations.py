"""The ablation benchmark replaces parts by name. Each replacement must still take effect."""

from functools import cache

import pytest

import phenomot
from benchmarks.ablations import STAND_INS, without
from phenomot.simulate.varied import experiment


@cache
def sequences(seed):
    return [trial.detections for trial in experiment(seed, 1500)]


def tracked(seed):
    return [tracks.rows for tracks in phenomot.track(sequences(seed))]


as_shipped = cache(tracked)


@pytest.mark.parametrize(
    "stand_in",
    [each for part in STAND_INS.values() for each in part],
    ids=lambda each: f"{each[0].__name__.rpartition('.')[2]}.{each[1]}",
)
def test_each_stand_in_changes_the_tracks_of_some_scene(stand_in):
    def changes(seed):
        with without([stand_in]):
            ablated = tracked(seed)
        return any(not a.equals(b) for a, b in zip(ablated, as_shipped(seed), strict=True))

    assert any(changes(seed) for seed in range(60) if sequences(seed))
