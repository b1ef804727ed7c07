"""The layouts of the papers' data sets, in miniature, from their descriptions."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from phenomot import formats
from phenomot.data import masks
from phenomot.errors import InputError, PhenomotWarning

STAMPS = [1600938555123456, 1600938555190123]


def test_canolatrack(saved, pictured, tmp_path):
    proposals = {}
    for plant in ("Plant-001", "Plant-002"):
        saved("1,1,5,5,10,10,1,1,1\n", f"val/{plant}/gt/gt.txt")
        for day in (1, 2):
            pictured((40, 20), f"val/{plant}/img/{day:08}.jpg")
            proposals[f"val/{plant}/{day:08}.txt"] = ["5,6,7,8,0.5\n"] * (day - 1)
    saved(json.dumps(proposals), "proposals.json")
    found, truth = formats.read_all(tmp_path), formats.read_all(tmp_path / "val", truth=True)
    for tables in (found, truth):
        assert [table.facts.name for table in tables] == ["Plant-001", "Plant-002"]
        assert tables[1].clock.names == ("00000001.jpg", "00000002.jpg")
        assert tables[1].facts.media == str(tmp_path / "val/Plant-002/img")
    assert found[0].rows.select("frame", "x", "height", "score").rows() == [(2, 5, 8, 0.5)]


def test_komatsuna_flat_folders_hold_several_plants(pictured, tmp_path):
    labels = np.zeros((20, 40, 3), np.uint8)
    labels[2:9, 2:9] = 0, 0, 255
    for name in ("00_00_000_05", "00_00_001_00", "00_01_000_05"):
        pictured(labels, f"multi_label/label_{name}.png")
        pictured((40, 20), f"multi_plant/rgb_{name}.png")
    assert formats.find(tmp_path) == []
    first, second = formats.read_all(tmp_path, truth=True)
    assert (first.facts.name, first.frames.tolist(), first.track_count) == ("00_00", [1, 2], 1)
    assert (second.frames.tolist(), second.clock.names) == ([1], ("rgb_00_01_000_05.png",))


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_bup_st20(saved, pictured, tmp_path, protocol):
    mask = np.zeros((20, 10), np.bool_, order="F" if protocol % 2 else "C")
    mask[3:9, 2:5] = True
    pepper = {"bbox": np.array([2, 3, 3, 6]), "instance_mask": mask, "semantic_label": "red"}
    saved(pickle.dumps({np.int64(7): pepper}, protocol), f"annotations/400/{STAMPS[1]}.pkl")
    saved(b"", f"annotations/400/{STAMPS[0]}.pkl")
    saved(
        pickle.dumps({0: {"bbox": [np.float32(2), 3, 3, 6]}}, protocol), f"m2f/400/{STAMPS[1]}.pkl"
    )
    for stamp in STAMPS:
        pictured((10, 20), f"rgb/400/{stamp}.tiff")
    truth, found = formats.read(tmp_path, truth=True), formats.read(tmp_path)
    assert truth.rows.select("frame", "track", "class").rows() == [(STAMPS[1], 7, "red")]
    assert np.array_equal(masks.decode(truth.rows["mask"][0]), mask)
    assert (found.facts.name, found.boxes.tolist(), found.track_count) == ("400", [[2, 3, 3, 6]], 0)
    assert found.clock.frames.tolist() == STAMPS
    assert found.clock.seconds == pytest.approx([0, 0.066667])


def test_bup_st20_truth_text_has_time_stamps_for_frames(saved, tmp_path):
    saved("".join(f"{stamp},1,2,3,3,6,1,1\n" for stamp in STAMPS), "ground_truth_final/400/gt.txt")
    assert formats.find(tmp_path) == []
    table = formats.read(tmp_path, truth=True)
    assert (table.facts.name, table.clock.frames.tolist()) == ("400", STAMPS)


def test_a_pickle_cannot_run_code(saved, tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    with pytest.raises(InputError, match="not allowed"):
        formats.read(saved(pickle.dumps({1: {"bbox": Toucher()}}), "400/1.pkl").parent)
    assert not (tmp_path / "touched").exists()


def test_a_pickle_cannot_hold_an_array_of_objects(saved):
    with pytest.raises(InputError, match="not one of numbers"):
        formats.read(saved(pickle.dumps({1: {"bbox": np.array([1, 2, 3, None])}}), "400/1.pkl"))


def test_silkworm_files_hold_centres(saved):
    with pytest.warns(PhenomotWarning, match="centres"):
        table = formats.read(saved("1,1,100,200,20,40\n", "MST-50/labels.txt"))
    assert table.boxes.tolist() == [[90, 180, 20, 40]]


def test_six_columns_from_elsewhere_are_settled_by_the_data_or_the_user(saved):
    path = saved("1,1,100,200,20,40\n", "a.txt")
    with pytest.raises(InputError, match="--xy corner or --xy centre"):
        formats.read(path)
    assert [formats.read(path, xy=xy).boxes[0, 0] for xy in ("corner", "center")] == [100, 90]
    assert formats.read(saved("1,1,100,200,20,40\n1,2,0,9,20,40\n", "b.txt")).boxes[0, 0] == 100
