"""CLEAR scores (Bernardin and Stiefelhagen, 2008), as MOTChallenge counts them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from phenomot.metrics.counting_sort import stable_order
from phenomot.metrics.graph import Graph
from phenomot.metrics.matches import LOYALTY, best_matches


def count(graph: Graph, threshold: float) -> dict[str, Any]:
    """Return counts that add up across sequences."""
    edges = best_matches(graph, graph.similarity * graph.passes(threshold), LOYALTY)
    true = graph.truth.ids[graph.rows[edges]]
    by_object = stable_order(true)  # each true object's matches, in time
    same_object = np.diff(true[by_object]) == 0
    switched = np.diff(graph.pairs[edges][by_object]) != 0
    broken = np.diff(graph.steps(edges)[by_object]) > 1
    covered = np.bincount(true, minlength=len(graph.truth.lengths)) / graph.truth.lengths
    return {
        "TP": len(edges),
        "IDSW": int(np.sum(same_object & switched)),
        "Frag": int(np.sum(same_object & broken)),
        "MT": int(np.sum(covered > 0.8)),
        "PT": int(np.sum((covered >= 0.2) & (covered <= 0.8))),
        "ML": int(np.sum(covered < 0.2)),
        "similarity": float(graph.similarity[edges].sum()),
    }


def scores(counts: Mapping[str, Any], pooled: bool) -> dict[str, Any]:
    """Return MOTA and MOTP in percent, and the counts behind them."""
    hits, true = counts["TP"], counts["true_rows"]
    false = counts["track_rows"] - hits
    # Without any truth trackeval gives one sequence 0, but a pool its false rows.
    accuracy = (hits - false - counts["IDSW"]) / max(true, 1) if true or pooled else 0.0
    return {
        "MOTA": 100 * accuracy,
        "MOTP": 100 * counts["similarity"] / max(hits, 1),
        **{name: counts[name] for name in ("IDSW", "Frag", "MT", "PT", "ML", "TP")},
        "FN": true - hits,
        "FP": false,
    }
