"""Whether the verdict doubts wrong runs and spares right ones: footage, changed and damaged."""

import argparse
import json
import pickle
import tempfile
import time
import warnings
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

import phenomot
from benchmarks.common import at_least, at_most, print_table, print_targets, shared
from benchmarks.footage import CHANGES, changed_copy, scorer
from phenomot import media, quality
from phenomot.data import masks
from phenomot.experiment import Result
from phenomot.experiment.inspection import with_second_look
from phenomot.vision import second_look
from train_quality import damage

#: The scenes that were looked at while the signs were designed. No scene took part in the fit.
SEEN = (
    *("spiders", "mice", "guppies", "piglets", "three-flies", "tomato", "orange"),
    *("bean", "arabidopsis-tray", "arabidopsis-leaves-daily", "sugar"),
)
DAMAGED = 5  # copies of each unchanged scene's run


@dataclass(frozen=True)
class Trial:
    name: str
    damage: str
    right: bool
    tracks: phenomot.Detections
    tables: dict


def make_run(scene, change, folder):
    """Track a scene as a newcomer would, with clicks if it is of fruit, and keep its key."""
    folder.mkdir(parents=True, exist_ok=True)
    source, key = changed_copy(scene, change, folder)
    settings = {"subject": key["subject"]}
    if key["subject"] == "fruit":
        scorer().write_clicks(key, settings.setdefault("examples", folder / "clicks.csv"))
    start = time.process_time()
    summary = phenomot.run(source, folder / "out", workers=1, **settings)
    whole = time.process_time() - start
    (folder / "key.json").write_text(json.dumps(key), encoding="utf-8")
    if not summary.failed:
        tracks, tables = opened(summary.results[0])
        start = time.process_time()
        quality.assess(with_second_look(tracks, None), tables)
        print(f"{folder.name}: the verdict took {time.process_time() - start:.2f} of {whole:.1f} s")


def opened(result):
    tables = {name: result.table(name) for name in ("sequence", "arenas") if name in result.tables}
    return result.tracks(), tables


def is_right(key, f1, count):
    counted = key["count"] is None or abs(count - key["count"]) <= 0.1 * key["count"]
    return f1 >= scorer().LEAST_F1[key["subject"]] and counted


def f1_of(tracks, key):
    """Return the scorer's F1 of tracks that have not been measured, by their masks' centres."""
    score, total, clock = scorer(), np.zeros(3), tracks.clock
    for name, true in key["points"].items():
        frame = int(name) if name.isdigit() else clock.frames[clock.names.index(name)]
        own = tracks.filter((tracks.frames == frame) & (tracks.tracks >= 0))
        centres = own.centres
        for i, mask in enumerate(own.rows.get_column("mask", default=())):
            if mask and (found := masks.decode_crop(mask))[0].any():
                centres[i] = np.argwhere(found[0]).mean(axis=0)[::-1] + found[1]
        arguable = score.centres(key.get("ignore", {}).get(name, []))
        total += score.matches(centres, score.centres(true), arguable, key["radius"])
    return 2 * total[0] / max(total.sum() + total[0], 1)


def trials_of(folder, copies):
    """Yield a run as it is and, if it is right, damaged in ways and degrees drawn at random."""
    key = json.loads((folder / "key.json").read_text(encoding="utf-8"))
    if not (records := list(folder.glob("out/*/run.json"))):
        return  # it was refused, which is not silent
    tracks, tables = opened(result := Result.open(records[0].parent))
    if quality.SECOND_LOOK not in tracks.found:
        tracks = with_second_look(tracks, None)
    right = is_right(key, *scorer().f1_and_count(key, result.folder))
    yield Trial(folder.name, "none", right, tracks, tables)
    if not (right and tracks.track_count):
        return
    rng, sound = np.random.default_rng(zlib.crc32(folder.name.encode())), tracks.tracked()
    ways = [*damage.IN_TRACKS, *damage.IN_PIXELS]
    with media.frames_of(tracks) as frames:
        frames.values = cache(frames.values)
        for way in (ways[i] for i in rng.permutation(len(ways))[:copies]):
            hurt = way(sound, damage.any_share(rng), rng)
            # The mirrored look is left out, as a detector that erred so might do it there too.
            hurt = hurt.with_findings({quality.SECOND_LOOK: second_look(hurt, frames)})
            right = is_right(key, f1_of(hurt, key), hurt.track_count)
            if key["count"] is None:  # the key cannot tell, so the sound run's count stands in
                right &= abs(hurt.track_count / sound.track_count - 1) <= 0.3
            yield Trial(folder.name, way.__name__, right, hurt, {"sequence": tables["sequence"]})


def main(words):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", help="parts of the scenes' names; by default all")
    parser.add_argument("--changes", default="plain,mirrored,half", help=f"of {','.join(CHANGES)}")
    parser.add_argument("--runs", type=Path, help="keeps the runs; all that it holds are judged")
    given = parser.parse_args(words)
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        runs = given.runs or Path(scratch)
        for scene in sorted(file.parent for file in shared("footage").glob("*/key.json")):
            if given.scenes and not any(part in scene.name for part in given.scenes):
                continue
            for change in given.changes.split(",") if (scene / "clip.mp4").exists() else ["plain"]:
                folder = runs / (scene.name if change == "plain" else f"{scene.name}-{change}")
                if not (folder / "key.json").exists():
                    make_run(scene, change, folder)
        trials = []
        for folder in sorted(file.parent for file in runs.glob("*/key.json")):
            if not (kept := folder / "trials.pickle").exists():
                copies = DAMAGED if shared("footage").joinpath(folder.name).exists() else 0
                kept.write_bytes(pickle.dumps([vars(one) for one in trials_of(folder, copies)]))
            trials += [Trial(**one) for one in pickle.loads(kept.read_bytes())]
    return judge(trials)


def judge(trials):
    verdicts = [quality.assess(one.tracks, one.tables) for one in trials]
    right, damaged, seen, doubted, poor = np.array(
        [
            (
                one.right,
                one.damage != "none",
                one.name.startswith(SEEN),
                v.quality != "good",
                v.quality == "poor",
            )
            for one, v in zip(trials, verdicts, strict=True)
        ]
    ).T
    for one, verdict, missed in zip(trials, verdicts, right == doubted, strict=True):
        if missed:
            truth = "right" if one.right else "WRONG"
            print(f"{one.name}, {one.damage}: {truth}, {verdict.quality}. {verdict.reasons}")
    parts = {
        "As they ran": ~damaged,
        "Damaged": damaged,
        "Scenes seen in design": seen,
        "Other scenes": ~seen,
        "All": np.ones(len(trials), bool),
    }
    rows = [
        [
            name,
            *(f"{doubted[own].sum()} of {own.sum()}" for own in (part & ~right, part & right)),
            poor[part & right].sum(),
        ]
        for name, part in parts.items()
    ]
    print_table("Runs that are check or poor", ["Runs", "Wrong", "Right", "Right, and poor"], rows)
    targets = [
        at_least("Wrong runs that are doubted", 100 * doubted[~right].mean(), 95, "%"),
        at_most("Right runs that are doubted", 100 * doubted[right].mean(), 15, "%"),
    ]
    return print_targets("Verdicts", targets)
