"""What stays the same about an individual: its size, its build, its pace, and its usual score."""

import math
from functools import partial

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import kernel
from phenomot.tracking.auto.joining import sequence_sums
from phenomot.tracking.auto.records import Records
from phenomot.tracking.auto.scene import Scene
from phenomot.tracking.auto.warps import between, carry, square

_TRAITS = 5
_MEMORIES = (25, 200)  # rows


def compare_builds(scene: Scene, ends: Ints) -> Floats:
    """Return (n, F) signs that two tracks traded builds, from (n, 4) rows: two before, two after.

    Most encounters are followed rightly, so together they show how steady each trait is here.
    """
    means, weights = _builds(scene.rows, scene.frames, ends)
    before, after = ((means[:, k] - means[:, k + 1]).reshape(len(ends), -1) for k in (0, 2))
    least, steps = weights.min(axis=1), scene.rows["frame"][ends[:, 0]].astype(np.int64)
    trust = np.repeat(np.minimum(least / 20, 1), _TRAITS, axis=1)
    total = partial(sequence_sums, scene.frames, steps)
    variety = (total(trust * (before**2 + after**2) / 2) + 1e-4) / (total(trust) + 0.01)
    changes = trust * np.minimum((before - after) ** 2 / 2, variety)
    noise = (total(changes) + 2 * variety) / (total(trust) + 4)
    return np.hstack([np.arcsinh(-before * after / noise), np.log(noise / variety), np.log(least)])


@kernel
def _builds(rows: Records, frames: Records, ends: Ints) -> tuple[Floats, Floats]:
    """Return (n, 4, memories, traits) means beyond each end, and (n, 4, memories) their weights."""
    # Running sums, track after track, make each mean a difference of two.
    sums = np.zeros((len(rows) + 1, 1 + _TRAITS))
    # Rows are read in their own order: walking along tracks would miss the cache at each step.
    heads, lengths = np.empty(len(rows), np.int64), np.zeros(len(rows), np.int64)
    places = np.empty(len(rows), np.int64)  # within each row's track, and then among the sums
    for i in range(len(rows)):
        head = heads[i] = i if rows[i].last < 0 else heads[rows[i].last]
        places[i] = lengths[head]
        lengths[head] += 1
    count = 0
    for i in range(len(rows)):
        row = rows[i]
        places[i] += count if heads[i] == i else places[heads[i]]
        count += lengths[i]
        other = rows[row.next if row.next >= 0 else row.last if row.last >= 0 else i]
        step = other.at - carry(between(frames, row.frame, other.frame), row.at)
        pace = math.sqrt(square(step)) / row.size / max(abs(other.frame - row.frame), 1)
        width, height = row.sides.real, row.sides.imag
        length = 0.7 * max(width, height) + 0.3 * min(width, height)  # about so at any heading
        weight, out = 1.05 - min(2 * row.cover, 1.0), sums[places[i] + 1]
        out[0], out[1], out[2] = 1.0, row.shape.real, math.log(length)
        out[3], out[4], out[5] = row.shape.imag, math.sqrt(pace), row.doubt
        for k in range(len(out)):
            out[k] *= 0.0 if row.dropped else weight
    for n in range(len(rows)):
        for k in range(1 + _TRAITS):
            sums[n + 1, k] += sums[n, k]
    means = np.empty((len(ends), 4, len(_MEMORIES), _TRAITS))
    weights = np.empty(means.shape[:3])
    for n in range(len(ends)):
        for e in range(4):
            place, head = places[ends[n, e]], heads[ends[n, e]]
            for m, memory in enumerate(_MEMORIES):
                start = max(place + 1 - memory, places[head]) if e < 2 else place
                stop = place + 1 if e < 2 else min(place + memory, places[head] + lengths[head])
                weights[n, e, m] = sums[stop, 0] - sums[start, 0]
                for k in range(_TRAITS):
                    means[n, e, m, k] = (sums[stop, k + 1] - sums[start, k + 1]) / weights[n, e, m]
    return means, weights
