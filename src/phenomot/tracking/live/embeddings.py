"""Re-identification (re-ID) memory: a prototype, or a gallery, of each track's embeddings."""

import numpy as np

from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.errors import InputError
from phenomot.matching.jit import kernel
from phenomot.tracking.live.slots import grown


class EmbeddingBank:
    """Keeps one prototype per track: the mean of its embeddings, or their moving average.

    Args:
        rate: The weight of a new embedding in the moving average. None for the plain mean.
    """

    def __init__(self, rate: float | None = None) -> None:
        self._rate = rate
        self._bank: Floats32 = np.zeros((0, 0), np.float32)
        self._counts: Ints = np.zeros(0, np.int64)
        self._units: Floats32 = np.zeros((0, 0), np.float32)
        self._known = np.zeros(0, np.bool_)

    def observe(self, embeddings: Floats32) -> None:
        """Take in the (N, D) embeddings of a frame."""
        if not self._bank.shape[1]:
            shape = len(self._bank), *self._entry(embeddings.shape[1])
            self._bank = np.zeros(shape, np.float32)
        if embeddings.shape[1] != self._bank.shape[1]:
            raise InputError(
                f"The embeddings have {embeddings.shape[1]} numbers, but earlier ones had "
                f"{self._bank.shape[1]}. Use one embedder for the whole sequence."
            )
        lengths = _lengths(embeddings)
        self._known = np.isfinite(lengths) & (lengths > 0)
        lengths[~self._known] = np.nan
        self._units = embeddings / lengths[:, None]

    def reset_slots(self, newborn: Ints, slots: int) -> None:
        """Make room for this many slots, and clear those that have gone to a new track."""
        self._bank, self._counts = grown(self._bank, slots), grown(self._counts, slots)
        self._counts[newborn] = 0

    def similarity(self, rows: Ints, cols: Ints) -> Floats:
        """Return the (E,) cosine similarity of tracks and detections; NaN where unknown."""
        return _cosines(self._bank @ self._units.T, _lengths(self._bank), self._counts, rows, cols)

    def update(self, slots: Ints, detections: Ints) -> None:
        """Add each detection's embedding to the track in its slot."""
        known = self._known[detections]
        self._add(slots[known], self._units[detections[known]])
        self._counts[slots[known]] += 1

    def _add(self, slots: Ints, units: Floats32) -> None:
        _blend(self._bank, self._counts, slots, units, -1.0 if self._rate is None else self._rate)

    def _entry(self, length: int) -> tuple[int, ...]:
        return (length,)


class EmbeddingGallery(EmbeddingBank):
    """Keeps each track's last `budget` embeddings; the one most like a detection counts."""

    def __init__(self, budget: int) -> None:
        super().__init__()
        self._budget = budget

    def similarity(self, rows: Ints, cols: Ints) -> Floats:
        return _most_similar(self._bank, self._counts, self._units, rows, cols)

    def _add(self, slots: Ints, units: Floats32) -> None:
        self._bank[slots, :, self._counts[slots] % self._budget] = units

    def _entry(self, length: int) -> tuple[int, ...]:
        return length, self._budget


class SimilarityGuidedBank(EmbeddingBank):
    """CTVIS's memory: a new embedding counts as much as it is like the track's earlier ones."""

    def __init__(self) -> None:
        super().__init__()
        self._means: Floats32 | None = None

    def _add(self, slots: Ints, units: Floats32) -> None:
        means = np.zeros_like(self._bank) if self._means is None else self._means
        means = self._means = grown(means, len(self._bank))
        counts = self._counts[slots, None]
        likeness = np.sum(means[slots] * units, axis=1, keepdims=True).clip(0)
        self._bank[slots] += np.where(counts, likeness, 1) * (units - self._bank[slots])
        means[slots] += (units - means[slots]) / (counts + 1)


def _lengths(vectors: Floats32) -> Floats32:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)))


@kernel
def _blend(bank: Floats32, counts: Ints, slots: Ints, units: Floats32, rate: float) -> None:
    """Move each prototype towards its new embedding: by `rate`, or to the mean if that is -1."""
    for k in range(len(slots)):
        prototype, count = bank[slots[k]], counts[slots[k]]
        weight = np.float32(rate if count and rate >= 0 else 1 / (count + 1))
        for d in range(len(prototype)):
            prototype[d] += weight * (units[k, d] - prototype[d])


@kernel
def _cosines(products: Floats32, lengths: Floats32, counts: Ints, rows: Ints, cols: Ints) -> Floats:
    similarity = np.empty(len(rows), np.float64)
    for e in range(len(rows)):
        i = rows[e]
        similarity[e] = products[i, cols[e]] / lengths[i] if counts[i] else np.nan
    return similarity


@kernel
def _most_similar(bank: Floats32, counts: Ints, units: Floats32, rows: Ints, cols: Ints) -> Floats:
    """`bank` is (T, D, budget), so that the inner loop runs over a whole gallery at once."""
    similarity, products = np.empty(len(rows), np.float64), np.empty(bank.shape[2], np.float32)
    for e in range(len(rows)):
        gallery, count = bank[rows[e]], min(counts[rows[e]], bank.shape[2])
        for k in range(count):
            products[k] = 0
        for d in range(bank.shape[1]):
            part = units[cols[e], d]
            for k in range(count):
                products[k] += gallery[d, k] * part
        similarity[e] = products[0] if count else np.nan
        for k in range(count):
            similarity[e] = max(similarity[e], products[k])
    return similarity
