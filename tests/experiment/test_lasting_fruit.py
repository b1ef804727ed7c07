import numpy as np
import polars as pl
import pytest

from phenomot import simulate
from phenomot.experiment.lasting_fruit import track_fruit
from phenomot.tracking import auto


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
