"""What must hold for any input."""

import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenomot.data import Detections, Facts
from phenomot.errors import InputError
from phenomot.metrics import evaluate
from phenomot.simulate import fruit_row, larvae_tray, rosette
from phenomot.tracking import auto

coordinate = st.one_of(st.floats(-500, 4000), st.sampled_from([0.0, 100.0, float("nan")]))
side = st.one_of(st.floats(0.01, 900), st.sampled_from([0.0, 20.0]))
box = st.tuples(st.integers(0, 12), coordinate, coordinate, side, side, st.floats(-2, 100))


def table_of(rows, first_frame=0):
    values = np.array(rows, float).reshape(-1, 6)
    frames = values[:, 0].astype(np.int64) + first_frame
    return Detections.from_xywh(frames, values[:, 1:5], scores=values[:, 5])


@given(st.lists(box, max_size=60), st.sampled_from([0, -5, 2**62]), st.sampled_from([None, 1, 3]))
def test_every_row_comes_back_unchanged_tracked_or_with_a_reason(rows, first_frame, population):
    detections = table_of(rows, first_frame)
    tracks = auto.track(detections, population=population)
    own = tracks.rows.head(len(detections))
    values = ["frame", "x", "y", "width", "height", "score"]
    assert own.select(values).equals(detections.rows.select(values))
    assert (own["track"].is_null() == own["reason"].is_not_null()).all()
    assert (own["track"].is_null() == (own["status"] == "rejected")).all()
    assert set(tracks.rows["status"][len(detections) :]) <= {"filled"}
    assert not tracks.tracked().rows.select("frame", "track").is_duplicated().any()
    assert tracks.tracked().usable.all()
    assert own["_confidence"].drop_nulls().is_between(0, 1).all()
    assert tracks.track_count <= (population or len(detections))
    json.dumps(tracks.found, allow_nan=False)


@pytest.fixture(scope="module")
def tray():
    return larvae_tray(animals=20, frames=150, seed=4)


@pytest.fixture(scope="module")
def tracked(tray):
    return auto.track(tray.detections)


def test_the_order_of_rows_and_the_ids_in_them_do_not_matter(tray, tracked):
    order = np.random.default_rng(0).permutation(len(tray.detections))
    rows = tray.detections.rows[order].with_columns(track=pl.int_range(pl.len()) % 7)
    again = auto.track(tray.detections.with_rows(rows))
    assert np.array_equal(again.tracks[: len(order)], tracked.tracks[order])
    assert again.rows["input_track"][: len(order)].equals(rows["track"], check_names=False)


def test_a_stored_calibration_gives_the_same_tracks(tray, tracked):
    stored = json.loads(json.dumps(tracked.found["calibration"]))
    again = auto.track(tray.detections, calibration=auto.Calibration.from_json(stored))
    assert again.rows.equals(tracked.rows)


@pytest.mark.parametrize(
    ("change", "message"), [({"format_version": 99}, "format 99"), ({"model": {}}, "damaged")]
)
def test_a_calibration_that_cannot_be_read_is_refused(tracked, change, message):
    with pytest.raises(InputError, match=message):
        auto.Calibration.from_json(tracked.found["calibration"] | change)


@pytest.mark.parametrize("scale", [1 / 2048, 64])
def test_the_unit_of_length_does_not_matter(tray, tracked, scale):
    lengths = pl.col("x", "y", "width", "height") * scale
    width, height = tray.detections.facts.size
    scaled = tray.detections.with_rows(tray.detections.rows.with_columns(lengths))
    tracks = auto.track(scaled.with_facts(size=(width * scale, height * scale)))
    assert evaluate(tracked.with_rows(tracked.rows.with_columns(lengths)), tracks)["HOTA"] > 97


@pytest.mark.parametrize("shift", [0, 0.2])
def test_a_file_that_holds_every_box_twice_gives_each_object_once(tray, shift):
    rows = tray.detections.rows
    twice = pl.concat([rows, rows.with_columns(pl.col("x") + shift)])
    tracks = auto.track(tray.detections.with_rows(twice))
    assert tracks.track_count == 20
    assert tracks.rows["reason"].str.contains("repeats").sum() >= len(rows)
    assert evaluate(tray.truth, tracks)["IDF1"] > 95


@pytest.mark.parametrize("column", ["x", "width"])
@pytest.mark.parametrize("value", [1e9, 1e200])
def test_one_absurd_box_spoils_no_other(tray, column, value):
    rows = tray.detections.rows
    tracks = auto.track(
        tray.detections.with_rows(rows.with_columns(rows[column].clone().scatter(99, value)))
    )
    assert "absurdly" in tracks.rows["reason"][99]
    assert tracks.track_count == 20


def test_points_are_tracked_without_a_size(tray):
    truth = tray.truth
    points = Detections.from_points(truth.frames, truth.centres, tracks=truth.tracks)
    tracks = auto.track(points)
    assert tracks.geometry == "points"
    assert evaluate(points, tracks)["IDF1"] > 85


def test_a_head_count_is_met_and_its_forced_joins_are_flagged(tray):
    detections = tray.detections
    # One animal is carried across the tray while the camera is covered.
    moved = (tray.origins == 1) & (detections.frames > detections.clock.frames[80])
    rows = detections.rows.with_columns(x=pl.col("x") + pl.Series(moved * 3000.0))
    detections = detections.with_rows(rows).with_facts(size=None)
    # No link explains that. Even with no head count given, only the closed scene can.
    assert auto.track(detections).rows.filter("_forced")["x"].max() > 3000
    closed = auto.track(detections, population=20)
    assert closed.track_count == 20
    forced = closed.rows.filter("_forced")
    assert forced["x"].max() > 3000
    assert forced["_confidence"].max() <= 0.5


def test_like_short_sequences_share_a_calibration_and_others_do_not(tray):
    plants = [rosette(frames=12, seed=seed, masks=False).detections for seed in range(3)]
    row = fruit_row(fruit=6).detections
    empty = Detections.from_xywh([], [], facts=Facts("empty"))
    *shared, for_row, for_tray, for_empty = auto.pool([*plants, row, tray.detections, empty])
    assert shared[0] is shared[1] is shared[2]
    assert shared[0].sequences == 3
    assert (for_row, for_tray, for_empty) == (None, None, None)
    assert shared[0].suits(rosette(frames=12, seed=9, masks=False).detections)
    assert not shared[0].suits(row)


@pytest.mark.parametrize(
    ("scene", "camera", "population"),
    [
        (lambda: larvae_tray(animals=20, frames=150), "no motion of the camera", "closed"),
        (lambda: fruit_row(), "camera moves", "open"),
        (lambda: rosette(turned=0.3, masks=False), "pot was turned", "open"),
    ],
)
def test_it_says_what_it_found(scene, camera, population):
    lines = auto.describe(auto.track(scene().detections).found)
    assert camera in lines[0]
    assert population in lines[2]
