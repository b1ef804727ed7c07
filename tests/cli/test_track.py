import json
import subprocess
import sys
from dataclasses import fields

import polars as pl
import pytest

import phenomot
from tests.experiment.scenes import contents, experiment, save, walkers

HEADER = "frame,time,track,x,y,width,height,score,class,status,reason"


def test_a_file_gives_the_result_folder(cli, tmp_path):
    done = cli("track", save(tmp_path / "tray.txt"), "-o", tmp_path / "out")
    assert (done.code, "tray: 4 tracks in 12 frames" in done.out) == (0, True)
    folder = tmp_path / "out/tray"
    assert (folder / "tracks.csv").read_text().startswith(HEADER)
    assert len((folder / "tracks.txt").read_text().splitlines()) == 48
    links = pl.read_csv(folder / "links.csv")
    assert len(links) == 44
    assert links["confidence"].is_between(0.9, 1).all()
    assert not links["forced"].any()
    record = json.loads((folder / "run.json").read_text())
    assert (record["format_version"], record["version"]) == (2, phenomot.__version__)
    assert record["inputs"][0]["path"] == str(tmp_path / "tray.txt")
    assert record["found"]["calibration"]


def test_an_empty_file_gives_empty_results(cli, tmp_path):
    (tmp_path / "none.txt").touch()
    assert cli("track", tmp_path / "none.txt", "-o", tmp_path / "out").code == 0
    assert (tmp_path / "out/none/tracks.csv").read_text().strip() == HEADER
    assert (tmp_path / "out/none/tracks.txt").read_text() == ""


def test_bad_boxes_are_set_aside_with_their_lines(cli, tmp_path):
    path = save(tmp_path / "tray.txt")
    path.write_text(path.read_text() + "3,-1,300,480,50,0,1\n4,-1,nan,4,50,50,1\n")
    assert cli("track", path, "-o", tmp_path / "out").code == 0
    rows = pl.read_csv(tmp_path / "out/tray/tracks.csv")
    first, second = rows.filter(status="rejected")["reason"]
    assert ("49" in first, "50" in second) == (True, True)
    assert rows["track"].count() == 48


@pytest.mark.parametrize("damage", [b"\x00\x01\x02\xff" * 50, b"1,-1,4,4,9,9,1\n2,-1,4,oops\n"])
def test_an_unreadable_file_is_one_line_and_leaves_earlier_results(cli, tmp_path, damage):
    path, out = save(tmp_path / "tray.txt"), tmp_path / "out"
    cli("track", path, "-o", out)
    before = contents(out / "tray")
    path.write_bytes(damage)
    failed = cli("track", path, "-o", out)
    assert failed.code == 1
    (line,) = failed.err.splitlines()
    assert "tray.txt" in line
    assert contents(out / "tray") == before


def test_a_bad_sequence_does_not_stop_the_rest(cli, tmp_path):
    folder = experiment(tmp_path / "in")
    (folder / "plant4.txt").write_bytes(b"\x00\xff" * 50)
    done = cli("track", folder, tmp_path / "gone.txt", "-o", tmp_path / "out")
    assert (done.code, "gone.txt" in done.err, "plant4.txt" in done.err) == (1, True, True)
    assert "6 sequences: 4 tracked, 2 failed" in done.out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--population", "0"], "--population must be above zero, not 0"),
        (["--fps", "nan"], "--fps must be above zero"),
        (["--interval", "4"], "such as 30s"),
        (["--fps", "2", "--interval", "4h"], "only one"),
        (["--start", "May"], "not a date"),
        (["--workers", "0"], "--workers"),
        (["--method", "srot"], "bytetrack"),
        (["--method", "sort", "--set", "colour=3"], "Choose from"),
        (["--set", "buffer=3"], "--method"),
        (["--rank-by", "sped"], "Cannot rank by"),
        (["--subject", "cows"], "leaves, plants, fruit, animals"),
        (["--regions", "nowhere.json"], "no such file"),
        (["--scale-points", "1,2,3"], "x1,y1,x2,y2,mm"),
    ],
)
def test_a_wrong_setting_is_refused_before_any_work(cli, tmp_path, flags, message):
    failed = cli("track", save(tmp_path / "tray.txt"), "-o", tmp_path / "out", *flags)
    assert (failed.code, message in failed.err, failed.err.count("\n")) == (1, True, 1)
    assert not (tmp_path / "out").exists()


def test_flags_override_a_settings_file_even_at_their_default(cli, tmp_path):
    save(tmp_path / "tray.txt")
    toml = tmp_path / "trial.toml"
    toml.write_text('inputs = ["tray.txt"]\nmethod = "sort"\nfps = 2\nmm-per-pixel = 0.5\n')
    flags = ["--method", "auto", "--interval", "4h", "--start", "2025-05-01"]
    assert cli("track", "--settings", toml, "-o", tmp_path / "out", *flags).code == 0
    (result,) = phenomot.open_results(tmp_path / "out")
    assert result.settings == phenomot.Settings(interval="4h", start="2025-05-01", mm_per_pixel=0.5)
    assert result.tracks().clock.seconds[2] == 8 * 3600


def test_every_setting_has_a_flag(cli):
    printed = cli("track", "--help").out
    for setting in fields(phenomot.Settings):
        flag = setting.metadata.get("flag", "--" + setting.name.replace("_", "-"))
        assert flag.partition("/")[0] in printed


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from phenomot.cli.app import app; app(['--help'], standalone_mode=False);"
        "print({'numpy', 'polars', 'numba', 'pydantic', 'cv2'} & set(sys.modules))"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert printed.stdout.splitlines()[-1] == "set()"


def suite(folder):
    for seed, name in enumerate(["a", "b"]):
        save(folder / name / "det/det.txt", seed=seed)
        save(folder / name / "gt/gt.txt", seed=seed)
    return folder


def test_eval_pairs_a_suite_with_its_results(cli, tmp_path):
    cli("track", suite(tmp_path / "in"), "-o", tmp_path / "out")
    scores = json.loads(cli("eval", tmp_path / "in", tmp_path / "out", "--json").out)
    assert (scores["HOTA"], scores["IDSW"]) == (pytest.approx(100), 0)
    assert list(scores["sequences"]) == ["a", "b"]
    table = cli("eval", tmp_path / "in", tmp_path / "out").out.splitlines()
    assert table[3].split()[:2] == ["all", "100.0"]


@pytest.mark.parametrize("tracks", ["b", "b/tracks.txt", "b/tracks.csv", "."])
def test_eval_takes_one_sequence_in_any_form(cli, tmp_path, tracks):
    cli("track", suite(tmp_path / "in"), "-o", tmp_path / "out")
    printed = cli("eval", tmp_path / "in/b/gt/gt.txt", tmp_path / "out" / tracks, "--json").out
    assert json.loads(printed)["HOTA"] == pytest.approx(100)


def test_eval_does_not_score_only_the_sequences_that_finished(cli, tmp_path):
    cli("track", suite(tmp_path / "in") / "a", "-o", tmp_path / "out")
    failed = cli("eval", tmp_path / "in", tmp_path / "out")
    assert (failed.code, "no tracks for b" in failed.err) == (1, True)


def test_identities_in_the_input_are_not_used():
    found = walkers()
    scrambled = found.with_rows(found.rows.with_columns(pl.col("track").shuffle(1)))
    assert phenomot.track(scrambled).tracks.tolist() == phenomot.track(found).tracks.tolist()
