"""Camera motion compensation in a sliding window.

The offline search runs on the last few frames only, and its result for the newest one is taken.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from phenomot.data.arrays import Floats, Ints, Points
from phenomot.matching.jit import Record, Records
from phenomot.matching.numerics import upper_median
from phenomot.tracking.auto.motion.camera_motion import estimate_camera_motion
from phenomot.tracking.auto.motion.noise import measure_noise, prior_noise
from phenomot.tracking.auto.neighbours import find_neighbours
from phenomot.tracking.auto.records import FRAME, MOVED, ROW, STILL, TURNED
from phenomot.tracking.auto.scene import TrackingScene, init_records
from phenomot.tracking.live.state import EXCLUDED, LoopState

_WINDOW = 4  # frames
_CROWD = 40  # boxes, from which one pair of frames is enough
_FEWEST_LINKS = 8  # from which the noise can be measured
_PRIOR_LINKS, _CALIBRATED_LINKS, _MOST_LINKS = 4.0, 100.0, 600.0
_SETTLED_EVERY = 8  # frames between measurements, once there are `_MOST_LINKS`
_LEAST_TURN = 0.15  # radians
_NO_HINT = np.zeros((0, 2, 3))


@dataclass
class _PastFrame:
    """One frame: its boxes from left to right, their tracks' serials, and hints from pixels."""

    boxes: Floats
    tick: float
    camera_hints: Floats
    serials: Ints
    moved: Floats  # (1, 2, 3) the camera's move into this frame, if it made one


class OnlineCameraMotion:
    """Lays out each frame, finds its camera motion, and keeps measuring how objects differ.

    Attributes:
        noise: (1,) NOISE record.
        scene: The last frames; None while they are all empty.
        frames: Their FRAME records. The last has the motion into the frame at hand.
        rows: The ROW records of the newest frame, with their neighbours.
        row_of: (N,) where each of its detections is among them; -1 if it takes no part.
    """

    def __init__(self) -> None:
        self.noise = prior_noise()
        self.scene: TrackingScene | None = None
        self.rows, self.frames = np.zeros(0, ROW), np.zeros(1, FRAME)
        self._velocity = np.zeros(3, np.complex128)  # change of rotation, shear and shift, a tick
        self.row_of: Ints = np.zeros(0, np.int64)
        self._order: Ints = np.zeros(0, np.int64)
        self._links = _PRIOR_LINKS
        self._window: deque[_PastFrame] = deque(maxlen=_WINDOW)
        self._kinds = np.zeros(3)  # how often frames were STILL, MOVED and TURNED of late
        self._kinds[TURNED], self._kinds[STILL] = 0.3, 1.0

    def start_from(self, noise: Records) -> None:
        """Take the noise that an earlier run measured."""
        self.noise, self._links = noise.copy(), _CALIBRATED_LINKS
        self._kinds[TURNED] = 5 * noise["turn_rate"][0]
        self._kinds[STILL] = 5 * (1 - noise["turn_rate"][0])

    def observe(self, state: LoopState) -> None:
        """Add the frame at hand."""
        frame, window = state.frame, self._window
        self._order = np.flatnonzero(state.owner != EXCLUDED)
        boxes = frame.boxes[self._order]
        self._order = self._order[np.argsort(boxes[:, 0] + boxes[:, 2] / 2)]
        tick = window[-1].tick + frame.ticks if window else 0.0
        camera_hints = _NO_HINT if frame.camera is None else frame.camera
        window.append(
            _PastFrame(frame.boxes[self._order], tick, camera_hints, self._order, _NO_HINT)
        )
        while len(window) > 2 and min(len(window[-2].boxes), len(boxes)) >= _CROWD:
            window.popleft()
        self.scene = scene = self._build_scene(state)
        self.row_of = np.full(len(frame.boxes), -1)
        if scene is not None:
            estimate_camera_motion(scene, self.noise)
            # A slight turn is a moving camera's, not a pot's.
            if TURNED in (kinds := scene.frames["kind"]).tolist():
                kinds[
                    (kinds == TURNED) & (abs(np.angle(scene.frames["rotation"])) < _LEAST_TURN)
                ] = MOVED
            if len(window) > 1 and not (len(boxes) and len(window[-2].boxes)):
                self._coast(scene.frames, frame.ticks)
            else:
                self._velocity = _move(scene.frames[-1]) / frame.ticks
            window[-1].moved = _affine(scene.frames[-1]) if kinds[-1] == MOVED else _NO_HINT
            self.row_of[self._order] = np.arange(len(boxes))
            self.rows = _newest(scene)
            self.frames = scene.frames
        else:
            self._coast(self.frames, frame.ticks)

    def _coast(self, frames: Records, ticks: float) -> None:
        """With no boxes to register, the camera goes on as it last went."""
        newest = frames[-1:]
        rotation, newest["shear"], newest["shift"] = self._velocity * ticks
        newest["rotation"], newest["kind"] = 1 + rotation, MOVED if self._velocity.any() else STILL

    def update(self, state: LoopState) -> None:
        """Take the frame's matches into the running estimate of the noise."""
        owner, scene = state.owner[self._order], self.scene
        self._window[-1].serials = state.tracks["serial"][owner] * (owner >= 0)
        if scene is None or (self._links >= _MOST_LINKS and state.number % _SETTLED_EVERY):
            return
        serials, rows = np.concatenate([each.serials for each in self._window]), scene.rows
        order = np.argsort(serials, kind="stable")
        earlier, later = order[:-1], order[1:]
        linked = (serials[earlier] == serials[later]) & (serials[later] > 0)
        linked &= rows["frame"][earlier] + 1 == rows["frame"][later]
        earlier, later = earlier[linked], later[linked]
        rows["previous"][later], rows["next"][earlier] = earlier, later
        if (count := len(later)) >= _FEWEST_LINKS:
            # Each link is met once in every window that holds it.
            fresh = count / (len(self._window) - 1)
            running, measured = self.noise.view(np.float64), measure_noise(scene).view(np.float64)
            running += (measured - running) * (fresh / (self._links / 2 + fresh))
            # One window is too short to tell that camera motion is not worth looking for.
            self.noise["motion_penalty"] = 0.0
            self._links = min(self._links + fresh, _MOST_LINKS)
        self._kinds *= 0.99
        self._kinds[scene.frames["kind"][-1]] += 1
        frames = self._kinds.sum()
        travelling = self._kinds[MOVED] > (frames + 1) / 2
        self.noise["turn_rate"] = 0.0 if travelling else self._kinds[TURNED] / frames

    def _build_scene(self, state: LoopState) -> TrackingScene | None:
        window = self._window
        boxes = np.concatenate([each.boxes for each in window])
        if not len(boxes):
            return None
        steps = np.repeat(np.arange(len(window)), [len(each.boxes) for each in window])
        rows, frames = np.zeros(len(boxes), ROW), np.zeros(len(window), FRAME)
        frames["tick"] = [each.tick for each in window]
        init_records(boxes, steps, complex(*state.size or (0, 0)), rows, frames)
        if not state.size:
            frames["view_min"], frames["view_max"] = state.extent.view(np.complex128)
        frames["median_size"] = upper_median(rows["size"])
        given = [each.camera_hints for each in window]
        if len(window) > 1 and len(moved := window[min(len(window) - 2, 1)].moved):
            # The search would otherwise start from rest at the head of every window.
            given[1] = np.concatenate([given[1], moved])
        camera_hints = np.full((len(window), max(map(len, given)), 2, 3), np.nan)
        for t, some in enumerate(given if camera_hints.size else ()):
            camera_hints[t, : len(some)] = some
        return TrackingScene(rows, frames, boxes, steps, camera_hints)


def _newest(scene: TrackingScene) -> Records:
    """Return the rows of a scene's last frame, with neighbours that are counted from its first."""
    frames, first = scene.frames[-1:].copy(), scene.frames["first"][-1]
    frames["first"], frames["stop"] = 0, len(scene.rows) - first
    find_neighbours(scene.boxes[first:], scene.rows[first:], frames)
    return scene.rows[first:]


def _move(frame: Record) -> Points:
    """Return (3,) how far a FRAME record's motion is from none. A turned pot does not go on."""
    move = np.array([frame["rotation"] - 1, frame["shear"], frame["shift"]])
    return move if frame["kind"] == MOVED else np.zeros(3, np.complex128)


def _affine(frame: Record) -> Floats:
    """Return the (1, 2, 3) map of a FRAME record's camera motion."""
    rotation, shear = frame["rotation"], frame["shear"]
    columns = np.array([rotation + shear, 1j * (rotation - shear), frame["shift"]])
    return np.array([[columns.real, columns.imag]])
