"""A sequence's frames as JPEG, with the last ones kept and the next one read ahead."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

from phenomot import media
from phenomot.data import Detections
from phenomot.data.arrays import Bytes
from phenomot.errors import InputError, PhenomotError

_KEPT = 96  # frames
_BEHIND = 12  # frames decoded on the way to one, when a video is stepped through backwards
_AHEAD = ThreadPoolExecutor(1, "read-ahead")


class JpegFrames:
    """The frames of one table.

    Attributes:
        notice: Why there are none, when there should be.
    """

    def __init__(self, table: Detections, place: Path | None = None) -> None:
        self.table = table
        self.notice: str | None = None
        self._lock = threading.Lock()
        self._frames: media.Frames | None = None
        self._last = 0
        self._encoded = lru_cache(_KEPT)(self._encode)
        self.size = table.facts.size
        remedy = "Paths are drawn instead. To see the frames, start the review with --media PATH."
        where = place or table.facts.media
        if where and not Path(where).exists():
            self.notice = f"The photos or video are no longer at {where}. {remedy}"
            return
        try:
            if frames := media.frames_of(table, place):
                self.size, self._frames = frames.size, frames
        except PhenomotError as error:
            self.notice = f"{error} {remedy}"

    @property
    def exist(self) -> bool:
        """Whether there are frames to show."""
        return self._frames is not None

    def pixels(self, step: int) -> Bytes:
        """Return a frame as (H, W, 3) RGB."""
        if self._frames is None or not 0 <= step < len(self._frames):
            raise InputError(self.notice or "There is no picture of this frame.")
        with self._lock:
            if (pixels := self._frames.read(step)) is None:
                raise InputError(self._frames.skipped[step])
        return pixels

    def jpeg(self, step: int) -> bytes:
        """Return a frame at its full size."""
        last, self._last = self._last, step
        encoded = self._encoded(step)
        if step == last + 1:
            _AHEAD.submit(self._read_ahead, step, range(step + 1, step + 2))
        elif step == last - 1:
            # A video decodes only forwards, so one seek is made to serve several steps back.
            _AHEAD.submit(self._read_ahead, step, range(max(step - _BEHIND, 0), step))
        return encoded

    def _read_ahead(self, origin: int, steps: range) -> None:
        for step in steps:
            if abs(self._last - origin) < _BEHIND:
                self._encoded(step)

    def _encode(self, step: int) -> bytes:
        import cv2

        pixels = cv2.cvtColor(self.pixels(step), cv2.COLOR_RGB2BGR)
        return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()
