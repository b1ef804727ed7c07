"""What pictures add to a sequence: its detections, their appearance, and the camera's motion."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from phenomot import media, vision
from phenomot.data import Detections, Facts, Hints
from phenomot.experiment import arenas, camera
from phenomot.experiment.measuring import PIXELS
from phenomot.experiment.problem import Problem
from phenomot.experiment.settings import GIVEN, Settings
from phenomot.formats import atomic


def wants_pixels(settings: Settings, shown: bool) -> bool:
    """Return whether to look at the pictures of detections. `shown`: the user gave them too."""
    if settings.pixels is not None:
        return settings.pixels
    if settings.subject == "leaves":  # their colour, and their plants' areas
        return True
    if settings.method == GIVEN:
        return False
    return shown or (settings.method != "auto" and _has_use(settings))


class Lesson(NamedTuple):
    """The rows of `--examples` that a sequence learns from, and the recording that they are on.

    `path` and `part` are None if that is the sequence itself.
    """

    rows: pl.DataFrame
    path: Path | None = None
    part: str | None = None


def scan(
    source: Path | Detections,
    settings: Settings,
    *,
    name: str | None = None,
    part: str | None = None,
    lesson: Lesson | None = None,
    hints: Hints | None = None,
    folder: Path | None = None,
    threads: int | None = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> Problem:
    """Make the one pass over the frames: to detect in those at a path, or to describe a table's.

    `hints` prevail over what is seen. `folder` keeps the cache, and any detector that is learned.
    """
    options: dict[str, Any] = {
        "cache": folder and folder / "cache",
        "threads": threads,
        "progress": progress and partial(progress, f"Looking at {name}"),
        "max_depth": settings.max_depth,
        # The published methods set thresholds on the embedder's own vectors.
        "condensed": settings.method == "auto",
        "embedder": settings.files.get("embedder"),
    }
    if isinstance(source, Detections):
        result = vision.look(source, subject=settings.subject, **options)
    else:
        options["learning"] = progress and partial(progress, f"Learning {name}")
        result = _detect(source, settings, name, part, lesson, folder, options)
    if folder and result.learned:
        atomic.write_bytes(folder / vision.LEARNED_FILE, result.learned)
    detections = _annotated(result)
    if PIXELS in detections.found and settings.pixels is not False:
        detections = camera.with_motion(detections, settings.subject, result.hints, folder)
    return Problem(detections, settings, _merged(result.hints, hints), _remarks(result))


def _detect(
    path: Path,
    settings: Settings,
    name: str | None,
    part: str | None,
    lesson: Lesson | None,
    folder: Path | None,
    options: dict[str, Any],
) -> "vision.ScanResult":
    with _search(path, settings, name, part, lesson, folder) as (frames, search):
        cues = settings.pixels is not False and _has_use(settings)
        detect = partial(vision.detect, frames, span=settings.span, cues=cues, **search, **options)
        result = detect()
        if result.learned and not search["arenas"]:
            wells = arenas.short_of_animals(_annotated(result), settings)
            return detect(arenas=wells) if wells else result
        return result


def detector_for(
    path: Path,
    settings: Settings,
    name: str,
    part: str | None,
    lesson: Lesson | None,
    folder: Path,
    progress: Callable[[str, int, int], None] | None = None,
) -> "vision.FrameDetector":
    """Return the detector that `scan` would use. What is learned waits for it in the cache."""
    learning = progress and partial(progress, f"Learning {name}")
    with (
        _search(path, settings, name, part, lesson, folder) as (frames, search),
        vision.Cache(folder / "cache") as cache,
    ):
        wanted = vision.Search(**search, progress=learning)
        return vision.choose_detector(frames.section(*settings.span), wanted, cache).detector


@contextmanager
def _search(
    path: Path,
    settings: Settings,
    name: str | None,
    part: str | None,
    lesson: Lesson | None,
    folder: Path | None,
) -> Iterator[tuple["media.Frames", dict[str, Any]]]:
    """Yield the frames at a path, and what to look for in them, as keywords of `vision.detect`."""
    with ExitStack() as stack:

        def opened(path: Path, part: str | None) -> "media.Frames":
            frames = media.open_frames(path, settings.date_order, part, settings.name_pattern)
            return stack.enter_context(frames)

        frames = opened(path, part)
        search: dict[str, Any] = {
            "model": settings.files.get("model", settings.model),
            "detector": settings.detector,
            "subject": settings.subject,
            "classes": settings.class_names,
            "population": settings.population,
            "crop": settings.rectangle,
            "arenas": arenas.in_force(settings, Facts(name, frames.size), folder),
        }
        if file := settings.files.get("examples"):
            lesson = lesson or Lesson(vision.read_examples(file, settings.decimal))
            search["teacher"] = lesson.path and opened(lesson.path, lesson.part)
            search["examples"] = vision.clicks_on(search["teacher"] or frames, lesson.rows, file)
        yield frames, search


def _has_use(settings: Settings) -> bool:
    """Return whether the method can take appearance or camera motion."""
    if settings.method == "auto":
        return True
    from phenomot.tracking import live

    return bool(live.needs(settings.method, settings.parameters or {}))


def _annotated(result: "vision.ScanResult") -> Detections:
    """Return the table of a scan, with what its pictures say of it and of how to measure it."""
    detections, notes, rig = result.found, dict(result.notes), result.rig
    if notes.pop("work", None) is None:  # the frames were missing, or not these rows'
        return detections
    if subject := notes.pop("subject", None):
        detections = detections.with_setup(subject=subject)
    if rig and rig.camera is not None:
        detections = detections.with_setup(camera=rig.camera.tolist())
    if rig and rig.poses is not None:
        detections = detections.with_setup(odometry=rig.poses[:, :3, 3].tolist())
    return detections.with_findings({PIXELS: detections.found.get(PIXELS, {}) | notes})


def _merged(seen: Hints | None, given: Hints | None) -> Hints | None:
    if not (seen and given):
        return seen or given
    stated = {one.name: getattr(given, one.name) for one in fields(given)}
    return replace(seen, **{name: value for name, value in stated.items() if value is not None})


def _remarks(result: "vision.ScanResult") -> tuple[str, ...]:
    notes, frames = result.notes, len(result.found.clock)
    detected = notes.get("work", {}).get("detected", 0)
    if "detector" in notes and detected < frames - notes.get("skipped", 0):
        return (f"Detected in {detected:,} of {frames:,} frames; the rest were cached.",)
    return ()
