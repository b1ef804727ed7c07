"""Live `auto`: the link model as a motion model and a cue, fitted online as the frames come."""

import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.errors import InputError
from phenomot.tracking.auto.calibration import Calibration
from phenomot.tracking.auto.records import ROW
from phenomot.tracking.link_model import online
from phenomot.tracking.link_model.online import LOGISTIC_FEATURES
from phenomot.tracking.link_model.terms import (
    ALONG_BODY,
    ALONG_X,
    ASPECT_WALK,
    CAUSAL_MEANS,
    GROWTH,
    NEWBORN_VELOCITY,
    OUTWARD,
    POSITION,
    SHAPE,
    SIZE_WALK,
    WALK,
    WALK_OCCLUDED,
    WALK_OF_ANY_SIZE,
    YOUNG_ASPECT,
    YOUNG_SIZE,
    causal_prior_weights,
)
from phenomot.tracking.live.embeddings import EmbeddingBank
from phenomot.tracking.live.parts import Costs, Cue, Life, Method, Motion, Stage
from phenomot.tracking.live.presets.auto.appearance import AppearanceOdds
from phenomot.tracking.live.presets.auto.camera_motion import OnlineCameraMotion
from phenomot.tracking.live.presets.auto.predict import (
    BIAS,
    PRIOR_LOGISTICS,
    birth_densities,
    flight_windows,
    match_costs,
    predict_tracks,
    score_penalties_of,
)
from phenomot.tracking.live.presets.auto.update import (
    DETECTION,
    HISTORY,
    update_histories,
    update_models,
)
from phenomot.tracking.live.slots import grown
from phenomot.tracking.live.state import LoopState

_MAX_SHAPE_CHANGE, _MAX_SCORE_PENALTY = 0.25, 0.5  # of a box that carries on a straight flight
#: An earlier run: its calibration, the JSON of that or of the run, or a path to either.
EarlierRun = Calibration | Mapping[str, Any] | str | os.PathLike[str]


class LinkModelMotion(Motion):
    """Camera motion, and regressions for each track's own move, its shape and its detection."""

    def __init__(self) -> None:
        self.camera, self.appearance = OnlineCameraMotion(), AppearanceOdds()
        self.histories, self.predictions = np.zeros(0, HISTORY), np.zeros((0, 2), online.PREDICTION)
        self.windows: Floats = np.zeros((0, 4))
        self.birth_density: Floats = np.zeros(0)
        self.boxes = np.zeros(0, ROW)
        self._priors, self._fits = causal_prior_weights(), online.new_fits(CAUSAL_MEANS)
        self._logistics = online.new_logistics(PRIOR_LOGISTICS)
        self._scores = np.zeros(2)  # running sums of their squares, and of themselves
        self.score_penalties: Floats = np.zeros(0)
        self._birth_features: Floats = np.zeros((0, LOGISTIC_FEATURES))

    def start_from(self, calibration: Calibration) -> None:
        """Begin with the noise and the misses that an earlier run measured."""
        self.camera.start_from(calibration.model.noise)
        noise, misses = calibration.model.noise[0], calibration.model.misses
        means, variances = self._priors["mean"], self._priors["variance"]
        walks = [WALK, WALK_OF_ANY_SIZE, ALONG_BODY, ALONG_X, WALK_OCCLUDED]
        variances[POSITION, walks] *= noise["step"] / variances[POSITION, walks].sum()
        variances[POSITION, NEWBORN_VELOCITY] = noise["step"]
        variances[SHAPE, [SIZE_WALK, YOUNG_SIZE]] = noise["size"] / 2
        variances[SHAPE, [ASPECT_WALK, YOUNG_ASPECT]] = noise["aspect"] / 2
        means[POSITION, OUTWARD], means[SHAPE, GROWTH] = noise["drift"] / 2, noise["growth"]
        self._logistics["weights"][DETECTION, BIAS] = min(
            math.log(misses[0] / misses[1:].sum()), 4.0
        )

    def predict(self, state: LoopState) -> None:
        self.camera.observe(state)
        self.boxes, frames, row_of = self.camera.rows, self.camera.frames, self.camera.row_of
        self.score_penalties = score_penalties_of(state.frame.scores, row_of, self._scores)
        self._birth_features = np.zeros((len(row_of), LOGISTIC_FEATURES))
        for regression in (POSITION, SHAPE):
            online.refresh(self._fits[regression], self._priors, regression)
        known = (self.histories, self.predictions, self._fits, self._logistics, frames)
        predict_tracks(state.tracks, *known, state.frame.ticks, state.predicted, self.windows)
        seen = (self.boxes, frames, row_of, self.score_penalties)
        self.birth_density = birth_densities(*seen, self._logistics, self._birth_features)

    def update(self, state: LoopState) -> None:
        slots, row_of = len(state.tracks), self.camera.row_of
        self.histories = grown(self.histories, slots)
        self.predictions = grown(self.predictions, slots)
        self.windows = grown(self.windows, slots)
        known = (state.tracks, self.histories, self.predictions)
        link_fits = (self._fits, self._logistics)
        update_models(
            *known, *link_fits, self.boxes, row_of, state.owner, self._birth_features, state.number
        )
        update_histories(*known, self.boxes, row_of, self.score_penalties, state.frame.ticks)
        self.camera.update(state)
        if state.frame.embeddings is not None:
            self.appearance.update(state)


@dataclass(frozen=True)
class LinkModelCost(Cue):
    """Minus the log odds that a detection continues a track."""

    motion: LinkModelMotion

    def windows(self, state: LoopState) -> Floats:
        return self.motion.windows

    def price(self, state: LoopState, rows: Ints, cols: Ints) -> Costs:
        motion = self.motion
        known = (state.tracks, motion.histories, motion.predictions)
        seen = (motion.boxes, motion.camera.row_of, motion.birth_density)
        costs = match_costs(*known, *seen, rows, cols, motion.score_penalties)
        if state.frame.embeddings is not None:
            costs -= motion.appearance.log_odds(state.similarity(rows, cols))
        return costs, costs


@dataclass(frozen=True)
class StraightFlight(Cue):
    """For what is left over: how far a detection is from carrying on a fast, straight path."""

    motion: LinkModelMotion

    def windows(self, state: LoopState) -> Floats:
        return flight_windows(state.tracks, self.motion.histories, state.owner, state.frame.ticks)

    def price(self, state: LoopState, rows: Ints, cols: Ints) -> Costs:
        motion, windows = self.motion, self.windows(state)[rows]
        boxes, histories = motion.boxes[motion.camera.row_of[cols]], motion.histories[rows]
        due = (windows[:, :2] + windows[:, 2:] / 2) @ np.array([1, 1j])
        costs = np.abs(boxes["centre"] - due) / (windows[:, 2] / 2)
        costs[np.abs(boxes["shape"] - histories["shape"]) > _MAX_SHAPE_CHANGE] = np.inf
        costs[motion.score_penalties[cols] > _MAX_SCORE_PENALTY] = np.inf
        if state.frame.embeddings is not None:
            costs[motion.appearance.log_odds(state.similarity(rows, cols)) < 0] = np.inf
        return costs, costs


def live_auto() -> Method:
    """Return the parts of live `auto`."""
    motion, uses = LinkModelMotion(), frozenset({"points", "camera", "appearance"})
    # Most tracks are confirmed at once, by their scores. `min_hits` is for the others.
    life = Life(min_hits=20, max_age=200)
    return Method(
        [Stage(LinkModelCost(motion), 0.0), Stage(StraightFlight(motion), 1.0, max_missed=0)],
        motion,
        life,
        EmbeddingBank(0.4),
        uses=uses,
        fallback="",
    )


def start_from(method: Method, earlier: EarlierRun) -> None:
    """Give the parts of live `auto` what an earlier run learned."""
    assert isinstance(method.motion, LinkModelMotion)
    method.motion.start_from(earlier if isinstance(earlier, Calibration) else _calibration(earlier))


def _calibration(earlier: Mapping[str, Any] | str | os.PathLike[str]) -> Calibration:
    stored, place = earlier, "The calibration"
    if not isinstance(earlier, Mapping):
        path = Path(earlier) / "run.json" if Path(earlier).is_dir() else Path(earlier)
        place = str(path)
        try:
            stored = json.loads(path.read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: {error}. Give the run.json of one sequence.") from error
    for key in ("found", "calibration"):
        stored = stored.get(key, stored) if isinstance(stored, Mapping) else stored
    if not isinstance(stored, Mapping) or "model" not in stored:
        raise InputError(f"{place}: holds no calibration. Give that of a run with the method auto.")
    return Calibration.from_json(stored)
