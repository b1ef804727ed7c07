"""`phenomot.track` and `phenomot.detect`: tables in, tables out, and nothing written."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, overload

from phenomot.data import Detections, Hints
from phenomot.errors import InputError
from phenomot.experiment import association, config, pixels
from phenomot.experiment.measuring import PIXELS, with_setup_shown
from phenomot.experiment.pipeline import Job, Tracked, process
from phenomot.experiment.settings import Settings
from phenomot.tracking import auto
from phenomot.tracking.auto import Calibration


@overload
def track(
    found: Detections,
    method: str = ...,
    *,
    calibration: Calibration | None = ...,
    hints: Hints | None = ...,
    cues: Sequence[Any] = ...,
    **settings: Any,
) -> Detections: ...


@overload
def track(
    found: Iterable[Detections],
    method: str = ...,
    *,
    calibration: Calibration | None = ...,
    cues: Sequence[Any] = ...,
    **settings: Any,
) -> list[Detections]: ...


def track(
    found: Detections | Iterable[Detections],
    method: str = "auto",
    *,
    calibration: Calibration | None = None,
    hints: Hints | None = None,
    cues: Sequence[Any] = (),
    **settings: Any,
) -> Detections | list[Detections]:
    """Give each detection an identity.

    Args:
        found: One sequence, or a list of them. Short sequences of one kind share a calibration.
        method: The tracker. "auto" learns how things move from the sequence itself.
        calibration: Use this one and learn nothing, as from
            `Calibration.from_json(earlier.found["calibration"])`.
        hints: What else is known about the rows of one sequence.
        cues: Cues of your own, to add to the method's.
        **settings: Any field of `Settings`, such as `population=14` or `interval="4h"`.

    Returns:
        For each sequence its own rows, in order and unchanged, with `track`, `status` and `reason`
        set; then the rows that fill gaps. `.found` holds what calibration found.
    """
    chosen = Settings().updated({"method": method, **settings})
    config.check_settings(chosen)
    if hints is not None and not isinstance(found, Detections):
        raise InputError("Hints belong to one sequence. Track each with its own hints.")
    tables = [_table(one) for one in _listed(found)]
    samples = config.read_samples(chosen, [one.facts.name or "" for one in tables])
    jobs = [
        Job(
            table,
            config.settings_for(chosen, samples, table.facts.name or ""),
            hints=hints,
            cues=cues,
            calibration=calibration,
            may_wait=len(tables) > 1 and not calibration,
        )
        for table in tables
    ]
    states = [process(job) for job in jobs]
    if waiting := {i: state for i, state in enumerate(states) if isinstance(state, Job)}:
        for i, job in zip(waiting, _pooled(list(waiting.values())), strict=True):
            states[i] = process(replace(job, may_wait=False))
    tracks = [state.tracks for state in states if isinstance(state, Tracked)]
    return tracks[0] if isinstance(found, Detections) else tracks


def detect(path: str | os.PathLike[str], **settings: Any) -> Detections:
    """Find the objects in a video or a folder of photos.

    `settings` are fields of `Settings`, such as `model="leaves.onnx"` or `detector="animals"`.
    """
    chosen = Settings().updated(settings)
    config.check_settings(chosen)
    return with_setup_shown(pixels.scan(Path(path), chosen, part=chosen.sequence).detections)


def _pooled(jobs: list[Job[Detections]]) -> list[Job[Detections]]:
    """Return jobs that waited, each with its shared calibration or with the links made under it."""
    problems = [job.problem for job in jobs if job.problem]
    bound = (
        one.hints or one.settings.population or PIXELS in one.detections.found for one in problems
    )
    if jobs[0].cues or any(bound):
        shared = association.pool(problems)
        return [replace(job, calibration=one) for job, one in zip(jobs, shared, strict=True)]
    # With nothing to bind them, the links on which the calibration was fitted are the answer.
    linked = auto.track_pooled([one.detections for one in problems])
    return [
        replace(job, problem=replace(problem, linked=tracks))
        for job, problem, tracks in zip(jobs, problems, linked, strict=True)
    ]


def _listed(given: object) -> Iterable[object]:
    return given if isinstance(given, Iterable) and not hasattr(given, "shape") else [given]


def _table(given: object) -> Detections:
    if isinstance(given, Detections):
        return given
    raise InputError(
        f"track takes Detections, not {type(given).__name__}. Make them with phenomot.read(...), "
        "phenomot.detect(...) or Detections.from_xywh(frames, boxes)."
    )
