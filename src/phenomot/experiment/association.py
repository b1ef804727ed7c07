"""The tracking step (data association): from a problem to its tracks, by whichever method."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from phenomot import vision
from phenomot.data import Detections, Hints
from phenomot.data.table import EMBEDDING, PORTRAIT
from phenomot.experiment import camera, leaf_series
from phenomot.experiment.lasting_fruit import track_fruit
from phenomot.experiment.measuring import PIXELS, with_setup_shown
from phenomot.experiment.problem import Problem
from phenomot.experiment.settings import GIVEN
from phenomot.tracking import auto, given, identity, live
from phenomot.tracking.result import INPUT_TRACK
from phenomot.tracking.windows import WINDOW_ROWS, track_in_windows


def track(
    problem: Problem,
    calibration: auto.Calibration | None = None,
    cues: Sequence[Any] = (),
    window_rows: int = WINDOW_ROWS,
) -> Detections:
    """Return the tracks of a sequence, with the review's decisions enforced."""
    detections, hints, settings = problem.detections, problem.hints, problem.settings
    is_fruit = detections.setup.subject == "fruit"
    has_looks = {PORTRAIT, EMBEDDING} & set(detections.rows.columns)
    link = partial(
        _auto,
        population=settings.population,
        calibration=calibration,
        cues=cues,
        window_rows=window_rows,
    )
    if problem.linked is not None:
        tracks = problem.linked
    elif settings.method == GIVEN:
        tracks = given.track(detections, hints)
    elif settings.method == "auto":
        hints = leaf_series.with_sure_leaves(detections, hints)
        tracks = track_fruit(detections, hints, link) if is_fruit else link(detections, hints)
    else:
        tracks = live.track(
            detections,
            settings.method,
            settings.parameters,
            population=settings.population,
            hints=hints,
            cues=cues,
            calibration=calibration,
        )
    if settings.method == "auto" and detections.setup.subject == "leaves" and tracks.track_count:
        known = calibration or auto.Calibration.from_json(tracks.found["calibration"])
        tracks = leaf_series.revised(detections, hints, tracks, partial(link, calibration=known))
    elif settings.method == "auto" and has_looks and not is_fruit:
        # Fruit passes by, and a new one would be forced on a known look, or dropped.
        tracks = identity.identify(tracks, hints, settings.population, cues)
    tracks = with_setup_shown(tracks.with_rows(tracks.rows.drop(PORTRAIT, strict=False)))
    tracks = _still_filled(tracks, detections)
    if PIXELS in detections.found:
        tracks = tracks.with_findings({PIXELS: detections.found[PIXELS]})
    return problem.decisions.after(tracks) if problem.decisions else tracks


def _still_filled(tracks: Detections, given: Detections) -> Detections:
    """Return tracks in which a box that came as interpolated does not pass for a sighting."""
    filled = given.rows["status"].eq_missing("filled").arg_true()
    if filled.is_empty():
        return tracks
    status = tracks.rows["status"].clone()
    status.scatter(filled.filter(status[filled] == "observed"), "filled")
    return tracks.with_rows(tracks.rows.with_columns(status))


def is_short(problem: Problem) -> bool:
    """Return whether a sequence would gain from a calibration shared with others like it."""
    return problem.settings.method == "auto" and auto.is_short(problem.detections)


def pool(problems: Sequence[Problem]) -> list[auto.Calibration | None]:
    """Return the shared calibration of each sequence; None if it is to make its own."""
    if len(problems) < 2:
        return [None] * len(problems)
    return auto.pool([one.detections for one in problems], [one.hints for one in problems])


def _auto(
    whole: Detections,
    hints: Hints | None,
    population: int | None,
    calibration: auto.Calibration | None,
    cues: Sequence[Any],
    window_rows: int,
) -> Detections:
    earlier: list[auto.Calibration] = []
    splits_bodies = bool(whole.found.get(PIXELS, {}).get("splits_bodies"))

    def window(detections: Detections, hints: Hints | None) -> Detections:
        # What one window learned serves the next, unless the scene has changed.
        known = calibration or next((one for one in earlier if one.suits(detections)), None)
        tracks = auto.track(
            detections,
            population=population,
            calibration=known,
            hints=hints,
            cues=cues,
            splits_bodies=splits_bodies,
        )
        if not known and len(detections) < len(whole) and "calibration" in tracks.found:
            earlier.append(auto.Calibration.from_json(tracks.found["calibration"]))
        return tracks

    return track_in_windows(whole, hints, window, population, window_rows)


def describe(tracks: Detections) -> list[str]:
    """Say in a few plain lines what was found."""
    findings = tracks.found
    lines = vision.describe(findings[PIXELS]) if PIXELS in findings else []
    measured = camera.describe(tracks)
    if findings["method"] == GIVEN:
        return lines + measured + given.describe(tracks)
    if INPUT_TRACK in tracks.rows.columns and tracks.rows[INPUT_TRACK].drop_nulls().n_unique() > 1:
        lines.append(
            f"The input's own identities were set aside, in the column {INPUT_TRACK}. To keep "
            "them, run phenomot measure."
        )
    if findings["method"] == "auto":
        lines += measured + auto.describe(findings, with_camera=not measured)
        return lines + (identity.describe(findings["identity"]) if "identity" in findings else [])
    return lines + measured + live.describe(findings)
