"""Trains the weight predictor of `bioaware-adaptive` on labelled tracks, with a ranking loss."""

import math
from collections.abc import Sequence

import numpy as np

from phenomot.data import Detections
from phenomot.data.arrays import Floats, Floats32
from phenomot.data.row_groups import RowGroups
from phenomot.errors import InputError
from phenomot.matching import costs
from phenomot.tracking.live.presets.leaf import Biology
from phenomot.tracking.live.presets.weight_predictor import LARGEST_WEIGHT, SHAPES, Predictor

MARGIN = 0.1
_APPEARANCE = 0.5  # stands in for every appearance cost, so that the network cannot lean on it
_DRAWS, _BATCH = 20_000, 512
_RATE, _DECAY = 1e-3, 1e-5


def train_predictor(
    truths: Sequence[Detections], *, gaps: int = 5, epochs: int = 100, seed: int = 42
) -> Predictor:
    """Return a predictor under which a leaf's own next box costs less than another leaf's.

    Args:
        truths: Labelled sequences.
        gaps: Also pair each box with later ones of its track, as if up to this many frames had
            been missed, which teaches the life-cycle weight. The paper's training is `gaps=0`.
        epochs: Each draws as many triplets as there are, from 2,048 to 20,000.
        seed: Decides the negatives, the draws and the first weights.
    """
    rng = np.random.default_rng(seed)
    parts = [part for truth in truths for part in triplets(truth, gaps, rng)]
    if not parts:
        raise InputError("Training needs labelled boxes of two or more objects over some frames.")
    features, terms = (np.concatenate(side, axis=1) for side in zip(*parts, strict=True))
    predictor = Predictor(_first_weights(rng))
    means = {name: np.zeros_like(values) for name, values in predictor.arrays.items()}
    squares = {name: np.zeros_like(values) for name, values in predictor.arrays.items()}
    batches = min(max(features.shape[1], 4 * _BATCH), _DRAWS) // _BATCH
    for step in range(1, epochs * batches + 1):
        drawn = rng.integers(features.shape[1], size=_BATCH)
        _, gradients = ranking_loss(predictor, features[:, drawn], terms[:, drawn])
        length = math.sqrt(sum(float(np.square(gradient).sum()) for gradient in gradients.values()))
        rate = _RATE * (1 + math.cos(math.pi * ((step - 1) // batches) / epochs)) / 2
        for name, values in predictor.arrays.items():  # Adam
            gradient = gradients[name] / max(length, 1.0) + _DECAY * values
            means[name] += 0.1 * (gradient - means[name])
            squares[name] += 0.001 * (gradient * gradient - squares[name])
            scale = np.sqrt(squares[name] / (1 - 0.999**step)) + 1e-8
            values -= rate / (1 - 0.9**step) * means[name] / scale
    return predictor


def triplets(truth: Detections, gaps: int, rng: np.random.Generator) -> list[tuple[Floats, Floats]]:
    """Return (2, E, 5) features and (2, E, 4) costs for each pair of frames that has any.

    The first layer pairs a box with its own later one, and the second with another of that frame.
    """
    truth = truth.filter(truth.usable).tracked()
    if truth.geometry == "points" or not len(truth):
        return []
    cue, boxes, ids = Biology(()), truth.boxes, truth.tracks
    width = truth.facts.size[0] if truth.facts.size else (boxes[:, 0] + boxes[:, 2]).max()
    count = len(truth.clock)
    by_frame = RowGroups(truth.clock.index(truth.frames), count)
    samples = []
    for t in range(count):
        later = by_frame[t]
        for missed in range(min(gaps + 1, t) if len(later) > 1 else 0):
            earlier = by_frame[t - missed - 1]
            _, anchors, own = np.intersect1d(ids[earlier], ids[later], return_indices=True)
            # Long gaps are as rare in training as they are in use.
            kept = rng.random(len(own)) < 0.5**missed
            anchors, own = anchors[kept], own[kept]
            other = (own + rng.integers(1, len(later), len(own))) % len(later)
            ages = np.full(len(earlier), min(missed / cue.age_scale, 1.0))
            pairs = (boxes[earlier], ages, boxes, np.tile(anchors, 2), later[np.append(own, other)])
            if len(own):
                alike = np.full(2 * len(own), 1 - _APPEARANCE)
                terms = costs.leaf_costs(*pairs, alike, cue.reach * width, cue.shrinkage)
                features = costs.leaf_features(*pairs, float(width), (t + 1) / count)
                samples.append((features.reshape(2, -1, 5), terms.reshape(2, -1, 4)))
    return samples


def ranking_loss(
    predictor: Predictor, features: Floats, terms: Floats
) -> tuple[float, dict[str, Floats32]]:
    """Return the mean of max(0, own cost - other cost + margin), and its slope by each array."""
    arrays = predictor.arrays
    weights, hidden, traces = predictor.forward(features.reshape(-1, 5))
    own, other = (weights.reshape(terms.shape) * terms).sum(axis=2)
    excess = np.maximum(own - other + MARGIN, 0.0)
    signs = np.outer([1, -1], (excess > 0) / len(excess))
    back = (terms * signs[..., None]).reshape(weights.shape).astype(np.float32)
    back *= weights * (1 - weights / LARGEST_WEIGHT)
    gradients = {"weights3": hidden.T @ back, "bias3": back.sum(axis=0)}
    for layer, (given, normal, scale) in zip("21", reversed(traces), strict=True):
        back = (back @ arrays[f"weights{int(layer) + 1}"].T) * (hidden > 0)
        gradients[f"gain{layer}"] = np.einsum("ek,ek->k", back, normal)
        gradients[f"shift{layer}"] = back.sum(axis=0)
        back *= arrays[f"gain{layer}"]
        along = (back * normal).mean(axis=1, keepdims=True)
        back = (back - back.mean(axis=1, keepdims=True) - normal * along) * scale
        gradients[f"weights{layer}"], gradients[f"bias{layer}"] = given.T @ back, back.sum(axis=0)
        hidden = given
    return float(excess.mean()), gradients


def _first_weights(rng: np.random.Generator) -> dict[str, Floats32]:
    arrays = {}
    for name, shape in SHAPES.items():
        bound = 1 / math.sqrt(SHAPES[f"weights{name[-1]}"][0])
        linear = name.startswith(("weights", "bias"))
        values = rng.uniform(-bound, bound, shape) if linear else np.full(shape, "gain" in name)
        arrays[name] = values.astype(np.float32)
    return arrays
