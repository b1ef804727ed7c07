import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenomot.data import Detections
from phenomot.errors import PhenomotWarning
from phenomot.traits import Region, Regions, measure
from tests.traits.tracks import line, walkers


def test_two_that_pass_each_other():
    passing = walkers(line((0, 0), (2, 0), 101), line((201, 0), (-2, 0), 101), fps=10)
    traits = measure(passing, "animals")
    pair = traits.tables["pairs"].row(0, named=True)
    assert (pair["track"], pair["other_track"], pair["min_distance_px"]) == (1, 2, 1)
    assert pair["time_together_s"] == traits.objects["time_together_s"][0] == pytest.approx(2)
    assert traits.sequence["polarisation"][0] == pytest.approx(0, abs=1e-6)
    assert traits.timeline["group_spread_px"][0] == 100.5
    closer = measure(passing, "animals", together_within="20px").tables["pairs"]
    assert closer["together_share"][0] == pytest.approx(0.1)


def test_each_arena_is_a_group_of_its_own():
    arenas = Regions([Region.box(n, "arena", 0, y, 300, 100) for n, y in (("a", 0), ("b", 100))])
    paths = [line((150, y), (way, 0), 30) for y, way in ((20, 2), (80, 2), (110, -2), (130, -2))]
    traits = measure(walkers(*paths, fps=10), "animals", regions=arenas)
    assert traits.tables["pairs"]["track", "other_track"].rows() == [(1, 2), (3, 4)]
    assert traits.objects["group_spread_px"].to_list() == pytest.approx([30, 30, 10, 10])
    assert traits.objects["polarisation"].to_list() == pytest.approx([1] * 4)


@pytest.mark.filterwarnings("ignore:.*move as one")
@given(st.integers(0, 1000))
def test_pairs_are_measured_in_the_frames_that_have_both(seed):
    rng = np.random.default_rng(seed)
    paths = rng.uniform(0, 500, (5, 40, 2))
    paths[rng.random((5, 40)) < rng.random((5, 1))] = np.nan
    apart = np.linalg.norm(paths[:, None] - paths, axis=3)
    met = [(a, b) for a in range(5) for b in range(a + 1, 5) if np.isfinite(apart[a, b]).any()]
    pairs = measure(walkers(*paths), "animals").tables["pairs"]
    assert pairs["track", "other_track"].rows() == [(a + 1, b + 1) for a, b in met]
    means = [np.nanmean(apart[pair]) for pair in met]
    assert pairs["mean_distance_px"].to_list() == pytest.approx(means, rel=1e-5)


def test_a_vast_crowd_gets_neighbours_but_no_table_of_pairs():
    places = np.random.default_rng(0).uniform(0, 9000, (20_000, 2))
    crowd = Detections.from_points(np.zeros(20_000), places, tracks=np.arange(20_000))
    with pytest.warns(PhenomotWarning, match="199,990,000 pairs"):
        traits = measure(crowd, "animals")
    assert "pairs" not in traits.tables and traits.objects["nearest_neighbour_px"].min() > 0
