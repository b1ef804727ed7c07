"""Relinking by linear assignment, with a long history on both sides."""

import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.matching.assignment import assign
from phenomot.matching.jit import Records, inline, kernel
from phenomot.tracking.auto.linking.candidates import (
    MAX_HORIZON,
    CandidateLinks,
    LinkScorer,
    score_candidates,
)
from phenomot.tracking.auto.linking.constraints import enforce_cannot_link
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.records import NEIGHBOURS
from phenomot.tracking.auto.scene import TrackingScene

_ROUNDS = 4  # of relinking, at most
_SURE = 0.998  # confidence from which a link stays as it is
_CROSSING_IOU = 0.55  # with a neighbour, from which even a sure link is looked at again
_LINK_BONUS = 2.0  # log odds added to links between long tracklets
_CLEARANCE = 12  # rows along a track between two changes of one round


def relink(
    scene: TrackingScene, model: SceneModel, scorer: LinkScorer | None, with_low_scores: bool
) -> None:
    """Solve the uncertain links and open ends again; then again, around whatever has changed."""
    focus = np.ones(len(scene.rows), np.bool_)
    for _ in range(_ROUNDS):
        focus = _relink_once(scene, model, scorer, focus, with_low_scores)
        if not focus.any():
            break


def _relink_once(
    scene: TrackingScene,
    model: SceneModel,
    scorer: LinkScorer | None,
    focus: Bools,
    with_low_scores: bool,
) -> Bools:
    """Relink at (N,) `focus`, and return the rows whose surroundings have changed."""
    rows = scene.rows
    is_tail, is_head = _reopen(rows, scene.frames, focus, with_low_scores)
    candidates = score_candidates(
        scene, model, np.flatnonzero(is_tail), np.flatnonzero(is_head), MAX_HORIZON, scorer
    )
    weights = _with_bonus(candidates)
    best = assign(*candidates.ends, weights, len(candidates.tails), len(candidates.heads))
    best = best[best >= 0]
    components, log_odds = _components(rows, *candidates.rows, weights, best)
    order = np.flatnonzero(components >= 0)
    order = order[np.lexsort((components[order], -log_odds[components[order]]))]
    outdated = _apply(rows, *candidates.rows, candidates.probabilities(), components, order)
    enforce_cannot_link(scene)
    return outdated


def _with_bonus(candidates: CandidateLinks) -> Floats:
    """Return the log odds, raised between long tracklets, where a break costs as a wrong join."""
    tails, heads = candidates.ends
    shorter = np.minimum(candidates.tails["count"][tails], candidates.heads["count"][heads])
    weights: Floats = candidates.log_odds + _LINK_BONUS * np.minimum(shorter / 10, 1)
    return weights


@kernel
def _reopen(
    rows: Records, frames: Records, focus: Bools, with_low_scores: bool
) -> tuple[Bools, Bools]:
    """Return (N,) the rows that may take another successor, and another predecessor."""
    is_tail, is_head = np.zeros(len(rows), np.bool_), np.zeros(len(rows), np.bool_)
    unsettled = np.zeros(len(frames), np.bool_)  # of each sequence, at its first frame
    for i in range(len(rows)):
        if focus[i]:
            unsettled[frames[rows[i].frame].sequence_start] = True
    for i in range(len(rows)):
        row = rows[i]
        if (
            row.dropped
            or (row.low_score and not with_low_scores)
            or not unsettled[frames[row.frame].sequence_start]
        ):
            continue
        is_tail[i] |= row.next < 0
        if row.previous < 0:
            is_head[i] = True
        elif not row.pinned:
            previous = rows[row.previous]
            if not (focus[i] or (row.occlusion > 0 and focus[row.neighbours[0]])):
                continue
            uncertain = row.confidence < _SURE or row.frame > previous.frame + 1
            uncertain |= min(row.max_iou, previous.max_iou) > _CROSSING_IOU
            # A track that ends, or starts, beside another may have lost its boxes to it.
            for k in range(NEIGHBOURS // 2):
                uncertain |= (
                    previous.neighbours[k] >= 0
                    and previous.occlusion > 0
                    and rows[previous.neighbours[k]].next < 0
                )
                uncertain |= (
                    row.neighbours[k] >= 0
                    and row.occlusion > 0
                    and rows[row.neighbours[k]].previous < 0
                )
            if uncertain:
                is_tail[row.previous] = is_head[i] = True
    return is_tail, is_head


@inline
def _root(parents: Ints, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def _components(
    rows: Records, earlier: Ints, later: Ints, log_odds: Floats, best: Ints
) -> tuple[Ints, Floats]:
    """Group the edges to be made or undone into connected components, each changed as one.

    Returns (E,) each edge's component, -1 if it stays as it is, and (E,) each component's gain.
    """
    wanted, components = np.zeros(len(log_odds), np.bool_), np.full(len(log_odds), -1)
    for e in best:
        wanted[e] = True
    at_tail, at_head = np.full(len(rows), -1), np.full(len(rows), -1)
    for e in range(len(log_odds)):
        if wanted[e] != (rows[earlier[e]].next == later[e]):
            components[e] = e
            for other in (at_tail[earlier[e]], at_head[later[e]]):
                if other >= 0:
                    components[_root(components, other)] = e
            at_tail[earlier[e]] = at_head[later[e]] = e
    totals = np.zeros(len(log_odds))
    for e in range(len(log_odds)):
        if components[e] >= 0:
            components[e] = _root(components, e)
            totals[components[e]] += log_odds[e] if wanted[e] else -log_odds[e]
    return components, totals


@kernel
def _apply(
    rows: Records, earlier: Ints, later: Ints, probabilities: Floats, components: Ints, order: Ints
) -> Bools:
    """Change the components, best first, unless a change nearby has outdated their evidence."""
    outdated, making = np.zeros(len(rows), np.bool_), np.zeros(len(components), np.bool_)
    for e in range(len(components)):
        making[e] = rows[earlier[e]].next != later[e]
        if not making[e]:
            rows[later[e]].confidence = probabilities[e]
    start = 0
    while start < len(order):
        stop, clear = start, True
        while stop < len(order) and components[order[stop]] == components[order[start]]:
            clear &= not (outdated[earlier[order[stop]]] or outdated[later[order[stop]]])
            stop += 1
        if clear:
            for e in order[start:stop]:
                mark_outdated(rows, earlier[e], later[e], outdated)
                if not making[e]:
                    rows[earlier[e]].next = rows[later[e]].previous = -1
            for e in order[start:stop]:
                if making[e]:
                    a, b = rows[earlier[e]], rows[later[e]]
                    if a.next >= 0:
                        rows[a.next].previous = -1
                    if b.previous >= 0:
                        rows[b.previous].next = -1
                    a.next, b.previous, b.confidence = later[e], earlier[e], probabilities[e]
        start = stop
    return outdated


@inline
def mark_outdated(rows: Records, earlier: int, later: int, outdated: Bools) -> None:
    """Mark the rows on both sides of a changed link, whose evidence rested on it."""
    for _ in range(_CLEARANCE):
        if earlier >= 0:
            outdated[earlier], earlier = True, rows[earlier].previous
        if later >= 0:
            outdated[later], later = True, rows[later].next
