"""`phenomot.track`: tables in, tables out, and nothing written."""

from collections.abc import Iterable
from typing import Any, overload

from phenomot.data import Detections, Hints
from phenomot.errors import InputError
from phenomot.experiment import stages
from phenomot.experiment.settings import Settings
from phenomot.tracking.auto import Calibration


@overload
def track(
    found: Detections,
    method: str = ...,
    *,
    calibration: Calibration | None = ...,
    hints: Hints | None = ...,
    **settings: Any,
) -> Detections: ...


@overload
def track(
    found: Iterable[Detections],
    method: str = ...,
    *,
    calibration: Calibration | None = ...,
    **settings: Any,
) -> list[Detections]: ...


def track(
    found: Detections | Iterable[Detections],
    method: str = "auto",
    *,
    calibration: Calibration | None = None,
    hints: Hints | None = None,
    **settings: Any,
) -> Detections | list[Detections]:
    """Give each detection an identity.

    Args:
        found: One sequence, or a list of them. Short sequences of one kind share a calibration.
        method: The tracker. "auto" learns how things move from the sequence itself.
        calibration: Use this one and learn nothing, as from
            `Calibration.from_json(earlier.found["calibration"])`.
        hints: What else is known about the rows of one sequence.
        **settings: Any field of `Settings`, such as `population=14` or `interval="4h"`.

    Returns:
        For each sequence its own rows, in order and unchanged, with `track`, `status` and `reason`
        set; then the rows that fill gaps. `.found` holds what calibration found.
    """
    chosen = Settings().updated({"method": method, **settings})
    if isinstance(found, Detections):
        return stages.solve(stages.prepare(found, chosen, hints), calibration)
    if hints is not None:
        raise InputError("Hints belong to one sequence. Track each with its own hints.")
    prepared = [stages.prepare(_table(one), chosen) for one in _listed(found)]
    short = [i for i, one in enumerate(prepared) if calibration is None and one.wants_pooling]
    shared = dict(zip(short, stages.pool([prepared[i] for i in short]), strict=True))
    return [stages.solve(one, shared.get(i, calibration)) for i, one in enumerate(prepared)]


def _listed(found: object) -> Iterable[object]:
    return found if isinstance(found, Iterable) and not hasattr(found, "shape") else [found]


def _table(found: object) -> Detections:
    if isinstance(found, Detections):
        return found
    raise InputError(
        f"track takes Detections, not {type(found).__name__}. Make them with phenomot.read(...) "
        "or Detections.from_xywh(frames, boxes)."
    )
