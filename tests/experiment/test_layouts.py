"""Experiments as people lay them out, and as they change them afterwards."""

import json
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from PIL import Image

import phenomot
from phenomot import InputError, PhenomotWarning, media, simulate
from phenomot.corrections import actions
from phenomot.data import Clock
from phenomot.experiment.edits import Review
from phenomot.experiment.learning.weak_labels import recordings
from phenomot.experiment.scoring import paired
from tests.experiment.scenes import experiment, save, states, walkers

PLANTS, DAYS = ("plant1", "plant2"), (1, 2, 5, 6)


def table(out, name):
    return pl.read_csv(out / "tables" / f"{name}.csv")


def days_of(result):
    return (result.tracks().clock.seconds / 86400).tolist()


def photograph(folder, pattern, plants=PLANTS):
    for plant in plants:
        scene = simulate.rosette(seed=PLANTS.index(plant))
        for day in DAYS:
            path = folder / pattern.format(plant=plant, day=day)
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(scene.draw(14 + day)).save(path)
    return folder


@pytest.mark.parametrize("pattern", ["{plant}_2025-05-0{day}.png", "2025-05-0{day}/{plant}.png"])
def test_photos_of_several_plants_in_one_folder_or_in_one_for_each_day(tmp_path, pattern):
    photograph(tmp_path / "photos", pattern)
    (tmp_path / "photos/notes").mkdir()
    results = phenomot.run(tmp_path / "photos", tmp_path / "out").results
    assert [one.facts.name for one in recordings([tmp_path / "photos"])] == list(PLANTS)
    assert [(one.name, days_of(one)) for one in results] == [(p, [0, 1, 4, 5]) for p in PLANTS]
    assert all(one.table("objects")["sightings"].max() == 4 for one in results)
    assert len(list(Review(tmp_path / "out").export("labels").rglob("*.png"))) == 8


@pytest.mark.parametrize("format", ["csv", "coco", "cvat", "yolo", "labels"])
def test_annotations_of_several_plants_are_a_sequence_for_each(tmp_path, format):
    names = [f"{plant}_2025-05-0{day}.png" for plant in PLANTS for day in DAYS]
    place = tmp_path / "all"
    if format == "csv":
        place.write_text("file,x,y,w,h\n" + "".join(f"{name},4,4,8,8\n" for name in names))
    elif format == "coco":
        images = [{"id": i, "file_name": name} for i, name in enumerate(names)]
        boxes = [{"image_id": i, "bbox": [4, 4, 8, 8]} for i in range(len(names))]
        place.write_text(json.dumps({"images": images, "annotations": boxes}))
    elif format == "cvat":
        box = '<box label="leaf" xtl="4" ytl="4" xbr="12" ybr="12"/>'
        images = "".join(f'<image name="{name}">{box}</image>' for name in names)
        place.write_text(f"<annotations>{images}</annotations>")
    else:
        place.mkdir()
        for name in names:
            if format == "yolo":
                (place / name).with_suffix(".txt").write_text("0 0.5 0.5 0.5 0.5\n")
            else:
                Image.fromarray(np.pad(np.ones((8, 8), np.uint8), 4)).save(place / name)
    found = phenomot.read_all(place, image_size="16x16")
    assert [one.facts.name for one in found] == list(PLANTS)
    for one in found:
        assert (one.clock.seconds / 86400).tolist() == [0, 1, 4, 5]
        assert one.boxes.tolist() == [[4, 4, 8, 8]] * 4


@pytest.mark.parametrize("method", ["auto", "sort"])
@pytest.mark.parametrize(
    "frames", [[*range(1, 102, 10), 110], np.cumsum([3, 4] * 6), np.rint(np.arange(12) * 29.97)]
)
def test_rows_on_about_every_nth_frame_are_not_taken_for_clutter(frames, method):
    found = walkers()
    sampled = phenomot.Detections.from_xywh(np.repeat(frames, 4), found.boxes)
    tracks = phenomot.track(sampled, method, fps=2)
    assert (tracks.track_count, len(tracks.tracked())) == (4, 48)
    assert tracks.clock.seconds[-1] == (frames[-1] - frames[0]) / 2


def test_detections_take_their_time_from_their_photos(tmp_path):
    save(tmp_path / "pot/det/det.txt", frames=4)
    (tmp_path / "pot/img1").mkdir()
    for day in DAYS:
        Image.new("RGB", (600, 200)).save(tmp_path / f"pot/img1/2025-05-0{day}.jpg")
    (result,) = phenomot.run(tmp_path / "pot", tmp_path / "out", pixels=False).results
    assert days_of(result) == [0, 1, 4, 5]


def test_pixels_that_were_asked_for_and_are_missing_are_reported(tmp_path):
    summary = phenomot.run(save(tmp_path / "tray.txt"), tmp_path / "out", pixels=True)
    assert "no video or photos" in summary.outcomes[0].warnings[0]


def test_a_column_plant_in_any_case_keeps_leaves_to_their_plant():
    found = walkers(objects=2)
    # The second object's place passes from plant B to plant C.
    plants = np.where(found.tracks == 1, "A", np.where(found.frames > 6, "C", "B"))
    found = found.with_rows(found.rows.with_columns(Plant=pl.Series(plants)))
    objects = phenomot.measure(phenomot.track(found, subject="leaves")).objects
    assert sorted(objects["plant"]) == ["A", "B", "C"]
    assert phenomot.track(found, subject="animals").track_count == 2  # a bee may visit several


def test_plants_in_one_place_are_refused_with_the_way_to_part_them():
    rows = walkers().rows
    both = pl.concat([rows.with_columns(plant=pl.lit(name)) for name in "AB"])
    with pytest.raises(InputError, match="--columns sequence=plant"):
        phenomot.track(walkers().with_rows(both), subject="leaves")


def test_scores_pair_frames_by_their_photos():
    truth = walkers(frames=6)
    names = tuple(f"IMG_{n}.jpg" for n in range(6))
    later = truth.filter(truth.frames > 1)
    rows = later.rows.with_columns(pl.col("frame") - 1)
    tracks = replace(later, rows=rows, clock=Clock(np.arange(1, 6), names=names[1:]))
    scores = phenomot.evaluate(truth.with_clock(Clock(truth.clock.frames, names=names)), tracks)
    assert (scores["LocA"], scores["MOTA"]) == pytest.approx((100, 100 * 5 / 6))


@pytest.fixture
def project(tmp_path):
    """Two tracked plants, of which the first has had a track deleted in review."""
    phenomot.run(experiment(tmp_path / "may/in", 2), tmp_path / "may/out")
    review = Review(tmp_path / "may/out")
    review.session("plant0").edit(actions.delete_track, track=1)
    review.save()
    return tmp_path / "may"


def counts(out):
    return dict(table(out, "sequences").select("sequence", "count").iter_rows())


def test_a_copied_project_keeps_its_folders_and_edits(project):
    copy = shutil.copytree(project, project.with_name("copy"))
    phenomot.run(copy / "in", copy / "out")
    assert counts(copy / "out") == {"plant0": 3, "plant1": 4}


def test_a_renamed_input_takes_its_folder_and_edits_along(project):
    (project / "in/plant0.txt").rename(project / "in/wild.txt")
    phenomot.run(project / "in", project / "out")
    assert counts(project / "out") == {"plant1": 4, "wild": 3}


def test_sequences_that_a_run_leaves_behind_are_named_and_kept(project):
    with pytest.warns(PhenomotWarning, match="other settings: plant1"):
        phenomot.run(project / "in/plant0.txt", project / "out", fps=2)
    (project / "in/plant1.txt").unlink()
    with pytest.warns(PhenomotWarning, match="lost their input: plant1"):
        phenomot.run(project / "in", project / "out", fps=2)
    assert counts(project / "out") == {"plant0": 3, "plant1": 4}


def test_a_repeat_covers_batches_that_were_added(project):
    phenomot.run(save(project / "more/plant9.txt", seed=9), project / "out")
    again = phenomot.run(project / "out/experiment.json", project / "again")
    assert sorted(states(again)) == ["plant0", "plant1", "plant9"]


def test_earlier_batches_keep_their_sample_facts(tmp_path):
    for seed, (batch, fact) in enumerate([("a", "genotype"), ("b", "treatment"), ("c", None)]):
        (sheet := tmp_path / f"{batch}.csv").write_text(f"sequence,{fact}\n{batch}1,of {batch}\n")
        given = save(tmp_path / batch / f"{batch}1.txt", seed=seed)
        phenomot.run(given, tmp_path / "out", samples=fact and sheet)
    facts = table(tmp_path / "out", "sequences").select("genotype", "treatment").rows()
    assert facts == [("of a", None), (None, "of b"), (None, None)]


def test_a_sheet_may_name_sequences_by_their_paths_and_with_padding(tmp_path):
    for seed, name in enumerate(["in/wet/p1.txt", "in/dry/p1.txt", "in/p2.txt"]):
        save(tmp_path / name, seed=seed)
    (tmp_path / "s.csv").write_text("file,water\nwet/p1.txt,9\ndry\\p1.txt,1\nP02,5\n")
    phenomot.run(tmp_path / "in", tmp_path / "out", samples=tmp_path / "s.csv")
    water = dict(table(tmp_path / "out", "sequences").select("sequence", "water").iter_rows())
    assert water == {"dry-p1": 1, "p2": 5, "wet-p1": 9}


def test_regions_match_names_loosely_and_say_when_they_match_none(tmp_path):
    def run(name):
        region = {"name": "all", "kind": "ignore", "box": [0, 0, 900, 900], "sequences": [name]}
        (path := tmp_path / "regions.json").write_text(json.dumps({"regions": [region]}))
        summary = phenomot.run(save(tmp_path / "Tray2.txt"), tmp_path / "out", regions=path)
        return summary.outcomes[0].counts["tracks"]

    assert run("tray02.txt") == 0
    with pytest.warns(PhenomotWarning, match="no sequence is named as in 'all'"):
        assert run("tray3") == 4


def test_a_plant_is_not_counted_twice_when_another_joins_its_folder(tmp_path):
    for plant in PLANTS[::-1]:
        photos = photograph(tmp_path / "photos", "{plant}_2025-05-0{day}.png", [plant])
        phenomot.run(photos, tmp_path / "out")
    assert table(tmp_path / "out", "sequences")["sequence"].to_list() == list(PLANTS)


def test_annotations_find_their_photos_in_a_folder_for_each_day(tmp_path):
    photos = photograph(tmp_path, "2025-05-0{day}/{plant}.png")
    names = [path.relative_to(photos).as_posix() for path in sorted(photos.rglob("*.png"))]
    (photos / "boxes.csv").write_text("file,x,y,w,h\n" + "".join(f"{n},4,4,8,8\n" for n in names))
    for plant, found in zip(PLANTS, phenomot.read_all(photos / "boxes.csv"), strict=True):
        with media.frames_of(found) as frames:
            last = media.read_image(photos / f"2025-05-06/{plant}.png")
            assert np.array_equal(frames.read(3), last)


def test_saved_detections_are_tracked_with_their_photos_on_request(tmp_path):
    photos = photograph(tmp_path / "photos", "{day}.png", PLANTS[:1])
    phenomot.write(phenomot.detect(photos), tmp_path / "found.parquet")
    (outcome,) = phenomot.run(tmp_path / "found.parquet", tmp_path / "out", pixels=True).outcomes
    assert not outcome.warnings and "image registration" in outcome.lines[-1]


def test_a_late_germinator_keeps_its_dates():
    found = walkers(frames=14)
    found = found.filter(found.frames >= 3 * found.tracks - 2)
    grown = found.boxes
    grown[:, 2:] = 8 + 2 * (found.frames - 3 * found.tracks + 2)[:, None]
    late = phenomot.Detections.from_xywh(found.frames + 5, grown)
    tracks = phenomot.track(late, subject="leaves", interval="1d", start="2025-05-01")
    emerged = phenomot.measure(tracks).objects["emergence_date"].dt.day()
    assert sorted(emerged) == [6, 9, 12, 15]


@pytest.mark.parametrize("name", ["may/boxes.csv", "april/other.csv"])
def test_a_file_that_only_begins_like_a_lost_one_leaves_its_results_alone(tmp_path, name):
    def saved(path, x):
        path.parent.mkdir(exist_ok=True)
        path.write_text(
            "frame,x,y,w,h\n" + "".join(f"{f},{5 + x * (f > 200)},5,9,9\n" for f in range(300))
        )
        return path

    phenomot.run(first := saved(tmp_path / "april/boxes.csv", 0), tmp_path / "out")
    first.unlink()
    with pytest.warns(PhenomotWarning, match="lost their input: boxes"):
        phenomot.run(saved(tmp_path / name, 1), tmp_path / "out")
    assert len(phenomot.open_results(tmp_path / "out")) == 2


def test_a_folder_is_kept_whole_on_request_and_videos_in_day_folders_stay(tmp_path):
    photos = photograph(tmp_path / "photos", "{plant}_{day}00.png")
    (result,) = phenomot.run(photos, tmp_path / "out", sequence="whole").results
    assert (result.name, result.counts["frames"]) == ("photos", 8)
    for day in ("day1", "day2"):
        (tmp_path / "clips" / day).mkdir(parents=True)
        (tmp_path / "clips" / day / "tank.mp4").touch()
        Image.new("L", (4, 4)).save(tmp_path / "clips" / day / "background.png")
    assert [one.path.name for one in media.find(tmp_path / "clips")] == ["tank.mp4"] * 2


def test_truth_is_paired_with_tracks_under_a_longer_name_or_from_another_frame(tmp_path):
    for seed, name in enumerate(["a/p1", "a/p2", "b/p1", "b/p2"]):
        for kind in ("det", "gt"):
            save(tmp_path / "in" / name / kind / f"{kind}.txt", seed=seed)
    phenomot.run(tmp_path / "in", tmp_path / "out")
    with pytest.warns(PhenomotWarning, match="no truth for b-p1"):
        assert phenomot.evaluate(*paired(tmp_path / "in/a", tmp_path / "out"))["MOTA"] == 100
    truth = tmp_path / "in/a/p1/gt/gt.txt"
    phenomot.write(phenomot.read(truth, frame_offset=5), tmp_path / "later.txt")
    assert phenomot.evaluate(*paired(truth, tmp_path / "later.txt", frame_offset=5))["MOTA"] == 100
