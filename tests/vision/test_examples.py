"""Objects from a few clicks."""

import cv2
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phenomot
from phenomot import vision
from phenomot.errors import InputError
from phenomot.vision.self_training import maps
from phenomot.vision.self_training.detector import Learned
from phenomot.vision.self_training.network import Head
from phenomot.vision.self_training.outlines import outline_in_box, outlines
from tests.vision.footage import body, misses, noisy, untrained
from tests.vision.frames import texture, write_photos

COLOURS = {"ripe": (215, 50, 40), "unripe": (225, 205, 60), "background": (235, 130, 170)}


def row(seed, frames=16):
    """Return a pass over 24 things among leaves, and (T, 24, 2) their places, and their kinds."""
    rng = np.random.default_rng(seed)
    wall = (texture(720, 160, seed) * (0.25, 0.45, 0.2) + (20, 50, 20)).astype(np.uint8)
    places = np.column_stack([30 + 28 * np.arange(24), 35 + 45 * (np.arange(24) % 3)])
    places = places + rng.uniform(-8, 8, (24, 2))
    kinds = np.array(list(COLOURS) * 8)[np.r_[0:6, 6 + rng.permutation(18)]]
    for (x, y), kind in zip(places, kinds, strict=True):
        colour = (np.array(COLOURS[kind]) * rng.uniform(0.85, 1.05)).tolist()
        body(wall, x, y, rng.uniform(0, 180), colour, np.array([12, 10]) * rng.uniform(0.9, 1.1))
    lefts = np.arange(frames) * 24
    pictures = [noisy(wall[:, left : left + 320], rng) for left in lefts]
    return pictures, places - np.outer(lefts, [1, 0])[:, None], kinds


@pytest.fixture(scope="module")
def orchard(tmp_path_factory):
    """Two rows, with clicks on the first alone."""
    folder = tmp_path_factory.mktemp("orchard")
    rows = {"east": row(0), "west": row(1)}
    for name, (pictures, _, _) in rows.items():
        write_photos(folder / "rows" / name, pictures)
    _, places, kinds = rows["east"]
    clicks = {"sequence": "East", "file": "0001.png", "class": kinds[:6]}
    pl.DataFrame(clicks | {"cx": places[0, :6, 0], "cy": places[0, :6, 1]}).write_csv(
        folder / "a.csv"
    )
    summary = phenomot.run(
        folder / "rows", folder / "out", examples=folder / "a.csv", subject="fruit", workers=1
    )
    return folder, rows, {result.name: result for result in summary.results}


@pytest.mark.parametrize("name", ["east", "west"])
def test_clicks_with_classes_and_counter_examples_serve_the_whole_experiment(orchard, name):
    _, rows, results = orchard
    tracks, (_, places, kinds) = results[name].tracks().tracked(), rows[name]
    for kind in ("ripe", "unripe"):
        for frame in (1, 8, 16):
            true = places[frame - 1, kinds == kind]
            found = tracks.filter((pl.col("frame") == frame) & (pl.col("class") == kind)).centres
            assert misses(found, true[(true[:, 0] > 10) & (true[:, 0] < 310)], 4)[0] == 0
            assert misses(found, true, 12)[1] == 0
    assert np.median(tracks.boxes[:, 2:]) == pytest.approx(22, abs=3)


def test_what_was_learned_is_a_model_whose_classes_can_be_chosen(orchard):
    folder, _, results = orchard
    model = results["east"].folder / "detector.safetensors"
    found = phenomot.detect(folder / "rows/west", model=model, classes=["ripe"])
    assert set(found.rows["class"]) == {"ripe"}
    with pytest.raises(InputError, match=r"no class 'plum'. Choose from: ripe, unripe"):
        phenomot.detect(folder / "rows/west", model=model, classes="plum")


def test_clicks_that_could_be_on_any_recording_are_refused(orchard, tmp_path):
    (tmp_path / "a.csv").write_text("frame,cx,cy\n1,30,30\n")
    with pytest.raises(InputError, match=r"line 2: .*column sequence, with one of east, west"):
        phenomot.run(orchard[0] / "rows", tmp_path / "out", examples=tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("frame,cx,cy\n", "no example of an object"),
        ("frame,cx,cy,class\n1,5,5,Background\n", "no example of an object"),
        ("frame,cx,cy\n1,5,\n", "line 2: it has no position"),
        ("cx,cy\n5,5\n", "line 2: it names no frame or file"),
        ("frame,x,y,width,height\n1,5,5,0,4\n", "line 2: its box has no size"),
        ("frame,cx,cy\n1,5,5\n99,5,5\n", "line 3: give a frame .* numbered 1 to 16"),
        ("file,cx,cy\nother.png,5,5\n", "'other.png' does not name one photo"),
        ("frame,cx,cy\n1,5,500\n", "outside the 320x160 frame"),
    ],
)
def test_bad_clicks_name_their_line_and_cause(orchard, tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        phenomot.detect(orchard[0] / "rows/east", examples=tmp_path / "a.csv")


def test_a_spreadsheets_file_of_clicks_and_boxes_is_read(tmp_path):
    text = "\ufeffMy clicks\r\nFrame;CX;CY;X;Y;Width;Height\r\n2;10,5;20;;;;\r\n3;;;4;6;10;8\r\n"
    (tmp_path / "a.csv").write_bytes(text.encode())
    rows = vision.read_examples(tmp_path / "a.csv").select("frame", "x", "y", "width", "height")
    assert rows.rows() == [(2, 10.5, 20, 0, 0), (3, 4, 6, 10, 8)]


@pytest.mark.parametrize("size", [4, 12, 40])
def test_a_click_or_a_box_gives_the_outline_at_any_size(size):
    floor = (texture(400, 300) // 4 + 60).astype(np.uint8)
    pixels = body(floor, 200, 150, 30, (220, 180, 170), (1.6 * size, size))
    body(pixels, 200, 150, 30, (200, 90, 90), (size / 3, size / 6))  # a marking under the click
    true = pixels[..., 0] > 170
    box = np.array(cv2.boundingRect(true.astype(np.uint8)), float)
    for blob in outlines([(pixels, np.array([200.0, 150]))])[0], outline_in_box(pixels, box):
        assert blob.of(true).sum() > 0.7 * max(blob.area, true.sum())


def test_a_damaged_or_newer_file_of_a_detector_is_refused():
    stored = untrained().to_bytes()
    with pytest.raises(InputError, match=r"a.safetensors: this is not a detector"):
        Learned.from_bytes(stored[:500], "a.safetensors")
    with pytest.raises(InputError, match="Upgrade phenomot"):
        Learned.from_bytes(stored.replace(b'"format": 1', b'"format": 2'), "a.safetensors")


@given(st.integers(0, 1000), st.integers(0, 4))
def test_backpropagation_gives_the_slope_of_the_outputs(seed, layer):
    rng = np.random.default_rng(seed)
    features = rng.normal(1, 2, (9, 11, 6)).astype(np.float32)
    head = Head.untrained(features.reshape(-1, 6), maps.priors(0), rng)
    outputs, layers = head.forward(features)
    errors = rng.normal(size=outputs.shape).astype(np.float32)
    gradient = head.gradients(features, layers, errors)[0][layer]
    head.weights[layer] += 0.003 * gradient / np.linalg.norm(gradient)
    gain = np.sum((head.forward(features)[0] - outputs) * errors)
    assert gain == pytest.approx(0.003 * np.linalg.norm(gradient), rel=0.05)


def test_a_span_and_a_crop_limit_given_detections_too():
    frames = np.repeat(np.arange(1, 41), 2)
    boxes = np.column_stack([frames + [0, 200] * 40, np.full((80, 3), 20)])
    tracks = phenomot.track(
        phenomot.Detections.from_xywh(frames, boxes), frames=(11, 30), crop="0,0,99,99"
    )
    assert (tracks.track_count, len(tracks), len(tracks.clock)) == (1, 20, 20)
    with pytest.raises(InputError, match="--frames '9:3' is not a span"):
        phenomot.Settings(frames="9:3")
