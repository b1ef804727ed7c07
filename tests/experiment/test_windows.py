from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phenomot
from phenomot import simulate
from phenomot.data.table import CONFIDENCE
from phenomot.tracking import auto
from phenomot.tracking.windows import plan, track_in_windows
from tests.experiment.scenes import walkers


def windowed(found, size, hints=None, population=None):
    def solve(part, part_hints):
        return auto.track(part, hints=part_hints, population=population)

    tracks = track_in_windows(found, hints, solve, population, size)
    assert tracks.found["windows"] > 1
    return tracks


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(1, 400)), min_size=1, max_size=6))
def test_each_frame_is_kept_from_one_window(stretches):
    counts = np.repeat(*np.transpose(stretches))
    windows = plan(np.append(0, np.cumsum(counts)), 500)
    assert (windows[0].keep_from, windows[-1].keep_to) == (0, len(counts))
    for before, after in pairwise(windows):
        assert before.keep_from <= after.start < before.keep_to == after.keep_from < before.stop


def test_identities_cross_windows_and_rows_keep_their_order():
    truth = walkers(frames=400)
    truth = truth.with_rows(truth.rows.sample(fraction=0.95, shuffle=True, seed=0))
    tracks = windowed(truth, 500)
    assert tracks.found["windows"] > 2
    assert tracks.rows.head(len(truth))["frame", "x"].equals(truth.rows["frame", "x"])
    assert tracks.rows.columns == auto.track(truth).rows.columns
    assert (tracks.track_count, phenomot.evaluate(truth, tracks).IDSW) == (4, 0)
    assert not tracks.tracked().rows["frame", "track"].is_duplicated().any()


def test_windows_score_as_one_piece_does():
    # One swap costs a single scene about two points either way, so several are pooled.
    scenes = [simulate.larvae_tray(animals=30, frames=900, seed=seed) for seed in range(4)]
    truths, found = [scene.truth for scene in scenes], [scene.detections for scene in scenes]
    whole = phenomot.evaluate(truths, [auto.track(one) for one in found]).HOTA
    assert whole - 2 < phenomot.evaluate(truths, [windowed(one, 9000) for one in found]).HOTA


@pytest.fixture
def long_absence():
    return walkers(frames=500).filter((pl.col("track") != 2) | ~pl.col("frame").is_between(60, 400))


def test_a_head_count_holds_across_windows(long_absence):
    tracks = windowed(long_absence, 400, population=4)
    assert (tracks.track_count, phenomot.evaluate(long_absence, tracks).IDSW) == (4, 0)
    assert tracks.rows.filter(pl.col("_confidence") <= 0.5)["frame"].to_list() == [401]


def test_a_reviewers_join_holds_across_windows(long_absence):
    ends = np.flatnonzero((long_absence.tracks == 2) & np.isin(long_absence.frames, [59, 401]))
    assert windowed(long_absence, 400).track_count == 5
    assert windowed(long_absence, 400, phenomot.Hints(joined=ends[None])).track_count == 4


def test_the_findings_count_over_all_windows():
    truth = walkers(objects=6, frames=400)
    truth = truth.filter((truth.tracks < 5) | (truth.frames > 300))
    whole, pieced = auto.track(truth).found, windowed(truth, 500).found
    for key in ("frames", "tracks", "arrivals", "departures", "links", "doubtful_links"):
        assert pieced[key] == whole[key]


@pytest.mark.parametrize("drift", [0, 16, -16])
def test_two_neighbours_hidden_across_a_cut_are_told_apart_as_inside_a_window(drift):
    rows = [
        (f, k, 100 + 30 * k + drift * (k < 2 and f > 100), 100 + 200 * (k > 1))
        for f in range(600)
        for k in range(4)
        if k > 1 or not 100 <= f < 450 + 5 * k
    ]
    frames, who, x, y = np.transpose(rows)
    boxes = np.column_stack([x, y, np.full((len(x), 2), 20)])
    boxes = boxes + np.random.default_rng(0).normal(0, 0.3, boxes.shape)
    found = phenomot.Detections.from_xywh(frames, boxes)
    whole, pieced = auto.track(found, population=4), windowed(found, 400, population=4)
    assert pieced.found["windows"] > 2
    pairs = set(zip(whole.tracks[: len(who)], pieced.tracks[: len(who)], strict=True))
    assert len(pairs) == pieced.track_count == 4


def test_nothing_that_an_earlier_run_thought_of_its_links_outlives_the_windows():
    found = walkers(frames=400)
    stale = found.with_rows(found.rows.with_columns(pl.lit(0.123).alias(CONFIDENCE)))
    assert windowed(stale, 500).rows[CONFIDENCE].equals(windowed(found, 500).rows[CONFIDENCE])
