"""Appearance for a tracker that sees one frame at a time."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from phenomot.data.arrays import Bytes, Floats, Floats32
from phenomot.vision.appearance.crops import crops_of
from phenomot.vision.appearance.embedders import default_embedder, load_embedder


def embedding(model: str | Path | None = None) -> Callable[[Bytes, Floats], Floats32]:
    """Return a function from an RGB frame and its (N, 4) boxes, as x, y, width, height, to (N, D).

    With no later frames to learn from, the vectors are the embedder's own, each part weighted.
    """
    embedder = load_embedder(model) if model else default_embedder()

    def embed(pixels: Bytes, boxes: Floats) -> Floats32:
        # One box more than was asked for gives an empty frame its D too.
        padded = np.vstack([np.reshape(boxes, (-1, 4)), np.zeros(4)])
        return embedder.weighted(embedder(crops_of(pixels, padded, side=embedder.side))[:-1])

    return embed
