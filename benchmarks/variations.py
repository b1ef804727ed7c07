"""HOTA on the suites reversed, mirrored, rescaled, thinned or scored anew, and on penguins."""

from dataclasses import replace
from statistics import fmean

import numpy as np
import polars as pl

import phenomot
from benchmarks import peers
from benchmarks.common import print_table, shared
from benchmarks.suites import load, suite_names
from phenomot.data import Clock


def changed(table, **columns):
    return table.with_rows(table.rows.with_columns(**columns))


def reversed_in_time(table):
    ends = int(table.clock.frames[0] + table.clock.frames[-1])
    return changed(table, frame=ends - pl.col("frame")).with_clock(table.clock)


def mirrored(table):
    return changed(table, x=table.facts.size[0] - pl.col("x") - pl.col("width"))


def transposed(table):
    swapped = changed(table, x="y", y="x", width="height", height="width")
    return swapped.with_facts(size=table.facts.size[::-1])


def rescaled(table):
    scaled = changed(table, **{name: pl.col(name) / 4 for name in ("x", "y", "width", "height")})
    return scaled.with_facts(size=tuple(side // 4 for side in table.facts.size))


def every_second_frame(table):
    clock = Clock(table.clock.frames[::2], table.clock.seconds[::2])
    return replace(table.filter(np.isin(table.frames, clock.frames)), clock=clock)


#: name: (change to the detections, whether the truth changes with them)
VARIATIONS = {
    "As given": (lambda table: table, False),
    "Reversed": (reversed_in_time, True),
    "Mirrored": (mirrored, True),
    "Transposed": (transposed, True),
    "Quarter size": (rescaled, True),
    "No frame size": (lambda table: table.with_facts(size=None), False),
    "Every 2nd": (every_second_frame, True),
    "Squashed": (lambda table: changed(table, score=0.5 + pl.col("score") / 2), False),
    "Shuffled": (lambda table: changed(table, score=pl.col("score").shuffle(0)), False),
    "No scores": (lambda table: changed(table, score=pl.lit(None, pl.Float64)), False),
}


def hota(detections, truth, change, with_truth):
    truth = [change(table) for table in truth] if with_truth else truth
    return phenomot.evaluate(truth, phenomot.track([change(table) for table in detections]))["HOTA"]


def penguins():
    """Return rows for true boxes of a scene that is in no suite, at three frame steps."""
    truth = phenomot.read(shared("data/penguins/penguin_5_gt.txt")).with_facts(media=None)
    rows = []
    for step in (1, 10, 30):
        frames = truth.clock.frames[::step]
        thinned = replace(truth.filter(np.isin(truth.frames, frames)), clock=Clock(frames))
        tracks = phenomot.track(thinned), peers.bytetrack_tracks(thinned)
        rows.append([step, *(phenomot.evaluate(thinned, one)["HOTA"] for one in tracks)])
    return rows


def main():
    rows = [
        [suite, *(hota(*load(suite), *variation) for variation in VARIATIONS.values())]
        for suite in suite_names()
    ]
    means = map(fmean, list(zip(*rows, strict=True))[1:])
    print_table("HOTA on boxes alone", ["Suite", *VARIATIONS], [*rows, ["mean", *means]])
    print_table("Penguins, true boxes", ["Every n-th frame", "auto", "ByteTrack"], penguins())
