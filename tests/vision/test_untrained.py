import cv2
import numpy as np
import pytest

from phenomot import simulate, vision
from phenomot.data import masks
from phenomot.errors import InputError
from phenomot.tracking import auto
from phenomot.vision.detectors.animals import AnimalDetector
from phenomot.vision.detectors.leaves import LeafDetector
from tests.shared import shared
from tests.vision.frames import photographed, texture, write_photos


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
    assert "green plants" in vision.describe(seen.notes)[0]


@pytest.mark.parametrize("zoom", [0.5, 6])
def test_the_leaf_splitter_sizes_itself(zoom):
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


def test_moving_and_resting_larvae_are_found(tmp_path):
    scene = simulate.larvae_tray(animals=12, frames=30, fps=2, masks=True)
    photographed(scene, tmp_path)
    seen = vision.detect(tmp_path, cues=False)
    assert seen.notes["subject"] == "animals"
    assert min(matched(seen.found, scene.truth)) > 0.95


def tank(bodies, floor=200, shade=40):
    pixels = np.full((200, 300, 3), floor, np.uint8)
    for x, y, angle in bodies:
        cv2.ellipse(pixels, (int(x), int(y)), (18, 5), angle, 0, 360, [shade] * 3, -1)
    return pixels


@pytest.mark.parametrize(("floor", "shade"), [(200, 40), (30, 180)])
@pytest.mark.parametrize(
    "bodies",
    [
        [(100, 100, 0), (134, 100, 0)],
        [(100, 100, 0), (104, 110, 0)],
        [(100, 100, 30), (100, 100, 120)],
        [(100, 100, 0), (120, 110, 90), (140, 120, 0)],
    ],
    ids=["nose to tail", "side by side", "crossing", "three"],
)
def test_touching_animals_are_split(bodies, floor, shade):
    random = np.random.default_rng(0)
    samples = [tank(random.uniform(20, (280, 180, 180), (3, 3)), floor, shade) for _ in range(12)]
    found = AnimalDetector.fit(samples)(tank(bodies, floor, shade))
    true = [masks.encode(tank([body])[..., 0] < 100) for body in bodies]
    assert len(found) == len(bodies)
    assert masks.overlaps(true, found.masks).max(1).min() > 0.65


def noise():
    return np.random.default_rng(0).integers(0, 256, (8, 120, 160, 3), np.uint8)


def panning():
    wall = texture(600, 200)
    return [wall[:, x : x + 300] for x in range(0, 160, 20)]


def fruit_row():
    scene = simulate.fruit_row(fruit=6, size=(480, 270))
    return map(scene.draw, range(0, len(scene), 2))


@pytest.mark.parametrize("pictures", [noise, panning, fruit_row, lambda: [tank([])] * 5])
def test_frames_that_suit_neither_detector_are_refused(tmp_path, pictures):
    with pytest.raises(InputError, match=r"Not plants: .*Not animals .*phenomot train"):
        vision.detect(write_photos(tmp_path, pictures()))


def test_zebrafish_gives_fourteen_identities_unprompted():
    seen = vision.detect(shared("data/zebrafish/zebrafish.mp4"))
    assert auto.track(seen.found, hints=seen.hints).track_count == 14


def test_moving_clutter_is_refused():
    random = np.random.default_rng(0)
    samples = [tank([]) for _ in range(10)]
    for pixels in samples:
        for x, y, radius in random.uniform((0, 0, 0.5), (300, 200, 3), (12, 3)):
            cv2.circle(pixels, (int(x), int(y)), int(np.exp(radius)), (40, 40, 40), -1)
    with pytest.raises(InputError, match="no usual size"):
        AnimalDetector.fit(samples)


def test_one_patterned_animal_on_a_plain_floor_is_no_moving_camera():
    samples = [np.full((300, 400, 3), 230, np.uint8) for _ in range(12)]
    for step, pixels in enumerate(samples):
        pixels[100:160, 10 + 25 * step : 70 + 25 * step] = texture(60, 60) // 3
    assert AnimalDetector.fit(samples)(samples[4]).boxes[0] == pytest.approx(
        [110, 100, 60, 60], abs=2
    )


@pytest.mark.parametrize("covered", [np.s_[:], np.s_[:200, :200]], ids=["light off", "a hand"])
def test_a_few_disturbed_frames_do_not_set_the_size_of_an_animal(covered):
    scene = simulate.larvae_tray(animals=12, frames=24, fps=2)
    samples = [scene.draw(i).copy() for i in range(24)]
    usual = AnimalDetector.fit(samples).body.area
    for sample in samples[:2]:
        sample[covered] = 0
    assert AnimalDetector.fit(samples).body.area == pytest.approx(usual, rel=0.1)
