"""The presets keep to their authors' settings."""

import pytest

import phenomot
from phenomot.tracking import live

BOX = [0, 0, 40, 40]


@pytest.mark.parametrize("method", ["iou", "dynamic-radius", "dre-delta", "dre-sigma"])
def test_the_pepper_papers_bytetrack_starts_at_half_and_waits_twenty_frames(method):
    def ids_after(empty_frames, score):
        tracker = phenomot.Tracker(method, host="bytetrack")
        first = tracker.update([BOX, [200, 0, 240, 40]], [0.55, 0.45])
        for _ in range(empty_frames):
            tracker.update([])
        return [*first, *tracker.update([BOX], [score])]

    assert ids_after(20, 0.65) == [1, -1, 1]
    assert ids_after(21, 0.65) == [1, -1, -1]
    assert ids_after(1, 0.55) == [1, -1, -1]  # too low to revive a lost track


@pytest.mark.parametrize("method", ["deepsort", "strongsort"])
def test_the_deep_trackers_suppress_overlapping_boxes_first(method):
    tracker = phenomot.Tracker(method, min_hits=1)
    boxes = [[4, 0, 44, 40], BOX, [20, 0, 60, 40]]
    ids = tracker.update(boxes, [0.8, 0.9, 0.7], embeddings=[[1, 0], [1, 0], [0, 1]])
    assert ids.tolist() == [-1, 1, 2]


def test_ocsort_has_the_pepper_papers_settings():
    wanted = {"high_score": 0.7, "max_age": 20, "min_hits": 1, "span": 1, "use_byte": True}
    assert wanted.items() <= live.defaults("ocsort").items()


def test_wormsort_starts_tracks_from_both_first_frames_and_matches_from_the_third():
    tracker = phenomot.Tracker("wormsort", feature_stage=False)
    assert [tracker.update([BOX])[0] for _ in range(2)] == [-1, -1]
    assert "2 tracks kept" in repr(tracker)
    assert [tracker.update([BOX])[0] for _ in range(2)] == [1, 1]


@pytest.mark.parametrize(("shift", "identity"), [(9, 1), (11, 2)])
def test_the_leaf_papers_iou_accepts_a_cost_up_to_four_tenths(shift, identity):
    tracker = phenomot.Tracker("leaf-iou")
    tracker.update([BOX])
    assert tracker.update([[shift, 0, 40 + shift, 40]]).tolist() == [identity]
