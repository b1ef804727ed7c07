"""Tracking by detection, the loop of every live method: predict, match, start, update, retire."""

import math
import warnings
from collections.abc import Sequence
from copy import deepcopy

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.errors import InputError, PhenomotWarning
from phenomot.matching.assignment import assign
from phenomot.matching.boxes import iou
from phenomot.matching.jit import Records, kernel
from phenomot.matching.neighbours import touching
from phenomot.tracking.live.parts import Method, Stage
from phenomot.tracking.live.slots import NUMBER, STEP_X, STEP_Y, TRACK, X, Y, grown
from phenomot.tracking.live.state import EXCLUDED, FREE, Frame, LoopState

_FIRST_SLOTS = 16
_POINT_SIDE = 10.0
#: In the (3,) counters of a loop: tracks born, tracks confirmed, and slots in use.
BORN, CONFIRMED, ALIVE = range(3)
ANY, ONLY_CONFIRMED, ONLY_TENTATIVE = range(3)
_WHICH = {
    "all": ANY,
    "confirmed": ONLY_CONFIRMED,
    "tentative": ONLY_TENTATIVE,
}
#: A box beyond this many pixels is a fault, and would overflow the filters.
LARGEST = 1e12


class Hook:
    """Adds to a method what it does not know itself: a user's cues, regions, review edits."""

    def before_matching(self, state: LoopState) -> None:
        """Look at a frame before its first stage. Matches made here stand."""

    def extra_cost(self, state: LoopState, rows: Ints, cols: Ints) -> Floats:
        """Return what each of the E pairs costs on top, in every stage; inf forbids it."""
        return np.zeros(len(rows))

    def after_matching(self, state: LoopState) -> None:
        """Look at a frame when each detection has its track, before the tracks take it in."""


class Loop:
    """Follows tracks from frame to frame. Its memory depends only on the tracks alive at once."""

    def __init__(
        self,
        name: str,
        method: Method,
        hooks: Sequence[Hook] = (),
        size: tuple[int, int] | None = None,
        length: int | None = None,
    ) -> None:
        self.name, self.method, self.hooks = name, deepcopy(method), hooks
        self.state = LoopState(
            tracks=np.zeros(_FIRST_SLOTS, TRACK),
            last=np.zeros((_FIRST_SLOTS, 4)),
            predicted=np.zeros((_FIRST_SLOTS, 4)),
            trail=np.zeros((_FIRST_SLOTS, method.trail, 5)),
            data={},
            bank=self.method.bank,
            frame=Frame(np.zeros((0, 4)), np.zeros(0)),
            owner=np.zeros(0, np.int64),
            extent=np.array([math.inf, math.inf, -math.inf, -math.inf]),
            size=size,
            length=length,
        )
        self.counters = np.zeros(3, np.int64)
        #: Whether a frame had to do without the appearance that the method asks for.
        self.lacked_appearance = False
        self._point_side: float | None = None
        self._plan = [(stage, _selection(stage), _terms(stage)) for stage in self.method.stages]
        life = method.life
        tentative = life.max_age if life.tentative_age is None else life.tentative_age
        self._ages = (life.max_age, tentative)

    def step(self, frame: Frame) -> Ints:
        """Return the (N,) identities of a frame's detections; -1 for none, or none yet."""
        state, method, life = self.state, self.method, self.method.life
        state.owner = screen(frame.boxes, frame.scores, life.min_score, state.extent)
        if life.max_overlap < 1:
            _suppress(
                frame.boxes, np.argsort(-frame.scores, kind="stable"), life.max_overlap, state.owner
            )
        if state.bank is not None:
            self._take_embeddings(frame)
        state.frame, state.number = frame, state.number + 1
        method.motion.predict(state)
        for hook in self.hooks:
            hook.before_matching(state)
        min_hits = 1 if state.number <= life.warm_up else life.min_hits
        if state.number < life.match_from:
            min_hits = 2
        elif len(frame.boxes) and self.counters[ALIVE]:
            self._match()
        self._start_tracks()
        for hook in self.hooks:
            hook.after_matching(state)
        method.motion.update(state)
        if frame.data or state.bank is not None:
            self._store_track_data()
        return update_life_cycle(
            state.tracks,
            state.last,
            state.trail,
            self.counters,
            frame.boxes,
            state.owner,
            state.number,
            frame.ticks,
            min_hits,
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

    def _take_embeddings(self, frame: Frame) -> None:
        if frame.embeddings is not None and self.state.bank is not None:
            self.state.bank.observe(frame.embeddings)
        elif self.method.fallback != "" and not self.lacked_appearance and FREE in self.state.owner:
            lack = f"{self.name} uses appearance, but there are no pixels or embeddings"
            if self.method.fallback is None:
                raise InputError(f"{lack}, and it has no other cue. Give them, or use auto.")
            warnings.warn(
                f"{lack}. It runs on {self.method.fallback}.", PhenomotWarning, stacklevel=4
            )
            self.lacked_appearance = True

    def _match(self) -> None:
        state, frame = self.state, self.state.frame
        given = (frame.boxes, frame.scores, state.owner, frame.boxes[:, 0].argsort())
        for stage, selection, terms in self._plan:
            windows = stage.cue.windows(state)
            rows, cols = gate_pairs(state.tracks, windows, *given, *selection)
            if not len(rows):
                continue
            costs, gated = stage.cue.price(state, rows, cols)
            for hook in self.hooks:
                extra = hook.extra_cost(state, rows, cols)
                costs, gated = costs + extra, gated + extra
            match_pairs(state.tracks, state.owner, rows, cols, costs, gated, *terms)

    def _start_tracks(self) -> None:
        state = self.state
        given = (self.counters, state.owner, state.frame.scores, self.method.life.new_score)
        while without_slot := start_tracks(state.tracks, *given):
            slots = (len(state.tracks) + without_slot) * 5 // 4
            state.tracks, state.last = grown(state.tracks, slots), grown(state.last, slots)
            state.trail, state.predicted = grown(state.trail, slots), grown(state.predicted, slots)
            state.data = {name: grown(values, slots) for name, values in state.data.items()}

    def _store_track_data(self) -> None:
        state = self.state
        taken = np.flatnonzero(state.owner >= 0)
        slots = state.owner[taken]
        if state.bank is not None:
            state.bank.reset_slots(slots[state.tracks["hits"][slots] == 0], len(state.tracks))
            if state.frame.embeddings is not None:
                state.bank.update(slots, taken)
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


@kernel
def screen(boxes: Floats, scores: Floats, min_score: float, extent: Floats) -> Ints:
    """Return (N,) FREE or EXCLUDED for each detection, and widen `extent` to hold the free ones."""
    owner = np.empty(len(boxes), np.int64)
    for j in range(len(boxes)):
        x, y, width, height = boxes[j, 0], boxes[j, 1], boxes[j, 2], boxes[j, 3]
        sound = abs(x) + abs(y) + width + height < LARGEST and min(width, height) > 1 / LARGEST
        owner[j] = FREE if sound and scores[j] >= min_score else EXCLUDED
        if owner[j] == FREE:
            extent[0], extent[1] = min(extent[0], x), min(extent[1], y)
            extent[2], extent[3] = max(extent[2], x + width), max(extent[3], y + height)
    return owner


@kernel
def _suppress(boxes: Floats, order: Ints, max_overlap: float, owner: Ints) -> None:
    """Exclude each detection that overlaps one which stays and comes before it in `order`."""
    for n in range(len(order)):
        i = order[n]
        for j in order[n + 1 : len(order) if owner[i] == FREE else 0]:
            if owner[j] == FREE and iou(boxes, i, boxes, j) > max_overlap:
                owner[j] = EXCLUDED


@kernel
def gate_pairs(
    tracks: Records,
    windows: Floats,
    boxes: Floats,
    scores: Floats,
    owner: Ints,
    order: Ints,
    low: float,
    high: float,
    which: int,
    max_missed: int,
) -> tuple[Ints, Ints]:
    """Return the (E,) slots and (E,) detections of the pairs that a stage has to cost."""
    seeking, available = np.empty(len(tracks), np.bool_), np.empty(len(boxes), np.bool_)
    for i in range(len(tracks)):
        track = tracks[i]
        free = track.serial > 0 and track.match < 0 and not track.held
        kind = which == ANY or (which == ONLY_CONFIRMED) == (track.id > 0)
        seeking[i] = free and kind and track.missed <= max_missed
    for j in range(len(boxes)):
        available[j] = owner[j] == FREE and low <= scores[j] < high
    return touching(windows, seeking, boxes, available, order)


@kernel
def match_pairs(
    tracks: Records,
    owner: Ints,
    rows: Ints,
    cols: Ints,
    costs: Floats,
    gated: Floats,
    limit: float,
    ceiling: float,
    cascade: bool,
) -> None:
    """Match the pairs that save the most against `ceiling`, if they are `gated` within `limit`."""
    gains, level = np.empty(len(rows), np.float64), 0
    while level >= 0:
        following = -1
        for e in range(len(rows)):
            missed = tracks[rows[e]].missed if cascade else 0
            open_now = missed == level and owner[cols[e]] == FREE
            # The tiny bonus lets a pair that lies exactly on the limit match.
            gains[e] = ceiling - costs[e] + 1e-9 if open_now and costs[e] > -math.inf else 0.0
            if missed > level and owner[cols[e]] == FREE and (following < 0 or missed < following):
                following = missed
        # Detections enter the solver, as lost tracks make the other side the larger one.
        for e in assign(cols, rows, gains, len(owner), len(tracks)):
            if e >= 0 and gated[e] <= limit + 1e-9:
                owner[cols[e]], tracks[rows[e]].match = rows[e], cols[e]
        level = following


@kernel
def start_tracks(
    tracks: Records, counters: Ints, owner: Ints, scores: Floats, new_score: float
) -> int:
    """Start a track for each free detection that is sure enough; return how many found no slot."""
    slot, without_slot = 0, 0
    for j in range(len(owner)):
        if owner[j] == FREE and scores[j] >= new_score:
            while slot < len(tracks) and tracks[slot].serial:
                slot += 1
            if slot == len(tracks):
                without_slot += 1
                continue
            counters[BORN] += 1
            track = tracks[slot]
            track.serial, track.id, track.match, owner[j] = counters[BORN], -1, j, slot
            track.hits, track.missed, track.unseen = 0, 0, 0.0
            track.confirm_now = track.leaving = track.held = False
    return without_slot


@kernel
def update_life_cycle(
    tracks: Records,
    last: Floats,
    trail: Floats,
    counters: Ints,
    boxes: Floats,
    owner: Ints,
    number: int,
    ticks: float,
    min_hits: int,
    max_age: int,
    tentative_age: int,
) -> Ints:
    """Record hits and misses, confirm and retire. Return each detection's identity, or -1."""
    ids = np.empty(len(owner), np.int64)
    for j in range(len(owner)):
        i, ids[j] = owner[j], -1
        if i >= 0:
            track = tracks[i]
            _extend(trail, i, track.hits, boxes, j, number)
            for k in range(4):
                last[i, k] = boxes[j, k]
            track.hits, track.missed, track.unseen = track.hits + 1, 0, 0.0
            if track.id < 0 and (track.confirm_now or track.hits >= min_hits):
                counters[CONFIRMED] += 1
                track.id = counters[CONFIRMED]
            ids[j] = track.id
    counters[ALIVE] = 0
    for i in range(len(tracks)):
        track = tracks[i]
        if track.serial and track.match < 0:
            track.missed, track.unseen = track.missed + 1, track.unseen + ticks
            stale = track.missed > (max_age if track.id > 0 else tentative_age)
            if (stale or track.leaving) and not track.held:
                track.serial = 0
        track.match = -1
        counters[ALIVE] += track.serial > 0
    return ids


@kernel
def _extend(trail: Floats, i: int, hits: int, boxes: Floats, j: int, number: int) -> None:
    """Add box `j` to trail `i`. A track's first step is the size of its box."""
    x, y = boxes[j, 0] + boxes[j, 2] / 2, boxes[j, 1] + boxes[j, 3] / 2
    now = hits % trail.shape[1]
    step_x = abs(x - trail[i, now - 1, X]) if hits else boxes[j, 2]
    step_y = abs(y - trail[i, now - 1, Y]) if hits else boxes[j, 3]
    trail[i, now, X], trail[i, now, Y], trail[i, now, NUMBER] = x, y, number
    trail[i, now, STEP_X], trail[i, now, STEP_Y] = step_x, step_y
