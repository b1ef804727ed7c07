"""Embeddings, classes and a user's own cues, against what position alone would say."""

import numpy as np
import polars as pl
import pytest

import phenomot
from benchmarks.suites import origins
from phenomot.data.table import EMBEDDING
from phenomot.errors import InputError
from phenomot.simulate import Detector, larvae_tray
from tests.tracking.scenes import identities, one_each, scene


def with_looks(paths, noise, seed=0, marks=1.0):
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(len(paths)), [len(path) for path in paths])
    looks = marks * rng.normal(size=(len(paths), 32))[who] + rng.normal(0, noise, (len(who), 32))
    noisy = [np.array(path) + rng.normal(0, 0.3, (len(path), 3)) * [0, 1, 1] for path in paths]
    return scene(*noisy, embeddings=looks)


def traded(unseen, order=(1, 0, 2, 3)):
    """Four still objects, some of which have taken each other's places after frame 50."""
    frames = [f for f in range(120) if not 50 <= f < 50 + unseen]
    return [
        [(f, 100 + 150 * (k if f < 50 else to), 100) for f in (frames if k != to else range(120))]
        for k, to in enumerate(order)
    ]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("unseen", [0, 3, 20])
@pytest.mark.parametrize("order", [(1, 0, 2, 3), (1, 2, 0, 3), (3, 1, 2, 0)])
def test_strong_embeddings_overrule_position(seed, unseen, order):
    assert one_each(phenomot.track(with_looks(traded(unseen, order), 0.1, seed)))


def test_embeddings_that_say_nothing_change_nothing():
    blind = with_looks(traded(20), 1.0, marks=0.0)
    plain = blind.with_rows(blind.rows.drop(EMBEDDING))
    assert phenomot.track(blind).tracks.tolist() == phenomot.track(plain).tracks.tolist()


def test_an_individual_is_known_again_after_a_long_absence_and_a_stranger_is_not():
    residents = [[(f, 100 + 150 * k, 100) for f in range(1500)] for k in range(3)]
    traveller = [(f, 100, 300) for f in range(100)] + [(f, 700, 500) for f in range(1200, 1300)]
    stranger = [(f, 100, 300) for f in range(130, 400)]
    assert one_each(phenomot.track(with_looks([*residents, traveller, stranger], 0.1)))


def marked_tray(seed, marks):
    tray = larvae_tray(
        animals=20, frames=400, fps=0.7, size=(320, 240), seed=seed, detector=Detector(miss=0.25)
    )
    found, rng = tray.detections, np.random.default_rng(seed)
    who = origins(found, tray.truth)
    looks = marks * rng.normal(size=(who.max() + 2, 32))[who] + rng.normal(0, 0.4, (len(who), 32))
    found = found.with_rows(found.rows.with_columns(pl.Series(EMBEDDING, looks.astype(np.float32))))
    return phenomot.evaluate(tray.truth, phenomot.track(found)).IDF1, phenomot.evaluate(
        tray.truth, phenomot.track(tray.detections)
    ).IDF1


def test_marks_keep_identities_through_a_crowd():
    marked, plain = marked_tray(0, 1.0)
    assert marked > plain + 3


def test_a_wasp_on_a_bees_path_is_not_the_bee():
    paths = [[(f, 3 * f, 100) for f in span] for span in (range(30), range(40, 70))]
    assert one_each(phenomot.track(scene(*paths, classes=["bee"] * 30 + ["wasp"] * 30)))


@pytest.mark.parametrize(
    "classes",
    [["green"] * 30 + ["red"] * 30, (["bee"] * 4 + ["wasp"] * 3) * 8 + ["bee"] * 4],
    ids=["ripens in view", "flickers"],
)
def test_a_class_that_changes_in_view_splits_nothing(classes):
    path = [(f, 3 * f, 100) for f in (*range(39), *range(45, 66))]
    assert one_each(phenomot.track(scene(path, classes=classes)))


def same_tag(tracks, detections):
    return np.where(tracks.data["who"][:, None] == detections.data["who"], -10.0, np.inf)


def test_a_cue_of_ones_own_decides_a_crossing():
    bounce = [
        [(f, 5 * f, 100 + way * (3 + 4 * abs(f - 20))) for f in range(41) if abs(f - 20) > 2]
        for way in (1, -1)
    ]
    assert not one_each(phenomot.track(scene(*bounce)))
    assert one_each(phenomot.track(scene(*bounce), cues=[same_tag]))
    assert all(map(one_each, phenomot.track([scene(*bounce)] * 2, cues=[same_tag])))


@pytest.mark.parametrize("population", [None, 4])
def test_a_link_that_a_cue_forbids_is_never_made(population):
    tracks = phenomot.track(scene(*traded(0)), cues=[same_tag], population=population)
    seen = tracks.rows.filter(status="observed")
    assert seen.group_by("track").agg(pl.col("who").n_unique())["who"].max() == 1
    assert all(None not in ids for ids in identities(tracks))


def test_a_cue_of_the_wrong_shape_is_named():
    with pytest.raises(InputError, match="one cost per track and detection"):
        phenomot.track(scene(*traded(0)), cues=[lambda tracks, detections: 0.0])
