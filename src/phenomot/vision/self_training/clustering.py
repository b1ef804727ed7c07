"""Splits touching objects: k-means on their cells' votes, with clusters dropped and split.

As in ISODATA, the number of clusters is not fixed. It changes while that brings the votes closer
together, each cluster's mass nearer to that of one object, and its mean onto a peak.

A vote is a row of five: x and y of the cell's object, in units of `unit` cells; its axis, weighted
by `AXIS_WEIGHT`; and how much of one object the cell is. A cluster is such a row too.
"""

import math

import numpy as np

from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.matching.jit import fast_kernel, inline

#: Of an object's axis beside its centre, in telling whose a cell is.
AXIS_WEIGHT = 0.5
_MASS = 4  # its column
_WHOLE = 0.4  # the cost of a squared error in an object's mass, beside the scatter of its votes
_EACH = 0.3  # the cost of one more object
_CENTRED = 0.3  # what it gains by lying on a peak
_NEIGHBOURS = 5  # clusters that a change may affect, which keeps the work linear in a crowd
_NEAR_ONE = 0.18  # how far a cluster's mass may be from 1 and stay as it is


@fast_kernel
def cluster(votes: Floats, seeds: Floats, heat: Floats32, unit: float) -> Ints:
    """Return the object of each of (N, 5) votes, starting from (K, 5) seeds, which it changes.

    Args:
        heat: (h, w) the chance that a centre is at each cell.
    """
    rounds, count = 4 * len(seeds) + 8, len(seeds)
    owners, theirs = np.empty(len(votes), np.int64), np.empty(len(votes), np.int64)
    _settle(votes, seeds, 2, heat, unit, owners)
    # A change makes new clusters. Those that it replaces get a doubt of -1, and settled ones 0.
    clusters = np.empty((count + rounds * (_NEIGHBOURS + 1), 5))
    doubts = np.empty(len(clusters))
    for k in range(count):
        _copy(seeds, k, clusters, k)
        doubts[k] = abs(seeds[k, _MASS] - 1)
    local, near = np.empty(votes.shape), np.empty((_NEIGHBOURS, 5))
    for _ in range(rounds):
        worst = 0
        for k in range(count):
            worst = k if doubts[k] > doubts[worst] else worst
        if doubts[worst] < _NEAR_ONE:
            break
        doubts[worst] = 0
        chosen, found = np.zeros(count, np.bool_), 0
        for _ in range(_NEIGHBOURS):
            best, least = -1, 1e30
            for k in range(count):
                distance = -1.0 if k == worst else _squared(clusters, k, clusters, worst)
                if doubts[k] >= 0 and not chosen[k] and distance < least:
                    best, least = k, distance
            if best >= 0:
                chosen[best] = True
                _copy(clusters, best, near, found)
                found += 1
        trial = clusters[count : count + found + (1 if near[0, _MASS] > 1 else -1)]
        if not len(trial):
            continue
        for k in range(1, found):
            _copy(near, k, trial, k - 1)
        if len(trial) > found:
            _halve(votes, owners, worst, trial[found - 1 :])
        size = 0
        for n in range(len(votes)):
            if chosen[owners[n]]:
                _copy(votes, n, local, size)
                size += 1
        before = _settle(local[:size], near[:found], 1, heat, unit, theirs)
        if _settle(local[:size], trial, 2, heat, unit, theirs) < before:
            for n in range(len(votes) - 1, -1, -1):
                if chosen[owners[n]]:
                    size -= 1
                    owners[n] = count + theirs[size]
            for k in range(count + len(trial)):
                if k >= count or chosen[k]:
                    doubts[k] = abs(clusters[k, _MASS] - 1) if k >= count else -1
            count += len(trial)
    return owners


@fast_kernel
def _settle(
    votes: Floats, clusters: Floats, steps: int, heat: Floats32, unit: float, owners: Ints
) -> float:
    """Take some of Lloyd's steps, in place, and return how bad the clusters then are."""
    for _ in range(steps):
        sums = np.zeros(clusters.shape)
        for n in range(len(votes)):
            least = 1e30
            for k in range(len(clusters)):
                distance = _squared(votes, n, clusters, k)
                if distance < least:
                    least, owners[n] = distance, k
            sums[owners[n], _MASS] += votes[n, _MASS]
            for d in range(_MASS):
                sums[owners[n], d] += votes[n, _MASS] * votes[n, d]
        for k in range(len(clusters)):
            clusters[k, _MASS] = sums[k, _MASS]
            for d in range(_MASS):
                clusters[k, d] = (sums[k, d] + 1e-6 * clusters[k, d]) / (sums[k, _MASS] + 1e-6)
    cost = 0.0
    axes = np.empty((len(clusters), 2))
    for k in range(len(clusters)):
        x = min(max(int(clusters[k, 0] * unit + 0.5), 0), heat.shape[1] - 1)
        y = min(max(int(clusters[k, 1] * unit + 0.5), 0), heat.shape[0] - 1)
        cost += _WHOLE * (clusters[k, _MASS] - 1) ** 2 + _EACH - _CENTRED * heat[y, x]
        # Where along its own axis a long body's centre lies is the least sure part of a vote.
        slack = math.sqrt(1 - math.exp(-math.hypot(clusters[k, 2], clusters[k, 3]) / AXIS_WEIGHT))
        angle = math.atan2(clusters[k, 3], clusters[k, 2]) / 2
        axes[k, 0], axes[k, 1] = slack * math.cos(angle), slack * math.sin(angle)
    for n in range(len(votes)):
        k = owners[n]
        along = (votes[n, 0] - clusters[k, 0]) * axes[k, 0]
        along += (votes[n, 1] - clusters[k, 1]) * axes[k, 1]
        cost += votes[n, _MASS] * (_squared(votes, n, clusters, k) - along * along)
    return cost


@inline
def _squared(votes: Floats, n: int, clusters: Floats, k: int) -> float:
    total = 0.0
    for d in range(_MASS):
        total += (votes[n, d] - clusters[k, d]) ** 2
    return total


@inline
def _copy(source: Floats, row: int, target: Floats, place: int) -> None:
    for d in range(_MASS + 1):
        target[place, d] = source[row, d]


@fast_kernel
def _halve(votes: Floats, owners: Ints, owner: int, halves: Floats) -> None:
    """Put two seeds along the principal axis of one cluster's votes, found by power iteration."""
    moments, mass = np.zeros((_MASS + 1, _MASS)), 1e-9  # the second ones, and then the first
    for n in range(len(votes)):
        if owners[n] == owner:
            mass += votes[n, _MASS]
            for d in range(_MASS):
                moments[_MASS, d] += votes[n, _MASS] * votes[n, d]
                for e in range(_MASS):
                    moments[e, d] += votes[n, _MASS] * votes[n, d] * votes[n, e]
    axis, spread = np.zeros((2, _MASS)), 1.0
    for step in range(24):
        total = 1e-24
        for d in range(_MASS):
            axis[step % 2, d] = 0.01 * (d + 1) if step == 0 else 0.0
            for e in range(_MASS):
                covariance = (moments[e, d] - moments[_MASS, d] * moments[_MASS, e] / mass) / mass
                axis[step % 2, d] += covariance * axis[1 - step % 2, e] / spread
            total += axis[step % 2, d] ** 2
        spread = math.sqrt(total)
    for d in range(_MASS):
        offset = axis[1, d] / math.sqrt(spread)
        halves[0, d], halves[1, d] = (
            moments[_MASS, d] / mass - offset,
            moments[_MASS, d] / mass + offset,
        )
