"""How often a report claims a difference between groups that are alike, and finds a true one."""

import argparse
import tempfile
import warnings
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

import phenomot
from benchmarks.common import at_most, print_table, print_targets
from phenomot import Clock, Detections, Facts
from phenomot.experiment.settings import GIVEN
from phenomot.report.answers import findings_of

SUBJECTS = ("leaves", "plants", "animals", "fruit")
SOWN = datetime(2025, 5, 1, 9)
DAY = 86_400


def table(rows, seconds, start=None):
    """Return tracks from rows of step, track, centre and side."""
    step, track, x, y, side = np.array(rows).T
    clock = Clock(np.arange(1, len(seconds) + 1), np.asarray(seconds, float), start)
    boxes = np.column_stack([x - side / 2, y - side / 2, side, side])
    return Detections.from_xywh(
        step + 1, boxes, tracks=track, clock=clock, facts=Facts(size=(900, 900))
    )


def growing(rng, days, vigour, leaves):
    """One plant, whole or leaf by leaf, photographed about daily. Some photos are dark."""
    times = np.arange(days) + rng.uniform(0, 0.2, days) * (np.arange(days) > 0)
    size, rate = vigour * 60 * np.exp(rng.normal(0, 0.07)), rng.normal(0.4, 0.03)
    born = [-3, -2, *(np.arange(1, 7) * rng.normal(2.2, 0.15) - 1)] if leaves else [-1]
    rows = [
        (step, leaf, 450 + 150 * np.cos(2.4 * leaf), 450 + 150 * np.sin(2.4 * leaf), side)
        for leaf, birth in enumerate(born, 1)
        for step, time in enumerate(times)
        if time >= birth
        for side in [size / (1 + 6 * np.exp(rate * (birth - time))) * rng.normal(1, 0.01)]
    ]
    whole, lit = table(rows, times * DAY, SOWN), np.flatnonzero(rng.random(days) > 0.12)
    seen = whole.filter(np.isin(whole.frames, lit + 1))
    # A run on photos takes the dark ones off its clock; in a file of boxes they are empty frames.
    return seen.with_clock(whole.clock.take(lit)) if rng.random() < 0.5 else seen


def settling(rng, length, vigour):
    """Three animals that slow down as they get used to their arena."""
    frames, rows = 6 * length, []
    pace = vigour * 9 * np.exp(rng.normal(0, 0.08) - np.arange(frames) / 50)
    for animal in range(3):
        turned = np.cumsum(pace * rng.normal(1, 0.1)) / 80 + rng.uniform(0, 7)
        x, y = 200 + 250 * animal + 80 * np.cos(turned), 450 + 80 * np.sin(turned)
        rows += zip(range(frames), [animal + 1] * frames, x, y, [20] * frames, strict=True)
    return table(rows, np.arange(frames) / 5)


def passing(rng, vigour):
    """Fruit that crosses the view."""
    sides = rng.normal(40, 4, rng.poisson(30 * vigour**2))
    rows = [
        (fruit + step, fruit + 1, 25 + 170 * step, 100 + 130 * (fruit % 6), side)
        for fruit, side in enumerate(sides)
        for step in range(6)
    ]
    return table(rows, np.arange(len(sides) + 5) / 2)


def experiment(seed, folder, effect=0.0):
    """Measure two or three groups, each filmed for a time of its own. One file is damaged."""
    rng, subject = np.random.default_rng(seed), SUBJECTS[seed % len(SUBJECTS)]
    (inputs := folder / "in").mkdir(parents=True)
    sheet = []
    for group in ("wild type", "a", "b")[: rng.integers(2, 4)]:
        usual, vigour = rng.integers(8, 14), 1 - effect * (group == "a")
        for replicate in range(rng.integers(3, 6)):
            length = int(usual + rng.integers(2))
            if subject in ("leaves", "plants"):
                tracks = growing(rng, length, vigour, subject == "leaves")
            else:
                tracks = (
                    passing(rng, vigour) if subject == "fruit" else settling(rng, length, vigour)
                )
            sheet.append((name := f"{group} {replicate}", group))
            phenomot.write(tracks.with_facts(name=name), inputs / f"{name}.parquet")
    failing = inputs / f"{sheet[rng.integers(len(sheet))][0]}.parquet"
    failing.write_bytes(failing.read_bytes()[:200])
    pl.DataFrame(sheet, ["sequence", "genotype"], orient="row").write_csv(folder / "sheet.csv")
    options = {"subject": subject, "samples": folder / "sheet.csv", "method": GIVEN, "workers": 1}
    with warnings.catch_warnings(action="ignore"):
        phenomot.run(sorted(inputs.iterdir()), folder / "out", **options)
    return folder / "out"


def claims(seed, effect=0.0):
    """Return the differences that the report of one experiment calls clear."""
    with tempfile.TemporaryDirectory() as folder:
        findings = findings_of(experiment(seed, Path(folder), effect))
    assert findings.designs[0].by, "the groups were not compared"
    return [claim for answer in findings.answers for claim in answer.claims]


def main(words):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=200, help="without a true effect")
    count = parser.parse_args(words).experiments
    false = np.array([bool(claims(seed)) for seed in range(count)])
    true = np.array([any(g == "a" for _, g in claims(seed, 0.3)) for seed in range(count // 10)])
    rows = [
        [
            subject,
            *(
                f"{own[i :: len(SUBJECTS)].sum()} of {len(own[i :: len(SUBJECTS)])}"
                for own in (false, true)
            ),
        ]
        for i, subject in enumerate(SUBJECTS)
    ]
    print_table(
        "Reports that claim a difference", ["Subject", "No effect", "30% smaller or slower"], rows
    )
    return print_targets("False claims", [at_most("Of reports", 100 * false.mean(), 7, "%")])
