"""The leaf trackers of Liu et al. and of Zhou and Zhang, and their baselines."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, InstanceOf

from phenomot.data.arrays import Floats, Ints
from phenomot.errors import InputError
from phenomot.matching import costs
from phenomot.tracking.live.cues import Appearance, Overlap, centred, distances
from phenomot.tracking.live.embeddings import EmbeddingBank
from phenomot.tracking.live.parts import (
    Costs,
    Count,
    Cue,
    Life,
    Method,
    Positive,
    Share,
    Stage,
    Weight,
)
from phenomot.tracking.live.presets.sort_family import APPEARANCE
from phenomot.tracking.live.presets.weight_predictor import LARGEST_WEIGHT, Predictor
from phenomot.tracking.live.state import LoopState

Similarity = Annotated[float, Field(ge=-1, le=1)]
Prototype = Literal["mean", "moving"]
Rule = Literal["similarity", "cost"]
TERMS = ("appearance", "position", "area", "life")
_LIFE = Life(max_age=5)
# No plant has more leaves in view than this, so the papers' case is always costed in full.
_CROWD = 30


@dataclass(frozen=True)
class Nearness(Cue):
    """The distance between centres, over a share of the image's width."""

    reach: float

    def windows(self, state: LoopState) -> Floats:
        return centred(state.predicted, self.reach * state.width)

    def price(self, state: LoopState, rows: Ints, cols: Ints) -> Costs:
        cost = distances(state.predicted, state.frame.boxes, rows, cols) / (
            self.reach * state.width
        )
        return cost, cost


@dataclass(frozen=True)
class Biology(Cue):
    """The weighted sum of the appearance, position, area and life-cycle costs.

    With `min_similarity`, a pair that has appearance is judged by that instead of by its cost.
    """

    weights: tuple[float, ...] | Predictor
    reach: float = 0.25
    shrinkage: tuple[float, float] = (0.3, 1.0)
    age_scale: float = 5.0
    min_similarity: float | None = None
    max_cost: float = 0.4
    length: int = 31

    def windows(self, state: LoopState) -> Floats:
        count = len(state.frame.boxes)
        if count <= _CROWD or not isinstance(self.weights, Predictor):
            return super().windows(state)
        # The network is too dear to run on all pairs of a crowd. A track looks as far as the room
        # that one object has, and costs every box that reaches into that.
        area = np.prod(state.extent[2:] - state.extent[:2])
        return centred(state.predicted, math.sqrt(area / count) / 2)

    def price(self, state: LoopState, rows: Ints, cols: Ints) -> Costs:
        terms, weights, similarity = self.terms(state, rows, cols)
        cost = terms @ weights if weights.ndim == 1 else np.einsum("ek,ek->e", terms, weights)
        if self.min_similarity is None or state.frame.embeddings is None:
            return cost, cost
        gated = (self.min_similarity + self.max_cost) - similarity
        return cost, np.where(np.isnan(gated), cost, gated)

    def terms(self, state: LoopState, rows: Ints, cols: Ints) -> tuple[Floats, Floats, Floats]:
        """Return the (E, 4) costs, their (4,) or (E, 4) weights, and the (E,) similarity."""
        ages = np.minimum(state.tracks["missed"] / self.age_scale, 1.0)
        pairs = (state.last, ages, state.frame.boxes, rows, cols)
        similarity = state.similarity(rows, cols)
        terms = costs.leaf_costs(*pairs, similarity, self.reach * state.width, self.shrinkage)
        if not isinstance(self.weights, Predictor):
            return terms, np.array(self.weights), similarity
        progress = min(state.number / (state.length or self.length), 1.0)
        return terms, self.weights(costs.leaf_features(*pairs, state.width, progress)), similarity


def centroid(*, reach: Positive = 0.25, max_cost: Share = 0.4) -> Method:
    stage = Stage(Nearness(reach), max_cost, ceiling=1)
    return Method([stage], life=_LIFE, uses=frozenset({"points"}))


def leaf_iou(*, max_cost: Share = 0.4) -> Method:
    return Method([Stage(Overlap(), max_cost, ceiling=1)], life=_LIFE)


def leaftracknet(
    *, min_similarity: Similarity = 0.4, prototype: Prototype = "mean", rate: Share = 0.5
) -> Method:
    stage = Stage(Appearance(), 1 - min_similarity, ceiling=3)
    bank = EmbeddingBank(rate if prototype == "moving" else None)
    return Method([stage], life=_LIFE, bank=bank, uses=APPEARANCE | {"points"})


def _biological(cue: Biology, accept: Rule, heaviest: float, bank: EmbeddingBank | None) -> Method:
    if accept == "cost":
        cue = replace(cue, min_similarity=None)
    # Above every possible cost, so that as many pairs as can be are assigned before any is judged.
    stage = Stage(cue, cue.max_cost, ceiling=2 * heaviest + 1)
    uses = APPEARANCE if bank else frozenset()
    return Method([stage], life=_LIFE, bank=bank, uses=uses, fallback="position, area and age")


def bioaware(
    *,
    appearance: Weight = 1.0,
    position: Weight = 0.3,
    area: Weight = 0.2,
    life: Weight = 0.1,
    accept: Rule = "similarity",
    min_similarity: Similarity = 0.4,
    max_cost: Weight = 0.4,
    reach: Positive = 0.25,
    area_tolerance: Share = 0.3,
    area_scale: Weight = 1.0,
    age_scale: Positive = 5.0,
    prototype: Prototype = "mean",
    rate: Share = 0.5,
) -> Method:
    weights = (appearance, position, area, life)
    if not any(weights):
        raise InputError(f"bioaware needs a cue. Give a weight to one of: {', '.join(TERMS)}.")
    cue = Biology(weights, reach, (area_tolerance, area_scale), age_scale, min_similarity, max_cost)
    bank = EmbeddingBank(rate if prototype == "moving" else None)
    wanted = appearance or accept == "similarity"
    method = _biological(cue, accept, sum(weights), bank if wanted else None)
    return method if any(weights[1:]) else replace(method, fallback=None)


def bioaware_adaptive(
    *,
    predictor: Path | InstanceOf[Predictor] | None = None,
    accept: Rule = "similarity",
    min_similarity: Similarity = 0.4,
    max_cost: Weight = 0.4,
    reach: Positive = 0.25,
    area_tolerance: Share = 0.3,
    area_scale: Weight = 1.0,
    age_scale: Positive = 5.0,
    prototype: Prototype = "mean",
    rate: Share = 0.5,
    length: Count = 31,
) -> Method:
    network = predictor if isinstance(predictor, Predictor) else Predictor.load(predictor)
    shrinkage = (area_tolerance, area_scale)
    cue = Biology(network, reach, shrinkage, age_scale, min_similarity, max_cost, length)
    bank = EmbeddingBank(rate if prototype == "moving" else None)
    return _biological(cue, accept, len(TERMS) * LARGEST_WEIGHT, bank)
