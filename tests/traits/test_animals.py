import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenomot.errors import InputError
from phenomot.simulate import Detector, larvae_tray
from phenomot.traits import Region, Regions, measure, rank
from tests.traits.tracks import line, walkers, with_true_identities

UNSEEN = [(np.nan, np.nan)]


def raw_length(path):
    return np.hypot(*np.diff(path, axis=0).T).sum()


@pytest.mark.parametrize("fps", [5, 25])
def test_known_paths_and_bouts_are_recovered_from_noisy_boxes(fps):
    scene = larvae_tray(animals=20, frames=60 * fps, fps=fps, detector=Detector(jitter=1))
    got, known = measure(with_true_identities(scene), "animals").objects, scene.known
    assert got["path_length_mm"].to_numpy() == pytest.approx(known["path_length_mm"], rel=0.03)
    assert got["active_share"].to_numpy() == pytest.approx(known["active_share"], abs=0.08)
    assert got["active_bouts"].sum() == pytest.approx(known["active_bouts"].sum(), rel=0.05)


def test_body_length_comes_from_masks():
    scene = larvae_tray(animals=8, frames=60, masks=True)
    seen = measure(scene.truth, "animals").observations
    # The simulator bends a larva by shearing it, which makes its midline longer.
    straightest = pl.col("length_mm").bottom_k_by("bending_deg", 10).median()
    got = seen.group_by("track").agg(straightest).sort("track")["length_mm"].to_numpy()
    assert got == pytest.approx(scene.known["body_length_mm"], rel=0.03)


@given(st.integers(0, 10_000), st.integers(20, 300), st.sampled_from([8.0, 20.0, 60.0]))
def test_jitter_is_not_distance(seed, frames, size):
    path = np.random.default_rng(seed).normal(100, 1, (frames, 2))
    animal = measure(walkers(path, size=size, fps=10), "animals").objects
    assert animal["path_length_px"][0] < raw_length(path) / 6


def test_a_creep_slower_than_the_jitter_still_adds_up():
    path = line((50, 50), (0.1, 0), 1001) + np.random.default_rng(0).normal(0, 1, (1001, 2))
    assert measure(walkers(path)).objects["path_length_px"][0] == pytest.approx(100, rel=0.03)


@pytest.mark.parametrize(
    "path",
    [
        line((0, 0), (3, 4), 2),
        line((0, 0), (0.3, 0.4), 50),
        np.cumsum(np.repeat([(5, 0), (0, 5), (-5, 0), (0, -5)], 10, axis=0), axis=0),
        np.cumsum(np.random.default_rng(0).normal(0, 25, (200, 2)), axis=0),
        100 * np.exp(0.1j * np.arange(200)).view(float).reshape(-1, 2),
    ],
    ids=["one step", "slow", "square", "erratic", "circle"],
)
def test_a_path_without_noise_keeps_its_length(path):
    got = measure(walkers(path)).objects["path_length_px"][0]
    assert got == pytest.approx(raw_length(path), rel=0.03)


def test_a_short_gap_is_bridged_and_a_long_one_is_no_sprint():
    steady = line((0.0, 0), (2, 0), 40)
    steady[15:20] = np.nan
    leap = [*line((0, 50), (2, 0), 21), *UNSEEN * 100, *line((900, 50), (2, 0), 21)]
    got = measure(walkers(steady, leap, fps=10)).objects
    assert got["path_length_px"].to_list() == pytest.approx([78, 80], rel=0.01)
    assert got["followed_s"].to_list() == pytest.approx([3.9, 4])
    assert got["top_speed_px_per_s"].to_list() == pytest.approx([20, 20], rel=0.01)


def test_bouts_have_their_times():
    path = np.cumsum(np.repeat([(0, 0), (3, 0), (0, 0)], [21, 30, 10], axis=0), axis=0)
    bouts = measure(walkers(path, fps=10), "animals").tables["bouts"]
    assert bouts["active"].to_list() == [False, True, False]
    assert bouts["start_s"].to_list() == pytest.approx([0, 2, 5])
    assert bouts["path_length_px"].to_list() == pytest.approx([0, 90, 0], abs=0.5)
    brisk = measure(walkers(path, fps=10), "animals", active_speed=50)
    assert brisk.objects["active_share"][0] == 0


@pytest.mark.parametrize(("reach", "active"), [(0.03, False), (0.3, True)])
def test_swaying_on_the_spot_is_no_bout_however_long_its_path(reach, active):
    size = 20
    sway = reach * size * np.exp(0.3j * np.arange(300))
    got = measure(walkers(np.column_stack([sway.real, sway.imag]), fps=25), "animals").objects
    assert got["path_length_px"].item() > size
    assert got["active_share"].item() == pytest.approx(float(active), abs=0.02)


@given(st.integers(0, 1000))
def test_the_nearest_neighbour_is_the_nearest(seed):
    places = np.random.default_rng(seed).uniform(-50, 200, (12, 2))
    apart = np.linalg.norm(places[:, None] - places, axis=2) + np.diag([np.inf] * 12)
    got = measure(walkers(*places[:, None]), "animals").observations["nearest_neighbour_px"]
    assert got.to_numpy() == pytest.approx(apart.min(axis=1), rel=1e-5)


def test_an_animal_in_the_next_arena_is_no_neighbour():
    arenas = Regions([Region.box(n, "arena", x, 0, 100, 100) for n, x in (("a", 0), ("b", 100))])
    got = measure(walkers([(95, 50)], [(105, 50)], [(25, 50)]), "animals", regions=arenas).objects
    assert got.select("arena", "nearest_neighbour_px").rows() == [("a", 70), ("b", None), ("a", 70)]


def test_time_in_a_zone():
    zones = Regions([Region.box("food", "zone", 25, 0, 50, 99)])
    there_and_back = [*line((0, 50), (10, 0), 11), *line((90, 50), (-10, 0), 10)]
    got = measure(walkers(there_and_back, fps=2), "animals", regions=zones).tables["zones"]
    assert got.rows() == [(1, "food", 5.0, 0.5, 2, 1.5)]


@pytest.mark.filterwarnings("ignore:.*move as one")
def test_the_ranking_follows_its_weights_and_leaves_fragments_out():
    paths = [
        line((0, 40 * i), (step, 0), n) for i, (step, n) in enumerate([(1, 40), (3, 40), (9, 5)])
    ]
    objects = measure(walkers(*paths, fps=10), "animals").objects
    assert objects["selection_rank"].to_list() == [2, 1, None]
    assert rank(objects, "mean_speed=-1")["selection_rank"].to_list() == [1, 2, None]
    assert rank(objects.filter(pl.col("track") == 1))["selection_rank"].to_list() == [1]
    with pytest.raises(InputError, match=r"Cannot rank by 'sped'.* such as speed"):
        rank(objects, "sped")
    with pytest.raises(InputError, match=r"Cannot rank by 'lifespan'. Choose from: .*path_length"):
        rank(objects, "lifespan")


@pytest.mark.parametrize("steps", [0, 25])
def test_points_are_active_only_while_they_walk(steps):
    x = 100 + 4 * np.clip(np.arange(500) - 200, 0, steps)
    path = np.column_stack([x, 0 * x]) + np.random.default_rng(0).normal(0, 1, (500, 2))
    boxes = walkers(path, fps=25)
    points = boxes.from_points(boxes.frames, path, tracks=boxes.tracks, clock=boxes.clock)
    share = measure(points, "animals").objects["active_share"].item()
    assert share == pytest.approx(steps / 500, abs=0.015)


@pytest.mark.parametrize(
    "zone", [Region.box("food", "zone", 50, 0, 50, 99), Region.circle("food", "zone", 80, 50, 30)]
)
def test_resting_on_the_border_of_a_zone_is_no_coming_and_going(zone):
    path = np.random.default_rng(0).normal(50, 0.7, (500, 2))
    zones = measure(walkers(path, fps=25), "animals", regions=Regions([zone])).tables["zones"]
    assert zones["visits"].item() <= 1
