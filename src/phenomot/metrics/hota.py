"""HOTA: higher order tracking accuracy (Luiten et al., 2021)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from phenomot.data.arrays import Floats
from phenomot.metrics.counting_sort import renumbered
from phenomot.metrics.graph import ROUNDING, Graph
from phenomot.metrics.matches import best_matches

THRESHOLDS = np.arange(0.05, 0.99, 0.05)


def count(graph: Graph) -> dict[str, Any]:
    """Return sums over the matches at each threshold. They add up across sequences."""
    edges = best_matches(graph, _alignment(graph)[graph.pairs] * graph.similarity)
    similarity = graph.similarity[edges]
    passed = (THRESHOLDS - ROUNDING).searchsorted(similarity, "right")  # 0 to 19 thresholds
    levels = len(THRESHOLDS) + 1
    used, pairs = renumbered(graph.pairs[edges])
    by_level = np.bincount(pairs * levels + passed, minlength=len(used) * levels)
    hits = _from_above(by_level.reshape(-1, levels))  # (pairs, thresholds)
    true = graph.truth.lengths[graph.pair_truth[used], None]
    tracked = graph.tracks.lengths[graph.pair_track[used], None]
    return {
        "hits": hits.sum(axis=0),
        "located": _from_above(np.bincount(passed, similarity, levels)),
        "associated": (hits * hits / (true + tracked - hits)).sum(axis=0),
        "recalled": (hits * hits / true).sum(axis=0),
        "precise": (hits * hits / tracked).sum(axis=0),
    }


def scores(counts: Mapping[str, Any]) -> dict[str, Any]:
    """Return HOTA and its parts in percent: their means, and `per_threshold`."""
    hits, true, tracked = counts["hits"], counts["true_rows"], counts["track_rows"]
    some = np.maximum(hits, 1)
    detection = hits / np.maximum(true + tracked - hits, 1)
    association = counts["associated"] / some
    curves = {
        "HOTA": np.sqrt(detection * association),
        "DetA": detection,
        "AssA": association,
        "LocA": np.where(hits > 0, counts["located"] / some, 1.0),
        "DetRe": hits / max(true, 1),
        "DetPr": hits / max(tracked, 1),
        "AssRe": counts["recalled"] / some,
        "AssPr": counts["precise"] / some,
    }
    listed = {name: tuple((100 * curve).tolist()) for name, curve in curves.items()}
    means = {name: 100 * float(curve.mean()) for name, curve in curves.items()}
    return means | {"per_threshold": {"threshold": tuple(THRESHOLDS.round(2).tolist()), **listed}}


def _alignment(graph: Graph) -> Floats:
    """Return how well the two identities of each pair agree over the sequence, before matching."""
    similarity = graph.similarity
    of_row, of_col = np.bincount(graph.rows, similarity), np.bincount(graph.cols, similarity)
    share = similarity / (of_col[graph.cols] + of_row[graph.rows] - similarity)
    together = np.bincount(graph.pairs, share)
    lengths = graph.truth.lengths[graph.pair_truth] + graph.tracks.lengths[graph.pair_track]
    return np.asarray(together / (lengths - together), np.float64)


def _from_above(by_level: Any) -> Any:
    """Turn sums by the number of thresholds passed (last axis) into sums at each threshold."""
    return by_level[..., :0:-1].cumsum(axis=-1)[..., ::-1]
