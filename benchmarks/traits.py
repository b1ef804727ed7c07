"""Traits against known values: simulated scenes, gaits, bodies, counts, real footage, and speed.

Name the parts to run (known, gaits, worms, footage, counts, leaves, photos, speed); by default all.
"""

import sys
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

import phenomot
from benchmarks import common
from benchmarks.common import at_least, at_most, print_table, print_targets
from phenomot import Clock, Detections, traits
from phenomot.metrics import trajectory_errors
from phenomot.simulate import Detector, fruit_row, larvae_tray, rosette
from tests.traits import scenes as drawn

FRUIT_ROWS = {
    "simulated, 10 Hz": {},
    "simulated, 2 Hz": {"fps": 2},
    "simulated, poor detector": {
        "fps": 5,
        "cover": 8,
        "detector": Detector(miss=0.15, false=0.1, noise=0.04),
    },
    "simulated, narrow view": {"fps": 4, "size": (240, 540)},
}
GRAPE_SUITES = ("grape-rows", "grape-drone", "grape-drone-1hz")
FRAMES_A_DAY = 6  # in KOMATSUNA
LONG_VIDEO = """
import time
from phenomot import simulate, traits
traits.measure(simulate.larvae_tray().truth, "animals")
tracks = simulate.larvae_tray(animals=5000, frames=2000).truth
start = time.perf_counter()
traits.measure(tracks, "animals")
print(time.perf_counter() - start)
"""
MANY_MASKS = """
import time
import numpy as np
from phenomot import traits
from tests.traits.scenes import of_masks, worm
texts = [text for seed in range(10) for text in worm("curl", 48, 10, 200, seed=seed)[0]]
traits.measure(of_masks(texts), "animals")
track, frame = np.divmod(np.arange(1_000_000), 20_000)
to_and_fro = 199 - np.abs(frame % 398 - 199)
tracks = of_masks([texts[i] for i in 200 * (track % 10) + to_and_fro], 25, track, frame)
start = time.perf_counter()
traits.measure(tracks, "animals")
print(time.perf_counter() - start)
"""


def beside_known(scene, tracks):
    """Return the measured objects, each joined to the true one that most of its rows show."""
    shown = tracks.rows[: len(scene.origins)].select("track", origin=scene.origins)
    pairs = shown.drop_nulls().group_by("track", "origin").len().sort("len", "track")
    pairs = pairs.unique("track", keep="last", maintain_order=True).unique("origin", keep="last")
    objects = traits.measure(tracks, scene.subject).objects.join(pairs, "track")
    return scene.known.join(objects, left_on="track", right_on="origin", suffix="_got")


def percent_off(got, true):
    return 100 * np.abs((got / true).drop_nulls().to_numpy() - 1)


def known():
    """Track and measure scenes whose values are known."""
    rows = []
    for name, detector in (("exact masks", Detector.perfect()), ("noisy masks", Detector())):
        scenes = [rosette(seed=seed, detector=detector) for seed in range(20)]
        tracks = phenomot.track([scene.detections for scene in scenes])
        leaves = pl.concat(map(beside_known, scenes, tracks))
        off = percent_off(leaves["logistic_rate_per_day"], leaves["rate_per_day"])
        rows.append(at_most(f"Growth rate, median leaf's error, {name}", np.median(off), 3, "%"))
        if name == "exact masks":
            rows.append(at_most("Growth rate, worst leaf's error", off.max(), 3, "%"))
        same = 100 * leaves["emergence_frame"].eq_missing(leaves["emergence_frame_got"]).mean()
        least = 100 * (1 - detector.miss)  # a leaf that the detector misses emerges late
        rows.append(at_least(f"Emergence to the frame, {name}", same, least, "%"))

    scene = larvae_tray(animals=50, frames=600, detector=Detector(jitter=1))
    found = scene.detections
    faultless = found.with_rows(found.rows.with_columns(track=pl.Series(scene.origins)))
    for name, tracks in (("true", faultless), ("tracked", phenomot.track(found))):
        animals = beside_known(scene, tracks).filter(pl.col("path_length_mm") > 0)
        off = percent_off(animals["path_length_mm_got"], animals["path_length_mm"])
        rows.append(
            at_most(f"Path length, median error, {name} identities", np.median(off), 3, "%")
        )
        if name == "true":
            rows.append(at_most("Path length, worst animal's error", off.max(), 3, "%"))

    places = np.random.default_rng(0).normal(0, 1, (100, 100, 2))
    ids, frames = np.divmod(np.arange(10_000), 100)
    boxes = np.c_[places.reshape(-1, 2), np.full((10_000, 2), 20)]
    walked = traits.measure(Detections.from_xywh(frames, boxes, tracks=ids)).objects
    raw = np.linalg.norm(np.diff(places, axis=1), axis=2).sum(axis=1)
    worst = 100 * (walked["path_length_px"] / raw).max()
    rows.append(at_most("Jitter of 1 px: share of the raw path, worst of 100", worst, 16.6, "%"))
    return print_targets("Simulated scenes", rows)


def gaits():
    """Walk boxes through a grid of gaits, duty cycles, jitters, sizes and frame rates."""
    rows, held = [], []
    for seed, name in enumerate(drawn.GAITS, 100):
        errors, clear = [], []
        for (_, _, jitter, size, _), tracks, true in drawn.gait_grid([name], seed):
            errors.append(drawn.gait_errors(traits.measure(tracks, "animals"), true))
            clear.append(jitter < 0.05 * size)
        met, clear = (np.abs(errors) <= drawn.GAIT_LIMITS).all(axis=1), np.array(clear)
        counts = (f"{met[some].sum()} of {some.sum()}" for some in (clear, ~clear))
        rows.append((name, *counts, *(100 * np.median(np.abs(errors), axis=0))))
        held += met.tolist()
    header = "Gait", "Met, jitter under 5% of size", "Met, more", "Share %", "Bouts %", "Path %"
    print_table("Gaits, and their median errors", header, rows)
    what = "Share within 0.03, bouts within 10% and path within 3%"
    return print_targets("Gaits", [at_least(what, 100 * np.mean(held), 100, "%")])


def worms():
    """Measure rendered worms that curl, undulate or taper, at five sizes."""
    lengths, headings = [], []
    sizes = (40, 7), (70, 6), (120, 14), (180, 10), (320, 36)
    for seed, (kind, size) in enumerate(product(("curl", "wave", "fish"), sizes), 100):
        texts, true = drawn.worm(kind, *size, seed=seed)
        seen = traits.measure(drawn.of_masks(texts), "animals").observations
        lengths += list(np.abs(seen["length_px"].to_numpy() / size[0] - 1) < 0.03)
        headings += list(drawn.degrees_apart(seen["heading_deg"].to_numpy(), true) < 15)
    return print_targets(
        f"Rendered worms: {len(lengths)} masks",
        [
            at_least("Length within 3%", 100 * np.mean(lengths), 95, "%"),
            at_least("Heading within 15 degrees", 100 * np.mean(headings), 95, "%"),
        ],
    )


def beside_idtracker(tracks, reference):
    """Return the distances from idtracker.ai's fish, and each path over its own.

    Rows take the identity of the fish that they lie on, so this scores measuring and not tracking.
    """
    seen = traits.measure(tracks, "animals").observations.filter(status="observed")
    away = ((pl.col("cx_px") - pl.col("cx")) ** 2 + (pl.col("cy_px") - pl.col("cy")) ** 2).sqrt()
    near = seen.join(reference, "frame").with_columns(away=away).drop_nulls("away").sort("away")
    near = near.unique(["frame", "track"], keep="first", maintain_order=True)
    matched = near.unique(["frame", "id"], keep="first").select("frame", "track", "id")
    rows = tracks.rows.join(matched, ["frame", "track"]).with_columns(track="id")
    ours = traits.measure(tracks.with_rows(rows), "animals").objects["path_length_px"]
    step = (pl.col("cx").diff() ** 2 + pl.col("cy").diff() ** 2).sqrt()
    theirs = reference.drop_nulls().sort("frame").group_by("id").agg(step.sum()).sort("id")["cx"]
    return near["away"], ours / theirs


def footage():
    """Track a mouse and eight fish, and compare with what other trackers measured."""
    fish = common.shared("data/eight-fish")
    with tempfile.TemporaryDirectory() as scratch:

        def tracked(video, population):
            phenomot.run(video, Path(scratch, video.stem), population=population, workers=1)
            return phenomot.open_results(Path(scratch, video.stem))[0].tracks()

        mouse = tracked(common.shared("footage/mouse-open-field/clip.mp4"), 1)
        shoal = tracked(fish / "eight-fish.mp4", 8)
    path = traits.measure(mouse, "animals").objects["path_length_px"].item()
    away, paths = beside_idtracker(shoal, pl.read_csv(fish / "idtrackerai-output.csv"))
    return print_targets(
        "Real footage",
        [
            at_most(f"Mouse's path of {path:.0f} px, off 370", abs(path / 3.7 - 100), 10, "%"),
            at_most("Fish: worst path, off idtracker.ai's", 100 * (paths - 1).abs().max(), 3, "%"),
            at_most("Fish: median distance from its centres", away.median(), 3, "px"),
        ],
    )


def counted_runs(seeds=range(100, 130)):
    """Yield each kind of scene with its tracks and true counts."""
    for name, settings in FRUIT_ROWS.items():
        scenes = [fruit_row(fruit=40, seed=seed, **settings) for seed in seeds]
        yield name, [(phenomot.track(s.detections), s.truth.track_count) for s in scenes]
    for suite in GRAPE_SUITES:
        folders = sorted(common.shared(f"bench/{suite}").iterdir())
        true = [phenomot.read(folder, truth=True).track_count for folder in folders]
        yield suite, list(zip(phenomot.track(map(phenomot.read, folders)), true, strict=True))


def counts():
    """See how often the 90% interval holds the true count."""
    rows, held = [], {"simulated": [], "grape": []}
    for name, runs in counted_runs():
        got = pl.concat(traits.measure(tracks, "fruit").sequence for tracks, _ in runs)
        true = pl.Series([count for _, count in runs])
        inside = (got["count_low"] <= true) & (true <= got["count_high"])
        held["grape" if name in GRAPE_SUITES else "simulated"] += inside.to_list()
        error, width = got["count"] / true - 1, (got["count_high"] - got["count_low"]) / true
        rows.append((name, len(runs), inside.sum(), 100 * error.mean(), 100 * width.mean()))
    print_table("Count intervals", ("", "Runs", "Held", "Count error %", "Width %"), rows)
    shares = {name: 100 * np.mean(inside) for name, inside in held.items()}
    return print_targets(
        "Share of runs whose 90% interval holds the true count",
        [
            at_least("Simulated", shares["simulated"], 85, "%"),
            at_most("Simulated", shares["simulated"], 97, "%"),
            at_least("Grape suites", shares["grape"], 80, "%"),
        ],
    )


def daily_series(offsets=range(FRAMES_A_DAY)):
    """Yield KOMATSUNA's true masks at one frame a day, starting at each time of day."""
    for folder in sorted(common.shared("data/komatsuna").glob("*/")):
        every = phenomot.read(folder, truth=True)
        for offset in offsets:
            keys = every.clock.frames[offset::FRAMES_A_DAY]
            rows = every.filter(np.isin(every.frames, keys)).rows
            rows = rows.with_columns(frame=keys.searchsorted(rows["frame"].to_numpy()) + 1)
            names = every.clock.names[offset::FRAMES_A_DAY]
            clock = Clock(np.arange(1, len(keys) + 1), names=names).with_interval(86_400)
            facts = replace(every.facts, name=f"{folder.name}-{offset}")
            yield Detections.from_rows(rows, clock, facts)


def without_labels(truth):
    rows = truth.rows.sample(fraction=1, shuffle=True, seed=0).sort("frame", maintain_order=True)
    return truth.with_rows(rows.with_columns(track=pl.lit(None, pl.Int64)))


def leaf_errors(truths, tracks):
    """Return the share of leaves matched, and the mean errors of those."""
    errors = pl.DataFrame(list(map(trajectory_errors, truths, tracks)))
    matched = errors["matched_objects"]
    means = [
        (errors[name] * matched).sum() / matched.filter(errors[name].is_not_null()).sum()
        for name in ("emergence_mae", "lifespan_mae", "area_correlation")
    ]
    return 100 * matched.sum() / sum(truth.track_count for truth in truths), *means


def leaves():
    """Track KOMATSUNA's true masks, shuffled, at one frame a day."""
    truths = list(daily_series())
    matched, emergence, lifespan, area = leaf_errors(
        truths, phenomot.track(map(without_labels, truths))
    )
    return print_targets(
        f"KOMATSUNA from true masks: {len(truths)} daily series",
        [
            at_least("Leaves matched", matched, 97, "%"),
            at_most("Emergence error", emergence, 0.15, "frames"),
            at_most("Lifespan error", lifespan, 0.39, "frames"),
            at_least("Area correlation", area, 0.96),
        ],
    )


def speed():
    """Time one plant's series, ten million boxes of animals, and a million masks."""
    tracks = phenomot.track(rosette().detections)
    (series,) = common.side_by_side(lambda: traits.measure(tracks, "leaves"), repeats=20)
    video = common.run(sys.executable, "-c", LONG_VIDEO)
    masks = common.run(sys.executable, "-c", MANY_MASKS)
    return print_targets(
        "Speed of measuring",
        [
            at_most("31 frames of masks, growth curves included", 1000 * series, 20, "ms"),
            at_most("Ten million rows of animals", float(video.output.split()[-1]), 60, "s"),
            at_most("Its peak memory, the input included", video.megabytes, 4000, "MB"),
            at_most("A million masks of animals", float(masks.output.split()[-1]), 20, "s"),
        ],
    )


def main(words):
    parts = known, gaits, worms, footage, speed, counts, leaves
    met = [part() for part in common.chosen(parts, words, __doc__)]
    return all(met)
