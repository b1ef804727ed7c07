"""IDF1 (Ristani et al., 2016): each true object is given one track for the whole sequence."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from phenomot.matching.assignment import assign
from phenomot.metrics.graph import Graph


def count(graph: Graph, threshold: float) -> dict[str, Any]:
    """Return the number of rows that the best pairing of identities explains."""
    # trackeval allows for no rounding at this threshold, unlike at its others.
    close = graph.pairs[graph.similarity >= threshold]
    together = np.bincount(close, minlength=len(graph.pair_truth)).astype(np.float64)
    sizes = len(graph.truth.lengths), len(graph.tracks.lengths)
    chosen = assign(graph.pair_truth, graph.pair_track, together, *sizes)
    return {"IDTP": int(together[chosen[chosen >= 0]].sum())}


def scores(counts: Mapping[str, Any]) -> dict[str, Any]:
    """Return IDF1, its precision and recall in percent, and the counts behind them."""
    hits, true, tracked = counts["IDTP"], counts["true_rows"], counts["track_rows"]
    return {
        "IDF1": 200 * hits / max(true + tracked, 1),
        "IDP": 100 * hits / max(tracked, 1),
        "IDR": 100 * hits / max(true, 1),
        "IDTP": hits,
        "IDFN": true - hits,
        "IDFP": tracked - hits,
    }
