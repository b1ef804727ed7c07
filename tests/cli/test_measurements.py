"""Scenes with known values, from the command to its tables and its report."""

import json
from dataclasses import replace
from fractions import Fraction

import av
import cv2
import numpy as np
import polars as pl
import pytest
import tifffile

import phenomot
from phenomot.data import Clock, Detections
from phenomot.experiment import results
from phenomot.experiment.edits import Review, places
from tests.traits import scenes

SIZE = 320, 240


def boxes(paths, size=20, jitter=0.3, **more):
    """Return boxes along (K, T) paths x + iy."""
    paths = np.atleast_2d(paths)
    noise = np.random.default_rng(0).normal(0, jitter, (*paths.shape, 2)) @ [1, 1j]
    at = (paths + noise).ravel() - size / 2 * (1 + 1j)
    frames = np.tile(np.arange(1, paths.shape[1] + 1), len(paths))
    return Detections.from_xywh(
        frames, np.c_[at.real, at.imag, np.full((len(at), 2), size)], **more
    )


def walk_and_rest():
    return 100 + 100j + np.cumsum(np.tile(np.repeat([5, 0], 25), 20))


@pytest.fixture
def track(cli, tmp_path):
    """Track a table, a file or a folder, and return the result and what was printed."""

    def run(source, *options, code=0):
        if isinstance(source, Detections):
            phenomot.write(source, source := tmp_path / "scene.parquet")
        printed = cli("track", source, "-o", tmp_path / "out", *options)
        assert printed.code == code, printed.err
        return phenomot.open_results(tmp_path / "out")[0], " ".join(
            (printed.out + printed.err).split()
        )

    return run


def filmed(folder, paths, camera=0, aspect=1, textured=True):
    """Write a video of discs along (K, T) paths over a floor, and their boxes beside it."""
    floor = np.full((600, 800), 90, np.uint8)
    if textured:
        noise = cv2.GaussianBlur(np.random.default_rng(1).normal(0, 60, floor.shape), (0, 0), 2)
        floor = (90 + noise).astype(np.uint8)
    camera = np.broadcast_to(camera, paths.shape[1]).astype(complex)
    folder.mkdir()
    with av.open(str(folder / "clip.mp4"), "w") as container:
        stream = container.add_stream("libx264", rate=20, options={"preset": "ultrafast"})
        stream.codec_context.width, stream.codec_context.height = SIZE
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        for shift, centres in zip(camera, (paths - camera).T, strict=True):
            pixels = cv2.getRectSubPix(floor, SIZE, (300 + shift.real, 300 + shift.imag))
            for at in 16 * centres:
                cv2.circle(pixels, (round(at.real), round(at.imag)), 160, 240, -1, cv2.LINE_AA, 4)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "gray")))
        container.mux(stream.encode())
    phenomot.write(boxes(paths - camera), folder / "clip.txt")
    return folder


def test_walking_and_resting(track):
    result, _ = track(boxes(walk_and_rest()), "--subject", "animals", "--fps", 25)
    share, bouts = result.table("objects").select("active_share", "active_bouts").row(0)
    assert (share, bouts) == (pytest.approx(0.5, abs=0.01), 20)


def test_darting(track):
    path = 100 + 100j + np.cumsum(np.tile(np.repeat([0, 30, 0], [50, 3, 47]), 10))
    result, _ = track(boxes(path), "--subject", "animals", "--fps", 25, "--population", 1)
    share, top = result.table("objects").select("active_share", "top_speed_px_per_s").row(0)
    assert (share, top) == pytest.approx((0.03, 750), rel=0.05)


def test_a_bump_among_boxes_is_no_activity(track):
    homes = 60 * (np.arange(20) % 5 + 1j * (np.arange(20) // 5)) + 100 + 100j
    result, said = track(
        boxes(homes[:, None] + 30 * (np.arange(100) >= 50)), "--subject", "animals", "--fps", 25
    )
    assert result.table("sequence").select("count", "active_share").row(0) == (20, 0)
    assert "camera is still" not in said


def test_a_worm_that_bends_has_one_length(track):
    result, _ = track(scenes.of_masks(scenes.worm("curl", frames=40)[0]), "--subject", "animals")
    assert result.table("observations")["length_px"].to_list() == pytest.approx([60] * 40, rel=0.03)


STEPS = np.arange(60)
CAMERAS = {
    "is still": 0,
    "was bumped in frame 31": (12 + 5j) * (STEPS >= 30),
    "moves": 0.15j * STEPS,  # too slow to show between two frames
    "moves in": 2.0 * STEPS,  # it follows the walker
}


@pytest.mark.parametrize("words", CAMERAS)
def test_paths_are_over_the_ground(track, tmp_path, words):
    paths = np.array([60 + 80j + 2 * STEPS, 200 + 170j + 0 * STEPS])
    result, said = track(filmed(tmp_path / "in", paths, CAMERAS[words]), "--subject", "animals")
    assert f"The camera {words}" in said and said.count("The camera") == 1
    animals = result.table("objects").sort("path_length_px")
    assert animals["path_length_px"].to_list() == pytest.approx([0, 118], abs=3)
    assert animals["active_share"].to_list() == pytest.approx([0, 1], abs=0.03)
    assert result.measure().objects["path_length_px"].sort().to_list() == pytest.approx(
        animals["path_length_px"].to_list()
    )


def test_a_plain_floor_shows_nothing_of_the_camera(track, tmp_path):
    paths = np.array([60 + 80j + 2 * STEPS, 60 + 170j + 2 * STEPS])
    result, said = track(filmed(tmp_path / "in", paths, textured=False), "--subject", "animals")
    assert result.table("objects")["path_length_px"].to_list() == pytest.approx([118] * 2, abs=3)
    assert "camera is still" not in said


@pytest.mark.parametrize(("scale", "unit"), [((), "px"), (("--scale-points", "0,0,30,0,40"), "mm")])
def test_oblong_pixels_give_equal_speeds(track, tmp_path, scale, unit):
    steps = np.arange(40)
    paths = np.array([30 + 30j + 3 * steps, 250 + 30j + 4j * steps])
    result, _ = track(filmed(tmp_path / "in", paths, aspect="4/3") / "clip.txt", *scale)
    speeds = result.table("objects")[f"mean_speed_{unit}_per_s"]
    assert speeds.to_list() == pytest.approx([80, 80], rel=0.01)
    if unit == "px":
        assert result.table("observations")["cx_px"].max() == pytest.approx(250, abs=1)


def test_a_stack_gives_its_rows_time_and_size(track, tmp_path):
    notes = {"axes": "TYX", "finterval": 4, "tunit": "hr", "unit": "mm"}
    blank = np.zeros((11, 240, 320), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", blank, imagej=True, resolution=(2, 2), metadata=notes)
    table = boxes(50 + 50j + 4 * np.arange(11), jitter=0).with_facts(media=str(tmp_path / "a.tif"))
    row = track(table)[0].table("objects").select("duration_s", "path_length_mm").row(0)
    assert row == pytest.approx((40 * 3600, 20), rel=0.01)


def draw_scale(out, mm_per_pixel):
    session = Review(out).session("scene")
    session.edit(places.set_scale, line=(0, 0, 100, 0), mm=100 * mm_per_pixel)
    return session


def test_speeds_keep_their_unit_when_a_scale_is_drawn(track, tmp_path):
    stray = boxes(np.append(100 + 500j + np.zeros(500), 100 + 900j + np.zeros(500)))
    table = boxes(walk_and_rest())
    table = table.with_rows(pl.concat([table.rows, stray.rows]))
    limits = "--active-speed", 40, "--top-speed", 200, "--population", 3
    result, _ = track(table, "--subject", "animals", "--fps", 25, *limits)
    before = result.table("objects")["active_share"].to_list()
    assert sorted(before) == pytest.approx([0, 0, 0.5], abs=0.01)
    session = draw_scale(tmp_path / "out", 4)  # at 200 mm/s, the walker could not be followed
    for step in (session.save, session.solve):
        step()
        assert result.table("sequence")["active_speed_mm_per_s"].item() == 160
        assert result.table("objects")["active_share"].to_list() == before


def test_a_bare_speed_of_the_first_release_is_in_its_runs_unit():
    clock = Clock(np.arange(1, 1001)).with_interval(0.04)
    tracks = boxes(walk_and_rest(), tracks=[1] * 1000, clock=clock).with_facts(mm_per_pixel=0.25)
    found = {"measuring": {"subject": "animals", "active_speed": 40.0}, "edits": {}}
    measured = phenomot.measure(replace(tracks, found=found)).sequence
    assert measured["active_speed_mm_per_s"].item() == 10


def test_every_limit_has_a_flag(track, tmp_path, cli):
    arena = {"regions": [{"kind": "arena", "name": "a", "box": [0, 0, 3000, 400]}]}
    (tmp_path / "regions.json").write_text(json.dumps(arena))
    flags = "--immobile-after 20frames --together-within 3cm --wall-width 60mm --time-bin 10s"
    flags += " --active-speed 1bl/s --top-speed 1m/s --subject animals --fps 25 --mm-per-pixel 0.5"
    result, _ = track(
        boxes(walk_and_rest()), *flags.split(), "--regions", tmp_path / "regions.json"
    )
    limits = "immobile_after_s", "together_within_mm", "time_bin_s", "active_speed_mm_per_s"
    assert result.table("sequence").select(*limits, "centre_share").row(0) == pytest.approx(
        (0.8, 30, 10, 10, 0)
    )
    assert result.measure().tables["bins"].height == result.table("bins").height == 4
    refused = cli("track", tmp_path / "scene.parquet", "-o", tmp_path / "b", "--time-bin", "10")
    assert "--time-bin '10' is not a duration" in refused.err and not (tmp_path / "b").exists()


def test_fruit_is_counted_by_class(track, cli, tmp_path):
    paths = (100 + 90 * np.arange(5))[:, None] * 1j + 50 + 5 * np.arange(41)
    table = boxes(paths, 40, classes=np.repeat(["berry"] * 3 + ["flower"] * 2, 41).tolist())

    def page(*options):
        result, _ = track(table, "--subject", "fruit", *options)
        assert cli("report", tmp_path / "out").code == 0
        return result, (tmp_path / "out/report.html").read_text(encoding="utf-8")

    result, text = page()
    counts = result.table("classes")
    assert counts["count"].to_list() == [3, 2] and not counts["count_low"].has_nulls()
    assert "3 berry (90% interval" in text and "2 flower (90% interval" in text
    assert "5 fruit" not in text
    result, text = page("--classes", "berry")
    assert result.table("sequence")["count"].item() == 3
    assert "3 fruit were counted" in text and "5 fruit" not in text


def test_a_missing_marker_leaves_tracks_in_pixels(track, tmp_path):
    folder = filmed(tmp_path / "in", np.array([60 + 80j + 2 * STEPS[:12]]))
    result, said = track(folder / "clip.txt", "--marker-mm", 40, "--top-speed", 5)
    assert "No ArUco marker was found" in said and "Lengths are in pixels" in said
    assert result.table("objects")["path_length_px"].item() == pytest.approx(22, abs=1)


def test_a_fault_in_measuring_keeps_the_tracks(track, cli, tmp_path):
    options = "--subject", "animals", "--fps", 25, "--together-within", "5mm"
    for _ in range(2):  # the second run does not take it for done
        result, said = track(boxes(walk_and_rest()), *options, code=1)
        assert "tracks are kept" in said and "'5mm' needs a scale" in said
        assert (result.tracks().track_count, result.tables) == (1, [])
    assert "needs a scale" in cli("report", tmp_path / "out").err
    draw_scale(tmp_path / "out", 0.5).save()
    assert phenomot.open_results(tmp_path / "out")[0].table("objects").height == 1


def test_an_unforeseen_fault_does_too_and_the_report_names_it(track, cli, tmp_path, monkeypatch):
    phenomot.write(boxes(walk_and_rest()), tmp_path / "sound.txt")
    track(tmp_path / "sound.txt")
    monkeypatch.setattr(results, "measure", lambda tracks: 1 / 0)
    result, said = track(boxes(walk_and_rest()), code=1)
    assert "ZeroDivisionError" in said and result.tracks().track_count == 1
    assert cli("report", tmp_path / "out").code == 0
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "scene failed, and is left out" in page
