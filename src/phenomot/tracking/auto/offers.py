"""Gathers the possible links between some tails and heads, and weighs them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phenomot.data.arrays import Bools, Floats, Floats32, Ints
from phenomot.matching.jit import kernel
from phenomot.matching.marginals import marginals
from phenomot.tracking.auto.candidates import find_candidates
from phenomot.tracking.auto.constraints import forbidden
from phenomot.tracking.auto.cues import cue_gains
from phenomot.tracking.auto.ends import HEAD, TAIL, sum_up
from phenomot.tracking.auto.habits import PASSING
from phenomot.tracking.auto.link_features import link_features
from phenomot.tracking.auto.model import Model
from phenomot.tracking.auto.network import shipped
from phenomot.tracking.auto.pricing import LEAP, price
from phenomot.tracking.auto.rates import mark_hazards
from phenomot.tracking.auto.records import Records
from phenomot.tracking.auto.scene import Scene

_TRUST = 0.9  # real scenes differ from the simulated ones that the network knows
_LONG_GAP = 15  # frames
_HOPELESS = 9.0  # log odds by which an edge trails the best that both its ends have


@dataclass(eq=False)
class Offers:
    """Possible links, sorted by tail.

    Attributes:
        tails: END records.
        heads: END records.
        edges: (E,) EDGE records.
        gains: (E,) log odds of each, against leaving both its ends open.
        parts: (E, PARTS) what the formulas made them of.
    """

    scene: Scene
    model: Model
    tails: Records
    heads: Records
    edges: Records
    gains: Floats
    parts: Floats32

    @cached_property
    def ends(self) -> tuple[Ints, Ints]:
        """(E,) each edge's index among the tails, and among the heads."""
        return self.edges["tail"].astype(np.int64), self.edges["head"].astype(np.int64)

    @cached_property
    def rows(self) -> tuple[Ints, Ints]:
        """(E,) each edge's earlier and later row."""
        earlier, later = self.tails["row"][self.ends[0]], self.heads["row"][self.ends[1]]
        return earlier.astype(np.int64), later.astype(np.int64)

    def features(self) -> Floats32:
        """Return the (E, F) inputs of the networks."""
        return link_features(self.scene, self.model, self.tails, self.heads, self.edges, self.parts)

    def chances(self) -> Floats:
        """Return the (E,) probability of each edge, when each end takes one at most."""
        return marginals(*self.ends, self.gains, len(self.tails), len(self.heads))


#: Returns (E,) log odds to add to those of the formulas.
Judge = Callable[[Offers], Floats]


def learned_judge(offers: Offers) -> Floats:
    """Correct the formulas by the link network."""
    rows, frames = offers.scene.rows, offers.scene.frames
    busy = np.cumsum(frames["stop"] > frames["first"])  # a pause is nobody's absence
    earlier, later = (busy[rows["frame"][ends]] for ends in offers.rows)
    in_view = np.where(offers.edges["astray"] > 0, offers.edges["misses"] + 1, later - earlier)
    # A frame out of view counts for little, as far as the shared motion is a camera's, and exact.
    noise = offers.model.noise[0]
    weight = min(max(4 * noise["step"] / noise["raw_step"], 0.1), 1.0)
    away = in_view + weight * np.maximum(later - earlier - in_view, 0)
    # Where objects come and go, whatever turns up after a long absence is mostly a newcomer.
    passing = min(max((offers.model.habits[PASSING] - 0.2) / 0.4, 0.0), 1.0)
    absence = passing * np.log1p((away / _LONG_GAP) ** 2)
    return np.asarray(_TRUST * shipped("links")(offers.features()) - absence)


def open_ends(scene: Scene, model: Model, tails: Ints, heads: Ints) -> tuple[Records, Records]:
    """Return the END records of some rows as tails, and of some as heads."""
    ends = sum_up(scene, tails, TAIL), sum_up(scene, heads, HEAD)
    for side, weights in zip(ends, model.hazards, strict=True):
        mark_hazards(scene.rows, scene.frames, side, weights)
    return ends


def gather(
    scene: Scene, model: Model, tail_rows: Ints, head_rows: Ints, horizon: int, judge: Judge | None
) -> Offers:
    """Return the likely links from some rows to others, both rising, within `horizon` frames."""
    tails, heads = open_ends(scene, model, tail_rows, head_rows)
    edges = find_candidates(scene, model, tails, heads, horizon, 4 if horizon == 1 else 6)
    gains, parts = price(scene, model, tails, heads, edges, horizon)
    likely = _worth_a_look(scene.rows, tails, heads, edges, gains, parts)
    if len(scene.parted):
        likely &= ~forbidden(scene, tails["row"][edges["tail"]], heads["row"][edges["head"]])
    kept = np.flatnonzero(likely)
    offers = Offers(scene, model, tails, heads, edges.take(kept), gains[kept], parts.take(kept, 0))
    if judge is not None and len(kept):
        offers.gains = offers.gains + judge(offers)
    if model.cues.any():
        offers.gains = offers.gains + cue_gains(scene, model.cues, *offers.rows)
    return offers


@kernel
def _worth_a_look(
    rows: Records, tails: Records, heads: Records, edges: Records, gains: Floats, parts: Floats32
) -> Bools:
    """Say which edges stand a chance against those that both their ends prefer."""
    tail_best, head_best = np.zeros(len(tails)), np.zeros(len(heads))
    for e in range(len(edges)):
        tail_best[edges[e].tail] = max(tail_best[edges[e].tail], gains[e])
        head_best[edges[e].head] = max(head_best[edges[e].head], gains[e])
    tail_claim, head_claim = np.zeros(len(tails)), np.zeros(len(heads))
    for e in range(len(edges)):
        if gains[e] == tail_best[edges[e].tail] == head_best[edges[e].head]:
            tail_claim[edges[e].tail] = head_claim[edges[e].head] = gains[e]
    likely = np.empty(len(edges), np.bool_)
    for e in range(len(edges)):
        tail, head = edges[e].tail, edges[e].head
        standing = rows[tails[tail].row].next == heads[head].row
        claims = tail_claim[tail], head_claim[head]
        # Only a head count may force a leap to anywhere. What has left the view does not leap back.
        in_reach = parts[e, 0] > (2.0 if edges[e].astray else 1.003) * LEAP
        rival = 0.7 * max(claims) + 0.3 * min(claims)
        likely[e] = standing or (in_reach and gains[e] > rival - _HOPELESS)
    return likely
