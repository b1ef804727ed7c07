"""Counts and HOTA where objects keep coming and going, beside the best preset."""

import warnings

import phenomot
from benchmarks.common import at_most, print_table, print_targets, shared
from phenomot.simulate.varied.sparse import sparse_row

#: Sequences that were looked at while the tracker's constants were chosen. The others were not.
CHOSEN_ON = ("hive2420-later", "ball-3", "boat-3")
PRESETS = ("bytetrack", "ocsort", "sort", "iou", "dre-delta")


def cases():
    """Yield each case's name, detections and truth."""
    for info in sorted(shared("data/more-tracks").glob("*/*/seqinfo.ini")):
        yield info.parent.name, phenomot.read(info.parent), phenomot.read(info.parent / "gt/gt.txt")
    for seed, (parallax, miss) in enumerate([(0.3, 0.1), (0.4, 0.2), (0.5, 0.3)], 100):
        row = sparse_row(seed, parallax=parallax, miss=miss)
        yield f"sparse row, {miss:.0%} missed", row.detections, row.truth


def main():
    rows, targets = [], []
    warnings.simplefilter("ignore", phenomot.PhenomotWarning)
    for name, found, truth in cases():
        tracks = phenomot.track(found)
        hota = phenomot.evaluate(truth, tracks).HOTA
        preset = max(phenomot.evaluate(truth, phenomot.track(found, one)).HOTA for one in PRESETS)
        held_out = "no" if name in CHOSEN_ON else "yes"
        rows.append([name, held_out, truth.track_count, tracks.track_count, hota, preset])
        targets.append(at_most(f"{name}: HOTA behind the best preset", preset - hota, 0.5))
    header = ["Sequence", "Held out", "Objects", "Counted", "HOTA", "Best preset"]
    print_table("Open scenes, with no option", header, rows)
    return print_targets("Against the presets", targets)
