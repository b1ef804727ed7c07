"""Chains the finished tracks of a preset into a known number of individuals, by distance."""

import numpy as np

from phenomot.data import Detections, Hints
from phenomot.data.arrays import Bools, Ints
from phenomot.tracking.live.constraints import HintGates
from phenomot.tracking.population import BOX_REWARD, HeadCount, best_chains
from phenomot.tracking.result import Assignments

# Any later track may be a successor. Beyond so many pairs, only the next few to start are tried.
_MAX_JOINS, _NEXT_TRACKS = 4_000_000, 300


def enforce_population(
    detections: Detections,
    assignments: Assignments,
    head_count: HeadCount,
    rules: HintGates,
    hints: Hints,
) -> None:
    """Rewrite `assignments` so that no quota of the head count has more identities than it may."""
    rows = np.flatnonzero(assignments.ids > 0)
    ids, firsts, labels = np.unique(assignments.ids[rows], return_index=True, return_inverse=True)
    groups = np.full(len(ids), -1) if hints.group is None else hints.group[rows[firsts]]
    full = [one for one in head_count.quotas(groups) if np.count_nonzero(one[0]) > one[1]]
    for rivals, count in full:
        own = rows[rivals[labels]]
        individual = _chain(detections, assignments, own, count, rules, hints.parted)
        assignments.ids[own] = individual + assignments.ids.max()
        assignments.reject(own[individual < 0], head_count.surplus_reason)
    if full:
        kept = assignments.ids > 0
        assignments.ids[kept] = np.unique(assignments.ids[kept], return_inverse=True)[1] + 1


def _chain(
    detections: Detections,
    assignments: Assignments,
    rows: Ints,
    population: int,
    rules: HintGates,
    parted: Ints | None,
) -> Ints:
    """Return the individual of each of some rows, from 1, or -1; and mark the forced links."""
    steps, centres = detections.clock.index(detections.frames), detections.centres
    given, rows = rows, rows[np.argsort(steps[rows], kind="stable")]
    # Tracks are numbered from 0, in the order in which they start.
    _, firsts, labels = np.unique(assignments.ids[rows], return_index=True, return_inverse=True)
    labels, heads = firsts.argsort().argsort()[labels], rows[np.sort(firsts)]
    tails = rows[::-1][np.unique(labels[::-1], return_index=True)[1]]
    track_of = np.full(len(detections), -1)
    track_of[rows] = labels
    apart = np.sort(track_of[np.asarray([] if parted is None else parted, np.int64).reshape(-1, 2)])
    apart = apart[(apart[:, 0] >= 0) & (apart[:, 0] < apart[:, 1])]

    earlier, later = _joins(steps[heads], steps[tails], population)
    distances = np.linalg.norm(centres[heads[later]] - centres[tails[earlier]], axis=1)
    size = float(np.median(detections.boxes[rows, 2:])) or distances.max(initial=1.0) / 100
    log_odds = -2 * np.log1p(distances / size) - np.log(steps[heads[later]] - steps[tails[earlier]])
    log_odds[~rules.allows(tails[earlier], heads[later])] = np.nan
    rewards = BOX_REWARD * np.bincount(labels).astype(np.float64)
    while True:
        joins, kept = best_chains(earlier, later, log_odds, rewards, population)
        joins = joins[joins >= 0]
        individual = _individuals(earlier[joins], later[joins], kept)
        first, second = individual[apart].T
        if not len(reunited := apart[(first == second) & (first > 0), 1]):
            break
        log_odds[joins[np.isin(later[joins], reunited)]] = np.nan
    assignments.forced[heads[later[joins]]] = True
    return np.asarray(individual[track_of[given]])


def _joins(starts: Ints, ends: Ints, population: int) -> tuple[Ints, Ints]:
    """Return (J,) earlier tracks, and (J,) tracks that start after each has ended."""
    width = min(len(starts), max(_MAX_JOINS // len(starts), population + _NEXT_TRACKS))
    later = np.searchsorted(starts, ends + 1)[:, None] + np.arange(width)
    earlier, slot = np.nonzero(later < len(starts))
    return earlier, later[earlier, slot]


def _individuals(earlier: Ints, later: Ints, kept: Bools) -> Ints:
    """Return (K,) the chain of each track, from 1, or -1. `earlier` rises."""
    opens = kept.copy()
    opens[later] = False
    individual = np.where(opens, np.cumsum(opens), -1)
    for before, after in zip(earlier, later, strict=True):
        individual[after] = individual[before]
    return individual
