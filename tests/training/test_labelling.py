import numpy as np
import polars as pl
import pytest
from PIL import Image

import phenomot
from phenomot import Clock, Detections, InputError
from phenomot.data import masks
from phenomot.experiment import learning
from phenomot.experiment.learning.folders import only_frames
from phenomot.vision.labelling import Outliner, confirm_by_tracks, suggest_frames, sure_labels
from phenomot.vision.robot import Rig


def tracks_of(*rows, frames=12, **columns):
    """Rows of frame, track, x, score and class; each a box of 10 px."""
    keys, ids, lefts, scores, classes = zip(*rows, strict=True)
    boxes, clock = [[x, 20, 10, 10] for x in lefts], Clock(np.arange(1, frames + 1))
    table = Detections.from_xywh(
        keys, boxes, tracks=ids, scores=scores, classes=classes, clock=clock
    )
    return table.with_rows(table.rows.with_columns(status=pl.lit("observed"), **columns))


def test_labels_lose_false_tracks_and_gain_missed_objects_and_one_class():
    real = [(f, 1, 2 * f, 0.9, "red" if f == 2 else "green") for f in range(1, 13) if f != 6]
    flash, faint = [(3, 2, 60, 0.9, "red")], [(f, 3, 80, 0.4, "red") for f in range(1, 6)]
    labels = confirm_by_tracks(tracks_of(*real, *flash, *faint))
    kept = labels.tracked().rows
    assert kept.select("frame", "x", "class").rows() == [(f, 2 * f, "green") for f in range(1, 13)]
    assert kept.filter(status="filled")["frame"].to_list() == [6]
    assert set(labels.rows["reason"]) == {None, "too brief for a label", "too faint for a label"}


def test_sure_labels_keep_a_restored_object_and_lose_a_steady_piece():
    real = [(f, 1, 2 * f, 0.4 if f == 9 else 0.8, None) for f in range(1, 13) if f != 6]
    piece = [(f, 2, 80, 0.5, None) for f in range(1, 13) if f != 4]
    labels = confirm_by_tracks(tracks_of(*real, *piece))
    assert labels.track_count == 2
    assert sure_labels(labels).rows.select("track", "frame").rows() == [
        (1, f) for f in range(1, 13) if f != 9
    ]


def test_a_restored_mask_moves_and_a_hidden_one_is_not_restored():
    moving = [(f, 1, 2 * f, 0.9, None) for f in range(1, 13) if f not in (3, 10)]
    table = tracks_of(*moving, *[(f, 2, 21, 0.9, None) for f in (9, 10, 11)])
    square = np.ones((10, 10), bool)
    outlines = [masks.encode(square, (int(x), 20), (64, 48)) for x in table.rows["x"]]
    labels = confirm_by_tracks(table.with_rows(table.rows.with_columns(mask=pl.Series(outlines))))
    assert labels.rows.filter(status="filled")["mask"].to_list() == [
        masks.encode(square, (6, 20), (64, 48))
    ]


def test_depth_and_pose_restore_an_object_where_a_jerky_robot_sees_it(tmp_path):
    # Half a metre away at a focal length of 100 px, a centimetre is two pixels.
    travelled = np.array([0, 1, 2, 9, 10, 11, 12, 13])
    poses, lefts, files = np.tile(np.eye(4), (8, 1, 1)), 60 - 2 * travelled, []
    poses[:, 0, 3] = travelled / 100
    for i, left in enumerate(lefts):
        depth = np.full((48, 96), 1500, np.uint16)
        depth[20:30, left : left + 10] = 300 if i == 7 else 500  # at last a leaf is in front
        Image.fromarray(depth).save(file := tmp_path / f"{i}.png")
        files.append(file)
    rig = Rig(tuple(files), np.array([[100, 0, 48], [0, 100, 24], [0, 0, 1.0]]), poses, (96, 48))
    seen = tracks_of(
        *[(f, 1, lefts[f - 1], 0.9, None) for f in (1, 2, 3, 5, 6)], frames=8, depth=0.5
    )
    restored = confirm_by_tracks(seen, rig).rows.filter(status="filled")
    assert restored["frame"].to_list() == [4, 7]
    assert restored["x"].to_list() == pytest.approx([42, 36])


def test_a_sequence_without_objects_has_no_labels_but_frames_to_suggest():
    nothing = tracks_of((1, 1, 0, 0.9, None)).filter(pl.lit(False))
    assert len(confirm_by_tracks(nothing)) == 0
    assert suggest_frames(nothing, 3)["frame"].n_unique() == 3


def test_the_frame_with_a_miss_is_suggested_first_and_its_neighbours_are_not():
    labels = confirm_by_tracks(
        tracks_of(*[(f, 1, f, 0.9, None) for f in range(1, 61) if f != 30], frames=60)
    )
    frames, _, why = zip(*suggest_frames(labels, 3).rows(), strict=True)
    assert (frames[0], why[0]) == (30, "the detector missed an object")
    assert np.diff(sorted(frames)).min() > 10


def test_without_a_model_varied_frames_are_copied_to_a_new_folder_only(cli, plant, tmp_path):
    assert cli("label", plant.facts.media, "--count", 4, "-o", tmp_path / "out").code == 0
    listing = pl.read_csv(tmp_path / "out" / learning.SUGGESTED)
    assert listing["frame"].min() == 1
    assert listing["frame"].max() >= 11
    assert learning.drafts(tmp_path / "out").clock.names == tuple(listing["image"])
    assert "not empty" in cli("label", plant.facts.media, "-o", tmp_path / "out").err


def test_labelled_boxes_become_the_masks_of_their_leaves(plant, tmp_path):
    if not Outliner.available():
        pytest.skip('needs the "label" extra')
    truth = only_frames(plant, plant.clock.frames[-1:])
    learning.write_labels(
        truth.with_rows(truth.rows.drop("mask")), truth.clock.frames, tmp_path / "a"
    )
    assert learning.outline(tmp_path / "a", tmp_path / "b") == len(truth)
    made = phenomot.read(tmp_path / "b", truth=True)
    assert masks.overlaps(truth.rows["mask"], made.rows["mask"]).diagonal().mean() > 0.7
    with pytest.raises(InputError, match="outside the frame"):
        Outliner().outline(np.zeros((9, 9, 3), np.uint8), [[20, 20, 5, 5]])
