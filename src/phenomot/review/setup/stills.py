"""The frames of a recording that has not been tracked yet, with the last ones kept."""

import threading
from functools import cached_property
from typing import Any

import cv2

from phenomot import media
from phenomot.data.arrays import Bytes
from phenomot.errors import InputError
from phenomot.experiment.inputs import Input
from phenomot.experiment.settings import Settings
from phenomot.vision.first_look import Glance

_KEPT_BYTES = 200e6
_BEHIND = 12  # frames kept on the way to one, when a video is stepped through backwards
_STOPS = 1000


def open_recording(recording: Input, settings: Settings) -> media.Frames:
    """Open the pictures of a recording as a run does."""
    if recording.media is None:
        raise InputError(f"{recording.name}: has detections, but no video or photos to show.")
    return media.open_frames(
        recording.media, settings.date_order, recording.part, settings.name_pattern
    )


class Stills:
    """One recording's frames by `step`, their position in its clock. Any thread may call."""

    def __init__(self, frames: media.Frames) -> None:
        self.frames = frames
        self.lock = threading.RLock()  # of whoever reads `frames`
        self.size = frames.size
        self._room = max(int(_KEPT_BYTES / (3 * self.size[0] * self.size[1])), 2)
        self._kept: dict[int, Bytes] = {}

    def described(self) -> dict[str, Any]:
        """Return what a page needs to move through the frames."""
        clock, long = self.frames.clock, len(self.frames) > 2 * _STOPS
        return {
            "frames": clock.frames.tolist(),
            "seconds": None if clock.seconds is None else clock.seconds.round(3).tolist(),
            "files": clock.names,
            "whole": [0, 0, *self.size],
            # A slider is too coarse for single frames, and these are the ones that are quick.
            "stops": self.frames.landmarks(_STOPS).tolist() if long else None,
        }

    @cached_property
    def glance(self) -> Glance:
        """What a few frames show of the whole."""
        with self.lock:
            return Glance.of(self.frames)

    def pixels(self, step: int) -> Bytes:
        """Return a frame as (H, W, 3) RGB."""
        if not 0 <= step < len(self.frames):
            raise InputError(f"{self.frames.path}: it has {len(self.frames):,} frames.")
        if (pixels := self._kept.get(step)) is not None:  # even while another is being read
            return pixels
        with self.lock:
            # A video decodes only forwards, so one seek is made to serve several steps back.
            backwards = step + 1 in self._kept and not self.frames.clock.names
            first = max(step - min(_BEHIND, self._room // 2), 0) if backwards else step
            wanted = [one for one in range(first, step + 1) if one not in self._kept]
            self._kept = dict(
                [*self._kept.items(), *self.frames.stream(wanted)][-self._room :],
            )
            if step not in self._kept:
                raise InputError(self.frames.skipped[step])
            return self._kept[step]

    def jpeg(self, step: int) -> bytes:
        """Return a frame at its full size."""
        pixels = cv2.cvtColor(self.pixels(step), cv2.COLOR_RGB2BGR)
        return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()
