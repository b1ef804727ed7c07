"""What the loop knows while it works on a frame. Its parts read and write this."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.matching.jit import Records
from phenomot.tracking.live.embeddings import EmbeddingBank

#: In `LoopState.owner`: a detection without a track, and one that takes no part.
FREE, EXCLUDED = -1, -2


@dataclass(slots=True)
class Frame:
    """The N detections of one frame.

    Attributes:
        boxes: (N, 4) left, top, width, height in pixels.
        scores: (N,) finite.
        ticks: Time since the frame before, in usual steps between frames.
        embeddings: (N, D); NaN in rows without one.
        camera: (K, 2, 3) estimates of the affine map from the frame before; NaN for none.
        data: Anything else about the detections, each (N, ...). Tracks carry their last values.
    """

    boxes: Floats
    scores: Floats
    ticks: float = 1.0
    embeddings: Floats32 | None = None
    camera: Floats | None = None
    data: dict[str, NDArray[Any]] = field(default_factory=dict)


@dataclass(slots=True)
class LoopState:
    """The T slots for tracks, and the frame at hand.

    Attributes:
        tracks: (T,) TRACK records.
        last: (T, 4) the box in which each was last seen.
        predicted: (T, 4) where it is expected now.
        trail: (T, L, 5) its latest detections; that of hit `h`, from 0, is at `h % L`.
        data: The `Frame.data` of its last detection.
        bank: Its appearance embeddings, if the method asks.
        owner: (N,) the slot of each detection, FREE or EXCLUDED.
        number: Of this frame, from 1.
        size: (width, height) of the frames, if known.
        extent: (4,) left, top, right, bottom of all boxes so far.
        length: The number of frames in the sequence, if known.
    """

    tracks: Records
    last: Floats
    predicted: Floats
    trail: Floats
    data: dict[str, NDArray[Any]]
    bank: EmbeddingBank | None
    frame: Frame
    owner: Ints
    extent: Floats
    number: int = 0
    size: tuple[int, int] | None = None
    length: int | None = None

    @property
    def width(self) -> float:
        """Of the frames. If that is unknown: how far boxes have reached, and at least ten boxes."""
        if self.size:
            return float(self.size[0])
        widths = self.frame.boxes[self.owner != EXCLUDED, 2]
        least = 10 * widths.min() if len(widths) else 0.0
        return float(max(self.extent[2] - min(self.extent[0], 0.0), least))

    def similarity(self, rows: Ints, cols: Ints) -> Floats:
        """Return the (E,) cosine similarity of pairs; NaN where a side has no embedding."""
        if self.bank is None or self.frame.embeddings is None:
            return np.full(len(rows), np.nan)
        return self.bank.similarity(rows, cols)
