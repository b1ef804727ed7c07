"""The search regions of the sweet pepper paper, inside its offline tracker or ByteTrack."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching import costs, kalman
from phenomot.tracking.live.cues import Overlap, centred
from phenomot.tracking.live.filtering import Kalman
from phenomot.tracking.live.parts import (
    Costs,
    Count,
    Cue,
    Life,
    Method,
    Positive,
    Score,
    Share,
    Stage,
)
from phenomot.tracking.live.presets.sort_family import byte
from phenomot.tracking.live.slots import STEP_X
from phenomot.tracking.live.state import LoopState

Host = Literal["offline", "bytetrack"]
Side = Literal["longer", "shorter"]
Mode = Literal["default", "maximum", "summation"]
Filter = Literal["movement", "released", "deepsort"]
# Pixels. In the default mode, a still object would otherwise have no ellipse at all.
_LEAST_RADIUS = 1.0


@dataclass(frozen=True)
class Radius(Cue):
    """Dynamic radius: the distance between centres, over one side of the track's box."""

    side: Side

    def radii(self, state: LoopState) -> Floats:
        """Return (T, 2) the half axes of each track's search region."""
        pick = np.maximum if self.side == "longer" else np.minimum
        sides: Floats = pick(state.predicted[:, 2:], state.predicted[:, :1:-1])
        return sides

    def windows(self, state: LoopState) -> Floats:
        return centred(state.predicted, self.radii(state))

    def price(self, state: LoopState, rows: Ints, cols: Ints) -> Costs:
        given = (state.predicted, self.radii(state), state.frame.boxes)
        cost = self._from_squared(costs.ellipse_costs(*given, rows, cols))
        return cost, cost

    def _from_squared(self, squared: Floats) -> Floats:
        return np.sqrt(squared)


@dataclass(frozen=True)
class Ellipse(Radius):
    """DRE: the radius widened on each axis, by the track's last steps or its filter's spread."""

    mode: Mode
    beta: float
    motion: Kalman | None = None

    def radii(self, state: LoopState) -> Floats:
        if self.motion is None:
            moves = _mean_steps(state)
        else:
            moves = np.sqrt(self.motion.filters[:, :2, kalman.PP])
        if self.mode != "default":
            moves = (np.maximum if self.mode == "maximum" else np.add)(super().radii(state), moves)
        return np.maximum(self.beta * moves, _LEAST_RADIUS)

    def _from_squared(self, squared: Floats) -> Floats:
        return squared


def _mean_steps(state: LoopState) -> Floats:
    length = state.trail.shape[1]
    counts = np.minimum(np.maximum(state.tracks["hits"], 1), length)[:, None]
    weights = (np.arange(length) < counts) / counts
    return np.asarray(np.einsum("tl,tlk->tk", weights, state.trail[:, :, STEP_X:]))


def _hosted(cue: Cue, limit: float, host: Host, motion: Kalman, high_score: float) -> Method:
    if host == "offline":
        return Method([Stage(cue, limit)], life=Life(max_age=2))
    limits = (limit, 0.5, 0.7) if isinstance(cue, Overlap) else (limit, limit, limit)
    method = byte(cue, motion, high_score, limits)
    return replace(method, life=replace(method.life, new_score=min(0.5, high_score), max_age=20))


def iou(
    *,
    host: Host = "offline",
    min_iou: Share = 0.1,
    masks: bool = True,
    filter: Filter = "movement",
    high_score: Score = 0.6,
) -> Method:
    # ByteTrack compares predicted boxes, and a mask cannot be predicted.
    cue = Overlap(on_masks=masks and host == "offline")
    method = _hosted(cue, 1 - min_iou, host, Kalman(filter, freeze_lost=True), high_score)
    return replace(method, uses=frozenset({"masks"} if cue.on_masks else ()))


def dynamic_radius(
    *,
    host: Host = "offline",
    side: Side = "longer",
    filter: Filter = "movement",
    high_score: Score = 0.6,
) -> Method:
    return _hosted(Radius(side), 1.0, host, Kalman(filter, freeze_lost=True), high_score)


def dre_delta(
    *,
    host: Host = "offline",
    side: Side = "longer",
    mode: Mode = "summation",
    beta: Positive | None = None,
    steps: Count = 3,
    filter: Filter = "movement",
    high_score: Score = 0.6,
) -> Method:
    cue = Ellipse(side, mode, beta or (1.0 if host == "offline" else 0.5))
    method = _hosted(cue, 1.0, host, Kalman(filter, freeze_lost=True), high_score)
    return replace(method, trail=steps)


def dre_sigma(
    *,
    host: Literal["bytetrack"] = "bytetrack",
    side: Side = "longer",
    mode: Literal["maximum", "summation"] = "summation",
    beta: Positive = 0.5,
    filter: Filter = "movement",
    high_score: Score = 0.6,
) -> Method:
    motion = Kalman(filter, freeze_lost=True)
    return _hosted(Ellipse(side, mode, beta, motion), 1.0, host, motion, high_score)
