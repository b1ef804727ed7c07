"""A sequence's frames as JPEG, with the last ones kept and their neighbours read in advance."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from phenomot import media
from phenomot.data import Detections
from phenomot.data.arrays import Bytes
from phenomot.errors import InputError, PhenomotError

_KEPT = 128  # frames
_BEHIND = 32  # frames of a video that one seek decodes, when it is stepped through backwards
_AHEAD_POOL, _BEHIND_POOL = ThreadPoolExecutor(1, "read-ahead"), ThreadPoolExecutor(1, "read-back")


class _Reader:
    """One decoder, which any thread may use."""

    def __init__(self, frames: media.Frames) -> None:
        self.frames = frames
        self._lock = threading.Lock()

    def read(self, step: int) -> Bytes:
        with self._lock:
            if (pixels := self.frames.read(step)) is None:
                raise InputError(self.frames.skipped[step])
        return pixels


class JpegFrames:
    """The frames of one table.

    A video decodes only forwards. So a second decoder keeps ahead of someone who steps backwards or
    goes from doubt to doubt, and leaves the first where it is.

    Attributes:
        notice: Why there are none, when there should be.
        size: (width, height) of the first frame, if it is known.
    """

    def __init__(self, table: Detections, place: Path | None = None) -> None:
        self.table = table
        self.notice: str | None = None
        self.size = table.facts.size
        #: Returns a frame as (H, W, 3) RGB, which must not be changed.
        self.pixels = lru_cache(1)(self._read)
        self._reader: _Reader | None = None
        self._back_reader: _Reader | None = None
        self._kept: dict[int, bytes] = {}
        self._keeping = threading.Lock()
        self._behind: tuple[range, Future[None]] | None = None
        self._prepared: list[Future[bytes]] = []
        remedy = "Paths are drawn instead. To see the frames, start the review with --media PATH."
        where = place or table.facts.media
        if where and not Path(where).exists():
            self.notice = f"The photos or video are no longer at {where}. {remedy}"
            return
        try:
            if frames := media.frames_of(table, place):
                self.size, self._reader = frames.size, _Reader(frames)
                if frames.path.is_file() and (second := media.frames_of(table, place)):
                    self._back_reader = _Reader(second)
        except PhenomotError as error:
            self.notice = f"{error} {remedy}"

    @property
    def exist(self) -> bool:
        """Whether there are frames to show."""
        return self._reader is not None

    def size_at(self, step: int) -> tuple[int, int] | None:
        """Return (width, height) of a frame, if it is known. Photos may differ."""
        if self._reader and self._reader.frames.path.is_dir():
            with suppress(InputError):
                height, width, _ = self.pixels(step).shape
                return width, height
        return self.size

    def jpeg(self, step: int) -> bytes:
        """Return a frame at its full size."""
        if step not in self._kept and self._behind and step in self._behind[0]:
            wait([self._behind[1]])
        encoded = self._encoded(step)
        if step - 1 in self._kept and step + 1 not in self._kept:
            _AHEAD_POOL.submit(self._encoded, step + 1)
        elif step + 1 in self._kept and self._back_reader:
            self._read_behind(step, self._back_reader)
        return encoded

    def prepare(self, steps: list[int]) -> None:
        """Decode frames that will soon be asked for, instead of those named the last time."""
        for earlier in self._prepared:
            earlier.cancel()
        self._prepared = [
            _BEHIND_POOL.submit(self._encoded, one, self._back_reader) for one in steps
        ]

    def _read_behind(self, step: int, reader: _Reader) -> None:
        near = range(step - 1, max(step - _BEHIND, -1), -1)
        missing = next((one for one in near if one not in self._kept), None)
        if missing is None or (self._behind and not self._behind[1].done()):
            return
        steps = range(max(missing - _BEHIND, 0), missing + 1)

        def read() -> None:
            for one in steps:
                self._encoded(one, reader)

        self._behind = steps, _BEHIND_POOL.submit(read)

    def _read(self, step: int) -> Bytes:
        if self._reader is None or not 0 <= step < len(self._reader.frames):
            raise InputError(self.notice or "There is no picture of this frame.")
        return self._reader.read(step)

    def _encoded(self, step: int, reader: _Reader | None = None) -> bytes:
        import cv2

        if (encoded := self._kept.get(step)) is None:
            pixels = cv2.cvtColor((reader.read if reader else self._read)(step), cv2.COLOR_RGB2BGR)
            encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()
        with self._keeping:  # in the order of their last use
            self._kept.pop(step, None)
            self._kept[step] = encoded
            if len(self._kept) > _KEPT:
                del self._kept[next(iter(self._kept))]
        return encoded
