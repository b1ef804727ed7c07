import json
import os
import shutil

import pytest

import phenomot
from phenomot.errors import InputError
from phenomot.experiment.scoring import paired
from tests.experiment.scenes import contents, experiment, save, states, walkers


def calibration(result):
    return result.record["found"]["calibration"]


def test_inputs_of_one_name_get_a_folder_each(tmp_path):
    first, second = save(tmp_path / "may/tray.txt"), save(tmp_path / "june/Tray.txt", objects=2)
    summary = phenomot.run([first, second, first], tmp_path / "out")
    assert {r.name: r.counts["tracks"] for r in summary.results} == {"may-tray": 4, "june-Tray": 2}


def test_a_later_input_of_the_same_name_leaves_the_earlier_results(tmp_path):
    first, second = save(tmp_path / "may/tray.txt"), save(tmp_path / "june/tray.txt", objects=2)
    phenomot.run(first, tmp_path / "out")
    assert states(phenomot.run(second, tmp_path / "out")) == {"june-tray": "tracked"}
    again = phenomot.run([second, first], tmp_path / "out")
    assert states(again) == {"june-tray": "unchanged", "tray": "unchanged"}


def test_a_moved_input_keeps_its_folder(tmp_path):
    phenomot.run(experiment(tmp_path / "in"), tmp_path / "out")
    phenomot.run(shutil.move(tmp_path / "in", tmp_path / "moved"), tmp_path / "out")
    assert len(phenomot.open_results(tmp_path / "out")) == 4


def test_results_outlive_their_input_and_its_namesakes(tmp_path):
    phenomot.run(save(tmp_path / "may/tray.txt"), tmp_path / "out")
    shutil.rmtree(tmp_path / "may")
    with pytest.warns(phenomot.PhenomotWarning, match="lost their input"):
        phenomot.run(save(tmp_path / "june/tray.txt", seed=1), tmp_path / "out")
    assert [one.name for one in phenomot.open_results(tmp_path / "out")] == ["june-tray", "tray"]


def test_a_folder_of_the_users_own_is_not_written_to(tmp_path):
    (tmp_path / "out/tray").mkdir(parents=True)
    (tmp_path / "out/tray/tracks.csv").write_text("mine")
    (result,) = phenomot.run(save(tmp_path / "in/tray.txt"), tmp_path / "out").results
    assert (result.name, (tmp_path / "out/tray/tracks.csv").read_text()) == ("in-tray", "mine")


@pytest.mark.parametrize("own", ["calibration.json", "tables/objects.csv"])
def test_files_of_the_users_own_in_out_are_not_overwritten(tmp_path, own):
    (tmp_path / "out/tables").mkdir(parents=True)
    (tmp_path / "out" / own).write_text("{}")
    with pytest.raises(InputError, match="not written by phenomot"):
        phenomot.run(experiment(tmp_path / "in"), tmp_path / "out")
    assert contents(tmp_path / "out") == {own: b"{}"}


@pytest.mark.parametrize("inside", ["out", "."])
def test_results_inside_the_input_are_not_input(tmp_path, inside):
    phenomot.run(experiment(tmp_path), tmp_path / inside)
    expected = {f"plant{i}": "unchanged" for i in range(4)}
    assert states(phenomot.run(tmp_path, tmp_path / inside)) == expected
    assert list(states(phenomot.run(tmp_path, tmp_path / "other"))) == list(expected)


def test_only_what_changed_is_tracked_again(tmp_path):
    folder, out = experiment(tmp_path / "in"), tmp_path / "out"
    phenomot.run(folder, out)
    save(folder / "plant1.txt", seed=1, frames=13)
    os.utime(folder / "plant2.txt")
    (out / "plant3/tracks.txt").unlink()
    expected = ["unchanged", "tracked", "unchanged", "tracked"]
    assert list(states(phenomot.run(folder, out)).values()) == expected
    assert set(states(phenomot.run(folder, out, fps=3)).values()) == {"tracked"}


def test_a_pooled_calibration_is_kept_until_a_new_one_is_asked_for(tmp_path):
    folder, out = experiment(tmp_path / "in"), tmp_path / "out"
    first = calibration(phenomot.run(folder, out).results[0])
    save(folder / "plant1.txt", seed=1, frames=13)
    save(folder / "plant9.txt", seed=9)
    assert all(calibration(one) == first for one in phenomot.run(folder, out).results)
    renewed = [calibration(one) for one in phenomot.run(folder, out, recalibrate=True).results]
    assert all(one == renewed[0] != first for one in renewed)


def test_a_pooled_calibration_does_not_serve_other_cues(tmp_path):
    folder, out = experiment(tmp_path / "in"), tmp_path / "out"
    first = calibration(phenomot.run(folder, out).results[0])
    save(folder / "plant1.txt", seed=1, frames=13)
    assert calibration(phenomot.run(folder, out, mm_per_pixel=2).results[0]) == first
    assert calibration(phenomot.run(folder, out, pixels=False).results[0]) != first


def test_a_sequence_folder_and_its_detections_are_one_sequence(tmp_path):
    phenomot.run(save(tmp_path / "tray/det/det.txt"), tmp_path / "out")
    assert states(phenomot.run(tmp_path / "tray", tmp_path / "out")) == {"tray": "unchanged"}


def test_the_command_and_the_function_pool_alike(tmp_path):
    folder = experiment(tmp_path / "in")
    stored = [result.tracks() for result in phenomot.run(folder, tmp_path / "out").results]
    for kept, fresh in zip(stored, phenomot.track(phenomot.read_all(folder)), strict=True):
        assert kept.rows.equals(fresh.rows)


@pytest.mark.parametrize("record", ["plant2/run.json", "experiment.json"])
def test_a_run_is_repeated_from_its_record(tmp_path, record):
    folder, out = experiment(tmp_path / "in"), tmp_path / "out"
    phenomot.run(folder, out, interval="4h", mm_per_pixel=0.2)
    save(folder / "plant1.txt", seed=1, frames=13)  # a fresh pool would now differ
    phenomot.run(folder, out, interval="4h", mm_per_pixel=0.2)
    for result in phenomot.run(out / record, tmp_path / "again").results:
        assert contents(result.folder) == contents(out / result.name)


def test_one_sequence_repeated_with_other_settings_makes_the_others_old(tmp_path):
    folder, out = experiment(tmp_path / "in"), tmp_path / "out"
    phenomot.run(folder, out, fps=2)
    phenomot.run(out / "plant2/run.json", out, fps=2)
    assert not (out / "tables/caveats.csv").exists()
    with pytest.warns(phenomot.PhenomotWarning, match="other settings: plant0, plant1"):
        phenomot.run(out / "plant2/run.json", out, fps=3)
    assert (out / "tables/caveats.csv").read_text().count("old") == 3
    for result in out.glob("plant*"):
        (tmp_path / "truth" / result.name / "gt").mkdir(parents=True)
        shutil.copy(result / "tracks.txt", tmp_path / "truth" / result.name / "gt/gt.txt")
    with pytest.warns(phenomot.PhenomotWarning, match="plant0 is old"):
        paired(tmp_path / "truth", out)


def test_tracking_a_result_again_takes_no_filled_box_for_a_sighting():
    found = walkers(frames=40)
    first = phenomot.track(found.filter(found.frames != 20))
    again = phenomot.track(first)
    assert (first.rows["status"] == "filled").sum() == 4
    assert again.rows["status"].equals(first.rows["status"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("populaton = 3", "Unknown setting 'populaton'. Choose from: population"),
        ('population = "many"', "population is 'many'"),
        ("interval = 4h", "line 1"),
    ],
)
def test_a_wrong_settings_file_is_named(tmp_path, text, message):
    (tmp_path / "trial.toml").write_text(text)
    with pytest.raises(InputError, match=f"trial.toml.*{message}"):
        phenomot.run(save(tmp_path / "tray.txt"), tmp_path / "out", tmp_path / "trial.toml")


def test_results_of_a_newer_format_are_refused_and_kept(tmp_path):
    path, out = save(tmp_path / "tray.txt"), tmp_path / "out"
    (result,) = phenomot.run(path, out).results
    (out / "tray/run.json").write_text(json.dumps(result.record | {"format_version": 99}))
    before = contents(out)
    with pytest.raises(InputError, match="Upgrade"):
        phenomot.open_results(out)
    assert "Upgrade" in phenomot.run(path, out).failed[0].error
    assert contents(out) == before


def test_track_says_what_it_takes():
    with pytest.raises(InputError, match="takes Detections, not ndarray"):
        phenomot.track(walkers().boxes)


def test_every_public_name_loads():
    assert all(getattr(phenomot, name) for name in phenomot.__all__)
