"""The one pass over a sequence's frames, which fills the cache with all that pixels can tell.

Only the frames that the cache lacks something for are decoded. Each is worked on by itself, so the
results are the same however they are shared among threads and workers.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from phenomot.data.arrays import Bytes, Floats, Floats32
from phenomot.media import Frames, Picture
from phenomot.media.frames import UnreadableError
from phenomot.vision import lanes
from phenomot.vision.appearance import portraits
from phenomot.vision.appearance.crops import cut_out
from phenomot.vision.appearance.embedders import Embedder
from phenomot.vision.appearance.poses import poses_of
from phenomot.vision.cache import Cache, key_of, pack, unpack
from phenomot.vision.detectors.base import Found, FrameDetector, find_with
from phenomot.vision.known import Known
from phenomot.vision.motion import ground
from phenomot.vision.motion.leaf_positions import PLACE, Places, places_of
from phenomot.vision.motion.registration import Sketch, guess_motion

Progress = Callable[[int, int], None]
_CUES_VERSION = 3  # raise it when the same frame and objects would give other cues
#: Stands for the vectors that a detector gives with its objects, so no crop is described.
EMBEDDING_HEAD = Embedder("the model's embedding head", "head", 0, (), np.asarray)


class Keys(NamedTuple):
    """Where the cache keeps one frame's results; None for those that are not wanted."""

    objects: str | None
    embeddings: str | None
    motion: str | None
    portraits: str | None
    ground: str | None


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
        keys: list[Keys] = []
        work: Counter[str] = Counter()
        done = 0

        def count() -> None:
            nonlocal done
            done += 1
            if progress:
                progress(done, len(self.frames))

        def tasks() -> Iterator[_Task]:
            for index in range(len(self.frames)):
                found = self.objects.at(index) if isinstance(self.objects, Known) else None
                keys.append(own := self._keys(index, found))
                lacking = Keys(*(key if key and key not in self.cache else None for key in own))
                if not any(lacking):
                    count()
                elif own.objects and not lacking.objects:
                    yield _Task(index, lacking, self.found(own))
                else:
                    yield _Task(index, lacking, found)

        detector = None if isinstance(self.objects, Known) else self.objects
        read = _Inspector(detector, self.embedder, self.leaves).read
        for outcome in lanes.share(read, self.frames, tasks(), threads):
            if outcome.fault:
                self.frames.skip(outcome.index, outcome.fault)
            else:
                detected = keys[outcome.index].objects in outcome.results
                work.update(["read", "detected"] if detected else ["read"])
            for key, value in outcome.results.items():
                self.cache.put(key, value)
            count()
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

    @cached_property
    def _ground_keys(self) -> dict[int, str]:
        return ground.keys_to_keep(self.frames) if self.motion and not self.leaves else {}

    def _keys(self, index: int, found: Found | None) -> Keys:
        stamp = self.frames.signature, self.frames.stamp(index)
        if found is None:
            assert not isinstance(self.objects, Known)
            objects = key_of(stamp, self.objects.key)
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
            self._ground_keys.get(index),
        )


@dataclass(frozen=True)
class _Task:
    """A frame's position, the results that it lacks, and its objects if they are known."""

    index: int
    lacking: Keys
    found: Found | None


@dataclass(frozen=True)
class _Outcome:
    """A frame's results by key, or why it cannot be read."""

    index: int
    results: dict[str, bytes]
    fault: str = ""


@dataclass(frozen=True)
class _Inspector:
    """All that the work on a frame needs, which can be sent to another machine."""

    detector: FrameDetector | None
    embedder: Embedder | None
    leaves: bool

    def read(self, frames: Frames, tasks: Iterable[_Task]) -> Iterator[Callable[[], _Outcome]]:
        """Decode the frames of some tasks, and yield the rest of the work on each."""
        before: tuple[int, Sketch | None] = -1, None
        for task in tasks:
            earlier = before[1] if before[0] == task.index - 1 else None
            if task.lacking.motion and before[0] != task.index - 1:
                with suppress(UnreadableError):
                    earlier = Sketch.of(frames.picture(task.index - 1))
            try:
                picture = frames.picture(task.index)
            except UnreadableError as error:
                before = task.index, None
                yield partial(_Outcome, task.index, {}, str(error))
            else:
                before = task.index, (sketch := Sketch.of(picture))
                yield partial(self._work, task, picture, earlier, sketch)

    def _work(
        self, task: _Task, picture: Picture, earlier: Sketch | None, sketch: Sketch
    ) -> _Outcome:
        results, lacking, found = {}, task.lacking, task.found
        if found is None:
            assert self.detector is not None and lacking.objects
            found = None if sketch.blank else find_with(self.detector, picture)
            results[lacking.objects] = b"" if found is None else pack(found)
            found = found or Found.nothing()
        if lacking.embeddings and self.embedder:
            results[lacking.embeddings] = _embed(picture.pixels, found, self.embedder, self.leaves)
        if lacking.portraits:
            taken = portraits.portraits(picture, found.boxes, found.masks)
            results[lacking.portraits] = taken.tobytes()
        if lacking.motion:
            guesses = guess_motion(earlier, sketch, found.boxes) if earlier else np.full(12, np.nan)
            results[lacking.motion] = b"" if sketch.blank else guesses.tobytes()
        if lacking.ground:
            results[lacking.ground] = ground.thumbnail(picture)
        return _Outcome(task.index, results)


def _embed(pixels: Bytes, found: Found, embedder: Embedder, leaves: bool) -> bytes:
    if not len(found):
        return b""
    poses = poses_of(pixels, found.boxes, found.masks, leaves)
    if embedder is EMBEDDING_HEAD:
        vectors = np.array(found.embeddings, np.float32)
    else:
        vectors = embedder(cut_out(pixels, poses, embedder.side))
    vectors[[pose is None for pose in poses]] = np.nan
    return places_of(poses).tobytes() + vectors.astype(np.float16).tobytes()
