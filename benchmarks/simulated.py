"""Animals in random simulated footage with no help: where the detector's constants are chosen."""

import argparse
import ast
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from statistics import fmean
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment

import phenomot
from benchmarks.common import print_table
from benchmarks.random_footage import RandomScene
from phenomot.cores import cores
from phenomot.vision import self_training

#: Constants are chosen on the first seeds. The others are only reported.
SEEDS = {"choosing": range(40), "held-out": range(1000, 1040)}
_RADIUS = 0.4  # body lengths between a find and the middle of its animal
_IN_VIEW = 0.3  # body lengths inside the frame; nearer its edge, an animal may be found or not


def scored(scene, tracks):
    """Return the F1 of the bodies' middles, and how many tracks there are, and should be."""
    rows, depth, total = tracks.rows.drop_nulls("track"), scene.depth(), np.zeros(3)
    for index in range(0, len(depth), 10):
        x, y, width, height = rows.filter(frame=index + 1)["x", "y", "width", "height"]
        found = (x + width / 2).to_numpy() + 1j * (y + height / 2).to_numpy()
        plain = depth[index] > _IN_VIEW
        near = np.abs(found[:, None] - scene.at[index]) < _RADIUS * scene.build.lengths
        arguable = np.abs(found[:, None] - scene.at[index, ~plain]) < scene.build.length
        a, b = linear_sum_assignment(near[:, plain], maximize=True)
        hits = a[near[:, plain][a, b]]
        total += len(hits), plain.sum(), len(found) - np.delete(arguable, hits, 0).any(1).sum()
    # One that goes out of sight and comes back may or may not be taken for the same.
    least = (depth > _IN_VIEW).any(axis=0).sum()
    most = max(np.diff(depth > edge, axis=0, prepend=0).clip(0).sum() for edge in (0, -_IN_VIEW))
    most = max(least, most)
    count = tracks.track_count
    return 2 * total[0] / (total[1] + total[2]), count, int(np.clip(count, least, most))


def holders(name):
    """Return the detector's modules that define or import a constant, such as "maps._ONE"."""
    home, _, constant = name.rpartition(".")
    value = getattr(import_module(f"{self_training.__name__}.{home}"), constant)
    names = (f"{self_training.__name__}.{one.name}" for one in iter_modules(self_training.__path__))
    return [one for one in map(import_module, names) if getattr(one, constant, None) is value]


def judge(seed, folder, constants=()):
    """Return a scene's F1, its tracks, its true count and the run's verdict."""
    scene, video = RandomScene(seed), folder / f"{seed}.mp4"
    if not video.exists():
        scene.write(video)
    with ExitStack() as stack, warnings.catch_warnings(action="ignore"):
        for name, value in constants:
            for module in holders(name):
                stack.enter_context(patch.object(module, name.rpartition(".")[2], value))
        out = stack.enter_context(TemporaryDirectory())
        summary = phenomot.run(video, out, subject="animals")
        if summary.failed:
            return 0.0, 0, scene.at.shape[1], "refused"
        (result,) = summary.results
        verdict = pl.read_csv(result.folder / "sequence.csv")["quality"][0]
        return *scored(scene, result.tracks()), verdict


def is_right(f1, count, true, *_):
    return f1 >= 0.9 and abs(count - true) <= 0.1 * true


def summary(outcomes):
    """Return scenes that are right, mean F1 and count error in percent, and silent mistakes."""
    wrong = [one for one in outcomes if not is_right(*one)]
    return [
        f"{len(outcomes) - len(wrong)} of {len(outcomes)}",
        100 * fmean(f1 for f1, *_ in outcomes),
        100 * fmean(min(abs(count / true - 1), 1) for _, count, true, _ in outcomes),
        sum(verdict == "good" for *_, verdict in wrong),
    ]


def _constants(words):
    """Read "a.B=1;c.D=(2,3)" as the names of constants, and values."""
    pairs = (one.split("=") for one in words.split(";") if one)
    return tuple((name, ast.literal_eval(value)) for name, value in pairs)


def main(words):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="?", choices=SEEDS, default="held-out")
    parser.add_argument(
        "--set",
        action="append",
        metavar="MODULE.NAME=VALUE",
        help="run with this constant instead; join several by ; and repeat for more rows",
    )
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the videos")
    given = parser.parse_args(words)
    if given.set and given.seeds != "choosing":
        parser.error("constants are chosen on the choosing seeds")
    rows, seeds = [], SEEDS[given.seeds]
    with TemporaryDirectory() as scratch, ProcessPoolExecutor(cores()) as pool:
        folder = given.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for setting in given.set or [""]:
            run = partial(judge, folder=folder, constants=_constants(setting))
            outcomes = list(pool.map(run, seeds))
            rows.append([setting or "As shipped", *summary(outcomes)])
            print(*rows[-1], sep="; ")
            for seed, (f1, count, true, verdict) in zip(seeds, outcomes, strict=True):
                if not is_right(f1, count, true):
                    traits = ", ".join(sorted(RandomScene(seed).traits))
                    print(f"  {seed}: F1 {f1:.2f}, {count} for {true}, {verdict} ({traits})")
    header = "Constants", "Right", "F1", "Count error %", "Wrong and good"
    print_table(f"Random scenes, {given.seeds}", header, rows)
