"""Proposals for the objective: the ways in which one tracklet might go on as another.

A proposal only has to be possible. Whether it is taken is for objective.py to say.
"""

from dataclasses import dataclass

import numpy as np

from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.tracking.auto.linking.candidates import (
    MAX_HORIZON,
    CandidateLinks,
    add_evidence,
    links_between,
    mlp_link_scorer,
    score_candidates,
)
from phenomot.tracking.auto.linking.constraints import allowed_links
from phenomot.tracking.auto.model.rates import Census
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.sequences import sequence_sums
from phenomot.tracking.auto.tracklets import Tracklets

_MAX_OVERLAP = 20  # frames in which two tracklets on one object both have a box
_MAX_OVERLAP_SHARE = 0.5  # of the rest of either track
_BESIDE = 2.0  # sizes between their two boxes, at most
_STEADY = 0.9  # of the highest head count, that a closed scene has at both its ends
_SOLID = 10  # rows of a track that may be joined to one anywhere
_ROAMS = 0.3  # sizes that most tracks stray; where nothing moves, nothing turns up elsewhere
_RETURNS = 8  # next tracks to start, among which is the one that was hidden


@dataclass(frozen=True)
class Proposals:
    """E links, in the order of the tracklets that they leave.

    Attributes:
        earlier: (E,) rows. What follows one of them in its tracklet is a duplicate, if it is taken.
        later: (E,) rows, each the head of a tracklet.
        log_odds: (E,) by the link model, its network and the cues.
        features: (E, F) of the link network.
    """

    earlier: Ints
    later: Ints
    log_odds: Floats
    features: Floats32


def propose(
    scene: TrackingScene, model: SceneModel, tracklets: Tracklets, census: Census | None
) -> Proposals:
    """Return the proposals, the standing links among them. Returns need a `census`."""
    ends = np.sort(tracklets.tails), np.sort(tracklets.heads)
    kinds = [score_candidates(scene, model, *ends, MAX_HORIZON, mlp_link_scorer)]
    pairs = handovers(scene, tracklets)
    if census:
        pairs = np.vstack([pairs, returns(scene, tracklets, census)])
    if len(pairs):
        kinds.append(_further(kinds[0], pairs))
    earlier, later = np.hstack([kind.rows for kind in kinds])
    order = np.argsort(tracklets.of_row[earlier], kind="stable")
    log_odds = np.concatenate([kind.log_odds for kind in kinds])
    features = np.vstack([kind.features for kind in kinds])
    return Proposals(earlier[order], later[order], log_odds[order], features[order])


def _further(known: CandidateLinks, pairs: Ints) -> CandidateLinks:
    """Score those of (n, 2) pairs of rows that are allowed, and not `known` yet."""
    scene, count = known.scene, len(known.scene.rows)
    keys = np.setdiff1d(pairs[:, 0] * count + pairs[:, 1], known.rows[0] * count + known.rows[1])
    earlier, later = np.divmod(keys, count)
    allowed = allowed_links(scene, earlier, later)
    links = links_between(scene, known.model, earlier[allowed], later[allowed])
    if scene.user_cues:
        links.log_odds += scene.user_cues(*links.rows)
    return add_evidence(links, mlp_link_scorer)


def handovers(scene: TrackingScene, tracklets: Tracklets) -> Ints:
    """Return (n, 2) links to tracklets that start beside another, just before that one ends.

    A detector often gives one object two boxes for a moment, and then keeps the new one.
    """
    rows, frame = scene.rows, scene.rows["frame"]
    pairs = []
    for ends in (tracklets.tails, tracklets.heads):
        others = rows["neighbours"][ends]
        apart = np.abs(rows["centre"][others] - rows["centre"][ends, None])
        beside = (others >= 0) & ~rows["dropped"][others]
        own, k = np.nonzero(beside & (apart < _BESIDE * rows["size"][ends, None]))
        pairs.append(np.stack([own, tracklets.of_row[others[own, k]]]))
    old, new = np.hstack([pairs[0], pairs[1][::-1]])
    tail, head = tracklets.tails[old], tracklets.heads[new]
    both = frame[tail] - frame[head] + 1
    rest = np.minimum(tracklets.rows_before[tail], tracklets.rows_after[head]) - both
    brief = (both <= np.minimum(_MAX_OVERLAP, _MAX_OVERLAP_SHARE * rest)) & (
        frame[tracklets.heads[old]] < frame[head]
    )
    brief &= frame[tracklets.tails[new]] > frame[tail]
    tail, head = tail[brief], head[brief]
    free = np.ones(len(tail), np.bool_)
    while (late := frame[tail] >= frame[head]).any():
        free &= ~(late & (rows["known_real"][tail] | (rows["pinned"][tail] > 0)))
        tail = np.where(late, rows["previous"][tail], tail)
    return np.column_stack([tail, head])[free]


def returns(scene: TrackingScene, tracklets: Tracklets, census: Census) -> Ints:
    """Return (n, 2) links to the next tracks to start anywhere, where the scene may be closed.

    After a long absence, position says next to nothing. That the one who turns up is one of those
    that went follows from the head count.
    """
    rows, frame = scene.rows, scene.rows["frame"]
    steady = census.at_ends >= _STEADY * census.most
    steps = frame[tracklets.heads].astype(np.int64)
    votes = np.where(tracklets.ranges > _ROAMS, 1.0, -1.0)[:, None]
    free = steady[steps] & (sequence_sums(scene.frames, steps, votes)[:, 0] >= 0)
    tails, heads = (
        np.sort(ends[(rows[link][ends] < 0) & (length[ends] >= _SOLID) & free])
        for ends, link, length in (
            (tracklets.tails, "next", tracklets.rows_before),
            (tracklets.heads, "previous", tracklets.rows_after),
        )
    )
    first, stop = (
        np.searchsorted(frame[heads], moments, side="right")
        for moments in (frame[tails], scene.frames["sequence_end"][frame[tails]])
    )
    tail, k = np.nonzero(first[:, None] + np.arange(_RETURNS) < stop[:, None])
    return np.column_stack([tails[tail], heads[first[tail] + k]])
