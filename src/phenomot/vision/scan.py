"""The one pass over a sequence's frames, which fills the cache with all that pixels can tell.

This thread decodes, in order, only the frames that the cache lacks something for. Other threads
do the rest, one frame each, so the results are the same for any number of them.
"""

from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from phenomot.data.arrays import Bytes, Floats, Floats32
from phenomot.media import Frames
from phenomot.vision.appearance import portraits
from phenomot.vision.appearance.crops import cut_out
from phenomot.vision.appearance.embedders import Embedder
from phenomot.vision.appearance.poses import poses_of
from phenomot.vision.cache import Cache, key_of, pack, unpack
from phenomot.vision.detectors.base import Found, FrameDetector
from phenomot.vision.known import Known
from phenomot.vision.motion.leaf_positions import PLACE, Places, places_of
from phenomot.vision.motion.registration import Sketch, guess_motion

Progress = Callable[[int, int], None]
_CUES_VERSION = 2  # raise it when the same frame and objects would give other cues
_MOST_THREADS = 8  # each holds a frame, and one decoder cannot feed more


class Keys(NamedTuple):
    """Where the cache keeps one frame's results; None for those that are not wanted."""

    objects: str | None
    embeddings: str | None
    motion: str | None
    portraits: str | None


@dataclass(frozen=True)
class Scan:
    """What is to be worked out from some frames.

    Attributes:
        objects: A detector, or the objects that are known already.
        embedder: Describes each object, if given.
        motion: Whether to register each frame with the one before.
        leaves: Whether the objects are leaves of rosettes.
        portrayed: Whether to take the objects' portraits, in some of the frames.
    """

    frames: Frames
    cache: Cache
    objects: FrameDetector | Known
    embedder: Embedder | None
    motion: bool
    leaves: bool
    portrayed: bool = False

    def run(self, threads: int, progress: Progress | None) -> tuple[list[Keys], Counter[str]]:
        """Fill the cache. Return each frame's keys, and how many frames needed which work."""
        threads = min(threads, _MOST_THREADS)
        keys: list[Keys] = []
        work: Counter[str] = Counter()
        waiting: deque[Future[dict[str, bytes]]] = deque()
        before: tuple[int, Sketch | None] = (-1, None)
        own_threads = cv2.getNumThreads()
        cv2.setNumThreads(1)
        try:
            with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
                for index in range(len(self.frames)):
                    found = self.objects.at(index) if isinstance(self.objects, Known) else None
                    keys.append(self._keys(index, found))
                    lacking = Keys(*(k if k and k not in self.cache else None for k in keys[-1]))
                    if any(lacking):
                        if lacking.motion and index and before[0] != index - 1:
                            before = index - 1, self._sketch(self.frames.read(index - 1))
                        earlier, pixels = before[1], self.frames.read(index)
                        before = index, self._sketch(pixels)
                        if pixels is not None:
                            if keys[-1].objects and not lacking.objects:
                                found = self.found(keys[-1])
                            work.update(["read", "detected"] if found is None else ["read"])
                            task = (lacking, pixels, found, earlier, before[1])
                            waiting.append(pool.submit(self._work, *task))
                    while len(waiting) > threads or (waiting and waiting[0].done()):
                        self._keep(waiting.popleft().result())
                    if progress:
                        progress(index + 1, len(self.frames))
                for future in waiting:
                    self._keep(future.result())
        finally:
            cv2.setNumThreads(own_threads)
        return keys, work

    def found(self, keys: Keys) -> Found:
        """Return the objects that the detector found in a frame."""
        content = self.cache.get(keys.objects) if keys.objects else None
        return unpack(content) if content else Found.nothing()

    def judged(self, keys: Keys) -> bool:
        """Return whether the detector could look at a frame: it was neither damaged nor dark."""
        return bool(keys.objects and self.cache.get(keys.objects))

    def embeddings(self, keys: Keys, count: int) -> tuple[Places, Floats32] | None:
        """Return the (N,) places and (N, D) raw vectors of a frame's objects, if any."""
        content = self.cache.get(keys.embeddings) if keys.embeddings else None
        if not content:
            return None
        vectors = np.frombuffer(content, np.float16, offset=count * PLACE.itemsize)
        return np.frombuffer(content, PLACE, count), vectors.reshape(count, -1).astype(np.float32)

    def guesses(self, keys: Keys) -> Floats | None:
        """Return (2, 2, 3) guesses at the camera's motion into a frame; None if that is blank."""
        content = self.cache.get(keys.motion) if keys.motion else None
        if content == b"":
            return None
        return np.frombuffer(content).reshape(2, 2, 3) if content else np.full((2, 2, 3), np.nan)

    @property
    def _detector(self) -> FrameDetector:
        assert not isinstance(self.objects, Known)
        return self.objects

    def _keys(self, index: int, found: Found | None) -> Keys:
        stamp = self.frames.signature, self.frames.stamp(index)
        if found is None:
            objects = key_of(stamp, self._detector.key)
        else:
            objects = key_of(stamp, found.boxes.tobytes(), found.masks)
        earlier = self.frames.stamp(index - 1) if index else None
        embedder = self.embedder if found is None or len(found) else None
        portrayed = self.portrayed and not index % portraits.portrait_stride(len(self.frames))
        return Keys(
            objects if found is None else None,
            key_of(_CUES_VERSION, objects, embedder.key, self.leaves) if embedder else None,
            key_of(_CUES_VERSION, objects, earlier) if self.motion else None,
            key_of("portraits", portraits.VERSION, objects) if portrayed else None,
        )

    def _sketch(self, pixels: Bytes | None) -> Sketch | None:
        return Sketch.of(pixels) if self.motion and pixels is not None else None

    def _keep(self, results: dict[str, bytes]) -> None:
        for key, value in results.items():
            self.cache.put(key, value)

    def _work(
        self,
        lacking: Keys,
        pixels: Bytes,
        found: Found | None,
        earlier: Sketch | None,
        sketch: Sketch | None,
    ) -> dict[str, bytes]:
        results = {}
        if found is None:
            found = None if (sketch or Sketch.of(pixels)).blank else self._detector(pixels)
            results[str(lacking.objects)] = b"" if found is None else pack(found)
            found = found or Found.nothing()
        if lacking.embeddings and self.embedder:
            results[lacking.embeddings] = _embed(pixels, found, self.embedder, self.leaves)
        if lacking.portraits:
            taken = portraits.portraits(pixels, found.boxes, found.masks)
            results[lacking.portraits] = taken.tobytes()
        if lacking.motion and sketch:
            guesses = guess_motion(earlier, sketch, found.boxes) if earlier else np.full(12, np.nan)
            results[lacking.motion] = b"" if sketch.blank else guesses.tobytes()
        return results


def _embed(pixels: Bytes, found: Found, embedder: Embedder, leaves: bool) -> bytes:
    if not len(found):
        return b""
    poses = poses_of(pixels, found.boxes, found.masks, leaves)
    vectors = embedder(cut_out(pixels, poses, embedder.side))
    vectors[[pose is None for pose in poses]] = np.nan
    return places_of(poses).tobytes() + vectors.astype(np.float16).tobytes()
