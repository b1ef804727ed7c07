"""Pictures, methods, traits and edits, each as the user reaches it: through `phenomot track`."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image

import phenomot
from phenomot import simulate
from phenomot.corrections import actions
from phenomot.experiment.batch import retrack
from phenomot.experiment.edits.session import Session
from phenomot.experiment.edits.stored import Stored
from tests.experiment.scenes import contents, experiment, save, walkers


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("PHENOMOT_CACHE", str(tmp_path / "weights"))


def photograph(folder, days=8, seed=0):
    scene = simulate.rosette(frames=12, seed=seed, detector=simulate.Detector.perfect())
    folder.mkdir(parents=True, exist_ok=True)
    for day in range(days):
        if not (path := folder / f"2025-05-{day + 1:02}.png").exists():
            Image.fromarray(scene.draw(day)).save(path, compress_level=1)
    return scene


def test_photos_give_leaf_traits_and_tomorrows_is_the_only_one_detected(cli, tmp_path):
    photograph(tmp_path / "plant")
    assert cli("track", tmp_path / "plant", "-o", tmp_path / "out").code == 0
    (result,) = phenomot.open_results(tmp_path / "out")
    assert {"rank", "emergence_date", "hue_deg"} <= set(result.table("objects").columns)
    assert pl.read_csv(result.folder / "frames.csv")["file"][1] == "2025-05-02.png"
    assert "1 unchanged" in cli("track", tmp_path / "plant", "-o", tmp_path / "out").out
    photograph(tmp_path / "plant", days=9)
    assert "Detected in 1 of 9" in cli("track", tmp_path / "plant", "-o", tmp_path / "out").out


def test_photos_give_the_same_results_for_any_number_of_workers(cli, tmp_path):
    for seed in range(3):
        photograph(tmp_path / f"in/plant{seed}", seed=seed)
    for count in (1, 2):
        assert not cli(
            "track", tmp_path / "in", "-o", tmp_path / f"{count}", "--workers", count
        ).code
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


def test_python_finds_what_the_command_does(cli, tmp_path):
    photograph(tmp_path / "plant")
    (result,) = phenomot.run(tmp_path / "plant", tmp_path / "out").results
    tracks = phenomot.track(phenomot.detect(tmp_path / "plant"))
    assert tracks.tracks.tolist() == result.tracks().tracks.tolist()
    assert phenomot.measure(tracks).objects.equals(result.measure().objects)


@pytest.mark.parametrize(
    ("given", "flags", "looks"),
    [
        (".", [], True),
        (".", ["--no-pixels"], False),
        ("det/det.txt", [], False),
        ("det/det.txt", ["--pixels"], True),
        ("det/det.txt", ["--method", "leaftracknet"], True),
    ],
)
def test_pictures_are_used_when_they_are_part_of_the_input(cli, tmp_path, given, flags, looks):
    scene = photograph(tmp_path / "plant/img1", days=12)
    phenomot.write(scene.detections, tmp_path / "plant/det/det.txt")
    assert cli("track", tmp_path / "plant" / given, "-o", tmp_path / "out", *flags).code == 0
    (result,) = phenomot.open_results(tmp_path / "out")
    assert (result.name, result.tracks().embeddings is not None) == ("plant", looks)
    if not flags:
        tracks = phenomot.track(phenomot.read(tmp_path / "plant" / given))
        assert (tracks.embeddings is not None) == looks


def test_the_live_tracker_looks_at_frames():
    scene = simulate.rosette(frames=2, detector=simulate.Detector.perfect())
    live, ids = phenomot.Tracker("leaftracknet"), []
    for index, frame in enumerate(scene.truth.clock.frames):
        x, y, width, height = scene.truth.filter(pl.col("frame") == frame).boxes.T
        corners = np.column_stack([x, y, x + width, y + height])
        ids.append(live.update(corners, np.ones(len(x)), frame=scene.draw(index)))
    assert set(ids[0]) & set(ids[1]) - {-1}


def test_a_method_takes_its_parameters_from_flags_and_files(cli, tmp_path):
    found = walkers().filter((pl.col("track") != 1) | ~pl.col("frame").is_between(4, 8))
    phenomot.write(found, tmp_path / "tray.txt")
    (tmp_path / "s.toml").write_text('method = "bytetrack"\n[parameters]\nmax_age = 2\n')
    command = ["track", tmp_path / "tray.txt", "-o", tmp_path / "out"]
    command += ["--settings", tmp_path / "s.toml"]
    assert "5 tracks" in cli(*command).out
    assert "4 tracks" in cli(*command, "--set", "max_age=20").out
    assert phenomot.track(found, "bytetrack", parameters={"max_age": 2}).track_count == 5


def test_the_sample_sheet_sets_and_groups_and_drops_nothing(cli, tmp_path):
    folder, out = experiment(tmp_path / "in", 3), tmp_path / "out"
    sheet = folder / "sheet.csv"
    sheet.write_text("sequence,genotype,population,mm_per_pixel\nplant0,wt,2,0.5\nplant1,ko,,\n")
    command = ["track", folder, "-o", out, "--samples", sheet, "--mm-per-pixel", 2, "--fps", 5]
    with pytest.warns(phenomot.PhenomotWarning, match="no row for 'plant2'"):
        assert cli(*command).code == 0
        table = pl.read_csv(out / "tables/sequences.csv")
        assert table["genotype", "count", "mm_per_pixel"].rows() == [
            ("wt", 2, 0.5),
            ("ko", 4, 2),
            (None, 4, 2),
        ]
        assert "path_length_mm" in pl.read_csv(out / "plant1/objects.csv").columns
        sheet.write_text(sheet.read_text().replace("ko", "mutant"))
        assert "3 unchanged" in cli(*command).out
    sheet.unlink()
    retrack(phenomot.open_results(out)[0])
    assert pl.read_csv(out / "tables/sequences.csv")["genotype"].to_list() == ["wt", "mutant", None]


def test_regions_reach_the_tracker_and_the_tables(cli, tmp_path):
    regions = [
        {"name": "lid", "kind": "ignore", "box": [0, 0, 130, 200]},
        {"name": "food", "kind": "zone", "box": [140, 0, 120, 200]},
    ]
    (tmp_path / "regions.json").write_text(json.dumps({"regions": regions}))
    command = ["track", save(tmp_path / "tray.txt"), "-o", tmp_path / "out"]
    assert "3 tracks" in cli(*command, "--regions", tmp_path / "regions.json").out
    (result,) = phenomot.open_results(tmp_path / "out")
    assert "'lid'" in result.tracks().rows["reason"][0]
    assert result.table("zones")["zone_share"].sum() == pytest.approx(1)
    cli(*command)
    assert not (result.folder / "zones.csv").exists()
    assert not (tmp_path / "out/tables/zones.csv").exists()


def test_the_top_speed_is_in_the_units_of_the_scale():
    frames = np.arange(8)
    runner = phenomot.Detections.from_xywh(frames, [[10 * f, 0, 40, 40] for f in frames])
    units = {"scale_points": "0,0,100,0,50", "fps": 2, "method": "iou"}  # it runs at 10 mm/s
    assert phenomot.track(runner, top_speed=12, **units).track_count == 1
    assert phenomot.track(runner, top_speed=8, **units).track_count == 8


def test_the_scale_comes_from_a_marker_in_the_photos(cli, tmp_path):
    import cv2

    picture = np.full((300, 600), 255, np.uint8)
    codes = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    picture[150:270, 200:320] = cv2.aruco.generateImageMarker(codes, 3, 120)
    save(tmp_path / "tray/det/det.txt", frames=2)
    (tmp_path / "tray/img1").mkdir()
    Image.fromarray(picture).save(tmp_path / "tray/img1/1.png")
    shutil.copy(tmp_path / "tray/img1/1.png", tmp_path / "tray/img1/2.png")
    assert cli("track", tmp_path / "tray", "-o", tmp_path / "out", "--marker-mm", 30).code == 0
    (result,) = phenomot.open_results(tmp_path / "out")
    assert result.table("sequence")["mm_per_pixel"][0] == pytest.approx(0.25, rel=0.02)


def test_depth_and_odometry_leave_out_the_next_row_and_give_millimetres(cli, tmp_path):
    scene = simulate.fruit_row(fruit=6, next_row=4, size=(320, 180), fps=3)
    row = tmp_path / "row"
    phenomot.write(scene.detections, row / "det/det.txt")
    for folder in ("img1", "depth"):
        (row / folder).mkdir()
    for index, frame in enumerate(scene.truth.clock.frames):
        Image.fromarray(scene.draw(index)).save(row / f"img1/{frame}.jpg")
        millimetres = np.nan_to_num(scene.depth(index) * 1000).astype(np.uint16)
        Image.fromarray(millimetres).save(row / f"depth/{frame}.png")
    (row / "cam_params.yaml").write_text(f"intrinsics: {scene.camera.tolist()}")
    odometry = pl.DataFrame(scene.odometry, ["tx", "ty", "tz"], orient="row")
    odometry.insert_column(0, pl.Series("frame", scene.truth.clock.frames))
    odometry.write_csv(row / "odometry.csv")
    command = ["track", row, "-o", tmp_path / "out", "--subject", "fruit"]
    assert "depth, odometry" in cli(*command).out
    (result,) = phenomot.open_results(tmp_path / "out")
    objects = result.table("objects")
    assert (len(objects), "position_mm" in objects.columns) == (6, True)
    assert "odometry" not in result.record["found"]["measuring"]
    odometry.with_columns(pl.col("tx") + 1).write_csv(row / "odometry.csv")
    assert "1 tracked" in cli(*command).out


@pytest.mark.parametrize("method", ["auto", "iou"])
def test_review_edits_outlive_a_new_run(cli, tmp_path, method):
    folder, out = experiment(tmp_path / "in", 2), tmp_path / "out"
    command = ["track", folder, "-o", out, "--method", method]
    cli(*command)
    Session(Stored(out / "plant0")).edit(actions.split, track=1, step=5)  # and killed, unsaved
    log = contents(out / "plant0/edits")["log.jsonl"]
    assert phenomot.open_results(out)[0].counts["tracks"] == 5
    assert pl.read_csv(out / "tables/sequences.csv")["count"].to_list() == [5, 4]
    assert "1 tracked, 1 unchanged. 9 tracks" in cli(*command).out
    assert "2 unchanged" in cli(*command).out
    assert "2 tracked. 9 tracks" in cli(*command, "--fps", 4).out
    assert contents(out / "plant0/edits")["log.jsonl"] == log


@pytest.mark.parametrize("model", ["model.onnx", "."])
def test_a_wrong_model_is_one_line(cli, tmp_path, model):
    photograph(tmp_path / "plant/a", days=2)
    photograph(tmp_path / "plant/b", days=2)
    (tmp_path / "model.onnx").write_text("not a model")
    failed = cli("track", tmp_path / "plant", "-o", tmp_path / "out", "--model", tmp_path / model)
    assert (failed.code, "model.onnx" in failed.err, failed.err.count("\n")) == (1, True, 1)
