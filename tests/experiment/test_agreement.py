"""Whatever happens to a result folder, the next command leaves its files in agreement."""

import errno
import itertools
import json
import os
import random
import shutil
import tarfile
import warnings
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl
import pytest
from PIL import Image

import phenomot
from phenomot import vision
from phenomot.corrections import actions
from phenomot.errors import InputError, PhenomotWarning
from phenomot.experiment import open_experiment
from phenomot.experiment.edits import Review
from phenomot.experiment.edits.edit_folder import log_in
from tests.experiment.scenes import contents, experiment, save, states

pytestmark = pytest.mark.filterwarnings("ignore::phenomot.PhenomotWarning")
SHEET = "sequence,genotype,mm_per_pixel\nplant0,wild,0.5\nplant1,dwarf,0.5\n"


def track(project, out="out", **options):
    return phenomot.run(project / "in", project / out, samples=project / "sheet.csv", **options)


def delete_a_track(out, number=1):
    review = Review(out)
    review.session("plant0").edit(actions.delete_track, track=number)
    review.save()


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Two plants with a sample sheet. The first was tracked around an edit."""
    folder = tmp_path_factory.mktemp("project")
    experiment(folder / "in", 2)
    (folder / "sheet.csv").write_text(SHEET)
    track(folder)
    delete_a_track(folder / "out")
    track(folder)
    return folder, shutil.copytree(folder, tmp_path_factory.mktemp("kept") / "project")


@pytest.fixture
def project(original):
    folder, kept = original
    shutil.rmtree(folder)
    return shutil.copytree(kept, folder)


def pooled(out, name="sequences"):
    return pl.read_csv(out / f"tables/{name}.csv")


def counts(out):
    return dict(pooled(out).select("sequence", "count").iter_rows())


def caveats(out):
    return {one.sequence: one.state for one in open_experiment(out).caveats}


COMMANDS = {
    "track": track,
    "open_results": lambda project: phenomot.open_results(project / "out"),
    "review": lambda project: Review(project / "out"),
}
DAMAGE = {
    "cut short": lambda text: b"".join(text.splitlines(keepends=True)[:-1]),
    "emptied": lambda text: b"",
    "semicolons": lambda text: text.replace(b",", b";"),
    "one digit": lambda text: text.replace(b"1", b"7", 1),
    "other JSON": lambda text: b"{}",
    "a lost entry": lambda text: text.replace(b'"inputs"', b'"x"').replace(b'"bases"', b'"x"'),
    "deleted": None,
}


def damage(file, how):
    file.write_bytes(DAMAGE[how](file.read_bytes())) if DAMAGE[how] else file.unlink()


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    "harm",
    [
        {"plant0/objects.csv": "cut short", "plant1/tracks.csv": "emptied"},
        {"plant0/objects.csv": "semicolons", "plant1/timeline.csv": "one digit"},
        {"plant0/tracks.parquet": "emptied", "plant1/run.json": "cut short"},
        {"experiment.json": "cut short", "calibration.json": "a lost entry"},
        {"experiment.json": "deleted", "plant0/run.json": "deleted"},
        {"tables/objects.csv": "semicolons", "tables/contents.json": "other JSON"},
    ],
    ids=lambda harm: ", ".join(f"{name} {how}" for name, how in harm.items()),
)
def test_damaged_files_are_made_again_with_edits_facts_and_scale(project, command, harm):
    before = contents(project / "out")
    for name, how in harm.items():
        damage(project / "out" / name, how)
    COMMANDS[command](project)
    assert contents(project / "out") == before


def test_the_report_mends_too(project):
    before = contents(project / "out")
    damage(project / "out/plant0/objects.csv", "semicolons")
    phenomot.write_report(project / "out")
    assert before.items() <= contents(project / "out").items()


def test_a_table_that_was_changed_is_kept_aside(project):
    (result, _), file = phenomot.open_results(project / "out"), project / "out/plant0/objects.csv"
    file.write_text("my notes\n")
    with pytest.warns(PhenomotWarning, match=r"objects\.csv had been changed"):
        assert result.table("objects").height == 3
    assert [kept.read_text() for kept in file.parent.glob(".changed/*")] == ["my notes\n"]


@pytest.mark.parametrize("record", ["plant0/run.json", "experiment.json", "calibration.json"])
def test_a_record_that_is_lost_with_its_spare_is_made_again_by_track(project, record):
    before, file = contents(project / "out"), project / "out" / record
    damage(file, "cut short")
    file.with_name(f".{file.name}").unlink()
    assert "plant1" in [result.name for result in phenomot.open_results(project / "out")]
    assert not track(project).failed
    assert contents(project / "out") == before


def test_tracks_that_cannot_be_made_again_stop_no_other_sequence(project):
    damage(project / "out/plant0/tracks.parquet", "emptied")
    (project / "in/plant0.txt").unlink()
    assert caveats(project / "out") == {"plant0": "failed"}
    assert counts(project / "out") == {"plant1": 4}
    assert len(log_in(project / "out/plant0").edits) == 1


def test_edits_outlive_the_copy_that_they_are_replayed_on(project):
    delete_a_track(project / "out", 2)
    damage(project / "out/plant0/edits/base.parquet", "emptied")
    review = Review(project / "out")
    review.session("plant0").undo()
    review.save()
    assert counts(project / "out") == {"plant0": 3, "plant1": 4}


def test_an_undone_edit_that_the_tracks_were_solved_around_leaves_them(project):
    log_in(project / "out/plant0").undo()
    phenomot.open_results(project / "out")
    assert counts(project / "out") == {"plant0": 4, "plant1": 4}


@pytest.mark.parametrize("how", ["cut short", "semicolons"])
def test_a_released_folder_without_checksums_is_mended(tmp_path, how):
    with tarfile.open(Path(__file__).parents[1] / "regression/release-0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    out = tmp_path / "leaves"
    objects, untouched = pooled(out, "objects"), contents(out / "plant2")
    damage(out / "plant1/objects.csv", how)
    phenomot.open_results(out)
    assert pooled(out, "objects")["sequence", "track"].equals(objects["sequence", "track"])
    assert contents(out / "plant2") == untouched


def test_opening_a_folder_that_agrees_writes_nothing(project):
    def dates():
        files = (path for path in (project / "out").rglob("*") if path.is_file())
        return {path: path.stat().st_mtime_ns for path in files}

    before = dates()
    phenomot.open_results(project / "out")
    phenomot.open_results(project / "out/plant1")
    assert dates() == before


def test_an_unreadable_sequence_is_named(project):
    (project / "in/plant2.txt").write_text("1,-1,5,5,9,9,1\n2,-1,five\n")
    (failure,) = track(project).failed
    (caveat,) = open_experiment(project / "out").caveats
    assert (caveat.sequence, caveat.state, caveat.reason) == ("plant2", "failed", failure.error)
    assert pooled(project / "out", "caveats").rows() == [("plant2", "failed", failure.error)]
    with pytest.warns(PhenomotWarning, match="plant2 failed"):
        phenomot.open_results(project / "out")
    phenomot.run(project / "in/plant1.txt", project / "out", samples=project / "sheet.csv")
    assert caveats(project / "out") == {"plant2": "failed"}
    (project / "in/plant2.txt").unlink()
    track(project)
    assert not (project / "out/tables/caveats.csv").exists()


@pytest.mark.parametrize("given", ["in", "in/plant0.txt"])
@pytest.mark.parametrize("text", [b"1,-1,5,5,9,9,1\n2,-1,five\n", b"a,b\nc,d\n", b"\0\1\2" * 99])
def test_the_earlier_results_of_an_unreadable_sequence_are_left_out(project, text, given):
    before, file = contents(project / "out"), project / "in/plant0.txt"
    good = file.read_bytes()
    file.write_bytes(text)
    phenomot.run(project / given, project / "out", samples=project / "sheet.csv")
    assert counts(project / "out") == {"plant1": 4}
    assert list(caveats(project / "out")) == ["plant0"]
    assert [one.name for one in phenomot.open_results(project / "out")] == ["plant1"]
    file.write_bytes(good)
    assert set(states(track(project)).values()) == {"unchanged"}
    assert contents(project / "out") == before


def test_a_failure_is_not_laid_to_another_input_of_its_name(project):
    (project / "empty/plant1").mkdir(parents=True)
    summary = phenomot.run([project / "in", project / "empty/plant1"], project / "out")
    assert len(summary.failed) == len(caveats(project / "out")) == 1
    assert list(counts(project / "out")) == ["plant0", "plant1"]


def test_a_sequence_whose_input_was_removed_is_marked_as_old(project):
    (project / "in/plant0.txt").unlink()
    track(project)
    assert pooled(project / "out")["caveat"].to_list() == ["old", None]
    assert "caveat" in pooled(project / "out", "dictionary")["column"]
    shutil.move(project / "out/plant0", project / "elsewhere")
    assert (caveats(project / "out"), counts(project / "out")) == ({}, {"plant1": 4})


def test_a_copy_of_a_sequence_s_folder_does_not_count(project):
    shutil.copytree(project / "out/plant0", project / "out/plant0 - Copy")
    assert set(states(track(project)).values()) == {"unchanged"}
    assert counts(project / "out") == {"plant0": 3, "plant1": 4}
    assert caveats(project / "out") == {"plant0 - Copy": "left out"}


def test_a_renamed_folder_of_photos_does_not_count_twice(tmp_path):
    (photos := tmp_path / "in/pot").mkdir(parents=True)
    for day in range(1, 4):
        picture = Image.new("RGB", (96, 96), (70, 50, 40))
        picture.paste((60, 170, 50), (30, 30, 56 + day, 56 + day))
        picture.save(photos / f"{day}.png")
    options = {"detector": "plants", "pixels": False}
    phenomot.run(tmp_path / "in", tmp_path / "out", **options)
    photos.rename(tmp_path / "in/wild")
    phenomot.run(tmp_path / "in", tmp_path / "out", **options)
    assert list(counts(tmp_path / "out")) == ["wild"]


@contextmanager
def at_each_step(out, act):
    """Call `act(path)` before each call that changes what lies on the disk under `out`."""

    def watched(call):
        def step(*paths, **how):
            if not busy and Path(paths[-1]).is_relative_to(out):
                busy.append(True)
                try:
                    act(Path(paths[-1]))
                finally:
                    busy.clear()
            return call(*paths, **how)

        return step

    busy = []
    with pytest.MonkeyPatch.context() as patch:
        for name in ("replace", "rename", "unlink", "rmdir"):
            patch.setattr(os, name, watched(getattr(os, name)))
        yield


def grow_and_track(project):
    save(project / "in/plant1.txt", seed=1, objects=5)
    track(project)


def edit(project):
    delete_a_track(project / "out", 2)


def assert_in_agreement(out):
    """Hold the files against the edit log and each other, without the product's own checks."""
    record = json.loads((out / "plant0/run.json").read_text())
    assert record["counts"]["tracks"] == 4 - len(log_in(out / "plant0").edits)
    noted = pooled(out, "caveats").rows() if (out / "tables/caveats.csv").exists() else []
    failed = [name for name, state, why in noted if state == "failed" and "No space" in why]
    genotypes = {"plant0": "wild", "plant1": "dwarf"}
    assert dict(pooled(out)["sequence", "genotype"].rows()) == {
        name: genotype for name, genotype in genotypes.items() if name not in failed
    }
    for name in counts(out):
        tracks = set(pl.read_parquet(out / name / "tracks.parquet")["track"].drop_nulls())
        tables = [pl.read_csv(out / name / f"{n}.csv") for n in ("tracks", "links", "objects")]
        tables.append(pooled(out, "objects").filter(sequence=name))
        assert all(set(table["track"].drop_nulls()) == tracks for table in tables)
        assert counts(out)[name] == len(tracks)


@pytest.mark.parametrize("work", [grow_and_track, edit])
def test_a_kill_or_a_failed_write_at_every_step(project, original, tmp_path, work):
    out, rng, steps = project / "out", random.Random(0), []

    def copy(path):  # what a kill would leave at this instant
        steps.append(path)
        shutil.copytree(out, tmp_path / str(len(steps)))

    def fail(path):
        if next(number) == failing:
            raise OSError(errno.ENOSPC, "No space left on device", str(path))

    with at_each_step(out, copy):
        work(project)
    assert len(steps) > 30
    # A draft is thrown away whole, so that a few steps stand for all those within one.
    drafts = [n for n, path in enumerate(steps, 1) if path.parent.name == ".draft"]
    for failing in sorted(set(range(1, len(steps) + 1)) - set(rng.sample(drafts, len(drafts) - 3))):
        shutil.rmtree(out)
        shutil.copytree(original[1] / "out", out)
        number = itertools.count(1)
        with at_each_step(out, fail), suppress(InputError):
            work(project)
        for left in (out, tmp_path / str(failing)):
            rng.choice([phenomot.open_results, Review])(left)
            assert_in_agreement(left)


def test_a_run_that_was_killed_after_learning_keeps_the_sequence_s_name(tmp_path):
    (tmp_path / "out/tray/cache").mkdir(parents=True)
    for name in (vision.LEARNED_FILE, "arenas.json"):
        (tmp_path / "out/tray" / name).touch()
    assert list(states(phenomot.run(save(tmp_path / "in/tray.txt"), tmp_path / "out"))) == ["tray"]


def test_a_run_that_was_killed_says_what_it_lacks(tmp_path):
    def stop(label, done, total):
        if label == "Tracking" and done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        phenomot.run(
            experiment(tmp_path / "in", 2), tmp_path / "out", method="given", progress=stop
        )
    opened = open_experiment(tmp_path / "out")
    (done,), (lacking,) = opened.results, opened.caveats
    assert {done.name, lacking.sequence} == {"plant0", "plant1"}
    assert "has not finished" in lacking.reason
    assert list(counts(tmp_path / "out")) == [done.name]


@pytest.mark.parametrize("work", [grow_and_track, edit])
@pytest.mark.parametrize("folder", ["plant", "tables"])
def test_a_table_that_is_open_in_excel(project, work, folder):
    def refuse(path):  # as Windows does
        if path.name == "objects.csv" and path.parent.name.startswith(folder):
            raise PermissionError(errno.EACCES, "Access is denied", str(path))

    out = project / "out"
    with at_each_step(out, refuse), warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        with suppress(InputError):
            work(project)
        phenomot.open_results(out)
    assert "objects.csv: cannot be written (Access is denied). Close it" in str(warned[-1].message)
    phenomot.open_results(out)
    assert_in_agreement(out)
    assert counts(out) != {"plant0": 3, "plant1": 4}


def test_the_review_is_not_saved_while_the_pooled_tables_are_behind(project):
    def refuse(path):
        if "tables" in path.parts:
            raise PermissionError(errno.EACCES, "Permission denied", str(path))

    review = Review(project / "out")
    review.session("plant0").edit(actions.delete_track, track=2)
    with at_each_step(project / "out", refuse), pytest.raises(InputError, match="are behind"):
        review.save()
    assert review.unsaved_rows is not None
    review.save()
    assert (review.unsaved_rows, counts(project / "out")["plant0"]) == (None, 2)
