from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest

import phenomot
from phenomot import simulate
from phenomot.data import Setup
from phenomot.experiment import association
from phenomot.experiment.lasting_fruit import track_fruit
from phenomot.tracking import auto
from tests.experiment.scenes import walkers


@pytest.mark.parametrize(("score", "raised"), [(0.4, True), (0.2, False)])
def test_a_fruit_that_always_scores_low_is_linked_as_a_sure_one(score, raised):
    truth = simulate.fruit_row(fruit=8, cover=0, seed=2).truth
    dim = truth.tracks == np.bincount(truth.tracks).argmax()
    scores = np.where(dim, score, 0.9)
    found = truth.with_rows(truth.rows.with_columns(score=scores, track=pl.lit(None, pl.Int64)))
    found, given = found.with_findings({"pixels": {"detector": "learned from 5 examples"}}), []

    def link(detections, hints):
        given.append(detections.scores)
        return auto.track(detections, hints=hints)

    tracks = track_fruit(found, None, link)
    assert given[-1][dim] == pytest.approx(0.9 if raised else score)
    assert tracks.scores[: len(found)] == pytest.approx(scores)


def test_short_passes_in_one_list_are_still_tracked_as_fruit(monkeypatch):
    passes = []
    for seed in range(2):
        found = walkers(seed=seed).with_findings({"pixels": {"detector": "learned from 1 example"}})
        passes.append(found.with_facts(setup=Setup(subject="fruit")))
    spy = Mock(wraps=track_fruit)
    monkeypatch.setattr(association, "track_fruit", spy)
    assert [one.track_count for one in phenomot.track(passes, subject="fruit")] == [4, 4]
    assert spy.call_count == 2
