"""Whole experiments: scaling, ten million boxes, a thousand plants, and photos on two cores.

Name parts to run only those: scaling, windows, long, plants, photos. Add `small` to try the script
at a fraction of the size, at which the targets mean nothing.
"""

import os
import shutil
import tempfile
from pathlib import Path

import polars as pl
from PIL import Image

import phenomot
from benchmarks.common import PHENOMOT, at_least, at_most, print_targets, run, side_by_side
from phenomot import simulate
from phenomot.experiment import association
from phenomot.experiment.problem import Problem


def scaling(folder, share):
    def ratio(small, large):
        first, second = (simulate.larvae_tray(**size).detections for size in (small, large))
        times = side_by_side(
            lambda: phenomot.track(first), lambda: phenomot.track(second), repeats=2
        )
        return times[1] / times[0]

    base = {"animals": max(10, int(100 * share)), "frames": 400}
    for what, name in (("frames", "frames"), ("objects", "animals")):
        larger = base | {name: 10 * base[name]}
        yield at_most(f"Time for ten times the {what}", ratio(base, larger), 13, "x")


def windows(folder, share):
    scenes = [
        simulate.larvae_tray(animals=50, frames=3000, seed=seed)
        for seed in range(max(1, int(12 * share)))
    ]
    problems = [Problem(scene.detections, phenomot.Settings()) for scene in scenes]
    truths = [scene.truth for scene in scenes]
    whole, cut = (
        phenomot.evaluate(
            truths, [association.track(one, window_rows=rows) for one in problems]
        ).HOTA
        for rows in (10**9, 25_000)
    )
    yield at_most(f"HOTA lost in windows of 500 frames, from {whole:.1f}", whole - cut, 0.5)


def long(folder, share):
    # A film of 100 larvae, played forwards and backwards until it is long enough.
    frames = 1000
    film = simulate.larvae_tray(animals=100, frames=frames).detections.rows
    film = film.select(
        pl.col("frame") - pl.col("frame").min(), "x", "y", "width", "height", "score"
    )
    turned = film.reverse().with_columns(frame=frames - 1 - pl.col("frame"))
    plays = int(10_000_000 * share) // len(film) + 1
    rows = pl.concat(
        (turned if i % 2 else film).with_columns(pl.col("frame") + i * frames + 1)
        for i in range(plays)
    )
    phenomot.write(phenomot.Detections.from_rows(rows), folder / "film.txt")
    done = run(*PHENOMOT, "track", folder / "film.txt", "-o", folder / "out", "--subject=animals")
    what = f"Memory for {len(rows):,} boxes, with traits ({done.seconds:.0f} s)"
    yield at_most(what, done.megabytes / 1000, 4, "GB")


def plants(folder, share):
    count = int(1000 * share)
    for seed in range(count):
        found = simulate.rosette(frames=31, masks=False, seed=seed).detections
        phenomot.write(found, folder / "plants" / f"plant{seed}.txt")
    command = [*PHENOMOT, "track", folder / "plants", "--interval=1d", "--subject=leaves", "-o"]
    for what in (f"{count:,} plant series of 31 frames, with traits", "The same again, resumed"):
        yield at_most(what, run(*_on_cores(2), *command, folder / "out").seconds, 60, "s")


def photos(folder, share):
    for seed in range(max(2, int(40 * share))):
        scene = simulate.rosette(frames=31, seed=seed)
        (plant := folder / "photos" / f"plant{seed}").mkdir(parents=True)
        for index in range(len(scene)):
            Image.fromarray(scene.draw(index)).save(plant / f"{index + 1}.jpg", quality=92)
    run(*PHENOMOT, "track", plant, "-o", folder / "warm")
    one, two = (
        run(*_on_cores(n), *PHENOMOT, "track", folder / "photos", "-o", folder / f"on{n}").seconds
        for n in (1, 2)
    )
    yield at_least(
        f"Photos on two cores against one ({two:.0f} s, {one:.0f} s)", one / two, 1.7, "x"
    )


def _on_cores(count):
    """Return the words that pin a command to some cores. Only Linux can."""
    if not shutil.which("taskset"):
        raise RuntimeError("This benchmark pins runs to cores with taskset, which needs Linux.")
    return "taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))


def main(words):
    parts = [scaling, windows, long, plants, photos]
    rows = []
    for part in [part for part in parts if part.__name__ in words] or parts:
        with tempfile.TemporaryDirectory() as folder:
            rows += part(Path(folder), 0.1 if "small" in words else 1.0)
    return print_targets("Whole experiments", rows)
