"""Each leaf's emergence, size and growth, and each plant's leaf count and area."""

import numpy as np
import polars as pl

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.matching.boxes import intersection
from phenomot.matching.jit import kernel
from phenomot.traits import morphometry
from phenomot.traits.builder import TableBuilder
from phenomot.traits.general import Compartments
from phenomot.traits.groupby import GroupBy, last_true, nan_unless, run_starts
from phenomot.traits.growth import fit_curves, plant_growth, totals
from phenomot.traits.schema import Values
from phenomot.traits.trajectories import Trajectories

# A leaf is covered if younger ones lie along this share of its outline, or over this share of its
# box, or if it has shrunk to this share of what it was.
_OUTLINE_SHARED, _BOX_SHARED, _SHRUNK = 0.08, 0.35, 0.8


def add_leaves(
    rows: Trajectories,
    out: TableBuilder,
    plants: Compartments,
    area: Floats | None,
    canopy: pl.DataFrame | None = None,
) -> None:
    """Add the traits of leaves and plants. Points have no (N,) area.

    A plant's area is the sum of its leaves', unless a `canopy` from `canopy_of` gives it.
    """
    leaves, labels, cells = rows.by_track, rows.by_track.labels, out.by_frame
    size = np.ones(len(rows)) if area is None else area
    order = np.lexsort((-size[rows.first], rows.index[rows.first], plants.of_track))
    rank = np.empty(leaves.count, np.int64)
    rank[order] = np.arange(leaves.count) - last_true(run_starts(plants.of_track[order])) + 1
    out.observations["rank"] = rank[labels]
    out.objects |= {"rank": rank, **_life(rows)}
    out.observations["bearing"], out.objects["bearing"] = _bearings(rows, plants, size)

    by_plant, emergence = GroupBy(plants.of_track, len(plants.names)), out.objects["emergence"]
    interval = by_plant.slope(rank.astype(np.float64), emergence)
    out.others["plants"] = {
        "plant": plants.names,
        "leaf_count": by_plant.sum(rank > 0),
        "emerged_leaves": by_plant.sum(emergence >= 0),
        "leaf_interval": nan_unless(interval, interval > 0),
        "leaf_rate": nan_unless(1 / interval, interval > 0),
    }
    present, total = totals(rows, cells, size)
    out.timeline["leaf_count"] = present
    if area is not None:
        sown = np.repeat(by_plant.sum(rank > 0) > 0, len(rows.times))  # an empty pot has no size
        total, seen = nan_unless(total, sown), cells.sum(rows.observed) > 0
        if canopy is not None:
            out.of_pixels = "timeline", "plants"
            if not rows.units.masks:  # a sum of boxes cannot stand in for a missing area
                total = np.full_like(total, np.nan)
            total, seen = _from_canopy(rows, plants, canopy, total, seen)
        out.timeline["total_area"] = total
        out.others["plants"] |= plant_growth(rows, nan_unless(total, seen), len(plants.names))
        _add_growth(rows, out, area, _covered(rows, area, rank[labels]))


def _from_canopy(
    rows: Trajectories, plants: Compartments, canopy: pl.DataFrame, total: Floats, seen: Bools
) -> tuple[Floats, Bools]:
    """Return the area of each plant and frame, and whether it was seen, where a canopy knows."""
    plant = canopy["plant"].cast(pl.Enum(plants.names)).to_physical().to_numpy().astype(np.int64)
    cell = plant * len(rows.times) + rows.table.clock.index(canopy["frame"].to_numpy())
    own = np.bincount(cell, canopy["area"].to_numpy(), len(total))
    return np.where(own > 0, own, total), seen | (own > 0)


def _life(rows: Trajectories) -> Values:
    first, last = rows.index[rows.first], rows.index[rows.last]
    emerged = first > 0
    emergence = nan_unless(rows.times[first], emerged)
    frames = rows.table.clock.frames[first].tolist()
    life: Values = {
        "emergence_frame": [f if new else None for f, new in zip(frames, emerged, strict=True)],
        "emergence": emergence,
    }
    if (dates := rows.dates(emergence)) is not None:
        life |= {"emergence_date": dates, "last_seen_date": rows.dates(rows.times[last])}
    return life | {
        "lifespan": rows.times[last] - emergence,
        "still_present": last == len(rows.times) - 1,
    }


def _bearings(rows: Trajectories, plants: Compartments, size: Floats) -> tuple[Floats, Floats]:
    """Return the direction of each row and each leaf from its plant's centre, in degrees."""
    plant = GroupBy(plants.of_track[rows.by_track.labels], len(plants.names))
    weights = np.nan_to_num(1 / size, posinf=0)  # new leaves are small, and lie at the centre
    dx, dy = (axis - plant.mean(axis, weights)[plant.labels] for axis in rows.centres.T)
    mean_dx, mean_dy = rows.by_track.mean(dx), rows.by_track.mean(dy)
    return np.degrees(np.arctan2(dx, -dy)) % 360, np.degrees(np.arctan2(mean_dx, -mean_dy)) % 360


def _covered(rows: Trajectories, area: Floats, rank: Ints) -> Bools:
    """Return which sightings do not show the whole leaf. Younger leaves lie over older ones."""
    if rows.units.masks and len(rows):
        overlaid = morphometry.contact(rows, rank) > _OUTLINE_SHARED
    else:
        order = np.lexsort((rank, rows.index))
        overlaid = np.empty(len(rows), np.bool_)
        overlaid[order] = _under_later(rows.boxes[order], rows.index[order]) > _BOX_SHARED
    # A size counts as reached once two sightings in a row had it: one may be two leaves merged.
    known = np.flatnonzero(area > 0)
    labels = rows.by_track.labels[known]
    level = np.log(area[known]) + 100 * labels  # apart, so that one running maximum serves all
    reached = np.maximum.accumulate(np.minimum(level, np.append(-np.inf, level[:-1])))
    overlaid[known] |= level < reached + np.log(_SHRUNK)
    return (overlaid | rows.truncated) & rows.observed


@kernel
def _under_later(boxes: Floats, frames: Ints) -> Floats:
    """Return the largest share of each box that a later box of its frame lies over."""
    shares = np.zeros(len(boxes))
    for i in range(len(boxes)):
        for j in range(i + 1, len(boxes)):
            if frames[j] != frames[i]:
                break
            share = intersection(boxes, i, boxes, j) / (boxes[i, 2] * boxes[i, 3])
            shares[i] = max(shares[i], share)
    return shares


def _add_growth(rows: Trajectories, out: TableBuilder, area: Floats, covered: Bools) -> None:
    leaves, in_fit = rows.by_track, (area > 0) & ~covered
    whole, used = nan_unless(area, in_fit), np.flatnonzero(in_fit)
    rate = np.full(len(rows), np.nan)
    same_leaf = ~run_starts(leaves.labels[used])[1:]
    rate[used[1:]] = nan_unless(np.diff(area[used]) / np.diff(rows.time[used]), same_leaf)
    curves, parameters = fit_curves(leaves, rows.time, whole, rows.boxes[:, 2:].prod(axis=1))
    out.observations |= {"covered": covered, "in_fit": in_fit, "growth_rate": rate, **curves}
    out.objects |= {
        "max_area": leaves.max(area),
        "max_length": leaves.max(out.observations["length"].astype(np.float64)),
        "growth_rate": leaves.slope(rows.time, whole),
        "relative_growth_rate": leaves.slope(rows.time, np.log(whole)),
        **parameters,
    }
