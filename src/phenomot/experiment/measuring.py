"""The measuring step: from tracks and the set-up that they carry to trait tables."""

import warnings
from contextlib import ExitStack
from typing import Any

import numpy as np
import polars as pl

from phenomot import media, quality, traits
from phenomot.data import Detections
from phenomot.errors import InputError, PhenomotWarning
from phenomot.experiment import camera
from phenomot.experiment.settings import Settings
from phenomot.experiment.timing import with_time

#: The entry of a table's `found` that shows its set-up to readers. `Detections.setup` decides.
SETUP = "measuring"
#: The entry that says what was taken from the pictures; absent if none was looked at.
PIXELS = "pixels"
#: The settings that the set-up carries, under the same names, to `phenomot.traits.measure`.
CHOICES = (
    *("classes", "active_speed", "immobile_after", "together_within"),
    *("wall_width", "time_bin", "rank_by"),
)


def measure(
    tracks: Detections,
    subject: str | None = None,
    *,
    fps: float | None = None,
    interval: str | None = None,
    mm_per_pixel: float | None = None,
    **options: Any,
) -> "traits.Traits":
    """Measure the tracks of one sequence: those of `track`, or any table with identities.

    The subject, regions, time, scale and limits are by default the table's own. `fps`, `interval`
    and `mm_per_pixel` are as in `Settings`; `options` are keywords of `phenomot.traits.measure`.
    """
    stated = Settings().updated({"fps": fps, "interval": interval, "mm_per_pixel": mm_per_pixel})
    if stated.seconds_per_frame:
        tracks = with_time(tracks, stated, tracks.facts.name or "The table")
    if stated.mm_per_pixel:
        tracks = tracks.with_setup(perspective=None).with_facts(mm_per_pixel=stated.mm_per_pixel)
    setup = tracks.setup
    subject = subject or setup.subject
    defaults: dict[str, Any] = {
        "scale": scale_of(tracks),
        "regions": regions_of(tracks),
        "camera": None if setup.camera is None else np.array(setup.camera, float),
        "odometry": None if setup.odometry is None else np.array(setup.odometry, float),
        "empty_pots": tracks.found.get(PIXELS, {}).get("empty_pots", ()),
        "camera_motion": camera.motion_of(tracks),
        **{name: getattr(setup, name) for name in CHOICES},
    }
    if subject == "leaves" and (areas := tracks.found.get(PIXELS, {}).get("plant_areas")):
        defaults["plant_areas"] = pl.DataFrame(areas)
    with ExitStack() as stack:
        if subject in traits.GROWING and PIXELS in tracks.found and (frames := _frames(tracks)):
            defaults["frames"] = stack.enter_context(frames).read
        measured = traits.measure(tracks, subject, **(defaults | options))
    verdict = quality.assess(tracks, measured.tables)
    return traits.Traits(measured.tables | {"sequence": verdict.added_to(measured.sequence)})


def scale_of(table: Detections) -> "traits.Scale | None":
    """Return the map from a table's pixels to millimetres, if it has a scale."""
    if not (mm_per_pixel := table.facts.mm_per_pixel):
        return None
    scale, perspective = traits.Scale.uniform(mm_per_pixel), table.setup.perspective
    if perspective is None:
        return scale
    return traits.Scale(scale.matrix @ np.array(perspective), mm_per_pixel)


def regions_of(table: Detections, place: str = "The regions") -> "traits.Regions | None":
    """Return the regions of a table. `place` names them in messages."""
    content = table.setup.regions
    return traits.parse_regions(content, place) if content else None


def with_setup_shown(table: Detections) -> Detections:
    """Return a table whose findings show its set-up, for run.json and for earlier releases."""
    setup, scale = table.setup, scale_of(table)
    entries = vars(setup) | {"scale": scale and scale.to_json()}
    entries |= {"perspective": None, "camera_moves": None}
    shown = {name: value for name, value in entries.items() if value is not None}
    return table.with_facts(setup=setup).with_findings({SETUP: shown})


def _frames(tracks: Detections) -> "media.Frames | None":
    try:
        return media.frames_of(tracks)
    except InputError as error:
        warnings.warn(f"{error} Colours are left out.", PhenomotWarning, stacklevel=3)
        return None
