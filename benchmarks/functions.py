"""Each function and command on tables, from 5 to 5,000 objects a frame, and with masks.

Those on pictures are timed by `training speed`, `pixels` and `report`, and `Tracker` by `live`.
"""

import shutil
import tempfile
from pathlib import Path

import phenomot
from benchmarks.common import PHENOMOT, print_table, run, side_by_side
from phenomot import simulate

TRAYS = {
    "5 x 100": {"animals": 5, "frames": 100},
    "100 x 1,000": {"animals": 100, "frames": 1000},
    "5,000 x 40": {"animals": 5000, "frames": 40},
    "50 x 200, masks": {"animals": 50, "frames": 200, "masks": True},
}


def calls(scene, folder):
    """Return what is timed, by name. Later ones read what earlier ones write."""
    found, truth, out = folder / "found.csv", folder / "truth.csv", folder / "out"
    phenomot.write(scene.detections, found)
    phenomot.write(scene.truth, truth)
    tracks = phenomot.track(scene.detections)

    def afresh(call):
        return lambda: (shutil.rmtree(out, ignore_errors=True), call())

    return {
        "read": lambda: phenomot.read(found),
        "track": lambda: phenomot.track(scene.detections),
        "evaluate": lambda: phenomot.evaluate(scene.truth, tracks),
        "measure": lambda: phenomot.measure(tracks, "animals"),
        "write": lambda: phenomot.write(tracks, folder / "tracks.csv"),
        "to_pandas": lambda: phenomot.to_pandas(tracks),
        "to_napari": lambda: phenomot.to_napari(tracks),
        "to_supervision": lambda: phenomot.to_supervision(tracks),
        "run": afresh(lambda: phenomot.run(found, out)),
        "open_results, tracks": lambda: phenomot.open_results(out)[0].tracks(),
        "write_report": lambda: phenomot.write_report(out),
        "phenomot track": afresh(lambda: run(*PHENOMOT, "track", found, "-o", out)),
        "phenomot eval": lambda: run(*PHENOMOT, "eval", truth, folder / "tracks.csv"),
        "phenomot convert": lambda: run(
            *PHENOMOT, "convert", found, folder / "a.parquet", "--overwrite"
        ),
        "phenomot report": lambda: run(*PHENOMOT, "report", out),
    }


def main():
    times = {}
    for size in TRAYS.values():
        with tempfile.TemporaryDirectory() as scratch:
            for name, call in calls(simulate.larvae_tray(**size), Path(scratch)).items():
                times.setdefault(name, []).append(1000 * side_by_side(call, repeats=1)[0])
    rows = [[name, *each] for name, each in times.items()]
    print_table("Milliseconds, by animals x frames", ["", *TRAYS], rows)
