"""Searches a sequence for the likeliest alternatives to its links.

The whole sequence is searched once. After an edit only the best of those are weighed again, with
the ones that edits have opened, so an answer takes no longer in a long recording.
"""

import numpy as np

from phenomot.corrections.editable_tracks import EditableTracks
from phenomot.corrections.queue import alternatives, ranking
from phenomot.corrections.queue.link_odds import Likeness
from phenomot.data.arrays import Floats, Ints

#: The chance below which nothing is asked.
LEAST = 0.01
_SHORTLIST = 2000  # links that get a second look: the least sure, and the longest in space and time
_FAR_FETCHED = 0.01  # a chance at which a lone sequel is as likely wrong as right
_ENDS = 300  # tracks that may go on in one that an edit has cut loose


class Search:
    """The alternatives of one ledger.

    Attributes:
        unsure: The rows whose links the tracker was least sure of.
        pairs: (E, 2) all alternatives of the first search, the likeliest first.
    """

    def __init__(self, ledger: EditableTracks) -> None:
        self.ledger = ledger
        self.likeness = likeness = Likeness(ledger)
        later = np.flatnonzero((ledger.track >= 0) & (ledger.last >= 0))
        confidence = ledger.confidence[later]
        self._is_judged = bool(np.isfinite(confidence).any())
        self.unsure = later[largest(-np.nan_to_num(confidence, nan=1.0), _SHORTLIST)]
        leaps = np.abs(likeness.centres(later) - likeness.centres(ledger.last[later]))
        gaps = ledger.step[later] - ledger.step[ledger.last[later]]
        longest = [later[largest(leaps, _SHORTLIST)], later[largest(gaps, _SHORTLIST)]]
        doubted = np.concatenate([self.unsure, *longest])
        heads, tails = ledger.ends()
        ends = np.sum(ledger.step[tails] < len(ledger.base.clock) - 1)
        edge = (len(ledger.base.clock) - 1) * np.array([0.05, 0.95])
        at_edges = np.sum(ledger.step[heads] <= edge[0]), np.sum(ledger.step[tails] >= edge[1])
        self._closed = float(min(at_edges) / (len(tails) + 1)) ** 2
        self._rates = (np.array([ends, np.sum(ledger.step[heads] > 0)]) + 1) / (len(later) + 1)
        pairs, chance = self._weigh(self._around(np.append(ledger.last[doubted], tails), heads))
        self.pairs = pairs[np.argsort(-chance, kind="stable")]
        self._likely = self.pairs[: np.sum(chance > LEAST / 4)]
        self._next, self._heads = ledger.next.copy(), heads

    def likeliest(self, count: int | None) -> tuple[Ints, Floats]:
        """Return (E, 2) about `count` of the alternatives that are open now, and their chances."""
        ledger, (heads, tails) = self.ledger, self.ledger.ends()
        changed = np.flatnonzero(ledger.next[: len(self._next)] != self._next)
        anchors = [changed, ledger.next[changed]]
        if len(starts := np.setdiff1d(heads, self._heads)):
            apart = np.abs(ledger.step[tails] - ledger.step[starts, None]).min(axis=0)
            anchors.append(tails[largest(-apart, _ENDS)])
        kept = self._likely[alternatives.are_open(ledger, self._likely)][:count]
        return self._weigh(np.vstack([kept, self._around(np.concatenate(anchors), starts)]))

    def terms(self, pairs: Ints) -> Floats:
        """Return what the chance of each pair is computed from."""
        return ranking.terms(self.likeness, pairs, self._rates)

    def _around(self, anchors: Ints, starts: Ints) -> Ints:
        """Return alternatives to the links that leave `anchors`, and to some tracks' starts."""
        ledger = self.ledger
        starts = starts[ledger.step[starts] > 0]
        near = alternatives.nearest(self.likeness, starts, ledger.step[starts] - 1)
        anchors = np.union1d(anchors, near)
        anchors = anchors[(anchors >= 0) & (ledger.track[anchors] >= 0)]
        return alternatives.candidates(self.likeness, anchors, ledger.ends()[0])

    def _weigh(self, pairs: Ints) -> tuple[Ints, Floats]:
        pairs = np.unique(pairs[alternatives.are_open(self.ledger, pairs)], axis=0)
        chance = ranking.chances(self.terms(pairs), self._is_judged)
        # Where few objects come or go, a track that stops has a sequel, however poor the best is.
        stops = (self.ledger.next[pairs[:, 0]] < 0) & (self.ledger.last[pairs[:, 1]] < 0)
        which = np.unique(pairs[stops, 0], return_inverse=True)[1]
        share = chance[stops] / (np.bincount(which, chance[stops])[which] + _FAR_FETCHED)
        chance[stops] = np.maximum(chance[stops], self._closed * share)
        return pairs, chance


def largest(values: Floats | Ints, count: int | None) -> Ints:
    """Return the positions of the `count` largest values, in no order."""
    if count is None or len(values) <= count:
        return np.arange(len(values))
    return np.argpartition(-values, count)[:count]
