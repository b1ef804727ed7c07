"""What each part of the default tracker contributes: HOTA with that part taken out."""

from contextlib import ExitStack
from dataclasses import replace
from statistics import fmean
from unittest.mock import patch

import numpy as np

import phenomot
from benchmarks.common import print_table
from benchmarks.suites import load, suite_names
from phenomot.tracking.auto import linking, model
from phenomot.tracking.result import Fills


def nothing(*_, **__):
    return None


def unfitted(scene, rough=False):
    """The priors, with only the summary of the scene that the networks cannot do without."""
    return replace(model.Model(), habits=model.fit_model(scene).habits)


#: What stands in for each part, by its place in phenomot.tracking.auto.
WITHOUT = {
    "Nothing": {},
    "Shared motion": {
        "tracker.find_shared_motion": nothing,
        "calibration.find_shared_motion": nothing,
    },
    "Perspective": {"linking.refit_motion": nothing},
    "Calibration": {"calibration.fit_model": unfitted},
    "Pooling": {"calibration._SHORT": 0},
    "Easy links first": {"tracker.FULL": [linking.FULL[0], linking.FULL[-1]]},
    "Weak boxes last": {"scores._WEAK": (9, 9)},
    "What scores mean": {"scores._stand_ins": lambda *_: 0.0},
    "Link network": {"offers.shipped": lambda _: lambda features: np.zeros(len(features))},
    "Revision": {"tracker.revise": nothing},
    "Encounters": {"tracker.uncross": nothing},
    "Handover, weaving": {"tracker.hand_over": nothing, "tracker.weave": nothing},
    "Rejection": {"judging.shipped": lambda _: lambda features: np.full(len(features), 9.0)},
    "Gap filling": {"tracker.fill_gaps": lambda *_: Fills()},
}


def main():
    names, rows = suite_names(), []
    for part, stand_ins in WITHOUT.items():
        with ExitStack() as stack:
            for target, stand_in in stand_ins.items():
                stack.enter_context(patch(f"phenomot.tracking.auto.{target}", stand_in))
            scores = [
                phenomot.evaluate(truth, phenomot.track(found))["HOTA"]
                for found, truth in map(load, names)
            ]
        rows.append([part, fmean(scores), *scores])
    print_table("HOTA on boxes alone, without one part", ["Without", "mean", *names], rows)
