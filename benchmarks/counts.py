"""Whether the number of tracks is right, and what a known head count does."""

import phenomot
from benchmarks.common import at_least, at_most, print_targets
from benchmarks.suites import load
from phenomot.simulate import Detector, fruit_row

CLOSED = ("larvae-tray", "zebrafish", "zebrafish-10hz")
COUNTED = ("grape-rows", "grape-drone-1hz", "leaf-daily", "leaf-turned", "fish-tank", *CLOSED)
#: Half of the excess that the prototype has with these flickering detectors, in percent.
FLICKERING = {"wildlife": 120.7, "grape-drone": 128.9}


def count_error(found, truth):
    return phenomot.evaluate(truth, phenomot.track(found))["count_error"]


def narrow_view():
    """Fruit that cross a narrow view in a third of a second, with a fifth of the boxes missed."""
    rows = [
        fruit_row(
            fruit=60, fps=30, speed=0.8, size=(240, 540), detector=Detector(miss=0.2), seed=seed
        )
        for seed in range(10)
    ]
    return [row.detections for row in rows], [row.truth for row in rows]


def with_population(suite):
    found, truth = load(suite)
    pairs = list(zip(found, truth, strict=True))
    closed = [phenomot.track(one, population=true.track_count) for one, true in pairs]
    scores = phenomot.evaluate(truth, closed)
    gain = scores["HOTA"] - phenomot.evaluate(truth, phenomot.track(found))["HOTA"]
    return [
        at_most(f"{suite}: count error", scores["count_error"], 0, "%"),
        at_least(f"{suite}: change in HOTA", gain, 0),
    ]


def main():
    limits = dict.fromkeys(COUNTED, 10) | FLICKERING
    counts = [at_most(name, count_error(*load(name)), most, "%") for name, most in limits.items()]
    counts.append(at_most("fast fruit, narrow view", count_error(*narrow_view()), 10, "%"))
    closed = [row for suite in CLOSED for row in with_population(suite)]
    met = print_targets("Count error, as a mean over sequences, on boxes alone", counts)
    return print_targets("Given the true population", closed) and met
