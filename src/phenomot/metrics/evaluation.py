"""Score one sequence, or several together."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from phenomot.data import Detections
from phenomot.errors import InputError
from phenomot.metrics import clear, hota, identity
from phenomot.metrics.alignment import aligned
from phenomot.metrics.graph import Graph
from phenomot.metrics.protocol import Geometry, Protocol, Rules
from phenomot.metrics.scores import Scores

Tables = Detections | Sequence[Detections]


def evaluate(
    truth: Tables,
    tracks: Tables,
    *,
    geometry: Geometry | None = None,
    distance: float | None = None,
    only_class: str | int | None = None,
    rules: Rules | None = None,
    threshold: float = 0.5,
) -> Scores:
    """Score tracks against the truth, with the same results as TrackEval.

    Args:
        truth: One sequence, or a list. A row whose score is 0 is marked to be ignored.
        tracks: The same sequences, in the same order. Rows without an identity do not count.
        geometry: What to compare. By default the finest shape that both sides have.
        distance: Compare points (or centres), with similarity 0.5 at this many pixels. By default
            half the median side of the true boxes, or 10 if the truth is points.
        only_class: Score this class alone. By default classes make no difference.
        rules: Follow that benchmark: score pedestrians, and excuse tracks on its distractors.
        threshold: The similarity at which CLEAR and IDF1 count a match.

    Returns:
        The scores. For lists they are pooled, and each sequence's own are under `sequences`.
    """
    truths, tracked = listed(truth, tracks)
    chosen = None if only_class is None else str(only_class)
    protocol = Protocol(geometry, distance, chosen, rules, threshold).settled(truths, tracked)
    counts = [
        _count(protocol.graph(*pair), threshold) for pair in zip(truths, tracked, strict=True)
    ]
    if isinstance(truth, Detections):
        return _scores(counts, protocol)
    each = {
        name: _scores([one], protocol)
        for name, one in zip(_names(truths, tracked), counts, strict=True)
    }
    return Scores(_scores(counts, protocol, pooled=True), sequences=each)


def listed(truth: Tables, tracks: Tables) -> tuple[list[Detections], list[Detections]]:
    """Return both sides as equally long lists of sequences, on the same frame numbers."""
    truths = [truth] if isinstance(truth, Detections) else list(truth)
    tracked = [tracks] if isinstance(tracks, Detections) else list(tracks)
    if not all(isinstance(table, Detections) for table in (*truths, *tracked)):
        raise InputError("Scoring takes tables, not paths or arrays. Use phenomot.read first.")
    if len(truths) != len(tracked) or not truths:
        raise InputError(
            f"There is truth for {len(truths)} sequence(s) and there are tracks for "
            f"{len(tracked)}. Give one of each for every sequence."
        )
    pairs = list(map(aligned, truths, tracked))
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def _count(graph: Graph, threshold: float) -> dict[str, Any]:
    return {
        "true_rows": len(graph.truth.ids),
        "track_rows": len(graph.tracks.ids),
        "true_count": len(graph.truth.lengths),
        "track_count": len(graph.tracks.lengths),
        **hota.count(graph),
        **clear.count(graph, threshold),
        **identity.count(graph, threshold),
    }


def _scores(
    counts: Sequence[Mapping[str, Any]], protocol: Protocol, pooled: bool = False
) -> Scores:
    total = {name: sum(one[name] for one in counts) for name in counts[0]}
    errors = [
        100 * abs(one["track_count"] - one["true_count"]) / one["true_count"]
        for one in counts
        if one["true_count"]
    ]
    values = hota.scores(total) | identity.scores(total) | clear.scores(total, pooled)
    curves = values.pop("per_threshold")
    return Scores(
        values,
        true_count=total["true_count"],
        track_count=total["track_count"],
        count_error=fmean(errors) if errors else None,
        per_threshold=curves,
        protocol=str(protocol),
    )


def _names(truths: Sequence[Detections], tracked: Sequence[Detections]) -> list[str]:
    """Name sequences after either side, as long as that tells them apart; else number them."""
    for side in (truths, tracked):
        names = [table.facts.name or "" for table in side]
        if all(names) and len(set(names)) == len(names):
            return names
    return [f"{t.facts.name or 'sequence'}-{i}" for i, t in enumerate(truths, 1)]
