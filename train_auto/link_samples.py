"""Contrastive samples for the link MLP: the true matching must beat each small change to it.

Every kind of change is also taught in reverse, so the network learns true log odds, and the
probabilities that linking works with mean what they say.
"""

import numpy as np

from phenomot.data.arrays import Bools, Floats, Floats32, Ints
from phenomot.matching.jit import kernel
from phenomot.tracking.auto.linking.candidates import CandidateLinks
from train_auto.fit import TrainingSamples

_PER_PASS = 60  # samples


def link_samples(
    candidates: CandidateLinks,
    features: Floats32,
    log_odds: Floats,
    origins: Ints,
    rng: np.random.Generator,
) -> TrainingSamples:
    """Return the samples in some candidates, which now have (E,) `log_odds`.

    `origins` is (N,), the true identity behind each row of the scene.
    """
    earlier, later = candidates.rows
    true = _true_edges(*candidates.ends, origins[earlier] == origins[later], later)
    changes = _changes(*candidates.ends, true, len(candidates.tails), len(candidates.heads))
    signs = np.where(changes >= 0, np.array([1.0, 1, -1, -1]), 0.0)
    wrong = 0.5 - 0.5 * np.tanh((log_odds[changes] * signs).sum(axis=1) / 2)
    # Hard samples are drawn more often, and weigh less for it. A hopeless scene gets no more room.
    share = np.sqrt(wrong + 1e-4)
    share = np.minimum(share * min(_PER_PASS / (share.sum() + 1e-9), 1.5), 1)
    scene_weight = 1 / np.sqrt(1 + wrong.sum() / 10)
    kept = rng.random(len(share)) < share
    changes, signs = changes[kept], signs[kept]
    # An error between long tracks spoils more boxes than one between stubs.
    shorter = np.minimum(
        candidates.tails["count"][candidates.ends[0]], candidates.heads["count"][candidates.ends[1]]
    )
    stake = np.sqrt(np.where(changes >= 0, shorter[changes], 0).max(axis=1, initial=1))
    return TrainingSamples(
        features[changes[changes >= 0]].astype(np.float16),
        signs[changes >= 0],
        (changes >= 0).sum(axis=1),
        (candidates.log_odds[changes] * signs).sum(axis=1),
        np.ones(len(changes)),
        scene_weight * stake / share[kept],
    )


def _true_edges(tails: Ints, heads: Ints, same: Bools, later: Ints) -> Ints:
    """Return the edges that join each tail to the first head of its own object."""
    edges = np.flatnonzero(same)
    edges = edges[np.lexsort((later[edges], tails[edges]))]
    edges = edges[np.unique(tails[edges], return_index=True)[1]][::-1]
    return edges[np.unique(heads[edges], return_index=True)[1]]


@kernel
def _changes(tails: Ints, heads: Ints, true: Ints, n_tails: int, n_heads: int) -> Ints:
    """Return (C, 4): up to two true edges to undo, then up to two others to make; -1 for none."""
    of_tail, of_head = np.full(n_tails, -1), np.full(n_heads, -1)
    for e in true:
        of_tail[tails[e]] = of_head[heads[e]] = e
    by_head = np.argsort(heads)
    head_firsts = np.searchsorted(heads[by_head], np.arange(n_heads + 1))
    changes = [(e, -1, -1, -1) for e in true]
    for e in range(len(tails)):
        left, taken = of_tail[tails[e]], of_head[heads[e]]
        if left == e:
            continue
        changes.append((left, taken, e, -1))
        if left < 0:
            continue
        # The head that this tail leaves goes to the tail that it robs, or to a free one.
        for other in by_head[head_firsts[heads[left]] : head_firsts[heads[left] + 1]]:
            swap = taken >= 0 and tails[other] == tails[taken] and e < other
            if swap or (taken < 0 and of_tail[tails[other]] < 0):
                changes.append((left, taken, e, other))
    out = np.empty((len(changes), 4), np.int64)
    for n, change in enumerate(changes):
        out[n] = change
    return out
