"""What the tracker is asked: detections in real time and size, and the hints that bind them."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from phenomot import media, traits
from phenomot.corrections.decisions import Decisions
from phenomot.data import Detections, Hints
from phenomot.data.arrays import Ints
from phenomot.data.boxes import intersections
from phenomot.data.facts import perspective_of
from phenomot.data.keypoints import KEYPOINTS
from phenomot.data.row_groups import RowGroups
from phenomot.errors import InputError, PhenomotWarning
from phenomot.experiment import arenas
from phenomot.experiment.camera import with_pixel_shape
from phenomot.experiment.measuring import CHOICES, regions_of, scale_of
from phenomot.experiment.settings import Settings
from phenomot.experiment.timing import with_time
from phenomot.tracking.jitter import jitter_of
from phenomot.units import MILLIMETRES, Quantity

_MARKER_TRIES = 8  # frames searched for the marker, which a leaf or a hand may cover in some


@dataclass(frozen=True)
class Problem:
    """One sequence, with all that the tracker is told of it.

    Attributes:
        remarks: Lines for the user that are no part of the results, such as how much was cached.
        decisions: The review edits, as they were when the hints were made.
        linked: The tracker's table, if calibrating several sequences together has made it.
    """

    detections: Detections
    settings: Settings
    hints: Hints | None = None
    remarks: tuple[str, ...] = ()
    decisions: Decisions | None = None
    linked: Detections | None = None


def constrain(problem: Problem, decisions: Decisions | None = None) -> Problem:
    """Give a sequence its time and set-up, and turn edits, regions and limits into hints."""
    settings, hints = problem.settings, problem.hints
    detections = with_time(problem.detections, settings, place_of(problem.detections))
    detections = with_pixel_shape(detections)
    scale = _stated_scale(detections, settings)
    _warn_of_two_scales(detections, scale)
    detections = _with_setup(detections, settings, scale)
    top_speed = _with_unit(settings.top_speed, detections.with_setup(camera=None), settings)
    if settings.method == "auto" and not settings.population and _is_one_animal(detections):
        problem = replace(problem, settings=replace(settings, population=1))
    if decisions:
        # A frame-by-frame method that is steered at one link goes another way ever after.
        detections, hints = decisions.before(detections, hints, steer=settings.method == "auto")
        if scale and decisions.mm_per_pixel:
            message = (
                f"{detections.facts.name}: the scale drawn in review, {decisions.mm_per_pixel:g} "
                f"mm a pixel, is used instead of {scale.mm_per_pixel:g}. Undo it there to use the "
                "setting."
            )
            warnings.warn(message, PhenomotWarning, stacklevel=2)
    if not decisions or decisions.regions is None:  # else the reviewer has seen any that are found
        detections = arenas.with_wells(detections, settings)
    if (regions := regions_of(detections, settings.regions or "Regions")) is not None:
        hints = regions.hints(detections, hints, settings.population)
        if hints.kept is not None and hints.rejected is not None:
            hints.rejected[hints.kept] = None  # the reviewer has the last word
    if settings.subject in ("leaves", "plants", "fruit"):
        hints = _kept_to_plants(detections, hints)
    if top_speed and _lacks_its_marker(top_speed, detections, settings):
        message = f"{place_of(detections)}: without the marker's scale, --top-speed is not applied."
        warnings.warn(message, PhenomotWarning, stacklevel=2)
    elif top_speed:
        limit = traits.top_speed_in_pixels(top_speed, detections, scale_of(detections))
        hints = replace(hints or Hints(), top_speed=limit, jitter=jitter_of(detections))
    return replace(problem, detections=detections, hints=hints, decisions=decisions)


def _is_one_animal(detections: Detections) -> bool:
    """Return whether poses come from a tool that was told of one animal, however long it hides."""
    is_posed = KEYPOINTS in detections.rows.columns and detections.track_count == 1
    return is_posed and bool(detections.rows["frame"].is_unique().all())


def _warn_of_two_scales(detections: Detections, scale: "traits.Scale | None") -> None:
    own = detections.facts.mm_per_pixel
    if (
        scale
        and own
        and not detections.setup.perspective
        and not math.isclose(own, scale.mm_per_pixel)
    ):
        message = (
            f"{place_of(detections)}: states that a unit of its x and y is {own:g} mm, but the "
            f"setting of {scale.mm_per_pixel:g} mm is used. Leave it out to use the file's."
        )
        warnings.warn(message, PhenomotWarning, stacklevel=3)


def _with_setup(
    detections: Detections, settings: Settings, scale: "traits.Scale | None"
) -> Detections:
    """Return a table whose set-up is that of the settings, wherever they state one."""
    if scale:
        perspective = perspective_of(scale.matrix, scale.mm_per_pixel)
        detections = detections.with_setup(perspective=perspective)
        detections = detections.with_facts(mm_per_pixel=scale.mm_per_pixel)
    stated: dict[str, Any] = {
        "subject": settings.subject,
        **{name: getattr(settings, name) for name in CHOICES},
        "active_speed": _with_unit(settings.active_speed, detections, settings),
        "regions": arenas.stated_regions(settings),
    }
    stated = {name: value for name, value in stated.items() if value is not None}
    return detections.with_setup(**stated)


def _with_unit(speed: float | str | None, detections: Detections, settings: Settings) -> str | None:
    """Return a speed with the unit that the run gives it, whatever scale is drawn later."""
    if speed is None or isinstance(speed, str):
        return speed
    if settings.marker_mm:  # it is meant in millimetres, even if the marker is missing
        detections = detections.with_facts(mm_per_pixel=1.0)
    return traits.speed_with_unit(speed, detections)


def _lacks_its_marker(speed: str, detections: Detections, settings: Settings) -> bool:
    """Return whether a speed needs the scale of a marker that was not found."""
    missing = settings.marker_mm is not None and not detections.facts.mm_per_pixel
    return missing and Quantity.parse(speed, "speed").length in MILLIMETRES


def _stated_scale(detections: Detections, settings: Settings) -> "traits.Scale | None":
    """Return the scale that the settings state, in whichever way."""
    if settings.scale_points:
        return traits.Scale.from_text(settings.scale_points, detections.setup.pixel_aspect)
    if settings.marker_mm:
        return _from_marker(detections, settings.marker_mm)
    return traits.Scale.uniform(settings.mm_per_pixel) if settings.mm_per_pixel else None


def _from_marker(detections: Detections, side_mm: float) -> "traits.Scale | None":
    fault = "--marker-mm needs its photos or video. Give those, or --mm-per-pixel."
    if frames := media.frames_of(detections):
        with frames:
            for _, picture in frames.stream(frames.spread(_MARKER_TRIES)):
                try:
                    return traits.Scale.from_marker(picture, side_mm)
                except traits.MarkerNotFoundError as error:
                    fault = str(error)
    instead = "The input's own scale is used" if detections.facts.mm_per_pixel else None
    message = f"{place_of(detections)}: {fault} {instead or 'Lengths are in pixels'}."
    warnings.warn(message, PhenomotWarning, stacklevel=2)
    return None


def place_of(detections: Detections) -> str:
    """Return what a message calls a table."""
    return detections.facts.source or detections.facts.name or "The table"


def _kept_to_plants(detections: Detections, hints: Hints | None) -> Hints | None:
    """Return `hints` with the user's column `plant` as groups, unless they have some already."""
    column = detections.own_column("plant")
    if column is None or (hints and hints.group is not None):
        return hints
    names = column.cast(pl.String).str.strip_chars().replace("", None)
    if names.drop_nulls().n_unique() < 2:
        return hints
    group = names.rank("dense").cast(pl.Int64).fill_null(-1).to_numpy()
    if _lie_on_each_other(detections, group):
        raise InputError(
            f"{place_of(detections)}: the plants in the column {column.name} lie on "
            "top of each other, as if each had photos of its own. If so, give "
            f"--columns sequence={column.name}. If not, rename the column."
        )
    return replace(hints or Hints(), group=group)


def _lie_on_each_other(detections: Detections, plants: Ints) -> bool:
    """Return whether most boxes are half covered by one of another plant."""
    boxes, clock, covered = detections.boxes, detections.clock, []
    by_frame = RowGroups(clock.index(detections.frames), len(clock), plants >= 0)
    for step in range(0, len(clock), 1 + len(clock) // 20):
        rows = by_frame[step][:500]
        shared = intersections(boxes[rows, None], boxes[rows]) * (
            plants[rows, None] != plants[rows]
        )
        covered += list(2 * shared.max(axis=1, initial=0) > boxes[rows, 2:].prod(axis=1))
    return 2 * sum(covered) > len(covered)
