"""What pictures add to a sequence: its detections, their appearance, and the camera's motion."""

from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from phenomot import vision
from phenomot.data import Detections, Hints
from phenomot.experiment.measuring import PIXELS
from phenomot.experiment.problem import Problem
from phenomot.experiment.settings import Settings


def wants_pixels(settings: Settings, shown: bool) -> bool:
    """Return whether to look at the pictures of detections. `shown`: the user gave them too."""
    if settings.pixels is not None:
        return settings.pixels
    return shown or (settings.method != "auto" and _has_use(settings))


def scan(
    source: Path | Detections,
    settings: Settings,
    *,
    part: str | None = None,
    hints: Hints | None = None,
    cache: Path | None = None,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Problem:
    """Make the one pass over the frames: to detect in those at a path, or to describe a table's.

    `hints` prevail over what is seen. `cache`, `threads` and `progress` change no result.
    """
    options: dict[str, Any] = {
        "cache": cache,
        "threads": threads,
        "progress": progress,
        "max_depth": settings.max_depth,
        # The published methods set thresholds on the embedder's own vectors.
        "condensed": settings.method == "auto",
        "embedder": settings.files.get("embedder"),
    }
    if isinstance(source, Detections):
        result = vision.look(source, **options)
    else:
        result = vision.detect(
            source,
            settings.files.get("model"),
            detector=settings.detector,
            cues=settings.pixels is not False and _has_use(settings),
            date_order=settings.date_order,
            name_pattern=settings.name_pattern,
            part=part,
            **options,
        )
    return Problem(_annotated(result), settings, _merged(result.hints, hints), _remarks(result))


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
