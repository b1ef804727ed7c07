"""The measures that every subject has: when it was seen, how large, of which class, how many."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from phenomot.data.arrays import Floats, Ints
from phenomot.data.table import CONFIDENCE, DOUBTFUL
from phenomot.traits import morphometry
from phenomot.traits.builder import TableBuilder
from phenomot.traits.counts import count_interval
from phenomot.traits.groupby import GroupBy, nan_unless
from phenomot.traits.naming import Values
from phenomot.traits.regions import Regions
from phenomot.traits.trajectories import Trajectories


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
    rows: Trajectories, regions: Regions | None, leaves: bool
) -> Compartments | None:
    """Return where each track lives. Leaves always have a plant."""
    key = "plant" if leaves else "arena"
    if regions and (compartments := regions.compartments(rows.table)):
        middles = np.column_stack([rows.by_track.quantile(axis) for axis in rows.pixel_centres.T])
        return Compartments(
            key,
            pl.Series([one.name for one in compartments]),
            regions.nearest(compartments, middles),
        )
    if not leaves:
        return None
    given = rows.table.own_column("plant")
    if given is None or given.null_count() == len(given):
        return Compartments(key, pl.Series(["1"]), np.zeros(len(rows.ids), np.int64))
    voted = vote(rows, given[rows.source].cast(pl.String), np.ones(len(rows)))[0].fill_null(
        "unknown"
    )
    names = sorted(voted.unique(), key=lambda name: (len(name), name))
    of_track = voted.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)
    return Compartments(key, pl.Series(names, dtype=pl.String), of_track)


def vote(rows: Trajectories, labels: pl.Series, weights: Floats) -> tuple[pl.Series, Floats]:
    """Return each track's heaviest label, and its share. A tie goes to the first by name."""
    ballots = pl.DataFrame({"k": rows.by_track.labels, "label": labels, "weight": weights})
    won = (
        ballots.lazy()
        .filter(pl.col("label").is_not_null())
        .group_by("k", "label")
        .sum()
        .sort("k", "weight", "label", descending=[False, True, False])
        .group_by("k")
        .agg(pl.first("label"), pl.first("weight") / pl.sum("weight"))
    )
    every = pl.LazyFrame({"k": np.arange(len(rows.ids))})
    result = every.join(won, "k", "left", maintain_order="left").collect()
    return result["label"], result["weight"].to_numpy()


def basics(
    rows: Trajectories, compartments: Compartments | None, with_interval: bool
) -> TableBuilder:
    """Start the tables. `with_interval` is whether the count gets one."""
    frames, first, last = rows.table.clock.frames, rows.first, rows.last
    home = {compartments.key: compartments.names[compartments.of_track]} if compartments else {}
    out = TableBuilder()
    if rows.table.geometry != "points":
        out.observations["area"], out.observations["length"] = morphometry.sizes(rows)
    given = rows.column(CONFIDENCE)
    confidence = np.full(len(rows), np.nan) if given is None else given.to_numpy()
    out.objects = {
        "track": rows.ids,
        **home,
        **_classes(rows, out),
        "first_frame": frames[rows.index[first]],
        "last_frame": frames[rows.index[last]],
        "first_seen": rows.time[first],
        "last_seen": rows.time[last],
        "duration": rows.time[last] - rows.time[first],
        "sightings": rows.by_track.sum(rows.observed),
        "weakest_link": -rows.by_track.max(-confidence),
    }
    low, high = count_interval(rows, confidence) if with_interval else (None, None)
    out.sequence = {
        "frames": len(frames),
        "duration": rows.times[-1:].sum(),
        "count": len(rows.ids),
        "count_low": low,
        "count_high": high,
        "doubtful_links": None if given is None else np.count_nonzero(confidence < DOUBTFUL),
        "rejected_rows": len(rows.table) - len(rows),
    }
    return out


def identities(rows: Trajectories, compartments: Compartments | None) -> Callable[[], Values]:
    """Return what makes the first columns of the observations, which can wait for free memory."""
    table, source, ids, labels = rows.table.rows, rows.source, rows.ids, rows.by_track.labels
    time, (cx, cy) = rows.time, rows.centres.T.astype(np.float32)
    return lambda: {
        "frame": table["frame"][source],
        "time": time,
        "track": ids[labels],
        "status": table["status"][source].fill_null("observed"),
        **(
            {compartments.key: compartments.names[compartments.of_track[labels]]}
            if compartments
            else {}
        ),
        "cx": cx,
        "cy": cy,
    }


def timeline(rows: Trajectories, plants: Compartments | None = None) -> tuple[Values, GroupBy]:
    """Start the table of frames, once for each plant if there are any; and group rows by it."""
    frames, copies = len(rows.times), len(plants.names) if plants else 1
    cell = rows.index + frames * plants.of_track[rows.by_track.labels] if plants else rows.index
    cells = GroupBy(cell, frames * copies)
    draft: Values = {"frame": np.tile(rows.table.clock.frames, copies)}
    draft["time"] = np.tile(rows.times, copies)
    if (dates := rows.dates(draft["time"])) is not None:
        draft["date"] = dates
    if plants:
        draft["plant"] = plants.names[np.repeat(np.arange(copies), frames)]
    draft["visible_count"] = cells.sum(rows.observed)
    draft["cumulative_count"] = cells.sum(rows.starts).reshape(copies, frames).cumsum(1).ravel()
    return draft, cells


def track_quantile(rows: Trajectories, values: Floats, level: float = 0.5) -> Floats:
    """Return a quantile of each track's values, from boxes that the frame does not cut if any."""
    whole = rows.observed & ~rows.truncated
    always_cut = rows.by_track.sum(whole) == 0
    return rows.by_track.quantile(
        nan_unless(values, whole | (rows.observed & always_cut[rows.by_track.labels])), level
    )


def _classes(rows: Trajectories, out: TableBuilder) -> Values:
    """Vote on each track's class. A large, sure sighting shows it better than a glimpse."""
    if (labels := rows.column("class")) is None:
        return {"class": [None] * len(rows.ids), "class_share": np.full(len(rows.ids), np.nan)}
    scores = np.nan_to_num(rows.table.scores[rows.source], nan=1.0).clip(1e-3)
    area = np.maximum(rows.boxes[:, 2] * rows.boxes[:, 3], 1)
    voted, share = vote(rows, labels, scores * area * (rows.observed + 1e-9))
    counts = voted.drop_nulls().value_counts(name="count").sort("label")
    shares = counts["count"].to_numpy() / len(voted)
    out.others["classes"] = {"class": counts["label"], "count": counts["count"], "share": shares}
    return {"class": voted, "class_share": share}
