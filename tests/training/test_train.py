import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from PIL import Image

import phenomot
from phenomot import InputError, PhenomotWarning, media
from phenomot.data import masks
from phenomot.experiment import learning
from phenomot.experiment.learning.label_sets import LabelSet, read_sets, split
from phenomot.vision.models import dense, load_detector
from tests.training.scenes import discs

onnx = pytest.importorskip("onnx")
pytest.importorskip("timm")


def last_photo(plant):
    with media.frames_of(plant) as frames:
        return frames.read(len(frames) - 1)


def test_a_few_seconds_of_training_find_the_held_out_leaves(trained):
    assert (trained["frames"], trained["steps"]) == (7, 120)
    assert trained["held_out"]["geometry"] == "masks"
    assert trained["held_out"]["AP50"] > 50


def test_a_model_runs_without_torch(trained):
    code = (
        "import sys, numpy; from phenomot.vision.models import load_detector;"
        f"found = load_detector({trained['file']!r})(numpy.zeros((5, 9, 3), 'u1'));"
        "sys.exit(len(found) or 'torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_tiles_give_the_objects_of_one_pass(trained, plant, monkeypatch):
    tray = np.tile(last_photo(plant), (1, 5, 1))
    detector = replace(load_detector(trained["file"]), zoom=1.0)
    whole = detector(tray)
    monkeypatch.setattr(dense, "_TILE", 448)
    tiled = detector(tray)
    assert len(tiled) == len(whole) >= 10
    assert masks.overlaps(whole.masks, tiled.masks).max(axis=1).min() > 0.85


def test_the_zoom_tells_a_finer_camera_from_a_wider_view(trained, plant):
    detector, photo = load_detector(trained["file"]), last_photo(plant)
    finer = np.asarray(Image.fromarray(photo).resize((640, 640)))
    assert detector.fitted([finer]).zoom < 0.5 * detector.card.zoom
    assert detector.fitted([np.tile(photo, (3, 3, 1))]).zoom > 0.5 * detector.card.zoom


def test_boxes_teach_classes_and_training_goes_on_from_a_model(trained, tmp_path):
    fruit = discs(tmp_path / "fruit")
    learning.train([fruit], tmp_path, start_from=trained["file"], steps=60, hold_out=0)
    found = load_detector(tmp_path)(last_photo(fruit))
    assert found.masks is None
    assert [found.classes[i] for i in np.argsort(found.boxes[:, 0])] == ["red", "green", "blue"]


def test_the_command_adds_model_labelled_frames(cli, trained, labelled, plant, tmp_path):
    options = "--start-from", trained["file"], "--unlabelled", plant.facts.media, "--steps", 2
    done = cli("train", labelled, "-o", tmp_path / "better", *options)
    assert done.code == 0, done.err
    assert "model-labelled frames" in done.out
    assert "On 1 held-out frame: mask AP" in done.out
    # The held-out photo is among the unlabelled ones, and must not come back through them.
    assert 0 < load_detector(tmp_path / "better").card.training["weak_frames"] < 12


def test_too_few_minutes_still_give_a_model_and_a_warning(labelled, tmp_path):
    with pytest.warns(PhenomotWarning, match="Give more --minutes"):
        record = learning.train(labelled, tmp_path / "m.onnx", minutes=0.001)
    assert record["steps"] == 1


def test_label_writes_what_train_and_the_review_read(cli, trained, plant, tmp_path):
    out = tmp_path / "labels"
    done = cli("label", plant.facts.media, "--model", trained["file"], "--count", 3, "-o", out)
    assert done.code == 0, done.err
    drafts = learning.drafts(out)
    assert len(drafts.clock) == 3
    assert drafts.geometry == "masks"
    (weak,) = read_sets([out])
    assert weak.weak
    video = json.loads((out / "weak/photos/youtube-vis.json").read_text())
    assert (
        len(video["annotations"])
        == phenomot.read(out / "weak/photos/youtube-vis.json").track_count
        > 0
    )
    assert all((out / "weak/photos" / name).exists() for name in video["videos"][0]["file_names"])
    learning.write_labels(drafts, drafts.clock.frames[-2:], out)
    assert sorted((one.weak, len(one.keys) == 2) for one in read_sets([out])) == [
        (False, True),
        (True, False),
    ]


def test_an_appearance_model_gives_128_numbers_to_the_tracker(tmp_path):
    from phenomot.vision.appearance.embedders import load_embedder

    fruit = discs(tmp_path / "fruit")
    record = learning.train_embedder(
        [fruit], file := tmp_path / "looks.onnx", steps=3, hold_out=0.3
    )
    assert record["held_out"] == {"links": 6, "right": 100}
    assert load_embedder(file)(np.zeros((3, 64, 64, 3), np.uint8)).shape == (3, 128)
    with pytest.raises(InputError, match="finds none"):
        load_detector(file)


def test_a_model_of_a_later_format_asks_for_an_upgrade(trained, tmp_path):
    model = onnx.load(trained["file"])
    onnx.helper.set_model_props(model, {"phenomot": '{"format_version": 99}'})
    onnx.save(model, tmp_path / "later.onnx")
    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        load_detector(tmp_path / "later.onnx")


def test_another_file_is_never_overwritten(cli, labelled, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    assert "Name a new file" in cli("train", labelled, "-o", notes).err
    assert notes.read_text() == "mine"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--minutes", "0"], "above zero"),
        (["--device", "abacus"], "Choose from"),
        (["--backbone", "nope"], "no backbone"),
    ],
)
def test_wrong_settings_are_named(cli, labelled, tmp_path, words, message):
    done = cli("train", labelled, "-o", tmp_path / "m.onnx", *words)
    assert done.code == 1
    assert message in done.err
    assert not list(tmp_path.iterdir())


def test_photos_without_labels_point_to_label(cli, plant, tmp_path):
    assert "phenomot label" in cli("train", plant.facts.media, "-o", tmp_path / "m.onnx").err


def test_labels_of_larger_pictures_are_refused(plant):
    moved = plant.with_rows(plant.rows.drop("mask").with_columns(pl.col("x") + 500))
    with pytest.raises(InputError, match="do not fit its 160x160 picture"):
        next(LabelSet.of(moved).frames())


def test_frames_that_nobody_labelled_are_not_taken_as_empty(plant):
    with pytest.warns(PhenomotWarning, match="10 frames have no labels"):
        assert LabelSet.of(plant.filter(pl.col("frame").is_in([5, 9]))).keys.tolist() == [5, 9]


def test_weak_labels_are_never_held_out(plant):
    training, held = split([LabelSet.of(plant, weak=True), LabelSet.of(plant)], 0.5)
    assert [one.weak for one in held] == [False]
    assert not set(held[0].keys) & set(training[1].keys)
