"""Fits a small network by Adam, on lessons that compare signed sums of its outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Self

import numpy as np

from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.tracking.auto.habits import HABITS
from phenomot.tracking.auto.network import Network

_BATCH = 1024
_BLUR = 0.3
_SLIP = 0.003  # share of answers that no network could give


@dataclass(frozen=True)
class Lessons:
    """L lessons of a few items each. A lesson's log odds are `offset + Σ sign * network(item)`.

    Attributes:
        features: (I, F) the items of all lessons, one lesson after another.
        signs: (I,) 1 or -1.
        sizes: (L,) items in each lesson.
        offsets: (L,) what the formulas already say.
        answers: (L,) the true probability.
        weights: (L,) how much each counts.
    """

    features: Floats32
    signs: Floats
    sizes: Ints
    offsets: Floats
    answers: Floats
    weights: Floats

    @classmethod
    def plain(cls, features: Floats32, answers: Floats, weights: Floats) -> Self:
        """Return lessons of one item each."""
        ones = np.ones(len(features))
        return cls(features, ones, ones.astype(np.int64), 0 * ones, answers, weights)

    @classmethod
    def join(cls, many: Sequence[Self]) -> Self:
        """Return all of them as one."""
        return cls(*(np.concatenate([getattr(one, f.name) for one in many]) for f in fields(cls)))


def learn(lessons: Lessons, hidden: tuple[int, int], steps: int, decay: float) -> Network:
    """Return the network that best answers the lessons, by cross-entropy with weight `decay`."""
    rng = np.random.default_rng(0)
    some = lessons.features[:: 1 + len(lessons.features) // 100_000].astype(np.float32)
    mean, deviation = some.mean(axis=0), some.std(axis=0) + 1e-3
    layers = [
        np.vstack([rng.normal(0, np.sqrt(1 / inputs), (inputs, outputs)), np.zeros(outputs)])
        for inputs, outputs in pairwise((len(mean), *hidden, 1))
    ]
    layers = [layer.astype(np.float32) for layer in layers]
    moments = [np.zeros((2, *layer.shape), np.float32) for layer in layers]
    starts = np.cumsum(lessons.sizes) - lessons.sizes
    # Drawn by the root of their weight, so that a rare, heavy lesson does not jolt a step.
    draws = np.cumsum(np.sqrt(lessons.weights))
    running = 0.0
    for step in range(1, steps + 1):
        batch = np.searchsorted(draws, np.sort(rng.random(_BATCH)) * draws[-1])
        sizes = lessons.sizes[batch]
        firsts = np.cumsum(sizes) - sizes
        items = np.repeat(starts[batch] - firsts, sizes) + np.arange(sizes.sum())
        values = [(lessons.features[items].astype(np.float32) - mean) / deviation]
        # Blurred habits keep the network from learning single scenes by heart.
        blur = rng.standard_normal((_BATCH, HABITS), np.float32) * np.float32(_BLUR)
        values[0][:, -HABITS:] += np.repeat(blur, sizes, axis=0)
        for layer in layers:
            out = values[-1] @ layer[:-1] + layer[-1]
            values.append(out if layer is layers[-1] else np.maximum(out, 0))
        signs, answers = lessons.signs[items], lessons.answers[batch]
        logits = lessons.offsets[batch] + np.add.reduceat(values.pop()[:, 0] * signs, firsts)
        weights = np.sqrt(lessons.weights[batch])
        weights /= weights.sum()
        loss = weights @ (np.logaddexp(0, logits) - answers * logits)
        running += (loss - running) / min(step, 500)
        chance = 0.5 + 0.5 * np.tanh(logits / 2)
        right = 1 - np.abs(chance - answers)
        error = weights * (chance - answers) * (right + _SLIP / 10) / (right + _SLIP)
        slope = (np.repeat(error, sizes) * signs)[:, None].astype(np.float32)
        rate = 0.004 * min(step / 200, 1 - step / (steps + 1))
        for layer, moment, value in zip(layers[::-1], moments[::-1], values[::-1], strict=True):
            gradient = np.vstack([value.T @ slope, slope.sum(axis=0)])
            if layer is not layers[0]:
                slope = (slope @ layer[:-1].T) * (value > 0)
            moment[0] += 0.1 * (gradient - moment[0])
            moment[1] += 0.005 * (gradient**2 - moment[1])
            scale = np.sqrt(moment[1] / (1 - 0.995**step)) + 1e-9
            layer -= rate * (moment[0] / scale + decay * layer)
    print(f"  {len(lessons.sizes):,} lessons, loss {running:.4f}", flush=True)
    layers[0][:-1] /= deviation[:, None]
    layers[0][-1] -= mean @ layers[0][:-1]
    return Network((layers[0], layers[1], layers[2]))
