"""Joins the finished tracks of a preset until they are no more than a closed population."""

import numpy as np

from phenomot.data import Detections
from phenomot.data.arrays import Ints
from phenomot.tracking.live.constraints import Constraints
from phenomot.tracking.result import Verdicts


def meet_head_count(
    found: Detections, verdicts: Verdicts, population: int, rules: Constraints, parted: Ints | None
) -> None:
    """Rewrite `verdicts` so that at most `population` identities remain.

    The longest tracks of the most crowded frame are the individuals. Every other track, outward in
    time from there, continues the individual that was last seen nearest, or is rejected.
    """
    rows = np.flatnonzero(verdicts.ids > 0)
    steps, centres = found.clock.index(found.frames), found.centres
    rows = rows[np.lexsort((steps[rows], verdicts.ids[rows]))]
    ids, starts, lengths = np.unique(verdicts.ids[rows], return_index=True, return_counts=True)
    if len(ids) <= population:
        return
    heads, tails = rows[starts], rows[starts + lengths - 1]
    busiest = np.minimum(np.bincount(steps[rows]), population) * (len(found) + 1.0) ** 2
    anchor = np.argmax(busiest + np.bincount(steps[rows], np.repeat(lengths, lengths)))
    away = np.maximum(np.maximum(steps[heads] - anchor, anchor - steps[tails]), 0)
    track_of = np.full(len(found), -1)
    track_of[rows] = np.repeat(np.arange(len(ids)), lengths)
    rivals = track_of[np.asarray([] if parted is None else parted, np.int64).reshape(-1, 2)]
    rivals = np.vstack([rivals, rivals[:, ::-1]])
    rivals = rivals[(rivals >= 0).all(axis=1)]

    individual = np.full(len(ids), -1)
    firsts, lasts = np.zeros(0, np.int64), np.zeros(0, np.int64)  # rows, for each individual
    for k in np.lexsort((-lengths, away)):
        after = steps[lasts] < steps[heads[k]]
        earlier, later = np.where(after, lasts, tails[k]), np.where(after, heads[k], firsts)
        free = (steps[earlier] < steps[later]) & rules.allows(earlier, later)
        free &= ~np.isin(np.arange(len(free)), individual[rivals[rivals[:, 0] == k, 1]])
        if free.any():
            apart = np.linalg.norm(centres[later] - centres[earlier], axis=1)
            individual[k] = chosen = np.argmin(np.where(free, apart, np.inf))
            verdicts.forced[later[chosen]] = True
            if after[chosen]:
                lasts[chosen] = tails[k]
            else:
                firsts[chosen] = heads[k]
        elif len(firsts) < population:
            individual[k] = len(firsts)
            firsts, lasts = np.append(firsts, heads[k]), np.append(lasts, tails[k])
    placed = individual[track_of[rows]]
    verdicts.ids[rows] = np.append(steps[firsts].argsort(kind="stable").argsort() + 1, -1)[placed]
    verdicts.reject(rows[placed < 0], f"its track has no place in a population of {population}")
