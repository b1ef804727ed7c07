"""Identity by appearance: rendered animals with slight marks or none, and a video with cuts."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import phenomot
from benchmarks.common import (
    PHENOMOT,
    at_least,
    at_most,
    chosen,
    print_table,
    print_targets,
    run,
    shared,
)
from benchmarks.encoding import write_video
from phenomot import media, simulate
from phenomot.data import Detections
from phenomot.data.table import PORTRAIT
from phenomot.vision.appearance.portraits import portraits
from phenomot.vision.known import Known

SEEDS = (11, 12)  # no choice was made on the last
FRAMES = 6000  # ten minutes
CUTS = 5
NEAR = 25  # pixels: half a fish


def portrayed(scene, detections):
    """Return a scene's detections with their portraits, as a scan of its frames would."""
    known, column = Known(detections), [None] * len(detections)
    for index, pixels in enumerate(scene.frames()):
        found = known.at(index)
        taken = portraits(pixels[..., 0], found.boxes, found.masks)
        for row, portrait in zip(known.rows(index), taken, strict=True):
            column[row] = portrait.tobytes()
    return detections.with_rows(detections.rows.with_columns(pl.Series(PORTRAIT, column)))


def idf1(scene, tracks):
    return phenomot.evaluate(scene.truth, tracks, geometry="boxes").IDF1


def colonies(_scratch):
    """Twenty animals, from the simulator's faulty detections and the rendered pixels."""
    table, targets = [], []
    for seed in SEEDS:
        scene = simulate.colony(frames=FRAMES, seed=seed)
        found = scene.detections
        tracks = [phenomot.track(found)]
        tracks += [phenomot.track(portrayed(replace(scene, marks=m), found)) for m in (1.0, 0.0)]
        plain, marked, unmarked = (idf1(scene, one) for one in tracks)
        table.append((seed, *(f"{idf1(scene, one):.2f} ({one.track_count})" for one in tracks)))
        targets.append(at_least(f"Marked, seed {seed}", marked, 99, "IDF1"))
        targets.append(at_least(f"Gain without marks, seed {seed}", unmarked - plain, 0, "IDF1"))
    print_table("IDF1 (tracks)", ("Seed", "Position alone", "Marked", "Unmarked"), table)
    return targets


def agreement(reference, tracks):
    """Return the percentage of the reference's points that their own track passes through."""
    scores = phenomot.evaluate(reference, tracks, geometry="points", distance=NEAR)
    return scores["IDR"]


def fish(scratch):
    """idtracker.ai's eight fish, with a second cut out in five places."""
    source = shared("data/eight-fish/eight-fish.mp4")
    with media.open_frames(source) as frames:
        rate = round(1 / np.median(np.diff(frames.clock.seconds)))
        kept = np.ones(len(frames), np.bool_)
        for start in np.linspace(0, len(frames) - rate, CUTS + 2)[1:-1].astype(int):
            kept[start : start + rate] = False
        pictures = (pixels for index, pixels in frames.stream() if kept[index])
        cut = write_video(scratch / "cut.mp4", pictures, rate)
    rows = pl.read_csv(source.with_name("idtrackerai-output.csv"))
    rows = rows.filter(kept[rows["frame"].to_numpy() - 1])
    numbers = np.cumsum(kept)[rows["frame"].to_numpy() - 1]
    reference = Detections.from_points(numbers, rows["cx", "cy"], tracks=rows["id"])
    done = run(*PHENOMOT, "track", cut, "-o", scratch / "fish")
    tracks = phenomot.read(scratch / "fish" / "cut" / "tracks.parquet")
    what = f"Agreement with idtracker.ai, {tracks.track_count} tracks"
    return [
        at_least(what, agreement(reference, tracks), 99, "%"),
        at_most("Time for the fish", done.seconds, 30, "s"),
    ]


def main(words):
    with TemporaryDirectory() as scratch:
        parts = chosen((colonies, fish), words, __doc__)
        targets = [row for part in parts for row in part(Path(scratch))]
    return print_targets("Identity by appearance", targets)
