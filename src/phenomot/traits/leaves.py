"""Each leaf's emergence, size and growth, and each plant's leaf count and area."""

import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.matching.boxes import intersection
from phenomot.matching.jit import kernel
from phenomot.traits import shapes
from phenomot.traits.drafts import Drafts
from phenomot.traits.general import Homes
from phenomot.traits.growth import fit_curves
from phenomot.traits.naming import Draft
from phenomot.traits.reducing import Groups, changes, latest, only
from phenomot.traits.sightings import Sightings

# A leaf is covered if younger ones lie along this share of its outline, or over this share of its
# box, or if it has shrunk to this share of what it was.
_OUTLINE_SHARED, _BOX_SHARED, _SHRUNK = 0.08, 0.35, 0.8


def add_leaves(rows: Sightings, drafts: Drafts, plants: Homes, cells: Groups) -> None:
    """Add the traits of leaves and plants. `cells` groups the rows by plant and frame."""
    leaves, labels = rows.by_track, rows.by_track.labels
    area = drafts.observations.get("area")
    size = np.ones(len(rows)) if area is None else area
    order = np.lexsort((-size[rows.first], rows.index[rows.first], plants.of_track))
    rank = np.empty(leaves.count, np.int64)
    rank[order] = np.arange(leaves.count) - latest(changes(plants.of_track[order])) + 1
    drafts.observations["rank"] = rank[labels]
    drafts.objects |= {"rank": rank, **_life(rows)}
    drafts.observations["bearing"], drafts.objects["bearing"] = _bearings(rows, plants, size)

    by_plant, emergence = Groups(plants.of_track, len(plants.names)), drafts.objects["emergence"]
    interval = by_plant.slope(rank.astype(np.float64), emergence)
    drafts.others["plants"] = {
        "plant": plants.names,
        "leaf_count": by_plant.sum(rank > 0),
        "emerged_leaves": by_plant.sum(emergence >= 0),
        "leaf_interval": only(interval, interval > 0),
        "leaf_rate": only(1 / interval, interval > 0),
    }
    present, total = _totals(rows, cells, size)
    drafts.timeline["leaf_count"] = present
    if area is not None:
        sown = np.repeat(by_plant.sum(rank > 0) > 0, len(rows.times))  # an empty pot has no size
        drafts.timeline["total_area"] = only(total, sown)
        drafts.others["plants"] |= _plant_growth(rows, total, cells, len(plants.names))
        _add_growth(rows, drafts, area, _covered(rows, area, rank[labels]))


def _life(rows: Sightings) -> Draft:
    first, last = rows.index[rows.first], rows.index[rows.last]
    emerged = first > 0
    emergence = only(rows.times[first], emerged)
    frames = rows.table.clock.frames[first].tolist()
    life: Draft = {
        "emergence_frame": [f if new else None for f, new in zip(frames, emerged, strict=True)],
        "emergence": emergence,
    }
    if (dates := rows.dates(emergence)) is not None:
        life |= {"emergence_date": dates, "last_seen_date": rows.dates(rows.times[last])}
    return life | {
        "lifespan": rows.times[last] - emergence,
        "still_present": last == len(rows.times) - 1,
    }


def _bearings(rows: Sightings, plants: Homes, size: Floats) -> tuple[Floats, Floats]:
    """Return the direction of each row and each leaf from its plant's centre, in degrees."""
    plant = Groups(plants.of_track[rows.by_track.labels], len(plants.names))
    weights = np.nan_to_num(1 / size, posinf=0)  # new leaves are small, and lie at the centre
    dx, dy = (axis - plant.mean(axis, weights)[plant.labels] for axis in rows.centres.T)
    mean_dx, mean_dy = rows.by_track.mean(dx), rows.by_track.mean(dy)
    return np.degrees(np.arctan2(dx, -dy)) % 360, np.degrees(np.arctan2(mean_dx, -mean_dy)) % 360


def _totals(rows: Sightings, cells: Groups, area: Floats) -> tuple[Floats, Floats]:
    """Return the leaves present, and their summed area, for each plant and frame."""
    present, total = np.zeros(cells.count), np.zeros(cells.count)
    for first, last in zip(rows.first, rows.last, strict=True):
        alive = slice(cells.labels[first], cells.labels[last] + 1)
        present[alive] += 1
        if len(known := first + np.flatnonzero(area[first : last + 1] > 0)):
            times = rows.times[rows.index[first] : rows.index[last] + 1]
            total[alive] += np.interp(times, rows.time[known], area[known])
        else:  # a leaf that never has a mask, among others that do
            total[alive] = np.nan
    return present, total


def _plant_growth(rows: Sightings, total: Floats, cells: Groups, count: int) -> Draft:
    plants = Groups(np.repeat(np.arange(count), len(rows.times)), count)
    time = np.tile(rows.times, count)
    total = only(total, (cells.sum(rows.seen) > 0) & (total > 0))
    at_end = time == plants.max(only(time, total > 0))[plants.labels]
    return {
        "total_area": plants.max(only(total, at_end)),
        "growth_rate": plants.slope(time, total),
        "relative_growth_rate": plants.slope(time, np.log(total)),
    }


def _covered(rows: Sightings, area: Floats, rank: Ints) -> Bools:
    """Return which sightings do not show the whole leaf. Younger leaves lie over older ones."""
    if rows.units.masks and len(rows):
        overlaid = shapes.contact(rows, rank) > _OUTLINE_SHARED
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
    return (overlaid | rows.cut) & rows.seen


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


def _add_growth(rows: Sightings, drafts: Drafts, area: Floats, covered: Bools) -> None:
    leaves, in_fit = rows.by_track, (area > 0) & ~covered
    whole, used = only(area, in_fit), np.flatnonzero(in_fit)
    rate = np.full(len(rows), np.nan)
    same_leaf = ~changes(leaves.labels[used])[1:]
    rate[used[1:]] = only(np.diff(area[used]) / np.diff(rows.time[used]), same_leaf)
    curves, parameters = fit_curves(leaves, rows.time, whole, rows.boxes[:, 2:].prod(axis=1))
    drafts.observations |= {"covered": covered, "in_fit": in_fit, "growth_rate": rate, **curves}
    drafts.objects |= {
        "max_area": leaves.max(area),
        "max_length": leaves.max(drafts.observations["length"]),
        "growth_rate": leaves.slope(rows.time, whole),
        "relative_growth_rate": leaves.slope(rows.time, np.log(whole)),
        **parameters,
    }
