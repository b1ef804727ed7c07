"""What photos add to boxes."""

from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

import phenomot
from benchmarks.accuracy import sequences
from benchmarks.common import (
    at_least,
    print_table,
    print_targets,
    shared,
)
from phenomot import media
from phenomot.data import Clock, Detections, Facts, masks

DAY = 6  # KOMATSUNA's frames


def komatsuna():
    """Return the true tracks of each KOMATSUNA plant, at one frame a day."""
    daily = []
    for folder in sorted(shared("data/komatsuna").iterdir()):
        truth = phenomot.read(folder, truth=True)
        clock = Clock(truth.clock.frames[3::DAY], names=truth.clock.names[3::DAY])
        daily.append(truth.filter(np.isin(truth.frames, clock.frames)).with_clock(clock))
    return daily


def turned_in_place(truth, folder, seed):
    """Turn a real plant about its own stem on 30% of days, over its first photo's background."""
    random, frames = np.random.default_rng(seed), media.frames_of(truth)
    folder.mkdir()
    rows, angle, background = [], 0.0, None
    for index, pixels in frames.stream():
        own = truth.filter(truth.frames == truth.clock.frames[index])
        leaves = [masks.decode(mask).view(np.uint8) for mask in own.rows["mask"]]
        if background is None:
            stem, hole = own.centres.mean(0), cv2.dilate(np.max(leaves, 0), np.ones((5, 5)))
            background = cv2.inpaint(pixels, hole, 3, cv2.INPAINT_TELEA)
        angle += random.uniform(-180, 180) * (random.random() < 0.3)
        turn = cv2.getRotationMatrix2D(stem, angle, 1)
        pixels, *leaves = (cv2.warpAffine(one, turn, frames.size) for one in (pixels, *leaves))
        photo = np.where(np.max(leaves, 0)[..., None] > 0, pixels, background)
        cv2.imwrite(str(folder / f"{index + 1}.jpg"), photo[..., ::-1])
        pairs = zip(own.tracks, leaves, strict=True)
        rows += [(index + 1, track, *cv2.boundingRect(leaf)) for track, leaf in pairs if leaf.any()]
    rows, facts = np.array(rows), Facts(folder.name, frames.size, media=str(folder))
    found = Detections.from_xywh(rows[:, 0], rows[:, 2:], facts=facts)
    return found, found.with_rows(found.rows.with_columns(track=rows[:, 1]))


def cues(scratch):
    """What photos add to true boxes."""
    suites = {
        suite: [(phenomot.read(f), phenomot.read(f, truth=True)) for f in sequences(suite)]
        for suite in ("leaf-daily", "leaf-turned")
    }
    suites["KOMATSUNA turned over its still background"] = [
        turned_in_place(truth, scratch / f"{truth.facts.name}-{seed}", 10 * i + seed)
        for i, truth in enumerate(komatsuna())
        for seed in range(2)
    ]
    rows = []
    for name, pairs in suites.items():
        found, truth = map(list, zip(*pairs, strict=True))
        tracks = (phenomot.track(found, pixels=pixels) for pixels in (False, True))
        rows.append((name, *(phenomot.evaluate(truth, one).HOTA for one in tracks)))
    print_table("HOTA on true boxes", ("", "Boxes alone", "With photos"), rows)
    return [
        at_least(f"Gain from photos, {name}", photos - boxes, target, "HOTA")
        for (name, boxes, photos), target in zip(rows, (0, 5, 0), strict=True)
    ]


def main():
    with TemporaryDirectory() as scratch:
        return print_targets("Targets from pixels", cues(Path(scratch)))
