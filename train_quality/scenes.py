"""Scenes with true tracks, as a run would leave them before any damage."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import polars as pl

import phenomot
from phenomot import media, simulate
from phenomot.data import Clock, Detections, Facts, masks
from phenomot.data.arrays import Bytes, Ints
from phenomot.simulate import varied

Random = np.random.Generator
_SUBJECTS = {"animals": "animals", "fruit": "fruit", "walkers": "general", "rosettes": "leaves"}


@dataclass(frozen=True)
class Run:
    """Tracks with their truth, and the frames if there are any."""

    tracks: Detections
    truth: Detections
    frames: media.Frames | None = None


class Drawn(media.Frames):
    """Frames that are drawn when first read, through a camera with its own colours and noise."""

    def __init__(self, clock: Clock, draw: Callable[[int], Bytes], rng: Random) -> None:
        super().__init__(Path("simulated"), clock)
        gain, noise = rng.uniform(0.5, 1.1) * np.exp(rng.normal(0, 0.08, 3)), rng.uniform(1, 6)

        @cache
        def filmed(index: int) -> Bytes:
            pixels = cv2.GaussianBlur(draw(index), (0, 0), 0.7) * gain * rng.normal(1, 0.02)
            pixels += noise * rng.standard_normal((*pixels.shape[:2], 1), np.float32)
            return np.asarray(pixels.clip(0, 255), np.uint8)

        self._filmed = filmed

    def values(self, index: int) -> Bytes:
        return self._filmed(index)

    def stamp(self, index: int) -> str:
        return str(index)


def boxes_alone(seed: int) -> Iterator[Run]:
    """Yield runs on boxes, with every habit of animal, camera and detector drawn at random."""
    subject = _SUBJECTS[varied.KINDS[seed % len(varied.KINDS)]]
    for trial in varied.experiment(seed, 1200)[:2]:
        yield Run(phenomot.track(trial.detections).with_setup(subject=subject), trial.truth)


def animals(seed: int) -> Iterator[Run]:
    """Yield a tray of a few or many larvae, roomy or crowded, brisk or mostly asleep."""
    rng = np.random.default_rng(seed)
    count = round(np.exp(rng.uniform(0, 3.2)))
    side = 110 + int(np.sqrt(count) * rng.uniform(35, 110))
    scene = simulate.larvae_tray(
        animals=count,
        frames=60,
        fps=rng.uniform(2, 12),
        activity=rng.uniform(0.1, 0.9),
        size=(side * 4 // 3, side),
        masks=True,
        detector=_detector(rng),
        seed=seed,
    )
    yield _filmed(scene, rng)


def fruit(seed: int) -> Iterator[Run]:
    """Yield a row of peppers, some of them green among green leaves."""
    rng = np.random.default_rng(seed)
    scene = simulate.fruit_row(
        fruit=int(rng.integers(10, 30)),
        fps=rng.uniform(2, 8),
        cover=rng.uniform(0, 6),
        size=(640, 400),
        detector=_detector(rng),
        seed=seed,
    )
    yield _filmed(scene, rng)


def leaves(seed: int) -> Iterator[Run]:
    """Yield a rosette in a few or many photos."""
    rng = np.random.default_rng(seed)
    frames = int(rng.integers(3, 22))
    scene = simulate.rosette(
        frames=frames,
        interval=86_400 * min(rng.uniform(20, 36) / frames, 6),
        leaves=int(rng.integers(6, 15)),
        pot_size=240,
        turned=rng.choice([0, 0, 0.3]),
        detector=_detector(rng),
        seed=seed,
    )
    yield _filmed(scene, rng)


def plants(seed: int) -> Iterator[Run]:
    """Yield a tray, raft or plate of whole plants."""
    tray = simulate.render_tray(simulate.TrayScene.random(seed))
    yield _labelled(tray.photos, tray.labels, "plants", np.random.default_rng(seed))


def real_leaves(folder: Path, seed: int) -> Iterator[Run]:
    """Yield one of the photos in `images`, with its blades from the label image in `labels`."""
    photos = sorted((folder / "images").iterdir())
    photo = photos[seed * 7 % len(photos)]
    labels = media.read_values(folder / "labels" / photo.name).astype(np.int64)
    yield _labelled([media.read_image(photo)], [labels], "leaves", np.random.default_rng(seed))


def _detector(rng: Random) -> simulate.Detector:
    miss, false = np.exp(rng.uniform(np.log(0.003), np.log(0.12), 2))
    return simulate.Detector(miss=miss, false=false, overlap=rng.uniform(0, 0.8), confusion=0)


def _filmed(scene: simulate.Scene, rng: Random) -> Run:
    tracks = phenomot.track(scene.detections).with_setup(subject=scene.subject)
    return Run(tracks, scene.truth, Drawn(tracks.clock, scene.draw, rng))


def _labelled(photos: list[Bytes], labels: list[Ints], subject: str, rng: Random) -> Run:
    rows = [
        (frame, track, masks.encode(owners == track))
        for frame, owners in enumerate(labels, 1)
        for track in np.unique(owners[owners > 0]).tolist()
    ]
    frames, ids, outlines = map(list, zip(*rows, strict=True))
    clock = Clock(np.arange(1, len(photos) + 1))
    facts = Facts(size=(photos[0].shape[1], photos[0].shape[0]))
    truth = Detections.from_xywh(
        frames, masks.boxes(outlines), tracks=ids, masks=outlines, clock=clock, facts=facts
    ).with_setup(subject=subject)
    tracks = truth.with_rows(truth.rows.with_columns(status=pl.lit("observed")))
    return Run(tracks, truth, Drawn(clock, photos.__getitem__, rng))
