"""What happens to one sequence, the same for the command and for `phenomot.track`."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from phenomot import traits, vision
from phenomot.data import Detections, Hints
from phenomot.errors import InputError, PhenomotWarning
from phenomot.experiment import measuring
from phenomot.experiment.edits import Decisions
from phenomot.experiment.measuring import PIXELS, SETUP
from phenomot.experiment.pixels import Sight
from phenomot.experiment.settings import Settings
from phenomot.experiment.windows import WINDOW_ROWS, track_in_windows
from phenomot.tracking import auto


@dataclass(frozen=True)
class Prepared:
    """A sequence that is ready for the tracker.

    Attributes:
        notes: To be added to the tracks' findings.
        decisions: The review edits, as they were when the hints were made.
    """

    found: Detections
    hints: Hints | None
    settings: Settings
    notes: dict[str, Any]
    decisions: Decisions | None = None
    effort: tuple[str, ...] = ()

    @property
    def is_short(self) -> bool:
        """Whether it would gain from a calibration that is shared with sequences like it."""
        return self.settings.method == "auto" and auto.is_short(self.found)


def check(settings: Settings) -> None:
    """Refuse settings that no sequence could be tracked with, before any work is done."""
    for name, path in settings.files.items():
        if not path.exists():
            raise InputError(f"{path}: no such file. Check the path given as {name}.")
    if settings.method != "auto":
        from phenomot.tracking import live

        live.check(settings.method, settings.parameters or {})
    elif settings.parameters:
        raise InputError(
            f"The method auto has no parameter '{next(iter(settings.parameters))}': it learns all "
            "that it needs. Choose a published one with --method."
        )
    if settings.regions:
        traits.read_regions(settings.files["regions"])
    if settings.rank_by:
        traits.ranking_weights(settings.rank_by)
    if settings.scale_points:
        traits.Scale.from_text(settings.scale_points)


def samples_of(settings: Settings, names: Sequence[str]) -> "traits.Samples | None":
    """Read the sample sheet, if there is one, and warn of names that it lacks or doubles."""
    if not settings.samples:
        return None
    path = settings.files["samples"]
    sheet = traits.read_samples(path, decimal=settings.decimal, date_order=settings.date_order)
    sheet = sheet.among(names)
    for problem in sheet.problems(names):
        warnings.warn(problem, PhenomotWarning, stacklevel=3)
    return sheet


def for_sequence(settings: Settings, samples: "traits.Samples | None", name: str) -> Settings:
    """Return the settings of one sequence: its row of the sample sheet overrides the run's."""
    if samples is None:
        return settings
    return settings.updated({**samples.settings(name), "samples": None}, samples.source)


def prepare(sight: Sight, settings: Settings, decisions: Decisions | None = None) -> Prepared:
    """Give a sequence its time and scale, and turn regions, limits and edits into hints."""
    found, hints = measuring.with_time(sight.found, settings), sight.hints
    if scale := measuring.scale_for(found, settings):
        found = found.with_facts(mm_per_pixel=scale.mm_per_pixel)
    if decisions:
        found, hints = decisions.before(found, hints)
    written = measuring.written_regions(settings)
    if in_force := (decisions and decisions.regions) or written:
        hints = traits.parse_regions(in_force, settings.regions or "Regions").hints(found, hints)
        if hints.kept is not None and hints.rejected is not None:
            hints.rejected[hints.kept] = None  # the reviewer has the last word
    if settings.top_speed:
        same = scale and scale.mm_per_pixel == found.facts.mm_per_pixel
        limit = traits.top_speed_in_pixels(settings.top_speed, found, scale if same else None)
        hints = replace(hints or Hints(), top_speed=limit)
    chosen = {name: getattr(settings, name) for name in ("subject", "active_speed", "rank_by")}
    chosen |= {"regions": written, "scale": scale and scale.to_json()}
    notes = sight.findings
    notes[SETUP] |= {name: value for name, value in chosen.items() if value is not None}
    return Prepared(found, hints, settings, notes, decisions, sight.effort)


def pool(sequences: Sequence[Prepared]) -> list[auto.Calibration | None]:
    """Return the shared calibration of each sequence; None if it is to make its own."""
    if len(sequences) < 2:
        return [None] * len(sequences)
    return auto.pool([one.found for one in sequences], [one.hints for one in sequences])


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
            tracks = _auto(adapted, hints, settings.population, None, window_rows)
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
