"""The motion that all objects share, up to the present frame.

The offline search runs on the last few frames only, and its verdict on the newest one is taken.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.tracking.auto.neighbours import meet_neighbours
from phenomot.tracking.auto.noise import measure_noise, prior_noise
from phenomot.tracking.auto.records import FRAME, MOVED, ROW, STILL, TURNED, Record, Records
from phenomot.tracking.auto.scene import Scene, place_boxes
from phenomot.tracking.auto.shared_motion import find_shared_motion
from phenomot.tracking.live.state import BARRED, State

_WINDOW = 4  # frames
_CROWD = 40  # boxes, from which one pair of frames leaves no doubt
_FEWEST_LINKS = 8  # from which the noise can be measured
_PRIOR_LINKS, _CALIBRATED_LINKS, _MOST_LINKS = 4.0, 100.0, 600.0
_SETTLED_EVERY = 8  # frames between measurements, once there are `_MOST_LINKS`
_LEAST_TURN = 0.15  # radians
_NO_GUESS = np.zeros((0, 2, 3))


@dataclass
class _Past:
    """One frame: its boxes from left to right, their tracks' serials, and guesses from pixels."""

    boxes: Floats
    tick: float
    guesses: Floats
    serials: Ints
    moved: Floats  # (1, 2, 3) the camera's move into this frame, if it made one


class Steadier:
    """Lays out each frame, finds its shared motion, and keeps measuring how objects differ.

    Attributes:
        noise: (1,) NOISE record.
        scene: The last frames. The newest is `scene.frames[-1]`.
        rows: The ROW records of the newest frame, with their neighbours.
        place: (N,) where each of its detections is among them; -1 if it takes no part.
    """

    def __init__(self) -> None:
        self.noise = prior_noise()
        self.scene: Scene | None = None
        self.rows = np.zeros(0, ROW)
        self.place: Ints = np.zeros(0, np.int64)
        self._order: Ints = np.zeros(0, np.int64)
        self._links = _PRIOR_LINKS
        self._past: deque[_Past] = deque(maxlen=_WINDOW)
        self._kinds = np.zeros(3)  # how often frames were STILL, MOVED and TURNED of late
        self._kinds[TURNED], self._kinds[STILL] = 0.3, 1.0

    def start_from(self, noise: Records) -> None:
        """Take the noise that an earlier run measured."""
        self.noise, self._links = noise.copy(), _CALIBRATED_LINKS
        self._kinds[TURNED], self._kinds[STILL] = 5 * noise["turns"][0], 5 * (1 - noise["turns"][0])

    def see(self, state: State) -> Scene | None:
        """Add the frame at hand. There is no scene while the last frames are all empty."""
        frame, past = state.frame, self._past
        self._order = np.flatnonzero(state.owner != BARRED)
        boxes = frame.boxes[self._order]
        self._order = self._order[np.argsort(boxes[:, 0] + boxes[:, 2] / 2)]
        tick = past[-1].tick + frame.ticks if past else 0.0
        guesses = _NO_GUESS if frame.camera is None else frame.camera
        past.append(_Past(frame.boxes[self._order], tick, guesses, self._order, _NO_GUESS))
        while len(past) > 2 and min(len(past[-2].boxes), len(boxes)) >= _CROWD:
            past.popleft()
        self.scene = scene = self._lay_out(state)
        self.place = np.full(len(frame.boxes), -1)
        if scene is not None:
            find_shared_motion(scene, self.noise)
            # A slight turn is a moving camera's, not a pot's.
            if TURNED in (kinds := scene.frames["kind"]).tolist():
                kinds[(kinds == TURNED) & (abs(np.angle(scene.frames["turn"])) < _LEAST_TURN)] = (
                    MOVED
                )
            past[-1].moved = _affine(scene.frames[-1]) if kinds[-1] == MOVED else _NO_GUESS
            self.place[self._order] = np.arange(len(boxes))
            self.rows = _newest(scene)
        return scene

    def learn(self, state: State) -> None:
        """Take the frame's matches into the running estimate of the noise."""
        owner, scene = state.owner[self._order], self.scene
        self._past[-1].serials = state.tracks["serial"][owner] * (owner >= 0)
        if scene is None or (self._links >= _MOST_LINKS and state.number % _SETTLED_EVERY):
            return
        serials, rows = np.concatenate([past.serials for past in self._past]), scene.rows
        order = np.argsort(serials, kind="stable")
        earlier, later = order[:-1], order[1:]
        linked = (serials[earlier] == serials[later]) & (serials[later] > 0)
        linked &= rows["frame"][earlier] + 1 == rows["frame"][later]
        earlier, later = earlier[linked], later[linked]
        rows["last"][later], rows["next"][earlier] = earlier, later
        if (count := len(later)) >= _FEWEST_LINKS:
            # Each link is met once in every window that holds it.
            fresh = count / (len(self._past) - 1)
            running, measured = self.noise.view(np.float64), measure_noise(scene).view(np.float64)
            running += (measured - running) * (fresh / (self._links / 2 + fresh))
            # One window is too short to tell that shared motion is not worth looking for.
            self.noise["wary"] = 0.0
            self._links = min(self._links + fresh, _MOST_LINKS)
        self._kinds *= 0.99
        self._kinds[scene.frames["kind"][-1]] += 1
        frames = self._kinds.sum()
        travelling = self._kinds[MOVED] > (frames + 1) / 2
        self.noise["turns"] = 0.0 if travelling else self._kinds[TURNED] / frames

    def _lay_out(self, state: State) -> Scene | None:
        past = self._past
        boxes = np.concatenate([each.boxes for each in past])
        if not len(boxes):
            return None
        steps = np.repeat(np.arange(len(past)), [len(each.boxes) for each in past])
        rows, frames = np.zeros(len(boxes), ROW), np.zeros(len(past), FRAME)
        frames["tick"] = [each.tick for each in past]
        place_boxes(boxes, steps, complex(*state.size or (0, 0)), rows, frames)
        if not state.size:
            frames["low"], frames["high"] = state.extent.view(np.complex128)
        frames["unit"] = np.partition(rows["size"], len(rows) // 2)[len(rows) // 2]
        offered = [each.guesses for each in past]
        if len(past) > 1 and len(moved := past[min(len(past) - 2, 1)].moved):
            # The search would otherwise start from rest at the head of every window.
            offered[1] = np.concatenate([offered[1], moved])
        guesses = np.full((len(past), max(map(len, offered)), 2, 3), np.nan)
        for t, some in enumerate(offered if guesses.size else ()):
            guesses[t, : len(some)] = some
        return Scene(rows, frames, boxes, steps, guesses)


def _newest(scene: Scene) -> Records:
    """Return the rows of a scene's last frame, with neighbours that are counted from its first."""
    frames, first = scene.frames[-1:].copy(), scene.frames["first"][-1]
    frames["first"], frames["stop"] = 0, len(scene.rows) - first
    meet_neighbours(scene.boxes[first:], scene.rows[first:], frames)
    return scene.rows[first:]


def _affine(frame: Record) -> Floats:
    """Return the (1, 2, 3) map of a FRAME record's shared motion."""
    turn, skew = frame["turn"], frame["skew"]
    columns = np.array([turn + skew, 1j * (turn - skew), frame["shift"]])
    return np.array([[columns.real, columns.imag]])
