import pickle

import numpy as np
import pytest

import phenomot
from phenomot import formats
from phenomot.errors import InputError

DET = "1,-1,10.5,20,30,40,0.9,-1,-1,-1\n3,-1,11,21,30,40,0.8,-1,-1,-1\n"
INFO = "[Sequence]\nname=x\nframeRate=2\nseqLength=4\nimWidth=640\nimHeight=480\nimDir=img1\n"


@pytest.mark.parametrize(
    "text",
    [
        DET,
        DET.replace(",", ", "),
        DET.replace(",", " "),
        DET.replace(",", "   "),
        DET.replace(",", "\t"),
        DET.replace(",", ";").replace(".", ","),
        DET.replace("\n", ",\r\n"),
        DET.replace("\n", "\r"),
        DET.replace(",-1,-1,-1", ""),
        DET.replace("1,-1,10.5", "1.0e+00,-1.0,1.05e1"),
        "\ufeff# from the detector\n\n" + DET.rstrip(),
    ],
)
def test_dialects_give_the_same_rows(saved, text):
    table = formats.read(saved(text, "a.txt"))
    assert table.frames.tolist() == [1, 3]
    assert table.boxes.tolist() == [[10.5, 20, 30, 40], [11, 21, 30, 40]]
    assert table.scores.tolist() == [0.9, 0.8]
    assert (table.track_count, table.own_columns, table.facts.name) == (0, [], "a")


def test_nine_columns_are_flag_class_and_visibility(saved):
    table = formats.read(saved("1,7,1,2,3,4,0,12,0.25\n", "a.txt"))
    assert table.rows.select("track", "score", "class", "visibility").row(0) == (7, 0, "12", 0.25)


def test_features_after_the_tenth_column_are_embeddings(saved):
    table = formats.read(saved("1,-1,1,2,3,4,1,-1,-1,-1" + ",0.5" * 128, "a.txt"))
    assert np.array_equal(table.embeddings, np.full((1, 128), 0.5))


@pytest.mark.parametrize("text", ["", "\n\n", "\ufeff"])
def test_an_empty_file_is_an_empty_table(saved, text):
    assert len(formats.read(saved(text, "a.txt"))) == 0


def test_holes_are_frames_without_detections(saved):
    table = formats.read(saved("3,-1,1,1,5,5,1\n7,-1,1,1,5,5,1\n", "a.txt"))
    assert table.clock.frames.tolist() == [3, 4, 5, 6, 7]


def test_bad_boxes_stay_with_their_line(saved):
    text = "1,-1,300,480,50,0,1\n\n1,-1,nan,1,5,5,1\n1,-1,1,1,,,1\n1,-1,1,1,5,5,1\n"
    table = formats.read(saved(text, "a.txt"))
    assert table.rows["_line"].to_list() == [1, 3, 4, 5]
    assert table.usable.tolist() == [False, False, False, True]


def test_time_stamps_keep_every_digit(saved):
    table = formats.read(saved("1600938555123456789,-1,1,1,5,5,1\n2.0,-1,1,1,5,5,1\n", "a.txt"))
    assert table.frames.tolist() == [1600938555123456789, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (DET + "4,-1,oops,1,5,5,1\n", r"a\.txt, line 3: 'oops' in x is not a number"),
        (DET + "4.5,-1,1,1,5,5,1\n", r"a\.txt, line 3: '4.5' in frame is not a whole"),
        (DET + ",-1,1,1,5,5,1\n", r"a\.txt, line 3: the frame number is missing"),
        ("1,2,3\n4,5,6\n", r"a\.txt, line 1: .*header"),
        (bytes(range(256)), r"a\.txt, line 1: not a format"),
    ],
)
def test_an_unreadable_file_gets_one_line(saved, content, message):
    with pytest.raises(InputError, match=message) as caught:
        formats.read(saved(content, "a.txt"))
    assert "\n" not in str(caught.value)


def test_a_long_file_read_in_slices_is_the_same(saved, monkeypatch):
    path = saved(
        "".join(f"{i},-1,{i}.5,1,5,5,0.5,-1,-1,-1\n" + "\n" * (i % 3) for i in range(40)), "a.txt"
    )
    whole = formats.read(path)
    monkeypatch.setattr("phenomot.formats.tabular.delimited._SLICE_BYTES", 100)
    assert len(whole) == 40 and formats.read(path).rows.equals(whole.rows)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"nowhere\.txt: cannot be read"):
        formats.read(tmp_path / "nowhere.txt")


@pytest.fixture
def folder(saved):
    saved(DET, "suite/row1/det/det.txt")
    saved("1,5,1,1,5,5,1,1,1\n", "suite/row1/gt/gt.txt")
    for frame in range(1, 5):
        saved("", f"suite/row1/img1/{frame:06}.jpg")
    return saved(INFO, "suite/row1/seqinfo.ini").parent


@pytest.mark.parametrize("inner", ["", "det/det.txt", "gt/gt.txt"])
def test_a_sequence_folder_gives_clock_size_and_photos(folder, inner):
    table = formats.read(folder / inner)
    assert table.clock.seconds.tolist() == [0, 0.5, 1, 1.5]
    assert table.clock.names[3] == "000004.jpg"
    assert (table.facts.name, table.facts.size) == ("row1", (640, 480))
    assert table.facts.media == str(folder / "img1")


def test_a_daily_rate_gives_whole_days(folder):
    (folder / "seqinfo.ini").write_text(INFO.replace("Rate=2", "Rate=1.15741e-05"))
    assert formats.read(folder).rows["time"].to_list() == [0, 2 * 86400]


def test_tracking_gets_detections_and_scoring_gets_truth(folder):
    (found,) = formats.find(folder.parent)
    (truth,) = formats.find(folder.parent, truth=True)
    assert pickle.loads(pickle.dumps(found)).read().track_count == 0
    assert truth.read().tracks.tolist() == [5]
    assert [path.name for path in found.files()] == ["det.txt", "seqinfo.ini"]


def test_truth_is_never_a_fallback_for_tracking(folder):
    (folder / "det" / "det.txt").unlink()
    assert formats.find(folder.parent) == []


def test_a_length_of_millions_of_empty_frames_takes_no_memory(tmp_path):
    (tmp_path / "det").mkdir()
    (tmp_path / "det/det.txt").write_text("".join(f"{f},-1,5,5,9,9,1\n" for f in range(3, 103)))
    (tmp_path / "seqinfo.ini").write_text("[Sequence]\nframeRate=10\nseqLength=19000000\n")
    (result,) = phenomot.run(tmp_path / "det/det.txt", tmp_path / "out").results
    assert "19,000,000 frames" in result.record["warnings"][0]
    assert (result.counts["frames"], result.counts["tracks"]) == (102, 1)
    assert result.tracks().clock.seconds[-1] == pytest.approx(1_899_999.9)


def test_the_origin_moves_two_corners_and_keeps_their_size(saved):
    table = formats.read(saved("1,1,10,20,30,50,1\n", "boxes.txt"), xy="corners", origin=1)
    assert table.boxes.tolist() == [[9, 19, 20, 30]]


def test_detections_without_ids_make_no_empty_file_of_truth(saved, tmp_path):
    with pytest.raises(InputError, match="no row has an id"):
        formats.write(formats.read(saved(DET, "det.txt")), tmp_path / "gt.txt", "mot-gt")
    assert not (tmp_path / "gt.txt").exists()
