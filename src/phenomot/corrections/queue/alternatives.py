"""Candidate links that the tracks do not have, from a nearest-neighbour search.

Making the link x -> y frees the sighting after x and the one before y, which may then be linked to
each other. That is a swap if both exist, and the mending of a break if neither does.

The whole sequence is searched once. After an edit only the best of those are weighed again, with
the ones that edits have opened, so an answer takes no longer in a long recording.
"""

from typing import Self

import numpy as np

from phenomot.corrections.editable_tracks import EditableTracks
from phenomot.corrections.queue import ranking
from phenomot.corrections.queue.link_costs import LinkCosts
from phenomot.data.arrays import Bools, Floats, Ints

#: The chance below which nothing is asked.
MIN_CHANCE = 0.01
_SHORTLIST = 2000  # links that get a second look: the least sure, and the longest in space and time
_EVEN_CHANCE = 0.01  # a chance at which a lone sequel is as likely wrong as right
_ENDS = 300  # tracks that may go on in one that an edit has cut loose

_NEAREST = 3  # candidates in each frame that is looked at
_LOOKED = 3  # frames after a track's end in which any sighting may continue it
_STARTS = 30  # tracks that start next after an end, and may continue it however late
_CELLS = 1_000_000  # distances computed at a time


class Alternatives:
    """The alternatives to the links of one sequence, and their chances.

    Attributes:
        unsure: The rows whose links the tracker was least sure of.
        pairs: (E, 2) all alternatives of the first search, the likeliest first.
    """

    def __init__(self, tracks: EditableTracks) -> None:
        self.tracks = tracks
        self.costs = costs = LinkCosts(tracks)
        later = np.flatnonzero((tracks.track >= 0) & (tracks.previous >= 0))
        confidence = tracks.confidence[later]
        self._has_confidence = bool(np.isfinite(confidence).any())
        self.unsure = later[largest(-np.nan_to_num(confidence, nan=1.0), _SHORTLIST)]
        leaps = np.abs(costs.centres(later) - costs.centres(tracks.previous[later]))
        gaps = tracks.step[later] - tracks.step[tracks.previous[later]]
        longest = [later[largest(leaps, _SHORTLIST)], later[largest(gaps, _SHORTLIST)]]
        self._returns = np.intersect1d(longest[1], later[gaps > 1])  # rows that end a gap
        doubted = np.concatenate([self.unsure, *longest])
        heads, tails = tracks.ends()
        ends = np.sum(tracks.step[tails] < len(tracks.base.clock) - 1)
        edge = (len(tracks.base.clock) - 1) * np.array([0.05, 0.95])
        at_edges = np.sum(tracks.step[heads] <= edge[0]), np.sum(tracks.step[tails] >= edge[1])
        self._closed = float(min(at_edges) / (len(tails) + 1)) ** 2
        self._rates = (np.array([ends, np.sum(tracks.step[heads] > 0)]) + 1) / (len(later) + 1)
        pairs, chance = self._weigh(self._around(np.append(tracks.previous[doubted], tails), heads))
        self.pairs = pairs[np.argsort(-chance, kind="stable")]
        self._likely = self.pairs[: np.sum(chance > MIN_CHANCE / 4)]
        self._next, self._heads = tracks.next.copy(), heads

    @classmethod
    def of(cls, tracks: EditableTracks) -> Self:
        """Return the alternatives of some tracks, which are searched for only once."""
        if cls not in tracks.derived:
            tracks.derived[cls] = cls(tracks)
        found: Self = tracks.derived[cls]
        return found

    def likeliest(self, count: int | None) -> tuple[Ints, Floats]:
        """Return (E, 2) about `count` of the alternatives that are open now, and their chances."""
        tracks, (heads, tails) = self.tracks, self.tracks.ends()
        changed = np.flatnonzero(tracks.next[: len(self._next)] != self._next)
        anchors = [changed, tracks.next[changed]]
        if len(starts := np.setdiff1d(heads, self._heads)):
            apart = np.abs(tracks.step[tails] - tracks.step[starts, None]).min(axis=0)
            anchors.append(tails[largest(-apart, _ENDS)])
        kept = self._likely[_are_open(tracks, self._likely)][:count]
        return self._weigh(np.vstack([kept, self._around(np.concatenate(anchors), starts)]))

    def terms(self, pairs: Ints) -> Floats:
        """Return what the chance of each pair is computed from."""
        return ranking.terms(self.costs, pairs, self._rates)

    def chances(self, pairs: Ints) -> Floats:
        """Return the chance that each of (E, 2) pairs is a true link."""
        return ranking.chances(self.terms(pairs), self._has_confidence)

    def _around(self, anchors: Ints, starts: Ints) -> Ints:
        """Return alternatives to the links that leave `anchors`, and to some tracks' starts."""
        tracks = self.tracks
        starts = starts[tracks.step[starts] > 0]
        near = _nearest(self.costs, starts, tracks.step[starts] - 1)
        anchors = np.union1d(anchors, near)
        anchors = anchors[(anchors >= 0) & (tracks.track[anchors] >= 0)]
        hidden = _hidden_together(self.costs, anchors, self._returns)
        return np.vstack([_candidates(self.costs, anchors, tracks.ends()[0]), hidden])

    def _weigh(self, pairs: Ints) -> tuple[Ints, Floats]:
        pairs = np.unique(pairs[_are_open(self.tracks, pairs)], axis=0)
        chance = self.chances(pairs)
        # Where few objects come or go, a track that stops has a sequel, however poor the best is.
        stops = (self.tracks.next[pairs[:, 0]] < 0) & (self.tracks.previous[pairs[:, 1]] < 0)
        which = np.unique(pairs[stops, 0], return_inverse=True)[1]
        share = chance[stops] / (np.bincount(which, chance[stops])[which] + _EVEN_CHANCE)
        chance[stops] = np.maximum(chance[stops], self._closed * share)
        return pairs, chance


def largest(values: Floats | Ints, count: int | None) -> Ints:
    """Return the positions of the `count` largest values, in no order."""
    if count is None or len(values) <= count:
        return np.arange(len(values))
    return np.argpartition(-values, count)[:count]


def _nearest(costs: LinkCosts, rows: Ints, steps: Ints) -> Ints:
    """Return (R, K) the sightings that are nearest to each row in some frame of its own, or -1."""
    tracks = costs.tracks
    near = np.full((len(rows), _NEAREST), -1)
    chunk = _CELLS // tracks.most_in_a_frame + 1
    for start in range(0, len(rows), chunk):
        part = slice(start, start + chunk)
        others = tracks.rows_in(steps[part])
        away = np.abs(costs.centres(others) - costs.centres(rows[part])[:, None])
        away[(others < 0) | (tracks.track[others] < 0)] = np.inf
        near[part] = _smallest(away, others)
    return near


def _smallest(values: Floats, rows: Ints) -> Ints:
    """Return (R, K) those of (R, C) rows with the least finite values, filled up with -1."""
    best, lines = np.full((len(rows), _NEAREST), -1), np.arange(len(rows))
    for k in range(min(_NEAREST, rows.shape[1])):
        place = values.argmin(axis=1)
        best[:, k] = np.where(np.isfinite(values[lines, place]), rows[lines, place], -1)
        values[lines, place] = np.inf
    return best


def _candidates(costs: LinkCosts, anchors: Ints, heads: Ints) -> Ints:
    """Return (E, 2) pairs of an anchor and a sighting that might be its next."""
    tracks = costs.tracks
    step, following = tracks.step[anchors], tracks.next[anchors]
    limit = np.where(following >= 0, tracks.step[following], step + _LOOKED)
    limit = np.minimum(limit, len(tracks.base.clock) - 1)
    looks = [(anchors[limit > step], limit[limit > step])]
    looks += [(anchors[limit > step + n], step[limit > step + n] + n) for n in range(1, _LOOKED)]
    pairs = [_paired(rows, _nearest(costs, rows, steps)) for rows, steps in looks]
    tails = anchors[following < 0]
    if len(heads):
        heads = heads[np.argsort(tracks.step[heads], kind="stable")]
        places = tracks.step[heads].searchsorted(tracks.step[tails], "right")[:, None] + np.arange(
            _STARTS
        )
        later = heads[np.minimum(places, len(heads) - 1)]
        away = np.abs(costs.centres(later) - costs.centres(tails)[:, None]) + 1e-6
        away *= np.maximum(tracks.step[later] - tracks.step[tails][:, None], 1) ** 0.25
        pairs.append(_paired(tails, _smallest(np.where(places < len(heads), away, np.inf), later)))
    return np.concatenate(pairs)


def _hidden_together(costs: LinkCosts, anchors: Ints, returns: Ints) -> Ints:
    """Return (E, 2) pairs of a row before a gap, and the nearest that end gaps of the same time."""
    tracks, step = costs.tracks, costs.tracks.step
    following = tracks.next[anchors]
    until = np.where(following >= 0, step[following], len(tracks.base.clock))
    anchors, until = (values[until > step[anchors] + 1] for values in (anchors, until))
    away = np.abs(costs.centres(returns) - costs.centres(anchors)[:, None])
    is_apart = step[returns] <= step[anchors, None]
    is_apart |= step[tracks.previous[returns]] >= until[:, None]
    away[is_apart | (tracks.track[returns] == tracks.track[anchors, None])] = np.inf
    return _paired(anchors, _smallest(away, np.broadcast_to(returns, away.shape)))


def _paired(rows: Ints, others: Ints) -> Ints:
    pairs = np.column_stack([np.repeat(rows, others.shape[1]), others.ravel()])
    return pairs[pairs[:, 1] >= 0]


def _are_open(tracks: EditableTracks, pairs: Ints) -> Bools:
    """Return which of (E, 2) pairs the tracks and the reviewer's answers leave possible."""
    (x, y), size, step = pairs.T, len(tracks.step), tracks.step
    after, before = tracks.next[x], tracks.previous[y]
    possible: Bools = (tracks.track[x] >= 0) & (tracks.track[y] >= 0) & (after != y)
    # There must be a moment that both links, and the two new ones, span.
    latest = np.maximum(step[x], np.where(before < 0, 0, step[before]))
    possible &= (after < 0) | (~tracks.checked[after] & (step[after] > latest))
    possible &= (before < 0) | ~tracks.checked[y]
    possible &= tracks.track[x] != tracks.track[y]
    possible &= ~np.isin(x * size + y, [a * size + b for a, b in tracks.parted])
    return possible
