import json

import pytest

from phenomot import formats
from tests.cli.conftest import cli  # noqa: F401

# ruff: noqa: F811
TRUTH = "1,4,10,20,30,40,1,1,1\n2,4,11,20,30,40,1,1,1\n"


@pytest.fixture
def suite(saved, tmp_path):
    for name in ("a", "b"):
        saved(TRUTH, f"suite/{name}/gt/gt.txt")
        saved(TRUTH.replace(",4,", ",-1,"), f"suite/{name}/det/det.txt")
        saved("[Sequence]\nimWidth=64\nimHeight=64\n", f"suite/{name}/seqinfo.ini")
    return tmp_path / "suite"


def test_the_suffix_chooses_the_format(cli, suite, tmp_path):
    run = cli("convert", suite / "a", tmp_path / "a.json", "--truth")
    assert run.code == 0 and "2 rows in 2 frames, 1 track" in run.out
    assert json.loads((tmp_path / "a.json").read_text())["annotations"][0]["track_id"] == 4


def test_several_sequences_go_into_a_folder(cli, suite, tmp_path):
    assert cli("convert", suite, "-o", tmp_path / "out", "--to", "yolo").code == 0
    assert [(t.facts.name, len(t)) for t in formats.read_all(tmp_path / "out")] == [
        ("a", 2),
        ("b", 2),
    ]


def test_results_are_converted_with_their_frame_size(cli, suite, tmp_path):
    assert cli("track", suite, "-o", tmp_path / "run", "--method", "iou").code == 0
    assert cli("convert", tmp_path / "run", tmp_path / "out", "--to", "cvat").code == 0
    table = formats.read(tmp_path / "out" / "b.xml")
    assert (table.track_count, table.facts.size) == (1, (64, 64))


def test_options_reach_the_reader(cli, saved, tmp_path):
    path = saved("1,1,100,200,20,40\n", "worms.txt")
    refused = cli("convert", path, tmp_path / "a.csv")
    assert refused.code == 1 and "--xy centre" in refused.err and not (tmp_path / "a.csv").exists()
    assert cli("convert", path, tmp_path / "a.csv", "--xy", "centre").code == 0
    assert formats.read(tmp_path / "a.csv").boxes.tolist() == [[90, 180, 20, 40]]


def test_nothing_is_written_over_unasked(cli, saved):
    path, other = saved(TRUTH, "a.txt"), saved("mine", "b.csv")
    assert "also the input" in cli("convert", path, path, "--overwrite").err
    assert "--overwrite" in cli("convert", path, other).err
    assert (path.read_text(), other.read_text()) == (TRUTH, "mine")
    assert cli("convert", path, other, "--overwrite").code == 0
    assert len(formats.read(other)) == 2


@pytest.mark.parametrize(
    ("format", "message"),
    [("cvat", "Run phenomot track first"), ("mots", "holds masks"), ("cocoa", "Choose from: coco")],
)
def test_what_a_format_cannot_hold_is_refused(cli, suite, tmp_path, format, message):
    run = cli("convert", suite / "a", tmp_path / "out", "--to", format)
    assert run.code == 1 and message in run.err


def test_one_of_a_recordings_files_is_never_overwritten(cli, saved):
    text = "frame,X#wcentroid (cm),Y#wcentroid (cm)\n0,1.5,2\n1,1.6,2\n"
    first, _ = (saved(text, f"data/tank_fish{i}.csv") for i in (0, 1))
    assert cli("convert", first.parent, first, "--overwrite").code != 0
    assert first.read_text() == text
