"""One objective over tracklets, raised by coordinate ascent.

It is the sum of the log odds that each kept track is real, and of the log odds of each join between
two tracklets. Both rest on rates of birth, death and clutter, which are fitted by place on the
tracks as they stand. With the joins fixed, a track is kept if its term is positive. With the kept
tracks fixed, the best joins among all proposals are one linear assignment. A join's term is the
log odds of its link, what the rates add to them, and the price of the birth that it spares.
"""

from dataclasses import dataclass

import numpy as np

from phenomot.data.arrays import Bools, Floats, Floats32, Ints
from phenomot.matching.assignment import assign
from phenomot.matching.marginals import marginals
from phenomot.tracking.auto.linking.constraints import enforce_cannot_link
from phenomot.tracking.auto.linking.link_cost import JUMP_ODDS
from phenomot.tracking.auto.model.rates import Census, is_closed
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.networks.join_features import join_features
from phenomot.tracking.auto.networks.mlp import load_mlp
from phenomot.tracking.auto.records import DUPLICATE, POSITION_ODDS
from phenomot.tracking.auto.refine.false_tracks import reject_false_tracks
from phenomot.tracking.auto.refine.proposals import propose
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.tracklets import Tracklets, cut_before
from phenomot.tracking.auto.user_cues import FORBIDDEN
from phenomot.tracking.population import HeadCount

_ROUNDS = 2
_MIN_GAP = 4  # missed frames, from which a link is a join; a shorter gap is a miss wherever it lies
# Beyond these log odds a link's own count for a share, so that the rates can overrule them: about
# 1 in 500 of the surest links is wrong, and what is hidden for long may turn up anywhere.
_LINK_ODDS, _BEYOND, _FAR_BEYOND = (-4.0, 5.0), 0.2, 20.0
# The size of the join MLP's log odds, and what they count for. Its mild opinions are mostly about
# the simulator, and only its strong ones carry over to real scenes.
_TRUST = (3.0, 8.0), (0.3, 1.0)
_OPEN_PRICE, _PRICE_SLOPE = -1.0, 6.0  # log odds of a birth: at a turnover of 1, and per log below
_LEAST_TURNOVER = 0.02
_COUNTED = 10  # rows on both sides, from which a break makes one more object to count
_STAKE, _LONG = 1.5, 200  # further log odds between tracks of so many rows: a break costs most
_STANDING = 20.0  # log odds for a join that stands and pays: relinking has weighed its rivals
_ANYWHERE = np.log(1.5 * JUMP_ODDS)  # log odds by position, below which it says nothing
_UNLIKELY = -2.0  # log odds of a link that would not be made in an open scene
_FORCED_CONFIDENCE = 0.5  # at most, of a join that only the head count speaks for


@dataclass(frozen=True)
class Joins:
    """E proposed joins, in the order of the tracklets that they leave.

    Attributes:
        earlier: (E,) rows.
        later: (E,) rows.
        link_odds: (E,) log odds, to which the join MLP adds what it makes of the features.
        features: (E, F).
        prices: (E,) log odds of the birth that each would spare.
        closed: (E,) its sequence shows that there are no births.
        forced: (E,) only the head count speaks for it.
    """

    tracklets: Tracklets
    earlier: Ints
    later: Ints
    link_odds: Floats
    features: Floats32
    prices: Floats
    closed: Bools
    forced: Bools

    @property
    def ends(self) -> tuple[Ints, Ints]:
        """(E,) the tracklet that each leaves, and the one that it reaches."""
        return self.tracklets.of_row[self.earlier], self.tracklets.of_row[self.later]


def optimise(scene: TrackingScene, model: SceneModel, head_count: HeadCount) -> None:
    """Choose which tracks of a linked scene are real, and how their tracklets are joined."""
    for _ in range(_ROUNDS):
        reject_false_tracks(scene, model, head_count)
        join_tracklets(scene, model, head_count)


def proposed_joins(scene: TrackingScene, model: SceneModel, head_count: HeadCount) -> Joins:
    """Fit the rates on the kept tracks, and return the joins that could be made between them."""
    # Under a head count no gap is taken for a departure, and population.py finds who returns.
    tracklets = Tracklets.of(scene, len(scene.frames) if head_count else _MIN_GAP)
    census = Census.of(scene, tracklets)
    links = propose(scene, model, tracklets, None if head_count else census)
    of_sequence = join_features(scene, tracklets, census, links.earlier, links.later)
    link_odds = np.clip(links.log_odds, *_LINK_ODDS)
    link_odds += _BEYOND * np.clip(links.log_odds - link_odds, -_FAR_BEYOND, _FAR_BEYOND)
    features = np.column_stack([link_odds, of_sequence, links.features]).astype(np.float32)
    link_odds[links.log_odds < FORBIDDEN / 2] = FORBIDDEN
    steps = scene.rows["frame"][links.later].astype(np.int64)
    turnover = np.minimum(census.turnover(steps), 1) + _LEAST_TURNOVER
    prices = _OPEN_PRICE - _PRICE_SLOPE * np.log(turnover)
    closed = is_closed(scene, tracklets, census, steps)
    forced = links.features[:, POSITION_ODDS] < _ANYWHERE
    forced |= (closed | bool(head_count)) & (link_odds < _UNLIKELY)
    ends = links.earlier, links.later
    return Joins(tracklets, *ends, link_odds, features, prices, closed, forced)


def _gains(joins: Joins, by_rates: Floats) -> Floats:
    """Return (E,) what each join adds to the objective, given the join MLP's log odds."""
    tracklets = joins.tracklets
    shorter = np.minimum(tracklets.rows_before[joins.earlier], tracklets.rows_after[joins.later])
    log_odds: Floats = joins.link_odds + by_rates * np.interp(np.abs(by_rates), *_TRUST)
    log_odds += joins.prices * np.minimum(shorter / _COUNTED, 1)
    log_odds += _STAKE * np.minimum(shorter / _LONG, 1)
    needed = joins.closed & (joins.link_odds > FORBIDDEN)
    log_odds[needed] = np.logaddexp(log_odds[needed], 1)
    return log_odds


def join_tracklets(scene: TrackingScene, model: SceneModel, head_count: HeadCount) -> None:
    """Make the best joins between the kept tracklets, in place of those that stand."""
    rows = scene.rows
    if rows["dropped"].all():
        return
    joins = proposed_joins(scene, model, head_count)
    by_rates, heads = load_mlp("joins")(joins.features), joins.tracklets.heads
    gains = _gains(joins, by_rates)
    stands = (rows["next"][joins.earlier] == joins.later) & (gains > 0)
    best = assign(*joins.ends, gains + _STANDING * stands, len(heads), len(heads))
    best = best[best >= 0]
    # Prices and stakes say what is worth joining, and not how likely a join is to be right.
    probabilities = marginals(*joins.ends, joins.link_odds + by_rates, len(heads), len(heads))
    probabilities[joins.forced] *= _FORCED_CONFIDENCE

    cut_before(rows, heads)
    rows["confidence"][heads], rows["forced"][heads] = 0, False
    np.maximum.at(rows["confidence"], joins.later, probabilities.astype(np.float32))
    earlier, later = joins.earlier[best], joins.later[best]
    _drop_after(scene, earlier)
    rows["next"][earlier], rows["previous"][later] = later, earlier
    rows["confidence"][later], rows["forced"][later] = probabilities[best], joins.forced[best]
    enforce_cannot_link(scene)


def _drop_after(scene: TrackingScene, last: Ints) -> None:
    """Reject what follows some rows in their tracklets, as second boxes."""
    rows = scene.rows
    duplicates = rows["next"][last]
    cut_before(rows, duplicates[duplicates >= 0])
    while len(duplicates := duplicates[duplicates >= 0]):
        rows["dropped"][duplicates], rows["reject_reason"][duplicates] = True, DUPLICATE
        duplicates = rows["next"][duplicates]
