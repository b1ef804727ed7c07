"""What pictures add to a sequence: its detections, their appearance, and the camera's motion."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from phenomot import vision
from phenomot.data import Detections, Hints
from phenomot.experiment.measuring import PIXELS, SETUP
from phenomot.experiment.settings import Settings


@dataclass(frozen=True)
class Means:
    """What the work on pictures may use. None of it changes the results."""

    cache: Path | None = None
    threads: int | None = None
    progress: Callable[[int, int], None] | None = None


@dataclass(frozen=True)
class Sight:
    """Detections with what their pictures added, if they were looked at.

    Attributes:
        notes: The detector, the cues and the skipped frames; None if no picture was looked at.
        setup: What the pictures say of how to measure: subject, camera and odometry.
        effort: In words, how much came from the cache.
    """

    found: Detections
    hints: Hints | None = None
    notes: dict[str, Any] | None = None
    setup: dict[str, Any] = field(default_factory=dict)
    effort: tuple[str, ...] = ()

    @property
    def findings(self) -> dict[str, Any]:
        """The entries for a table's `found`."""
        setup = {name: value for name, value in self.setup.items() if value is not None}
        return {SETUP: setup} | ({} if self.notes is None else {PIXELS: self.notes})

    def after(self, detected: Mapping[str, Any]) -> "Sight":
        """Add the findings of the `phenomot.detect` that made the table, if that is what did."""
        if "method" in detected or PIXELS not in detected:
            return self
        setup = detected[SETUP] | self.findings[SETUP]
        return replace(self, notes=detected[PIXELS] | (self.notes or {}), setup=setup)


def wants_pixels(settings: Settings, shown: bool) -> bool:
    """Return whether to look at the pictures of detections. `shown`: the user gave them too."""
    if settings.pixels is not None:
        return settings.pixels
    return shown or (settings.method != "auto" and _has_use(settings))


def detect(path: Path, settings: Settings, means: Means, part: str | None = None) -> Sight:
    """Find the objects in a video or in photos."""
    seen = vision.detect(
        path,
        settings.files.get("model"),
        detector=settings.detector,
        cues=settings.pixels is not False and _has_use(settings),
        date_order=settings.date_order,
        part=part,
        **_common(settings, means),
    )
    return _sight(seen, None)


def look(found: Detections, settings: Settings, means: Means, hints: Hints | None = None) -> Sight:
    """Add to detections what their pictures show. `hints` prevail over what is seen."""
    return _sight(vision.look(found, **_common(settings, means)), hints)


def _has_use(settings: Settings) -> bool:
    """Return whether the method can take appearance or camera motion."""
    if settings.method == "auto":
        return True
    from phenomot.tracking import live

    return bool(live.needs(settings.method, settings.parameters or {}))


def _common(settings: Settings, means: Means) -> dict[str, Any]:
    return {
        "cache": means.cache,
        "threads": means.threads,
        "progress": means.progress,
        "max_depth": settings.max_depth,
        # The published methods set thresholds on the embedder's own vectors.
        "condensed": settings.method == "auto",
        "embedder": settings.files.get("embedder"),
    }


def _sight(seen: "vision.Seen", given: Hints | None) -> Sight:
    hints = seen.hints or given
    if given and seen.hints:
        known = {f.name: v for f in fields(given) if (v := getattr(given, f.name)) is not None}
        hints = replace(seen.hints, **known)
    notes = dict(seen.notes)
    work, rig = notes.pop("work", None), seen.rig
    setup = {"subject": notes.pop("subject", None)}
    if rig and rig.camera is not None:
        setup["camera"] = rig.camera.tolist()
    if rig and rig.poses is not None:
        setup["odometry"] = rig.poses[:, :3, 3].tolist()
    effort: tuple[str, ...] = ()
    frames = len(seen.found.clock)
    if (
        work is not None
        and "detector" in notes
        and work.get("detected", 0) < frames - notes.get("skipped", 0)
    ):
        effort = (
            f"Detected in {work.get('detected', 0):,} of {frames:,} frames; the rest were cached.",
        )
    return Sight(seen.found, hints, None if work is None else notes, setup, effort)
