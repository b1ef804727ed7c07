"""What calibration learns about a scene, and how it is fitted to the scene's present tracks."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import kernel
from phenomot.tracking.auto import rates
from phenomot.tracking.auto.cues import CUES, REACHES, fit_cues
from phenomot.tracking.auto.ends import HEAD, LONGEST_MEMORY, TAIL, sum_up
from phenomot.tracking.auto.habits import HABITS, measure_habits
from phenomot.tracking.auto.noise import measure_noise, prior_noise
from phenomot.tracking.auto.records import Records
from phenomot.tracking.auto.regression import MEANS, SPREADS, TERMS, refit
from phenomot.tracking.auto.scene import Scene
from phenomot.tracking.auto.terms import BLOCKS, PACE, PLACE, SPANS, USED, list_terms, prior_fits

# Pairs per span, for a full fit and for a rough one.
_PAIRS = np.array([[1200, 500, 400, 300, 300, 200, 200, 200], [300, 100, 60, 0, 0, 0, 0, 0]])
# Ends are met with every length of history while linking, so they are cut to every length here.
_MEMORIES = np.array([0, 1, 2, 3, 6, *[LONGEST_MEMORY] * 4])


@dataclass(frozen=True, eq=False)
class Model:
    """How the objects of a scene behave. The defaults are priors that suit no scene badly.

    Attributes:
        fits: (SPANS, BLOCKS) weights of the regressions.
        hazards: (2, signs) weights for the chance that a tail, and a head, is a true end.
        misses: (MISS_BINS,) shares of links by the frames that they skip.
        cues: (cues, REACHES, 2) weights of appearance and mask overlap.
        habits: What the networks are told of the scene as a whole; see habits.py.
        noise: (1,) what the search for shared motion expects of a box.
    """

    fits: Records = field(default_factory=prior_fits)
    hazards: Floats = field(default_factory=lambda: np.stack([rates.PRIOR_HAZARD] * 2))
    misses: Floats = field(default_factory=rates.PRIOR_MISSES.copy)
    noise: Records = field(default_factory=prior_noise)
    cues: Floats = field(default_factory=lambda: np.zeros((len(CUES), REACHES, 2)))
    habits: Floats = field(default_factory=lambda: np.zeros(HABITS))

    @cached_property
    def pace(self) -> float:
        """The usual squared step, in square sizes."""
        return float(2 * self.noise["step"][0])

    @cached_property
    def persistence(self) -> float:
        """How much of its velocity an object keeps for the next step, from 0 to 1."""
        weights = self.fits["mean"][0, PLACE]
        return min(max(float(weights[0] + weights[4]), 0.0), 1.0)

    @cached_property
    def miss_tables(self) -> Floats:
        """(2, M) the chance of exactly m misses in a row, and of at least m."""
        return rates.miss_tables(self.misses)

    def to_json(self) -> dict[str, list[float]]:
        """Return each array as a flat list of numbers."""
        return {name: values.copy() for name, values in self._flat.items()}

    @cached_property
    def _flat(self) -> dict[str, list[float]]:
        return {
            f.name: getattr(self, f.name).view(np.float64).ravel().tolist() for f in fields(self)
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, list[float]]) -> Self:
        """Return the model that `to_json` stored."""
        model = cls()
        for each in fields(model):
            values = getattr(model, each.name).view(np.float64)
            values[...] = np.reshape(stored[each.name], values.shape)
        return model


def fit_model(scene: Scene, rough: bool = False) -> Model:
    """Return the model that best explains the scene's present links; from fewer if `rough`."""
    model = Model(
        prior_fits(), rates.fit_hazards(scene), rates.fit_misses(scene), measure_noise(scene)
    )
    pairs, stops = _cut_pairs(scene.rows, scene.frames, _PAIRS[int(rough)])
    turn = np.arange(len(pairs))
    tail_memory = _MEMORIES[turn % len(_MEMORIES)]
    head_memory = np.where(tail_memory == 0, 0, _MEMORIES[1 + turn // 3 % (len(_MEMORIES) - 1)])
    tails = sum_up(scene, pairs[:, 0].copy(), TAIL, tail_memory)
    heads = sum_up(scene, pairs[:, 1].copy(), HEAD, head_memory)
    samples = np.zeros((np.diff(stops).max(), PACE + 1), TERMS)
    _fit_spans(scene.rows, scene.frames, tails, heads, stops, model.pace, samples, model.fits)
    habits = measure_habits(scene, model.noise[0], model.misses, model.fits)
    return replace(model, cues=fit_cues(scene, pairs), habits=habits)


@kernel
def _cut_pairs(rows: Records, frames: Records, wanted_pairs: Ints) -> tuple[Ints, Ints]:
    """Return (n, 2) rows of one track, a span apart, and (SPANS + 1,) where each span's begin."""
    pairs = np.empty((min(len(rows) * SPANS, 4000), 2), np.int64)
    stops, count = np.zeros(SPANS + 1, np.int64), 0
    for span in range(SPANS):
        longest = 2**span
        tries = min(len(rows), wanted_pairs[span])
        for n in range(tries):
            start = end = n * len(rows) // tries
            wanted = longest - n % max(longest // 2, 1) - 0.5
            elapsed = 0.0
            while rows[end].next >= 0 and (end == start or elapsed < wanted):
                end = rows[end].next
                elapsed = frames[rows[end].frame].tick - frames[rows[start].frame].tick
            if end != start and (span == 0 or elapsed >= wanted) and elapsed <= longest + 0.5:
                pairs[count, 0], pairs[count, 1] = start, end
                count += 1
        stops[span + 1] = count
    return pairs[:count], stops


@kernel
def _fit_spans(
    rows: Records,
    frames: Records,
    tails: Records,
    heads: Records,
    stops: Ints,
    pace: float,
    samples: Records,
    fits: Records,
) -> None:
    """Fit each span, starting from the one before: a span with few pairs stays like it."""
    for span in range(SPANS):
        count = stops[span + 1] - stops[span]
        for n in range(count):
            pair = stops[span] + n
            list_terms(rows, frames, tails[pair], heads[pair], pace, samples[n])
        for block in range(BLOCKS):
            fit, shorter = fits[span, block], fits[max(span - 1, 0), block]
            if span:
                for k in range(MEANS):
                    fit.mean[k] = shorter.mean[k] * (0.9 if block != PLACE or k < 11 else 1.0)
                for k in range(SPREADS):
                    fit.spread[k] = shorter.spread[k] * 1.1
            if count:
                stride = 1 + (block >= PACE and count > 300)  # these have half the weights
                refit(samples[:count:stride, min(block, PACE)], fit, USED[block])
