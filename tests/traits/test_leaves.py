from datetime import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import phenomot
from phenomot.data import Clock, Detections
from phenomot.errors import InputError
from phenomot.simulate import Detector, rosette
from phenomot.traits import Region, Regions, measure, parse_regions
from tests.traits.tracks import labelled, with_true_identities


def growing(days, areas, status=None):
    boxes = [(10, 10, area / 5, 5) for area in areas]
    clock = Clock(np.arange(len(days)), 86400.0 * np.array(days))
    table = Detections.from_xywh(range(len(days)), boxes, tracks=[1] * len(days), clock=clock)
    return (
        table.with_rows(table.rows.with_columns(status=pl.Series(status, dtype=pl.String)))
        if status
        else table
    )


def test_rates_come_from_real_dates_and_a_box_is_named_as_one():
    traits = measure(growing([0, 1, 4], [10, 20, 50]), "leaves")
    assert traits.objects["box_growth_rate_px2_per_day"][0] == pytest.approx(10)
    assert traits.observations["box_growth_rate_px2_per_day"].to_list() == [None, 10, 10]
    assert "area_px2" not in traits.observations.columns


def test_a_filled_row_is_flagged_and_left_out_of_fits():
    traits = measure(growing([0, 1, 2], [10, 500, 30], ["observed", "filled", "edited"]), "leaves")
    assert traits.observations["in_fit"].to_list() == [True, False, True]
    assert traits.objects["box_growth_rate_px2_per_day"][0] == pytest.approx(10)
    assert traits.timeline["total_box_area_px2"].to_list() == [10, 20, 30]
    assert traits.timeline["leaf_count"].to_list() == [1, 1, 1]


def test_leaves_are_ranked_by_emergence_whatever_their_order_and_ids():
    rows = [(day, 9 - born, 30 * born) for born in (1, 3, 5) for day in range(born, 7)]
    frames, ids, x = np.random.default_rng(0).permutation(rows).T
    clock = Clock(np.arange(1, 7)).with_interval(86400, datetime(2025, 5, 1, 9))
    table = Detections.from_xywh(frames, [(one, 5, 9, 9) for one in x], tracks=ids, clock=clock)
    traits = measure(table, "leaves")
    leaves = traits.objects.sort("rank")
    assert leaves["track"].to_list() == [8, 6, 4]
    assert leaves["emergence_date"].to_list() == [None, *(datetime(2025, 5, d, 9) for d in (3, 5))]
    assert leaves["lifespan_days"].to_list() == [None, 3, 1]
    assert traits.tables["plants"]["leaf_interval_days"][0] == 2
    assert traits.timeline["leaf_count"].to_list() == [1, 1, 2, 2, 3, 3]


def test_a_leaf_cut_in_two_by_another_is_one_covered_leaf():
    before = np.zeros((60, 60), int)
    before[25:35, 5:55] = 3
    after = before.copy()
    after[5:55, 28:32] = 4
    traits = measure(labelled([before, after]), "leaves")
    assert traits.objects["track"].to_list() == [3, 4]
    assert traits.observations["covered"].to_list() == [False, True, False]
    assert traits.observations["area_px2"].to_list() == [500, 460, 200]
    assert traits.observations["length_px"].to_list() == pytest.approx([50, 50, 50])


def test_two_plants_that_grow_into_each_other_keep_their_curves():
    y, x = np.mgrid[:80, :120]
    images = [
        np.select([np.hypot(x - 40, y - 40) < r, np.hypot(x - 80, y - 40) < r], [1, 2])
        for r in (8, 12, 16, 20.5)
    ]
    pots = Regions(
        [Region.circle("left", "pot", 40, 40, 9), Region.circle("right", "pot", 80, 40, 9)]
    )
    found = labelled(images, days=range(4))
    traits = measure(phenomot.track(found, hints=pots.hints(found)), "leaves", regions=pots)
    for plant in ("left", "right"):
        curve = traits.timeline.filter(plant=plant)["total_area_px2"].to_numpy()
        assert curve == pytest.approx(np.pi * np.array([8, 12, 16, 20.5]) ** 2, rel=0.05)


@given(arrays(np.int8, (7, 9), elements=st.integers(0, 2)).filter(np.any))
def test_area_is_the_count_of_pixels_for_any_mask(image):
    areas = measure(labelled([image])).observations["area_px2"]
    assert areas.to_list() == np.unique(image[image > 0], return_counts=True)[1].tolist()


@pytest.mark.parametrize("seed", range(3))
def test_known_growth_and_emergence_are_recovered_through_the_tracker(seed):
    scene = rosette(seed=seed, detector=Detector.perfect())
    traits = measure(phenomot.track(scene.detections), "leaves")
    got = traits.objects.filter(pl.col("emergence_frame").is_not_null()).sort("rank")
    known = scene.known.filter(pl.col("emergence_frame").is_not_null())
    assert got["emergence_frame"].to_list() == known["emergence_frame"].to_list()
    assert got["logistic_rate_per_day"].to_numpy() == pytest.approx(known["rate_per_day"], rel=0.03)
    assert got["final_area_mm2"][:5].to_numpy() == pytest.approx(
        known["final_area_mm2"][:5], rel=0.03
    )
    turn = np.radians(got["bearing_deg"] - known["bearing_deg"]).to_numpy()[:6]
    assert (np.cos(turn) > np.cos(np.radians(12))).all()


def test_with_noisy_masks_rates_are_unbiased_and_their_errors_honest():
    scene = rosette(plants=9)
    pots = Regions([Region.circle(str(i), "pot", *pot) for i, pot in enumerate(scene.pots, 1)])
    got = measure(with_true_identities(scene), "leaves", regions=pots).objects
    assert got["plant"].cast(int).equals(scene.known["plant"])
    error = got["logistic_rate_per_day"] - scene.known["rate_per_day"]
    assert abs((error / scene.known["rate_per_day"]).mean()) < 0.01
    assert 0.85 < (error.abs() < 2.1 * got["logistic_rate_se_per_day"]).mean() < 1


def test_a_leaf_that_has_not_slowed_has_a_rate_but_no_final_area():
    days = np.arange(8)
    leaf = measure(growing(days, 20 * np.exp(0.3 * days)), "leaves").objects.row(0, named=True)
    assert leaf["logistic_rate_per_day"] == pytest.approx(0.3, rel=1e-3)
    assert leaf["relative_growth_rate_per_day"] == pytest.approx(0.3)
    assert leaf["final_box_area_px2"] is None


def test_the_column_plant_parts_a_tray():
    scene = rosette(plants=2, frames=10, masks=False)
    rows = scene.truth.rows.join(scene.known.select("track", "plant"), "track")
    ranks = measure(scene.truth.with_rows(rows), "leaves").objects.group_by("plant").agg("rank")
    assert [sorted(one)[:3] for one in ranks["rank"]] == [[1, 2, 3]] * 2


def test_old_leaves_turn_yellow_before_they_die():
    scene = rosette(leaves=5, pot_size=160)
    traits = measure(scene.truth, "leaves", frames=scene.draw)
    oldest, youngest = traits.objects.row(0, named=True), traits.objects.row(-1, named=True)
    assert 1 < scene.known["death_day"][0] - oldest["yellowing_days"] < 6
    assert youngest["yellowing_days"] is None and 90 < youngest["hue_deg"] < 120
    assert measure(scene.truth, "leaves", frames=scene.frames()).objects.equals(traits.objects)
    with pytest.raises(InputError, match="frames end before number 2"):
        measure(scene.truth, "leaves", frames=[scene.draw(0)])


def test_a_plants_area_is_unknown_while_it_has_a_leaf_without_a_mask():
    image = np.zeros((20, 40), int)
    image[2:8, 2:8], image[2:8, 20:26] = 1, 2
    table = labelled([image * (image == 1), image])
    bare = pl.when(pl.col("track") == 1).then("mask").alias("mask")
    timeline = measure(table.with_rows(table.rows.with_columns(bare)), "leaves").timeline
    assert timeline["total_area_px2"].to_list() == [36, None]


def test_pots_without_any_frame_give_empty_tables():
    pots = [{"kind": "pot", "name": n, "box": [x, 0, 9, 9]} for n, x in (("a", 0), ("b", 20))]
    empty = Detections.from_xywh(np.zeros(0), np.zeros((0, 4)))
    measured = measure(empty, "leaves", regions=parse_regions({"regions": pots}))
    assert measured.tables["plants"]["leaf_count"].to_list() == [0, 0]


@pytest.mark.parametrize(("mm_per_pixel", "unit", "area"), [(None, "px2", 200), (0.5, "mm2", 50)])
def test_oblong_pixels_count_in_a_plants_area_as_in_its_leaves(mm_per_pixel, unit, area):
    leaf = labelled([np.pad(np.ones((10, 10), int), 5)])
    leaf = leaf.with_setup(pixel_aspect=2.0).with_facts(mm_per_pixel=mm_per_pixel)
    whole = pl.DataFrame({"frame": [0], "plant": [1], "x": [10.0], "y": [10.0], "area": [100.0]})
    traits = measure(leaf, "leaves", plant_areas=whole)
    assert traits.observations[f"area_{unit}"][0] == area
    assert traits.timeline[f"total_area_{unit}"][0] == area
