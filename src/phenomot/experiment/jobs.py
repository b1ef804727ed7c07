"""One sequence's way from its input to its folder, as a job that can be sent to any worker."""

import os
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from phenomot.corrections.decisions import Decisions
from phenomot.errors import InputError, PhenomotError, PhenomotWarning, explain
from phenomot.experiment import pixels, preparing, thread_warnings
from phenomot.experiment.calibrations import Json
from phenomot.experiment.inputs import Input
from phenomot.experiment.results import counts_of, store
from phenomot.experiment.sampled_frames import on_its_frames
from phenomot.experiment.settings import Settings


@dataclass(frozen=True)
class Job:
    """The work on one sequence.

    Attributes:
        fingerprint: Changes whenever the input, the settings or the product does.
        offers: Stored calibrations that it may take if it is short, by id, best first.
        decided: Whether pooling has settled that it takes the first offer, or has no like.
        prepared: The sequence, if an earlier job has read it and then waited for pooling.
        warnings: Those of that earlier job.
    """

    input: Input
    folder: Path
    settings: Settings
    fingerprint: str
    offers: dict[str, Json] = field(default_factory=dict)
    decided: bool = False
    means: pixels.Means = field(default_factory=pixels.Means)
    prepared: preparing.Prepared | None = None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outcome:
    """How one sequence fared.

    Attributes:
        state: "unchanged" if the results of an earlier run still hold.
        counts: Frames and tracks, and rows by status.
        lines: What the tracker found, in plain words.
        error: Why it failed, in one line.
    """

    name: str
    state: Literal["tracked", "unchanged", "failed"]
    counts: dict[str, int] = field(default_factory=dict)
    lines: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    error: str | None = None


def work(job: Job) -> Outcome | Job:
    """Track a sequence and store its results, or hand it back, read, if it needs pooling first."""
    with thread_warnings.collected() as warned:
        warned += job.warnings
        try:
            return _work(job, warned)
        except Exception as error:
            if os.environ.get("PHENOMOT_DEBUG") and not isinstance(error, PhenomotError):
                raise
            return Outcome(job.input.name, "failed", error=explain(error, job.input.path))


def _work(job: Job, warned: list[str]) -> Outcome | Job:
    # Imported here: the process that only hands out jobs starts quicker without the tracker.
    from phenomot.experiment import association
    from phenomot.tracking.auto import Calibration

    prepared = job.prepared or _prepare(job)
    pooled, calibration = None, None
    if association.is_short(prepared):
        offers = ((name, Calibration.from_json(one)) for name, one in job.offers.items())
        suited = (offer for offer in offers if job.decided or offer[1].suits(prepared.found))
        pooled, calibration = next(suited, (None, None))
        if calibration is None and not job.decided:
            return replace(job, prepared=prepared, warnings=tuple(warned))
    tracks, effort = association.solve(prepared, calibration), prepared.effort
    del prepared  # room for the traits of a long recording
    lines = association.describe(tracks)
    store(job.folder, tracks, _record(job, pooled) | {"summary": lines, "warnings": warned})
    return Outcome(job.input.name, "tracked", counts_of(tracks), (*effort, *lines), tuple(warned))


def pool(jobs: list[Job]) -> list[Json | None] | None:
    """Return the shared calibration of each waiting job; None if that cannot be made at all."""
    from phenomot.experiment import association

    try:
        shared = association.pool([job.prepared for job in jobs if job.prepared])
    except Exception:  # tracked alone, the sequence that is to blame will fail by its name
        if os.environ.get("PHENOMOT_DEBUG"):
            raise
        return None
    return [calibration.to_json() if calibration else None for calibration in shared]


def _prepare(job: Job) -> preparing.Prepared:
    given, settings = job.input, job.settings
    means = replace(job.means, cache=job.folder / "cache")
    if given.media and (given.source is None or settings.detects):
        sight = pixels.detect(given.media, settings, means, given.part)
    else:
        assert given.source is not None
        if settings.detects:
            raise InputError(
                f"{given.path}: has no pictures for --model or --detector to look at. Give a video "
                "or photos, or leave the option out."
            )
        found = on_its_frames(given.source.read(), settings.subject)
        looks = given.uses_pixels(settings)
        if settings.pixels and not looks:
            message = f"{given.path}: no video or photos were found for --pixels to look at."
            warnings.warn(message, PhenomotWarning, stacklevel=2)
        sight = pixels.look(found, settings, means) if looks else pixels.Sight(found)
    sight = replace(sight, found=sight.found.with_facts(name=given.name))
    return preparing.prepare(sight, settings, Decisions.load(job.folder))


def _record(job: Job, pooled: str | None) -> dict[str, Any]:
    given = job.input
    origin = {
        "path": str(given.path),
        "part": given.part,
        "detections": given.source and str(given.source.path),
        "mark": given.mark(),
        "content": given.content(),
        "media": given.media and str(given.media),
        "media_given": given.shown,
    }
    return {
        "name": given.name,
        "inputs": [origin],
        "settings": job.settings.to_json(),
        "fingerprint": job.fingerprint,
        "pooled_calibration": pooled,
    }
