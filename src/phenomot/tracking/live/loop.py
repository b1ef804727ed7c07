"""The one loop behind every frame-by-frame method: predict, price, assign, start, learn, retire."""

import math
import warnings
from collections.abc import Sequence
from copy import deepcopy

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.errors import InputError, PhenomotWarning
from phenomot.tracking.live import bookkeeping
from phenomot.tracking.live.parts import Method, Stage
from phenomot.tracking.live.state import FREE, TRACK, Frame, State, grown

_WHICH = {
    "all": bookkeeping.ANY,
    "confirmed": bookkeeping.ONLY_CONFIRMED,
    "tentative": bookkeeping.ONLY_TENTATIVE,
}
_FIRST_SLOTS = 16
_POINT_SIDE = 10.0


class Adviser:
    """Adds to a method what it does not know itself: a user's cues, regions, review edits."""

    def open(self, state: State) -> None:
        """Look at a frame before its first stage. Matches made here stand."""

    def surcharge(self, state: State, rows: Ints, cols: Ints) -> Floats:
        """Return what each of the E pairs costs on top, in every stage; inf forbids it."""
        return np.zeros(len(rows))

    def close(self, state: State) -> None:
        """Look at a frame when each detection has its track, before the tracks take it in."""


class Loop:
    """Follows tracks from frame to frame. Its memory depends only on the tracks alive at once."""

    def __init__(
        self,
        name: str,
        method: Method,
        advisers: Sequence[Adviser] = (),
        size: tuple[int, int] | None = None,
        length: int | None = None,
    ) -> None:
        self.name, self.method, self.advisers = name, deepcopy(method), advisers
        self.state = State(
            tracks=np.zeros(_FIRST_SLOTS, TRACK),
            last=np.zeros((_FIRST_SLOTS, 4)),
            predicted=np.zeros((_FIRST_SLOTS, 4)),
            trail=np.zeros((_FIRST_SLOTS, method.trail, 5)),
            data={},
            looks=self.method.looks,
            frame=Frame(np.zeros((0, 4)), np.zeros(0)),
            owner=np.zeros(0, np.int64),
            extent=np.array([math.inf, math.inf, -math.inf, -math.inf]),
            size=size,
            length=length,
        )
        self.counters = np.zeros(3, np.int64)
        #: Whether a frame had to do without the appearance that the method asks for.
        self.went_blind = False
        self._point_side: float | None = None
        self._plan = [(stage, _selection(stage), _terms(stage)) for stage in self.method.stages]
        life = method.life
        tentative = life.max_age if life.tentative_age is None else life.tentative_age
        self._ages = (life.max_age, tentative)

    def step(self, frame: Frame) -> Ints:
        """Return the (N,) identities of a frame's detections; -1 for none, or none yet."""
        state, method, life = self.state, self.method, self.method.life
        state.owner = bookkeeping.admit(frame.boxes, frame.scores, life.min_score, state.extent)
        if state.looks is not None:
            self._look(frame)
        state.frame, state.number = frame, state.number + 1
        method.motion.predict(state)
        for adviser in self.advisers:
            adviser.open(state)
        if len(frame.boxes) and self.counters[bookkeeping.ALIVE]:
            self._match()
        self._enrol()
        for adviser in self.advisers:
            adviser.close(state)
        method.motion.learn(state)
        if frame.data or state.looks is not None:
            self._remember()
        return bookkeeping.advance(
            state.tracks,
            state.last,
            state.trail,
            self.counters,
            frame.boxes,
            state.owner,
            state.number,
            frame.ticks,
            1 if state.number <= life.warm_up else life.min_hits,
            *self._ages,
        )

    def around(self, points: Floats) -> Floats:
        """Return (N, 4) boxes for (N, 2) points, a third as wide as their first usual spacing."""
        if "points" not in self.method.uses:
            raise InputError(
                f"{self.name} compares boxes, but these are points. Use auto or centroid."
            )
        known = points[np.isfinite(points).all(axis=1)]
        if self._point_side is None and len(known):
            apart = np.linalg.norm(known[:200, None] - known, axis=2)
            nearest = float(np.median(np.where(apart > 0, apart, np.inf).min(axis=1)))
            self._point_side = nearest / 3 if nearest < math.inf else _POINT_SIDE
        side = self._point_side or _POINT_SIDE
        return np.hstack([points - side / 2, np.full_like(points, side)])

    def _look(self, frame: Frame) -> None:
        if frame.embeddings is not None and self.state.looks is not None:
            self.state.looks.see(frame.embeddings)
        elif self.method.blind != "" and not self.went_blind and FREE in self.state.owner:
            lack = f"{self.name} uses appearance, but there are no pixels or embeddings"
            if self.method.blind is None:
                raise InputError(f"{lack}, and it has no other cue. Give them, or use auto.")
            warnings.warn(f"{lack}. It runs on {self.method.blind}.", PhenomotWarning, stacklevel=4)
            self.went_blind = True

    def _match(self) -> None:
        state, frame = self.state, self.state.frame
        given = (frame.boxes, frame.scores, state.owner, frame.boxes[:, 0].argsort())
        for stage, selection, terms in self._plan:
            windows = stage.cue.windows(state)
            rows, cols = bookkeeping.candidates(state.tracks, windows, *given, *selection)
            if not len(rows):
                continue
            costs, judged = stage.cue.price(state, rows, cols)
            for adviser in self.advisers:
                extra = adviser.surcharge(state, rows, cols)
                costs, judged = costs + extra, judged + extra
            bookkeeping.settle(state.tracks, state.owner, rows, cols, costs, judged, *terms)

    def _enrol(self) -> None:
        state = self.state
        given = (self.counters, state.owner, state.frame.scores, self.method.life.new_score)
        while homeless := bookkeeping.enrol(state.tracks, *given):
            slots = (len(state.tracks) + homeless) * 5 // 4
            state.tracks, state.last = grown(state.tracks, slots), grown(state.last, slots)
            state.trail, state.predicted = grown(state.trail, slots), grown(state.predicted, slots)
            state.data = {name: grown(values, slots) for name, values in state.data.items()}

    def _remember(self) -> None:
        state = self.state
        taken = np.flatnonzero(state.owner >= 0)
        slots = state.owner[taken]
        if state.looks is not None:
            state.looks.renew(slots[state.tracks["hits"][slots] == 0], len(state.tracks))
            if state.frame.embeddings is not None:
                state.looks.learn(slots, taken)
        for name, values in state.frame.data.items():
            kept = state.data.get(name)
            if kept is None or kept.shape[1:] != values.shape[1:]:
                kept = np.zeros_like(values, shape=(len(state.tracks), *values.shape[1:]))
            state.data[name] = kept = kept.astype(np.result_type(kept, values), copy=False)
            kept[slots] = values[taken]


def _selection(stage: Stage) -> tuple[float, float, int, int]:
    return float(stage.scores[0]), float(stage.scores[1]), _WHICH[stage.tracks], stage.max_missed


def _terms(stage: Stage) -> tuple[float, float, bool]:
    ceiling = stage.limit if stage.ceiling is None else stage.ceiling
    return float(stage.limit), float(ceiling), stage.cascade
