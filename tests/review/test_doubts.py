"""What the queue asks, in which order, and what the answers do."""

import json

import numpy as np
import polars as pl
import pytest

import phenomot
from benchmarks.review import SHARES, curve
from phenomot import formats, simulate
from phenomot.corrections import actions
from phenomot.corrections.draft import Draft
from phenomot.corrections.editable_tracks import EditableTracks
from phenomot.corrections.queue import questions
from phenomot.corrections.queue.doubts import Doubts
from phenomot.experiment import learning
from phenomot.experiment.edits import Review, labels
from tests.review.scenes import bouncing, lanes, row_of, switches, tracked, write


def worst(review):
    for name in review.unsurveyed:
        review.survey(name)
    return review.queue()


def test_one_queue_spans_the_sequences_and_a_damaged_one_stops_no_other(tmp_path):
    sources = [write(tmp_path / f"{name}.csv", lanes()) for name in "ab"]
    phenomot.run([*sources, write(tmp_path / "c.csv", bouncing())], tmp_path / "out")
    (tmp_path / "out/a/tracks.parquet").write_bytes(b"PAR1")
    sources[0].unlink()  # or it would be tracked again
    review = Review(tmp_path / "out")
    first = worst(review)[0]
    assert (first.sequence, first.kind, first.from_frame, first.to_frame) == ("c", "swap", 19, 22)
    assert list(review.faults) == ["a"]


def test_a_swap_is_asked_once_and_not_again_after_a_new_run(tmp_path):
    review = Review(tracked(tmp_path, bouncing()))
    (doubt,) = [one for one in worst(review) if one.from_frame < 21 <= one.to_frame]
    review.session("tray").edit(questions.same, before=doubt.before, after=doubt.after)
    for again in (review, Review(tracked(tmp_path, bouncing()))):
        assert not [one for one in worst(again) if 19 < one.to_frame <= 22]


def test_a_break_is_offered_and_joined_by_its_first_choice(tmp_path):
    rows = [row for row in lanes(3, 90) if row[1] != 2 or not 20 < row[0] < 66]
    review = Review(tracked(tmp_path, rows, method="iou"))
    ranker, (doubt, *_) = review.doubts("tray")
    assert doubt.kind == "break"
    after = questions.choices(ranker, doubt)[0]
    review.session("tray").edit(questions.same, before=doubt.before, after=after)
    assert review.session("tray").table().track_count == 3
    assert worst(review) == []


def test_an_answer_across_many_frames_swaps_where_the_tracks_meet(tmp_path):
    out = tracked(tmp_path, rows := bouncing())
    session = Review(out).session("tray")
    before, after = (5 * step for step in (8, 35))  # the rows of object 1
    assert session.tracks.track[before] != session.tracks.track[after]
    session.edit(questions.same, before=before, after=after)
    session.save()
    assert switches(out, rows) == 0


def test_forced_joins_and_weak_tracks_are_listed(tmp_path):
    table = phenomot.track(phenomot.read(write(tmp_path / "tray.csv", lanes())))
    forced = (pl.col("track") == 1) & (pl.col("frame") == 9)
    rows = table.rows.with_columns(
        _forced=forced,
        _confidence=pl.when(forced).then(0.5).otherwise("_confidence"),
        _realness=pl.when(track=3).then(0.6).otherwise(1.0),
    )
    kinds = [doubt.kind for doubt in Doubts(EditableTracks(table.with_rows(rows))).ranked()]
    assert kinds == ["forced join", "false track"]


def test_points_are_reviewed_like_boxes(tmp_path):
    lines = [f"{frame},{x},{y}" for frame, _, x, y in lanes()]
    (tmp_path / "tray.csv").write_text("\n".join(["frame,x,y", *lines]))
    phenomot.run(tmp_path / "tray.csv", tmp_path / "out")
    review = Review(tmp_path / "out")
    session = review.session("tray")
    session.edit(actions.move, row=row_of(session.tracks, 1, 4), box=(19, 11, 0, 0))
    session.edit(actions.split, track=2, step=10)
    table = phenomot.run(tmp_path / "tray.csv", tmp_path / "out").results[0].tracks()
    assert (table.geometry, table.track_count) == ("points", 4)
    assert table.rows.filter(track=1, frame=4).select("x", "y").row(0) == (19, 11)
    truth = phenomot.read(review.export("truth") / "tray/gt/gt.csv")
    assert (truth.geometry, len(truth)) == ("points", 90)


def test_the_queue_mends_far_more_than_links_asked_at_random(tmp_path):
    scene = simulate.larvae_tray(animals=40, frames=80, fps=1, name="tray")
    phenomot.write(scene.detections, tmp_path / "tray.parquet")
    phenomot.run(tmp_path / "tray.parquet", tmp_path / "out", method="centroid")
    (switches, queue), (_, blind) = (
        curve(tmp_path / "out", {"tray": scene.truth}, order, SHARES[3:4])
        for order in ("worst_first", "at_random")
    )
    assert switches >= 10
    assert queue[0] >= blind[0] + 20


@pytest.fixture
def photos(tmp_path):
    from PIL import Image

    scene = simulate.rosette(frames=5, pot_size=160, name="plant")
    (tmp_path / "photos").mkdir()
    for index in range(5):
        Image.fromarray(scene.draw(index)).save(tmp_path / f"photos/{index + 1}.png")
    return scene.truth.with_facts(media=str(tmp_path / "photos"))


def test_reviewed_tracks_export_as_labels_without_what_was_deleted(tmp_path, photos):
    phenomot.write(photos, tmp_path / "plant.parquet")
    phenomot.run(tmp_path / "plant.parquet", tmp_path / "out")
    review = Review(tmp_path / "out")
    session = review.session("plant")
    session.edit(actions.delete_track, track=1)
    (source,) = formats.find(review.export("labels") / "plant", truth=True)
    written = source.read()
    assert written.geometry == "masks"
    assert 0 < len(written) == len(session.table().tracked()) < len(photos)


def test_labels_follow_undo(tmp_path, photos):
    folder = tmp_path / "labels"
    learning.label([tmp_path / "photos"], folder, count=2)
    session = Review(folder).session("labels")
    session.edit(actions.draw, step=1, box=(5, 5, 20, 20))
    session.edit(labels.finish, step=1)
    for count in (1, 0):
        session.save()
        assert len(json.loads((folder / "labels.json").read_text())["annotations"]) == count
        session.undo()


def test_two_that_were_mixed_up_while_both_were_hidden_are_asked_about_and_swapped(tmp_path):
    hidden = {1: range(20, 41), 2: range(25, 36)}  # the one gap lies within the other
    rows = [
        (f, n, 100.0 + 25 * n, 50.0) for f in range(1, 61) for n in (1, 2) if f not in hidden[n]
    ]
    table = phenomot.read(write(tmp_path / "tray.csv", rows))
    wrong = [number if frame < 30 else 3 - number for frame, number, *_ in rows]
    tracks = EditableTracks(table.with_rows(table.rows.with_columns(track=pl.Series(wrong))))
    doubt = (doubts := Doubts(tracks)).ranked()[0]
    shown = questions.choices(doubts, doubt)
    (right,) = [row for row in shown if tracks.boxes[row, 0] == tracks.boxes[doubt.before, 0]]
    questions.same(Draft(tracks), doubt.before, right)
    assert [np.ptp(tracks.boxes[rows, 0]) for rows in tracks.members.values()] == [0, 0]
