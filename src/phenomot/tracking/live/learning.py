"""Live `auto`: a motion model and a cue that calibrate themselves as the frames come."""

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
from phenomot.tracking.auto import Calibration
from phenomot.tracking.auto.records import FRAME, ROW
from phenomot.tracking.live import expecting, history, online
from phenomot.tracking.live.expecting import SPANS
from phenomot.tracking.live.history import HISTORY, PLACE, RETURNS, SHAPE
from phenomot.tracking.live.looks import Looks
from phenomot.tracking.live.online import FIT, GUESS, MEANS, ODDS, SIGNS
from phenomot.tracking.live.parts import Cue, Life, Method, Motion, Priced, Stage
from phenomot.tracking.live.resemblance import Resemblance
from phenomot.tracking.live.state import State, grown
from phenomot.tracking.live.steadying import Steadier

#: An earlier run: its calibration, the JSON of that or of the run, or a path to either.
Earlier = Calibration | Mapping[str, Any] | str | os.PathLike[str]


class Learned(Motion):
    """Shared motion, and regressions for each track's own move, shape and chance of detection."""

    def __init__(self) -> None:
        self.steadier, self.resemblance = Steadier(), Resemblance()
        self.histories, self.guesses = np.zeros(0, HISTORY), np.zeros((0, 2), GUESS)
        self.windows: Floats = np.zeros((0, 4))
        self.crowding: Floats = np.zeros(0)
        self.boxes, self._frames = np.zeros(0, ROW), np.zeros(1, FRAME)
        self._priors, self._fits = np.zeros(2, FIT), np.zeros((2, SPANS), FIT)
        self._priors["weights"] = expecting.PRIOR_MEANS
        self._priors["spreads"] = expecting.PRIOR_SPREADS
        self._fits["doubt"] = 0.05 * np.eye(MEANS)
        self._fits["doubt"][:, 1:] *= 0.3
        self._odds = np.zeros(2, ODDS)
        self._odds["weights"], self._odds["doubt"] = expecting.PRIOR_ODDS, 0.5 * np.eye(SIGNS)
        self._frames["turn"] = 1
        self._scores = np.zeros(2)  # running sums of their squares, and of themselves
        self.doubts: Floats = np.zeros(0)
        self._signs: Floats = np.zeros((0, SIGNS))

    def start_from(self, calibration: Calibration) -> None:
        """Begin with the noise and the misses that an earlier run measured."""
        self.steadier.start_from(calibration.model.noise)
        noise, misses = calibration.model.noise[0], calibration.model.misses
        weights, spreads = self._priors["weights"], self._priors["spreads"]
        spreads[PLACE, :5] *= noise["step"] / spreads[PLACE, :5].sum()
        spreads[PLACE, 9] = noise["step"]
        spreads[SHAPE, [0, 6]], spreads[SHAPE, [1, 7]] = noise["size"] / 2, noise["aspect"] / 2
        weights[PLACE, 4], weights[SHAPE, 0] = noise["drift"] / 2, noise["growth"]
        self._odds["weights"][RETURNS, 0] = min(math.log(misses[0] / misses[1:].sum()), 4.0)

    def predict(self, state: State) -> None:
        if (scene := self.steadier.see(state)) is not None:
            self.boxes, self._frames = self.steadier.rows, scene.frames
        place = self.steadier.place
        self.doubts = expecting.doubts_of(state.frame.scores, place, self._scores)
        self._signs = np.zeros((len(place), SIGNS))
        for block in (PLACE, SHAPE):
            online.refresh(self._fits[block], self._priors, block)
        known = (self.histories, self.guesses, self._fits, self._odds, self._frames)
        expecting.expect(state.tracks, *known, state.frame.ticks, state.predicted, self.windows)
        seen = (self.boxes, self._frames, place, self.doubts)
        self.crowding = expecting.describe_arrivals(*seen, self._odds, self._signs)

    def learn(self, state: State) -> None:
        slots, place = len(state.tracks), self.steadier.place
        self.histories, self.guesses = grown(self.histories, slots), grown(self.guesses, slots)
        self.windows = grown(self.windows, slots)
        known = (state.tracks, self.histories, self.guesses)
        fits = (self._fits, self._odds)
        history.teach(*known, *fits, self.boxes, place, state.owner, self._signs, state.number)
        history.remember(*known, self.boxes, place, self.doubts, state.frame.ticks)
        self.steadier.learn(state)
        if state.frame.embeddings is not None:
            self.resemblance.learn(state)


@dataclass(frozen=True)
class Likelihood(Cue):
    """Minus the log odds that a detection continues a track."""

    motion: Learned

    def windows(self, state: State) -> Floats:
        return self.motion.windows

    def price(self, state: State, rows: Ints, cols: Ints) -> Priced:
        motion = self.motion
        known = (state.tracks, motion.histories, motion.guesses)
        seen = (motion.boxes, motion.steadier.place, motion.crowding)
        costs = expecting.price(*known, *seen, rows, cols, motion.doubts)
        if state.frame.embeddings is not None:
            costs -= motion.resemblance.log_odds(state.similarity(rows, cols))
        return costs, costs


def live_auto() -> Method:
    """Return the parts of live `auto`."""
    motion, uses = Learned(), frozenset({"points", "camera", "appearance"})
    # Most tracks are confirmed at once, by their scores. `min_hits` is for the doubtful ones.
    life = Life(min_hits=20, max_age=200)
    return Method([Stage(Likelihood(motion), 0.0)], motion, life, Looks(0.4), uses=uses, blind="")


def start_from(method: Method, earlier: Earlier) -> None:
    """Give the parts of live `auto` what an earlier run learned."""
    assert isinstance(method.motion, Learned)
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
