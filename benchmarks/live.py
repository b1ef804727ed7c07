"""The frame-by-frame presets: speed, flat cost over 100,000 frames, and accuracy beside peers."""

import argparse
import time
import warnings
from statistics import fmean

import numpy as np
import psutil

import phenomot
from benchmarks import peers
from benchmarks.accuracy import sequences
from benchmarks.common import at_least, at_most, print_table, print_targets, shared, side_by_side
from phenomot.tracking import live

TRAY = "bench/larvae-tray/tray100"
BEST_PEER_PLUS_FIVE = 61.8

#: The preset has the pepper paper's settings.
ORIGINAL_OCSORT = {
    "high_score": 0.6,
    "span": 3,
    "use_byte": False,
    "min_hits": 3,
    "warm_up": 3,
    "max_age": 30,
}


def speed():
    """Time `update` in a Python loop, against ByteTrack from `trackers` on the same frames."""
    frames = peers.bytetrack_input(phenomot.read(shared(TRAY)))
    plain = [(frame.xyxy, frame.confidence, None) for frame in frames]
    # The tray has no pixels. Embeddings that change smoothly with place and size stand in.
    waves = np.random.default_rng(0).normal(0, 0.005, (4, 128))
    embedded = [
        (xyxy, scores, np.sin(xyxy @ waves).astype(np.float32)) for xyxy, scores, _ in plain
    ]

    def loop(method):
        given = embedded if "appearance" in live.needs(method) else plain

        def run():
            tracker = live.LiveTracker(method)
            for xyxy, scores, embeddings in given:
                tracker.update(xyxy, scores, embeddings=embeddings)

        return run

    peer, *ours = side_by_side(lambda: peers.bytetrack(frames), *map(loop, live.METHODS), repeats=3)
    print(f"ByteTrack from trackers takes {1e6 * peer / len(frames):,.0f} microseconds a frame.")
    return [
        at_least(f"{name}, {1e6 * took / len(frames):.0f} microseconds", peer / took, goal, "x")
        for name, took in zip(live.METHODS, ours, strict=True)
        for goal in [20 if name == "bytetrack" else 5]
    ]


def flat(methods=("live-auto", "bytetrack", "deepsort"), frames=100_000):
    """Follow ten objects, each replaced every 20 frames, and compare the end with the start."""
    targets, tenth, process = [], frames // 10, psutil.Process()
    for method in methods:
        rng, tracker, marks = np.random.default_rng(0), live.LiveTracker(method), []
        places, looks = rng.uniform(0, 1000, (10, 2)), rng.normal(size=(10, 32))
        for t in range(frames + 1):
            places += rng.normal(0, 1, places.shape)
            if t % 2:
                places[t // 2 % 10], looks[t // 2 % 10] = (
                    rng.uniform(0, 1000, 2),
                    rng.normal(size=32),
                )
            tracker.update(np.hstack([places, places + 30]), embeddings=looks)
            if t % tenth == 0:
                marks.append((time.process_time(), process.memory_info().rss / 1e6))
        seconds, megabytes = np.diff(marks, axis=0).T
        slowing = seconds[-3:].min() / seconds[1:4].min()
        targets.append(at_most(f"{method}: time per frame, late over early", slowing, 1.2, "x"))
        targets.append(
            at_most(f"{method}: memory after the first tenth", megabytes[1:].sum(), 5, "MB")
        )
    return targets


def _hota(suite, follow):
    folders = sequences(suite)
    truths = [phenomot.read(folder / "gt/gt.txt") for folder in folders]
    return phenomot.evaluate(truths, [follow(phenomot.read(folder)) for folder in folders]).HOTA


def _live(method, parameters=None):
    """Score only the identities that `update` returned at the time."""
    return lambda detections: live.track(detections, method, parameters, backfill=False)


def _peer(kind):
    def follow(detections):
        tracker = kind()
        results = [tracker.update(frame) for frame in peers.bytetrack_input(detections)]
        return phenomot.Detections.from_xyxy(
            np.repeat(detections.clock.frames, [len(result) for result in results]),
            np.vstack([result.xyxy for result in results]),
            tracks=np.concatenate([result.tracker_id for result in results]),
        )

    return follow


def parity():
    """Compare three presets with their namesakes in `trackers`, at the originals' settings."""
    from trackers import ByteTrackTracker, OCSORTTracker, SORTTracker

    kinds = {"sort": SORTTracker, "bytetrack": ByteTrackTracker, "ocsort": OCSORTTracker}
    changed = {"ocsort": ORIGINAL_OCSORT}
    return [
        at_least(f"{name} on {suite}, peer {theirs:.1f}", ours, round(theirs - 2, 1), "HOTA")
        for name, kind in kinds.items()
        for suite in ("people", "bees")
        for theirs in [_hota(suite, _peer(kind))]
        for ours in [_hota(suite, _live(name, changed.get(name)))]
    ]


def accuracy():
    """Score live auto on every suite, from boxes alone."""
    suites = sorted(path.name for path in shared("bench").iterdir() if path.is_dir())
    scores = {suite: _hota(suite, _live("live-auto")) for suite in suites}
    print_table("Live auto", ("Suite", "HOTA"), scores.items())
    return [at_least("Live auto, mean HOTA", fmean(scores.values()), BEST_PEER_PLUS_FIVE)]


PARTS = {part.__name__: part for part in (speed, flat, parity, accuracy)}


def main(words):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="by default, all")
    chosen = parser.parse_args(words).part
    with warnings.catch_warnings(action="ignore", category=phenomot.PhenomotWarning):
        targets = [row for name, part in PARTS.items() if chosen in (None, name) for row in part()]
    return print_targets("Live targets", targets)
