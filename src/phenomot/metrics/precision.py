"""Average precision: of objects in images as in COCO, and of whole tracks as in YouTube-VIS."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import polars as pl

from phenomot.data import Detections, masks
from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.data.table import MASK
from phenomot.errors import InputError
from phenomot.matching.jit import kernel
from phenomot.metrics.evaluation import Tables, listed
from phenomot.metrics.protocol import IGNORED, Protocol, is_masked

Shape = Literal["boxes", "masks"]
Precisions = dict[str, float | None]

_THRESHOLDS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)
#: Sides, in pixels, of the squares that part small from medium objects, and medium from large.
COCO_SIZES = (32.0, 96.0)


@dataclass(frozen=True)
class _Contest:
    """The true and the predicted things of one sequence: rows, or whole tracks.

    Attributes:
        true_areas: (G,) square pixels.
        areas: (P,) of the predictions.
        scores: (P,).
        rows: (E,) the true thing of each pair that overlaps.
        cols: (E,) its prediction.
        overlaps: (E,) their intersection over union.
    """

    true_areas: Floats
    areas: Floats
    scores: Floats
    rows: Ints
    cols: Ints
    overlaps: Floats


def image_ap(
    truth: Tables,
    found: Tables,
    *,
    geometry: Shape | None = None,
    by_class: bool = False,
    sizes: tuple[float, float] = COCO_SIZES,
) -> Precisions:
    """Score detections frame by frame, as COCO does but with no limit on their number.

    Args:
        truth: One sequence, or a list. Identities are not needed on either side.
        found: The same sequences. A row without a score counts as sure.
        geometry: What to compare. By default masks, if all rows on both sides have them.
        by_class: Average over the true classes. By default classes make no difference.
        sizes: Objects up to the first side squared are small, and beyond the second large.

    Returns:
        AP, AP50, AP75, APs, APm and APl from 0 to 100; None where there is no true object.
    """
    return _averaged(_of_rows, truth, found, geometry, by_class, sizes)


def video_ap(
    truth: Tables,
    tracks: Tables,
    *,
    geometry: Shape | None = None,
    by_class: bool = False,
    sizes: tuple[float, float] = COCO_SIZES,
) -> Precisions:
    """As `image_ap`, for whole tracks: areas are summed over time, and scores averaged."""
    return _averaged(_of_tracks, truth, tracks, geometry, by_class, sizes)


def _averaged(
    contest: Callable[[Protocol, Detections, Detections], _Contest],
    truth: Tables,
    found: Tables,
    geometry: Shape | None,
    by_class: bool,
    sizes: tuple[float, float],
) -> Precisions:
    truths, founds = listed(truth, found)
    protocol = Protocol(_shape([*truths, *founds], geometry), None, None, None, 0.5)
    groups = [pl.col("frame").is_not_null()]
    if by_class:
        names = {name for table in truths for name in table.rows["class"].unique()}
        groups = [pl.col("class").eq_missing(name) for name in names]
    pairs = list(zip(truths, founds, strict=True))
    contests = [[contest(protocol, t.filter(g), f.filter(g)) for t, f in pairs] for g in groups]
    small, large = sizes[0] ** 2, sizes[1] ** 2
    ranges = {"AP": (0, np.inf), "APs": (0, small), "APm": (small, large), "APl": (large, np.inf)}
    curves = {
        name: [curve for group in contests if (curve := _precisions(group, *span)) is not None]
        for name, span in ranges.items()
    }
    every = curves["AP"]
    parts = {"AP": every, "AP50": [c[:1] for c in every], "AP75": [c[5:6] for c in every]} | curves
    return {name: 100 * float(np.mean(part)) if part else None for name, part in parts.items()}


def _shape(tables: Sequence[Detections], asked: Shape | None) -> Shape:
    if asked not in (None, *get_args(Shape)):
        raise InputError(f"Average precision compares boxes or masks, not {asked!r}.")
    tables = [table for table in tables if len(table)]
    present = {table.geometry for table in tables}
    if "points" in present or (asked == "masks" and "boxes" in present):
        lesser = "points" if "points" in present else "boxes"
        raise InputError(f"Average precision needs {asked or 'boxes'}, but a table has {lesser}.")
    return asked or ("masks" if tables and all(map(is_masked, tables)) else "boxes")


def _areas(table: Detections, protocol: Protocol) -> Floats:
    if protocol.geometry == "masks" and len(table):
        return masks.areas(table.rows[MASK].to_list())
    return np.asarray(table.boxes[:, 2:].prod(axis=1))


def _of_rows(protocol: Protocol, truth: Detections, found: Detections) -> _Contest:
    truth, found = protocol.shaped(truth.filter(~IGNORED)), protocol.shaped(found)
    scores = np.nan_to_num(found.scores, nan=1.0)
    similar = protocol.similar(truth, found)
    return _Contest(_areas(truth, protocol), _areas(found, protocol), scores, *similar)


def _of_tracks(protocol: Protocol, truth: Detections, tracks: Detections) -> _Contest:
    truth, tracks, graph = protocol.paired(truth, tracks)
    true, tracked = _areas(truth, protocol), _areas(tracks, protocol)
    shared = (true[graph.rows] + tracked[graph.cols]) * graph.similarity / (1 + graph.similarity)
    shared = _sums(graph.pairs, shared)
    true, tracked = _sums(graph.truth.ids, true), _sums(graph.tracks.ids, tracked)
    scores = _sums(graph.tracks.ids, np.nan_to_num(tracks.scores, nan=1.0))
    return _Contest(
        true / graph.truth.lengths,
        tracked / graph.tracks.lengths,
        scores / graph.tracks.lengths,
        graph.pair_truth,
        graph.pair_track,
        shared / (true[graph.pair_truth] + tracked[graph.pair_track] - shared),
    )


def _sums(groups: Ints, values: Floats) -> Floats:
    return np.asarray(np.bincount(groups, values), np.float64)


def _precisions(contests: Sequence[_Contest], low: float, high: float) -> Floats | None:
    """Return the (10,) AP at each threshold, for objects whose area lies in a range."""
    wanted = [(low <= one.true_areas) & (one.true_areas <= high) for one in contests]
    if not (total := sum(int(part.sum()) for part in wanted)):
        return None
    outcomes = []
    for one, counts in zip(contests, wanted, strict=True):
        outcome = np.zeros((len(_THRESHOLDS), len(one.scores)), np.int64)
        outcome[:, (low <= one.areas) & (one.areas <= high)] = -1
        order = np.lexsort((one.rows, one.cols, -one.scores[one.cols]))
        _match(one.rows[order], one.cols[order], one.overlaps[order], counts, _THRESHOLDS, outcome)
        outcomes.append(outcome)
    ranking = np.argsort(-np.concatenate([one.scores for one in contests]), kind="stable")
    return np.array(
        [_area_under(row[row != 0] > 0, total) for row in np.hstack(outcomes)[:, ranking]]
    )


def _area_under(right: Bools, total: int) -> float:
    hits = np.cumsum(right)
    precision = np.append(hits / np.arange(1, len(hits) + 1), 0.0)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope[np.searchsorted(hits / total, _RECALLS)].mean())


@kernel
def _match(
    rows: Ints, cols: Ints, overlaps: Floats, counts: Bools, thresholds: Floats, outcome: Ints
) -> None:
    """Let each prediction, best first, take its best free true thing: one that `counts` if it can.

    Pairs come grouped by prediction. `outcome` gets 1 for such a match, and 0 for another match.
    """
    taken = np.zeros(len(counts), np.int64)
    for level in range(len(thresholds)):
        best, best_rank = -1, 0.0
        for e in range(len(rows)):
            rank = overlaps[e] + counts[rows[e]]
            if taken[rows[e]] <= level and overlaps[e] >= thresholds[level] and rank >= best_rank:
                best, best_rank = rows[e], rank
            if best >= 0 and (e + 1 == len(rows) or cols[e + 1] != cols[e]):
                taken[best], outcome[level, cols[e]] = level + 1, counts[best]
                best, best_rank = -1, 0.0
