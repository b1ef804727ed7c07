"""What release 0.1.0 stored opens whole. record_release.py describes the archive."""

import json
import tarfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import phenomot
from phenomot.experiment.edits import Review
from tests.review.scenes import Server

ARCHIVE = Path(__file__).parent / "release-0.1.0.tar.xz"
TRACKS = ["frame", "track", "x", "y", "width", "height", "status"]
REGIONS = ["food", "corner", "gate"]
SCALE = 0.25


@pytest.fixture(autouse=True)
def release(tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def assert_same(rows, expected, columns=TRACKS, tolerance=0.01):
    rows, expected = (table.select(columns).sort(columns) for table in (rows, expected))
    assert_frame_equal(rows, expected, check_dtypes=False, abs_tol=tolerance)


def tray1():
    return phenomot.open_results("animals")[0]


@pytest.mark.parametrize("folder", ["animals/tray1", "leaves/plant1", "leaves/plant2"])
def test_tracks_links_and_traits(folder):
    stored = {path.stem: pl.read_csv(path) for path in Path(folder).glob("*.csv")}
    record = json.loads(Path(folder, "run.json").read_text())
    (result,) = phenomot.open_results(folder)
    assert_same(result.tracks().rows, stored["tracks"], [*TRACKS, "time", "class", "reason"])
    assert_same(result.links(), stored["links"], stored["links"].columns)
    assert record["counts"].items() <= result.counts.items()
    assert set(record["tables"]) <= set(result.tables)
    for name in record["tables"]:
        assert result.table(name).height == stored[name].height
        assert set(stored[name].columns) <= set(result.table(name).columns)


def test_animals_are_measured_with_the_drawn_scale_and_regions():
    stored = pl.read_csv("animals/tray1/objects.csv")
    result = tray1()
    assert (result.settings.subject, result.tracks().facts.mm_per_pixel) == ("animals", SCALE)
    traits = result.measure()
    assert_same(traits.objects, stored, ["track", "sightings"])
    # An edit moved one box of track 5 far off. The release counted the way there as its path.
    steady = [table.filter(pl.col("track") != 5) for table in (traits.objects, stored)]
    lengths = [table["path_length_mm"].sum() for table in steady]
    assert lengths[0] == pytest.approx(lengths[1], rel=0.1)


def test_leaves_are_measured_from_their_masks():
    stored = pl.read_csv("leaves/plant1/observations.csv")
    result = phenomot.open_results("leaves")[0]
    assert (result.settings.subject, result.tracks().geometry) == ("leaves", "masks")
    assert_same(result.measure().observations, stored, ["frame", "track", "area_mm2"])


def test_edits_that_only_the_log_holds_are_applied():
    expected = pl.read_csv("expected/tray2.csv")
    assert not pl.read_csv("animals/tray2/tracks.csv").equals(expected)
    assert_same(phenomot.open_results("animals")[1].tracks().rows, expected)


def test_regions_are_exported():
    regions = json.loads((Review("animals").export("regions") / "tray1.json").read_text())
    assert [region["name"] for region in regions["regions"]] == REGIONS


def test_edits_are_redone_and_undone_in_a_review():
    with Server("animals") as server:
        state = server.get("state", name="tray1")
        assert (state["edits"], state["lost"], state["scale"]) == (8, [], SCALE)
        assert [region["name"] for region in state["regions"]] == REGIONS
        assert server.edit("redo", sequence="tray1")[1]["says"] == "Redone: Deleted track 3"
        for _ in range(2):
            assert server.edit("undo", sequence="tray1")[0] == 200
    result = tray1()
    assert_same(result.tracks().rows, pl.read_csv("expected/tray1-undone.csv"), [*TRACKS, "class"])
    assert set(result.table("zones")["zone"]) == {"food", "corner"}
    assert "path_length_mm" in result.table("objects")


def test_a_new_run_keeps_the_edits():
    def reviewed(rows):
        by_hand = pl.col("reason").str.contains("review") | (pl.col("status") == "edited")
        return rows.filter(by_hand)

    stored = pl.read_csv("animals/tray1/tracks.csv")
    summary = phenomot.run("inputs/trays", "animals", subject="animals", recalibrate=True)
    assert [result.name for result in summary.results] == ["tray1", "tray2"]
    tracks = tray1().tracks()
    columns = ["frame", "x", "y", "status", "class"]
    assert_same(reviewed(tracks.rows), reviewed(stored), columns)
    assert (tracks.track_count, tracks.facts.mm_per_pixel) == (
        stored["track"].drop_nulls().n_unique(),
        SCALE,
    )
    assert set(tray1().table("zones")["zone"]) == {"food", "corner"}


@pytest.mark.parametrize(
    ("folder", "shown"),
    [("animals", ["tray1", "tray2", "food", "had a correction in review"]), ("leaves", ["mm²"])],
)
def test_the_report(folder, shown):
    page = phenomot.write_report(folder).read_text(encoding="utf-8")
    assert [text for text in shown if text not in page] == []


def test_the_calibration_gives_the_same_tracks():
    record = json.loads(Path("leaves/plant1/run.json").read_text())
    calibration = phenomot.Calibration.from_json(record["found"]["calibration"])
    tracks = phenomot.track(phenomot.read("inputs/plant3.parquet"), calibration=calibration)
    assert_same(tracks.rows, pl.read_csv("expected/plant3.csv"))


def test_the_shared_calibration_serves_a_new_plant():
    shared = json.loads(Path("leaves/plant1/run.json").read_text())["pooled_calibration"]
    Path("inputs/plant3.parquet").rename("inputs/plants/plant3.parquet")
    summary = phenomot.run("inputs/plants", "leaves", subject="leaves", mm_per_pixel=1)
    assert [result.record["pooled_calibration"] for result in summary.results] == [shared] * 3
    assert_same(summary.results[2].tracks().rows, pl.read_csv("expected/plant3.csv"))


def test_the_model_gives_the_same_detections():
    detections = phenomot.detect("inputs/photos", model="model.onnx")
    expected = pl.read_csv("expected/detected.csv")
    assert detections.geometry == "masks"
    # Another processor may round a mask's edge the other way.
    assert_same(
        detections.rows, expected, ["frame", "score", "x", "y", "width", "height"], tolerance=1
    )
    assert_same(detections.rows, expected, ["frame", "score"])
