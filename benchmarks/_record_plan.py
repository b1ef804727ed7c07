"""Records which kernels each kind of run calls, for `phenomot.compiling.ahead` to compile them by.

Run `python -m benchmarks._record_plan` after changing the arguments of kernels, or adding some.
"""

import json
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

import phenomot
from phenomot import simulate
from phenomot.compiling import plan

#: The scenes of each kind of run, under the words that `experiment.pipeline` gives it.
RUNS = {
    ("auto",): lambda: simulate.larvae_tray(frames=150),
    ("auto", "detections", "general"): lambda: simulate.larvae_tray(frames=150),
    ("auto", "detections", "animals"): lambda: simulate.larvae_tray(frames=150),
    ("auto", "detections", "leaves"): lambda: simulate.rosette(),
    ("auto", "detections", "fruit"): lambda: simulate.fruit_row(),
    ("auto", "pictures", "animals"): lambda: simulate.larvae_tray(animals=6, frames=60),
    ("auto", "pictures", "leaves"): lambda: simulate.rosette(frames=6, interval=259_200),
}


def rehearse(words, folder):
    """Make one run, in a process that has made no other, and return its calls."""
    scene = RUNS[words]()
    if len(words) == 1:
        phenomot.track(scene.detections)
    else:
        run_on_files(scene, folder, *words[1:])
    return [call for call in plan.calls_made() if not call[0].startswith("phenomot.simulate")]


def run_on_files(scene, folder, given, subject):
    if given == "pictures":
        (path := folder / "photos").mkdir(parents=True)
        for number, picture in enumerate(scene.frames(), 1):
            Image.fromarray(picture).save(path / f"{number:03}.jpg", quality=90)
    else:
        phenomot.write(scene.detections, path := folder / "detections.parquet")
    summary = phenomot.run(path, folder / "out", subject=None if subject == "general" else subject)
    if summary.failed:
        sys.exit(summary.failed[0].error)


def record():
    numbers, runs = {}, []
    fresh = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with TemporaryDirectory() as scratch, fresh:
        for words in RUNS:
            calls = fresh.submit(rehearse, words, Path(scratch, "-".join(words))).result()
            listed = [numbers.setdefault(json.dumps(call), len(numbers)) for call in calls]
            runs.append(json.dumps({"words": words, "calls": listed}))
            print(f"{' '.join(words)}: {len(calls)} calls", flush=True)
    parts = (",\n".join(lines) for lines in (runs, numbers))
    plan.FILE.write_text('{{"runs": [\n{}\n], "calls": [\n{}\n]}}\n'.format(*parts))


if __name__ == "__main__":
    record()
