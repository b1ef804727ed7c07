"""Edits outlive new runs of the tracker, and kills of the review."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image

import phenomot
from phenomot.corrections import actions
from phenomot.corrections.log import ConflictError
from phenomot.corrections.queue import questions
from phenomot.errors import InputError
from phenomot.experiment.edits import Review
from tests.review.scenes import MEETING, bouncing, files, lanes, row_of, switches, tracked, write
from tests.vision.frames import write_photos
from tests.vision.test_examples import row


def fix(out):
    review = Review(out)
    session = review.session("tray")
    rows = session.tracks.rows_at(MEETING - 1)
    track, other = session.tracks.track[rows[session.tracks.boxes[rows, 1] < 120]].tolist()
    session.edit(actions.swap, track=track, other=other, step=MEETING - 1)
    return review


@pytest.fixture
def out(tmp_path):
    out = tracked(tmp_path, bouncing())
    assert switches(out, bouncing()) == 2
    return out


@pytest.mark.parametrize("method", ["auto", "sort"])
def test_a_fix_holds_when_the_input_gains_frames_and_changes_order(out, method):
    fix(out).save()
    longer = bouncing(55)
    tracked(
        out.parent,
        [longer[i] for i in np.random.default_rng(0).permutation(len(longer))],
        method=method,
    )
    assert switches(out, longer) == 0
    assert len(pl.read_csv(out / "tray/tracks.csv").filter(status="edited")) == 4


def test_a_fix_holds_when_the_detector_finds_the_boxes_a_little_differently(out):
    fix(out).save()
    shifted = [(frame, number, x + 0.5, y - 0.25) for frame, number, x, y in bouncing()]
    assert switches(tracked(out.parent, shifted), shifted) == 0


def test_only_new_edits_make_a_run_do_the_work_again(out):
    def state():
        return phenomot.run(out.parent / "tray.csv", out).outcomes[0].state

    assert state() == "unchanged"
    fix(out).save()
    assert [state(), state()] == ["tracked", "unchanged"]


def test_undo_after_a_new_run_brings_back_the_first_files(out):
    before = files(out)
    fix(out).save()
    tracked(out.parent, bouncing())
    session = Review(out).session("tray")
    session.undo()
    assert files(out) == before
    session.redo()
    session.save()
    assert switches(out, bouncing()) == 0


def test_an_undo_that_needs_a_missing_input_is_refused_and_the_edit_stays(out):
    fix(out).save()
    tracked(out.parent, bouncing())
    (out.parent / "tray.csv").unlink()
    with pytest.raises(InputError, match=r"needs a new run.*tray\.csv"):
        Review(out).session("tray").undo()
    assert len(Review(out).session("tray").log.edits) == 1


def test_an_edit_whose_detection_is_gone_is_reported_and_comes_back_with_it(out):
    (edit,) = fix(out).session("tray").log.edits
    source = write(out.parent / "tray.csv", [row for row in bouncing() if row[0] != MEETING])
    (warning,) = [one for one in phenomot.run(source, out).outcomes[0].warnings if "edits" in one]
    assert edit.says in warning
    assert Review(out).session("tray").lost == [edit.says]
    assert switches(tracked(out.parent, bouncing()), bouncing()) == 0
    assert Review(out).session("tray").lost == []


def test_every_kind_of_edit_is_the_same_after_a_new_run(tmp_path):
    rows = [*lanes(4), (10, 9, 300.0, 300.0)]
    out = tracked(tmp_path, rows)
    session = Review(out).session("tray")
    tracks = session.tracks
    session.edit(actions.split, track=1, step=12)
    session.edit(actions.delete_track, track=4)
    session.edit(actions.restore, row=len(rows) - 1)
    session.edit(actions.move, row=row_of(tracks, 2, 5), box=[20, 51, 20, 20])
    session.edit(actions.move, row=row_of(tracks, 2, 5), box=[21, 51, 20, 20])
    session.edit(actions.draw, step=2, box=[150, 150, 10, 10], name="egg")
    session.edit(actions.classify, row=row_of(tracks, 3, 1), name="pupa", reach="track")

    def table():
        rows = pl.read_csv(out / "tray/tracks.csv").sort("frame", "y", "x")
        return rows.with_columns(track=pl.int_range(pl.len()).min().over("track"))

    session.save()
    edited = table()
    tracked(tmp_path, rows[::-1])
    assert table().equals(edited)


def test_edits_follow_their_photo_when_an_earlier_one_is_added(tmp_path):
    def run(days):
        for day in days:
            Image.new("RGB", (120, 120)).save(tmp_path / f"2024-03-{day:02}.png")
        lines = [f"2024-03-{day:02}.png,{10 + day},{y},20,20" for day in days for y in (10, 60)]
        (tmp_path / "tray.csv").write_text("\n".join(["file,x,y,width,height", *lines]))
        return phenomot.run(tmp_path / "tray.csv", tmp_path / "out").results[0].tracks()

    run([2, 3, 4, 6, 7, 8])
    Review(tmp_path / "out").session("tray").edit(actions.swap, track=1, other=2, step=3)
    rows = run(range(1, 9)).rows
    ends = (
        rows.sort("frame")
        .group_by("track")
        .agg(pl.col("y").first(), last=pl.col("y").last(), count=pl.len())
    )
    assert sorted(ends.drop("track").rows()) == [(10, 60, 8), (60, 10, 8)]


def test_tables_catch_up_with_a_log_that_a_kill_left_ahead_and_torn(out):
    fix(out)
    log = out / "tray/edits/log.jsonl"
    log.write_bytes(log.read_bytes() + b'{"at":"2027-01-01","says":"Split tr')
    assert switches(out, bouncing()) == 2
    phenomot.open_results(out)
    assert switches(out, bouncing()) == 0
    Review(out).session("tray").edit(questions.real, track=3)
    assert len([json.loads(line) for line in log.read_text().splitlines()]) == 3


def test_two_reviews_of_one_folder_cannot_overwrite_each_other(out):
    second = Review(out).session("tray")
    seen = second.revision
    fix(out)
    with pytest.raises(ConflictError):
        second.edit(actions.delete_track, track=1)
    assert 1 in second.tracks.members
    with pytest.raises(ConflictError):
        second.expect(seen)
    assert len(second.log.edits) == 1


def test_a_review_that_is_open_takes_in_a_new_run(out):
    review = fix(out)
    tracked(out.parent, bouncing(50))
    review.save()
    assert len(review.session("tray").tracks.base.clock) == 50
    assert switches(out, bouncing(50)) == 0


def test_a_log_in_the_first_format_is_read(tmp_path):
    out = tracked(tmp_path, lanes())
    (out / "tray/edits").mkdir()
    (out / "tray/edits/log.jsonl").write_text(
        '{"format_version":1,"product":"phenomot","version":"0.1.0"}\n'
        '{"says":"Split","changes":[{"do":"part","cut":true,'
        '"boxes":[[5,20.0,10.0,20.0,20.0,0],[6,22.0,10.0,20.0,20.0,0]]}]}\n'
        '{"undo":true}\n{"redo":true}\n'
    )
    assert phenomot.open_results(out)[0].counts["tracks"] == 4


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"format_version":3,"version":"9.0"}', "Upgrade phenomot"),
        ("{oops", "line 1: not an edit"),
    ],
)
def test_a_log_that_cannot_be_read_stops_its_sequence_and_changes_nothing(out, line, message):
    before = files(out / "tray")
    (out / "tray/edits").mkdir()
    (out / "tray/edits/log.jsonl").write_text(line + "\n")
    assert message in phenomot.run(out.parent / "tray.csv", out).failed[0].error
    assert files(out / "tray") == before


def test_a_published_method_keeps_splits_as_they_were_made(tmp_path):
    out = tracked(tmp_path, lanes(1, 12), method="bytetrack")
    review = Review(out)
    for track, step in ((1, 4), (2, 8), (3, 11)):
        review.session("tray").edit(actions.split, track=track, step=step)
    review.save()
    (result,) = phenomot.run(tmp_path / "tray.csv", out, method="bytetrack").results
    assert result.tracks().tracks.tolist() == [1] * 4 + [2] * 4 + [3] * 3 + [4]


def split_at(step):
    return lambda s: s.edit(actions.split, track=s.tracks.track[in_lane(s, step, 0)], step=step)


def deleted(step, lane):
    return lambda s: s.edit(actions.delete, row=in_lane(s, step, lane))


def nudged(step):
    def nudge(s):
        row = in_lane(s, step, 0)
        s.edit(actions.move, row=row, box=tuple(s.tracks.boxes[row] + 2))

    return nudge


def swapped(session):
    session.edit(actions.swap, track=1, other=2, step=9)


def in_lane(session, step, lane):
    rows = session.tracks.rows_at(step)
    return next(int(row) for row in rows if session.tracks.boxes[row, 1] // 40 == lane)


@pytest.mark.parametrize(
    "edits",
    [
        [split_at(9), deleted(9, 0)],
        [split_at(9), deleted(8, 0)],
        [split_at(9), nudged(9)],
        [split_at(9), nudged(8)],
        [split_at(9), split_at(10)],
        [swapped, deleted(9, 0)],
        [swapped, deleted(9, 0), deleted(9, 1)],
    ],
)
def test_an_edit_outlives_a_later_one_to_the_boxes_that_it_names(tmp_path, edits):
    def paths():
        tracks = session.tracks
        return sorted(tracks.boxes[rows].round().tolist() for rows in tracks.members.values())

    session = Review(tracked(tmp_path, lanes())).session("tray")
    for edit in edits:
        edit(session)
    reviewed = paths()
    session.save()
    session.solve()
    assert paths() == reviewed


def state_by_lane(out, frame):
    rows = pl.read_csv(out / "tray/tracks.csv").filter(frame=frame).sort("y", "x")
    return rows.select("track", "class").rows()


@pytest.mark.parametrize("options", [{}, {"method": "sort"}, {"population": 2}])
def test_an_edit_of_an_object_holds_in_earlier_and_later_frames(tmp_path, options):
    middle = [row for row in lanes(3, 150) if 10 < row[0] <= 130]  # long enough to be packed
    session = Review(out := tracked(tmp_path, middle)).session("tray")
    session.edit(actions.delete_track, track=1)
    session.edit(actions.classify, row=session.tracks.members[2][0], name="egg", reach="track")
    session.edit(actions.classify, row=session.tracks.members[3][9], name="pupa", reach="onward")
    tracked(tmp_path, lanes(3, 150), **options)
    assert state_by_lane(out, 5) == [(None, "larva"), (2, "egg"), (3, "larva")]
    assert state_by_lane(out, 150) == [(None, "larva"), (2, "egg"), (3, "pupa")]


def test_a_deleted_track_of_the_first_format_stays_deleted_as_frames_come(tmp_path):
    out = tracked(tmp_path, lanes(2, 10))
    boxes = [[frame, x, y, 20.0, 20.0, 0] for frame, _, x, y in lanes(1, 10)]
    edit = {"says": "Deleted track 1", "changes": [{"do": "delete", "boxes": boxes}]}
    (log := out / "tray/edits/log.jsonl").parent.mkdir()
    log.write_text(f'{{"format_version":1}}\n{json.dumps(edit)}\n')
    for frames in (15, 20):
        tracked(tmp_path, lanes(2, frames))
        assert {state_by_lane(out, frame)[0][0] for frame in (12, frames)} == {None}
    Review(out).session("tray").edit(questions.real, track=2)
    assert json.loads(log.read_text().splitlines()[2])["format_version"] == 2
    assert len(Review(out).session("tray").log.edits) == 2


def test_a_deleted_double_does_not_take_the_real_object_with_it(tmp_path):
    double = [(frame, 9, x + 4, y + 2) for frame, _, x, y in lanes(1, 10)]
    out = tracked(tmp_path, lanes(1, 10) + double, method="iou")
    Review(out).session("tray").edit(actions.delete_track, track=2)
    later = [(frame, 1, x + 4, y + 2) for frame, _, x, y in lanes(1, 20)[10:]]
    tracked(tmp_path, lanes(1, 10) + double + later, method="iou")
    assert state_by_lane(out, 20)[0][0] is not None


def test_numbers_stay_when_the_input_grows_but_not_under_other_settings(tmp_path):
    out = tracked(tmp_path, [row for row in lanes(3) if row[1] > 1 and row[0] > 5])
    shifted = [(frame, number, x + 1, y) for frame, number, x, y in lanes(3)]
    assert [track for track, _ in state_by_lane(tracked(tmp_path, shifted), 9)] == [3, 1, 2]
    tracked(tmp_path, shifted, method="iou")
    assert [track for track, _ in state_by_lane(out, 9)] == [1, 2, 3]


def test_no_number_that_the_history_names_is_given_to_another_object(tmp_path):
    session = Review(out := tracked(tmp_path, lanes(3))).session("tray")
    session.edit(actions.swap, track=1, other=2, step=2)
    session.edit(actions.delete_track, track=3)
    session.solve()
    session.edit(actions.split, track=1, step=20)
    session.save()
    assert [track for track, _ in state_by_lane(out, 30)] == [2, 4, None]
    for _ in range(3):
        session.undo()
    assert [track for track, _ in state_by_lane(out, 30)] == [1, 2, 3]


def test_a_mended_mask_outlives_a_detector_that_finds_its_box_anew(tmp_path):
    session = Review(tracked(tmp_path, lanes(1))).session("tray")
    row = row_of(session.tracks, 1, 5)
    session.edit(actions.move, row=row, box=session.tracks.boxes[row].tolist())
    shifted = [(frame, number, x + 0.5, y) for frame, number, x, y in lanes(1)]
    session = Review(tracked(tmp_path, shifted)).session("tray")
    assert (session.lost, len(session.tracks.members[1])) == ([], 30)
    assert session.tracks.boxes[row_of(session.tracks, 1, 5), 0] == 20


def test_a_class_reaches_new_frames_past_a_box_that_was_moved(tmp_path):
    session = Review(out := tracked(tmp_path, lanes(1, 10))).session("tray")
    session.edit(actions.classify, row=0, name="egg", reach="track")
    session.edit(actions.move, row=9, box=(31, 11, 20, 20))
    assert state_by_lane(tracked(tmp_path, lanes(1, 20)), 20) == [(1, "egg")]
    tracked(tmp_path, [])
    assert state_by_lane(tracked(tmp_path, lanes(1, 20)), 20)[0][1] == "egg"
    assert Review(out).session("tray").lost == []


def test_a_recording_that_learned_from_anothers_clicks_is_tracked_again_alone(tmp_path):
    (east, places, _), (west, _, _) = row(0, frames=8), row(1, frames=8)
    write_photos(tmp_path / "rows/east", east)
    write_photos(tmp_path / "rows/west", west)
    shutil.copytree(tmp_path / "rows/west", tmp_path / "rows/failed")
    clicks = [("east", 1, *place) for place in places[0, :6]] + [("failed", 99, 5.0, 5.0)]
    file, out = tmp_path / "clicks.csv", tmp_path / "out"
    pl.DataFrame(clicks, ["sequence", "frame", "cx", "cy"], orient="row").write_csv(file)
    summary = phenomot.run(tmp_path / "rows", out, examples=file, subject="fruit", workers=1)
    assert [one.name for one in summary.failed] == ["failed"]
    for name in ("east", "west"):
        assert phenomot.run(out / name / "run.json", out).outcomes[0].state == "unchanged"

    session = Review(out).session("west")
    count = len(session.tracks.members)
    session.edit(actions.delete_track, track=1)
    session.solve()
    assert len(session.tracks.members) == count - 1


def test_one_sequence_is_tracked_again_with_no_warning_of_the_others_regions(tmp_path, recwarn):
    inputs = [write(tmp_path / f"{name}.csv", lanes()) for name in ("tray", "dish")]
    zone = {"name": "food", "kind": "zone", "box": [0, 0, 50, 50], "sequences": ["dish"]}
    (file := tmp_path / "zones.json").write_text(json.dumps({"regions": [zone]}))
    phenomot.run(inputs, tmp_path / "out", regions=file)
    phenomot.run(tmp_path / "out/tray/run.json", tmp_path / "out")
    assert not [one for one in recwarn if "no sequence is named" in str(one.message)]
