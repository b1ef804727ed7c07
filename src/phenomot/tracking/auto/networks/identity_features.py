"""Re-identification (re-ID) from boxes: an individual's size, aspect, speed and usual score."""

import math
from functools import partial

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import Records, kernel
from phenomot.matching.numerics import norm2
from phenomot.tracking.auto.motion.homography import motion_between, warp_point
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.sequences import sequence_sums

# What is averaged along a track: the weight of a row, and its traits.
_WEIGHT, _LOG_SIZE, _LOG_LENGTH, _ASPECT, _SPEED, _PENALTY = range(6)
_TRAITS = 5
_MEMORIES = (25, 200)  # rows over which they are averaged


def identity_features(scene: TrackingScene, ends: Ints) -> Floats:
    """Return (n, F) evidence that two tracks swapped, from (n, 4) rows: two before, two after.

    Most encounters are followed rightly, so together they show how steady each trait is here.
    """
    means, weights = _trait_means(scene.rows, scene.frames, ends)
    before, after = ((means[:, k] - means[:, k + 1]).reshape(len(ends), -1) for k in (0, 2))
    least, steps = weights.min(axis=1), scene.rows["frame"][ends[:, 0]].astype(np.int64)
    reliability = np.repeat(np.minimum(least / 20, 1), _TRAITS, axis=1)
    total = partial(sequence_sums, scene.frames, steps)
    between_variance = (total(reliability * (before**2 + after**2) / 2) + 1e-4) / (
        total(reliability) + 0.01
    )
    changes = reliability * np.minimum((before - after) ** 2 / 2, between_variance)
    noise = (total(changes) + 2 * between_variance) / (total(reliability) + 4)
    return np.hstack(
        [np.arcsinh(-before * after / noise), np.log(noise / between_variance), np.log(least)]
    )


@kernel
def _trait_means(rows: Records, frames: Records, ends: Ints) -> tuple[Floats, Floats]:
    """Return (n, 4, memories, traits) means beyond each end, and (n, 4, memories) their weights."""
    # Running sums, track after track, make each mean a difference of two.
    sums = np.zeros((len(rows) + 1, 1 + _TRAITS))
    # Rows are read in their own order: walking along tracks would miss the cache at each step.
    heads, lengths = np.empty(len(rows), np.int64), np.zeros(len(rows), np.int64)
    slots = np.empty(len(rows), np.int64)  # within each row's track, and then among the sums
    for i in range(len(rows)):
        head = heads[i] = i if rows[i].previous < 0 else heads[rows[i].previous]
        slots[i] = lengths[head]
        lengths[head] += 1
    count = 0
    for i in range(len(rows)):
        row = rows[i]
        slots[i] += count if heads[i] == i else slots[heads[i]]
        count += lengths[i]
        other = rows[row.next if row.next >= 0 else row.previous if row.previous >= 0 else i]
        step = other.centre - warp_point(motion_between(frames, row.frame, other.frame), row.centre)
        speed = math.sqrt(norm2(step)) / row.size / max(abs(other.frame - row.frame), 1)
        width, height = row.sides.real, row.sides.imag
        length = 0.7 * max(width, height) + 0.3 * min(width, height)  # about so at any heading
        weight, out = 1.05 - min(2 * row.occlusion, 1.0), sums[slots[i] + 1]
        out[_WEIGHT], out[_LOG_SIZE], out[_LOG_LENGTH] = 1.0, row.shape.real, math.log(length)
        out[_ASPECT] = row.shape.imag
        out[_SPEED] = math.sqrt(speed)
        out[_PENALTY] = row.score_penalty
        for k in range(len(out)):
            out[k] *= 0.0 if row.dropped else weight
    for n in range(len(rows)):
        for k in range(1 + _TRAITS):
            sums[n + 1, k] += sums[n, k]
    means = np.empty((len(ends), 4, len(_MEMORIES), _TRAITS))
    weights = np.empty(means.shape[:3])
    for n in range(len(ends)):
        for e in range(4):
            slot, head = slots[ends[n, e]], heads[ends[n, e]]
            for m, memory in enumerate(_MEMORIES):
                start = max(slot + 1 - memory, slots[head]) if e < 2 else slot
                stop = slot + 1 if e < 2 else min(slot + memory, slots[head] + lengths[head])
                weights[n, e, m] = sums[stop, _WEIGHT] - sums[start, _WEIGHT]
                for k in range(_TRAITS):
                    means[n, e, m, k] = (sums[stop, k + 1] - sums[start, k + 1]) / weights[n, e, m]
    return means, weights
