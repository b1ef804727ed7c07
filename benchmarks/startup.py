"""The command in fresh processes: first run, the demo, --help, a small file, and peak memory."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import PHENOMOT, at_most, print_targets, run, shared
from benchmarks.speed import TRAY


def write_small_file(path):
    """Write five boxes that drift for twenty frames, as MOTChallenge detections."""
    rows = [
        f"{frame},-1,{60 * i + 2 * frame},{35 * i + frame},20,20,0.9,-1,-1,-1\n"
        for frame in range(1, 21)
        for i in range(5)
    ]
    path.write_text("".join(rows), encoding="utf-8")


def main():
    tray = shared(TRAY)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def phenomot(*words):
            return run(*PHENOMOT, *words, NUMBA_CACHE_DIR=folder / "compiled")

        # Every run gets a result folder of its own, or it would find its work already done.
        first = phenomot("track", tray, "-o", folder / "first")
        scoring = ("eval", tray / "gt/gt.txt", folder / "first" / tray.name / "tracks.txt")
        first_scores = phenomot(*scoring)
        write_small_file(small := folder / "small.txt")
        quick = min(phenomot("track", small, "-o", folder / f"{i}").seconds for i in range(3))
        helped = min(phenomot("--help").seconds for _ in range(5))
        first_demo = run(*PHENOMOT, "demo", "-o", folder / "a", NUMBA_CACHE_DIR=folder / "fresh")
        demo = run(*PHENOMOT, "demo", "-o", folder / "b", NUMBA_CACHE_DIR=folder / "fresh")
        tracked, scored = phenomot("track", tray, "-o", folder / "warm"), phenomot(*scoring)
    targets = [
        at_most("First track, beyond the second", first.seconds - tracked.seconds, 20, "s"),
        at_most("First demo, beyond the second", first_demo.seconds - demo.seconds, 20, "s"),
        at_most("The demo", demo.seconds, 30, "s"),
        at_most("First eval after it", first_scores.seconds, 8, "s"),
        at_most("--help", helped, 0.3, "s"),
        at_most("track, a file of 100 boxes", quick, 2, "s"),
        at_most(f"Peak memory of track, {tray.name}", tracked.megabytes, 500, "MB"),
        at_most(f"Peak memory of eval, {tray.name}", scored.megabytes, 500, "MB"),
        at_most("Peak memory of the first track, in one process", first.megabytes, 500, "MB"),
    ]
    return print_targets("Start-up and memory", targets)
