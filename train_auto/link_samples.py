"""Contrastive samples for links and joins: the true matching must beat each small change to it.

Every kind of change is also taught in reverse, so the network learns true log odds, and the
probabilities that linking works with mean what they say.
"""

import numpy as np

from phenomot.data.arrays import Bools, Floats, Floats32, Ints
from phenomot.matching.jit import kernel
from phenomot.tracking.auto.linking.candidates import CandidateLinks
from phenomot.tracking.auto.refine.objective import Joins
from train_auto.fit import TrainingSamples
from train_auto.lessons import Lesson

_PER_PASS, _PER_SCENE = 60, 160  # samples of links, and of joins


def link_samples(
    candidates: CandidateLinks, log_odds: Floats, origins: Ints, rng: np.random.Generator
) -> TrainingSamples:
    """Return the samples in some candidates, which now have (E,) `log_odds`.

    `origins` is (N,), the true identity behind each row of the scene.
    """
    (earlier, later), (tails, heads) = candidates.rows, candidates.ends
    true = _true_edges(tails, heads, origins[earlier] == origins[later], earlier, later)
    shorter = np.minimum(candidates.tails["count"][tails], candidates.heads["count"][heads])
    given = candidates.features, candidates.log_odds, log_odds, shorter
    return _contrasts(_changes_to(true, tails, heads), *given, _PER_PASS, rng)


def join_samples(joins: Joins, lesson: Lesson, rng: np.random.Generator) -> TrainingSamples:
    """Return the samples in some proposals. A tracklet's end is on the object most seen near it."""
    tracklets, (tails, heads) = joins.tracklets, joins.ends
    before, after = (
        _most_seen(lesson.objects_from(ends, link), ends, lesson)
        for ends, link in ((joins.earlier, "previous"), (joins.later, "next"))
    )
    true = _true_edges(tails, heads, before == after, joins.earlier, joins.later)
    shorter = np.minimum(tracklets.rows_before[joins.earlier], tracklets.rows_after[joins.later])
    given = joins.features, joins.link_odds, joins.link_odds / 3, np.minimum(shorter, 40)
    return _contrasts(_changes_to(true, tails, heads), *given, _PER_SCENE, rng)


def _most_seen(objects: Ints, ends: Ints, lesson: Lesson) -> Ints:
    """Return the object that most of (n, W) rows show, the nearest counting most."""
    votes = (objects[:, :, None] == objects[:, None]) @ 0.8 ** np.arange(objects.shape[1])
    winner = objects[np.arange(len(objects)), (votes * (objects > 0)).argmax(axis=1)]
    return np.where(winner > 0, winner, lesson.origins[ends])


def _contrasts(
    changes: Ints,
    features: Floats32,
    offsets: Floats,
    log_odds: Floats,
    shorter: Ints,
    wanted: int,
    rng: np.random.Generator,
) -> TrainingSamples:
    """Draw about `wanted` of the changes. `shorter` is (E,) rows on each edge's shorter side."""
    signs = np.where(changes >= 0, np.array([1.0, 1, -1, -1]), 0.0)
    wrong = 0.5 - 0.5 * np.tanh((log_odds[changes] * signs).sum(axis=1) / 2)
    # Hard samples are drawn more often, and weigh less for it. A hopeless scene gets no more room.
    share = np.sqrt(wrong + 1e-4)
    share = np.minimum(share * min(wanted / (share.sum() + 1e-9), wanted / 40), 1)
    scene_weight = 1 / np.sqrt(1 + wrong.sum() / 10)
    kept = rng.random(len(share)) < share
    changes, signs = changes[kept], signs[kept]
    # An error between long tracks spoils more boxes than one between stubs.
    stake = np.sqrt(np.where(changes >= 0, shorter[changes], 0).max(axis=1, initial=1))
    return TrainingSamples(
        features[changes[changes >= 0]].astype(np.float16),
        signs[changes >= 0],
        (changes >= 0).sum(axis=1),
        (offsets[changes] * signs).sum(axis=1),
        np.ones(len(changes)),
        scene_weight * stake / share[kept],
    )


def _true_edges(tails: Ints, heads: Ints, same: Bools, earlier: Ints, later: Ints) -> Ints:
    """Return the edges that join each tail to the first head of its own object."""
    edges = np.flatnonzero(same)
    edges = edges[np.lexsort((later[edges], tails[edges]))]
    edges = edges[np.unique(tails[edges], return_index=True)[1]]
    edges = edges[np.argsort(-earlier[edges], kind="stable")]
    return edges[np.unique(heads[edges], return_index=True)[1]]


def _changes_to(true: Ints, tails: Ints, heads: Ints) -> Ints:
    return _changes(tails, heads, true, tails.max() + 1, heads.max() + 1)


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
