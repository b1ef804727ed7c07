"""Whole plants: rendered and real trays, areas on KOMATSUNA, and a tray at 12 megapixels."""

import argparse
import json
import resource
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks.common import PHENOMOT, at_least, at_most, print_table, print_targets, run, shared
from phenomot import vision
from phenomot.data import masks
from phenomot.media.frames import evenly
from phenomot.simulate import TrayScene, render_tray
from phenomot.vision.plants.learning import SAMPLES, Photo, learn

HELD_OUT = range(100, 140)  # seeds of rendered trays on which no constant was chosen
# The recipe of PlantCV's tutorials: LAB's green-magenta channel, Otsu's threshold, and no specks.
PLANTCV = """
import json, sys, time
from plantcv import plantcv as pcv
areas, start = [], time.process_time()
for path in sys.argv[1:]:
    green = pcv.rgb2gray_lab(pcv.readimage(path)[0], "a")
    areas.append(int((pcv.fill(pcv.threshold.otsu(green, "dark"), 50) > 0).sum()))
print(json.dumps([areas, time.process_time() - start]))
"""


def _jpeg(pixels):
    return cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 30])[1], 1)


#: Changes of a BGR photo, with what they do to its (N, 2) points, given its width.
CHANGES = {
    "as it is": (np.copy, lambda at, _: at),
    "mirrored": (np.fliplr, lambda at, width: np.c_[width - at[:, 0], at[:, 1]]),
    "turned": (np.rot90, lambda at, width: np.c_[at[:, 1], width - at[:, 0]]),
    "x 0.7": (
        lambda p: cv2.resize(p, None, None, 0.7, 0.7, cv2.INTER_AREA),
        lambda at, _: 0.7 * at,
    ),
    "x 2": (lambda p: cv2.resize(p, None, None, 2, 2), lambda at, _: 2 * at),
    "JPEG 30": (_jpeg, lambda at, _: at),
    "grey": (lambda p: np.dstack([cv2.cvtColor(p, cv2.COLOR_BGR2GRAY)] * 3), lambda at, _: at),
}


def matched(found, true, radius):
    """Return the positions of found and true (N, 2) points that pair up."""
    near = cdist(np.reshape(found, (-1, 2)), true) <= radius
    pairs = np.array(linear_sum_assignment(near, maximize=True))
    return pairs[:, near[tuple(pairs)]]


def rendered():
    rows = []
    for seed in HELD_OUT:
        tray = render_tray(scene := TrayScene.random(seed))
        detector, labels = learn([Photo(one) for one in tray.photos]), tray.labels[-1]
        plants = detector.plants_in(tray.photos[-1]) if detector else {}
        numbers, areas = (one[1:] for one in np.unique(labels, return_counts=True))
        true = [np.argwhere(labels == number).mean(0)[::-1] for number in numbers]
        ours, theirs = matched([one.centre for one in plants.values()], true, 0.3 * scene.pitch)
        found = np.array([one.area for one in plants.values()])[ours]
        named = np.array(list(plants))[ours] == np.array(tray.names)[numbers[theirs] - 1]
        error = np.median(np.abs(found / areas[theirs] - 1)) if len(ours) else 1.0
        rows.append((2 * len(ours) / (len(plants) + len(true)), named.sum() / len(true), error))
    f1, named, error = np.array(rows).T
    figures = np.mean(f1 >= 0.9), f1.mean(), named.mean(), np.median(error)
    header = "Trays", "With F1 of 0.9, %", "Mean F1, %", "Rightly named, %", "Area error, %"
    print_table("Rendered trays", header, [(len(rows), *(100 * one for one in figures))])
    return []


def real():
    rows, targets = [], []
    for path in sorted(shared("footage").glob("*/key.json")):
        if (key := json.loads(path.read_text()))["subject"] != "plants":
            continue
        files, cells = sorted((path.parent / "photos").iterdir()), []
        for name, (change, move) in CHANGES.items():
            photos = {one.name: change(cv2.imread(str(one)))[..., ::-1].copy() for one in files}
            detector = learn([Photo(photos[files[i].name]) for i in evenly(len(files), SAMPLES)])
            width, hits, total = cv2.imread(str(files[0])).shape[1], 0, 0
            radius = np.linalg.norm(np.diff(move(np.diag([key["radius"], 0]), width), axis=0))
            for file, points in key["points"].items():
                plants = detector.plants_in(photos[file]) if detector else {}
                true = move(np.array(points)[:, :2], width)
                hits += matched([one.centre for one in plants.values()], true, radius).shape[1]
                total += len(plants) + len(true)
            cells.append(f"{2 * hits / total:.2f}")
            if name == "as it is":
                targets.append(at_least(f"F1 on {path.parent.name}", 2 * hits / total, 0.9))
        rows.append((path.parent.name, *cells))
    print_table("F1 on real trays", ("Scene", *CHANGES), rows)
    return targets


def komatsuna(python=None):
    true, ours, files, start = [], [], [], time.process_time()
    for folder in sorted(shared("data/komatsuna").iterdir()):
        found = vision.detect(folder / "images", subject="plants", threads=1).found
        areas = masks.areas(found.rows["mask"].to_list())
        ours += np.bincount(found.clock.index(found.frames), areas, len(found.clock)).tolist()
        files += sorted((folder / "images").iterdir())
    methods = {"phenomot": (ours, time.process_time() - start)}
    for path in sorted(shared("data/komatsuna").glob("*/labels/*")):
        true.append(cv2.imread(str(path)).any(2).sum())
    if python:
        methods["PlantCV"] = json.loads(subprocess.check_output([python, "-c", PLANTCV, *files]))
    errors = {name: 100 * np.abs(np.divide(one[0], true) - 1) for name, one in methods.items()}
    rows = [
        (name, *np.quantile(errors[name], [0.5, 0.9]).tolist(), 1000 * seconds / len(true))
        for name, (_, seconds) in methods.items()
    ]
    print_table(
        "Plant area on KOMATSUNA",
        ("", "Median error, %", "90th percentile", "CPU ms a photo"),
        rows,
    )
    return [at_most("Median error of area", float(np.median(errors["phenomot"])), 3, "%")]


def large(photos=8):
    tray = render_tray(TrayScene(5, 8, 160, photos, reach=0.45, algae=0.5))
    with TemporaryDirectory() as scratch:
        (folder := Path(scratch) / "tray").mkdir()
        for t, photo in enumerate(tray.photos):
            cv2.imwrite(str(folder / f"day{t + 1}.jpg"), cv2.resize(photo[..., ::-1], (4242, 2828)))
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = run(*PHENOMOT, "track", folder, "-o", Path(scratch) / "out", "--subject", "plants")
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        count = len((Path(scratch) / "out" / "tray" / "objects.csv").read_text().splitlines()) - 1
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return [
        at_least("Plants found in 40 pots", count, 40),
        at_most("12 megapixels, whole run", done.seconds / photos, 3, "s a photo"),
        at_most("The same, CPU time", cpu / photos, 3, "s a photo"),
        at_most("Peak memory", done.megabytes, 1500, "MB"),
    ]


def main(words):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="rendered, real, komatsuna, large; or else all")
    parser.add_argument("--plantcv", metavar="PYTHON", help="an interpreter that has PlantCV")
    given = parser.parse_args(words)
    parts = {"rendered": rendered, "large": large, "real": real}
    parts["komatsuna"] = lambda: komatsuna(given.plantcv)
    return print_targets(
        "Whole plants", [row for name in given.parts or parts for row in parts[name]()]
    )
