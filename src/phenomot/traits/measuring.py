"""From the tracks of one sequence to its trait tables."""

from collections.abc import Mapping

import numpy as np

from phenomot.data import Detections
from phenomot.data.arrays import Floats
from phenomot.errors import InputError
from phenomot.traits import SUBJECTS, animals, general, places
from phenomot.traits.colour import Frames, add_colour
from phenomot.traits.drafts import Drafts
from phenomot.traits.fruit import add_fruit
from phenomot.traits.leaves import add_leaves
from phenomot.traits.naming import Units, finished
from phenomot.traits.ranking import rank
from phenomot.traits.regions import Regions
from phenomot.traits.scale import Scale, scale_of
from phenomot.traits.sightings import DEPTH, arrange
from phenomot.traits.tables import Traits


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
    homes = general.homes_of(rows, regions, leaves)
    drafts = general.basics(rows, homes, with_interval=subject in ("fruit", "general"))
    drafts.sequence = {"subject": subject, **drafts.sequence}
    drafts.sequence["mm_per_pixel"] = scale.mm_per_pixel if scale else np.nan
    drafts.timeline, cells = general.timeline(rows, homes if leaves else None)

    if leaves:
        assert homes is not None
        add_leaves(rows, drafts, homes, cells)
        if frames is not None:
            add_colour(rows, drafts, frames)
    else:
        for key in ("area", "length") if "area" in drafts.observations else ():
            drafts.objects[key] = general.usual(rows, drafts.observations[key])
            drafts.observations[key] = drafts.observations[key].astype(np.float32)
    if subject == "fruit":
        in_mm = rows.units.length == "mm"
        add_fruit(rows, drafts, odometry if in_mm else None, centred=camera is not None)
    if subject in ("general", "animals"):
        animals.add_motion(rows, drafts, cells)
    if subject == "animals":
        animals.add_behaviour(rows, drafts, cells, homes, active_speed)
    if regions and (zones := regions.of(tracks, "zone")):
        places.add_zones(rows, drafts, zones)
    if regions and (lines := regions.of(tracks, "line")):
        places.add_lines(rows, drafts, lines)

    units, identities = rows.units, general.identities(rows, homes)
    del rows, cells  # room for the tables of a long video
    drafts.observations = identities() | drafts.observations
    del identities
    traits = _finish(drafts, units)
    if subject == "animals" or rank_by:
        traits.tables["objects"] = rank(traits.objects, rank_by)
    return traits


def _finish(drafts: Drafts, units: Units) -> Traits:
    every = {
        "observations": drafts.observations,
        "objects": drafts.objects,
        "sequence": {key: [value] for key, value in drafts.sequence.items()},
        "timeline": drafts.timeline,
        **drafts.others,
    }
    return Traits({name: finished(draft, units) for name, draft in every.items()})
