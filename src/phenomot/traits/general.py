"""The measures that every subject has: when and where it was seen, and how large it is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from phenomot.data.arrays import Floats, Ints
from phenomot.data.order import natural_sorted
from phenomot.data.table import CONFIDENCE, DOUBTFUL
from phenomot.traits.builder import TableBuilder
from phenomot.traits.counts import vote
from phenomot.traits.groupby import GroupBy, nan_unless, run_starts
from phenomot.traits.morphometry import Shapes
from phenomot.traits.quantities import Converter
from phenomot.traits.regions import Regions
from phenomot.traits.scale import Scale
from phenomot.traits.schema import Values
from phenomot.traits.subjects import GROWING
from phenomot.traits.trajectories import Trajectories

# Round lengths for time bins, so that sequences of about one length get the same.
_BINS = {"s": (60, 3600, 86_400), "frames": (1000, 100_000)}
_MOST_BINS = 180


@dataclass(frozen=True, eq=False)
class Compartments:
    """The plant or arena of each track.

    Attributes:
        key: "plant" or "arena".
        names: (P,) their names.
        of_track: (K,) each track's position in `names`.
    """

    key: str
    names: pl.Series
    of_track: Ints


def compartments_of(
    rows: Trajectories, regions: Regions | None, places: Floats, subject: str, empty: Sequence[str]
) -> Compartments | None:
    """Return where each track lives, by its (N, 2) places in pixels. Leaves always have a plant."""
    key = "plant" if subject in GROWING else "arena"
    if regions and (drawn := regions.compartments(rows.table)):
        middles = np.column_stack([rows.by_track.quantile(axis) for axis in places.T])
        names = pl.Series([one.name for one in drawn])
        return Compartments(key, names, regions.nearest(drawn, middles))
    if subject not in GROWING:
        return None
    given = rows.table.own_column("plant")
    if given is None or given.null_count() == len(given):
        if subject == "plants":
            return Compartments(key, pl.Series(rows.ids).cast(pl.String), np.arange(len(rows.ids)))
        return Compartments(
            key, pl.Series(natural_sorted(set(empty)) or ["1"]), np.zeros(len(rows.ids), np.int64)
        )
    voted = vote(rows, given[rows.source].cast(pl.String), np.ones(len(rows)))["label"]
    voted = voted.fill_null("unknown")
    plants = natural_sorted({*voted, *empty})
    of_track = voted.cast(pl.Enum(plants)).to_physical().to_numpy().astype(np.int64)
    return Compartments(key, pl.Series(plants, dtype=pl.String), of_track)


def start_tables(
    rows: Trajectories, subject: str, compartments: Compartments | None, scale: Scale | None
) -> TableBuilder:
    """Return the tables of objects, sequence and frames, with their first columns."""
    frames, first, last = rows.table.clock.frames, rows.first, rows.last
    timeline, by_frame = _timeline(rows, compartments if subject in GROWING else None)
    out = TableBuilder(rows.by_track, by_frame, timeline=timeline)
    given = rows.column(CONFIDENCE)
    confidence = np.full(len(rows), np.nan) if given is None else given.to_numpy()
    out.objects = {
        "track": rows.ids,
        **_named(compartments, np.arange(len(rows.ids))),
        **dict.fromkeys(("class", "class_share")),  # their places, until the vote fills them
        "first_frame": frames[rows.index[first]],
        "last_frame": frames[rows.index[last]],
        "first_seen": rows.time[first],
        "last_seen": rows.time[last],
        "duration": rows.time[last] - rows.time[first],
        "sightings": rows.by_track.sum(rows.observed),
        "weakest_link": rows.by_track.min(confidence),
    }
    out.sequence = {
        "subject": subject,
        "frames": len(frames),
        "duration": rows.times[-1:].sum(),
        **dict.fromkeys(("count", "count_low", "count_high")),
        "doubtful_links": None if given is None else np.count_nonzero(confidence < DOUBTFUL),
        "rejected_rows": len(rows.table) - len(rows),
        "mm_per_pixel": scale.mm_per_pixel if scale else np.nan,
    }
    return out


def _timeline(rows: Trajectories, plants: Compartments | None) -> tuple[Values, GroupBy]:
    """Start the table of frames, once for each plant if there are any; and group rows by it."""
    frames, copies = len(rows.times), len(plants.names) if plants else 1
    cell = rows.index + frames * plants.of_track[rows.by_track.labels] if plants else rows.index
    columns: Values = {"frame": np.tile(rows.table.clock.frames, copies)}
    columns["time"] = np.tile(rows.times, copies)
    if (dates := rows.dates(columns["time"])) is not None:
        columns["date"] = dates
    if plants:
        columns["plant"] = plants.names[np.repeat(np.arange(copies), frames)]
    return columns, GroupBy(cell, frames * copies)


def start_bins(
    rows: Trajectories,
    out: TableBuilder,
    compartments: Compartments | None,
    time_bin: str | None,
    convert: Converter,
) -> None:
    """Start the table of each track's time bins. A step belongs to the bin in which it starts."""
    choices = _BINS[rows.units.time]
    fitting = (one for one in choices if rows.times[-1:].sum() <= _MOST_BINS * one)
    length = convert(time_bin, "duration") if time_bin else next(fitting, choices[-1])
    number = np.floor((rows.time - np.nan_to_num(rows.elapsed)) / length + 1e-9)
    starts = rows.starts | run_starts(number)
    track = rows.by_track.labels[starts]
    out.by_bin = GroupBy.of_runs(starts)
    out.others["bins"] = {
        "track": rows.ids[track],
        **_named(compartments, track),
        "bin_start": (number[starts] * length).round(9),
    }
    out.sequence["time_bin"] = length


def add_shapes(rows: Trajectories, out: TableBuilder, shapes: Shapes, growing: bool) -> None:
    """Add the size of each row; and unless objects are growing, each one's usual size."""
    sizes = {key: shapes[key] for key in ("area", "length", "width") if key in shapes}
    bending = {"bending": np.degrees(shapes["bending"])} if "bending" in shapes else {}
    out.observe(**sizes, **bending)
    if growing:
        return
    out.summarise(
        lambda by: (
            {key: usual_value(rows, by, values) for key, values in sizes.items()}
            | {key: by.mean(values) for key, values in bending.items()}
        )
    )
    if out.sequence["subject"] == "animals" and "length" in sizes:
        everyone = GroupBy(np.zeros(len(rows.ids), np.int64), 1)
        out.sequence["length"] = everyone.mean(out.objects["length"], out.objects["sightings"])[0]
        out.timeline["length"] = out.by_frame.mean(nan_unless(sizes["length"], ~rows.truncated))


def usual_value(rows: Trajectories, by: GroupBy, values: Floats, level: float = 0.5) -> Floats:
    """Return a quantile of each group's values, from boxes that the frame does not cut if any."""
    whole = rows.observed & ~rows.truncated
    always_cut = by.sum(whole) == 0
    return by.quantile(nan_unless(values, whole | (rows.observed & always_cut[by.labels])), level)


def body_lengths(rows: Trajectories, shapes: Shapes) -> Floats:
    """Return each track's (K,) length: its mask's, else its box's longer side; NaN for points."""
    if not shapes:
        return np.full(len(rows.ids), np.nan)
    side = np.maximum(*rows.extents.T)
    if rows.units.masks:
        side = np.where(np.isnan(shapes["length"]), side, shapes["length"])
    return rows.by_track.quantile(side)


def converter(rows: Trajectories, scale: Scale | None, size: Floats) -> Converter:
    """Return what turns settings into this sequence's units. `size` is from `body_lengths`."""

    def median(values: Floats) -> float:
        some = values[:: 1 + len(values) // 100_000]
        return float(np.median(some[some > 0])) if (some > 0).any() else np.nan

    pixel = scale.mm_per_pixel if scale else median(rows.pixel_size)
    if rows.units.length == "px":
        pixel = 1.0
    is_points = len(rows) and rows.table.geometry == "points"
    body = 0.0 if is_points else median(size[rows.by_track.labels])
    return Converter(rows.units, pixel, body, rows.frame_interval)


def identities(rows: Trajectories, compartments: Compartments | None) -> Callable[[], Values]:
    """Return what makes the first columns of the observations, which can wait for free memory."""
    table, source, ids, labels = rows.table.rows, rows.source, rows.ids, rows.by_track.labels
    # A position in pixels is one in the frame, even if they are oblong.
    placed = np.asarray if rows.units.length == "px" else rows.to_units
    time, (cx, cy) = rows.time, placed(rows.pixel_centres).T.astype(np.float32)
    places = {"cx": cx, "cy": cy}
    if rows.to_ground is not None:
        places["ground_x"], places["ground_y"] = placed(rows.ground_pixels).T.astype(np.float32)
    return lambda: {
        "frame": table["frame"][source],
        "time": time,
        "track": ids[labels],
        "status": table["status"][source].fill_null("observed"),
        **_named(compartments, labels),
        **places,
    }


def _named(compartments: Compartments | None, tracks: Ints) -> Values:
    """Return the column that names the plant or arena of some tracks, if they have one."""
    if compartments is None:
        return {}
    return {compartments.key: compartments.names[compartments.of_track[tracks]]}
