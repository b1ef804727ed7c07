"""Checking settings, and turning them into what the tracker is told about one sequence."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from phenomot import traits
from phenomot.corrections.decisions import Decisions
from phenomot.data import Detections, Hints
from phenomot.errors import InputError, PhenomotWarning
from phenomot.experiment import measuring
from phenomot.experiment.measuring import SETUP
from phenomot.experiment.pixels import Sight
from phenomot.experiment.plants import kept_to_plants
from phenomot.experiment.settings import Settings
from phenomot.tracking.jitter import jitter_of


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
    if settings.max_depth and settings.pixels is False:
        raise InputError("--max-depth needs the depth images, which --no-pixels leaves unread.")
    if settings.regions:
        traits.read_regions(settings.files["regions"])
    if settings.rank_by:
        traits.ranking_weights(settings.rank_by)
    if settings.scale_points:
        traits.Scale.from_text(settings.scale_points)


def warn_of_unmet_regions(settings: Settings, names: Sequence[str]) -> None:
    """Warn of regions that are limited to sequences of which the run has none."""
    if settings.regions and (unmet := traits.read_regions(settings.files["regions"]).unmet(names)):
        message = (
            f"{settings.regions}: no sequence is named as in {', '.join(map(repr, unmet))}. "
            f"Check its \"sequences\" against names such as '{names[0]}'."
        )
        warnings.warn(message, PhenomotWarning, stacklevel=3)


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
        # A frame-by-frame method that is steered at one link goes another way ever after.
        found, hints = decisions.before(found, hints, steer=settings.method == "auto")
    if scale and scale.mm_per_pixel != found.facts.mm_per_pixel:
        message = (
            f"{found.facts.name}: the scale drawn in review, {found.facts.mm_per_pixel:g} mm a "
            f"pixel, is used instead of {scale.mm_per_pixel:g}. Undo it there to use the setting."
        )
        warnings.warn(message, PhenomotWarning, stacklevel=2)
    written = measuring.written_regions(settings)
    if in_force := (decisions and decisions.regions) or written:
        hints = traits.parse_regions(in_force, settings.regions or "Regions").hints(found, hints)
        if hints.kept is not None and hints.rejected is not None:
            hints.rejected[hints.kept] = None  # the reviewer has the last word
    if settings.subject in ("leaves", "fruit"):
        hints = kept_to_plants(found, hints)
    if settings.top_speed:
        same = scale and scale.mm_per_pixel == found.facts.mm_per_pixel
        limit = traits.top_speed_in_pixels(settings.top_speed, found, scale if same else None)
        hints = replace(hints or Hints(), top_speed=limit, jitter=jitter_of(found))
    chosen = {name: getattr(settings, name) for name in ("subject", "active_speed", "rank_by")}
    chosen |= {"regions": written, "scale": scale and scale.to_json()}
    notes = sight.findings
    notes[SETUP] |= {name: value for name, value in chosen.items() if value is not None}
    return Prepared(found, hints, settings, notes, decisions, sight.effort)
