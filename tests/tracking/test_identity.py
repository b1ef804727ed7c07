"""Identity by appearance over a whole recording: on rendered animals, and under constraints."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

import phenomot
from benchmarks.identity import portrayed
from phenomot import simulate
from phenomot.data import Hints
from phenomot.data.table import CONFIDENCE, EMBEDDING, PORTRAIT
from phenomot.experiment import association
from phenomot.experiment.problem import Problem
from phenomot.experiment.settings import Settings
from phenomot.tracking import auto, identity
from tests.tracking.scenes import identities, one_each, scene
from tests.tracking.test_auto_identity import traded, with_looks


@cache
def colony():
    return simulate.colony(animals=8, frames=600, seed=3)


@cache
def seen(marks=1.0):
    return portrayed(replace(colony(), marks=marks), colony().detections)


@cache
def by_position():
    return auto.track(seen())


def right(tracks):
    """Return the percentage of the animals' detections that have their own animal's identity."""
    real = colony().origins >= 0
    pairs = pl.DataFrame({"who": colony().origins, "track": tracks.tracks[: len(real)]}).filter(
        real
    )
    counts = pairs.filter(pl.col("track") >= 0).group_by("who", "track").len().sort("len")
    matched = counts.unique("who", keep="last").sort("len").unique("track", keep="last")
    return 100 * matched["len"].sum() / real.sum()


@pytest.mark.parametrize("population", [None, 8])
def test_slight_marks_keep_identities_through_piles_and_shelters(population):
    tracks = phenomot.track(seen(), population=population)
    assert right(by_position()) < 90 and right(tracks) > 98
    assert tracks.track_count == tracks.found["tracks"] == 8
    assert "8 individuals are known by their looks" in association.describe(tracks)[-1]


def test_the_table_stays_that_of_a_tracker():
    tracks = phenomot.track(seen())
    given, rows = seen().rows, tracks.rows
    assert PORTRAIT not in rows
    assert rows.head(len(given)).select("frame", "x", "mask").equals(given["frame", "x", "mask"])
    assert set(rows["status"][len(given) :]) == {"filled"}
    assert rows["track"].is_null().equals(rows["reason"].is_not_null(), check_names=False)
    assert not tracks.tracked().rows.select("frame", "track").is_duplicated().any()
    ends = tracks.tracked().rows.sort("frame").group_by("track").agg(pl.col("status").last())
    assert set(ends["status"]) == {"observed"}
    assert rows.filter(status="observed")[CONFIDENCE].null_count() == tracks.track_count


def test_without_marks_nothing_changes():
    tracks = phenomot.track(seen(0.0))
    assert tracks.tracks.tolist() == by_position().tracks.tolist()
    assert "cannot be told apart" in association.describe(tracks)[-1]


def test_identities_last_across_windows():
    tracks = association.track(Problem(seen(), Settings()), window_rows=1000)
    assert tracks.found["windows"] > 2
    assert tracks.track_count == 8 and right(tracks) > 97


def test_portraits_of_every_fourth_frame_are_enough():
    some = pl.when(pl.col("frame") % 4 == 0).then(PORTRAIT)
    tracks = by_position().with_rows(by_position().rows.with_columns(some))
    assert right(identity.identify(tracks)) > 97


def test_a_smaller_population_than_the_looks_show_is_kept():
    assert phenomot.track(seen(), population=6).track_count == 6


def test_a_look_that_drifts_is_no_identity():
    paths = [
        [(f, 100 + 150 * k, 100) for f in range(400) if (f + 7 * k) % 40 > 6] for k in range(6)
    ]
    found, rng = with_looks(paths, 0.1, marks=0.0), np.random.default_rng(0)
    poses = rng.normal(size=(4, 32))[rng.integers(4, size=(6, 11))]
    who = found.rows["who"].cast(int).to_numpy()
    looks = found.embeddings + poses[who, (found.frames + 7 * who) // 40]
    found = found.with_rows(found.rows.with_columns(pl.Series(EMBEDDING, looks.astype("f4"))))
    assert one_each(phenomot.track(found))


def test_steady_classes_help_to_tell_look_alikes_apart():
    found = with_looks(traded(20), 0.1)
    who = found.rows["who"].cast(int).to_numpy()
    twins = found.embeddings - [found.embeddings[who == k].mean(0) * (k < 2) for k in who]
    tracks = auto.track(found.with_rows(found.rows.drop(EMBEDDING))).filter(
        pl.col("status") != "filled"
    )
    rows = tracks.rows.with_columns(pl.Series(EMBEDDING, twins.astype("f4")))
    assert not one_each(identity.identify(tracks.with_rows(rows)))
    rows = rows.with_columns(pl.Series("class", np.where(who == 0, "queen", "worker")))
    assert one_each(identity.identify(tracks.with_rows(rows)))


@pytest.mark.parametrize("seed", range(12))
def test_any_embeddings_leave_valid_tracks(seed):
    rng = np.random.default_rng(seed)
    count, length = rng.integers(2, 6), rng.choice([1, 3, 200])
    spans = [np.flatnonzero(rng.random(90) < 0.9)[rng.integers(30) :] for _ in range(count)]
    paths = [[(f, 100 + 25 * k * np.cos(f / 9), f) for f in span] for k, span in enumerate(spans)]
    found = scene(*paths)
    looks = rng.normal(size=(count, length))[found.rows["who"].cast(int)]
    looks = looks * rng.choice([0, 1, 1, 1]) + rng.choice([0, 0.1, 1]) * rng.normal(
        size=looks.shape
    )
    looks[rng.random(len(looks)) < rng.choice([0, 0.3])] = np.nan
    found = found.with_rows(found.rows.with_columns(pl.Series(EMBEDDING, looks.astype("f4"))))
    tracks = phenomot.track(found, population=count if seed % 2 else None)
    assert not tracks.tracked().rows.select("frame", "track").is_duplicated().any()
    assert tracks.frames[: len(found)].tolist() == found.frames.tolist()
    assert tracks.track_count <= count or not seed % 2


def row_of(found, who, frame):
    return int(np.flatnonzero((found.rows["who"].to_numpy() == who) & (found.frames == frame))[0])


def test_a_reviewers_join_overrules_the_looks():
    found = with_looks(traded(3), 0.1)
    pair = [row_of(found, 0, 49), row_of(found, 1, 53)]
    assert len(set(phenomot.track(found).tracks[pair])) == 2
    assert len(set(phenomot.track(found, hints=Hints(joined=np.array([pair]))).tracks[pair])) == 1


@pytest.mark.parametrize("population", [None, 4])
def test_a_reviewers_parting_overrules_the_looks(population):
    found = with_looks(traded(3), 0.1)
    pair = [row_of(found, 0, 20), row_of(found, 0, 90)]
    tracks = phenomot.track(found, hints=Hints(parted=np.array([pair])), population=population)
    assert len(set(tracks.tracks[pair])) == 2


def test_looks_join_nothing_across_arenas_or_beyond_the_top_speed():
    found = with_looks(traded(3, (2, 1, 0, 3)), 0.1)
    assert one_each(phenomot.track(found))
    for hints in Hints(group=(found.centres[:, 0] > 330).astype(int)), Hints(top_speed=5.0):
        assert len(identities(phenomot.track(found, hints=hints))[0]) == 2


def test_looks_make_no_link_that_a_cue_forbids():
    def stays(tracks, detections):
        return np.where(abs(tracks.centres[:, :1] - detections.centres[:, 0]) > 50, np.inf, 0)

    tracks = phenomot.track(with_looks(traded(3), 0.1), cues=[stays]).tracked()
    assert tracks.rows.group_by("track").agg(pl.col("x").std())["x"].max() < 5
