from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phenomot.data import masks
from phenomot.errors import InputError
from phenomot.simulate import Detector, fruit_row, larvae_tray, rosette

SMALL = {
    "leaves": partial(rosette, frames=12, pot_size=160),
    "fruit": partial(fruit_row, fruit=6, fps=4, size=(320, 240)),
    "animals": partial(larvae_tray, animals=5, frames=12),
}
each_scene = pytest.mark.parametrize("make", SMALL.values(), ids=SMALL)


@each_scene
def test_a_seed_gives_one_scene(make):
    first, again, other = make(seed=1), make(seed=1), make(seed=2)
    assert first.detections.rows.equals(again.detections.rows)
    assert np.array_equal(first.draw(3), again.draw(3))
    assert not first.truth.rows.equals(other.truth.rows)


@each_scene
def test_a_perfect_detector_gives_the_truth_without_its_answers(make):
    scene = make(detector=Detector.perfect())
    found = scene.detections
    assert found.track_count == 0
    assert not [name for name in found.rows.columns if name.startswith("_")]
    order = np.lexsort((scene.origins, found.frames))
    assert np.array_equal(found.boxes[order], scene.truth.boxes)
    assert scene.truth.rows.equals(make().truth.rows)


@each_scene
def test_masks_lie_on_what_is_drawn(make):
    scene = make(masks=True)
    index = len(scene) // 2
    picture = scene.draw(index)
    assert picture.shape == (*scene.size[::-1], 3) and picture.dtype == np.uint8
    here = scene.truth.filter(scene.truth.frames == scene.truth.clock.frames[index])
    cover = sum(masks.decode(mask).astype(int) for mask in here.rows["mask"])
    assert cover.max() == 1
    assert np.array_equal(masks.boxes(here.rows["mask"].to_list()), here.boxes)
    red, green, _ = picture.astype(float).transpose(2, 0, 1)
    sign = green - red if scene.subject == "leaves" else red
    assert sign[cover == 1].mean() > sign[cover == 0].mean() + 40


@each_scene
@settings(max_examples=8)
@given(seed=st.integers(0, 1000), noise=st.floats(0, 0.5), with_masks=st.booleans())
def test_detections_are_usable_and_inside_the_frame(make, seed, noise, with_masks):
    scene = make(seed=seed, masks=with_masks, detector=Detector(noise=noise, false=0.5))
    boxes = scene.detections.boxes
    assert scene.detections.usable.all()
    assert (boxes[:, :2] >= 0).all()
    assert (boxes[:, :2] + boxes[:, 2:] <= np.add(scene.size, 1e-9)).all()


def test_the_detector_errs_as_often_as_it_is_told_to():
    detector = Detector(miss=0.1, burst=5, overlap=0, false=0.05)
    scene = larvae_tray(animals=50, frames=1000, detector=detector)
    real = scene.origins >= 0
    assert real.sum() / len(scene.truth) == pytest.approx(0.9, abs=0.01)
    assert (~real).sum() / len(scene.truth) == pytest.approx(0.05, abs=0.01)
    assert scene.detections.scores[real].mean() > scene.detections.scores[~real].mean() + 0.3
    gaps = np.diff(scene.detections.frames[real][np.argsort(scene.origins[real], stable=True)]) - 1
    assert gaps[gaps > 0].mean() == pytest.approx(5, rel=0.15)


def test_leaves_follow_their_known_curves():
    scene = rosette(pot_size=480)
    rows = scene.truth.rows.filter(pl.col("_visible") == 1).join(scene.known, "track")
    late = pl.col("time") / 86400 - pl.col("midpoint_day")
    true = rows.select(pl.col("final_area_mm2") / (1 + (-pl.col("rate_per_day") * late).exp()))
    drawn = masks.areas(rows["mask"].to_list()) * scene.truth.facts.mm_per_pixel**2
    assert drawn == pytest.approx(true.to_series().to_numpy(), rel=0.04)
    assert scene.known["emergence_frame"].is_null().to_list() == [True] * 2 + [False] * 8
    assert scene.truth.rows["_visible"].min() < 0.8


def test_turning_a_pot_leaves_the_tray_still():
    still, turned = rosette(frames=9, plants=2), rosette(frames=9, plants=2, turned=1)
    assert np.array_equal(still.draw(8)[:30, :30], turned.draw(8)[:30, :30])
    oldest = (pl.col("track") == 1) & (pl.col("frame") == 9)
    before, after = (
        complex(*(s.truth.filter(oldest).centres[0] - s.pots[0, :2])) for s in (still, turned)
    )
    assert abs(np.angle(after / before / np.exp(1j * turned.turns[8, 0]))) < 0.1


def test_fruit_moves_as_depth_and_odometry_say():
    scene = fruit_row(fruit=8, with_depth=True, masks=True, reverse=True, next_row=8)
    whole = scene.truth.filter(pl.col("_visible") == 1)
    travelled = scene.odometry[whole.frames - 1, 0]
    depth = whole.rows["depth"].to_numpy()
    position = travelled + (whole.centres[:, 0] - scene.camera[0, 2]) * depth / scene.camera[0, 0]
    assert position == pytest.approx(scene.known["position_m"][whole.tracks - 1], abs=0.006)
    assert (np.diff(scene.odometry[:, 0]) < 0).any()
    assert scene.depth(whole.frames[0] - 1)[masks.decode(whole.rows["mask"][0])] == pytest.approx(
        depth[0]
    )
    behind = scene.detections.rows["depth"].to_numpy() > 1.5
    assert behind.any() and (scene.origins[behind] == -1).all()


def test_larvae_move_only_in_their_active_bouts():
    scene = larvae_tray(animals=20, frames=400)
    steps = np.linalg.norm(np.diff(scene.poses[..., :2], axis=0), axis=2)
    assert not steps[~scene.active[1:]].any()
    assert (steps[scene.active[1:]] > 0).mean() > 0.99
    centres = scene.truth.centres.reshape(400, 20, 2)
    walked = np.linalg.norm(np.diff(centres, axis=0), axis=2).sum() * 0.4
    assert walked == pytest.approx(scene.known["path_length_mm"].sum(), rel=0.02)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: rosette(frames=0), "frames must be above zero"),
        (lambda: fruit_row(speed=-1), "speed must be above zero"),
        (lambda: larvae_tray(size=(50, 50)), "room inside"),
        (lambda: Detector(miss=1), "below 1"),
    ],
)
def test_impossible_settings_are_named(call, words):
    with pytest.raises(InputError, match=words):
        call()
