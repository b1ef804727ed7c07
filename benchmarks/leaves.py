"""The built-in leaf segmenter: its outlines and counts, and the tracks that follow from them.

The data is LeTra's test set (Jurado-Ruiz et al., 2024), KOMATSUNA (Uchiyama et al., 2017) and
PlantCV's daily Arabidopsis. None of it was trained on.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

import phenomot
from benchmarks.common import at_least, at_most, chosen, print_table, print_targets, shared
from benchmarks.traits import daily_series, leaf_errors
from phenomot.data import masks
from phenomot.vision.detectors.leaves import LeafDetector

HELD_OUT = "plant2", "rgbd2"  # of KOMATSUNA: no constant was chosen on these


def symmetric_best_dice(found, true):
    """Return the Leaf Segmentation Challenge's score of one photo's masks, from 0 to 100."""
    if not len(found):
        return 0.0
    overlaps = masks.overlaps(found, true)
    dice = 2 * overlaps / (1 + overlaps)
    return 100 * min(dice.max(axis=0).mean(), dice.max(axis=1).mean())


def outline_scores(photos):
    """Return the mean symmetric best Dice and count error of (path, true masks) pairs."""
    scores = []
    for path, true in photos:
        found = LeafDetector()(cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB)).masks or []
        scores.append((symmetric_best_dice(found, true), abs(len(found) - len(true))))
    return np.mean(scores, axis=0)


def fluorescence_photos():
    for path in sorted(shared("data/fluorescence-leaves/test/images").glob("*.png")):
        labels = cv2.imread(str(path.parents[1] / "labels" / path.name), cv2.IMREAD_UNCHANGED)
        yield path, [masks.encode(labels == label) for label in np.unique(labels) if label]


def fluorescence():
    """Grey photos of Arabidopsis, like those that it was trained on."""
    dice, miscount = outline_scores(fluorescence_photos())
    return [
        at_least("Fluorescence: symmetric best Dice", dice, 85),
        at_most("Fluorescence: leaves miscounted", miscount, 1),
    ]


def species():
    """Another species, in colour, whose labels include the stalks."""
    dice, miscount = outline_scores(
        (Path(truth.facts.media, name), truth.filter(truth.frames == frame).rows["mask"].to_list())
        for truth in daily_series(offsets=(3,))
        for frame, name in zip(truth.clock.frames, truth.clock.names, strict=True)
    )
    return [
        at_least("KOMATSUNA: symmetric best Dice", dice, 82),
        at_most("KOMATSUNA: leaves miscounted", miscount, 1),
    ]


def tracked(truths):
    """Do what `phenomot track` does with the photos of some series, and return their tracks."""
    with TemporaryDirectory() as scratch:
        for truth in truths:
            (folder := Path(scratch, "in", truth.facts.name)).mkdir(parents=True)
            for name in truth.clock.names:
                shutil.copy(Path(truth.facts.media, name), folder)
        out = Path(scratch, "out")
        phenomot.run(Path(scratch, "in"), out, subject="leaves", interval="1d", workers=1)
        return [phenomot.Result.open(out / truth.facts.name).tracks() for truth in truths]


def series():
    """KOMATSUNA from its photos alone, one a day, at two times of day."""
    truths = list(daily_series(offsets=(0, 3)))
    tracks = tracked(truths)
    rows = []
    for name, wanted in (("In view", False), ("Held out", True)):
        own = [i for i, one in enumerate(truths) if one.facts.name.startswith(HELD_OUT) == wanted]
        some = [truths[i] for i in own], [tracks[i] for i in own]
        matched, emergence, _, area = leaf_errors(*some)
        rows.append(
            (name, phenomot.evaluate(*some).HOTA, matched, f"{emergence:.2f}", f"{area:.2f}")
        )
    print_table("KOMATSUNA", ("Plants", "HOTA", "Matched, %", "Emergence", "Area"), rows)
    matched, emergence, _, area = leaf_errors(truths, tracks)
    return [
        at_least("KOMATSUNA: HOTA", phenomot.evaluate(truths, tracks).HOTA, 75),
        at_least("KOMATSUNA: leaves matched", matched, 90, "%"),
        at_most("KOMATSUNA: emergence error", emergence, 0.25, "frames"),
        at_least("KOMATSUNA: area correlation", area, 0.95),
    ]


def covered():
    """An Arabidopsis whose new leaves grow over its cotyledons."""
    found = phenomot.detect(shared("data/arabidopsis/img11"))
    count = phenomot.track(found, pixels=True).track_count
    return [at_most(f"Arabidopsis: {count} leaves over time, off 14 by", abs(count - 14), 0)]


def main(words):
    parts = chosen((fluorescence, species, series, covered), words, __doc__)
    return print_targets("Leaves without training", [row for part in parts for row in part()])
