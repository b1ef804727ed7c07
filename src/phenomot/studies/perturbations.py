"""Seeded ways to make a sequence harder: worse detections, or fewer frames."""

import math
import zlib
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import polars as pl

from phenomot.data import Clock, Detections, Hints
from phenomot.data.arrays import Ints
from phenomot.data.table import EMBEDDING, MASK
from phenomot.errors import InputError
from phenomot.studies.cases import Case
from phenomot.tracking import live

_FALSE_SIDES = (20.0, 80.0)  # pixels


@dataclass(frozen=True)
class Perturbation:
    """One condition of a comparison. The defaults change nothing.

    Attributes:
        jitter: Centres get noise of this times the box's mean side, and sizes half as much.
        drop: The chance that a detection is removed.
        false: False boxes per true box in each frame, at random places.
        every: Keep every n-th frame.
        poisson: After each kept frame, skip a Poisson number of frames with this mean.
    """

    jitter: float = 0.0
    drop: float = 0.0
    false: float = 0.0
    every: int = 1
    poisson: float = 0.0

    def __post_init__(self) -> None:
        for name, highest in (("jitter", 1), ("drop", 1), ("false", 100), ("poisson", 1000)):
            if not 0 <= (value := getattr(self, name)) <= highest:
                raise InputError(f"The perturbation {name} is {value}. Give 0 to {highest}.")
        if self.every < 1:
            raise InputError(f"The perturbation every is {self.every}. Give 1 or more.")

    def __str__(self) -> str:
        changed = [f.name for f in fields(self) if getattr(self, f.name) != f.default]
        return ",".join(f"{name}={getattr(self, name):g}" for name in changed) or "clean"

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a text such as "jitter=0.1,drop=0.1"."""
        known, values = [f.name for f in fields(cls)], live.parse(text.split(","))
        if unknown := [name for name in values if name not in known]:
            raise InputError(
                f"Unknown perturbation {unknown[0]!r}. Choose from: {', '.join(known)}."
            )
        try:
            every = int(values.pop("every", 1))
            numbers = {name: float(value) for name, value in values.items()}
        except ValueError:
            raise InputError(f"'{text}': give numbers, and a whole one for every.") from None
        return cls(every=every, **numbers)

    @property
    def is_random(self) -> bool:
        """Whether the seed makes a difference."""
        return bool(self.jitter or self.drop or self.false or self.poisson)

    def apply(self, case: Case, seed: int = 0) -> Case:
        """Return the harder case. It depends only on the seed and the case's name."""
        if self == Perturbation():
            return case
        rng = np.random.default_rng([seed, zlib.crc32(case.name.encode())])
        detections, truth = case.detections, case.truth
        camera = case.hints.camera if case.hints else None
        if self.every > 1 or self.poisson:
            frames = np.union1d(detections.clock.frames, truth.clock.frames)[:: self.every]
            places = np.cumsum([0, *(1 + rng.poisson(self.poisson, len(frames)))])
            kept = frames[places[places < len(frames)]]
            detections, truth, camera = _thinned(detections, kept), _thinned(truth, kept), None
        detections = detections.filter(rng.random(len(detections)) >= self.drop)
        if self.jitter or self.false:
            if detections.geometry == "points":
                raise InputError(f"{case.name}: jitter and false need boxes, but it has points.")
            detections = detections.with_rows(detections.rows.drop(MASK, strict=False))
            detections = _with_false(
                _jittered(detections, self.jitter, rng), truth, self.false, rng
            )
        plain = case.plain and self.apply(case.plain, seed)
        return replace(
            case, detections=detections, truth=truth, hints=Hints(camera=camera), plain=plain
        )


def _thinned(table: Detections, frames: Ints) -> Detections:
    clock = table.clock
    kept = np.flatnonzero(np.isin(clock.frames, frames))
    seconds = None if clock.seconds is None else clock.seconds[kept]
    names = None if clock.names is None else tuple(clock.names[i] for i in kept)
    clock = Clock(clock.frames[kept], seconds, clock.start, names)
    return replace(table.filter(np.isin(table.frames, frames)), clock=clock)


def _jittered(detections: Detections, level: float, rng: np.random.Generator) -> Detections:
    if not level:
        return detections
    sizes = detections.boxes[:, 2:]
    sides = np.sqrt(abs(sizes.prod(axis=1, keepdims=True)))
    centres = detections.centres + rng.normal(0, level, sizes.shape) * sides
    sizes = sizes * np.maximum(1 + rng.normal(0, level / 2, sides.shape), 0.1)
    (x, y), (width, height) = (centres - sizes / 2).T, sizes.T
    return detections.with_rows(detections.rows.with_columns(x=x, y=y, width=width, height=height))


def _with_false(
    detections: Detections, truth: Detections, level: float, rng: np.random.Generator
) -> Detections:
    frames, counts = np.unique(truth.frames, return_counts=True)
    listed = np.isin(frames, detections.clock.frames)
    frames = np.repeat(frames[listed], np.rint(level * counts[listed]).astype(np.int64))
    if not len(frames):
        return detections
    boxes = truth.boxes[truth.usable]
    view = detections.facts.size or (boxes[:, :2] + boxes[:, 2:]).max(axis=0)
    sizes = rng.uniform(*_FALSE_SIDES, (len(frames), 2))
    corners = rng.random(sizes.shape) * np.maximum(view - sizes, 0)
    # Scores are drawn from the real ones, so that they do not give the false boxes away.
    scores = rng.choice(detections.scores if len(detections) else [math.nan], len(frames))
    false = Detections.from_xywh(frames, np.hstack([corners, sizes]), clock=detections.clock).rows
    false = false.with_columns(pl.Series("score", scores, nan_to_null=True))
    if (embeddings := detections.embeddings) is not None:
        noise = rng.normal(size=(len(frames), embeddings.shape[1])).astype(np.float32)
        false = false.with_columns(pl.Series(EMBEDDING, noise))
    return detections.with_rows(pl.concat([detections.rows, false], how="diagonal"))
