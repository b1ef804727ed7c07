"""Finds the individuals among fragments by constrained clustering, and calibrates the evidence.

Nothing is labelled. Views of one fragment show one individual, and simultaneous fragments show two.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.cluster import hierarchy
from scipy.special import softmax

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.tracking.identity.fragments import Fragments
from phenomot.tracking.identity.plda import Plda, precision_of
from phenomot.tracking.identity.views import Views

_LEAST_VIEWS, _LEAST_KNOWN = 4.0, 12.0  # views of an anchor, and of an individual
_ANCHORS = (25, 200, 1000)  # for each animal in view; and the fewest and most that this may ask for
_ROUNDS, _FOLDS = 3, 4
_LEAST_JOIN = -5.0  # log odds; they run low until the individuals have been learned
_WEIGHTS = 2.0 ** np.arange(-4, 0.5, 0.5)
_APART = 1e9  # the distance of simultaneous fragments, which no average may bridge
_PRIOR_PAIRS = 20  # so that a few pairs decide nothing
_CHUNK = 4096  # pairs that are scored at once


@dataclass(frozen=True)
class Reliability:
    """How far the evidence can be trusted, by fragments that the metric had not seen.

    Attributes:
        weight: The factor on log likelihood ratios that predicts best.
        agreement: The share of fragments whose start and end are taken for the same individual.
        steadiness: The same for two fragments of one tracklet, which lie further apart. A look that
            drifts, as with posture in a side view, fails here.
        clashes: How often simultaneous fragments are taken for one individual, as a share of how
            often chance would have it. Light or posture that passes for identity gives about 1.
        look_alikes: The share of simultaneous pairs that resemble each other.
    """

    weight: float
    agreement: float
    steadiness: float
    clashes: float
    look_alikes: float

    @property
    def quality(self) -> float:
        """The worst of the three tests; 1 if the looks are wholly those of individuals."""
        return min(self.agreement, self.steadiness, 1 - self.clashes)


@dataclass(frozen=True, eq=False)
class Gallery:
    """The look of each of F fragments."""

    fragments: Fragments
    views: Views

    @cached_property
    def crowd(self) -> int:
        """The most animals that are in view at once."""
        return int(np.bincount(self.fragments.paths.steps).max())

    @cached_property
    def _of_view(self) -> Ints:
        return self.fragments.of_sighting[self.views.sightings]

    @cached_property
    def _means(self) -> tuple[Floats, Floats]:
        return self.views.means(self._of_view, len(self.fragments))

    @property
    def counts(self) -> Floats:
        """(F,) the summed weights of each fragment's views."""
        return self._means[1]

    @property
    def views_of(self) -> Ints:
        """(F,) the number of each fragment's views."""
        return np.bincount(self._of_view, minlength=len(self.fragments))

    @cached_property
    def _precisions(self) -> Floats:
        return precision_of(self.counts)

    @cached_property
    def anchors(self) -> Ints:
        """The fragments from which the individuals are found: each track's best, then the rest."""
        counts, (each, fewest, most) = self.counts, _ANCHORS
        best = np.argsort(-counts, kind="stable")
        best = best[counts[best] >= _LEAST_VIEWS]
        leading = np.unique(self.fragments.tracks[best], return_index=True)[1]
        best = np.append(best[np.sort(leading)], np.delete(best, leading))
        return np.sort(best[: np.clip(each * self.crowd + len(leading), fewest, most)])

    @cached_property
    def _rivals(self) -> Bools:
        return self.fragments.simultaneous(self.anchors)

    @property
    def has_rivals(self) -> bool:
        """Whether some anchors are simultaneous to show how individuals differ."""
        return bool(self._rivals.any())

    def cluster(self, plda: Plda) -> Ints:
        """Return (F,) each anchor's individual, the best seen first, and -1 for the others.

        Average linkage and the metric take turns, starting from `plda`.
        """
        labels = np.full(len(self.fragments), -1)
        for turn in range(_ROUNDS):
            if turn:
                plda = Plda.fit(self.views, labels[self._of_view])
            log_odds = self._pairwise(plda)
            least = np.clip(np.quantile(log_odds[self._rivals], 0.95), _LEAST_JOIN, 0)
            distances = np.where(self._rivals, _APART, log_odds.max() - log_odds)
            tree = hierarchy.linkage(distances[np.triu_indices(len(distances), 1)], "average")
            found = hierarchy.fcluster(tree, log_odds.max() - least, "distance") - 1
            seen = np.bincount(found, self.counts[self.anchors])
            labels[self.anchors] = np.argsort(np.argsort(-seen, kind="stable"))[found]
        known = max(np.count_nonzero(seen >= _LEAST_KNOWN), 1)
        return np.where(labels < known, labels, -1)

    def evidence(self, labels: Ints) -> tuple[Floats, Reliability]:
        """Return (F, K) calibrated log odds that a fragment shows an individual, and not just any.

        Each fragment is judged by a metric that was learned without it, against the other
        fragments that have a label among the (F,) `labels`.
        """
        count, fold = labels.max() + 1, np.arange(len(labels)) % _FOLDS
        log_odds = np.zeros((len(labels), count))
        ends, of_ends = self._ends(), np.zeros((2, len(self.anchors), count))
        for held in range(_FOLDS):
            others = np.where(fold == held, -1, labels)
            # An individual with one fragment cannot be held out.
            others = np.where(np.isin(labels, others), others, labels)
            plda = Plda.fit(self.views, others[self._of_view])
            own = np.flatnonzero((fold == held) & (self._precisions > 0.01))
            log_odds[own] = self._score(plda, labels, own, *(part[own] for part in self._means))
            mine = fold[self.anchors] == held
            for side, (means, counts) in enumerate(ends):
                held_out = self.anchors[mine], means[mine], counts[mine]
                of_ends[side, mine] = self._score(plda, labels, *held_out)
        calibration = self._calibrate(of_ends, log_odds[self.anchors], self._pairwise(plda))
        return calibration.weight * log_odds, calibration

    def _pairwise(self, plda: Plda) -> Floats:
        """Return (A, A) the log odds that two anchors show one individual."""
        points, precisions = (
            self._means[0][self.anchors] @ plda.axes,
            self._precisions[self.anchors],
        )
        log_odds = _table(plda, points, precisions, points * precisions[:, None], precisions)
        return (log_odds + log_odds.T) / 2

    def _score(self, plda: Plda, labels: Ints, own: Ints, means: Floats, counts: Floats) -> Floats:
        """Return (n, K) log odds for some views of the fragments `own`, leaving their own out."""
        known, worth = labels >= 0, self._precisions
        shares = self._means[0] @ plda.axes * worth[:, None]
        sums = np.zeros((labels.max() + 1, shares.shape[1]))
        np.add.at(sums, labels[known], shares[known])
        totals = np.bincount(labels[known], worth[known], len(sums)).astype(np.float64)
        points, precisions = means @ plda.axes, precision_of(counts)
        log_odds = _table(plda, points, precisions, sums, totals)
        inside = np.flatnonzero(known[own] & (totals[labels[own]] - worth[own] > 1))
        fragment, label = own[inside], labels[own[inside]]
        rest = sums[label] - shares[fragment], totals[label] - worth[fragment]
        log_odds[inside, label] = plda.log_odds(points[inside], precisions[inside], *rest)
        return log_odds

    def _ends(self) -> list[tuple[Floats, Floats]]:
        """Return the means and weights of the anchors' first and last thirds."""
        anchor = np.full(len(self.fragments), -1)
        anchor[self.anchors] = np.arange(len(self.anchors))
        bounds = np.searchsorted(self._of_view, [self._of_view, self._of_view + 1])
        along = (np.arange(len(self.views)) + 0.5 - bounds[0]) / (bounds[1] - bounds[0])
        return [
            self.views.means(np.where(end, anchor[self._of_view], -1), len(self.anchors))
            for end in (along < 1 / 3, along > 2 / 3)
        ]

    def _calibrate(self, of_ends: Floats, of_wholes: Floats, pairwise: Floats) -> Reliability:
        """Choose the weight by which a fragment's start best tells its own end from its rivals'."""

        def loss(weight: float) -> float:
            starts, ends = softmax(weight * of_ends, axis=2)
            odds = starts @ ends.T * of_ends.shape[2] + 1e-6
            return float(np.log1p(1 / odds.diagonal()).mean() + np.log1p(odds[self._rivals]).mean())

        best = of_wholes.argmax(axis=1)
        alike = best[:, None] == best
        tracklets = self.fragments.tracklets[self.fragments.heads[self.anchors]]
        steady = alike[np.triu(tracklets[:, None] == tracklets, 1)]
        agreement = np.mean(np.equal(*of_ends.argmax(axis=2)))
        return Reliability(
            float(min(_WEIGHTS[::-1], key=loss)),
            float(agreement),
            float((steady.sum() + _PRIOR_PAIRS * agreement) / (len(steady) + _PRIOR_PAIRS)),
            float(alike[self._rivals].mean() / alike.mean()),
            float(np.mean(pairwise[self._rivals] > 0)),
        )


def _table(plda: Plda, points: Floats, precisions: Floats, sums: Floats, totals: Floats) -> Floats:
    """Return (n, K) `Plda.log_odds` for all pairs, a few rows at a time."""
    parts = np.array_split(np.arange(len(points)), 1 + len(points) * len(sums) // _CHUNK)
    return np.vstack(
        [plda.log_odds(points[p, None], precisions[p, None], sums, totals) for p in parts]
    )
