"""The time and size of a report on 200 plants, and the frame rate of overlays at 720p."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

import phenomot
from benchmarks.common import PHENOMOT, at_least, at_most, print_targets, run, side_by_side
from phenomot import simulate
from phenomot.report import movies, render

PLANTS = 200
SIMULATED = 20  # the other plants repeat these, which costs the report the same
FRAMES = 300
SIZE = (1280, 720)


def plants(folder):
    """Track 200 plants of four genotypes, each with masks and 31 photos of 640 px."""
    names, genotypes = [f"plant{i + 1}" for i in range(PLANTS)], ["Col-0", "a-1", "b-2", "c-3"]
    for seed in range(SIMULATED):
        scene = simulate.rosette(seed=seed, pot_size=640, vigour=1 - seed % 4 / 8)
        (photos := folder / f"photos{seed}").mkdir()
        for frame, picture in enumerate(scene.frames(), 1):
            Image.fromarray(picture).save(photos / f"{frame}.jpg", quality=90)
        for name in names[seed::SIMULATED]:
            found = scene.detections.with_facts(name=name, media=str(photos))
            phenomot.write(found, folder / "in" / f"{name}.parquet")
    sheet = pl.DataFrame({"sequence": names, "genotype": genotypes * (PLANTS // 4)})
    sheet.write_csv(samples := folder / "samples.csv")
    phenomot.run(folder / "in", folder / "out", samples=samples, subject="leaves", pixels=False)
    return folder / "out"


def overlay_rates(folder):
    """Return frames per second with boxes and with masks, from reading the video to the file."""
    scene = simulate.larvae_tray(animals=100, frames=FRAMES, fps=30, size=SIZE, masks=True)
    movies.write_mp4(video := folder / "tray.mp4", scene.frames(), np.arange(FRAMES + 1) / 30, SIZE)
    masked = phenomot.track(scene.detections).with_facts(media=str(video))
    boxed = masked.with_rows(masked.rows.drop("mask"))
    took = side_by_side(
        lambda: render(boxed, folder / "boxes.mp4"),
        lambda: render(masked, folder / "masks.mp4"),
        repeats=2,
    )
    return [FRAMES / seconds for seconds in took]


def main():
    with tempfile.TemporaryDirectory() as name:
        boxes, masks = overlay_rates(Path(name))
        out = plants(Path(name))
        seconds = run(*PHENOMOT, "report", out).seconds
        megabytes = (out / "report.html").stat().st_size / 1e6
    targets = [
        at_most(f"Report on {PLANTS} plants, whole command", seconds, 20, "s"),
        at_most("Its size, with a strip for every leaf", megabytes, 20, "MB"),
        at_least("Overlay at 720p: 100 boxes, trails and labels", boxes, 60, "frames/s"),
        at_least("The same with 100 masks", masks, 60, "frames/s"),
    ]
    return print_targets("Report and overlay targets", targets)
