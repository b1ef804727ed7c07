"""Shortens an embedder's vectors for one sequence, by principal component analysis (PCA)."""

from collections.abc import Callable

import numpy as np

from phenomot.data.arrays import Floats, Floats32

DIMENSIONS = 48


def fit_pca(
    sample: Floats32, parts: tuple[tuple[int, float], ...]
) -> Callable[[Floats32], Floats32]:
    """Return a map from an embedder's vectors to short ones of length 1.

    It takes away what all objects of the (M, D) sample share, and gives each of the embedder's
    `parts` its weight.
    """
    middle, scale = sample.mean(0, dtype=np.float64), np.ones(sample.shape[1])
    spread, start = sample.std(0, dtype=np.float64), 0
    for length, weight in parts:
        own = spread[start : start + length]
        scale[start : start + length] = weight / np.sqrt(length) / (own + 0.1 * own.mean() + 1e-6)
        start += length
    axes = np.linalg.svd((sample - middle) * scale, full_matrices=False)[2][:DIMENSIONS]
    matrix = np.zeros((sample.shape[1], DIMENSIONS))
    matrix[:, : len(axes)] = (axes * scale).T
    return lambda vectors: _unit((vectors - middle) @ matrix)


def _unit(vectors: Floats | Floats32) -> Floats32:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-9), np.float32)
