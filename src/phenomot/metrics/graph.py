"""One sequence as every score sees it: true and tracked objects, joined where they are similar."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phenomot.data import Detections
from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.metrics.counting_sort import renumbered
from phenomot.metrics.similarity import Similar

#: A similarity this far below a threshold still passes it, as in trackeval.
ROUNDING = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Side:
    """The truth or the tracks, with rows sorted by frame.

    Attributes:
        ids: (N,) identities, renumbered from 0.
        lengths: (I,) the number of rows of each identity.
        spans: (S, 2) the first row, and the one past the last, of each step.
    """

    ids: Ints
    lengths: Ints
    spans: Ints

    @classmethod
    def of(cls, table: Detections, frames: Ints) -> Self:
        """Describe a table whose steps are `frames`."""
        ids = renumbered(table.tracks)[1]
        ends = [table.frames.searchsorted(frames), table.frames.searchsorted(frames, "right")]
        return cls(ids, np.bincount(ids), np.column_stack(ends))


@dataclass(frozen=True)
class Graph:
    """Edges between truth rows and track rows. A step is a frame in which both sides have rows.

    Attributes:
        rows: (E,) each edge's truth row, ascending.
        cols: (E,) each edge's track row.
        similarity: (E,) above 0, and at most 1.
        starts: (S + 1,) the first edge of each step, then E.
        pairs: (E,) each edge's pair of identities.
        pair_truth: (P,) each pair's true identity.
        pair_track: (P,) each pair's tracked identity.
    """

    truth: Side
    tracks: Side
    rows: Ints
    cols: Ints
    similarity: Floats
    starts: Ints
    pairs: Ints
    pair_truth: Ints
    pair_track: Ints

    @classmethod
    def of(cls, truth: Detections, tracks: Detections, similar: Similar) -> Self:
        """Join two tables that are sorted by frame."""
        frames = np.intersect1d(truth.rows["frame"].unique(), tracks.rows["frame"].unique())
        true, tracked = Side.of(truth, frames), Side.of(tracks, frames)
        rows, cols, similarity = similar
        starts = np.append(rows.searchsorted(true.spans[:, 0]), len(rows))
        width = max(len(tracked.lengths), 1)
        keys, pairs = renumbered(true.ids[rows] * width + tracked.ids[cols])
        return cls(true, tracked, rows, cols, similarity, starts, pairs, *np.divmod(keys, width))

    def steps(self, edges: Ints) -> Ints:
        """Return the step of each of `edges`."""
        return self.starts.searchsorted(edges, "right") - 1

    def passes(self, threshold: float) -> Bools:
        """Return, for each edge, whether it is similar enough to be a match."""
        return self.similarity >= threshold - ROUNDING
