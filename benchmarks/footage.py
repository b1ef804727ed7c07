"""Real scenes from other labs, as they are and changed, with no help and with clicks."""

import argparse
import importlib.util
import json
import tempfile
import time
import warnings
from pathlib import Path

import cv2
import numpy as np

import phenomot
from benchmarks.common import at_least, print_table, print_targets, shared
from benchmarks.encoding import write_video
from phenomot import media

#: Each change as a (2, 3) map of positions and the new size, given the old width and height.
GEOMETRY = {
    "mirrored": lambda w, h: ([[-1, 0, w], [0, 1, 0]], (w, h)),
    "turned": lambda w, h: ([[0, -1, h], [1, 0, 0]], (h, w)),
    "x0.7": lambda w, h: ([[0.7, 0, 0], [0, 0.7, 0]], (int(0.7 * w), int(0.7 * h))),
    "x2": lambda w, h: ([[2, 0, 0], [0, 2, 0]], (2 * w, 2 * h)),
    "padded": lambda w, h: ([[1, 0, w // 4], [0, 1, h // 8]], (w + w // 2, h + h // 4)),
}
CHANGES = ("plain", *GEOMETRY, "compressed", "half", "to-and-fro")


def scorer():
    """Return the scenes' own scorer."""
    spec = importlib.util.spec_from_file_location("score", shared("footage/score.py"))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def changed_copy(scene, change, folder):
    """Write a scene as a changed video, and return its path and its key."""
    key = json.loads((scene / "key.json").read_text(encoding="utf-8"))
    source = next(path for path in scene.iterdir() if path.name != "key.json")
    if change == "plain":
        return source, key
    with media.open_frames(source) as frames:
        pictures = [pixels for _, pixels in frames.stream()]
        seconds, names = frames.clock.seconds, frames.clock.names
    rate = 10 if seconds is None else round(1 / np.median(np.diff(seconds)))
    old = pictures[0].shape[1::-1]
    affine, size = GEOMETRY[change](*old) if change in GEOMETRY else (np.eye(2, 3), old)
    affine, order = np.array(affine, float), list(range(len(pictures)))
    if change == "half":
        order = order[len(order) // 2 :]
    elif change == "to-and-fro":
        order = (order + order[-2:0:-1]) * 5
    centred = affine + np.outer(affine[:, :2].sum(1) - 1, [0, 0, 0.5])
    even = tuple(side + side % 2 for side in size)
    warped = (cv2.warpAffine(pictures[index], centred, even) for index in order)
    path = write_video(folder / "clip.mp4", warped, rate, 33 if change == "compressed" else 18)
    for part in ("points", "ignore"):
        indexed = {
            int(name) - 1 if name.isdigit() else names.index(name): points
            for name, points in key.get(part, {}).items()
        }
        key[part] = {
            str(order.index(index) + 1): [(affine @ (x, y, 1)).tolist() for x, y, *_ in points]
            for index, points in indexed.items()
            if index in order
        }
    key["radius"] *= np.hypot(*affine[0, :2])
    if key["subject"] == "fruit" and change in ("half", "to-and-fro"):
        key["count"] = None  # fruit passes through the view, so its number is the whole clip's
    return path, key


def judge(scene, change, clicks, keep=None):
    """Return whether a run is right, its F1 on the keyed frames, and its number of tracks."""
    score = scorer()
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        folder = keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        source, key = changed_copy(scene, change, folder)
        settings = {"subject": key["subject"]}
        if clicks:
            score.write_clicks(key, settings.setdefault("examples", folder / "clicks.csv"))
        summary = phenomot.run(source, folder / "out", **settings)
        if summary.failed:
            print(summary.failed[0].error)
            return key["count"] == 0, 0.0, None
        f1, count = score.f1_and_count(key, summary.results[0].folder)
    counted = key["count"] is None or abs(count - key["count"]) <= 0.1 * key["count"]
    return f1 >= score.LEAST_F1[key["subject"]] and counted, f1, count


def main(words):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", help="parts of the scenes' names; by default all")
    parser.add_argument("--changes", default="plain", help=f"all, or some of {','.join(CHANGES)}")
    parser.add_argument("--help-given", choices=("none", "clicks"), help="by default both")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the runs")
    given = parser.parse_args(words)
    changes = CHANGES if given.changes == "all" else given.changes.split(",")
    rows, right = [], {}
    for file in sorted(shared("footage").glob("*/key.json")):
        key, name = json.loads(file.read_text(encoding="utf-8")), file.parent.name
        if key["subject"] not in ("animals", "fruit"):
            continue
        if given.scenes and not any(part in name for part in given.scenes):
            continue
        for help_given in (given.help_given,) if given.help_given else ("none", "clicks"):
            clicks = help_given == "clicks"
            if key["count"] == 0 if clicks else key["subject"] == "fruit":
                continue
            rows.append([name, help_given])
            for change in changes:
                start = time.process_time()
                keep = given.keep and given.keep / f"{name}-{change}-{help_given}"
                good, f1, count = judge(file.parent, change, clicks, keep)
                rows[-1].append(f"{f1:.2f}, {count}" + ("" if good else " WRONG"))
                took = time.process_time() - start
                print(f"{name}, {help_given}, {change}: {rows[-1][-1]} ({took:.0f} s)", flush=True)
                right.setdefault((key["subject"], help_given, change), []).append(good)
    print_table("F1 on the keyed frames, and tracks", ["Scene", "Help", *changes], rows)
    targets = [
        at_least(", ".join(group), sum(good), len(good) - (group[1] == "none"))
        for group, good in right.items()
    ]
    return print_targets("Scenes that are right", targets)
