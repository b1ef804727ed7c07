"""`LiveTracker`: one call per frame, one identity per detection."""

import math
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenomot.data import masks as rle
from phenomot.data.arrays import Bytes, Floats, Ints
from phenomot.data.table import MASK
from phenomot.errors import InputError
from phenomot.tracking.live.loop import ALIVE, CONFIRMED, Loop
from phenomot.tracking.live.parts import Method
from phenomot.tracking.live.presets.registry import LIVE_AUTO, build
from phenomot.tracking.live.state import Frame
from phenomot.tracking.live.user_cues import UserCues
from phenomot.tracking.user_cues import UserCue

if TYPE_CHECKING:
    from phenomot.tracking.live.presets.auto.method import EarlierRun

#: From an RGB frame and (N, 4) left, top, width, height to (N, D) embeddings.
Embedder = Callable[[Bytes, Floats], ArrayLike]
#: From the frame before and this one to the (2, 3) affine map between them, or None if unsure.
Registrar = Callable[[Bytes, Bytes], ArrayLike | None]
Time = float | date | timedelta | np.datetime64 | np.timedelta64
_RECENT_STEPS = 15
_BURST = 8  # times by which steps differ


class LiveTracker:
    """Gives identities to detections as they come. Instances share nothing.

    Args:
        method: A preset's name or a `Method`. "auto" learns how things move as it goes.
        calibration: For "auto": start from an earlier run. Its `Calibration`, the JSON of that,
            or the path of its run.json or result folder.
        cues: Functions `cue(tracks, detections) -> (T, N)` whose costs are added to the method's.
        embedder: Describes the boxes of a `frame`, for methods that use appearance.
        registrar: Finds the camera's motion between two frames, for methods that follow it.
        size: (width, height) of the frames, in pixels. By default that of `frame`.
        **parameters: Changes to the preset's defaults.
    """

    def __init__(
        self,
        method: str | Method = "auto",
        *,
        calibration: "EarlierRun | None" = None,
        cues: Sequence[UserCue] = (),
        embedder: Embedder | None = None,
        registrar: Registrar | None = None,
        size: tuple[int, int] | None = None,
        **parameters: Any,
    ) -> None:
        name, parts = resolve_method(
            LIVE_AUTO if method == "auto" else method, parameters, calibration
        )
        self._loop = Loop(name, parts, [UserCues(cues)] if cues else [], size)
        self._uses, self._has_cues = parts.uses, bool(cues)
        self._embedder, self._registrar = embedder, registrar
        self._has_seen = False
        self._previous: Bytes | None = None
        self._time: float | None = None
        self._steps: deque[float] = deque(maxlen=_RECENT_STEPS)

    def __repr__(self) -> str:
        frames, alive = self._loop.state.number, self._loop.counters[ALIVE]
        return f"Tracker({self._loop.name}: {frames} frames, {self.count} ids, {alive} tracks kept)"

    @property
    def count(self) -> int:
        """The number of identities given so far. They run from 1 to this."""
        return int(self._loop.counters[CONFIRMED])

    def update(
        self,
        boxes: Any,
        scores: ArrayLike | None = None,
        *,
        time: Time | None = None,
        frame: Bytes | None = None,
        embeddings: ArrayLike | None = None,
        masks: Any = None,
        data: Mapping[str, ArrayLike] | None = None,
    ) -> Ints:
        """Take the detections of the next frame, and return (N,) their identities; -1 for none.

        Args:
            boxes: (N, 4) left, top, right, bottom in pixels; (N, 2) points; or a
                `supervision.Detections`, which brings its scores, masks, classes and data.
            scores: (N,). A detection without one counts as sure.
            time: Of this frame, in seconds or as a date. Without it, frames are evenly spaced.
            frame: (height, width, 3) RGB pixels, for appearance and the camera's motion.
            embeddings: (N, D) appearance vectors, in place of those from `frame`.
            masks: (N, height, width) booleans, or N texts from `phenomot.data.masks`.
            data: Further (N, ...) arrays by name, for your own cues.
        """
        if hasattr(boxes, "xyxy"):
            scores = boxes.confidence if scores is None else scores
            masks = boxes.mask if masks is None else masks
            classes = {} if boxes.class_id is None else {"class": boxes.class_id}
            boxes, data = boxes.xyxy, {**classes, **boxes.data, **(data or {})}
        sized = self._sized(boxes)
        now = Frame(sized, _scores(scores, len(sized)))
        if frame is not None:
            embeddings = self._read_pixels(_rgb(np.asarray(frame)), now, embeddings)
        if embeddings is not None and len(sized):
            now.embeddings = _per_row("embeddings", np.asarray(embeddings, np.float32), sized, 2)
        if self._has_cues and len(sized):
            given = {name: np.asarray(values) for name, values in (data or {}).items()}
            now.data = {name: _per_row(name, values, sized) for name, values in given.items()}
            now.data |= {} if now.embeddings is None else {"embedding": now.embeddings}
        if masks is not None and (self._has_cues or "masks" in self._uses):
            texts = [m if m is None or isinstance(m, str) else rle.encode(m) for m in masks]
            now.data[MASK] = _per_row("masks", np.array(texts, object), sized)
        now.ticks = self._ticks(time)
        return self._loop.step(now)

    def default_embedder(self) -> Embedder | None:
        """Return the embedder to use when none was given."""
        return None

    def default_registrar(self) -> Registrar | None:
        """Return the registrar to use when none was given."""
        return None

    def _sized(self, corners: ArrayLike) -> Floats:
        boxes = np.array(corners, np.float64, order="C")
        if not boxes.size:
            return np.zeros((0, 4))
        if boxes.ndim != 2 or boxes.shape[1] not in (2, 4):
            raise InputError(
                f"The boxes have shape {boxes.shape}. Give (N, 4): left, top, right, bottom."
            )
        if boxes.shape[1] == 2:
            return self._loop.around(boxes)
        with np.errstate(invalid="ignore"):
            boxes[:, 2:] -= boxes[:, :2]
        return boxes

    def _read_pixels(
        self, pixels: Bytes, now: Frame, embeddings: ArrayLike | None
    ) -> ArrayLike | None:
        """Take size, camera motion and, unless they are given, embeddings from the pixels."""
        state = self._loop.state
        state.size = state.size or (pixels.shape[1], pixels.shape[0])
        if "camera" in self._uses:
            if self._previous is None:
                self._registrar = self._registrar or self.default_registrar()
            elif self._registrar and self._previous.shape == pixels.shape:
                moved = self._registrar(self._previous, pixels)
                now.camera = None if moved is None else np.array(moved, float).reshape(-1, 2, 3)
            # A camera may write its next frame into the same buffer.
            self._previous = pixels.copy()
        if embeddings is not None or "appearance" not in self._uses:
            return embeddings
        if not self._has_seen:
            self._embedder, self._has_seen = self._embedder or self.default_embedder(), True
        sound = np.isfinite(now.boxes).all(axis=1) & (now.boxes[:, 2:] > 0).all(axis=1)
        if not self._embedder or not sound.any():
            return None
        some = np.asarray(self._embedder(pixels, now.boxes[sound]), np.float32)
        every = np.full((len(now.boxes), some.shape[-1]), np.nan, np.float32)
        every[sound] = _per_row("embeddings", some, now.boxes[sound], 2)
        return every

    def _ticks(self, time: Time | None) -> float:
        """Return the time since the last frame, in usual steps."""
        if time is None:
            self._time = None
            return 1.0
        seconds = _seconds(time)
        if not math.isfinite(seconds) or (self._time is not None and seconds <= self._time):
            raise InputError(
                f"Time must rise from frame to frame, but {time} follows {self._time} s. "
                "Correct the times or leave them out."
            )
        before, self._time = self._time, seconds
        if before is None:
            return 1.0
        self._steps.append(seconds - before)
        steps = sorted(self._steps)
        usual = steps[(len(steps) - 1) // 2]
        # A buffered camera hands over frames in bursts, although it took them evenly.
        long = steps[-1] if len(steps) < 4 else steps[-2]  # one long step is a pause
        if steps[0] * _BURST < usual or usual * _BURST < long:
            return max(self._steps[-1] * len(steps) / sum(steps), 1.0)
        return self._steps[-1] / usual


def resolve_method(
    method: str | Method, parameters: Mapping[str, Any] | None, calibration: "EarlierRun | None"
) -> tuple[str, Method]:
    """Return the name and the parts of a method, as users may give it."""
    if calibration is not None and method != LIVE_AUTO:
        raise InputError("Only auto starts from a calibration. Leave one of the two out.")
    if isinstance(method, Method):
        if parameters:
            raise InputError("Parameters are for presets. Set them in the parts of your Method.")
        return "your method", method
    parts = build(method, parameters)
    if calibration is not None:
        from phenomot.tracking.live.presets.auto.method import start_from

        start_from(parts, calibration)
    return method, parts


def _seconds(time: Time) -> float:
    if isinstance(time, datetime):
        return time.timestamp()
    if isinstance(time, date | np.datetime64):
        return float(np.array(time, "datetime64[us]").astype(np.int64)) / 1e6
    if isinstance(time, timedelta | np.timedelta64):
        return float(np.array(time, "timedelta64[us]").astype(np.int64)) / 1e6
    return float(time)


def _rgb(frame: NDArray[Any]) -> Bytes:
    """Return (height, width, 3) pixels, from grey ones too, and without an alpha channel."""
    layers = frame[..., None] if frame.ndim == 2 else frame
    if layers.ndim != 3 or layers.shape[2] not in (1, 3, 4) or frame.dtype != np.uint8:
        raise InputError(
            f"The frame is {frame.dtype} of shape {frame.shape}. Give (height, width, 3) RGB, or "
            "grey, as uint8."
        )
    return frame if layers.shape[2] == 3 else layers.take([0, 1, 2], axis=2, mode="clip")


def _scores(scores: ArrayLike | None, count: int) -> Floats:
    if scores is None:
        return np.ones(count)
    values = np.array(scores, np.float64).reshape(-1)
    if len(values) != count:
        raise InputError(f"There are {count} boxes but {len(values)} scores. Give one for each.")
    return values if np.isfinite(values).all() else np.nan_to_num(values, nan=1.0)


def _per_row(name: str, values: NDArray[Any], boxes: Floats, axes: int = 0) -> NDArray[Any]:
    if values.shape[:1] != boxes.shape[:1] or (axes and values.ndim != axes):
        raise InputError(
            f"There are {len(boxes)} boxes, but {name} has shape {values.shape}. Give one row each."
        )
    return values
