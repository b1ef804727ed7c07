"""From the tracks of one sequence to its trait tables."""

from collections.abc import Mapping

import numpy as np

from phenomot.data import Detections
from phenomot.data.arrays import Floats
from phenomot.errors import InputError
from phenomot.traits import general, locomotion
from phenomot.traits.builder import TableBuilder
from phenomot.traits.colour import Frames, add_colour
from phenomot.traits.fruit import add_fruit
from phenomot.traits.leaves import add_leaves
from phenomot.traits.naming import Units, to_table
from phenomot.traits.regions import Regions
from phenomot.traits.scale import Scale, scale_of
from phenomot.traits.selection_index import rank
from phenomot.traits.subjects import SUBJECTS
from phenomot.traits.tables import Traits
from phenomot.traits.trajectories import DEPTH, arrange
from phenomot.traits.zones import add_lines, add_zones


# What cannot be measured, such as the speed of one sighting, comes out as NaN and is left empty.
@np.errstate(all="ignore")
def measure(
    tracks: Detections,
    subject: str | None = None,
    *,
    regions: Regions | None = None,
    scale: Scale | None = None,
    frames: Frames | None = None,
    camera: Floats | None = None,
    odometry: Floats | None = None,
    active_speed: float | None = None,
    rank_by: str | Mapping[str, float] | None = None,
) -> Traits:
    """Measure the tracks of one sequence. Rows without an identity are left out.

    Args:
        tracks: From `phenomot.track`, or any table with identities.
        subject: "leaves", "fruit" or "animals". Otherwise the general measures are made.
        regions: Pots and arenas, zones and counting lines.
        scale: By default the table's `mm_per_pixel`. Without one, lengths are in pixels.
        frames: RGB pictures, for the colour of leaves: a function of the position in the clock,
            or every frame in order. Other subjects do not look at them.
        camera: (3, 3) the camera matrix. With the column `depth`, in metres, it sets the scale.
        odometry: (T, 3) the camera's position in metres, for the place of fruit along a row.
        active_speed: From which an animal counts as active, in the tables' unit of speed.
        rank_by: The weights of traits in the selection index, as for `rank`.
    """
    subject = subject or "general"
    if subject not in SUBJECTS:
        raise InputError(f"Unknown subject '{subject}'. Choose from: {', '.join(SUBJECTS)}.")
    if DEPTH not in tracks.rows.columns:
        camera = None
    scale = scale_of(tracks, scale) if camera is None else None
    leaves = subject == "leaves"
    rows = arrange(tracks, scale, camera, in_days=leaves)
    compartments = general.compartments_of(rows, regions, leaves)
    out = general.basics(rows, compartments, with_interval=subject in ("fruit", "general"))
    out.sequence = {"subject": subject, **out.sequence}
    out.sequence["mm_per_pixel"] = scale.mm_per_pixel if scale else np.nan
    out.timeline, cells = general.timeline(rows, compartments if leaves else None)

    if leaves:
        assert compartments is not None
        add_leaves(rows, out, compartments, cells)
        if frames is not None:
            add_colour(rows, out, frames)
    else:
        for key in ("area", "length") if "area" in out.observations else ():
            out.objects[key] = general.track_quantile(rows, out.observations[key])
            out.observations[key] = out.observations[key].astype(np.float32)
    if subject == "fruit":
        in_mm = rows.units.length == "mm"
        add_fruit(rows, out, odometry if in_mm else None, centred=camera is not None)
    if subject in ("general", "animals"):
        locomotion.add_motion(rows, out, cells)
    if subject == "animals":
        locomotion.add_behaviour(rows, out, cells, compartments, active_speed)
    if regions and (zones := regions.of(tracks, "zone")):
        add_zones(rows, out, zones)
    if regions and (lines := regions.of(tracks, "line")):
        add_lines(rows, out, lines)

    units, identities = rows.units, general.identities(rows, compartments)
    del rows, cells  # room for the tables of a long video
    out.observations = identities() | out.observations
    del identities
    traits = _finish(out, units)
    if subject == "animals" or rank_by:
        traits.tables["objects"] = rank(traits.objects, rank_by)
    return traits


def _finish(out: TableBuilder, units: Units) -> Traits:
    every = {
        "observations": out.observations,
        "objects": out.objects,
        "sequence": {key: [value] for key, value in out.sequence.items()},
        "timeline": out.timeline,
        **out.others,
    }
    return Traits({name: to_table(draft, units) for name, draft in every.items()})
