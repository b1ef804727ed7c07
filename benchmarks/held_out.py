"""Simulated scenes of every kind that no network was trained on, and no constant chosen on."""

import warnings
from collections import defaultdict
from statistics import fmean

import phenomot
from benchmarks.common import print_table
from phenomot.simulate.varied import KINDS, experiment
from train_auto.__main__ import HELD_OUT_SEED

EXPERIMENTS = 10 * len(KINDS)


def main():
    warnings.simplefilter("ignore", phenomot.PhenomotWarning)
    scores = defaultdict(list)
    for seed in range(HELD_OUT_SEED, HELD_OUT_SEED + EXPERIMENTS):
        if trials := experiment(seed, 1500):
            tracks = phenomot.track([trial.detections for trial in trials])
            if tracks[0].geometry != "points":  # their truth is boxes
                one = phenomot.evaluate([trial.truth for trial in trials], tracks)
                scores[KINDS[seed % len(KINDS)]].append((one["HOTA"], one["count_error"]))
    rows = [
        [kind, len(some), *map(fmean, zip(*some, strict=True))] for kind, some in scores.items()
    ]
    print_table(
        "Held-out simulated scenes", ["Kind", "Experiments", "HOTA", "Count %"], sorted(rows)
    )
