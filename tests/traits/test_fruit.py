import numpy as np
import polars as pl
import pytest

import phenomot
from phenomot.data import Detections
from phenomot.errors import InputError, PhenomotWarning
from phenomot.simulate import fruit_row
from phenomot.traits import Region, Regions, correct_counts, measure
from tests.traits.tracks import line, walkers, with_true_identities

GATE = Regions([Region("gate", "line", np.array([[100.0, 0], [100, 200]]))])


def test_a_fruit_counts_once_under_its_voted_class():
    classes = ["green", "green", "red", "green"]
    found = Detections.from_xywh(range(4), [(5, 5, 20, 20)] * 4, classes=classes)
    traits = measure(phenomot.track(found), "fruit")
    assert traits.tables["classes"]["class", "count", "share"].rows() == [("green", 1, 1.0)]
    assert traits.objects["class_share"][0] == 0.75


def test_a_sure_sighting_outvotes_two_doubtful_ones():
    boxes, classes = [(5, 5, 20, 20)] * 3, ["green", "green", "red"]
    table = Detections.from_xywh(
        range(3), boxes, tracks=[1] * 3, classes=classes, scores=[0.2, 0.2, 0.9]
    )
    assert measure(table, "fruit").objects["class"][0] == "red"


@pytest.mark.parametrize("with_odometry", [True, False])
def test_size_position_and_class_from_depth(with_odometry):
    scene = fruit_row(fruit=20, with_depth=True, reverse=True, cover=0)
    odometry = scene.odometry if with_odometry else None
    got = measure(with_true_identities(scene), "fruit", camera=scene.camera, odometry=odometry)
    both = got.objects.join(scene.known, "track", suffix="_true")
    assert both["class"].equals(both["class_true"])
    assert (both["height_mm"] / both["height_mm_true"]).median() == pytest.approx(1, abs=0.03)
    assert (both["position_mm"] - 1000 * both["position_m"]).abs().median() < 20
    assert got.sequence["row_length_mm"][0] == pytest.approx(1000 * scene.odometry[-1, 0], rel=0.02)


@pytest.mark.parametrize("way", [(-10, 0), (10, 0), (0, 10)])
def test_positions_rise_in_the_direction_of_travel(way):
    paths = [line(np.subtract(300, np.multiply(way, ahead)), way, 9) for ahead in (0, 4, 11)]
    positions = measure(walkers(*paths), "fruit").objects["position_px"]
    assert np.diff(positions) == pytest.approx([40, 70])


@pytest.mark.parametrize(
    ("xs", "expected"),
    [
        ([80, 80, 80, 120, 80, 80, 80], (0, 0)),
        ([80, 98, 102, 99, 103, 102, 98, 102], (0, 0)),
        ([80, 98, 102, 98, 102, 120, 130], (1, 0)),
        ([40, 160], (1, 0)),
        ([80, 80, 120, 120, 80, 80], (1, 1)),
    ],
)
def test_crossings_have_hysteresis(xs, expected):
    got = measure(walkers([(x, 50) for x in xs]), "fruit", regions=GATE).tables
    assert got["lines"].select("forward", "backward").row(0) == expected
    assert len(got["crossings"]) == sum(expected)


def test_passing_beyond_the_end_of_a_line_or_without_an_identity_is_no_crossing():
    beyond = walkers(line((60, 260), (20, 0), 5))
    nameless = Detections.from_xywh(
        [1, 1, 2, 2], [(x, 50, 9, 9) for x in (60, 140) * 2], tracks=[-1] * 4
    )
    for table in (beyond, nameless):
        assert measure(table, "fruit", regions=GATE).tables["lines"].rows() == [("gate", 0, 0, 0)]


def test_the_count_interval_holds_the_true_count_in_most_runs():
    held = []
    for seed in range(20):
        scene = fruit_row(fruit=25, fps=3, seed=seed)
        row = measure(phenomot.track(scene.detections), "fruit").sequence.row(0, named=True)
        assert row["count_low"] <= row["count"] <= row["count_high"] < row["count_low"] + 13
        held.append(row["count_low"] <= scene.truth.track_count <= row["count_high"])
    assert np.mean(held) >= 0.75


def test_tracks_without_confidences_get_no_interval():
    assert measure(walkers([(5, 5)]), "fruit").sequence["count_low"][0] is None


def test_a_few_hand_counts_correct_the_other_rows():
    rng, held = np.random.default_rng(0), []
    for _ in range(200):
        true = rng.integers(60, 140, 10)
        hand = [*true[:4].tolist(), *[None] * 6]
        got = correct_counts(pl.DataFrame({"count": rng.binomial(true, 0.7), "hand_count": hand}))
        held += list(
            ((got["corrected_count_low"] <= true) & (got["corrected_count_high"] >= true))[4:]
        )
    assert np.mean(held) == pytest.approx(0.9, abs=0.04)
    one = correct_counts(pl.DataFrame({"count": [40, 20], "hand_count": [50, None]}))
    assert one.select("corrected_count", "corrected_count_low").row(1) == (25, None)


def test_fruit_is_counted_by_class_and_flowers_can_be_left_out():
    scene = fruit_row(fruit=30, fps=3, seed=1)
    kinds = np.where(scene.origins % 3 == 0, "Flower", "fruit")
    found = scene.detections
    tracks = phenomot.track(found.with_rows(found.rows.with_columns(pl.Series("class", kinds))))
    true = scene.truth.rows["track"].unique()
    flowers = (true % 3 == 0).sum()
    chosen = measure(tracks, "fruit", classes="FRUIT")
    classes = chosen.tables["classes"]
    assert classes["class", "counted"].rows() == [("Flower", False), ("fruit", True)]
    assert (classes["count_low"] <= pl.Series([flowers, len(true) - flowers])).all()
    assert (classes["count_high"] >= pl.Series([flowers, len(true) - flowers])).all()
    interval = "count", "count_low", "count_high"
    assert chosen.sequence[interval].row(0) == classes[interval].row(1)
    assert chosen.timeline["cumulative_count"][-1] == chosen.objects["counted"].sum() < 25
    assert measure(tracks, "fruit").sequence["count"][0] == classes["count"].sum()


def test_close_votes_widen_the_intervals_of_classes_but_not_of_their_sum():
    table = walkers(*([(50 * i, 50)] * 5 for i in range(8)))
    votes = pl.Series("class", ["red", "red", "red", "green", "green"] * 8)
    traits = measure(table.with_rows(table.rows.with_columns(votes, _realness=1.0)), "fruit")
    assert traits.tables["classes"]["count_low"][0] < 6
    assert traits.sequence["count_low", "count_high"].row(0) == (8, 8)


def test_a_class_that_is_chosen_but_absent_is_named_and_crosses_no_line():
    table = walkers(line((60, 50), (20, 0), 5))
    with pytest.raises(InputError, match="no classes"):
        measure(table, "fruit", classes=["red"])
    table = table.with_rows(table.rows.with_columns(pl.lit("green").alias("class")))
    with pytest.warns(PhenomotWarning, match="class red, so its count is 0.* against green"):
        traits = measure(table, "fruit", classes=["red"], regions=GATE)
    assert traits.sequence["count"][0] == traits.tables["lines"]["forward"][0] == 0
