"""All that calibration learns about a scene, and how it is fitted to the present tracks."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import Records, kernel
from phenomot.tracking.auto.model.appearance import CUE_GAP_BINS, CUES, fit_cues
from phenomot.tracking.auto.model.birth_death import (
    PRIOR_HAZARD,
    PRIOR_MISSES,
    fit_hazards,
    fit_misses,
    miss_tables,
)
from phenomot.tracking.auto.model.link_terms import link_terms
from phenomot.tracking.auto.motion.noise import measure_noise, prior_noise
from phenomot.tracking.auto.networks.scene_features import SCENE_FEATURES, measure_scene_features
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.tracklets import HEAD, LONGEST_MEMORY, TAIL, tracklet_ends
from phenomot.tracking.link_model.regression import inherit, refit
from phenomot.tracking.link_model.terms import (
    FAST_MOMENTUM,
    GAP_BINS,
    MOMENTUM,
    POSITION,
    REGRESSIONS,
    TERM_COUNTS,
    TERMS,
    VELOCITY,
    prior_weights,
)

# The key under which a calibration stores each field.
_JSON_KEYS = {
    "link_weights": "fits",
    "hazards": "hazards",
    "misses": "misses",
    "noise": "noise",
    "cues": "cues",
    "scene_features": "habits",
}
# Pairs per gap bin, for a full fit and for a rough one.
_PAIRS = np.array([[1200, 500, 400, 300, 300, 200, 200, 200], [300, 100, 60, 0, 0, 0, 0, 0]])
# Ends are met with every length of history while linking, so they are cut to every length here.
_MEMORIES = np.array([0, 1, 2, 3, 6, *[LONGEST_MEMORY] * 4])


@dataclass(frozen=True, eq=False)
class SceneModel:
    """How the objects of a scene behave. The defaults are priors that suit no scene badly.

    Attributes:
        link_weights: (GAP_BINS, REGRESSIONS) weights of the regressions.
        hazards: (2, F) logistic weights for whether a tail, and a head, is a true end.
        misses: (MISS_BINS,) shares of links by the frames that they skip.
        cues: (cues, CUE_GAP_BINS, 2) weights of appearance and mask overlap.
        scene_features: What the MLPs are told of the scene as a whole.
        noise: (1,) what the search for camera motion expects of a box.
    """

    link_weights: Records = field(default_factory=prior_weights)
    hazards: Floats = field(default_factory=lambda: np.stack([PRIOR_HAZARD] * 2))
    misses: Floats = field(default_factory=PRIOR_MISSES.copy)
    noise: Records = field(default_factory=prior_noise)
    cues: Floats = field(default_factory=lambda: np.zeros((len(CUES), CUE_GAP_BINS, 2)))
    scene_features: Floats = field(default_factory=lambda: np.zeros(SCENE_FEATURES))

    @cached_property
    def usual_step(self) -> float:
        """The usual squared step, in square sizes."""
        return float(2 * self.noise["step"][0])

    @cached_property
    def persistence(self) -> float:
        """How much of its velocity an object keeps for the next step, from 0 to 1."""
        weights = self.link_weights["mean"][0, POSITION]
        return min(max(float(weights[MOMENTUM] + weights[FAST_MOMENTUM]), 0.0), 1.0)

    @cached_property
    def miss_tables(self) -> Floats:
        """(2, M) the probability of exactly m misses in a row, and of at least m."""
        return miss_tables(self.misses)

    def to_json(self) -> dict[str, list[float]]:
        """Return each array as a flat list of numbers."""
        return {name: values.copy() for name, values in self._flat.items()}

    @cached_property
    def _flat(self) -> dict[str, list[float]]:
        return {
            key: getattr(self, name).view(np.float64).ravel().tolist()
            for name, key in _JSON_KEYS.items()
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, list[float]]) -> Self:
        """Return the model that `to_json` stored."""
        model = cls()
        for name, key in _JSON_KEYS.items():
            values = getattr(model, name).view(np.float64)
            values[...] = np.reshape(stored[key], values.shape)
        return model


def fit_model(scene: TrackingScene, rough: bool = False) -> SceneModel:
    """Return the model that best explains the scene's present links; from fewer if `rough`."""
    model = SceneModel(prior_weights(), fit_hazards(scene), fit_misses(scene), measure_noise(scene))
    pairs, stops = _sample_pairs(scene.rows, scene.frames, _PAIRS[int(rough)])
    index = np.arange(len(pairs))
    tail_memory = _MEMORIES[index % len(_MEMORIES)]
    head_memory = np.where(tail_memory == 0, 0, _MEMORIES[1 + index // 3 % (len(_MEMORIES) - 1)])
    tails = tracklet_ends(scene, pairs[:, 0].copy(), TAIL, tail_memory)
    heads = tracklet_ends(scene, pairs[:, 1].copy(), HEAD, head_memory)
    samples = np.zeros((np.diff(stops).max(), VELOCITY + 1), TERMS)
    _fit_link_model(
        scene.rows, scene.frames, tails, heads, stops, model.usual_step, samples, model.link_weights
    )
    scene_features = measure_scene_features(scene, model.noise[0], model.misses, model.link_weights)
    return replace(model, cues=fit_cues(scene, pairs), scene_features=scene_features)


@kernel
def _sample_pairs(rows: Records, frames: Records, wanted_pairs: Ints) -> tuple[Ints, Ints]:
    """Return (n, 2) rows of one track, and (GAP_BINS + 1,) where each gap bin's begin."""
    pairs = np.empty((min(len(rows) * GAP_BINS, 4000), 2), np.int64)
    stops, count = np.zeros(GAP_BINS + 1, np.int64), 0
    for gap in range(GAP_BINS):
        longest = 2**gap
        tries = min(len(rows), wanted_pairs[gap])
        for n in range(tries):
            start = end = n * len(rows) // tries
            wanted = longest - n % max(longest // 2, 1) - 0.5
            elapsed = 0.0
            while rows[end].next >= 0 and (end == start or elapsed < wanted):
                end = rows[end].next
                elapsed = frames[rows[end].frame].tick - frames[rows[start].frame].tick
            if end != start and (gap == 0 or elapsed >= wanted) and elapsed <= longest + 0.5:
                pairs[count, 0], pairs[count, 1] = start, end
                count += 1
        stops[gap + 1] = count
    return pairs[:count], stops


@kernel
def _fit_link_model(
    rows: Records,
    frames: Records,
    tails: Records,
    heads: Records,
    stops: Ints,
    usual_step: float,
    samples: Records,
    link_weights: Records,
) -> None:
    """Fit the link model for each gap bin, starting from the one before."""
    for gap in range(GAP_BINS):
        count = stops[gap + 1] - stops[gap]
        for n in range(count):
            pair = stops[gap] + n
            link_terms(rows, frames, tails[pair], heads[pair], usual_step, samples[n])
        for regression in range(REGRESSIONS):
            fit = link_weights[gap, regression]
            if gap:
                inherit(fit, link_weights[gap - 1, regression], regression)
            if count:
                stride = 1 + (regression >= VELOCITY and count > 300)  # these have half the weights
                refit(
                    samples[:count:stride, min(regression, VELOCITY)], fit, TERM_COUNTS[regression]
                )
