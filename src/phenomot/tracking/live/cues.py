"""The association costs of the SORT family and of WormSORT: IoU, appearance and Mahalanobis."""

import math
from dataclasses import dataclass

import numpy as np

from phenomot.data import masks
from phenomot.data.arrays import Floats, Ints
from phenomot.data.table import MASK
from phenomot.matching import costs, kalman
from phenomot.matching.jit import Records, kernel
from phenomot.tracking.live.filtering import Kalman
from phenomot.tracking.live.parts import Costs, Cue
from phenomot.tracking.live.slots import NUMBER, X, Y
from phenomot.tracking.live.state import LoopState

#: The 0.95 quantile of chi-square with four degrees of freedom.
GATE = 9.4877


def centred(boxes: Floats, radii: Floats | float) -> Floats:
    """Return (T, 4) windows that reach `radii`, (T, 2) or one for all, from each box's centre."""
    windows = np.empty_like(boxes)
    windows[:, :2] = boxes[:, :2] + boxes[:, 2:] / 2 - radii
    windows[:, 2:] = 2 * radii
    return windows


def distances(tracks: Floats, boxes: Floats, rows: Ints, cols: Ints) -> Floats:
    """Return the (E,) pixels between the centres of pairs."""
    return np.sqrt(costs.ellipse_costs(tracks, np.ones((len(tracks), 2)), boxes, rows, cols))


@dataclass(frozen=True)
class Overlap(Cue):
    """1 - IoU with the predicted box or the `last` one; with the last mask, if there are masks."""

    last: bool = False
    on_masks: bool = False

    def windows(self, state: LoopState) -> Floats:
        return state.last if self.last else state.predicted

    def price(self, state: LoopState, rows: Ints, cols: Ints) -> Costs:
        cost = costs.overlap_costs(self.windows(state), state.frame.boxes, rows, cols)
        if self.on_masks and MASK in state.frame.data and MASK in state.data:
            pairs = zip(state.data[MASK][rows], state.frame.data[MASK][cols], strict=True)
            for e, (earlier, later) in enumerate(pairs):
                if earlier and later:
                    cost[e] = 1 - masks.overlaps([earlier], [later])[0, 0]
        return cost, cost


@dataclass(frozen=True)
class Appearance(Cue):
    """1 - cosine similarity, at any distance."""

    def price(self, state: LoopState, rows: Ints, cols: Ints) -> Costs:
        cost = 1 - state.similarity(rows, cols)
        return cost, cost


@dataclass(frozen=True)
class Momentum(Overlap):
    """OC-SORT: 1 - IoU, less a reward for going on as the track went over `span` frames."""

    inertia: float = 0.2
    span: int = 3

    def price(self, state: LoopState, rows: Ints, cols: Ints) -> Costs:
        frame, (overlap, _) = state.frame, super().price(state, rows, cols)
        origins = _origins(state.tracks, state.trail, self.span)
        angles = costs.turning_angles(origins, state.last, frame.boxes, rows, cols)
        weights = self.inertia * np.clip(frame.scores[cols], 0, 1)
        return overlap - weights * (0.5 - angles / math.pi), overlap


@dataclass(frozen=True)
class OverlapOrAppearance(Overlap):
    """BoT-SORT: half the cosine distance where both it and 1 - IoU are small, if that is less."""

    max_distance: float = 0.25
    max_overlap_cost: float = 0.5

    def price(self, state: LoopState, rows: Ints, cols: Ints) -> Costs:
        cost, _ = super().price(state, rows, cols)
        if state.frame.embeddings is not None:
            distance = 1 - state.similarity(rows, cols)
            close = (distance < self.max_distance) & (cost < self.max_overlap_cost)
            cost = np.where(close, np.minimum(cost, distance / 2), cost)
        return cost, cost


@dataclass(frozen=True)
class GatedAppearance(Cue):
    """DeepSORT and StrongSORT: cosine distance mixed with Mahalanobis distance, inside its gate.

    A pair without appearance costs its Mahalanobis distance, scaled so that the gate is `limit`.
    """

    motion: Kalman
    limit: float
    motion_weight: float
    gate: float = GATE

    def windows(self, state: LoopState) -> Floats:
        return centred(
            state.predicted, _gate_radii(self.motion.filters, self.motion.noise, self.gate)
        )

    def price(self, state: LoopState, rows: Ints, cols: Ints) -> Costs:
        motion = self.motion
        mahalanobis = _mahalanobis(
            motion.filters, motion.layout, motion.noise, state.frame.boxes, rows, cols
        )
        inside, cost = np.flatnonzero(mahalanobis <= self.gate), np.full(len(rows), np.inf)
        mahalanobis = mahalanobis[inside]
        distance = 1 - state.similarity(rows[inside], cols[inside])
        mixed = self.motion_weight * mahalanobis + (1 - self.motion_weight) * distance
        cost[inside] = np.where(np.isnan(distance), mahalanobis * (self.limit / self.gate), mixed)
        return cost, cost


@dataclass(frozen=True)
class Padded(Cue):
    """WormSORT: a lost track takes part only if it is nearer than `within` to some detection.

    Near means pixels between centres for `Overlap`, and the cost itself for any other cue.
    """

    cue: Cue
    within: float

    def windows(self, state: LoopState) -> Floats:
        return self.cue.windows(state)

    def price(self, state: LoopState, rows: Ints, cols: Ints) -> Costs:
        apart = cost = self.cue.price(state, rows, cols)[0]
        if isinstance(self.cue, Overlap):
            apart = distances(state.last, state.frame.boxes, rows, cols)
        admitted = state.tracks["missed"] == 0
        admitted[rows[apart <= self.within + 1e-6]] = True
        cost = np.where(admitted[rows], cost, np.inf)
        return cost, cost


@kernel
def _origins(tracks: Records, trail: Floats, span: int) -> Floats:
    """Return (T, 2) each track's earliest centre within `span` frames before its last one.

    Where a gap leaves none, the one before the gap stands in.
    """
    origins, length = np.empty((len(tracks), 2), np.float64), trail.shape[1]
    for i in range(len(tracks)):
        newest = chosen = tracks[i].hits - 1
        for hit in range(newest - 1, max(newest - length, -1), -1):
            ago = trail[i, newest % length, NUMBER] - trail[i, hit % length, NUMBER]
            if ago <= span or chosen == newest:
                chosen = hit
        origins[i, 0], origins[i, 1] = trail[i, chosen % length, X], trail[i, chosen % length, Y]
    return origins


@kernel
def _gate_radii(filters: Floats, noise: Floats, gate: float) -> Floats:
    radii = np.empty((len(filters), 2), np.float64)
    for i in range(len(filters)):
        x, y, _, _ = kalman.spreads(filters, i, noise)
        radii[i, 0], radii[i, 1] = math.sqrt(gate * x), math.sqrt(gate * y)
    return radii


@kernel
def _mahalanobis(
    filters: Floats, layout: int, noise: Floats, boxes: Floats, rows: Ints, cols: Ints
) -> Floats:
    mahalanobis = np.empty(len(rows), np.float64)
    for e in range(len(rows)):
        seen = kalman.coordinates(boxes, cols[e], layout)
        mahalanobis[e] = kalman.mahalanobis(filters, rows[e], seen, noise)
    return mahalanobis
