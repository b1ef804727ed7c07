"""Tracking beside ByteTrack and scoring beside trackeval, warm, on a tray of 100 larvae."""

import phenomot
from benchmarks import peers
from benchmarks.common import at_least, print_table, print_targets, shared, side_by_side
from phenomot.metrics import evaluate

TRAY = "bench/larvae-tray/tray100"


def main():
    folder = shared(TRAY)
    found, truth = phenomot.read(folder), phenomot.read(folder / "gt/gt.txt")
    tracks = phenomot.track(found)
    # The peers get their input ready-made, frame by frame; phenomot starts from its tables.
    frames, sequence = peers.bytetrack_input(found), peers.trackeval_input(truth, tracks)
    tracking = side_by_side(
        lambda: phenomot.track(found), lambda: peers.bytetrack(frames), repeats=3
    )
    scoring = side_by_side(
        lambda: evaluate(truth, tracks), lambda: peers.trackeval_scores([sequence])
    )
    print_table(
        f"Speed on {len(found):,} boxes in {len(found.clock)} frames, files already read",
        ("", "phenomot, ms", "Peer, ms"),
        [
            ("Tracking with calibration; ByteTrack", *(1000 * took for took in tracking)),
            ("HOTA, CLEAR and IDF1; trackeval", *(1000 * took for took in scoring)),
        ],
    )
    targets = [
        at_least("Tracking against ByteTrack", tracking[1] / tracking[0], 1, "x"),
        at_least("Scoring against trackeval", scoring[1] / scoring[0], 10, "x"),
    ]
    return print_targets("Speed targets", targets)
