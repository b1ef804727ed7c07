"""How a sequence is to be measured. That travels with its tracks, so they can be measured again."""

import json
import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from phenomot import media, traits
from phenomot.corrections.log import note_of
from phenomot.data import Detections
from phenomot.errors import InputError, PhenomotWarning
from phenomot.experiment.settings import Settings

#: The entry of a table's `found` that holds its subject, regions, scale, camera and odometry.
SETUP = "measuring"
#: The entry that says what was taken from the pictures; absent if none was looked at.
PIXELS = "pixels"
_MARKER_TRIES = 8  # frames searched for the marker, which a leaf or a hand may cover in some


def with_time(found: Detections, settings: Settings) -> Detections:
    """Return a table on the clock that the settings state, or else that of its pictures."""
    if interval := settings.seconds_per_frame:
        found = found.with_clock(found.clock.with_interval(interval))
    elif found.clock.seconds is None and found.facts.media:
        found = found.with_clock(media.timed_clock(found))
    if start := settings.start_date:
        seconds = found.clock.seconds
        if seconds is None:
            raise InputError(
                f"{_place(found)}: --start needs the time between frames. Give --interval or "
                "--fps too."
            )
        found = found.with_clock(replace(found.clock, seconds=seconds - seconds[:1], start=start))
    return found


def scale_for(found: Detections, settings: Settings) -> "traits.Scale | None":
    """Return the scale that the settings state, in whichever way."""
    if settings.scale_points:
        return traits.Scale.from_text(settings.scale_points)
    if settings.marker_mm:
        return _from_marker(found, settings.marker_mm)
    return traits.Scale.uniform(settings.mm_per_pixel) if settings.mm_per_pixel else None


def _from_marker(found: Detections, side_mm: float) -> "traits.Scale":
    fault = "--marker-mm needs its photos or video. Give those, or --mm-per-pixel."
    if frames := media.frames_of(found):
        with frames:
            for _, picture in frames.stream(frames.spread(_MARKER_TRIES)):
                try:
                    return traits.Scale.from_marker(picture, side_mm)
                except InputError as error:
                    fault = str(error)
    raise InputError(f"{_place(found)}: {fault}")


def written_regions(settings: Settings) -> Any:
    """Return the content of the regions file, if there is one."""
    return json.loads(Path(settings.files["regions"]).read_bytes()) if settings.regions else None


def regions_of(tracks: Detections) -> "traits.Regions | None":
    """Return the regions of tracks: those drawn in review, or else those of their run."""
    written = note_of(tracks.found).get("regions") or tracks.found.get(SETUP, {}).get("regions")
    return traits.parse_regions(written, "The regions") if written else None


def measure(tracks: Detections, subject: str | None = None, **options: Any) -> "traits.Traits":
    """Measure the tracks of one sequence.

    The subject, regions and scale are by default those that `track` was given. `options` are the
    keywords of `phenomot.traits.measure`.
    """
    setup = tracks.found.get(SETUP, {})
    subject = subject or setup.get("subject")
    usual = {name: setup.get(name) for name in ("active_speed", "rank_by")}
    usual |= {
        name: np.array(setup[name], float) for name in ("camera", "odometry") if name in setup
    }
    usual["regions"] = regions_of(tracks)
    # A scale that was set later, as in review, takes the place of the run's.
    if (scale := setup.get("scale")) and scale["mm_per_pixel"] == tracks.facts.mm_per_pixel:
        usual["scale"] = traits.Scale.from_json(scale)
    with ExitStack() as stack:
        if subject == "leaves" and PIXELS in tracks.found and (frames := _frames(tracks)):
            usual["frames"] = stack.enter_context(frames).read
        return traits.measure(tracks, subject, **(usual | options))


def brief(found: Mapping[str, Any]) -> dict[str, Any]:
    """Return findings for run.json, which has no room for a value per frame."""
    setup = {name: value for name, value in found.get(SETUP, {}).items() if name != "odometry"}
    return {**found, SETUP: setup}


def _frames(tracks: Detections) -> "media.Frames | None":
    try:
        return media.frames_of(tracks)
    except InputError as error:
        warnings.warn(f"{error} Leaf colours are left out.", PhenomotWarning, stacklevel=3)
        return None


def _place(found: Detections) -> str:
    return found.facts.source or found.facts.name or "The table"
