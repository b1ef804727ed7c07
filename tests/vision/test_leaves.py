from itertools import islice

import cv2
import numpy as np
import pytest

import phenomot
from benchmarks.leaves import fluorescence_photos, outline_scores
from phenomot import simulate, vision
from phenomot.data import masks
from phenomot.vision.clicks import BACKGROUND, Click
from phenomot.vision.detectors.leaves import LeafDetector
from tests.shared import shared
from tests.vision.frames import photographed


def matched(found, truth):
    """Return the recall and precision of masks at an overlap of one half."""
    hits = 0
    for frame in truth.clock.frames:
        own, true = (t.rows.filter(t.frames == frame)["mask"].to_list() for t in (found, truth))
        hits += np.count_nonzero(masks.overlaps(own, true) > 0.5)
    return hits / len(truth), hits / len(found)


def test_a_rosette_is_split_into_its_leaves(tmp_path):
    scene = simulate.rosette(frames=10, interval=3 * 86400)
    photographed(scene, tmp_path)
    seen = vision.detect(tmp_path, cues=False)
    assert seen.notes["subject"] == "leaves" and "plant" not in seen.found.rows
    assert min(matched(seen.found, scene.truth)) > 0.8
    assert "leaf segmenter" in vision.describe(seen.notes)[0]


@pytest.mark.parametrize("zoom", [0.5, 6])
def test_the_leaf_segmenter_sizes_itself(zoom):
    pixels = simulate.rosette().draw(20)
    other = cv2.resize(
        pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else 1
    )
    areas = [np.sort(masks.areas(LeafDetector()(one).masks))[-5:] for one in (pixels, other)]
    assert areas[1] / zoom**2 == pytest.approx(areas[0], rel=0.25)


def test_a_tray_splits_into_plants_with_their_own_leaves(tmp_path):
    scene = simulate.rosette(frames=8, interval=4 * 86400, plants=6, pot_size=200)
    photographed(scene, tmp_path)
    seen = vision.detect(tmp_path)
    pot = np.linalg.norm(seen.found.centres[:, None] - scene.pots[:, :2], axis=2).argmin(1)
    assert seen.notes["plants"] == 6
    assert np.array_equal(seen.found.rows["plant"], pot + 1)
    assert np.mean(seen.hints.group == pot + 1) > 0.95


def plant_photo():
    scene = simulate.rosette()
    truth = scene.truth.filter(scene.truth.frames == scene.truth.clock.frames[14])
    return scene.draw(14), truth.rows["mask"].to_list()


def share_found(found, true):
    return np.mean(masks.overlaps(true, found.masks).max(axis=1, initial=0) > 0.5)


@pytest.mark.parametrize("channels", [[1, 1, 1], [1, 2, 0]], ids=["grey", "red"])
def test_leaves_need_not_be_green(channels):
    pixels, true = plant_photo()
    assert share_found(LeafDetector()(pixels[..., channels].copy()), true) > 0.7


def test_a_black_frame_is_not_taken_for_an_empty_pot():
    assert LeafDetector()(np.full((200, 200, 3), 3, np.uint8)) is None


def clicks_on(pixels, leaves, name=None, shift=0):
    boxes = masks.boxes(sorted(leaves, key=lambda mask: -masks.areas([mask])[0])[:3])
    middles = boxes[:, :2] + boxes[:, 2:] / 2 + (shift, 0)
    return [Click(pixels, np.append(middle, [0, 0]), name) for middle in middles]


def test_clicks_on_the_background_remove_what_has_its_colour():
    green, true = plant_photo()
    both, width = np.hstack([green, green[..., [1, 2, 0]]]), green.shape[1]
    assert (LeafDetector()(both).boxes[:, 0] > width).any()
    clicks = clicks_on(both, true) + clicks_on(both, true, BACKGROUND, width)
    found = LeafDetector.taught(clicks)(both)
    assert len(found) >= 0.7 * len(true) and (found.boxes[:, 0] < width).all()


def test_clicks_on_other_things_are_left_to_the_general_learner():
    pixels, true = plant_photo()
    assert LeafDetector.taught([Click(pixels, np.array([5.0, 5, 0, 0]), None)]) is None
    assert LeafDetector.taught(clicks_on(pixels, true, "diseased")) is None


def test_real_leaves_are_outlined_and_counted():
    shared("data/fluorescence-leaves/test")
    dice, miscount = outline_scores(islice(fluorescence_photos(), 0, None, 5))
    assert dice > 78 and miscount < 2


def test_a_covered_cotyledon_does_not_pass_its_identity_on():
    found = phenomot.detect(shared("data/arabidopsis/img11"))
    assert phenomot.track(found, pixels=True).track_count == 14


def test_sure_leaves_are_kept_across_a_gap_that_nothing_links(tmp_path):
    photos = shared("footage/arabidopsis-leaves-fluorescence/photos")
    phenomot.run(photos, tmp_path, subject="leaves", workers=1)
    rows = phenomot.open_results(tmp_path)[0].tracks().rows
    assert rows.filter(rows["score"] >= 0.7)["track"].null_count() == 0 and len(rows) > 15
