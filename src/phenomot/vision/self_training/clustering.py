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


def cluster(votes: Floats, seeds: Floats, heat: Floats32, unit: float) -> Ints:
    """Return the object of each of (N, 5) votes, starting from (K, 5) seeds.

    Args:
        heat: (h, w) the chance that a centre is at each cell.
    """
    clusters, owners = seeds.copy(), np.empty(len(votes), np.int64)
    _settle(votes, clusters, 2, heat, unit, owners)
    alive, doubts = np.ones(len(seeds), np.bool_), np.abs(clusters[:, _MASS] - 1)
    for _ in range(4 * len(seeds) + 8):
        if doubts[worst := doubts.argmax()] < _NEAR_ONE:
            break
        doubts[worst] = 0
        away = ((clusters[:, :_MASS] - clusters[worst, :_MASS]) ** 2).sum(1)
        near = np.flatnonzero(alive)[np.argsort(away[alive], kind="stable")[:_NEIGHBOURS]]
        trial = clusters[near[near != worst]]
        if clusters[worst, _MASS] > 1:
            trial = np.vstack([trial, _halves(votes[owners == worst])])
        if not len(trial):
            continue
        chosen = np.zeros(len(clusters), np.bool_)
        chosen[near] = True
        local = votes[among := chosen[owners]]
        theirs = np.empty(len(local), np.int64)
        before = _settle(local, clusters[near], 1, heat, unit, theirs)
        if _settle(local, trial, 2, heat, unit, theirs) < before:
            owners[among] = theirs + len(clusters)
            alive[near], doubts[near] = False, 0
            clusters = np.vstack([clusters, trial])
            alive = np.append(alive, [True] * len(trial))
            doubts = np.append(doubts, np.abs(trial[:, _MASS] - 1))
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


def _halves(votes: Floats) -> Floats:
    """Return two seeds along the votes' principal axis."""
    shares = votes[:, _MASS] / votes[:, _MASS].sum()
    offsets = votes[:, :_MASS] - (mean := shares @ votes[:, :_MASS])
    spreads, axes = np.linalg.eigh(offsets.T * shares @ offsets)
    step = axes[:, -1] * np.sqrt(spreads[-1])
    return np.array([[*(mean - step), 0], [*(mean + step), 0]])
