"""An imperfect detector, shared by all scenes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from phenomot.data import Detections, masks
from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.data.table import MASK
from phenomot.errors import InputError

VISIBLE = "_visible"  # Float64: the share of a true object that is in view and not covered
_BOX = ("x", "y", "width", "height")


@dataclass(frozen=True)
class Detector:
    """How a simulated detector errs.

    Attributes:
        noise: Spread of each box edge, as a share of the box's size.
        jitter: Spread of the whole box's position, in pixels.
        miss: Share of rows that are lost in bursts, however well they can be seen.
        burst: Mean length of such a burst, in frames.
        overlap: A row is also lost with chance `overlap * (share hidden) ** 2`.
        false: False boxes per true one. Each stays in place for two frames on average.
        confusion: Chance that a row gets the class of another row, drawn at random.
    """

    noise: float = 0.02
    jitter: float = 0.3
    miss: float = 0.03
    burst: float = 2.0
    overlap: float = 0.8
    false: float = 0.02
    confusion: float = 0.1

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            least = 1 if name == "burst" else 0
            if not value >= least:
                raise InputError(f"The detector's {name} must be {least} or more, not {value}.")
        if self.miss >= 1:
            raise InputError(f"The detector's miss is a share below 1, not {self.miss}.")

    @classmethod
    def perfect(cls) -> Self:
        """Return a detector that finds every object exactly, and nothing else."""
        return cls(noise=0, jitter=0, miss=0, overlap=0, false=0, confusion=0)

    def detect(self, objects: Detections, rng: np.random.Generator) -> tuple[Detections, Ints]:
        """Return detections of `objects`, and the (N,) track behind each, -1 for none."""
        tracks, index = objects.tracks, objects.clock.index(objects.frames)
        hidden = 1 - objects.rows[VISIBLE].to_numpy()
        lost = self._bursts(tracks, rng) | (rng.random(len(hidden)) < self.overlap * hidden**2)
        found = np.flatnonzero(~lost)
        models, false_index, places = self._false(objects, index, rng)

        index = np.concatenate([index[found], false_index])
        order = np.argsort(index + rng.random(len(index)) / 2)
        source = np.concatenate([found, models])[order]
        false = np.flatnonzero(order >= len(found))
        boxes = objects.boxes[source]
        boxes[false, :2] = places[order[false] - len(found)]
        self._disturb(boxes, objects.facts.size, rng)
        logit = 2.2 - 2.5 * hidden[source] + rng.normal(0, 0.6, len(source))
        logit[false] = rng.normal(-0.7, 0.8, len(false))
        origins = tracks[source]
        origins[false] = -1

        rows = objects.rows.select("class", *objects.own_columns)[source]
        columns = {"frame": objects.clock.frames[index[order]], "score": 1 / (1 + np.exp(-logit))}
        rows = rows.with_columns(self._confuse(rows["class"], rng), **columns)
        if MASK in objects.rows.columns:
            boxes, fitted = _fit_masks(objects.rows[MASK].gather(source), boxes)
            rows = rows.with_columns(fitted)
        rows = rows.with_columns(**dict(zip(_BOX, boxes.T, strict=True)))
        return Detections.from_rows(rows, objects.clock, objects.facts), origins

    def _bursts(self, tracks: Ints, rng: np.random.Generator) -> Bools:
        """Return which rows fall in a burst of misses. The rows are in order of time."""
        # Bursts overlap, so they start at the rate that leaves the asked share uncovered.
        rate = -np.log1p(-self.miss) / self.burst
        starts = np.flatnonzero(rng.random(len(tracks)) < rate)
        ends = np.zeros(len(tracks), np.int64)
        ends[starts] = starts + rng.geometric(1 / self.burst, len(starts))
        lost = np.empty(len(tracks), np.bool_)
        lost[np.argsort(tracks, kind="stable")] = np.maximum.accumulate(ends) > np.arange(len(ends))
        return lost

    def _false(
        self, objects: Detections, index: Ints, rng: np.random.Generator
    ) -> tuple[Ints, Ints, Floats]:
        """Return for each false box the row that it looks like, its frame index and its corner."""
        models = rng.integers(max(len(index), 1), size=rng.poisson(self.false * len(index) / 2))
        room = np.subtract(objects.facts.size or 0, objects.rows[models].select(_BOX[2:]))
        corners = rng.random((len(models), 2)) * room
        lives = rng.geometric(0.5, len(models))
        which = np.repeat(np.arange(len(models)), lives)
        when = index[models][which] + np.arange(len(which)) - (np.cumsum(lives) - lives)[which]
        which, when = which[when < len(objects.clock)], when[when < len(objects.clock)]
        return models[which], when, corners[which]

    def _disturb(
        self, boxes: Floats, size: tuple[int, int] | None, rng: np.random.Generator
    ) -> None:
        """Add noise to (N, 4) boxes in place. They stay inside the frame."""
        if not (self.noise or self.jitter):
            return
        for axis, limit in enumerate(size or (np.inf, np.inf)):
            start, extent = boxes[:, axis], boxes[:, axis + 2]
            moved = start + rng.normal(0, self.jitter, len(boxes))
            low = np.clip(moved + extent * rng.normal(0, self.noise, len(boxes)), 0, limit - 1)
            high = np.clip(moved + extent * rng.normal(1, self.noise, len(boxes)), low + 1, limit)
            start[:], extent[:] = low, high - low

    def _confuse(self, classes: pl.Series, rng: np.random.Generator) -> pl.Series:
        if classes.n_unique() < 2:
            return classes
        source = np.arange(len(classes))
        wrong = rng.random(len(classes)) < self.confusion
        source[wrong] = rng.integers(len(classes), size=wrong.sum())
        return classes.gather(source)


def _fit_masks(true: pl.Series, boxes: Floats) -> tuple[Floats, pl.Series]:
    """Stretch each mask into its noisy box. Return the masks' own tight boxes, and the masks."""
    fitted = []
    corners = np.rint(np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])).astype(int)
    for mask, (left, top, right, bottom) in zip(true, corners.tolist(), strict=True):
        height, width = masks.to_coco(mask)["size"]
        crop = masks.decode_crop(mask)[0]
        left, top = min(left, width - 1), min(top, height - 1)
        crop = crop[_nearest(len(crop), bottom - top)][:, _nearest(crop.shape[1], right - left)]
        fitted.append(masks.encode(crop, (left, top), (width, height)) if crop.any() else mask)
    return masks.boxes(fitted) if fitted else boxes, pl.Series(MASK, fitted, pl.String)


def _nearest(old: int, new: int) -> Ints:
    new = max(new, 1)
    return (2 * np.arange(new) + 1) * old // (2 * new)
