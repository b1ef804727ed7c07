"""Chooses what finds the objects of a recording, and learns it if need be."""

import hashlib
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from phenomot.errors import InputError, PhenomotWarning
from phenomot.media import Frames
from phenomot.vision import models
from phenomot.vision.cache import Cache
from phenomot.vision.clicks import Click
from phenomot.vision.detectors import survey
from phenomot.vision.detectors.base import FrameDetector, NoObjects
from phenomot.vision.detectors.cropped import Crop, Cropped, cut
from phenomot.vision.detectors.leaves import LeafDetector
from phenomot.vision.plants.detector import Tray
from phenomot.vision.plants.series import plant_detector
from phenomot.vision.self_training import learning
from phenomot.vision.self_training.arenas import Arena
from phenomot.vision.self_training.detector import LEARNED_FILE, Learned, SceneDetector
from phenomot.vision.self_training.features import backbone
from phenomot.vision.self_training.footage import SAMPLES, Footage
from phenomot.vision.self_training.seeds import find_seeds

DETECTORS = ("plants", "animals")
_RECIPE = 6  # raise it when the same footage would teach another detector
#: What clicks last taught this process, by key, so that a folder of recordings learns it once.
_LAST_LEARNED: dict[str, bytes] = {}
_CLASS_OF = {"animals": "animal", "fruit": "fruit", "leaves": "leaf", "plants": "plant"}
_REMEDY = (
    "Click on three of them in one frame, and give the clicks as --examples: a table with the "
    "columns frame, cx and cy. If that fails too, label about ten frames for phenomot train."
)


@dataclass(frozen=True, eq=False)
class Search:
    """What is looked for, and where. The fields are keywords of `vision.detect`."""

    model: str | Path | FrameDetector | Learned | None = None
    detector: str | None = None
    subject: str | None = None
    examples: Sequence[Click] = ()
    classes: Sequence[str] | None = None
    arenas: Sequence[Arena] = ()
    population: int | None = None
    crop: Crop | None = None
    progress: Callable[[int, int], None] | None = None
    teacher: Frames | None = None

    def __post_init__(self) -> None:
        ways = {"--model": self.model, "--detector": self.detector, "--examples": self.examples}
        if len(given := [flag for flag, value in ways.items() if value]) > 1:
            raise InputError(f"{' and '.join(given)} both say what finds the objects. Give one.")
        if self.detector is not None and self.detector not in DETECTORS:
            raise InputError(
                f"Unknown detector '{self.detector}'. Choose from: {', '.join(DETECTORS)}."
            )


@dataclass(frozen=True, eq=False)
class Choice:
    """A detector, the subject that it finds if that is known, and what it learned just now."""

    detector: FrameDetector
    subject: str | None = None
    learned: Learned | None = None
    tray: Tray | None = None
    embeds: bool = False  # whether the detector has an embedding head


def choose_detector(frames: Frames, search: Search, cache: Cache) -> Choice:
    """Return what finds the objects in whole frames."""
    if search.crop:
        frames, search = frames.section(crop=search.crop), _inside(search, search.crop)
    choice = _chosen(frames, search, cache)
    detector = choice.detector
    choice = replace(choice, embeds=getattr(detector, "embeds", False))
    if search.classes and not choice.tray and (search.model or search.examples):
        detector = models.keep_classes(detector, search.classes, survey.glimpses(frames))
    return replace(choice, detector=Cropped(detector, search.crop) if search.crop else detector)


def _chosen(frames: Frames, search: Search, cache: Cache) -> Choice:
    model = search.model
    if isinstance(model, str | Path) and (file := _learned_file(Path(model))):
        model = Learned.from_bytes(file.read_bytes(), file)
    if isinstance(model, Learned):
        return Choice(_adopted(frames, model, search, cache), "animals" if model.moves else None)
    if isinstance(model, str | Path):
        return Choice(models.load_detector(model).fitted(survey.glimpses(frames)))
    if model is not None:
        return Choice(model, "leaves" if isinstance(model, LeafDetector) else None)
    if search.subject == "plants" and search.detector != "animals":
        return _whole_plants(frames, search, cache)
    if not search.examples:
        wanted = search.detector or search.subject
        if wanted in ("plants", "leaves") or (
            wanted in (None, "general") and survey.shows_plants(frames, cache)
        ):
            return Choice(LeafDetector(), "leaves")
    elif search.subject == "leaves" and (leaves := LeafDetector.taught(search.examples)):
        return Choice(leaves, "leaves")
    if search.teacher is None:
        return _learned(frames, search, cache)
    lesson = replace(search, arenas=(), population=None)
    if known := _LAST_LEARNED.get(key := _learning_key(search.teacher, lesson)):
        cache.put(key, known)
    taught = _learned(search.teacher, lesson, cache)
    assert taught.learned is not None, "clicks always teach something"
    return replace(taught, detector=_adopted(frames, taught.learned, search, cache))


def _whole_plants(frames: Frames, search: Search, cache: Cache) -> Choice:
    detector = plant_detector(frames, cache, search.examples, own=search.teacher is None)
    if detector is None:
        raise InputError(f"{frames.path}: no plants were found. {_REMEDY}")
    for doubt in detector.tray.doubts:
        message = f"{frames.path}: {doubt} Check the overlay; --examples may help."
        warnings.warn(message, PhenomotWarning, stacklevel=2)
    return Choice(detector, "plants", tray=detector.tray)


def _learning_key(frames: Frames, search: Search) -> str:
    clicks = [(one.box.tolist(), one.name, _digest(one.pixels.data)) for one in search.examples]
    return _key(frames, search, clicks, search.subject, search.detector, backbone() is not None)


def _learned(frames: Frames, search: Search, cache: Cache) -> Choice:
    if (stored := cache.get(key := _learning_key(frames, search))) is None:
        footage = _footage(frames)
        animals = not search.examples or search.subject in (None, "general", "animals")
        seeds = find_seeds(footage, search.examples, search.arenas, animals)
        if not seeds.marked and not seeds.moving:
            return _nothing_moves(frames, footage, search)
        # Only on a belt does motion show fruit. Along a row, what "moves" is what comes into view.
        unaided = search.subject == "fruit" and not (search.examples or search.detector)
        if unaided and not (footage.is_fixed and seeds.travel):
            raise InputError(
                f"{frames.path}: motion does not tell the fruit from the rest. {_REMEDY}"
            )
        name = _CLASS_OF.get(search.subject or "", "animal" if seeds.plates else "object")
        made = learning.learn(
            footage, seeds, name, search.arenas, search.population, search.progress
        )
        cache.put(key, stored := made.to_bytes())
    if search.examples:
        _LAST_LEARNED.clear()
        _LAST_LEARNED[key] = stored
    detector = SceneDetector.from_bytes(stored)
    return Choice(detector, "animals" if detector.learned.moves else None, detector.learned)


def _adopted(frames: Frames, learned: Learned, search: Search, cache: Cache) -> SceneDetector:
    key = _key(frames, search, _digest(learned.to_bytes()))
    if (stored := cache.get(key)) is None:
        made = learning.adopt(learned, _footage(frames), search.arenas, search.population)
        cache.put(key, stored := made.to_bytes())
    return SceneDetector.from_bytes(stored)


def _footage(frames: Frames) -> Footage:
    footage = Footage.of(frames)
    if not footage.samples:
        raise InputError(f"{frames.path}: its frames show nothing. Check the light, and the file.")
    return footage


def _nothing_moves(frames: Frames, footage: Footage, search: Search) -> Choice:
    """Return no animals for an empty arena, and refuse where that cannot be told."""
    if len(footage.samples) < 3:
        why = "there are too few frames to see what moves"
    elif not footage.plates:
        why = "the camera moves, or most of the picture does"
    elif search.population or "animals" not in (search.subject, search.detector):
        why = "nothing moves"
    else:
        message = f"{frames.path}: nothing moves, so no animal was found. Are there any? {_REMEDY}"
        warnings.warn(message, PhenomotWarning, stacklevel=2)
        return Choice(NoObjects(), "animals")
    raise InputError(f"{frames.path}: the objects cannot be found unaided, as {why}. {_REMEDY}")


def _learned_file(path: Path) -> Path | None:
    """Return the file of a learned detector that a path names, as a result folder does."""
    file = path / LEARNED_FILE if path.is_dir() else path
    return file if file.suffix == Path(LEARNED_FILE).suffix and file.is_file() else None


def _inside(search: Search, crop: Crop) -> Search:
    """Return a search in the pixels of a crop."""
    corner = np.array([*crop[:2], 0, 0])
    pictures = {id(one.pixels): cut(one.pixels, crop) for one in search.examples}
    clicks = [
        Click(pictures[id(one.pixels)], one.box - corner, one.name) for one in search.examples
    ]
    if any(
        not (one.point + 0.5 >= 0).all() or (one.point + 0.5 > crop[2:]).any() for one in clicks
    ):
        raise InputError("An example lies outside --crop. Click inside it, or widen it.")
    arenas = [
        replace(one, corners=tuple((x - crop[0], y - crop[1]) for x, y in one.corners))
        for one in search.arenas
    ]
    teacher = search.teacher and search.teacher.section(crop=crop)
    return replace(search, examples=clicks, arenas=arenas, teacher=teacher)


def _key(frames: Frames, search: Search, *more: object) -> str:
    return survey.key_for(frames, SAMPLES, _RECIPE, list(search.arenas), search.population, *more)


def _digest(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()
