"""From the tracks of one sequence to its trait tables."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from phenomot.data import Detections
from phenomot.data.arrays import Floats, Points
from phenomot.errors import InputError
from phenomot.traits import counts, general, ground, locomotion, zones
from phenomot.traits.builder import TableBuilder
from phenomot.traits.colour import Frames, add_colour
from phenomot.traits.fruit import add_fruit
from phenomot.traits.heading import HEADING_FIELDS, add_heading, headings
from phenomot.traits.leaves import add_leaves
from phenomot.traits.morphometry import measure_shapes
from phenomot.traits.occupancy import occupancy
from phenomot.traits.plants import add_plants, canopy_of
from phenomot.traits.position import locate, pose_of
from phenomot.traits.quantities import Converter
from phenomot.traits.regions import Regions
from phenomot.traits.scale import Scale, scale_of
from phenomot.traits.selection_index import rank
from phenomot.traits.social import add_social
from phenomot.traits.subjects import GROWING, SUBJECTS
from phenomot.traits.tables import Traits
from phenomot.traits.trajectories import DEPTH, Trajectories, arrange

_IMMOBILE_AFTER = "5min"  # the usual definition of sleep in flies
_TOGETHER_BODIES = 2


# What cannot be measured, such as the speed of one sighting, comes out as NaN and is left empty.
@np.errstate(all="ignore")
def measure(
    tracks: Detections,
    subject: str | None = None,
    *,
    regions: Regions | None = None,
    scale: Scale | None = None,
    frames: Frames | None = None,
    empty_pots: Sequence[str] = (),
    plant_areas: pl.DataFrame | None = None,
    camera: Floats | None = None,
    odometry: Floats | None = None,
    camera_motion: Floats | None = None,
    classes: str | Sequence[str] | None = None,
    active_speed: float | str | None = None,
    immobile_after: str | None = None,
    together_within: str | None = None,
    wall_width: str | None = None,
    time_bin: str | None = None,
    rank_by: str | Mapping[str, float] | None = None,
) -> Traits:
    """Measure the tracks of one sequence. Rows without an identity are left out.

    Lengths, durations and speeds are written with their unit: "20px", "5mm", "2bl" for body
    lengths, "30s", "100frames", "40px/s".

    Args:
        tracks: From `phenomot.track`, or any table with identities.
        subject: "leaves", "plants", "fruit" or "animals". Otherwise the general measures are made.
        regions: Pots and arenas, zones and counting lines.
        scale: By default the table's `mm_per_pixel`. Without one, lengths are in pixels.
        frames: RGB pictures, for the colour of plants: a function of the position in the clock,
            or every frame in order. Other subjects do not look at them.
        empty_pots: The names of pots that no row has in its column `plant`.
        plant_areas: For leaves, the `frame`, `plant`, `x`, `y` and `area` of whole plants, in
            pixels. They take the place of the sums of their leaves.
        camera: (3, 3) the camera matrix. With the column `depth`, in metres, it sets the scale.
        odometry: (T, 3) the camera's position in metres, for the place of fruit along a row.
        camera_motion: (T, 2, 3) affine maps of the ground, in pixels, from the frame before to
            each frame; NaN where unknown. Paths are then over the ground.
        classes: The classes that count, as a list or as "red,green". By default all do.
        active_speed: From which an animal counts as active. A bare number is in the tables' unit.
        immobile_after: How long a rest must last to be immobility. By default five minutes.
        together_within: How near two animals are when together. By default two body lengths.
        wall_width: Of the zone along an arena's wall. By default half the way to its middle.
        time_bin: The length of a time bin. By default a minute; in long recordings an hour or day.
        rank_by: The weights of traits in the selection index, as for `rank`.
    """
    subject = subject or "general"
    if subject not in SUBJECTS:
        raise InputError(f"Unknown subject '{subject}'. Choose from: {', '.join(SUBJECTS)}.")
    if DEPTH not in tracks.rows.columns:
        camera = None
    scale = scale_of(tracks, scale) if camera is None else None
    mobile, growing = subject in ("general", "animals"), subject in GROWING

    rows = arrange(tracks, scale, camera, in_days=growing)
    shapes, pose = measure_shapes(rows, as_bodies=mobile), pose_of(rows)
    rows = locate(rows, shapes, pose, mobile)
    if mobile and camera_motion is not None:
        rows = ground.with_camera_motion(rows, camera_motion)
    elif mobile:
        rows = ground.without_bumps(rows)
    # An animal's regions lie on the ground. Others lie in the frame, as a line that fruit passes.
    places = rows.ground_pixels if subject == "animals" else rows.pixel_centres
    canopy = None if plant_areas is None else canopy_of(plant_areas, tracks, regions, scale)
    if canopy is not None:
        empty_pots = [*empty_pots, *canopy["plant"].unique()]
    compartments = general.compartments_of(rows, regions, places, subject, empty_pots)
    out = general.start_tables(rows, subject, compartments, scale)
    counted = counts.add_counts(rows, out, classes, with_interval=subject in ("fruit", "general"))
    size = general.body_lengths(rows, shapes)
    convert = general.converter(rows, scale, size)
    if mobile:
        general.start_bins(rows, out, compartments, time_bin, convert)
    general.add_shapes(rows, out, shapes, growing)

    if subject == "leaves":
        assert compartments is not None
        add_leaves(rows, out, compartments, shapes.get("area"), canopy if camera is None else None)
        if frames is not None:
            add_colour(rows, out, frames)
    elif subject == "plants":
        assert compartments is not None
        if frames is not None:
            add_colour(rows, out, frames, greenness=True)
        add_plants(rows, out, compartments, shapes.get("area"))
        out.sequence["pots"] = "drawn" if regions and regions.compartments(tracks) else "fitted"
    elif subject == "fruit":
        in_mm = rows.units.length == "mm"
        add_fruit(rows, out, odometry if in_mm else None, centred=camera is not None)
    else:
        # Here and at each `del` below: room for the tables of a long video.
        shapes = {key: shapes[key] for key in HEADING_FIELDS if key in shapes}
        steps = locomotion.smoothed_steps(rows, size)
        locomotion.add_motion(rows, out, steps, size)
        out.sequence["camera"] = _camera_state(rows, steps, measured=camera_motion is not None)
        if subject == "animals":
            heading = headings(rows, shapes, pose, steps, size)
            del shapes, pose
            heading = _add_behaviour(
                rows, out, steps, heading, size, convert, active_speed, immobile_after
            )
            del steps
            arena = compartments.of_track if compartments else np.zeros(len(size), np.int64)
            near = _TOGETHER_BODIES * convert.body
            if together_within:
                near = convert(together_within, "length")
            add_social(rows, out, arena, heading, near)
            del heading
            if regions and compartments:
                width = convert(wall_width, "length") if wall_width else None
                zones.add_walls(rows, out, regions.compartments(tracks), arena, width)
    if regions and compartments and mobile and regions.of(tracks, "arena"):
        out.others["arenas"] = occupancy(tracks, regions, compartments.of_track)
    if regions and (drawn := regions.of(tracks, "zone")):
        zones.add_zones(rows, out, drawn, places)
    if regions and (drawn := regions.of(tracks, "line")):
        zones.add_lines(rows, out, drawn, places, counted)

    units, first_columns = rows.units, general.identities(rows, compartments)
    del rows, places
    out.observations = first_columns() | out.observations
    del first_columns
    traits = out.build(units)
    if subject == "animals" or rank_by:
        traits.tables["objects"] = rank(traits.objects, rank_by)
    return traits


def _camera_state(rows: Trajectories, steps: Points, measured: bool) -> str:
    """Return what is known of the camera's motion, in the words of the column `camera`."""
    if measured:
        return "measured"
    if ground.warn_of_shared_motion(rows, steps):
        return "may have moved"
    return "assumed still" if rows.to_ground is None else "bumps removed"


def _add_behaviour(
    rows: Trajectories,
    out: TableBuilder,
    steps: Points,
    heading: Points | None,
    size: Floats,
    convert: Converter,
    active_speed: float | str | None,
    immobile_after: str | None,
) -> Points:
    """Add activity, immobility and heading. Return the heading: without a shape, that of travel."""
    if isinstance(active_speed, str):
        active_speed = convert(active_speed, "speed")
    threshold = active_speed or locomotion.default_active_speed(rows, steps, convert.body)
    active = locomotion.add_activity(rows, out, steps, size, threshold)
    if immobile_after or rows.units.time == "s":
        least = convert(immobile_after or _IMMOBILE_AFTER, "duration")
        locomotion.add_immobility(rows, out, active, size, least)
    if heading is None:
        heading = np.where(active, steps / np.abs(steps), np.nan)
    add_heading(rows, out, heading, active)
    return heading
