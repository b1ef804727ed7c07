"""Fits the verdict's model to runs that are damaged on purpose, and writes it into the package.

The scenes are simulated, but for the photos of `--leaves`: the training set of LeTra (Jurado-Ruiz
et al., Plant Methods 2024; MIT, copyright 2022 Federico Jurado).
"""

import argparse
import json
import pickle
import warnings
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from phenomot.data import Detections
from phenomot.quality.model import WEIGHTS_FILE
from phenomot.quality.signs import Evidence
from phenomot.quality.spots import SECOND_LOOK
from phenomot.vision.cross_check import second_look
from train_quality import damage, scenes
from train_quality.fit import Case, fit
from train_quality.scenes import Random, Run

#: The least F1, and the greatest error of the count, of a right run; then of one not far off.
_RIGHT = {"leaves": (0.8, 0.3), "fruit": (0.8, 0.2), "other": (0.9, 0.1)}
_FAR_OFF = (0.5, 0.6)
_SCORED_FRAMES = 12
_HELD_OUT = 5  # every n-th scene
#: Each kind of scene, how many there are of it, and how many damaged copies of each.
_PLAN = (
    (scenes.boxes_alone, 150, 1),
    (scenes.animals, 60, 6),
    (scenes.fruit, 30, 5),
    (scenes.leaves, 35, 5),
    (scenes.plants, 40, 5),
)


def damaged(run: Run, copies: int, rng: Random) -> Iterator[tuple[str, Detections]]:
    """Yield a run's tracks as they are and then damaged, each after a second look at the frames."""
    ways = damage.IN_TRACKS + (damage.IN_PIXELS if run.frames else ())
    sound = run.tracks.tracked()
    for way in [None, *(ways[i] for i in rng.permutation(len(ways))[:copies])]:
        if (way is damage.fragment and len(sound.clock) < 2) or not len(sound):
            continue
        share = damage.any_share(rng)
        tracks = way(sound, share, rng) if way else run.tracks
        if not tracks.track_count:
            continue
        if run.frames:
            look = second_look(tracks, run.frames)
            if tracks.setup.subject in ("fruit", "leaves") and len(tracks.clock) >= 15:
                by_chance = (
                    way(sound, share, rng) if way in (damage.drop, damage.clutter) else tracks
                )
                look["mirrored"] = _mirrored(by_chance, run.truth, rng)
            tracks = tracks.with_findings({SECOND_LOOK: look})
        yield way.__name__ if way else "none", tracks


def _mirrored(found: Detections, truth: Detections, rng: Random) -> dict[str, object]:
    """Imitate a detector on mirror images: it repeats its errors in one part of the frame only."""
    frames = rng.choice(truth.clock.frames, min(len(truth.clock) // 15, 4), replace=False)
    border, missed = rng.uniform(0.3, 1) * truth.centres[:, 0].max(), rng.uniform(0, 0.2)
    spots = []
    for table, side in ((found.tracked(), -1), (truth, 1)):
        own = table.filter(np.isin(table.frames, frames))
        kept = (side * (own.centres[:, 0] - border) > 0) & (rng.random(len(own)) > missed)
        spots += np.column_stack([own.frames, own.centres, np.ones(len(own))])[kept].tolist()
    return {"frames": frames.tolist(), "spots": spots}


def errors(tracks: Detections, truth: Detections) -> tuple[float, float]:
    """Return the F1 of the tracked objects' centres, and the relative error of their count."""
    found, hits, objects = tracks.tracked(), 0, 0
    radius = 0.5 * np.median(truth.boxes[:, 2:].max(axis=1))
    for frame in truth.clock.frames[:: 1 + len(truth.clock) // _SCORED_FRAMES]:
        near = cdist(found.centres[found.frames == frame], truth.centres[truth.frames == frame])
        hits += int((near < radius)[linear_sum_assignment(near < radius, maximize=True)].sum())
        objects += sum(near.shape)
    return 2 * hits / max(objects, 1), abs(found.track_count / truth.track_count - 1)


def cases(
    make: Callable[[int], Iterator[Run]], seed: int, copies: int, file: Path | None
) -> list[Case]:
    """Return the signs and faults of one scene's runs. The runs are kept in `file`, if given."""
    if file and file.exists():
        runs = pickle.loads(file.read_bytes())
    else:
        rng = np.random.default_rng([seed, 1])
        runs = [
            (way, tracks, errors(tracks, run.truth))
            for run in make(seed)
            for way, tracks in damaged(run, copies, rng)
        ]
        if file:
            file.write_bytes(pickle.dumps(runs))
    made = []
    for way, tracks, (f1, miscount) in runs:
        evidence = Evidence(tracks)
        least, most = _RIGHT.get(evidence.subject, _RIGHT["other"])
        wrong, far_off = f1 < least or miscount > most, f1 < _FAR_OFF[0] or miscount > _FAR_OFF[1]
        held_out = seed % _HELD_OUT == 0
        made.append(Case(evidence.signs(), evidence.kind, way, wrong, far_off, held_out))
    return made


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m train_quality", description=__doc__)
    parser.add_argument("--leaves", type=Path, help="a folder with images and labels of leaves")
    parser.add_argument("--cache", type=Path, help="keeps the runs, to fit again quickly")
    parser.add_argument("--share", type=float, default=1.0, help="of the usual number of scenes")
    parser.add_argument("--out", type=Path, default=WEIGHTS_FILE)
    given = parser.parse_args()
    plan: list[tuple[str, Callable[[int], Iterator[Run]], int, int]]
    plan = [(make.__name__, make, count, copies) for make, count, copies in _PLAN]
    if given.leaves:
        plan.append(("real_leaves", partial(scenes.real_leaves, given.leaves), 25, 4))
    if given.cache:
        given.cache.mkdir(parents=True, exist_ok=True)
    every = []
    with warnings.catch_warnings(action="ignore"):
        for name, make, count, copies in plan:
            for seed in range(max(round(count * given.share), 1)):
                every += cases(
                    make, seed, copies, given.cache and given.cache / f"{name}-{seed}.pickle"
                )
    models = {name: asdict(model) for name, model in fit(every).items()}
    given.out.write_text(json.dumps(models, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
