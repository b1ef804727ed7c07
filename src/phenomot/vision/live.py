"""Appearance for a tracker that sees one frame at a time."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from phenomot.data.arrays import Bytes, Floats, Floats32
from phenomot.vision.crops import crops_of
from phenomot.vision.embedders import default_embedder, load_embedder


def embedding(model: str | Path | None = None) -> Callable[[Bytes, Floats], Floats32]:
    """Return a function from an RGB frame and its (N, 4) boxes, as x, y, width, height, to (N, D).

    With no later frames to learn from, the vectors are the embedder's own, each part weighted.
    """
    embedder = load_embedder(model) if model else default_embedder()
    ends = np.cumsum([length for length, _ in embedder.parts])[:-1].astype(np.int64)
    weights = [weight for _, weight in embedder.parts] or [1.0]

    def embed(pixels: Bytes, boxes: Floats) -> Floats32:
        # One box more than was asked for gives an empty frame its D too.
        padded = np.vstack([np.reshape(boxes, (-1, 4)), np.zeros(4)])
        parts = np.split(embedder(crops_of(pixels, padded, side=embedder.side))[:-1], ends, axis=1)
        scaled = [
            part * (weight / np.maximum(np.linalg.norm(part, axis=1, keepdims=True), 1e-9))
            for part, weight in zip(parts, weights, strict=True)
        ]
        return np.asarray(np.hstack(scaled) / np.linalg.norm(weights), np.float32)

    return embed
