"""Small scenes on which other trackers have been reported to fail."""

import numpy as np
import polars as pl
import pytest

from phenomot.data import Clock, Detections, Facts, masks
from phenomot.tracking import auto
from tests.tracking.scenes import one_each, scene


def test_an_animal_hidden_for_forty_frames_keeps_its_identity_in_a_closed_scene():
    seen = [f for f in range(1, 61) if not 10 <= f <= 50]
    detections = scene(
        [(f, 100 + f, 100) for f in range(1, 61)], [(f, 300, 50 + 3 * f) for f in seen]
    )
    assert one_each(auto.track(detections, population=2))


def test_a_follower_is_not_taken_for_the_leader():
    leader = [(f, 4 * f, 100 + 30 * np.sin(f / 9)) for f in range(1, 80)]
    assert one_each(auto.track(scene(leader, [(f + 10, x, y) for f, x, y in leader])))


def test_two_equal_boxes_cross_without_a_swap():
    down, up = ([(f, 5 * f, 100 + way * 5 * (f - 20)) for f in range(41)] for way in (1, -1))
    tracks = auto.track(scene(down, up))
    ends = tracks.rows.filter(pl.col("frame") != 20)
    assert one_each(tracks.with_rows(ends))


@pytest.mark.parametrize("population", [None, 1])
def test_a_still_box_is_the_same_after_a_long_absence(population):
    detections = scene([(f, 50, 50) for f in (*range(1, 6), *range(100, 106))])
    assert one_each(auto.track(detections, population=population))


def test_a_box_that_never_overlaps_its_last_place_is_followed():
    tracks = auto.track(scene([(f, 25 * f, 40) for f in range(1, 7)], size=10))
    assert one_each(tracks)
    assert len(tracks) == 6


def test_twenty_identical_blobs_need_no_appearance():
    rng = np.random.default_rng(0)
    walks = rng.normal(0, 2, (20, 30, 2)).cumsum(axis=1)
    starts = [(80 * (k % 5), 80 * (k // 5)) for k in range(20)]
    paths = [
        [(f, *(walk[f] + at)) for f in range(30)] for walk, at in zip(walks, starts, strict=True)
    ]
    assert one_each(auto.track(scene(*paths)))


def test_rows_come_back_untouched_with_their_masks_and_classes():
    mask = masks.encode(np.ones((20, 20), bool), (5, 5), (64, 64))
    classes = ["green", "green", "red", "green"]
    detections = scene([(f, 5, 5) for f in range(4)], masks=[mask] * 4, classes=classes)
    tracks = auto.track(detections)
    same = [name for name in detections.rows.columns if name not in ("track", "status")]
    assert tracks.rows.select(same).equals(detections.rows.select(same))
    assert tracks.rows["track"].to_list() == [1, 1, 1, 1]


def test_many_weak_boxes_in_one_frame_are_all_accounted_for():
    detections = scene(
        *([(1, 30 * (k % 25), 30 * (k // 25))] for k in range(500)), scores=[0.2] * 500
    )
    tracks = auto.track(detections)
    assert (len(tracks), tracks.track_count) == (500, 500)


def test_a_missed_frame_is_filled_and_marked():
    tracks = auto.track(scene([(1, 10, 10), (3, 14, 10)]))
    assert tracks.rows.select("frame", "track", "x", "status").sort("frame").rows() == [
        (1, 1, 10, "observed"),
        (2, 1, pytest.approx(12, abs=0.5), "filled"),
        (3, 1, 14, "observed"),
    ]


def test_a_track_starts_on_the_day_it_is_first_seen():
    old = [(f, 100, 100) for f in range(1, 9)]
    tracks = auto.track(scene(old, [(f, 160, 100) for f in range(3, 9)]))
    assert one_each(tracks)


FRUIT = [(0, 50), (70, 120), (190, 70), (235, 160), (380, 100)]


def passing(camera, view=400):
    paths = [
        [(f, 300 + x - at, y) for f, at in enumerate(camera) if 0 <= 300 + x - at <= view - 20]
        for x, y in FRUIT
    ]
    return scene(*paths, clock=Clock(np.arange(len(camera))), facts=Facts(size=(view, 200)))


def test_fruit_that_shift_three_sizes_a_frame_are_counted_once():
    tracks = auto.track(passing(60 * np.arange(10)))
    assert one_each(tracks)
    assert "camera moves" in auto.describe(tracks.found)[0]


def test_a_second_look_at_the_same_fruit_does_not_count_them_again():
    out = 20 * np.arange(28)
    assert one_each(auto.track(passing(np.concatenate([out, out[::-1]]))))


def test_a_frame_in_which_nothing_is_seen_does_not_lose_the_camera():
    detections = passing(30 * np.arange(18))
    assert one_each(auto.track(detections.filter(pl.col("frame") != 8)))


def test_two_frames_are_enough():
    assert one_each(auto.track(scene([(1, 0, 0), (2, 3, 1)], [(1, 90, 0), (2, 88, 4)])))


def test_an_empty_table_gives_empty_tracks():
    tracks = auto.track(Detections.from_xywh([], []))
    assert len(tracks) == 0
    assert auto.describe(tracks.found) == ["There was nothing to track."]


def test_broken_boxes_are_set_aside_with_their_line():
    boxes = [[300, 480, 50, 0], [np.nan, 1, 5, 5], [10, 10, 20, 20]]
    detections = Detections.from_xywh([1, 1, 1], boxes)
    tracks = auto.track(
        detections.with_rows(detections.rows.with_columns(_line=pl.Series([4, 5, 6])))
    )
    assert tracks.rows.select("track", "status", "reason").rows() == [
        (None, "rejected", "the box has no size (line 4)"),
        (None, "rejected", "a coordinate is not a number (line 5)"),
        (1, "observed", None),
    ]


def test_a_faint_object_that_is_found_in_every_frame_is_kept():
    boxes = np.tile([[50.0 + 150 * k, 50, 30, 30] for k in range(4)], (30, 1))
    rng = np.random.default_rng(0)
    scores = np.tile([0.93, 0.9, 0.85, 0.3], 30) + rng.normal(0, 0.01, 120)
    detections = Detections.from_xywh(
        np.repeat(np.arange(30), 4), boxes + rng.normal(0, 0.5, boxes.shape), scores=scores
    )
    assert auto.track(detections).track_count == 4
