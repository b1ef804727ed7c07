"""What each part of the default tracker contributes: HOTA with that part taken out."""

from contextlib import ExitStack, contextmanager
from dataclasses import replace
from statistics import fmean
from unittest.mock import patch

import numpy as np

import phenomot
from benchmarks.common import print_table
from benchmarks.suites import load, suite_names
from phenomot.tracking.auto import calibration, scores, tracker
from phenomot.tracking.auto.linking import candidates, cascade
from phenomot.tracking.auto.model.scene_model import SceneModel, fit_model
from phenomot.tracking.auto.refine import false_tracks, objective, proposals
from phenomot.tracking.result import Fills


def nothing(*_, **__):
    return None


def no_pairs(*_):
    return np.zeros((0, 2), np.int64)


def unfitted(scene, rough=False):
    """The priors, with only the scene features, which the MLPs cannot do without."""
    return replace(SceneModel(), scene_features=fit_model(scene).scene_features)


def constant_mlp(log_odds):
    return lambda name: lambda features: np.full(len(features), log_odds)


#: For each part: a module, the name in it that is replaced, and what stands in for that.
#: tests/tracking/test_ablations.py checks that each still changes the tracks.
STAND_INS = {
    "Camera motion": [
        (tracker, "estimate_camera_motion", nothing),
        (calibration, "estimate_camera_motion", nothing),
    ],
    "Perspective": [(cascade, "refit_homographies", nothing)],
    "Calibration": [(calibration, "fit_model", unfitted)],
    "Pooling": [(calibration, "SHORT_ROWS", 0)],
    "Cascade": [(tracker, "FULL_PASSES", [cascade.FULL_PASSES[0], cascade.FULL_PASSES[-1]])],
    "Low scores last": [(scores, "LOW_DEFICIT", (9, 9))],
    "What scores mean": [(scores, "real_share", lambda *_: 0.0)],
    "Link MLP": [(candidates, "load_mlp", constant_mlp(0.0))],
    "Relinking": [(tracker, "relink", nothing)],
    "Identity switches": [(tracker, "fix_id_switches", nothing)],
    "False tracks": [(false_tracks, "load_mlp", constant_mlp(9.0))],
    "Joins": [(objective, "join_tracklets", nothing)],
    "Rates by place": [(objective, "load_mlp", constant_mlp(0.0))],
    "Handovers": [(proposals, "handovers", no_pairs)],
    "Returns": [(proposals, "returns", no_pairs)],
    "Interleaved tracks": [(tracker, "merge_interleaved", nothing)],
    "Gap filling": [(tracker, "fill_gaps", lambda *_: Fills())],
}


@contextmanager
def without(stand_ins):
    """Run `auto` with some of its parts replaced."""
    with ExitStack() as stack:
        for module, name, stand_in in stand_ins:
            stack.enter_context(patch.object(module, name, stand_in))
        yield


def main():
    names, rows = suite_names(), []
    for part, stand_ins in {"Nothing": [], **STAND_INS}.items():
        with without(stand_ins):
            scores = [
                phenomot.evaluate(truth, phenomot.track(detections))
                for detections, truth in map(load, names)
            ]
        hotas = [one["HOTA"] for one in scores]
        rows.append([part, fmean(hotas), fmean(one["count_error"] for one in scores), *hotas])
    header = ["Without", "mean", "Count %", *names]
    print_table("HOTA on boxes alone, without one part", header, rows)
