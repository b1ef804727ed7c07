"""HOTA of the default tracker on each suite, beside the peers. Takes suite names."""

import argparse
import json
import time
from statistics import fmean

import phenomot
from benchmarks.common import at_least, print_table, print_targets, shared
from phenomot.metrics import evaluate

SCORES = ("HOTA", "DetA", "AssA", "IDF1", "MOTA", "IDSW", "count_error")
ANCHORS = {
    "default": "Peer",
    "tuned": "Tuned",
    "prototype": "Prototype",
    "goal": "Goal",
    "perfect": "Perfect",
}
LEGEND = """\
The last five columns are HOTA on the same detections: the best peer with its defaults, the best
peer tuned on the suite's answers, the prototype, the goal, and perfect linking.
"""


def sequences(suite):
    """Return the sequence folders of a suite."""
    return sorted(info.parent for info in shared(f"bench/{suite}").glob("*/seqinfo.ini"))


def score(suite):
    """Return a suite's pooled scores, and the seconds that tracking took."""
    folders = sequences(suite)
    found = [phenomot.read(folder) for folder in folders]
    start = time.perf_counter()
    tracks = phenomot.track(found)
    took = time.perf_counter() - start
    return evaluate([phenomot.read(folder / "gt/gt.txt") for folder in folders], tracks), took


def main(words):
    anchors = json.loads(shared("bench/anchors.json").read_text(encoding="utf-8"))
    known = sorted(name for name in anchors if (shared("bench") / name).is_dir())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(known))
    parser.add_argument("--sequences", action="store_true", help="show each sequence too")
    given = parser.parse_args(words)
    if unknown := [suite for suite in given.suites if suite not in known]:
        parser.error(f"Unknown suite {unknown[0]!r}. Choose from: {', '.join(known)}.")

    rows, suites = [], []
    for suite in given.suites or known:
        scores, took = score(suite)
        figures = [anchors[suite][name] for name in ANCHORS]
        figures = [float(f["HOTA"] if isinstance(f, dict) else f) for f in figures]
        suites.append([*(scores[name] for name in SCORES), took, *figures])
        rows.append([suite, *suites[-1]])
        if given.sequences:
            rows += [[f"  {n}", *(s[name] for name in SCORES)] for n, s in scores.sequences.items()]
    header = [*SCORES[:-1], "Count %", "Seconds", *ANCHORS.values()]
    mean = dict(zip(header, map(fmean, zip(*suites, strict=True)), strict=True))
    print_table("Accuracy, with no option", ["Suite", *header], [*rows, ["mean", *mean.values()]])
    print(LEGEND)
    targets = [
        at_least(f"Mean HOTA against the {name.lower()}", mean["HOTA"], round(mean[name], 1))
        for name in ("Prototype", "Goal")
    ]
    return print_targets("Accuracy targets", targets)
