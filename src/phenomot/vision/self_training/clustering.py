"""Splits touching objects: k-means on their cells' votes, with clusters dropped and split.

As in ISODATA, the number of clusters is not fixed. It changes while that brings the votes closer
together, each cluster's mass nearer to that of one object, and its mean onto a peak.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.vq import vq

from phenomot.data.arrays import Bools, Floats, Floats32, Ints

#: Of an object's axis beside its centre, in telling whose a cell is.
AXIS_WEIGHT = 0.5
_WHOLE = 0.4  # the cost of a squared error in an object's mass, beside the scatter of its votes
_EACH = 0.3  # the cost of one more object
_CENTRED = 0.3  # what it gains by lying on a peak
_NEIGHBOURS = 5  # clusters that a change may affect, which keeps the work linear in a crowd


@dataclass(frozen=True, eq=False)
class Votes:
    """What the N cells of a group say of their object.

    Attributes:
        places: (N, 4) x and y of its centre, in units of `unit` cells, and its weighted axis.
        masses: (N,) how much of one object each cell is.
        heat: (h, w) the chance that a centre is at each cell.
    """

    places: Floats
    masses: Floats32
    heat: Floats32
    unit: float

    def only(self, some: Bools) -> "Votes":
        return replace(self, places=self.places[some], masses=self.masses[some])


@dataclass(frozen=True, eq=False)
class _Clusters:
    """Each vote's cluster, each cluster's mean vote and mass, and how bad they are together."""

    owners: Ints
    means: Floats
    masses: Floats
    cost: float


def cluster(votes: Votes, seeds: Floats) -> Ints:
    """Return each vote's object, starting from (K, 4) seeds."""
    start = _settled(votes, seeds)
    owners, means = start.owners, dict(enumerate(start.means))
    waiting = dict(enumerate(start.masses))  # the clusters still to look at, with their masses
    unused = len(seeds)
    for _ in range(4 * len(seeds) + 8):
        worst = max(waiting, key=lambda i: abs(waiting[i] - 1), default=None)
        if worst is None or abs(mass := waiting.pop(worst) - 1) < 0.18:
            break
        away = np.linalg.norm(np.array(list(means.values())) - means[worst], axis=1)
        near = np.array(list(means))[np.argsort(away, kind="stable")[:_NEIGHBOURS]].tolist()
        others = [means[i] for i in near if i != worst]
        trial = others if mass < 0 else [*others, *_halves(votes.only(owners == worst))]
        if not trial:
            continue
        among = np.isin(owners, near)
        local = votes.only(among)
        after = _settled(local, np.array(trial))
        if after.cost < _settled(local, np.array([means[i] for i in near]), 1).cost:
            for i in near:
                del means[i]
                waiting.pop(i, None)
            owners[among] = after.owners + unused
            means |= enumerate(after.means, unused)
            waiting |= enumerate(after.masses, unused)
            unused += len(trial)
    return owners


def _settled(votes: Votes, means: Floats, steps: int = 2) -> _Clusters:
    """Return the clusters after some of Lloyd's steps."""
    for _ in range(steps):
        owners = vq(votes.places, means, check_finite=False)[0].astype(np.int64)
        masses = np.bincount(owners, votes.masses, len(means)).astype(np.float64)
        sums = [np.bincount(owners, votes.masses * one, len(means)) for one in votes.places.T]
        means = (np.transpose(sums) + 1e-6 * means) / (masses[:, None] + 1e-6)
    # Where along its own axis a long body's centre lies is the least sure part of a vote.
    axes = (means[:, 2] + 1j * means[:, 3]) / AXIS_WEIGHT
    errors = votes.places - means[owners]
    along = ((errors[:, 0] + 1j * errors[:, 1]) * np.exp(-0.5j * np.angle(axes))[owners]).real
    slack = 1 - np.exp(-np.abs(axes))
    scatter = votes.masses @ ((errors**2).sum(1) - slack[owners] * along**2)
    last = np.subtract(votes.heat.shape[::-1], 1)
    x, y = (means[:, :2] * votes.unit).round().astype(np.int64).clip(0, last).T
    each = _WHOLE * (masses - 1) ** 2 + _EACH - _CENTRED * votes.heat[y, x]
    return _Clusters(owners, means, masses, scatter + each.sum())


def _halves(votes: Votes) -> tuple[Floats, Floats]:
    """Return two seeds along the votes' principal axis."""
    mean = votes.masses @ votes.places / votes.masses.sum()
    offsets = votes.places - mean
    spreads, axes = np.linalg.eigh(offsets.T * votes.masses @ offsets / votes.masses.sum())
    step = axes[:, -1] * np.sqrt(spreads[-1])
    return mean - step, mean + step
