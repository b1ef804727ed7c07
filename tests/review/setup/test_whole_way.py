"""From raw footage to the report in Chromium, on the real server, for each kind of subject."""

import os
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import phenomot
from phenomot.vision.self_training.features import backbone
from tests.review.scenes import Server
from tests.review.setup.visitor import Visitor, middles, write_tray, write_video
from tests.vision.footage import WELLS, body, misses, noisy, plate
from tests.vision.frames import texture

# Each Python process of the server notes every path that it opens, lists or changes.
_AUDIT = """
import os, sys
log = os.open(os.environ["AUDIT_LOG"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
events = {"open", "sqlite3.connect", "os.listdir", "os.scandir", "os.mkdir", "os.rename"}
def note(event, given):
    if event in events and isinstance(given[0], (str, os.PathLike)):
        os.write(log, os.fsencode(os.path.abspath(given[0])) + b"\\n")
sys.addaudithook(note)
"""


def tracked_boxes(out, name, frame):
    tracks = phenomot.read(out / name / "tracks.parquet")
    return tracks.filter((pl.col("frame") == frame) & (pl.col("status") == "observed")).boxes


def test_animals_from_a_video_to_the_report(tmp_path, tab):
    pictures, points = plate(50)
    video, out = write_video(tmp_path / "plate.mp4", pictures), tmp_path / "out"
    with Server(video, "-o", out) as server:
        visitor = Visitor(tab.page, server.url)
        assert visitor.see(".subjects [aria-pressed=true]") == "Animals"
        assert misses(middles(visitor.found("first")), points[0]) == (0, 0)
        visitor.press("Shift+ArrowRight")
        assert misses(middles(visitor.found("first")), points[10]) == (0, 0)

        visitor.choose("Span and time")
        assert "10 frames a second" in visitor.see("#steps")
        visitor.page.click("#first-here")
        visitor.choose("Arenas")
        assert "12 arenas found" in visitor.see(".offer")
        visitor.choose("Use these")
        visitor.choose("Scale")
        visitor.drag(WELLS[0], WELLS[1])
        visitor.type("dialog input", "14")
        visitor.see("#steps h2:has-text('mm per pixel')")
        shown = visitor.found("learned")

        visitor.page.click("#run")
        visitor.choose("Cancel")
        assert "Cancelled" in visitor.see("#results h2")
        assert not (out / "plate/run.json").exists()
        visitor.choose("Change the set-up")
        assert "Good" in visitor.run()
        assert "12 animals in 40 frames" in visitor.see("#results-head")
        tab.page.wait_for_function("() => document.querySelector('#results img').naturalWidth")
        objects = pl.read_csv(visitor.download("objects.csv"))
        report = visitor.follow("Open the report")
        assert "Report on out" in report.inner_text("h1")
        doubts = visitor.follow("Check the doubts")
        doubts.wait_for_selector("body[aria-busy=false] #views button")
        assert doubts.input_value("#sequence") == "plate"
    assert not tab.errors

    assert sorted(objects["arena"]) == [f"{row}{n}" for row in "ABC" for n in range(1, 5)]
    (result,) = phenomot.open_results(out)
    assert result.tracks().facts.mm_per_pixel == pytest.approx(0.2, rel=0.02)
    assert sorted(shown.tolist()) == sorted(tracked_boxes(out, "plate", 11).tolist())
    if backbone():
        assert "on MobileNetV3" in " ".join(result.record["summary"])


def test_a_folder_of_plants_shares_one_set_up_which_track_repeats(tmp_path, tab, cli, monkeypatch):
    home = tmp_path / "home"
    trays, out = home / "trays", home / "out"
    for seed, name in enumerate(["east", "west"]):
        write_tray(trays / name, seed)
    (trays / "broken.mp4").write_bytes(b"not a video")
    (home / "private.csv").write_text("frame,x,y,width,height\n1,5,5,9,9\n")
    (tmp_path / "sheet.csv").write_text("sequence,genotype\neast,wt\nwest,mutant\nbroken,wt\n")
    (tmp_path / "sitecustomize.py").write_text(_AUDIT)
    monkeypatch.setenv("AUDIT_LOG", str(tmp_path / "audit.log"))
    monkeypatch.setenv("PYTHONPATH", os.environ.get("PYTHONPATH", ""))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    before = {path: path.stat().st_mtime_ns for path in home.rglob("*")}
    with Server(trays, "-o", out) as server:
        visitor = Visitor(tab.page, server.url)
        assert visitor.see(".subjects [aria-pressed=true]") == "Whole plants"
        visitor.page.select_option("#recording", "west")
        visitor.wait()
        assert len(visitor.found("first", "learned")) >= 11
        visitor.choose("Mark a false one")
        visitor.click((46, 22), clicks=2)  # a yellow label
        assert "3 right, 1 false" in visitor.see("#steps")
        assert len(visitor.found("learned")) == 11
        visitor.choose("Pots")
        assert "12 pots found" in visitor.see(".offer")
        visitor.choose("Use these")
        visitor.choose("Scale")
        visitor.type("#mm-per-pixel", "0.5")
        visitor.choose("Span and time")
        visitor.type("#interval", "soon")
        assert "not a duration" in visitor.see("#toast")
        assert visitor.page.input_value("#interval") == ""
        visitor.choose("Sample sheet")
        visitor.page.set_input_files("#sheet", tmp_path / "sheet.csv")
        visitor.see("#steps h2:has-text('Added')")

        assert visitor.run() == "3 recordings"
        states = visitor.page.locator("#recordings .badge").all_inner_texts()
        assert sorted(states) == ["Failed", "Good", "Good"]
        assert "cannot be opened" in visitor.see("#recordings li:has-text('broken')")
        visitor.choose("east")
        with zipfile.ZipFile(visitor.download("Download the tables")) as archive:
            objects = pl.read_csv(archive.read("tables/objects.csv"))
        assert objects["genotype"].value_counts()["count"].to_list() == [11, 11]
        assert "mutant" in visitor.follow("Open the report").inner_text("body")

        visitor.choose("Change the set-up")
        visitor.press("z")  # the scale
        visitor.choose("Results")
        assert "2 out of date" in visitor.see("#results-head")
        visitor.choose("Set up")
        visitor.press("y")
        visitor.choose("Results")
        assert "2 good" in visitor.see("#results-head")
        (out / "setup/samples.csv").write_text("sequence,genotype\neast,mutant\nwest,wt\n")
        visitor.see("#results-head :text('2 out of date')")
        (out / "setup/samples.csv").write_text((tmp_path / "sheet.csv").read_text())

    touched = {Path(line) for line in (tmp_path / "audit.log").read_text().splitlines()}
    ours = {path for path in touched if path.is_relative_to(home) and path != home}
    assert out / "west/cache" in ours  # so the server's other processes were heard too
    assert not {one for one in ours if not (one.is_relative_to(trays) or one.is_relative_to(out))}
    after = {p: p.stat().st_mtime_ns for p in home.rglob("*") if not p.is_relative_to(out)}
    assert after == before

    assert cli("track", "--settings", out / "setup/settings.toml", "-o", home / "again").code == 1
    for table in ("east/tracks.csv", "west/tracks.csv", "tables/objects.csv"):
        assert (home / "again" / table).read_bytes() == (out / table).read_bytes()


def row_of_fruit(frames=12):
    """Return a pass over 18 things among leaves, their (T, 18, 2) places, and which are fruit."""
    rng = np.random.default_rng(0)
    wall = (texture(504, 160) * (0.25, 0.45, 0.2) + (20, 50, 20)).astype(np.uint8)
    places = np.column_stack([25 + 26.5 * np.arange(18), 35 + 45 * (np.arange(18) % 3)])
    places = places + rng.uniform(-6, 6, places.shape)
    is_fruit = np.arange(18) % 4 != 3
    for (x, y), real in zip(places, is_fruit, strict=True):
        body(wall, x, y, rng.uniform(0, 180), (215, 50, 40) if real else (235, 50, 110), (12, 10))
    lefts = np.arange(frames) * 16
    pictures = [noisy(wall[:, left : left + 328], rng) for left in lefts]
    return pictures, places - np.outer(lefts, [1, 0])[:, None], is_fruit


def test_fruit_is_learned_from_clicks_on_missed_and_false_ones(tmp_path, tab):
    pictures, places, is_fruit = row_of_fruit()
    fruit, tags = places[0, :12][is_fruit[:12]], places[0, :12][~is_fruit[:12]]
    out = tmp_path / "out"
    with Server(write_video(tmp_path / "row.mp4", pictures), "-o", out) as server:
        visitor = Visitor(tab.page, server.url)
        visitor.choose("Fruit")
        assert "Click about five fruit" in visitor.see("#steps")
        for point in fruit[:3]:
            visitor.click(point)
        assert misses(middles(visitor.found("first")), fruit, 8)[0] == 0
        visitor.choose("Mark a false one")
        visitor.click(tags[0])
        assert misses(middles(visitor.found("first")), fruit, 8) == (0, 0)
        assert misses(middles(visitor.found("learned")), fruit, 8) == (0, 0)

        visitor.page.reload()
        assert "3 right, 1 false" in visitor.see("#steps h2:has-text('right')")
        visitor.run()
        assert f"{is_fruit.sum()} fruit in 12 frames" in visitor.see("#results-head")
        assert "fruit" in visitor.follow("Open the report").inner_text("body")
    assert not tab.errors
