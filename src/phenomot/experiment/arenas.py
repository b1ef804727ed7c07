"""The arenas of a sequence: which are in force, finding a plate's, and saying what they held."""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from phenomot import media, traits, vision
from phenomot.corrections.decisions import Decisions
from phenomot.data import Detections, Facts
from phenomot.data.arrays import Bytes
from phenomot.data.hints import UNCOUNTED
from phenomot.errors import PhenomotWarning, first_few
from phenomot.experiment.edits.edit_folder import log_in
from phenomot.experiment.measuring import PIXELS, regions_of
from phenomot.experiment.settings import Settings

#: In a sequence's folder: the arenas that were found, as a regions file.
FOUND_FILE = "arenas.json"
_FOUND = "arenas_found"  # among the findings from the pixels
_PICTURES = 7  # whose median is the scene without its animals
_SELDOM = 0.25  # share of the frames, under which a well shows no animal
_NAMED = 24  # arenas in a line of the summary; arenas.csv has them all
_HEADINGS = {
    "empty": "Empty arenas",
    "too few": "Arenas with too few animals",
    "too many": "Arenas with too many animals",
}


def stated_regions(settings: Settings) -> dict[str, Any] | None:
    """Return the content of the regions file of a run, if it has one."""
    return json.loads(settings.files["regions"].read_bytes()) if settings.regions else None


def in_force(settings: Settings, facts: Facts, folder: Path | None) -> list["vision.Arena"]:
    """Return the arenas that a detector is to keep to: those drawn in review, or else the run's."""
    drawn = Decisions(log_in(folder).edits).regions if folder else None
    blank = Detections.from_xywh([], [], facts=facts).with_setup(
        regions=drawn or stated_regions(settings), subject=settings.subject
    )
    return _for_detector(blank, settings)


def short_of_animals(detections: Detections, settings: Settings) -> list["vision.Arena"]:
    """Return a plate's wells if each is to hold one animal and some show none; else nothing.

    A detector that is told of them looks harder there, and may find a sleeper.
    """
    if not settings.population:
        return []
    plate = with_wells(detections.with_setup(regions=stated_regions(settings)), settings)
    regions = regions_of(plate)
    if regions is None or len(wells := regions.compartments(plate)) != settings.population:
        return []
    rows = np.bincount(regions.nearest(wells, plate.centres[plate.usable]), minlength=len(wells))
    return _for_detector(plate, settings) if rows.min() < _SELDOM * len(plate.clock) else []


def _for_detector(table: Detections, settings: Settings) -> list["vision.Arena"]:
    regions = regions_of(table, settings.regions or "Regions")
    if regions is None or not regions.hold_animals(table):
        return []
    counts = regions.head_counts(table, settings.population).tolist()
    return [
        vision.Arena(tuple(map(tuple, one.outline.tolist())), None if count == UNCOUNTED else count)
        for one, count in zip(regions.compartments(table), counts, strict=True)
    ]


def with_wells(detections: Detections, settings: Settings) -> Detections:
    """Return a table with the wells of a plate among its regions, if its pictures show any.

    Pots and arenas that were drawn are left as they are.
    """
    given = regions_of(detections) or traits.Regions([])
    if (
        PIXELS not in detections.found
        or detections.facts.size is None
        or detections.setup.subject not in ("animals", None)
        or len(detections) < 2 * len(detections.clock)
        or given.compartments(detections)
        or (picture := _scene(detections)) is None
    ):
        return detections
    found = [region_of(well) for well in vision.find_wells(picture, detections)]
    if settings.rectangle:  # the others were not looked at, which is not to be empty
        searched = traits.Region.box("crop", "zone", *settings.rectangle)
        found = [one for one in found if searched.contains(one.outline.mean(axis=0)[None])[0]]
    if not found:
        return detections
    regions = traits.Regions([*found, *given.of(detections)], detections.facts.size)
    content = traits.regions_content(regions)
    notes = detections.found[PIXELS] | {_FOUND: True}
    return detections.with_setup(regions=content).with_findings({PIXELS: notes})


def region_of(well: "vision.Well") -> "traits.Region":
    """Return a well as an arena."""
    if well.circle:
        return traits.Region.circle(well.name, "arena", *well.circle)
    return traits.Region(well.name, "arena", well.outline.round(1))


def _scene(detections: Detections) -> Bytes | None:
    if (frames := media.frames_of(detections)) is None:
        return None
    with frames:
        return vision.median_picture(frames, _PICTURES)


def save_found(folder: Path, tracks: Detections) -> list[str]:
    """Write the arenas that were found as a regions file, and return a line that says so.

    The file is there to be edited, so one that has been is never replaced.
    """
    if not tracks.found.get(PIXELS, {}).get(_FOUND) or (regions := regions_of(tracks)) is None:
        return []
    path, original = folder / FOUND_FILE, folder / "cache" / FOUND_FILE
    names = [one.name for one in regions.compartments(tracks)]
    found = f"Found {len(names)} arenas, {names[0]} at the top left to {names[-1]}."
    former = original.read_bytes() if original.exists() else None  # the cache may be deleted
    original.parent.mkdir(parents=True, exist_ok=True)
    traits.write_regions(regions, original)
    if path.exists() and path.read_bytes() not in (former, original.read_bytes()):
        return [f"{found} {FOUND_FILE} has been edited: give it as --regions to use it instead."]
    traits.write_regions(regions, path)
    return [f"{found} To change them, edit {FOUND_FILE} and give it as --regions."]


def report(tracks: Detections, measured: "traits.Traits") -> list[str]:
    """Return lines on what the arenas held, and warn of those that miss their head count."""
    if (table := measured.tables.get("arenas")) is None:
        return []
    odd = table.filter(pl.col("occupancy") != traits.AS_EXPECTED)
    if len(missed := odd.drop_nulls("head_count")):
        held = [
            f"{name} ({seen} for {count})"
            for name, seen, count in missed.select("arena", "seen_at_once", "head_count").rows()
        ]
        warnings.warn(
            f"{tracks.facts.name}: the animals seen do not match the head count in "
            f"{first_few(held, _NAMED)}. Any beyond the count are left out. Look at these arenas, "
            'and correct their "count" in the regions file.',
            PhenomotWarning,
            stacklevel=2,
        )
    lines = [
        f"{_HEADINGS[verdict]}: {first_few(part['arena'].to_list(), _NAMED)}."
        for (verdict,), part in odd.group_by("occupancy", maintain_order=True)
    ]
    if outside := tracks.rows["reason"].eq_missing(traits.OUTSIDE_ARENAS).sum():
        lines.append(f"Detections outside every arena, and left out: {outside:,}.")
    return lines
