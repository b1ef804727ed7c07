"""Animals with no help. Each scene is learned once, which takes some seconds."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import phenomot
from phenomot import simulate, vision
from phenomot.data import masks
from phenomot.errors import InputError, PhenomotWarning
from phenomot.media import open_frames
from phenomot.tracking import auto
from phenomot.vision.self_training import learning
from phenomot.vision.self_training.detector import SceneDetector
from phenomot.vision.self_training.footage import Footage
from phenomot.vision.self_training.model import Model
from phenomot.vision.self_training.seeds import find_seeds
from tests.shared import shared
from tests.vision.footage import body, misses, noisy, plate, tank, untrained
from tests.vision.frames import photographed, texture, write_photos


def footage_of(folder, pictures):
    with open_frames(write_photos(folder, pictures)) as frames:
        return Footage.of(frames)


def learned_from(folder, pictures):
    footage = footage_of(folder, pictures)
    return learning.learn(footage, find_seeds(footage, [], [], True), "animal")


def centres(found):
    return found.boxes[:, :2] + found.boxes[:, 2:] / 2


def shifted(pixels, x, y=0):
    affine = np.array([[1.0, 0, x], [0, 1, y]])
    return cv2.warpAffine(pixels, affine, pixels.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def test_larvae_that_crawl_rest_and_touch_are_outlined(tmp_path):
    scene = simulate.larvae_tray(animals=12, frames=30, fps=2, masks=True)
    photographed(scene, tmp_path)
    result = vision.detect(tmp_path, cues=False)
    hits = 0
    for frame in scene.truth.clock.frames:
        own, true = (t.filter(t.frames == frame).rows["mask"] for t in (result.found, scene.truth))
        hits += np.count_nonzero(masks.overlaps(own.to_list(), true.to_list()) > 0.5)
    assert result.notes["subject"] == "animals"
    assert hits > 0.95 * max(len(scene.truth), len(result.found))


@pytest.fixture(scope="module", params=[(200, 40), (30, 180)], ids=["dark", "pale"])
def tank_detector(request, tmp_path_factory):
    rng = np.random.default_rng(0)
    samples = [tank(rng.uniform(20, (280, 180, 180), (3, 3)), *request.param) for _ in range(12)]
    return learned_from(tmp_path_factory.mktemp("tank"), samples), request.param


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
def test_touching_animals_are_split(tank_detector, bodies):
    detector, shades = tank_detector
    found = detector(tank(bodies, *shades))
    true = [masks.encode(tank([one])[..., 0] < 120) for one in bodies]
    assert len(found) == len(bodies)
    assert masks.overlaps(true, found.masks).max(1).min() > 0.5


def test_solitary_animals_skip_the_network_and_get_its_outlines(tank_detector, monkeypatch):
    detector, shades = tank_detector
    pixels = tank([(60, 60, 20), (200, 120, 100)], *shades)
    by_network = replace(detector, solitary=None)(pixels)
    monkeypatch.setattr(Model, "find", None)
    found = SceneDetector.from_bytes(detector.to_bytes())(pixels)
    assert len(found) == 2 and masks.overlaps(found.masks, by_network.masks).max(1).min() > 0.85


def test_the_graph_computes_what_was_trained():
    model, rng = untrained().model, np.random.default_rng(0)
    pixels = rng.integers(0, 255, (96, 96, 3), np.uint8)
    trained = model.head.forward(model.features(pixels, pixels[..., 0].copy()))[0]
    run = model.features(pixels, pixels[..., 0].copy(), model._session)
    # In training a row runs on into the next, so the sides differ.
    assert run[:, 7:-7] == pytest.approx(trained.reshape(run.shape)[:, 7:-7], abs=1e-3)


def test_a_hand_in_view_is_not_looked_at(tank_detector):
    detector, (floor, shade) = tank_detector
    pixels = tank([(250, 50, 0)], floor, shade)
    assert len(detector(pixels)) == 1
    pixels[20:180, :140] = shade
    assert detector(pixels) is None


def test_a_sleeper_is_found_and_debris_shadows_tails_and_reflections_are_not(tmp_path):
    rng, pictures, truth = np.random.default_rng(1), [], []
    for _ in range(24):
        pixels = tank([])
        pixels[:8] = 45  # a wall of the animals' own colour
        cv2.putText(pixels, "B7", (240, 190), 0, 1, (40, 40, 40), 2)
        body(pixels, 150, 180, 0, 130)  # an empty case: an animal's shape, but pale
        body(pixels, 100, 180, 0, 40, (4, 4))
        walkers = np.column_stack([rng.uniform((30, 105), (60, 135)), rng.uniform(30, 120, 2)])
        for x, y in walkers:
            body(pixels, x + 5, y + 6, 20, 165)
            body(pixels, 330 - x, y, 160, 160)
            cv2.line(pixels, (int(x), int(y)), (int(x) + 38, int(y) + 20), (40, 40, 40), 1)
            body(pixels, x, y, 20)
        pictures.append(noisy(body(pixels, 40, 175, 70), rng))
        truth.append([*walkers, (40, 175)])
    detector = learned_from(tmp_path, pictures)
    for pixels, true in zip(pictures[::3], truth[::3], strict=True):
        assert misses(centres(detector(pixels)), true, 5) == (0, 0)


@pytest.fixture(scope="module")
def wells(tmp_path_factory):
    """A plate that is dimmed, goes black for a third of the time, and is then bumped."""
    folder = tmp_path_factory.mktemp("wells")
    pictures, points = plate()
    pictures[20:] = [(0.7 * pixels).astype(np.uint8) for pixels in pictures[20:]]
    pictures[33:66] = [np.zeros_like(pictures[0])] * 33
    pictures[80:] = [shifted(pixels, 8) for pixels in pictures[80:]]
    points[80:, :, 0] += 8
    summary = phenomot.run(write_photos(folder / "plate", pictures), folder / "out")
    return summary, points


def test_wells_keep_their_animals_through_dimming_darkness_and_a_bump(wells):
    summary, points = wells
    tracks = summary.results[0].tracks().tracked()
    assert tracks.track_count == 12
    for frame in tracks.clock.frames:
        assert misses(tracks.centres[tracks.frames == frame], points[frame - 1]) == (0, 0)


def test_black_frames_are_not_looked_at_rather_than_empty(wells):
    summary, _ = wells
    assert summary.results[0].tracks().clock.frames.tolist() == [*range(1, 34), *range(67, 101)]
    assert "not looked at" in " ".join(summary.outcomes[0].warnings)
    assert "not looked at: 33" in " ".join(summary.outcomes[0].lines)


def bumped_halfway(pictures, points):
    pictures[50:] = [shifted(pixels, 8) for pixels in pictures[50:]]
    points[50:, :, 0] += 8


def half_the_plate_bumped(pictures, points):
    for pixels in pictures[50:]:
        pixels[:, :155] = shifted(pixels[:, :155], 0, 8)
    points[50:, points[0, :, 0] < 155, 1] += 8


def drifting(pictures, points):
    for index, step in enumerate(np.linspace(0, 1, len(pictures))):
        pictures[index] = shifted(pictures[index], 14 * step, -9 * step)
        points[index] += 14 * step, -9 * step


@pytest.mark.parametrize("change", [bumped_halfway, half_the_plate_bumped, drifting])
def test_what_was_learned_serves_another_plate_that_moves(wells, tmp_path, change):
    pictures, points = plate(seed=1)
    change(pictures, points)
    found = phenomot.detect(write_photos(tmp_path, pictures), model=wells[0].results[0].folder)
    for frame, true in enumerate(points, 1):
        assert misses(found.centres[found.frames == frame], true) == (0, 0)


@pytest.mark.parametrize("change", [bumped_halfway, half_the_plate_bumped, drifting])
def test_the_rims_of_a_plate_that_moves_are_no_examples(tmp_path, change):
    pictures, points = plate(seed=2)
    change(pictures, points)
    seeds = find_seeds(footage_of(tmp_path, pictures), [], [], True)
    assert len(seeds.moving) > 200
    assert misses([one.blob.centre for one in seeds.moving], points.reshape(-1, 2))[1] == 0


def test_a_crop_a_span_and_arenas_limit_the_search(wells, tmp_path):
    pictures, points = plate(30, seed=3)
    folder, model = write_photos(tmp_path, pictures), wells[0].results[0].folder
    found = phenomot.detect(folder, model=model, frames="11:", crop=(85, 85, 140, 150))
    assert found.clock.frames.tolist() == list(range(11, 31))
    assert misses(found.centres[found.frames == 20], points[19, [5, 6, 9, 10]]) == (0, 0)
    assert masks.boxes(found.rows["mask"].to_list()) == pytest.approx(found.boxes)
    arena = vision.Arena(((15, 15), (155, 15), (155, 85), (15, 85)))
    found = vision.detect(folder, model, arenas=[arena], cues=False).found
    assert misses(found.centres[found.frames == 20], points[19, :2]) == (0, 0)


def test_without_the_pretrained_network_it_says_so_and_gives_the_same_twice(tmp_path, monkeypatch):
    monkeypatch.setattr(learning, "backbone", lambda: None)
    monkeypatch.setattr(learning, "_STEPS", (100, 20))
    pictures, points = plate(12)
    first, second = (learned_from(tmp_path, pictures) for _ in range(2))
    assert "could not be downloaded" in first.name
    assert first.to_bytes() == second.to_bytes()
    assert misses(centres(first(pictures[5])), points[5]) == (0, 0)


@pytest.mark.parametrize("covered", [np.s_[:], np.s_[:200, :200]], ids=["light off", "a hand"])
def test_a_few_disturbed_frames_do_not_set_the_size_of_an_animal(tmp_path, covered):
    scene = simulate.larvae_tray(animals=12, frames=24, fps=2)
    samples = [scene.draw(i).copy() for i in range(24)]
    usual = find_seeds(footage_of(tmp_path, samples), [], [], True).area
    for sample in samples[:2]:
        sample[covered] = 0
    disturbed = find_seeds(footage_of(tmp_path, samples), [], [], True)
    assert disturbed.area == pytest.approx(usual, rel=0.1)


def test_one_patterned_animal_on_a_plain_floor_is_no_moving_camera(tmp_path):
    samples = [np.full((300, 400, 3), 230, np.uint8) for _ in range(12)]
    for step, pixels in enumerate(samples):
        pixels[100:160, 10 + 25 * step : 70 + 25 * step] = texture(60, 60) // 3
    seeds = find_seeds(footage_of(tmp_path, samples), [], [], True)
    assert len(seeds.moving) == 12
    assert seeds.moving[4].blob.centre == pytest.approx([139.5, 129.5], abs=2)


def noise():
    return np.random.default_rng(0).integers(0, 256, (8, 120, 160, 3), np.uint8)


def panning():
    wall = texture(3000, 200)
    return [wall[:, x : x + 300] for x in range(0, 2700, 150)]


def fruit_row():
    scene = simulate.fruit_row(fruit=6, size=(480, 270))
    return map(scene.draw, range(0, len(scene), 2))


def still():
    return [noisy(tank([(50, 50, 0)]), np.random.default_rng(i)) for i in range(9)]


@pytest.mark.parametrize("pictures", [noise, panning, fruit_row, still])
def test_a_refusal_points_to_clicks_first_and_to_training_last(tmp_path, pictures):
    with pytest.raises(InputError, match=r"cannot be found unaided.*--examples.*phenomot train\.$"):
        vision.detect(write_photos(tmp_path, pictures()))


def test_an_empty_arena_has_no_animals(tmp_path):
    folder = write_photos(tmp_path, still())
    with pytest.warns(PhenomotWarning, match="nothing moves"):
        assert len(phenomot.detect(folder, subject="animals")) == 0
    with pytest.raises(InputError, match="nothing moves"):
        phenomot.detect(folder, subject="animals", population=2)


def test_zebrafish_gives_fourteen_identities_unprompted():
    result = vision.detect(shared("data/zebrafish/zebrafish.mp4"))
    assert auto.track(result.found, hints=result.hints).track_count == 14


def test_a_head_count_finds_the_still_spider_beside_the_one_that_walks():
    video = shared("footage/spiders-courting/clip.mp4")
    with pytest.warns(PhenomotWarning, match="not looked at"):  # someone walks into view
        detections = phenomot.detect(video, detector="animals", population=2)
    tracks = phenomot.track(detections, population=2).tracked()
    assert misses(tracks.centres[tracks.frames == 20], [(383, 343), (579, 80)], 30) == (0, 0)


def test_a_real_mouse_that_sits_for_long_is_one_mouse():
    detections = phenomot.detect(shared("footage/mouse-open-field/clip.mp4"))
    assert phenomot.track(detections).track_count == 1


def test_a_short_pass_along_a_row_is_not_taken_for_a_belt(tmp_path):
    wall = texture(504, 160) // 3
    for x in range(25, 504, 27):
        body(wall, x, 35 + 45 * (x % 3 + x % 2), 0, (215, 50, 40), (12, 10))
    write_photos(tmp_path, [wall[:, left : left + 328] for left in range(0, 176, 16)])
    with pytest.raises(InputError, match="--examples"):
        vision.detect(tmp_path, subject="fruit")


def test_a_large_empty_frame_is_searched_at_half_size_and_outlined_at_its_own(tmp_path):
    def frame(places):
        pixels = np.full((900, 1600, 3), 200, np.uint8)
        for x, y, angle in places:
            cv2.ellipse(pixels, ((x, y), (48, 16), angle), (40, 40, 40), -1, cv2.LINE_AA)
        return pixels

    rng = np.random.default_rng(0)
    samples = [frame(rng.uniform(50, (1550, 850, 180), (4, 3))) for _ in range(8)]
    detector = learned_from(tmp_path, samples)
    assert detector.learned.shrink == 0.5 and detector.learned.model.zoom > 1
    places = [(301, 403, 20), (900, 500, 0), (906, 515, 0)]
    true = [masks.encode(frame([place])[..., 0] < 120) for place in places]
    overlaps = masks.overlaps(detector(frame(places)).masks, true)
    assert len(overlaps) == 3 and overlaps.max(axis=0).min() > 0.7
