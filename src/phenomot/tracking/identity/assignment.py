"""Assigns fragments to individuals by hard EM: search, learn from the result, and search again."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.tracking.identity.constraints import Constraints
from phenomot.tracking.identity.fragments import SURE, Fragments
from phenomot.tracking.identity.individuals import Gallery, Reliability
from phenomot.tracking.identity.paths import ANYWHERE
from phenomot.tracking.identity.search import LinkSearch

_ROUNDS = 2
_MOST_REPAIRS = 20
_LEAST_RESIDENTS = 0.85  # the share of a closed scene's individuals that are seen early and late
# How many of the known individuals a newcomer is expected to resemble.
_ALWAYS_NOTICED, _MOSTLY_NOTICED = 0.05, 0.5
_IN_VIEW = 5  # frames from one sighting to the next, within which an animal has not been away
_SHARED = 0.25  # of its frames, that an individual may share with one that it is merged into
_BRIEF = 60  # frames, held between a thirtieth and a fifth of the recording
_LEAST_RESIDENTS = 0.85  # the share of its individuals that are seen both early and late
_NOBODY = -0.1  # log odds that a fragment shows none of the known individuals, in an open scene
_FOR_A_BOX = 0.5  # log odds that rejecting one costs, under a head count
_NEVER = -1e6
_MOST_CONFIDENCE = 0.999


@dataclass(frozen=True, eq=False)
class Solution:
    """The new tracks through F fragments.

    Attributes:
        previous: (F,) the fragment that each follows, or -1.
        chains: (F,) the first fragment of each one's track; -1 if it is rejected.
        confidence: (F,) of the link from `previous`.
        plausible: (F,) whether position supports that link, so that a gap in it may be filled.
    """

    fragments: Fragments
    individuals: int
    previous: Ints
    chains: Ints
    confidence: Floats
    plausible: Bools

    @property
    def changed_links(self) -> int:
        """The number of links that the tracker had not made."""
        return int(np.sum((self.previous >= 0) & (self.previous != self.fragments.previous)))


def refine(gallery: Gallery, search: LinkSearch, evidence: Floats) -> tuple[Floats, Reliability]:
    """Return better (F, K) evidence, learned from all the fragments that it assigns."""
    for _ in range(_ROUNDS):
        labels = search.best(evidence, np.full(len(evidence), _NOBODY))[0]
        labels = labels if (labels >= 0).any() else evidence.argmax(axis=1)
        evidence, calibration = gallery.evidence(_merged(gallery.fragments, labels, evidence))
    return evidence, calibration


def assign(
    gallery: Gallery,
    search: LinkSearch,
    constraints: Constraints,
    evidence: Floats,
    calibration: Reliability,
) -> Solution:
    """Return the best tracks for the (F, K) `evidence` that meet the constraints."""
    fragments, most = gallery.fragments, constraints.most
    if most:
        # Those that were never seen well have no known look, and are followed by position.
        evidence = np.pad(evidence[:, :most], [(0, 0), (0, max(most - evidence.shape[1], 0))])
    count = evidence.shape[1]
    for_nobody, allowed = np.full(len(fragments), _NOBODY), evidence.copy()
    labels = search.best(evidence, for_nobody)[0]
    mistaken, strange = calibration.look_alikes * count, _strangers(gallery, labels)
    closed = bool(most) or _is_closed(gallery, labels, mistaken)
    unique = closed or mistaken < _ALWAYS_NOTICED
    kept = np.logical_or.reduceat(constraints.kept, fragments.heads)
    if most:
        for_nobody = np.where(kept, _NEVER / 10, ANYWHERE - _FOR_A_BOX * fragments.lengths)
    elif closed:
        for_nobody = np.where(strange, _NOBODY, -1 - np.log(fragments.lengths))
    for _ in range(_MOST_REPAIRS):
        labels, previous = search.best(allowed, for_nobody)
        plausible = search.log_odds(previous) > ANYWHERE
        if not most:
            previous = _cautious(fragments, labels, previous, plausible, unique)
        wrong = _violations(fragments, constraints, previous)
        if not (labels[wrong] >= 0).any():
            break
        wrong = wrong[labels[wrong] >= 0]
        allowed[wrong, labels[wrong]] = _NEVER
    previous[_violations(fragments, constraints, previous)] = -1
    chains = _chains(previous)
    if closed:
        chains[
            labels < 0 if most else _scraps(fragments, kept | strange | (labels >= 0), previous)
        ] = -1
        previous[chains < 0] = -1
    confidence = _confidence(fragments, labels, previous, evidence)
    individuals = len(np.unique(labels[labels >= 0]))
    return Solution(fragments, individuals, previous, chains, confidence, plausible)


def _is_closed(gallery: Gallery, labels: Ints, mistaken: float) -> bool:
    """Return whether the same individuals are there from start to end.

    Newcomers that are `mistaken` for known ones would make it seem so. If that is likely, there
    must also have been a moment with all of them in view.
    """
    fragments, names = gallery.fragments, np.unique(labels[labels >= 0])
    in_view = np.bincount(fragments.paths.steps)
    unproven = mistaken > _MOSTLY_NOTICED and len(names) > gallery.crowd
    if unproven or len(names) < max(np.median(in_view), 1):
        return False
    early, late = fragments.first < len(in_view) / 3, fragments.last > 2 * len(in_view) / 3
    residents = np.isin(names, np.intersect1d(labels[early], labels[late]))
    return bool(residents.mean() >= _LEAST_RESIDENTS)


def _strangers(gallery: Gallery, labels: Ints) -> Bools:
    """Return the fragments of those tracks that are seen well, and resemble nobody."""
    tracks = gallery.fragments.tracks
    unknown = np.bincount(tracks, gallery.counts * (labels < 0))
    return np.asarray((2 * unknown > np.bincount(tracks, gallery.views_of))[tracks])


def _merged(fragments: Fragments, labels: Ints, evidence: Floats) -> Ints:
    """Return labels from 0, the most seen first, in which one individual has not two.

    Two labels that hardly ever share a frame, and of which one turns up just as the other
    vanishes, are one animal in two lights or postures.
    """
    paths, labels = fragments.paths, labels.copy()
    seen = np.zeros((labels.max() + 2, paths.steps.max() + 1), np.bool_)
    seen[labels[fragments.of_sighting], paths.steps] = True
    frames = seen[:-1].sum(axis=1)
    for label in np.argsort(frames, kind="stable")[np.sort(frames) > 0]:
        own = np.flatnonzero(seen[label])
        hosts = np.flatnonzero(seen[:-1, own].sum(axis=1) <= _SHARED * len(own))
        hosts = hosts[frames[hosts] >= len(own)]
        mine = labels == label
        log_odds = np.average(evidence[mine][:, hosts], axis=0, weights=fragments.lengths[mine])
        log_odds -= ANYWHERE * np.array([_handovers(seen[label], seen[host]) for host in hosts])
        if len(hosts) and log_odds.max() > -ANYWHERE / 2:
            host = hosts[log_odds.argmax()]
            labels[mine], frames[host], frames[label] = host, frames[host] + frames[label], 0
            seen[host] |= seen[label]
    rank = np.argsort(np.argsort(-frames, kind="stable"))
    return np.where(labels >= 0, rank[labels], -1)


def _handovers(first: Bools, second: Bools) -> int:
    """Count how often one of two (T,) presences ends as the other begins."""
    alone = np.flatnonzero(first != second)
    return int(np.sum((np.diff(alone) <= _IN_VIEW) & np.diff(first[alone])))


def _cautious(
    fragments: Fragments, labels: Ints, previous: Ints, plausible: Bools, unique: bool
) -> Ints:
    """Return the links without those joins and cuts that looks alone cannot justify.

    Unless looks are `unique`, they only make exchanges that position supports. And a track is
    not ended only for a new one to start, unless the animal was out of sight and is another.
    """
    before = fragments.previous
    exchanged = plausible & ((before >= 0) | np.isin(previous, before))
    previous = np.where((labels >= 0) & (unique | exchanged) | (previous == before), previous, -1)
    loose = (previous < 0) & (before >= 0) & ~np.isin(before, previous)
    away = fragments.first - fragments.last[before] > _IN_VIEW
    another = unique & away & (labels >= 0) & (labels[before] >= 0)
    return np.where(loose & ~another, before, previous)


def _violations(fragments: Fragments, constraints: Constraints, previous: Ints) -> Ints:
    """Return the fragments that may not stay in their chains."""
    new = np.flatnonzero((previous >= 0) & (previous != fragments.previous))
    links = fragments.tails[previous[new]], fragments.heads[new]
    wrong = constraints.violations(_chains(previous)[fragments.of_sighting], *links)
    return fragments.of_sighting[wrong]


def _chains(previous: Ints) -> Ints:
    """Return the first member of each one's linked list, by pointer jumping."""
    first = np.where(previous >= 0, previous, np.arange(len(previous)))
    while ((further := first[first]) != first).any():
        first = further
    return first


def _scraps(fragments: Fragments, vouched: Bools, previous: Ints) -> Bools:
    """Return the brief chains of a closed scene that are second boxes, or glimpses of someone."""
    chains, frames = _chains(previous), fragments.last.max()
    brief = np.bincount(chains, fragments.lengths) <= np.clip(_BRIEF, frames / 30, frames / 5)
    return np.asarray((brief & (np.bincount(chains, vouched) == 0))[chains])


def _confidence(fragments: Fragments, labels: Ints, previous: Ints, evidence: Floats) -> Floats:
    """Return the chance that both ends of each link show their individual, by looks alone.

    An end has the evidence of all the fragments that the tracker surely links to it. A link of the
    tracker's own keeps its confidence if that is higher.
    """
    own = np.where(previous == fragments.previous, fragments.paths.confidence[fragments.heads], 0)
    run = np.cumsum((own < SURE) | (previous < 0)) - 1
    totals = np.add.reduceat(evidence, np.flatnonzero(np.diff(run, prepend=-1)))
    chances = softmax(np.pad(totals, [(0, 0), (0, 1)]), axis=1)
    by_looks = chances[run, labels] * chances[run[previous], labels] * (labels >= 0)
    return np.asarray(np.maximum(own, np.minimum(by_looks, _MOST_CONFIDENCE)))
