"""Fits re-ID embeddings to one sequence, without labels: PCA, then LDA on sure tracklets."""

from collections.abc import Callable

import numpy as np
import polars as pl

from phenomot.data import Detections
from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.data.table import CONFIDENCE, EMBEDDING

DIMENSIONS = 48
_MIN_CONFIDENCE = 0.95  # the confidence of a link from which to learn
_FEWEST_LINKS = 100
_MOST_PAIRS = 20_000
_GAPS = (1, 2, 4, 8, 16)  # rows apart along a track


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


def adapt(detections: Detections, tracks: Detections) -> Detections | None:
    """Return `detections` with embeddings that tell their individuals apart, or None.

    `tracks` is a first result for them, and needs enough sure links. Directions in which one
    individual changes, such as light and posture, are shrunk; those in which the objects of one
    frame differ are kept.
    """
    vectors = detections.embeddings
    if vectors is None or EMBEDDING not in tracks.rows.columns:
        return None
    rows = tracks.tracked().rows.filter(pl.col(EMBEDDING).arr.first().is_finite())
    rows = rows.sort("track", "frame")
    uncertain = (
        pl.col(CONFIDENCE).fill_null(1.0) < _MIN_CONFIDENCE if CONFIDENCE in rows else pl.lit(False)
    )
    tracklets = rows.select(((pl.col("track").diff() != 0) | uncertain).fill_null(True).cum_sum())
    tracklet, embeddings = tracklets.to_series().to_numpy(), rows[EMBEDDING].to_numpy()
    if np.count_nonzero(tracklet[1:] == tracklet[:-1]) < _FEWEST_LINKS:
        return None
    order = np.argsort(rows["frame"].to_numpy(), kind="stable")
    within = _scatter(embeddings, np.arange(len(rows)), tracklet, _GAPS)
    between = _scatter(embeddings, order, rows["frame"].to_numpy()[order], (1, 2, 3))
    if not (np.trace(within) > 0 and np.trace(between) > 0):
        return None
    # With few links the estimate is noisy, and is pulled towards no change.
    ridge = 0.02 + 4 * len(within) / len(rows)
    within += np.eye(len(within)) * ridge * np.trace(within) / len(within)
    sizes, axes = np.linalg.eigh(within)
    whiten = axes / np.sqrt(sizes)
    ratios, turn = np.linalg.eigh(whiten.T @ between @ whiten)
    adapted = _unit(vectors @ (whiten @ turn * (ratios / (1 + ratios))).astype(np.float32))
    return detections.with_rows(detections.rows.with_columns(pl.Series(EMBEDDING, adapted)))


def _scatter(vectors: Floats32, order: Ints, groups: Ints, gaps: tuple[int, ...]) -> Floats:
    """Return (D, D) the covariance of differences within groups, `gaps` apart in `order`."""
    starts = [np.flatnonzero(groups[gap:] == groups[:-gap]) for gap in gaps]
    first = np.concatenate(starts)
    second = np.concatenate([start + gap for start, gap in zip(starts, gaps, strict=True)])
    some = np.s_[:: 1 + len(first) // _MOST_PAIRS]
    differences = (vectors[order[first[some]]] - vectors[order[second[some]]]).astype(np.float64)
    return np.asarray(differences.T @ differences / max(len(differences), 1))


def _unit(vectors: Floats | Floats32) -> Floats32:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-9), np.float32)
