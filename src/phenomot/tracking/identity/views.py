"""What the rows show of their individuals, as feature vectors, each weighted by how usual it is."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from phenomot.data import Detections
from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.data.table import EMBEDDING, PORTRAIT

_SAMPLE = 8000  # views from which a covariance is estimated
_MOST_DIMENSIONS = 128  # of an embedding; a longer one is cut to its principal components
_MOST_CLASSES = 32
_MOST_VIEWS = 300_000
_CHUNK = 8192  # views that are held in double precision at once


@dataclass(frozen=True, eq=False)
class Views:
    """The V sightings whose appearance is known.

    Attributes:
        sightings: (V,) positions in their paths, rising.
        vectors: (V, D) with mean 0 and about unit spread.
        weights: (V,) from 1 down to 0 for a portrait unlike any whole animal's, as of one half
            covered.
    """

    sightings: Ints
    vectors: Floats32
    weights: Floats

    @classmethod
    def of(cls, tracks: Detections, rows: Ints) -> Self | None:
        """Return the views among some rows: portraits, embeddings and classes. None if too few."""
        table = tracks.rows
        if PORTRAIT in table:
            known = table[PORTRAIT].is_not_null()
        else:
            known = table[EMBEDDING].arr.first().is_finite().fill_null(False)
        sightings = np.flatnonzero(known.to_numpy()[rows])
        sightings = sightings[:: 1 + len(sightings) // _MOST_VIEWS]
        if len(sightings) < 2:
            return None
        seen = table.select(pl.col(f"^({PORTRAIT}|{EMBEDDING}|class)$").gather(rows[sightings]))
        parts = [_head_first(seen[PORTRAIT])] if PORTRAIT in seen else []
        parts += [_shortened(seen[EMBEDDING].to_numpy())] if EMBEDDING in seen else []
        if 1 < seen["class"].n_unique() <= _MOST_CLASSES:
            parts.append(seen["class"].to_dummies().to_numpy())
        vectors = np.hstack(parts, dtype=np.float32)
        sample = _sample(vectors)
        spread = sample.std(axis=0)
        vectors -= sample.mean(axis=0)
        vectors /= np.where(spread > 0, spread, np.inf)
        weights = np.ones(len(vectors))
        if PORTRAIT in seen:
            weights = _usualness(vectors[:, : parts[0].shape[1]])
        vectors -= np.average(_sample(vectors), axis=0, weights=_sample(weights))
        return cls(sightings, vectors, weights)

    def __len__(self) -> int:
        return len(self.sightings)

    def means(self, groups: Ints, count: int) -> tuple[Floats, Floats]:
        """Return the (count, D) mean and the (count,) weight of (V,) groups; -1 is no group."""
        sums = np.zeros((count + 1, self.vectors.shape[1]))
        for start in range(0, len(self), _CHUNK):
            part = np.s_[start : start + _CHUNK]
            members = groups[part] + 1, np.arange(len(groups[part]))
            shares = sparse.csr_array((self.weights[part], members), (count + 1, len(members[1])))
            sums += shares @ self.vectors[part]
        totals = np.bincount(groups + 1, self.weights, count + 1).astype(np.float64)
        sums /= np.maximum(totals[:, None], 1e-9)
        return sums[1:], totals[1:]


def _sample(vectors: np.ndarray) -> Floats:
    return vectors[:: 1 + len(vectors) // _SAMPLE].astype(np.float64)


def _head_first(portraits: pl.Series) -> np.ndarray:
    """Return (V, D) portraits, turned so that their two halves differ in the same way."""
    halves = np.frombuffer(bytearray().join(portraits), np.uint8).reshape(len(portraits), 2, -1)
    differences = halves[:, 0].astype(np.int16) - halves[:, 1]
    sample = _sample(differences)
    sample /= np.linalg.norm(sample, axis=1, keepdims=True) + 1
    head = np.linalg.eigh(sample.T @ sample)[1][:, -1].astype(np.float32)
    backwards = differences @ head < 0
    halves[backwards] = halves[backwards, ::-1]
    return halves.reshape(len(halves), -1)


def _shortened(embeddings: Floats32) -> Floats32:
    embeddings = np.nan_to_num(embeddings, posinf=0, neginf=0)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True) + 1e-9
    if embeddings.shape[1] <= _MOST_DIMENSIONS:
        return embeddings
    axes = np.linalg.eigh(np.cov(_sample(embeddings).T))[1][:, -_MOST_DIMENSIONS:]
    return np.asarray(embeddings @ axes.astype(np.float32))


def _usualness(vectors: Floats32) -> Floats:
    """Return (V,) weights that fall with the robust Mahalanobis distance from all views."""
    sample = _sample(vectors)
    weights = np.ones(len(sample))
    for _ in range(4):
        centre = weights @ sample / weights.sum()
        scatter = ((sample - centre).T * weights) @ (sample - centre) / weights.sum()
        whiten = np.linalg.inv(np.linalg.cholesky(scatter + 0.003 * np.eye(len(scatter)))).T

        def distances(some: np.ndarray, centre: Floats = centre, whiten: Floats = whiten) -> Floats:
            return np.asarray((((some - centre) @ whiten) ** 2).sum(axis=1) + 1e-9)

        usual = np.quantile(own := distances(sample), 0.6)
        weights = np.minimum(usual / own, 1) ** 2
    chunks = np.array_split(vectors, 1 + len(vectors) // _CHUNK)
    return np.asarray(np.minimum(usual / np.concatenate(list(map(distances, chunks))), 1) ** 2)
