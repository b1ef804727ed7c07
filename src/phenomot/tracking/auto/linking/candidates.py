"""The association graph: candidate links between tracklet ends, with their log odds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phenomot.data.arrays import Bools, Floats, Floats32, Ints
from phenomot.matching.jit import Records, kernel
from phenomot.matching.marginals import marginals
from phenomot.tracking.auto.linking.constraints import violates_cannot_link
from phenomot.tracking.auto.linking.gating import find_candidates
from phenomot.tracking.auto.linking.link_cost import JUMP_ODDS, link_log_odds
from phenomot.tracking.auto.model.appearance import cue_log_odds
from phenomot.tracking.auto.model.birth_death import mark_hazards
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.networks.link_features import link_features
from phenomot.tracking.auto.networks.mlp import load_mlp
from phenomot.tracking.auto.records import EDGE, POSITION_ODDS
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.tracklets import HEAD, TAIL, tracklet_ends

#: Frames in view across which a tracklet looks for its continuation, at most.
MAX_HORIZON = 300
_NEXT_FRAME_CANDIDATES, _GAP_CANDIDATES = 4, 6  # heads for each tail, at most
_MLP_WEIGHT = 0.9  # real scenes differ from the simulated ones that the network knows
_PRUNING_MARGIN = 9.0  # log odds by which an edge may trail the best that both its ends have


@dataclass(eq=False)
class CandidateLinks:
    """Possible links, sorted by tail.

    Attributes:
        tails: TRACKLET_END records.
        heads: TRACKLET_END records.
        edges: (E,) EDGE records.
        log_odds: (E,) log odds of each, against leaving both its ends open.
        factors: (E, FACTORS) what the link model made them of.
    """

    scene: TrackingScene
    model: SceneModel
    tails: Records
    heads: Records
    edges: Records
    log_odds: Floats
    factors: Floats32

    @cached_property
    def ends(self) -> tuple[Ints, Ints]:
        """(E,) each edge's index among the tails, and among the heads."""
        return self.edges["tail"].astype(np.int64), self.edges["head"].astype(np.int64)

    @cached_property
    def rows(self) -> tuple[Ints, Ints]:
        """(E,) each edge's earlier and later row."""
        earlier, later = self.tails["row"][self.ends[0]], self.heads["row"][self.ends[1]]
        return earlier.astype(np.int64), later.astype(np.int64)

    @cached_property
    def features(self) -> Floats32:
        """(E, F) the inputs of the networks."""
        return link_features(
            self.scene, self.model.scene_features, self.tails, self.heads, self.edges, self.factors
        )

    def probabilities(self) -> Floats:
        """Return the (E,) probability of each edge, when each end takes one at most."""
        return marginals(*self.ends, self.log_odds, len(self.tails), len(self.heads))


#: Returns (E,) log odds to add to those of the link model.
LinkScorer = Callable[[CandidateLinks], Floats]


def mlp_link_scorer(candidates: CandidateLinks) -> Floats:
    """Return the link MLP's correction to the link model."""
    return _MLP_WEIGHT * load_mlp("links")(candidates.features)


def ends_with_hazards(
    scene: TrackingScene, model: SceneModel, tails: Ints, heads: Ints
) -> tuple[Records, Records]:
    """Return the TRACKLET_END records of some rows as tails, and of some as heads."""
    ends = tracklet_ends(scene, tails, TAIL), tracklet_ends(scene, heads, HEAD)
    for side, weights in zip(ends, model.hazards, strict=True):
        mark_hazards(scene.rows, scene.frames, side, weights)
    return ends


def score_edges(
    scene: TrackingScene, model: SceneModel, tails: Records, heads: Records, edges: Records
) -> CandidateLinks:
    """Return some given edges, with their log odds by the link model alone."""
    log_odds, factors = link_log_odds(scene, model, tails, heads, edges, MAX_HORIZON)
    return CandidateLinks(scene, model, tails, heads, edges, log_odds, factors)


def links_between(
    scene: TrackingScene, model: SceneModel, earlier: Ints, later: Ints
) -> CandidateLinks:
    """Return the links from (E,) rows to (E,) later ones, scored by the link model alone."""
    edges = np.zeros(len(earlier), EDGE)
    edges["tail"] = edges["head"] = np.arange(len(earlier))
    edges["misses"] = scene.rows["frame"][later] - scene.rows["frame"][earlier] - 1
    return score_edges(scene, model, *ends_with_hazards(scene, model, earlier, later), edges)


def score_candidates(
    scene: TrackingScene,
    model: SceneModel,
    tail_rows: Ints,
    head_rows: Ints,
    horizon: int,
    scorer: LinkScorer | None,
) -> CandidateLinks:
    """Return the likely links from some rows to others, both rising, within `horizon` frames."""
    tails, heads = ends_with_hazards(scene, model, tail_rows, head_rows)
    most = _NEXT_FRAME_CANDIDATES if horizon == 1 else _GAP_CANDIDATES
    edges = find_candidates(scene, model, tails, heads, horizon, most)
    log_odds, factors = link_log_odds(scene, model, tails, heads, edges, horizon)
    if scene.user_cues:
        log_odds += scene.user_cues(tails["row"][edges["tail"]], heads["row"][edges["head"]])
    likely = _prune(scene.rows, tails, heads, edges, log_odds, factors)
    if len(scene.cannot_link):
        likely &= ~violates_cannot_link(
            scene, tails["row"][edges["tail"]], heads["row"][edges["head"]]
        )
    kept = np.flatnonzero(likely)
    candidates = CandidateLinks(
        scene, model, tails, heads, edges.take(kept), log_odds[kept], factors.take(kept, 0)
    )
    return add_evidence(candidates, scorer)


def add_evidence(candidates: CandidateLinks, scorer: LinkScorer | None) -> CandidateLinks:
    """Add a scorer's correction, appearance and mask overlap to the link model's log odds."""
    scene, model = candidates.scene, candidates.model
    if scorer is not None and len(candidates.edges):
        candidates.log_odds += scorer(candidates)
    if model.cues.any():
        candidates.log_odds += cue_log_odds(scene, model.cues, *candidates.rows)
    return candidates


@kernel
def _prune(
    rows: Records,
    tails: Records,
    heads: Records,
    edges: Records,
    log_odds: Floats,
    factors: Floats32,
) -> Bools:
    """Say which edges stand a chance against those that both their ends prefer."""
    tail_best, head_best = np.zeros(len(tails)), np.zeros(len(heads))
    for e in range(len(edges)):
        tail_best[edges[e].tail] = max(tail_best[edges[e].tail], log_odds[e])
        head_best[edges[e].head] = max(head_best[edges[e].head], log_odds[e])
    tail_claim, head_claim = np.zeros(len(tails)), np.zeros(len(heads))
    for e in range(len(edges)):
        if log_odds[e] == tail_best[edges[e].tail] == head_best[edges[e].head]:
            tail_claim[edges[e].tail] = head_claim[edges[e].head] = log_odds[e]
    likely = np.empty(len(edges), np.bool_)
    for e in range(len(edges)):
        tail, head = edges[e].tail, edges[e].head
        existing = rows[tails[tail].row].next == heads[head].row
        claims = tail_claim[tail], head_claim[head]
        # Only a head count may force a jump to anywhere. What has left the view does not jump back.
        in_reach = (
            factors[e, POSITION_ODDS] > (2.0 if edges[e].unseen_travel else 1.003) * JUMP_ODDS
        )
        rival = 0.7 * max(claims) + 0.3 * min(claims)
        likely[e] = existing or (in_reach and log_odds[e] > rival - _PRUNING_MARGIN)
    return likely
