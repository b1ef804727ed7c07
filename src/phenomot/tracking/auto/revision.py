"""Takes a second look at doubtful links, now that there is a long history on both sides."""

import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.matching.assignment import assign
from phenomot.matching.jit import inline, kernel
from phenomot.tracking.auto.chains import label_tracks, open_rows
from phenomot.tracking.auto.constraints import separate
from phenomot.tracking.auto.habits import PASSING
from phenomot.tracking.auto.joining import sequence_sums
from phenomot.tracking.auto.model import Model
from phenomot.tracking.auto.offers import Judge, Offers, gather
from phenomot.tracking.auto.records import NEIGHBOURS, Records
from phenomot.tracking.auto.scene import Scene

_ROUNDS = 4
_SURE = 0.998
_CROSSING = 0.55  # IoU with a neighbour from which even a sure link is looked at again
_KEENNESS, _CLOSED_KEENNESS = 2.0, 8.0  # log odds
_STEADY = 0.045  # variance of the head count over its mean
_LONG = 5  # rows of a track
_HORIZON = 300
_CLEARANCE = 12  # rows along a track between two changes of one round


def revise(scene: Scene, model: Model, judge: Judge | None, weak_too: bool) -> None:
    """Solve the doubtful links and open ends again; then again, around whatever has changed."""
    focus = np.ones(len(scene.rows), np.bool_)
    for _ in range(_ROUNDS):
        focus = _revise_once(scene, model, judge, focus, weak_too)
        if not focus.any():
            break


def _revise_once(
    scene: Scene, model: Model, judge: Judge | None, focus: Bools, weak_too: bool
) -> Bools:
    """Revise the links at (N,) `focus`, and return the rows whose surroundings have changed."""
    rows = scene.rows
    is_tail, is_head = _reopen(rows, scene.frames, focus, weak_too)
    offers = gather(scene, model, np.flatnonzero(is_tail), np.flatnonzero(is_head), _HORIZON, judge)
    worth = _worth(offers, _KEENNESS)
    best = assign(*offers.ends, worth, len(offers.tails), len(offers.heads))
    best = best[best >= 0]
    knots, gains = _knots(rows, *offers.rows, worth, best)
    order = np.flatnonzero(knots >= 0)
    order = order[np.lexsort((knots[order], -gains[knots[order]]))]
    outdated = _apply(rows, *offers.rows, offers.chances(), knots, order)
    separate(scene)
    return outdated


def mend(scene: Scene, model: Model, judge: Judge | None, among: Bools | bool = True) -> None:
    """Join the open ends `among` some rows, now that false tracks are out of the way."""
    rows = scene.rows
    tails, heads = open_rows(rows, ~rows["dropped"] & among)
    offers = gather(scene, model, tails, heads, _HORIZON, judge)
    # Where the head count holds steady, a track that stops is more likely broken than gone.
    usual = np.interp(model.habits[PASSING], (0.1, 0.4), (2 * _KEENNESS, 1.0))
    closed = _is_steady(scene)[rows["frame"][offers.rows[0]]]
    keenness = np.where(closed, _CLOSED_KEENNESS, usual)
    best = assign(*offers.ends, _worth(offers, keenness), len(tails), len(heads))
    best = best[best >= 0]
    earlier, later = offers.rows[0][best], offers.rows[1][best]
    rows["next"][earlier], rows["last"][later] = later, earlier
    chances, rows["confidence"][heads] = offers.chances(), 0
    np.maximum.at(rows["confidence"], offers.rows[1], chances.astype(np.float32))
    rows["confidence"][later] = chances[best]
    separate(scene)


def _is_steady(scene: Scene) -> Bools:
    """Return (T,) whether the number of tracks hardly varies in each frame's sequence."""
    rows, frames = scene.rows, scene.frames
    labels, heads, tails = label_tracks(rows)
    long = np.bincount(labels + 1, ~rows["waiting"])[1:] >= _LONG
    first, last = rows["frame"][heads[long]], rows["frame"][tails[long]]
    opening, closing = frames["opening"][first], frames["closing"][first]
    margin = 2 + 0.05 * (closing - opening)  # within which a track is there from start to end
    first = np.where(first - opening > margin, first, opening)
    last = np.where(closing - last > margin, last, closing)
    come, go = (np.bincount(at, minlength=len(frames) + 1) for at in (first, last + 1))
    present = np.cumsum(come - go)[:-1]
    terms = np.column_stack([present[:, None] ** np.arange(3.0), come[:-1]])
    count, total, squares, tracks = sequence_sums(frames, np.arange(len(frames)), terms).T
    # On a conveyor the count is steady too, but of ever new objects.
    return np.asarray(
        (squares - total**2 / count < _STEADY * total) & (tracks <= 2 * total / count)
    )


def _worth(offers: Offers, keenness: float | Floats) -> Floats:
    """Return the gains, raised between long tracks: there a break costs as much as a wrong join."""
    counts = offers.tails["count"][offers.ends[0]], offers.heads["count"][offers.ends[1]]
    worth: Floats = offers.gains + keenness * np.minimum(np.minimum(*counts) / 10, 1)
    return worth


@kernel
def _reopen(rows: Records, frames: Records, focus: Bools, weak_too: bool) -> tuple[Bools, Bools]:
    """Return (N,) the rows that may take another successor, and another predecessor."""
    is_tail, is_head = np.zeros(len(rows), np.bool_), np.zeros(len(rows), np.bool_)
    unsettled = np.zeros(len(frames), np.bool_)  # of each sequence, at its opening frame
    for i in range(len(rows)):
        if focus[i]:
            unsettled[frames[rows[i].frame].opening] = True
    for i in range(len(rows)):
        row = rows[i]
        if (
            row.dropped
            or (row.waiting and not weak_too)
            or not unsettled[frames[row.frame].opening]
        ):
            continue
        is_tail[i] |= row.next < 0
        if row.last < 0:
            is_head[i] = True
        elif not row.fixed:
            last = rows[row.last]
            if not (focus[i] or (row.cover > 0 and focus[row.near[0]])):
                continue
            doubtful = row.confidence < _SURE or row.frame > last.frame + 1
            doubtful |= min(row.twin, last.twin) > _CROSSING
            # A track that ends, or starts, beside another may have lost its boxes to it.
            for k in range(NEIGHBOURS // 2):
                doubtful |= last.near[k] >= 0 and last.cover > 0 and rows[last.near[k]].next < 0
                doubtful |= row.near[k] >= 0 and row.cover > 0 and rows[row.near[k]].last < 0
            if doubtful:
                is_tail[row.last] = is_head[i] = True
    return is_tail, is_head


@inline
def _root(parents: Ints, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def _knots(
    rows: Records, earlier: Ints, later: Ints, gains: Floats, best: Ints
) -> tuple[Ints, Floats]:
    """Group the edges to be made or undone into knots, each of which stands or falls as one.

    Returns (E,) each edge's knot, -1 if it stays as it is, and (E,) each knot's gain.
    """
    wanted, knots = np.zeros(len(gains), np.bool_), np.full(len(gains), -1)
    for e in best:
        wanted[e] = True
    at_tail, at_head = np.full(len(rows), -1), np.full(len(rows), -1)
    for e in range(len(gains)):
        if wanted[e] != (rows[earlier[e]].next == later[e]):
            knots[e] = e
            for other in (at_tail[earlier[e]], at_head[later[e]]):
                if other >= 0:
                    knots[_root(knots, other)] = e
            at_tail[earlier[e]] = at_head[later[e]] = e
    totals = np.zeros(len(gains))
    for e in range(len(gains)):
        if knots[e] >= 0:
            knots[e] = _root(knots, e)
            totals[knots[e]] += gains[e] if wanted[e] else -gains[e]
    return knots, totals


@kernel
def _apply(
    rows: Records, earlier: Ints, later: Ints, chances: Floats, knots: Ints, order: Ints
) -> Bools:
    """Change the knots, best first, unless a change nearby has outdated their evidence."""
    outdated, making = np.zeros(len(rows), np.bool_), np.zeros(len(knots), np.bool_)
    for e in range(len(knots)):
        making[e] = rows[earlier[e]].next != later[e]
        if not making[e]:
            rows[later[e]].confidence = chances[e]
    start = 0
    while start < len(order):
        stop, clear = start, True
        while stop < len(order) and knots[order[stop]] == knots[order[start]]:
            clear &= not (outdated[earlier[order[stop]]] or outdated[later[order[stop]]])
            stop += 1
        if clear:
            for e in order[start:stop]:
                outdate(rows, earlier[e], later[e], outdated)
                if not making[e]:
                    rows[earlier[e]].next = rows[later[e]].last = -1
            for e in order[start:stop]:
                if making[e]:
                    a, b = rows[earlier[e]], rows[later[e]]
                    if a.next >= 0:
                        rows[a.next].last = -1
                    if b.last >= 0:
                        rows[b.last].next = -1
                    a.next, b.last, b.confidence = later[e], earlier[e], chances[e]
        start = stop
    return outdated


@inline
def outdate(rows: Records, earlier: int, later: int, outdated: Bools) -> None:
    """Mark the rows on both sides of a changed link, whose evidence rested on it."""
    for _ in range(_CLEARANCE):
        if earlier >= 0:
            outdated[earlier], earlier = True, rows[earlier].last
        if later >= 0:
            outdated[later], later = True, rows[later].next
