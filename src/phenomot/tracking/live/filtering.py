"""Kalman motion, with the noise that each paper gives it."""

from typing import Literal

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching import kalman
from phenomot.matching.jit import Records, kernel
from phenomot.matching.kalman import SPEED, XYAH, XYSR, XYWH
from phenomot.tracking.live.parts import Motion
from phenomot.tracking.live.slots import grown
from phenomot.tracking.live.state import LoopState

Model = Literal["sort", "deepsort", "botsort", "movement", "released"]
_NO_CAMERA = np.zeros((0, 2, 3))


def _noise(model: Model) -> tuple[int, Floats]:
    """Return the layout and the (4, 5, 4) noise table that `matching.kalman` describes."""
    noise = np.zeros((4, 5, 4))
    fixed, relative, reference, moving = noise.transpose(2, 0, 1)
    if model == "sort":
        centre = [10, 1e4, 1, 0.01, 1]
        fixed[:] = np.sqrt([centre, centre, [10, 1e4, 1, 1e-4, 10], [10.0, 0, 1, 0, 10]])
        return XYSR, noise
    relative[:] = 1 / 10, 1 / 16, 1 / 20, 1 / 160, 1 / 20
    if model == "deepsort":
        reference[:], relative[2], fixed[2] = 3, 0, (1e-2, 1e-5, 1e-2, 1e-5, 1e-1)
        return XYAH, noise
    if model == "released":
        reference[:] = np.arange(4)[:, None]
        relative[:, kalman.SPEED_STEP], moving[:, kalman.SPEED_STEP] = 0, 1 / 160
        return XYAH, noise
    reference[:] = [[2], [3], [2], [3]]
    if model == "movement":
        relative[:] = moving[:] = 1 / 5, 1 / 8, 1 / 10, 1 / 80, 1 / 10
    return XYWH, noise


class Kalman(Motion):
    """Constant velocity.

    Args:
        model: Whose coordinates and noise to use.
        freeze_lost: A lost track keeps its size, as in ByteTrack.
        camera: Follow the camera's motion when it is given, as in BoT-SORT and StrongSORT.
        by_score: Trust a detection by its score, as in StrongSORT.
        replay: After a gap, filter again along a straight line through it, as in OC-SORT.
    """

    def __init__(
        self,
        model: Model,
        *,
        freeze_lost: bool = False,
        camera: bool = False,
        by_score: bool = False,
        replay: bool = False,
    ) -> None:
        self.layout, self.noise = _noise(model)
        self.filters: Floats = np.zeros((0, 4, 5))
        self._when_seen: Floats = np.zeros((0, 4, 5))
        self._freeze_lost, self._camera = freeze_lost, camera
        self._by_score, self._replay = by_score, replay

    def predict(self, state: LoopState) -> None:
        frame = state.frame
        camera = frame.camera if self._camera and frame.camera is not None else _NO_CAMERA
        given = (self.layout, self.noise, frame.ticks, camera, self._freeze_lost)
        _predict(state.tracks, self.filters, state.predicted, *given)

    def update(self, state: LoopState) -> None:
        frame, tracks = state.frame, state.tracks
        self.filters = grown(self.filters, len(tracks))
        given = (frame.boxes, state.owner, self.layout, self.noise)
        if self._replay:
            self._when_seen = grown(self._when_seen, len(tracks))
            _replay(tracks, self.filters, self._when_seen, state.last, frame.ticks, *given)
        _correct(tracks, self.filters, frame.scores, self._by_score, *given)
        if self._replay:
            measured = state.owner[state.owner >= 0]
            self._when_seen[measured] = self.filters[measured]


@kernel
def _predict(
    tracks: Records,
    filters: Floats,
    predicted: Floats,
    layout: int,
    noise: Floats,
    ticks: float,
    camera: Floats,
    freeze_lost: bool,
) -> None:
    for i in range(len(filters)):
        if tracks[i].serial:
            if freeze_lost and tracks[i].missed:
                filters[i, 2, SPEED] = filters[i, 3, SPEED] = 0.0
            kalman.predict(filters, i, ticks, noise)
            for hint in range(len(camera)):
                if not np.isnan(camera[hint, 0, 0]):
                    kalman.warp(filters, i, layout, camera[hint])
                    break
            kalman.write_box(filters, i, layout, predicted)


@kernel
def _correct(
    tracks: Records,
    filters: Floats,
    scores: Floats,
    by_score: bool,
    boxes: Floats,
    owner: Ints,
    layout: int,
    noise: Floats,
) -> None:
    for j in range(len(owner)):
        i = owner[j]
        if i >= 0:
            measured = kalman.coordinates(boxes, j, layout)
            if tracks[i].hits:
                noise_factor = min(max(1 - scores[j], 1e-3), 1.0) if by_score else 1.0
                kalman.correct(filters, i, measured, noise, noise_factor)
            else:
                kalman.start(filters, i, measured, noise)


@kernel
def _replay(
    tracks: Records,
    filters: Floats,
    when_seen: Floats,
    last: Floats,
    ticks: float,
    boxes: Floats,
    owner: Ints,
    layout: int,
    noise: Floats,
) -> None:
    """Take each track that was found again from its last detection up to just before this one."""
    between = np.empty((1, 4), np.float64)
    for j in range(len(owner)):
        i = owner[j]
        if i >= 0 and tracks[i].missed:
            for axis in range(4):
                for part in range(5):
                    filters[i, axis, part] = when_seen[i, axis, part]
            steps = tracks[i].missed + 1
            for step in range(1, steps + 1):
                kalman.predict(filters, i, (tracks[i].unseen + ticks) / steps, noise)
                if step < steps:
                    for k in range(4):
                        between[0, k] = last[i, k] + (boxes[j, k] - last[i, k]) * step / steps
                    kalman.correct(filters, i, kalman.coordinates(between, 0, layout), noise, 1.0)
