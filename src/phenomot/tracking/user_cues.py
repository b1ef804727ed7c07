"""A user's own cue: any function that returns a matrix of costs for tracks and detections."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenomot.data import Detections
from phenomot.data.arrays import Floats, Ints
from phenomot.data.table import MASK
from phenomot.errors import InputError


@dataclass(frozen=True)
class Objects:
    """The K tracks, or the K detections, that a cue compares.

    Attributes:
        boxes: (K, 4) left, top, right, bottom in pixels. For tracks, where a live tracker
            expects them, or where the offline one last saw them.
        ids: (K,) identities; -1 for detections, and for tracks that are not confirmed.
        missed: (K,) frames in a row in which a track was not seen; 0 for detections.
        data: What came with the detections, each (K, ...). A track has that of its last one.
    """

    boxes: Floats
    ids: Ints
    missed: Ints
    data: Mapping[str, NDArray[Any]]

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def centres(self) -> Floats:
        """(K, 2) x, y in pixels."""
        return (self.boxes[:, :2] + self.boxes[:, 2:]) / 2


UserCue = Callable[[Objects, Objects], ArrayLike]


def total_cost(cues: Sequence[UserCue], tracks: Objects, detections: Objects) -> Floats:
    """Return the (T, N) sum of the cues' costs. NaN adds nothing."""
    total = np.zeros((len(tracks), len(detections)))
    for cue in cues:
        costs = np.asarray(cue(tracks, detections), np.float64)
        if costs.shape != total.shape:
            raise InputError(
                f"The cue {getattr(cue, '__name__', cue)} returned shape {costs.shape}. Return "
                f"one cost per track and detection: {total.shape}."
            )
        total += np.where(np.isnan(costs), 0.0, costs)
    return total


def cue_data(detections: Detections) -> dict[str, NDArray[Any]]:
    """Return what cues are told of a table's rows: own columns, classes, embeddings and masks."""
    names = ["class", *detections.own_columns, *([MASK] if detections.geometry == "masks" else [])]
    data = {name: detections.rows[name].to_numpy() for name in names}
    embeddings = detections.embeddings
    if embeddings is not None and not np.isnan(embeddings[:, 0]).all():
        data["embedding"] = embeddings
    return data


def corners(boxes: Floats) -> Floats:
    """Return (K, 4) left, top, right, bottom for left, top, width, height."""
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
