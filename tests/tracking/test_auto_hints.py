"""What pixels, sensors, regions and a reviewer tell the tracker."""

import numpy as np
import polars as pl
import pytest

from phenomot.data import Hints
from phenomot.metrics import evaluate
from phenomot.simulate import Detector, larvae_tray
from phenomot.tracking import auto
from tests.tracking.scenes import identities, one_each, scene

WALKER = [(f, 3 * f, 50) for f in range(20)]
BESIDE = [(f, 3 * f, 150) for f in range(20)]


def test_joined_rows_follow_each_other_and_the_rest_is_solved_around_them():
    ids = auto.track(scene(WALKER, BESIDE), hints=Hints(joined=np.array([[9, 30]]))).tracks
    assert ids[0] == ids[9] == ids[30] == ids[39]
    assert ids[10] == ids[19] != ids[0]


@pytest.mark.parametrize("pair", [(9, 10), (2, 17)])
def test_parted_rows_never_share_a_track(pair):
    ids = auto.track(scene(WALKER, BESIDE), hints=Hints(parted=np.array([pair]))).tracks
    assert ids[pair[0]] != ids[pair[1]]
    assert len(set(ids[20:40])) == 1


def test_links_from_pixels_are_taken_unless_a_reviewer_says_otherwise():
    detections, likely = scene(WALKER, BESIDE), np.array([[9, 30]])
    ids = auto.track(detections, hints=Hints(likely=likely)).tracks
    assert ids[9] == ids[30]
    assert one_each(auto.track(detections, hints=Hints(likely=likely, parted=likely)))
    assert one_each(auto.track(detections, hints=Hints(likely=likely, joined=np.array([[9, 10]]))))


def test_a_rejected_row_stays_out_and_a_kept_one_stays_in():
    stray = [(10, 400, 400)]
    detections = scene(WALKER, BESIDE, stray, scores=[0.9] * 40 + [0.1])
    assert auto.track(detections).tracks[40] == -1
    rejected = np.where(np.arange(41) == 5, "a shadow", None)
    tracks = auto.track(detections, hints=Hints(rejected=rejected, kept=np.arange(41) == 40))
    assert tracks.rows["reason"][5] == "a shadow"
    assert tracks.tracks[40] > 0
    assert tracks.tracks[4] == tracks.tracks[6]


def test_no_link_joins_two_pots():
    tracks = auto.track(scene(WALKER[:10], WALKER[10:]), hints=Hints(group=np.arange(20) // 10))
    assert one_each(tracks)


@pytest.mark.parametrize("population", [None, 2])
def test_an_animal_that_left_by_an_exit_is_not_the_one_that_comes_out(population):
    detections = scene([(f, 50, 50) for f in range(1, 11)], [(f, 50, 50) for f in range(40, 50)])
    assert auto.track(detections).track_count == 1
    assert one_each(
        auto.track(detections, hints=Hints(exits=np.ones(20, bool)), population=population)
    )


def test_nothing_outruns_the_top_speed():
    detections = scene(WALKER[:10], [(f, x + 12, y) for f, x, y in WALKER[10:]])
    assert auto.track(detections).track_count == 1
    assert one_each(auto.track(detections, hints=Hints(top_speed=5)))


def test_a_head_count_forces_no_link_beyond_the_top_speed_or_through_an_exit():
    jumper = scene([(f, 50, 50) for f in range(50)], [(f, 150, 50) for f in range(50, 120)])
    seen = auto.track(jumper, hints=Hints(top_speed=10), population=1).tracked().rows
    seen = seen.filter(status="observed")
    assert seen["frame"].to_list() == [*range(50), *range(59, 120)]
    leaver = scene([(f, 50, 50) for f in range(20)], [(f, 50, 50) for f in range(40, 50)])
    tracks = auto.track(leaver, hints=Hints(exits=np.ones(30, bool)), population=1)
    assert identities(tracks) == [{1}, {None}]


def test_odometry_keeps_near_and_far_fruit_apart():
    near, far = (
        [(f, start - step * f, 50) for f in range(6)] for start, step in ((300, 36), (255, 18))
    )
    shift = np.repeat([[-36.0, 0], [-18.0, 0]], 6, axis=0)
    assert one_each(auto.track(scene(near, far, size=8), hints=Hints(shift=shift)))


def test_a_turn_seen_in_the_pixels_settles_what_boxes_cannot():
    # Four equal leaves at right angles look the same after a quarter turn.
    spokes = 80 * 1j ** np.arange(4)
    places = [[200 + 200j + spoke * (1j if f >= 4 else 1) for f in range(8)] for spoke in spokes]
    places += np.random.default_rng(0).normal(0, 3, (4, 8, 2)) @ [1, 1j]
    detections = scene(
        *([(f, z.real - 20, z.imag - 20) for f, z in enumerate(p)] for p in places), size=40
    )
    camera = np.full((8, 1, 2, 3), np.nan)
    camera[4, 0] = [[0, -1, 400], [1, 0, 0]]
    assert all(len(ids) == 2 for ids in identities(auto.track(detections)))
    assert one_each(auto.track(detections, hints=Hints(camera=camera)))


@pytest.fixture(scope="module")
def crowd():
    return larvae_tray(animals=25, frames=200, fps=0.5, seed=2)


def with_looks(tray, signal):
    rng = np.random.default_rng(0)
    looks = signal * rng.normal(size=(99, 16))[tray.origins] + rng.normal(
        size=(len(tray.origins), 16)
    )
    embeddings = pl.Series("_embedding", looks.astype(np.float32))
    return tray.detections.with_rows(tray.detections.rows.with_columns(embeddings))


def test_telling_looks_are_used_and_mend_swaps(crowd):
    plain, seen = auto.track(crowd.detections), auto.track(with_looks(crowd, 2))
    assert "appearance" in seen.found["cues"]
    assert evaluate(crowd.truth, seen)["AssA"] > evaluate(crowd.truth, plain)["AssA"] + 3


def test_useless_looks_change_nothing(crowd):
    blind = auto.track(with_looks(crowd, 0))
    assert "appearance" not in blind.found["cues"]
    assert np.array_equal(blind.tracks, auto.track(crowd.detections).tracks)


def test_masks_earn_a_weight_where_boxes_overlap():
    tray = larvae_tray(animals=40, frames=60, masks=True, detector=Detector.perfect())
    assert "mask overlap" in auto.track(tray.detections).found["cues"]
