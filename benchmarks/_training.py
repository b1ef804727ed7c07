"""The data and the scoring of the training benchmark."""

import shutil
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import polars as pl
from PIL import Image

import phenomot
from benchmarks.common import shared
from phenomot import media, vision
from phenomot.data import Clock, masks
from phenomot.experiment.learning.folders import only_frames as some
from phenomot.metrics import image_ap

FRAMES_A_DAY = 6
CAMERAS = {"colour": "plant{}-cam0", "low-resolution": "rgbd{}"}


@cache
def komatsuna(name):
    return phenomot.read(shared(f"data/komatsuna/{name}"), truth=True)


def plant(number):
    return komatsuna(f"plant{number}-cam0")


def camera(name):
    return [komatsuna(CAMERAS[name].format(number)) for number in range(3)]


def penguin_halves():
    truth = phenomot.read(shared("data/penguins"), truth=True)
    return some(truth, np.arange(1, 161)), some(truth, np.arange(161, 322))


def tracked(photos, model, scratch, **settings):
    """Do what `phenomot track` does, into a fresh folder, and return the tracks."""
    out = Path(tempfile.mkdtemp(dir=scratch))
    phenomot.run([photos], out, model=str(model), **settings)
    return phenomot.open_results(out)[0].tracks()


def scores_on(truth, model):
    """Detect and track in the frames of `truth`, and score the tracks against it."""
    seen = vision.detect(media.frames_of(truth), model)
    return phenomot.evaluate(truth, phenomot.track(seen.found, hints=seen.hints, pixels=False))


def described(truth, model):
    """Return a model's objects in the frames of `truth`, as the published methods get them."""
    return vision.detect(media.frames_of(truth), model, condensed=False).found


def hota_by(method, truth, found, every):
    """Track every so-manyth frame, from each possible start, and return the pooled HOTA."""
    parts = [truth.clock.frames[start::every] for start in range(every)]
    tracks = [phenomot.track(_renumbered(some(found, k)), method, pixels=False) for k in parts]
    return phenomot.evaluate([_renumbered(some(truth, k)) for k in parts], tracks)["HOTA"]


def ap_and_hota(truths, model):
    """Return the mean mask AP of some sequences, and their pooled HOTA."""
    aps, tracks = [], []
    for truth in truths:
        seen = vision.detect(media.frames_of(truth), model)
        aps.append(image_ap(truth, seen.found, by_class=False)["AP"])
        tracks.append(phenomot.track(seen.found, hints=seen.hints, pixels=False))
    return np.mean(aps), phenomot.evaluate(truths, tracks)["HOTA"]


def mask_ap(model):
    """Return the AP on plant 2 of the objects that `track` would be given."""
    return image_ap(plant(2), vision.detect(plant(2).facts.media, model, cues=False).found)["AP"]


def daily_scores(model, scratch, subject="leaves"):
    """Track plant 2 at each of its six times of day, each on its own, and pool the scores."""
    truths, tracks = [], []
    for hour in range(FRAMES_A_DAY):
        truth = _renumbered(some(plant(2), plant(2).clock.frames[hour::FRAMES_A_DAY]))
        photos = Path(tempfile.mkdtemp(dir=scratch))
        for name in truth.clock.names:
            shutil.copy(Path(truth.facts.media) / name, photos)
        truths.append(truth)
        tracks.append(tracked(photos, model, scratch, interval="1d", subject=subject))
    return phenomot.evaluate(truths, tracks)


def false_tracks(truth, tracks):
    """Count the tracks that, in most of their frames, lie mostly outside every true leaf."""
    off = {}
    for (frame,), rows in tracks.tracked().rows.drop_nulls("mask").group_by("frame"):
        leaves = truth.rows.filter(pl.col("frame") == frame)["mask"]
        whole = np.any([masks.decode(leaf) for leaf in leaves], axis=0)
        for track, mask in rows.select("track", "mask").iter_rows():
            off.setdefault(track, []).append(whole[masks.decode(mask)].mean() < 0.5)
    return sum(np.mean(flags) > 0.5 for flags in off.values())


def cluttered(truth, folder):
    """Put 20 pieces of a real photo of tents, birds and ice behind the plant. They stay still."""
    random = np.random.default_rng(0)
    with media.frames_of(penguin_halves()[0]) as video:
        source = video.read(0)[700:1150]
    width, height = truth.facts.size
    layer, covered = np.zeros((height, width, 3), np.uint8), np.zeros((height, width), np.uint8)
    for _ in range(20):
        x, y = random.integers(0, np.subtract(source.shape[1::-1], 300))
        # Swapped channels make some of the red tents green.
        piece = cv2.resize(source[y : y + 300, x : x + 300], (width, height))[
            ..., random.permutation(3)
        ]
        shape = (
            random.uniform(0, width, 2).tolist(),
            random.uniform(25, 130, 2).tolist(),
            random.uniform(0, 180),
        )
        inside = cv2.ellipse(np.zeros_like(covered), shape, 1, -1) > 0
        layer[inside], covered[inside] = piece[inside], 1

    def changed(pixels, frame):
        leaves = truth.rows.filter(pl.col("frame") == frame)["mask"]
        behind = (covered > 0) & ~np.any([masks.decode(leaf) for leaf in leaves], axis=0)
        return np.where(behind[..., None], layer, pixels)

    return _saved(truth, folder, changed)


def reduced(truth, folder):
    """Return every third frame at half the size, as photos: quick enough to go through often."""
    part = some(truth, truth.clock.frames[::3])
    part = _saved(part, folder, lambda pixels, _: np.asarray(Image.fromarray(pixels).reduce(2)))
    part = part.with_rows(part.rows.with_columns(pl.col("x", "y", "width", "height") / 2))
    return part.with_facts(size=(1280, 720))


def small_photos(folder, count):
    """Write plant 2 at 320 px, growing and shrinking again until there are `count` photos."""
    folder.mkdir()
    with media.frames_of(plant(2)) as frames:
        small = [Image.fromarray(pixels).resize((320, 320)) for _, pixels in frames.stream()]
    for i in range(count):
        (small + small[::-1])[i % (2 * len(small))].save(folder / f"p{i:04d}.jpg", quality=92)
    return folder


def _saved(truth, folder, changed):
    folder.mkdir()
    with media.frames_of(truth) as frames:
        for i, pixels in frames.stream():
            picture = Image.fromarray(changed(pixels, truth.clock.frames[i]))
            picture.save(folder / f"p{i + 1:04d}.jpg", quality=95)
    truth = _renumbered(truth)
    names = tuple(f"p{i:04d}.jpg" for i in truth.clock.frames)
    return truth.with_clock(replace(truth.clock, names=names)).with_facts(media=str(folder))


def _renumbered(truth):
    rows = truth.rows.with_columns(
        frame=truth.clock.index(truth.frames) + 1, time=pl.lit(None, float)
    )
    clock = Clock(np.arange(1, len(truth.clock) + 1), names=truth.clock.names)
    return replace(truth, rows=rows, clock=clock)
