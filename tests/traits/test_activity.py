"""Rest and movement, immobility, time bins, and settings with units."""

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

from phenomot.data import Clock, Detections
from phenomot.errors import InputError
from phenomot.traits import (
    Region,
    Regions,
    Scale,
    measure,
    speed_with_unit,
    summarise,
    top_speed_in_pixels,
)
from tests.traits.scenes import GAIT_LIMITS, GAITS, boxes_along, gait, gait_errors
from tests.traits.tracks import line, walkers


def stepping(steps, fps=25, jitter=0.3, seed=0):
    path = 100 + 100j + np.cumsum(np.append(0, steps))
    return boxes_along(path, 20, fps, jitter, np.random.default_rng(seed))


def animal(tracks, **options):
    return measure(tracks, "animals", **options).objects.row(0, named=True)


def test_a_second_of_walking_and_a_second_of_rest():
    got = animal(stepping(np.tile(np.repeat([5, 0], 25), 20)))
    assert got["active_share"] == pytest.approx(0.5, abs=0.01)
    assert got["active_bouts"] == 20
    assert got["path_length_px"] == pytest.approx(2500, rel=0.01)
    assert got["top_speed_px_per_s"] == pytest.approx(125, rel=0.05)


def test_darts_of_three_frames_in_a_hundred():
    got = animal(stepping(np.tile(np.repeat([0, 30], [97, 3]), 20)))
    assert got["active_share"] == pytest.approx(0.03, abs=0.002)
    assert got["top_speed_px_per_s"] == pytest.approx(750, rel=0.03)
    assert got["movement_latency_s"] == pytest.approx(97 / 25)


@pytest.mark.parametrize("name", GAITS)
@pytest.mark.parametrize(("duty", "fps", "size"), [(0.05, 10, 30), (0.3, 60, 20), (0.6, 25, 50)])
def test_share_bouts_and_path_of_each_gait(name, duty, fps, size):
    rng = np.random.default_rng(7)
    path, moving = gait(name, duty, fps, size, rng)
    true = moving.mean(), 30, np.abs(np.diff(path)).sum()
    errors = gait_errors(measure(boxes_along(path, size, fps, 0.3, rng), "animals"), true)
    assert (np.abs(errors) <= GAIT_LIMITS).all()


@pytest.mark.parametrize("kind", ["white", "large", "lingering", "repeated", "rounded", "glitches"])
def test_a_still_animal_is_at_rest_whatever_its_jitter(kind):
    noise = np.random.default_rng(0).normal(0, 0.4, (1000, 2))
    noise = {
        "white": noise,
        "large": 6 * noise,
        "lingering": lfilter([0.7], [1, -0.7], noise, axis=0),
        "repeated": np.repeat(noise, 2, axis=0),
        "rounded": np.round(noise / 2 + 0.2),
        "glitches": noise + 15 * (np.arange(1000) % 100 == 50)[:, None],
    }[kind]
    got = animal(walkers(100 + noise, fps=25))
    assert got["active_share"] < 0.01
    assert got["path_length_px"] < 0.03 * np.hypot(*np.diff(noise, axis=0).T).sum()


def test_one_stray_sighting_is_no_peak_speed():
    path = line((0, 50), (2, 0), 100) + np.random.default_rng(0).normal(0, 0.3, (100, 2))
    path[50, 1] += 30
    assert animal(walkers(path, fps=25))["top_speed_px_per_s"] == pytest.approx(50, rel=0.05)


def test_sleep_is_a_rest_of_five_minutes_even_if_the_sleeper_is_lost_from_sight():
    tracks = stepping(np.repeat([0, 9, 0, 9, 0], [200, 20, 400, 20, 299]), fps=1)
    got = animal(tracks)
    assert (got["immobile_time_s"], got["immobile_bouts"]) == (400, 1)
    assert animal(tracks, immobile_after="4min")["immobile_bouts"] == 2
    hidden = tracks.filter(~pl.col("frame").is_between(400, 448))
    assert animal(hidden)["immobile_time_s"] == 350
    moved = hidden.rows.with_columns(pl.col("y") + 50 * (pl.col("frame") > 400))
    assert animal(hidden.with_rows(moved))["immobile_time_s"] == 0


def test_time_bins_add_up_to_the_whole(tmp_path):
    tracks = stepping(np.repeat([0, 4, 0], [90, 60, 30]), fps=1)
    regions = Regions([Region.box("far", "zone", 222, 0, 500, 500)])
    traits = measure(tracks, "animals", regions=regions)
    bins = traits.tables["bins"]
    assert bins["bin_start_s", "followed_s"].rows() == [(0, 60), (60, 60), (120, 60)]
    assert bins["active_share"].to_list() == pytest.approx([0, 0.5, 0.5], abs=0.02)
    for name in ("path_length_px", "active_bouts", "followed_s"):
        assert bins[name].sum() == pytest.approx(traits.objects[name][0])
    in_zone = traits.tables["zone_bins"]["time_in_zone_s"]
    assert in_zone.to_list() == pytest.approx([0, 0, 59.5])
    assert len(measure(tracks, time_bin="30s").tables["bins"]) == 6
    traits.write(tmp_path)
    pooled = summarise({"a": tmp_path})
    assert len(pooled["bins"]) == 3 and "sample" not in pooled["dictionary"]["trait"]


def test_a_speed_keeps_its_meaning_when_a_scale_is_added_later():
    tracks = stepping(np.repeat([3, 1, 0], [150, 30, 20]))
    stored = speed_with_unit(40, tracks)
    scaled = measure(tracks, "animals", active_speed=stored, scale=Scale.uniform(0.25))
    assert scaled.sequence["active_speed_mm_per_s"][0] == 10
    assert scaled.objects["active_share"][0] == animal(tracks, active_speed=40)["active_share"]
    assert scaled.objects["active_share"][0] == pytest.approx(0.75, abs=0.01)
    for same in ("1.6px/frame", "2bl/s", "2400px/min"):
        got = measure(tracks, "animals", active_speed=same).sequence["active_speed_px_per_s"][0]
        assert got == pytest.approx(40)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"together_within": "5mm"}, "needs a scale"),
        ({"together_within": 5}, "not a length"),
        ({"time_bin": "1min"}, "needs the time between frames"),
        ({"active_speed": "5px"}, "not a speed"),
        ({"immobile_after": "0s"}, "above zero"),
    ],
)
def test_a_setting_without_a_usable_unit_is_refused(setting, words):
    with pytest.raises(InputError, match=words):
        measure(walkers(line((0, 0), (1, 0), 9)), "animals", **setting)


@pytest.mark.parametrize("setting", [{"active_speed": "1bl/frame"}, {"wall_width": "1bl"}])
def test_points_have_no_body_length_to_measure_by(setting):
    points = Detections.from_points(range(9), line((2, 2), (5, 0), 9), tracks=[1] * 9)
    regions = Regions([Region.box("dish", "arena", 0, 0, 100, 100)])
    with pytest.raises(InputError, match="points have no body length"):
        measure(points, "animals", regions=regions, **setting)
    measure(points.filter(pl.lit(False)), "animals", regions=regions, **setting)
    with pytest.raises(InputError, match="points have no body length"):
        top_speed_in_pixels("1bl/frame", points)


def test_frames_that_were_not_looked_at_are_neither_empty_nor_rest():
    whole = stepping(np.full(299, 2))
    looked = np.r_[0:100, 200:300]
    part = whole.filter(np.isin(whole.frames, looked)).with_clock(Clock(looked, looked / 25))
    traits = measure(part, "animals")
    assert traits.timeline["visible_count"].to_list() == [1] * 200
    assert traits.objects["active_share"][0] == 1
    assert traits.objects["followed_s"][0] == pytest.approx(198 / 25)
    assert traits.objects["mean_speed_px_per_s"][0] == pytest.approx(50, rel=0.01)


def test_time_by_the_wall_and_in_the_centre():
    arenas = Regions([Region.circle("dish", "arena", 200, 200, 100)])
    across = walkers(line((100.5, 200), (1, 0), 200), fps=10)
    got = animal(across, regions=arenas)
    assert (got["time_in_centre_s"], got["centre_latency_s"]) == pytest.approx((10, 5))
    assert got["wall_distance_px"] == pytest.approx(50, abs=0.5)
    narrow = animal(across, regions=arenas, wall_width="10mm", scale=Scale.uniform(0.5))
    assert narrow["time_by_wall_s"] == pytest.approx(3.9)
