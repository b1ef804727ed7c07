"""From a prepared sequence to its tracks, the same for the command and for `phenomot.track`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from phenomot import vision
from phenomot.data import Detections, Hints
from phenomot.experiment.measuring import PIXELS
from phenomot.experiment.preparing import Prepared
from phenomot.tracking import auto
from phenomot.tracking.windows import WINDOW_ROWS, track_in_windows


def is_short(prepared: Prepared) -> bool:
    """Return whether a sequence would gain from a calibration shared with others like it."""
    return prepared.settings.method == "auto" and auto.is_short(prepared.found)


def pool(sequences: Sequence[Prepared]) -> list[auto.Calibration | None]:
    """Return the shared calibration of each sequence; None if it is to make its own."""
    if len(sequences) < 2:
        return [None] * len(sequences)
    return auto.pool([one.found for one in sequences], [one.hints for one in sequences])


def solve_pooled(sequences: Sequence[Prepared]) -> list[Detections]:
    """Return what `solve` gives for some short sequences with their calibrations from `pool`."""
    if any(one.hints or one.settings.population for one in sequences):
        return [solve(*each) for each in zip(sequences, pool(sequences), strict=True)]
    pooled = auto.track_pooled([one.found for one in sequences])
    return [
        solve(one) if tracks is None else _noted(one, tracks)
        for one, tracks in zip(sequences, pooled, strict=True)
    ]


def solve(
    prepared: Prepared,
    calibration: auto.Calibration | None = None,
    cues: Sequence[Any] = (),
    window_rows: int = WINDOW_ROWS,
) -> Detections:
    """Return the tracks of a sequence."""
    found, hints, settings = prepared.found, prepared.hints, prepared.settings
    if settings.method == "auto":
        tracks = _auto(found, hints, settings.population, calibration, window_rows)
        # A calibration from elsewhere knows the embeddings only as they were.
        adaptable = PIXELS in prepared.notes and found.embeddings is not None and not calibration
        if adaptable and (adapted := vision.adapt(found, tracks)) is not None:
            again = _auto(adapted, hints, settings.population, None, window_rows)
            # Embeddings fitted to the first tracks can learn a pose for an identity, and split it.
            tracks = again if again.track_count <= tracks.track_count else tracks
    else:
        from phenomot.tracking import live

        tracks = live.track(
            found,
            settings.method,
            settings.parameters,
            population=settings.population,
            hints=hints,
            cues=cues,
            calibration=calibration,
        )
    return _noted(prepared, tracks)


def _noted(prepared: Prepared, tracks: Detections) -> Detections:
    tracks = replace(tracks, found={**tracks.found, **prepared.notes})
    return prepared.decisions.after(tracks) if prepared.decisions else tracks


def _auto(
    whole: Detections,
    hints: Hints | None,
    population: int | None,
    calibration: auto.Calibration | None,
    window_rows: int,
) -> Detections:
    earlier: list[auto.Calibration] = []

    def window(found: Detections, hints: Hints | None) -> Detections:
        # What one window learned serves the next, unless the scene has changed.
        known = calibration or next((one for one in earlier if one.suits(found)), None)
        tracks = auto.track(found, population=population, calibration=known, hints=hints)
        if not known and len(found) < len(whole) and "calibration" in tracks.found:
            earlier.append(auto.Calibration.from_json(tracks.found["calibration"]))
        return tracks

    return track_in_windows(whole, hints, window, population, window_rows)


def describe(tracks: Detections) -> list[str]:
    """Say in a few plain lines what was found."""
    found = tracks.found
    lines = vision.describe(found[PIXELS]) if PIXELS in found else []
    if found["method"] == "auto":
        return lines + auto.describe(found)
    from phenomot.tracking import live

    return lines + live.describe(found)
