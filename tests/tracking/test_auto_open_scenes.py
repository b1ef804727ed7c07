"""Scenes in which objects come and go: each must be counted once, and filled only while there."""

import numpy as np
import polars as pl
import pytest

import phenomot
from phenomot.data import Clock, Detections, Facts
from phenomot.simulate import larvae_tray
from phenomot.simulate.varied.sparse import sparse_row
from phenomot.tracking.auto.model.clutter import length_log_odds
from tests.tracking.scenes import one_each, scene

seeds = pytest.mark.parametrize("seed", range(3))


def jittered(seed, *paths, **others):
    rng = np.random.default_rng(seed)
    noisy = [np.array(path) + rng.normal(0, 0.3, (len(path), 3)) * [0, 1, 1] for path in paths]
    return scene(*noisy, **others)


def filled(tracks):
    return tracks.rows.filter(status="filled").height


@pytest.mark.parametrize(("seed", "parallax", "miss"), [(10, 0.3, 0.1), (11, 0.5, 0.3)])
def test_a_sparse_row_without_scores_is_counted_within_five_percent(seed, parallax, miss):
    row = sparse_row(seed, parallax=parallax, miss=miss)
    assert phenomot.track(row.detections).track_count == pytest.approx(120, rel=0.05)


@seeds
def test_a_fruit_in_two_or_three_photos_of_a_fast_pass_is_a_fruit(seed):
    row = sparse_row(20 + seed, 60, pace=480, spacing=200, parallax=0.05, miss=0.02, clutter=0.05)
    assert phenomot.track(row.detections).track_count == pytest.approx(60, rel=0.05)


def test_a_length_is_judged_by_how_long_the_clutter_of_its_own_sequence_lasts():
    rng = np.random.default_rng(0)
    real = [8, *rng.integers(30, 90, 50)]
    blips, spells = np.append(real, np.ones(900, int)), np.append(real, rng.geometric(0.3, 900))
    log_odds = length_log_odds(np.append(blips, spells), np.repeat([0, 1], len(blips)))
    among_blips, among_spells = log_odds.reshape(2, -1)
    assert among_blips[0] > among_spells[0] + 5
    assert min(among_blips[1:51].min(), among_spells[1:51].min()) > 2


@seeds
@pytest.mark.parametrize(("stay", "away"), [(50, 100), (100, 50), (20, 400)])
@pytest.mark.parametrize("bystander", [False, True])
def test_visits_to_a_feeder_stay_apart(seed, stay, away, bystander):
    paths = [[(k * (stay + away) + f, 300, 200) for f in range(stay)] for k in range(10)]
    paths += [[(f, 600, 400) for f in range(10 * (stay + away))]] if bystander else []
    tracks = phenomot.track(jittered(seed, *paths))
    assert one_each(tracks)
    assert not filled(tracks)


@seeds
@pytest.mark.parametrize(("frames", "pace"), [(2, 0), (2, 3), (3, 15), (3, 60), (4, 100)])
def test_brief_visits_are_neither_joined_nor_filled_nor_dropped(seed, frames, pace):
    rng = np.random.default_rng(seed)
    places, ways = rng.uniform(300, 900, (10, 2)), rng.uniform(0, 7, 10)
    paths = [
        [
            (200 * k + f, x + pace * f * np.cos(way), y + pace * f * np.sin(way))
            for f in range(frames)
        ]
        for k, ((x, y), way) in enumerate(zip(places, ways, strict=True))
    ]
    tracks = phenomot.track(jittered(seed, *paths, clock=Clock(np.arange(2000))))
    assert not filled(tracks)
    assert one_each(tracks)


@seeds
def test_nights_in_which_nothing_is_seen_end_no_track(seed):
    days = [f for f in range(600) if f % 100 < 50]
    assert one_each(
        phenomot.track(jittered(seed, *([(f, 90 * k, 50) for f in days] for k in range(4))))
    )


@seeds
def test_an_animal_that_hides_now_and_then_is_one_animal(seed):
    frames = [f for f in range(3000) if f % 500 >= 40]
    path = [
        (f, 300 + 200 * np.sin(np.pi * (f - 20) / 500) ** 2, 90 * np.sin(np.pi * (f - 20) / 250))
        for f in frames
    ]
    assert one_each(phenomot.track(jittered(seed, path, size=40)))


@pytest.mark.parametrize("still", [1, 9])
def test_points_that_sit_still_do_not_make_one_that_roams_an_outlier(still):
    rng, frames = np.random.default_rng(0), np.arange(2350)
    points = rng.normal(0, 0.02, (len(frames), still + 1, 2)) + 20
    points[:, :still, 0] += 30 * np.arange(still)
    points[:, -1] = 400 + 300 * np.column_stack([np.sin(frames / 70), np.cos(frames / 110)])
    tracks = phenomot.track(Detections.from_points(frames.repeat(still + 1), points.reshape(-1, 2)))
    assert not tracks.rows.filter(pl.col("reason").str.contains("absurdly")).height
    assert len(set(tracks.tracks[still : points[..., 0].size : still + 1])) == 1


@pytest.mark.parametrize("animals", [1, 2, 5, 30])
def test_a_closed_scene_has_as_many_tracks_as_animals_though_they_hide_for_long(animals):
    truth = larvae_tray(animals=animals, frames=1500, seed=20).truth
    hidden = np.zeros(len(truth), bool)
    for k, (start, stop) in enumerate([(200, 350), (700, 1100)]):
        own = truth.tracks == np.unique(truth.tracks)[k % animals]
        hidden |= own & (truth.frames >= start) & (truth.frames < stop)
    tracks = phenomot.track(truth.filter(~hidden))
    assert tracks.track_count == animals
    assert filled(tracks) < 0.5 * hidden.sum()


@seeds
@pytest.mark.parametrize("known_view", [False, True])
def test_objects_that_cross_the_view_one_at_a_time_are_no_closed_scene(seed, known_view):
    paths = [[(110 * k + f, 6 * f, 100 + 40 * (k % 3)) for f in range(100)] for k in range(6)]
    facts = Facts(size=(620, 300) if known_view else None)
    assert one_each(phenomot.track(jittered(seed, *paths, facts=facts)))
