"""`phenomot.track`: tables in, tables out, and nothing written."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, overload

from phenomot.data import Detections, Hints
from phenomot.errors import InputError
from phenomot.experiment import association, pixels, preparing
from phenomot.experiment.sampled_frames import on_its_frames
from phenomot.experiment.settings import Settings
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
        cues: Cues of your own, to add to those of a published method.
        **settings: Any field of `Settings`, such as `population=14` or `interval="4h"`.

    Returns:
        For each sequence its own rows, in order and unchanged, with `track`, `status` and `reason`
        set; then the rows that fill gaps. `.found` holds what calibration found.
    """
    chosen = Settings().updated({"method": method, **settings})
    preparing.check(chosen)
    if cues and method == "auto":
        raise InputError('Cues are added to a frame-by-frame method, such as "live-auto" or "iou".')
    if hints is not None and not isinstance(found, Detections):
        raise InputError("Hints belong to one sequence. Track each with its own hints.")
    tables = [_table(one) for one in _listed(found)]
    samples = preparing.samples_of(chosen, [one.facts.name or "" for one in tables])
    prepared = [
        _prepared(one, preparing.for_sequence(chosen, samples, one.facts.name or ""), hints)
        for one in tables
    ]
    short = [
        i
        for i, one in enumerate(prepared)
        if len(prepared) > 1 and not calibration and association.is_short(one)
    ]
    pooled = dict(zip(short, association.solve_pooled([prepared[i] for i in short]), strict=True))
    tracks = [
        pooled[i] if i in pooled else association.solve(one, calibration, cues)
        for i, one in enumerate(prepared)
    ]
    return tracks[0] if isinstance(found, Detections) else tracks


def detect(path: str | os.PathLike[str], **settings: Any) -> Detections:
    """Find the objects in a video or a folder of photos.

    `settings` are fields of `Settings`, such as `model="leaves.onnx"` or `detector="animals"`.
    """
    chosen = Settings().updated(settings)
    preparing.check(chosen)
    sight = pixels.detect(Path(path), chosen, pixels.Means(), chosen.sequence)
    return replace(sight.found, found=sight.findings)


def _prepared(found: Detections, settings: Settings, hints: Hints | None) -> preparing.Prepared:
    media, source = found.facts.media, found.facts.source
    found = found if hints else on_its_frames(found, settings.subject)  # hints may go by frame
    sight = pixels.Sight(found, hints)
    if media and settings.detects:
        if hints is not None:
            raise InputError("Hints describe rows, which a detector would replace. Detect first.")
        sight = pixels.detect(Path(media), settings, pixels.Means())
    elif settings.detects:
        raise InputError("This table has no pictures to detect in. Use phenomot.detect(path).")
    elif media and pixels.wants_pixels(settings, not source or Path(media).is_relative_to(source)):
        sight = pixels.look(found, settings, pixels.Means(), hints)
    return preparing.prepare(sight.after(found.found), settings)


def _listed(found: object) -> Iterable[object]:
    return found if isinstance(found, Iterable) and not hasattr(found, "shape") else [found]


def _table(found: object) -> Detections:
    if isinstance(found, Detections):
        return found
    raise InputError(
        f"track takes Detections, not {type(found).__name__}. Make them with phenomot.read(...), "
        "phenomot.detect(...) or Detections.from_xywh(frames, boxes)."
    )
