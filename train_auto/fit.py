"""Fits an MLP by AdamW, on samples that compare signed sums of its outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Self

import numpy as np

from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.tracking.auto.networks.mlp import MLP
from phenomot.tracking.auto.networks.scene_features import SCENE_FEATURES

_BATCH, _RATE = 1024, 0.004
_FEATURE_NOISE = 0.3  # noise on the scene features, in their standard deviations
_LABEL_NOISE = 0.003  # share of labels that no network could predict


@dataclass(frozen=True)
class TrainingSamples:
    """L samples of a few items each. A sample's log odds are `offset + Σ sign * network(item)`.

    Attributes:
        features: (I, F) the items of all samples, one sample after another.
        signs: (I,) 1 or -1.
        sizes: (L,) items in each sample.
        offsets: (L,) what the link model already say.
        targets: (L,) the true probability.
        weights: (L,) how much each counts.
    """

    features: Floats32
    signs: Floats
    sizes: Ints
    offsets: Floats
    targets: Floats
    weights: Floats

    @classmethod
    def plain(cls, features: Floats32, targets: Floats, weights: Floats) -> Self:
        """Return samples of one item each."""
        ones = np.ones(len(features))
        return cls(features, ones, ones.astype(np.int64), 0 * ones, targets, weights)

    @classmethod
    def concat(cls, many: Sequence[Self]) -> Self:
        """Return all of them as one."""
        return cls(*(np.concatenate([getattr(one, f.name) for one in many]) for f in fields(cls)))


def fit_mlp(
    samples: TrainingSamples, start: tuple[int, int] | MLP, steps: int, decay: float
) -> MLP:
    """Return the network that best fits the samples, by cross-entropy with weight `decay`.

    `start` is the sizes of the hidden layers, or a network to go on from, with smaller steps.
    """
    rng = np.random.default_rng(0)
    some = samples.features[:: 1 + len(samples.features) // 100_000].astype(np.float32)
    mean, deviation = some.mean(axis=0), some.std(axis=0) + 1e-3
    if isinstance(start, MLP):
        layers, top_rate = [layer.copy() for layer in start.layers], _RATE / 4
        layers[0][-1] += mean @ layers[0][:-1]
        layers[0][:-1] *= deviation[:, None]
    else:
        shapes, top_rate = pairwise((len(mean), *start, 1)), _RATE
        layers = [np.vstack([rng.normal(0, n**-0.5, (n, m)), np.zeros(m)]) for n, m in shapes]
    layers = [layer.astype(np.float32) for layer in layers]
    moments = [np.zeros((2, *layer.shape), np.float32) for layer in layers]
    starts = np.cumsum(samples.sizes) - samples.sizes
    # Drawn by the root of their weight, so that a rare, heavy sample does not jolt a step.
    draws = np.cumsum(np.sqrt(samples.weights))
    running = 0.0
    for step in range(1, steps + 1):
        batch = np.searchsorted(draws, np.sort(rng.random(_BATCH)) * draws[-1])
        sizes = samples.sizes[batch]
        firsts = np.cumsum(sizes) - sizes
        items = np.repeat(starts[batch] - firsts, sizes) + np.arange(sizes.sum())
        values = [(samples.features[items].astype(np.float32) - mean) / deviation]
        # Blurred scene features keep the network from learning single scenes by heart.
        blur = rng.standard_normal((_BATCH, SCENE_FEATURES), np.float32) * np.float32(
            _FEATURE_NOISE
        )
        values[0][:, -SCENE_FEATURES:] += np.repeat(blur, sizes, axis=0)
        for layer in layers:
            out = values[-1] @ layer[:-1] + layer[-1]
            values.append(out if layer is layers[-1] else np.maximum(out, 0))
        signs, targets = samples.signs[items], samples.targets[batch]
        logits = samples.offsets[batch] + np.add.reduceat(values.pop()[:, 0] * signs, firsts)
        weights = np.sqrt(samples.weights[batch])
        weights /= weights.sum()
        loss = weights @ (np.logaddexp(0, logits) - targets * logits)
        running += (loss - running) / min(step, 500)
        probability = 0.5 + 0.5 * np.tanh(logits / 2)
        right = 1 - np.abs(probability - targets)
        error = (
            weights * (probability - targets) * (right + _LABEL_NOISE / 10) / (right + _LABEL_NOISE)
        )
        upstream = (np.repeat(error, sizes) * signs)[:, None].astype(np.float32)
        rate = top_rate * min(step / 200, 1 - step / (steps + 1))
        for layer, moment, value in zip(layers[::-1], moments[::-1], values[::-1], strict=True):
            gradient = np.vstack([value.T @ upstream, upstream.sum(axis=0)])
            if layer is not layers[0]:
                upstream = (upstream @ layer[:-1].T) * (value > 0)
            moment[0] += 0.1 * (gradient - moment[0])
            moment[1] += 0.005 * (gradient**2 - moment[1])
            scale = np.sqrt(moment[1] / (1 - 0.995**step)) + 1e-9
            layer -= rate * (moment[0] / scale + decay * layer)
    print(f"  {len(samples.sizes):,} samples, loss {running:.4f}", flush=True)
    layers[0][:-1] /= deviation[:, None]
    layers[0][-1] -= mean @ layers[0][:-1]
    return MLP((layers[0], layers[1], layers[2]))
