"""Tracking beside ByteTrack and scoring beside trackeval, warm, with the files already read."""

import phenomot
from benchmarks import peers
from benchmarks.common import at_least, print_table, print_targets, shared, side_by_side
from benchmarks.suites import load
from phenomot.metrics import evaluate

TRAY = "bench/larvae-tray/tray100"


def tracking(sequences):
    """Return our seconds, calibration included, and ByteTrack's on its ready-made frames."""
    frames = [peers.bytetrack_input(found) for found in sequences]
    return side_by_side(
        lambda: phenomot.track(sequences), lambda: [peers.bytetrack(one) for one in frames]
    )


def scoring(found, truth):
    tracks = phenomot.track(found)
    sequence = peers.trackeval_input(truth, tracks)
    return side_by_side(lambda: evaluate(truth, tracks), lambda: peers.trackeval_scores([sequence]))


def main():
    tray, truth = phenomot.read(shared(TRAY)), phenomot.read(shared(TRAY) / "gt/gt.txt")
    results = [
        ("Track tray100; ByteTrack", tracking([tray]), 3.3),
        ("Track leaf-daily's boxes; ByteTrack", tracking(load("leaf-daily")[0]), 2),
        ("Track cotton; ByteTrack", tracking(phenomot.read_all(shared("data/cotton"))), 2),
        ("Score tray100; trackeval", scoring(tray, truth), 10),
    ]
    rows = [(what, 1000 * ours, 1000 * theirs) for what, (ours, theirs), _ in results]
    print_table("Speed", ("", "phenomot, ms", "Peer, ms"), rows)
    targets = [at_least(what, theirs / ours, goal, "x") for what, (ours, theirs), goal in results]
    return print_targets("Speed targets", targets)
