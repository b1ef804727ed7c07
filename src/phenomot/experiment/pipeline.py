"""The pipeline of one sequence: load, detect, track, measure, write. Start reading at `process`.

The command, `phenomot.run` and `phenomot.track` differ only in the jobs that they hand it.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from phenomot.corrections.decisions import Decisions
from phenomot.data import Detections, Hints, Setup
from phenomot.errors import InputError, PhenomotWarning
from phenomot.experiment import arenas, inspection, pixels, results, thread_warnings
from phenomot.experiment.calibrations import Json
from phenomot.experiment.edits import carrying
from phenomot.experiment.inputs import Input
from phenomot.experiment.problem import Problem, constrain, place_of
from phenomot.experiment.sampled_frames import on_its_frames, within
from phenomot.experiment.settings import GIVEN, Settings
from phenomot.memory import expect_rows, release_freed

if TYPE_CHECKING:  # the tracker is slow to import, and a process that hands out jobs needs none
    from phenomot.tracking.auto import Calibration

# The part of a set-up that is no choice.
_OF_THE_ROWS = (
    "perspective",
    "camera_moves",
    "pixel_aspect",
    "least_likelihood",
    "centre_part",
    "y_up",
)
Given = TypeVar("Given", bound=Input | Detections)


@dataclass(frozen=True)
class Job(Generic[Given]):
    """The work on one sequence, which can be sent to any worker.

    Attributes:
        input: Files that have not been read yet, or a table.
        folder: For its results, edits and cache. Without one, nothing is measured or written.
        fingerprint: Changes whenever the input, the settings or the product does.
        hints, cues, calibration: The caller's own, as for `phenomot.track`.
        offers: Stored calibrations that it may take if it is short, by id, best first.
        may_wait: Whether a short sequence that no offer suits is handed back for pooling.
            Otherwise it takes the first offer, or calibrates on its own.
        problem: The sequence as it was handed back.
        warnings: Those given so far, for its run.json.
        threads, progress, lesson: For the pass over the frames.
    """

    input: Given
    settings: Settings
    folder: Path | None = None
    fingerprint: str = ""
    hints: Hints | None = None
    cues: Sequence[Any] = ()
    calibration: "Calibration | None" = None
    offers: Mapping[str, Json] = field(default_factory=dict)
    may_wait: bool = False
    problem: Problem | None = None
    warnings: Sequence[str] = ()
    threads: int | None = None
    progress: Callable[[str, int, int], None] | None = None
    lesson: pixels.Lesson | None = None


class Tracked(NamedTuple):
    """A finished job: its tracks and, if they were written, what to tell the user of them."""

    tracks: Detections
    lines: tuple[str, ...] = ()


def process(job: Job[Given]) -> Tracked | Job[Given]:
    """Take a sequence through every step, or hand it back before tracking if it needs pooling."""
    from phenomot.compiling.ahead import compile_ahead  # with Numba, which is slow to import
    from phenomot.experiment import association  # and so is the tracker

    compile_ahead(*_kind_of(job))
    if (problem := job.problem) is None:
        problem = detect(job, load(job))
        problem = constrain(problem, _decisions(job, problem))

    offer, calibration = None, job.calibration
    if (job.offers or job.may_wait) and association.is_short(problem):
        offer, calibration = _best_offer(job, problem)
        if job.may_wait and calibration is None:
            return replace(job, problem=problem)

    if job.folder:  # a caller who tracks in memory keeps its own allocator's settings
        expect_rows(len(problem.detections))
    tracks = association.track(problem, calibration, job.cues)
    tracks = inspection.with_second_look(tracks, job.settings.rectangle)
    if job.folder is None:
        return Tracked(tracks)
    tracks = carrying.with_former_numbers(tracks, job.folder, job.settings)
    remarks, summary = problem.remarks, association.describe(tracks)
    del problem  # room for the traits of a long recording
    release_freed()

    measured, fault = results.try_measuring(tracks)
    summary += arenas.save_found(job.folder, tracks)
    summary += [] if fault else arenas.report(tracks, measured)
    results.write(job.folder, tracks, measured, _record(job, offer, summary), fault=fault)
    return Tracked(tracks, (*remarks, *summary))


def load(job: Job[Given]) -> Detections | None:
    """Return the detections that a job was given; None if they are to be found in its frames."""
    given: Input | Detections = job.input
    if job.settings.detects:
        return None
    if isinstance(given, Input):
        if given.source is None and job.settings.method == GIVEN:
            raise InputError(f"{given.path}: has no tracks to measure. Run phenomot track on it.")
        if given.source is None:
            return None
        given = given.source.read()
    if "method" in given.found:  # it has been tracked, and the earlier run's choices do not bind
        setup = Setup(**{name: getattr(given.setup, name) for name in _OF_THE_ROWS})
        given = replace(given.with_facts(setup=setup), found={})
    if job.settings.frames or job.settings.crop:
        if job.hints is not None:
            raise InputError("Hints describe all rows, so `frames` and `crop` cannot go with them.")
        given = within(given, job.settings.span, job.settings.rectangle)
    # The caller's hints may go by frame, so that the clock must stay.
    return given if job.hints else on_its_frames(given, job.settings.subject)


def detect(job: Job[Given], detections: Detections | None) -> Problem:
    """Find the objects in the frames, or add what the frames show of the given ones, or neither."""
    given, settings = job.input, job.settings
    if isinstance(given, Input):
        place, media, shown, part = str(given.path), given.media, given.shown, given.part
    else:
        assert isinstance(given, Detections)
        source, media = given.facts.source, Path(given.facts.media) if given.facts.media else None
        place, part = place_of(given), None
        shown = media is not None and (not source or media.is_relative_to(source))
    options: dict[str, Any] = {
        "name": given.name if isinstance(given, Input) else given.facts.name,
        "folder": job.folder,
        "threads": job.threads,
        "progress": job.progress,
    }
    if detections is None:
        if media is None:
            raise InputError(
                f"{place}: has no pictures for --model, --examples or --detector to look at. Give "
                "a video or photos, or leave the option out."
            )
        if job.hints is not None:
            raise InputError("Hints describe rows, which a detector would replace. Detect first.")
        problem = pixels.scan(media, settings, part=part, lesson=job.lesson, **options)
    elif media and pixels.wants_pixels(settings, shown):
        problem = pixels.scan(detections, settings, hints=job.hints, **options)
    else:
        if settings.pixels:
            message = f"{place}: no video or photos were found for --pixels to look at."
            warnings.warn(message, PhenomotWarning, stacklevel=2)
        problem = Problem(detections, settings, job.hints)
    if isinstance(given, Input):
        return replace(problem, detections=problem.detections.with_facts(name=given.name))
    return problem


def _decisions(job: Job[Given], problem: Problem) -> Decisions | None:
    """Return a job's review edits. What was deleted is first followed into any new frames."""
    from phenomot.experiment import association

    if job.folder is None:
        return None
    decisions = carrying.decisions_in(job.folder)
    if (trial := decisions.on_trial(problem.detections.clock)) is None:
        return decisions
    # The head counts leave no room for what was deleted, and the real run gives every warning.
    with thread_warnings.collected():
        free = constrain(replace(problem, settings=replace(job.settings, population=None)), trial)
        free = replace(free, hints=free.hints and replace(free.hints, head_counts=None))
        return decisions.extended(association.track(free, job.calibration, job.cues))


def _kind_of(job: Job[Given]) -> list[str]:
    """Return the words by which the kernels that a job will need are looked up."""
    given, settings = job.input, job.settings
    if not isinstance(given, Input):
        return [settings.method]
    if given.source is None or settings.detects:
        return [settings.method, "pictures", *filter(None, [settings.subject])]
    return [settings.method, "detections", settings.subject or "general"]


def _best_offer(job: Job[Given], problem: Problem) -> tuple[str | None, "Calibration | None"]:
    from phenomot.tracking.auto import Calibration

    for name, stored in job.offers.items():
        calibration = Calibration.from_json(stored)
        if not job.may_wait or calibration.suits(problem.detections):
            return name, calibration
    return None, None


def _record(job: Job[Given], offer: str | None, summary: list[str]) -> dict[str, Any]:
    """Return the start of a sequence's run.json."""
    given = job.input
    assert isinstance(given, Input), "only a sequence from files has a result folder"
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
        "pooled_calibration": offer,
        "summary": summary,
        "warnings": job.warnings,
    }
