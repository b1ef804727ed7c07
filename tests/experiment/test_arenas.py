import json
import shutil

import cv2
import numpy as np
import polars as pl
import pytest

import phenomot
from phenomot import traits
from phenomot.data import Facts
from phenomot.errors import InputError
from phenomot.experiment import arenas, association
from phenomot.experiment.edits import Review, places
from phenomot.experiment.problem import Problem, constrain
from phenomot.experiment.results import Result
from phenomot.experiment.settings import Settings
from tests.shared import shared
from tests.vision.plates import plate

METHODS = ["auto", "bytetrack"]


def tubes(counts, frames=120, extra=()):
    """Boxes of 12 px that pace in tubes of 400 x 50 px, one above the other; and further rows."""
    rng, rows = np.random.default_rng(0), list(extra)
    for tube, count in enumerate(counts):
        for k in range(count):
            phase = rng.uniform(0, 7)
            for frame in range(1, frames + 1):
                x = 100 + 200 * k + 70 * np.sin(phase + frame / 25)
                rows.append((frame, x, 50 * tube + 25))
    rows = np.array(sorted(rows))
    boxes = np.c_[rows[:, 1:] - 6, np.full((len(rows), 2), 12)] + rng.normal(0, 0.2, (len(rows), 4))
    return phenomot.Detections.from_xywh(rows[:, 0].astype(int), boxes)


def regions_file(tmp_path, *entries):
    (tmp_path / "regions.json").write_text(json.dumps({"regions": entries}))
    return str(tmp_path / "regions.json")


def rack(rows, **more):
    return {"kind": "arena", "box": [0, 0, 400, 50 * rows], "grid": [1, rows], **more}


def tube(number, **more):
    return {"name": f"t{number}", "kind": "arena", "box": [0, 50 * number, 400, 50], **more}


def run(tmp_path, detections, **settings):
    phenomot.write(detections, tmp_path / "rack.csv")
    phenomot.run(tmp_path / "rack.csv", tmp_path / "out", subject="animals", **settings)
    return Result.open(tmp_path / "out" / "rack")


def tracks_by_tube(tracks):
    rows = tracks.rows.drop_nulls("track").select("track", tube=pl.col("y") // 50).unique()
    assert rows["track"].is_unique().all()
    return np.bincount(rows["tube"].cast(int)).tolist()


@pytest.mark.parametrize("method", METHODS)
def test_empty_and_doubled_tubes_are_named_and_do_not_make_up_the_count(tmp_path, method):
    counts = np.ones(20, int)
    counts[[2, 7, 19]], counts[[0, 8, 12]] = 0, 2
    regions = regions_file(tmp_path, rack(20))
    result = run(tmp_path, tubes(counts), regions=regions, population=20, method=method)
    assert "head count in A1 (2 for 1), C1 (0 for 1), H1" in "".join(result.record["warnings"])
    said = "\n".join(result.record["summary"])
    assert "20 of 20" not in said and result.counts["tracks"] == 17
    assert "Empty arenas: C1, H1, T1." in said
    assert "Arenas with too many animals: A1, I1, M1." in said
    table = result.table("arenas")
    assert table["seen_at_once"].to_list() == counts.tolist()
    assert table["count"].to_list() == counts.clip(0, 1).tolist()
    assert table["occupancy"][:3].to_list() == ["too many", "as expected", "empty"]
    assert len(pl.read_csv(tmp_path / "out" / "tables" / "arenas.csv")) == 20


def test_a_speck_does_not_fill_an_empty_tube(tmp_path):
    detections = tubes([1, 1, 0, 1], extra=[(40, 200, 125), (41, 201, 125)])
    result = run(tmp_path, detections, regions=regions_file(tmp_path, rack(4, count=1)))
    assert "Empty arenas: C1." in result.record["summary"]


def test_without_a_head_count_odd_tubes_are_named_and_every_animal_is_kept(tmp_path):
    result = run(tmp_path, tubes([1, 2, 1, 0, 1, 1]), regions=regions_file(tmp_path, rack(6)))
    assert result.counts["tracks"] == 6 and "head count" not in str(result.record["warnings"])
    assert result.record["summary"][-2:] == [
        "Arenas with too many animals: B1.",
        "Empty arenas: D1.",
    ]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("population", "last"), [(None, 2), (4, 1)])
def test_each_arena_keeps_to_its_own_count(tmp_path, method, population, last):
    entries = tube(0, count=2), tube(1, count=1), tube(2, count=0), tube(3)
    detections = tubes([2, 2, 1, 2])
    settings = {"regions": regions_file(tmp_path, *entries), "population": population}
    tracks = phenomot.track(detections, method=method, **settings)
    assert tracks_by_tube(tracks) == [2, 1, 0, last]
    assert set(tracks.rows["reason"].drop_nulls()) == {
        "its track has no place in the head count of its arena"
    }


@pytest.mark.parametrize(("method", "window"), [("auto", 9999), ("bytetrack", 9999), ("auto", 400)])
def test_an_animal_that_hides_is_its_arenas_own_when_it_returns(tmp_path, method, window):
    detections = tubes([1, 1, 1, 0], frames=700)
    hidden = pl.col("frame").is_between(150, 550) & (pl.col("y") < 100)
    detections = detections.with_rows(detections.rows.filter(~hidden))
    regions = regions_file(tmp_path, rack(4, count=1))
    problem = constrain(Problem(detections, Settings(method=method, regions=regions)))
    assert tracks_by_tube(association.track(problem, window_rows=window)) == [1, 1, 1]


def test_counts_that_contradict_the_population_are_refused(tmp_path):
    with pytest.raises(InputError, match="add up to 6, and the population is 5"):
        phenomot.track(
            tubes([2] * 3), regions=regions_file(tmp_path, rack(3, count=2)), population=5
        )


@pytest.mark.parametrize("method", METHODS)
def test_a_glinting_rim_is_no_animal_but_one_against_a_tight_wall_is(tmp_path, method):
    turns = np.linspace(0, 3, 100)
    along_wall = np.c_[200 + 103 * np.cos(turns), 200 + 103 * np.sin(turns)]
    points = np.stack([along_wall, np.tile([200, 85], (100, 1)), np.tile([80, 200], (100, 1))], 1)
    boxes = np.c_[points.reshape(-1, 2) - 6, np.full((300, 2), 12)]
    detections = phenomot.Detections.from_xywh(np.repeat(np.arange(1, 101), 3), boxes)
    dish = regions_file(tmp_path, {"name": "dish", "kind": "arena", "circle": [200, 200, 100]})
    result = run(tmp_path, detections, regions=dish, method=method)
    outside = "it lies outside every arena"
    assert result.tracks().rows["reason"].to_list() == [None, outside, outside] * 100
    assert "Detections outside every arena, and left out: 200." in result.record["summary"]


def test_a_leaf_may_overhang_whatever_it_stands_in(tmp_path):
    for kind, subject in (("pot", None), ("arena", "leaves")):
        regions = regions_file(tmp_path, tube(0) | {"kind": kind})
        assert phenomot.track(tubes([1, 1]), regions=regions, subject=subject).track_count == 2


def test_counts_are_written_in_a_new_format_and_only_arenas_have_them(tmp_path):
    for entry, version in ((rack(2), 1), (rack(2, count=3), 2)):
        traits.write_regions(traits.parse_regions({"regions": [entry]}), tmp_path / "r.json")
        assert json.loads((tmp_path / "r.json").read_text())["format_version"] == version
        read = traits.read_regions(tmp_path / "r.json").regions
        assert [one.count for one in read] == [entry.get("count")] * 2
    with pytest.raises(InputError, match="region 1: only an arena has a count"):
        traits.parse_regions({"regions": [tube(0, count=1) | {"kind": "zone"}]})


def test_the_detector_gets_the_arenas_drawn_in_review_before_those_of_the_run(tmp_path):
    regions = regions_file(tmp_path, rack(3))
    folder = run(tmp_path, tubes([1, 1, 1]), regions=regions).folder

    def counts():
        settings = Settings(regions=regions, population=3)
        return [one.count for one in arenas.in_force(settings, Facts("rack", (400, 150)), folder)]

    assert counts() == [1, 1, 1]
    session = Review(tmp_path / "out").session("rack")
    session.edit(places.set_regions, regions=[tube(0, count=2), tube(1)])
    assert counts() == [2, 1]


@pytest.fixture
def filmed(tmp_path):
    """Run on the detections and photos of a plate of 12 wells, of which B2 is empty."""
    scene = plate(0, 3, 4, counts=np.arange(12) != 5, width=320, frames=40, speed=7, misses=0)
    (photos := tmp_path / "photos").mkdir()
    for frame in range(1, 41):
        cv2.imwrite(str(photos / f"{frame:03}.png"), scene.picture)
    phenomot.write(scene.detections.with_facts(media=str(photos)), tmp_path / "plate.parquet")

    def track(**settings):
        settings |= {"subject": "animals", "pixels": True}
        phenomot.run(tmp_path / "plate.parquet", tmp_path / "out", **settings)
        return Result.open(tmp_path / "out" / "plate")

    return scene, track


def test_found_wells_act_as_drawn_ones_and_can_be_edited_and_given_back(filmed):
    scene, track = filmed
    result = track()
    assert "Found 12 arenas, A1 at the top left to C4." in "".join(result.record["summary"])
    assert "Empty arenas: B2." in result.record["summary"]
    assert sorted(result.table("objects")["arena"]) == [n for n in scene.names if n != "B2"]

    shutil.rmtree(result.folder / "cache")
    assert "has been edited" not in "".join(track(population=12).record["summary"])

    file = result.folder / "arenas.json"
    file.write_text(edited := file.read_text().replace('"A1"', '"control"'))
    again = track(population=11)
    assert "has been edited" in "".join(again.record["summary"]) and file.read_text() == edited
    given = track(regions=str(file))
    assert given.table("arenas")["arena"].to_list() == ["control", *scene.names[1:]]
    assert "Found" not in "".join(given.record["summary"]) and file.read_text() == edited


def test_wells_are_found_beside_drawn_zones_but_not_beside_drawn_arenas(tmp_path, filmed):
    _, track = filmed
    whole = {"name": "all", "box": [0, 0, 320, 320]}
    result = track(regions=regions_file(tmp_path, whole | {"kind": "zone"}))
    assert len(result.table("arenas")) == 12 and len(result.table("zones")) == 11
    result = track(regions=regions_file(tmp_path, whole | {"kind": "arena"}))
    assert result.table("arenas").select("arena", "count").rows() == [("all", 11)]


def test_twenty_real_tubes_are_found_with_one_fly_in_each(tmp_path):
    scene = shared("footage/flies-in-tubes")
    phenomot.run(scene / "clip.mp4", tmp_path, subject="animals", population=20)
    table = Result.open(tmp_path / "clip").table("arenas")
    assert table["arena"].to_list() == [row + column for row in "ABCDEFGHIJ" for column in "12"]
    assert table.select("count", "occupancy").unique().rows() == [(1, "as expected")]
