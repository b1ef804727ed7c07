"""Trained detectors: accuracy from photos, false leaves, weak labels and speed.

Models are trained on KOMATSUNA plants 0 and 1 (Uchiyama et al., 2017) and on the first half of
AnimalTrack's penguins (Zhang et al.), and scored on plant 2 and on the second half.
"""

import argparse
import tempfile
from itertools import count, permutations
from pathlib import Path

import numpy as np

from benchmarks import _training as scenes
from benchmarks.common import at_least, at_most, print_table, print_targets, side_by_side
from phenomot import vision
from phenomot.data.table import EMBEDDING

#: A first model from two labelled frames, the two ways to retrain with its weak labels, and the
#: control for fine-tuning: as many more steps without them.
WAYS = ("no weak labels", "fine-tune", "afresh", "no weak labels, fine-tuned")


class Runs:
    """Trains each model once. A model that is already in the folder is used as it is."""

    def __init__(self, given, scratch):
        self.given, self.scratch = given, scratch
        self.folder = given.models or scratch

    def model(self, name, labelled, **options):
        from phenomot.experiment import learning

        if not (path := self.folder / f"{name}.onnx").exists():
            budget = {"minutes": self.given.minutes, "steps": self.given.steps}
            record = learning.train(labelled, path, **budget | options)
            print(f"{name}: {record['steps']} steps in {record['seconds']:.0f} s", flush=True)
        return path

    def leaf_model(self, seed=0):
        return self.model(f"leaves-{seed}", [scenes.plant(0), scenes.plant(1)], seed=seed)


def leaves(runs):
    """All labels of plants 0 and 1, with several seeds."""
    models = [runs.leaf_model(seed) for seed in range(runs.given.seeds)]
    aps = [scenes.mask_ap(model) for model in models]
    hotas = [scenes.daily_scores(model, runs.scratch)["HOTA"] for model in models]
    print_table("Plant 2", ["Seed", "Mask AP", "HOTA"], zip(count(), aps, hotas, strict=False))
    rows = [
        at_least("Mask AP", np.mean(aps), 76),
        at_least("HOTA, a frame a day", np.mean(hotas), 84),
    ]
    if len(hotas) > 1:
        rows.append(at_most("Its range over the seeds", np.ptp(hotas), 2))
    return print_targets("Plant 2", rows)


def identities(runs):
    """Each embedding head with its own tracker, beside other ways to link the same detections."""
    rows = []
    for head in ("fairmot", "ctvis"):
        model = runs.model(head, [scenes.plant(0), scenes.plant(1)], identities=head)
        own = scenes.described(scenes.plant(2), model)
        general = vision.look(own.with_rows(own.rows.drop(EMBEDDING)), condensed=False).found
        ways = (head, "its head", own), (head, "built-in", general), ("bytetrack", "none", own)
        for method, appearance, found in ways:
            hotas = [scenes.hota_by(method, scenes.plant(2), found, n) for n in (1, 6)]
            rows.append([head, method, appearance, *hotas])
    header = "Trained as", "Method", "Appearance", "Every 4 hours", "Daily"
    print_table("HOTA on plant 2", header, rows)
    return True


def few(runs):
    """Ten labelled frames against all."""
    ten = [scenes.some(scenes.plant(0), [4, 16, 28, 40, 52])]
    ten.append(scenes.some(scenes.plant(1), [10, 22, 34, 46, 58]))
    (ap, hota), (full_ap, full_hota) = (
        (scenes.mask_ap(model), scenes.daily_scores(model, runs.scratch)["HOTA"])
        for model in (runs.model("leaves-10", ten), runs.leaf_model())
    )
    rows = [
        at_least("Mask AP", ap, round(full_ap - 3, 1)),
        at_least("HOTA, a frame a day", hota, round(full_hota - 3, 1)),
    ]
    return print_targets("Plant 2, from 10 labelled frames: within 3 points of all frames", rows)


def clutter(runs):
    """False leaves on another camera, and before other backgrounds."""
    cases = {f"Low-resolution camera, plant {i}": scenes.komatsuna(f"rgbd{i}") for i in range(3)}
    cases["Plant 2, cluttered"] = scenes.cluttered(scenes.plant(2), runs.scratch / "cluttered")
    rows = []
    for name, truth in cases.items():
        tracks = scenes.tracked(truth.facts.media, runs.leaf_model(), runs.scratch)
        counts = f"{tracks.track_count} tracks, {truth.track_count} leaves"
        rows.append(at_most(f"{name} ({counts})", scenes.false_tracks(truth, tracks), 0))
    return print_targets("Tracks that mostly lie off the plant", rows)


def penguins(runs):
    """Ten frames of the first half; HOTA on the second."""
    first, second = scenes.penguin_halves()
    model = runs.model("penguins", [scenes.some(first, np.linspace(1, 160, 10).round())])
    scores = scenes.scores_on(second, model)
    keys = ("HOTA", "DetA", "AssA", "IDF1", "track_count", "true_count")
    print_table("Penguins, second half", keys, [[scores[key] for key in keys]])
    return True


def weak(runs):
    """Two labelled frames, with and without weak labels, fine-tuned and afresh."""
    plants = [scenes.plant(0), scenes.plant(1)]
    first, second = (
        scenes.reduced(half, runs.scratch / f"half{i}")
        for i, half in enumerate(scenes.penguin_halves())
    )
    cases = {
        "KOMATSUNA": (
            [scenes.some(plants[0], [24]), scenes.some(plants[1], [44])],
            plants,
            scenes.plant(2),
        ),
        "Penguins": ([scenes.some(first, [14, 40])], [first], second),
    }
    rows, table = [], []
    for name, (labelled, unlabelled, test) in cases.items():
        folders = [one.facts.media for one in unlabelled]
        hota = np.zeros((len(WAYS), runs.given.seeds))
        for seed in range(runs.given.seeds):
            models = [start := runs.model(f"{name}-{seed}-plain", labelled, seed=seed)]
            for way in WAYS[1:3]:
                options = {"unlabelled": folders, "start_from": start, "retrain": way, "seed": seed}
                models.append(runs.model(f"{name}-{seed}-{way}", labelled, **options))
            models.append(runs.model(f"{name}-{seed}-more", labelled, start_from=start, seed=seed))
            hota[:, seed] = [scenes.scores_on(test, model)["HOTA"] for model in models]
            print(f"{name}, seed {seed}: {hota[:, seed].round(1)}", flush=True)
        table += [
            [f"{name}, {way}", *own.tolist(), float(own.mean())]
            for way, own in zip(WAYS, hota, strict=True)
        ]
        gains = {"over the first model": hota[1] - hota[0], "at equal steps": hota[1] - hota[3]}
        rows += [at_least(f"{name}: gain {how}", gain.mean(), 0) for how, gain in gains.items()]
    print_table("HOTA", ["", *(f"Seed {i}" for i in range(runs.given.seeds)), "Mean"], table)
    return print_targets("Two labelled frames, the same budget for each training", rows)


def adapt(runs):
    """Labels of one camera, weak labels of the other, against as many plain steps."""
    from phenomot.vision.training.network import BACKBONE

    steps = runs.given.steps or 1000
    first_steps = round(0.7 * steps)
    rows, table = [], []
    for source, target in permutations(scenes.CAMERAS):
        labelled, unlabelled = scenes.camera(source), scenes.camera(target)
        scores = np.zeros((runs.given.seeds, 3, 4))
        for seed in range(runs.given.seeds):
            name = f"{source}-{seed}"
            # A named backbone starts from ImageNet's weights, not from the leaf segmenter's.
            start = {"backbone": BACKBONE, "steps": first_steps, "seed": 2 * seed}
            first = runs.model(name, labelled, hold_out=0, **start)
            more = {"start_from": first, "steps": steps - first_steps, "seed": 2 * seed + 1}
            folders = [one.facts.media for one in unlabelled]
            models = (
                first,
                runs.model(f"{name}-plain", labelled, hold_out=0, **more),
                runs.model(f"{name}-weak", labelled, hold_out=0, unlabelled=folders, **more),
            )
            # Plants 0 and 1 were in view when the method was chosen, and plant 2 was not.
            groups = unlabelled[:2], unlabelled[2:]
            scores[seed] = [np.ravel([scenes.ap_and_hota(g, m) for g in groups]) for m in models]
        means = scores.mean(axis=0)
        case = f"{source} to {target}"
        ways = "first model", "more plain steps", "as many with weak labels"
        table += [[f"{case}, {way}", *own] for way, own in zip(ways, means.tolist(), strict=True)]
        for metric, gain in zip(("mask AP", "HOTA"), (means[2] - means[1])[2:], strict=True):
            rows.append(at_least(f"{case}: gain in {metric}", gain, 0))
    header = "", "Plants 0 and 1: mask AP", "HOTA", "Plant 2: mask AP", "HOTA"
    print_table(f"On the unlabelled camera, {steps} steps in all", header, table)
    return print_targets("Plant 2, at equal steps", rows)


def speed(runs):
    """Photos of 320 px to a result folder, beside a YOLO export's detection alone."""
    photos, model = scenes.small_photos(runs.scratch / "small", 360), runs.leaf_model()
    calls = {
        "Photos to tracks": lambda: scenes.tracked(photos, model, runs.scratch),
        "Detection alone": lambda: vision.detect(photos, model, cues=False),
    }
    if yolo := runs.given.yolo:
        calls[f"Detection alone, {yolo.name}"] = lambda: vision.detect(photos, yolo, cues=False)
    rates = [360 / time for time in side_by_side(*calls.values(), repeats=2)]
    print_table("At 320 px", ["", "Frames/s"], zip(calls, rates, strict=True))
    return print_targets("Speed", [at_least("Photos to tracks", rates[0], 60, "frames/s")])


ENTRIES = {
    entry.__name__: entry
    for entry in (leaves, few, clutter, speed, penguins, identities, weak, adapt)
}


def main(words):
    listing = " ".join(f"{name}: {entry.__doc__}" for name, entry in ENTRIES.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=listing)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="by default all but the last three"
    )
    parser.add_argument("--minutes", type=float, default=5, help="for each training")
    parser.add_argument("--steps", type=int, help="instead of --minutes")
    parser.add_argument("--seeds", type=int, default=3, help="for leaves, weak and adapt")
    parser.add_argument("--models", type=Path, help="keep models in this folder, and reuse them")
    parser.add_argument("--yolo", type=Path, help="an ONNX export, to time beside ours")
    given = parser.parse_args(words)
    if unknown := set(given.names) - set(ENTRIES):
        parser.error(f"unknown: {', '.join(unknown)}. Choose from: {', '.join(ENTRIES)}")
    with tempfile.TemporaryDirectory() as scratch:
        runs = Runs(given, Path(scratch))
        met = [ENTRIES[name](runs) for name in given.names or list(ENTRIES)[:-3]]
    return all(met)
