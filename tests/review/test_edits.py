"""What each correction does to the tables, and that undoing it leaves no trace."""

import contextlib

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phenomot
from phenomot.corrections import actions
from phenomot.corrections.decisions import Decisions
from phenomot.corrections.queue import questions
from phenomot.errors import InputError
from phenomot.experiment.edits import Review, history, places
from phenomot.experiment.edits.session import Session
from phenomot.experiment.edits.stored import Stored
from tests.review.scenes import files, lanes, row_of, tracked, write


@pytest.fixture
def out(tmp_path):
    """Three lanes. The first is missed in frame 10, and a stray box is seen once."""
    rows = [row for row in lanes() if row[:2] != (10, 1)]
    return tracked(tmp_path, [*rows, (10, 9, 300.0, 300.0)])


@pytest.fixture
def session(out):
    return Review(out).session("tray")


def saved(session):
    session.save()
    return pl.read_csv(session.home.folder / "tracks.csv")


def lanes_of(rows, track):
    return rows.filter(track=track).sort("frame")["y"].rle().struct.field("value").to_list()


def test_a_swap_exchanges_two_tracks_from_a_frame_on_and_marks_the_rows(session):
    session.edit(actions.swap, track=2, other=3, step=14)
    rows = saved(session)
    assert (lanes_of(rows, 2), lanes_of(rows, 3)) == ([50, 90], [90, 50])
    assert sorted(rows.filter(status="edited")["frame"]) == [14, 14, 15, 15]


def test_a_split_drops_the_filled_box_of_its_gap_and_a_merge_mends_it(session):
    assert saved(session).filter(status="filled")["frame"].to_list() == [10]
    session.edit(actions.split, track=1, step=9)
    rows = saved(session)
    assert rows.filter(track=4)["frame"].min() == 11
    assert "filled" not in rows["status"]
    assert len(pl.read_csv(session.home.folder / "objects.csv")) == 4
    session.edit(actions.merge, track=4, other=1)
    assert len(saved(session).filter(track=1)) == 30


def test_tracks_that_are_seen_apart_are_not_merged(session):
    with pytest.raises(InputError, match="different places in frame 1"):
        session.edit(actions.merge, track=1, other=2)
    assert not session.log.edits


def test_deleted_and_restored_rows_stay_in_the_table(session):
    session.edit(actions.delete_track, track=3)
    stray = int(np.flatnonzero(session.tracks.boxes[:, 0] == 300)[0])
    session.edit(actions.restore, row=stray, track=1)
    rows = saved(session)
    assert rows.filter(y=90)["reason"].to_list() == ["deleted in review"] * 30
    assert rows.filter(x=300).select("track", "status", "reason").row(0) == (1, "edited", None)
    assert len(rows.filter(track=1)) == 30


def test_a_moved_box_is_a_new_row_and_the_input_row_is_unchanged(session):
    session.edit(actions.move, row=row_of(session.tracks, 2, 5), box=[21, 52, 18, 19])
    rows = saved(session).filter(frame=5)
    assert rows.filter(y=50).select("x", "status").row(0) == (20, "rejected")
    assert rows.filter(track=2).select("x", "width", "class", "status").row(0) == (
        21,
        18,
        "larva",
        "edited",
    )


def test_a_new_class_keeps_the_detectors_own_beside_it(session):
    session.edit(actions.classify, row=row_of(session.tracks, 2, 21), name="pupa", reach="onward")
    rows = saved(session).filter(track=2)
    assert rows["class"].to_list() == ["larva"] * 20 + ["pupa"] * 10
    assert set(rows["input_class"]) == {"larva"}


def test_a_drawn_scale_and_regions_reach_the_measurements(session):
    session.edit(places.set_scale, line=(0, 0, 30, 40), mm=25)
    session.edit(
        places.set_regions, regions=[{"name": "gate", "kind": "line", "line": [[50, 0], [50, 80]]}]
    )
    session.save()
    assert pl.read_csv(session.home.folder / "objects.csv")["path_length_mm"][1] == pytest.approx(
        29, abs=0.5
    )
    assert abs(pl.read_csv(session.home.folder / "lines.csv")["net"][0]) == 2
    with pytest.raises(InputError, match="region 1"):
        session.edit(places.set_regions, regions=[{"kind": "pot"}])


def test_undo_brings_back_every_file_exactly_and_redo_the_edited_ones(out):
    before, review = files(out), Review(out)
    session = review.session("tray")
    session.edit(actions.swap, track=1, other=3, step=20)
    session.edit(actions.draw, step=3, box=[200, 200, 9, 9])
    review.save()
    edited = files(out)
    assert edited["tables/objects.csv"] != before["tables/objects.csv"]
    for move, expected in (("undo", before), ("redo", edited)):
        review = Review(out)
        for _ in range(2):
            getattr(review.session("tray"), move)()
        review.save()
        assert files(out) == expected


def test_equal_boxes_in_one_frame_are_told_apart(tmp_path):
    twins = [(frame, number, x, 10.0) for frame, number, x, _ in lanes(2)]
    out = tracked(tmp_path, twins, method="iou")
    session = Review(out).session("tray")
    session.edit(actions.delete, row=max(session.tracks.rows_at(4)))
    again = Review(out).session("tray").table().rows.filter(frame=5)
    assert again["status"].to_list() == ["observed", "rejected"]


def partition(table):
    rows = table.tracked().rows.filter(pl.col("status") != "filled")
    return {frozenset(one.select("frame", "x", "y").rows()) for one in rows.partition_by("track")}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    rows = [row for row in lanes(3, 8) if row[:2] != (4, 1)]
    return tracked(tmp_path_factory.mktemp("small"), rows) / "tray"


def random_edit(session, verb, first, second, step):
    tracks = session.tracks
    numbers = sorted(tracks.members) or [1]
    track, other = numbers[first % len(numbers)], numbers[second % len(numbers)]
    rows = tracks.rows_at(step)
    row, later = int(rows[first % len(rows)]), tracks.rows_at(min(step + 1, 7))
    link = {"before": row, "after": int(later[second % len(later)])}
    action, arguments = [
        (actions.swap, {"track": track, "other": other, "step": step}),
        (actions.merge, {"track": track, "other": other}),
        (actions.split, {"track": track, "step": step}),
        (actions.delete, {"row": row}),
        (actions.delete_track, {"track": track}),
        (actions.restore, {"row": row, "track": other}),
        (
            actions.draw,
            {"step": step, "box": [200 + 30 * len(session.log.edits), 5, 9, 9], "track": track},
        ),
        (actions.move, {"row": row, "box": [200 + 30 * len(session.log.edits), 50, 9, 9]}),
        (questions.same, link),
        (questions.different, link),
    ][verb]
    with contextlib.suppress(InputError):
        session.edit(action, **arguments)


@given(
    st.lists(
        st.tuples(st.integers(0, 9), st.integers(0, 5), st.integers(0, 5), st.integers(0, 7)),
        min_size=4,
        max_size=10,
    )
)
def test_any_edits_replay_alike_bind_a_new_run_and_can_be_undone(small, edits):
    (small / "edits/log.jsonl").unlink(missing_ok=True)
    session = Session(Stored(small))
    base = session.table()
    for edit in edits:
        random_edit(session, *edit)
    table = session.table()
    assert not table.tracked().rows.select("frame", "track").is_duplicated().any()
    assert len(table) >= len(base.filter(pl.col("status") != "filled"))
    assert Session(Stored(small)).table().rows.equals(table.rows)

    decisions = Decisions(session.log.edits)
    found, hints = decisions.before(phenomot.read(small.parent.parent / "tray.csv"), None)
    again = decisions.after(phenomot.track(found, hints=hints))
    assert frozenset().union(*partition(again)) <= frozenset().union(*partition(table))
    tracks = session.tracks
    for row in np.flatnonzero(tracks.checked):
        ends = {
            (tracks.step[one] + 1, *tracks.boxes[one, :2]) for one in (row, tracks.previous[row])
        }
        assert any(ends <= track for track in partition(again))

    for _ in list(session.log.edits):
        session.undo()
    fresh = Session(Stored(small)).tracks
    for name in ("track", "previous", "next", "state", "checked"):
        assert np.array_equal(getattr(tracks, name), getattr(fresh, name))


@pytest.mark.parametrize("pair", [(1, 2), (2, 1)])
def test_a_swap_just_after_a_gap_leaves_the_frames_before_it_alone(session, pair):
    session.edit(actions.swap, track=pair[0], other=pair[1], step=10)
    rows = saved(session).filter(pl.col("status") != "filled").sort("frame")
    assert [rows.filter(track=track)["y"].to_list() for track in (1, 2)] == [
        [10] * 9 + [50] * 20,
        [50] * 10 + [10] * 20,
    ]


def test_an_export_replaces_the_users_files_only_when_told_to(out, tmp_path):
    (own := tmp_path / "data/tray/gt/gt.txt").parent.mkdir(parents=True)
    own.write_text("mine")
    for what, place in (("truth", tmp_path / "data"), ("doubts", own)):
        with pytest.raises(InputError, match="--overwrite"):
            Review(out).export(what, place)
    assert own.read_text() == "mine"
    Review(out).export("truth", tmp_path / "data", overwrite=True)
    assert phenomot.read(own).track_count == 3


def test_an_unknown_export_is_refused_and_not_taken_for_labels(out):
    with pytest.raises(InputError, match="no export 'tracks'"):
        Review(out).export("tracks")


def test_none_as_an_answer_cuts_where_the_track_was_unseen_and_says_so(session):
    before, after = (row_of(session.tracks, 1, frame) for frame in (6, 14))
    says = session.edit(questions.different, before=before, after=after)
    assert says == "Split track 1 at frame 11"
    assert saved(session).filter(track=4)["frame"].min() == 11


def test_a_new_edit_in_any_sequence_ends_what_could_be_redone(tmp_path):
    phenomot.run([write(tmp_path / f"{name}.csv", lanes()) for name in "ab"], tmp_path / "out")
    review = Review(tmp_path / "out")
    review.session("a").edit(actions.delete_track, track=1)
    review.session("a").undo()
    assert history.next_redo(review.logs()).sequence == "a"
    Review(tmp_path / "out").session("b").edit(actions.delete_track, track=2)
    assert history.next_redo(review.logs()) is None
    assert history.next_undo(review.logs()).edit.says == "Deleted track 2"
