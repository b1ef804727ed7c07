"""What a run would find in any frame: a first look at once, and then the run's own detector.

That detector is learned in another process, into the cache in which the run will look for it.
"""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from phenomot import traits, vision
from phenomot.corrections.decisions import Decisions
from phenomot.data import Detections, Facts, masks
from phenomot.data.arrays import Bools, Floats
from phenomot.errors import InputError, explain
from phenomot.experiment import pixels, thread_warnings
from phenomot.experiment.config import read_samples, settings_for
from phenomot.experiment.edits.edit_folder import log_in
from phenomot.experiment.inputs import Input
from phenomot.experiment.lessons import lessons_for
from phenomot.experiment.settings import Settings
from phenomot.review.setup.choices import Mark, Saved, SetupFolder
from phenomot.review.setup.stills import Stills, open_recording
from phenomot.review.setup.tasks import Task
from phenomot.vision.cache import key_of
from phenomot.vision.clicks import Click
from phenomot.vision.detectors.base import Found, FrameDetector
from phenomot.vision.first_look import Correction, load_backbone

Json = dict[str, Any]
_LULL = 1.0  # seconds without a change before learning starts, since clicks come in runs
_OPEN = 3  # recordings
_LEARNED = 6  # detectors that are kept, for undo and for going back to a recording
_AFTER_DETECTION = ("fps", "interval", "scale_points", "mm_per_pixel", "regions", "examples")


@dataclass(frozen=True)
class _Learning:
    """How learning went for a recording, under the set-up with some `key`. `notes` are warnings."""

    name: str
    subject: str | None
    key: str = ""
    detector: FrameDetector | None = field(default=None, compare=False)
    fault: str | None = None
    notes: tuple[str, ...] = ()


class Preview:
    """The finds in the recordings of a set-up. `name` is a recording's, `step` a frame's place."""

    def __init__(self, setup: SetupFolder) -> None:
        self._setup = setup
        self._opening, self._finding = threading.Lock(), threading.Lock()
        self._stills = lru_cache(_OPEN)(self._open)
        self._detected = lru_cache(64)(self._detect)
        self._correction = lru_cache(2)(self._fit)
        self._clicks: dict[Mark, Click] = {}
        self._learned: dict[str, _Learning] = {}
        self._wanted: tuple[str, str] | None = None  # a recording's name, and the key to learn
        self._since = 0.0
        self._task: Task | None = None
        self._closed = threading.Event()
        self._learner = threading.Thread(target=self._keep_learning, name="learner", daemon=True)
        self._learner.start()

    def stills(self, name: str) -> Stills:
        """Return the frames of a recording."""
        if name not in self._setup.recordings:
            raise InputError(f"{self._setup.footage}: has no recording '{name}'.")
        with self._opening:
            return self._stills(name)

    def status(self, name: str) -> Json:
        """Say which detector the preview of a recording uses. Its `version` changes with that."""
        return self._status(name, self._setup.read())

    def found(self, name: str, step: int, learn: bool = True) -> Json:
        """Return the objects in a frame. With `learn`, see that the real detector follows."""
        stills, saved = self.stills(name), self._setup.read()
        status = self._status(name, saved)
        if status["look"] == "given":
            return status | {"objects": []}
        with self._finding:
            found = self._find(name, step, saved, is_first=status["look"] != "learned")
        if learn and (wanted := (name, self._key(name, saved))) != self._wanted:
            self._since = time.monotonic() if self._wanted else 0.0
            self._wanted = wanted
        kept = np.flatnonzero(_admitted(found, saved, Facts(name, stills.size)))
        return status | {"objects": [_described(found, i) for i in kept.tolist()]}

    def rest(self) -> None:
        """Stop learning, until a frame is asked for again."""
        self._wanted = None
        if task := self._task:
            task.cancel(grace=0)

    def close(self) -> None:
        """Stop for good."""
        self._closed.set()
        self.rest()
        self._learner.join(5)

    def _open(self, name: str) -> Stills:
        return Stills(open_recording(self._setup.recordings[name], self._setup.read().settings))

    def _status(self, name: str, saved: Saved) -> Json:
        learning, task = self._learned.get(self._key(name, saved)), self._task
        look = "first" if learning is None else "learned" if learning.detector else "failed"
        if self._setup.recordings[name].source and not saved.settings.detects:
            look = "given"
        _, done, total = task.progress if task and not task.is_cancelled else ("", 0, 0)
        return {
            "look": look,
            "version": f"{saved.revision}.{look}",
            "progress": done / total if total and look == "first" else None,
            "notes": [learning.fault, *learning.notes] if learning else [],
        }

    def _key(self, name: str, saved: Saved) -> str:
        """Return what changes whenever a recording's detector might."""
        settings = {k: v for k, v in saved.settings.to_json().items() if k not in _AFTER_DETECTION}
        arenas = [one for one in saved.choices.regions if one["kind"] == "arena"]
        return key_of(name, settings, saved.choices.marks, arenas)

    def _find(self, name: str, step: int, saved: Saved, is_first: bool) -> Found:
        subject, marks = saved.settings.subject, saved.choices.marks
        if not is_first:
            return self._detected(self._learned[self._key(name, saved)], step)
        # Until it has learned from them, the clicks correct the last detector that there was.
        earlier = [
            one
            for one in self._learned.values()
            if one.detector and (one.name, one.subject) == (name, subject)
        ]
        base = earlier[-1] if earlier else _Learning(name, subject)
        found = self._detected(base, step)
        if not marks:
            return found
        correction = self._correction(base, marks)
        here = [one for one in marks if one.sequence == name and self._step_of(one) == step]
        return correction(self.stills(name).pixels(step), found, [self._clicks[m] for m in here])

    def _detect(self, learning: _Learning, step: int) -> Found:
        """Return what a detector finds in a frame; without one, what is found unaided."""
        stills = self.stills(learning.name)
        shipped = vision.LeafDetector() if learning.subject == "leaves" else None
        if detector := learning.detector or shipped:
            return detector(stills.pixels(step)) or Found.nothing()
        if learning.subject == "fruit":
            return Found.nothing()
        look = stills.glance.green if learning.subject == "plants" else stills.glance.moving
        return look(stills.pixels(step))

    def _fit(self, base: _Learning, marks: tuple[Mark, ...]) -> Correction:
        pictures = {mark.place: click.pixels for mark, click in self._clicks.items()}
        for mark in (one for one in marks if one not in self._clicks):
            if mark.place not in pictures:
                pictures[mark.place] = self.stills(mark.sequence).pixels(self._step_of(mark))
            box = [mark.cx - mark.width / 2, mark.cy - mark.height / 2, mark.width, mark.height]
            self._clicks[mark] = Click(pictures[mark.place], np.array(box), mark.name)
        # The newest example in this recording comes first, as its frame is likely on show.
        ranked = sorted(marks, key=lambda one: (one.is_object, one.sequence == base.name))[::-1]
        own = ranked[0].sequence == base.name
        found = self._detected(base, self._step_of(ranked[0])) if own else Found.nothing()
        return Correction.fit([self._clicks[one] for one in ranked], found)

    def _step_of(self, mark: Mark) -> int:
        clock = self.stills(mark.sequence).frames.clock
        if mark.file in (clock.names or ()):
            return (clock.names or ()).index(mark.file)
        return int(np.searchsorted(clock.frames, mark.frame or 1))

    def _keep_learning(self) -> None:
        while not self._closed.wait(0.05):
            wanted = self._wanted
            if wanted and wanted[1] not in self._learned and time.monotonic() > self._since + _LULL:
                try:
                    learning = self._learn(*wanted)
                except Exception as error:  # the page shows it, beside the first look
                    learning = _Learning(wanted[0], None, fault=explain(error, wanted[0]))
                if learning and self._wanted == wanted:
                    kept = list(self._learned.items())[1 - _LEARNED :]
                    self._learned = dict(kept) | {wanted[1]: learning}

    def _learn(self, name: str, key: str) -> _Learning | None:
        """Return a recording's detector, or None if it is no longer wanted."""

        def is_wanted() -> bool:
            return self._wanted == (name, key) and self._key(name, self._setup.read()) == key

        if not is_wanted():
            return None
        load_backbone()
        recordings = list(self._setup.recordings.values())
        order = recordings, name, self._setup.read().settings, self._setup.out
        self._task = task = Task(_learn_into_cache, *order, place=name)
        task.give_way()
        try:
            while not task.wait(0.05) and is_wanted():
                pass
        finally:
            task.cancel(grace=0)
            self._task = None
        if task.is_cancelled or not is_wanted():
            return None
        if task.fault:
            return _Learning(name, None, fault=task.fault)
        with thread_warnings.collected() as notes:
            detector = _detector_of(None, *order)
        if Decisions(log_in(self._setup.out / name).edits).regions:
            notes.append("Regions that were drawn in its review replace those of the set-up.")
        return _Learning(name, order[2].subject, key, detector, notes=tuple(notes))


def _detector_of(
    report: Callable[[str, int, int], None] | None,
    recordings: Sequence[Input],
    name: str,
    settings: Settings,
    out: Path,
) -> FrameDetector:
    """Return the detector that a run would use for one of its recordings."""
    (recording,) = (one for one in recordings if one.name == name)
    assert recording.media is not None
    lesson = lessons_for(recordings, settings).get(name)
    own = settings_for(settings, read_samples(settings, [one.name for one in recordings]), name)
    return pixels.detector_for(
        recording.media, own, name, recording.part, lesson, out / name, report
    )


def _learn_into_cache(report: Callable[[str, int, int], None], *order: Any) -> None:
    with thread_warnings.collected():  # they come again when the cache is read
        _detector_of(report, *order)


def _admitted(found: Found, saved: Saved, facts: Facts) -> Bools:
    """Return which finds a run would keep, given the arenas and the ignored regions."""
    if not len(found) or (content := saved.choices.regions_file) is None:
        return np.ones(len(found), np.bool_)
    table = Detections.from_xywh(np.ones(len(found), np.int64), found.boxes, facts=facts)
    hints = traits.parse_regions(content).hints(table.with_setup(subject=saved.settings.subject))
    reasons = [None] * len(found) if hints.rejected is None else hints.rejected
    return np.array([reason is None for reason in reasons])


def _described(found: Found, i: int) -> Json:
    """Return one find for the page. Its `point` is where to click on it."""
    box, mask = found.boxes[i], found.masks[i] if found.masks else None
    return {
        "box": box.round(1).tolist(),
        "point": (_heart(mask) if mask else box[:2] + box[2:] / 2).round(1).tolist(),
        "outline": [part.ravel().tolist() for part in masks.contours(mask)] if mask else None,
        "name": found.classes[i] if found.classes else None,
    }


def _heart(mask: str) -> Floats:
    """Return x, y of the place well inside a mask that is nearest to its centroid."""
    inside, corner = masks.decode_crop(mask)
    depth = cv2.distanceTransform(np.pad(inside, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    deep = np.argwhere(depth >= 0.7 * depth.max())
    nearest = np.linalg.norm(deep - np.argwhere(inside).mean(0), axis=1).argmin()
    return np.asarray(deep[nearest, ::-1] + corner + 0.5)
