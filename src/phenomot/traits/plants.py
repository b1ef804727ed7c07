"""Whole plants: projected area, convex hull and diameter, germination, and growth."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from phenomot.data import Detections, masks
from phenomot.data.arrays import Floats
from phenomot.data.table import MASK
from phenomot.traits.builder import TableBuilder
from phenomot.traits.general import Compartments
from phenomot.traits.groupby import GroupBy, nan_unless
from phenomot.traits.growth import fit_curves, plant_growth, totals
from phenomot.traits.regions import Regions
from phenomot.traits.scale import Scale, with_square_pixels
from phenomot.traits.schema import Values
from phenomot.traits.trajectories import Trajectories

_CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])  # of a pixel
_AT_END = ("hull_area", "diameter", "compactness", "greenness", "hue", "yellow_share")


def add_plants(
    rows: Trajectories, out: TableBuilder, pots: Compartments, area: Floats | None
) -> None:
    """Add the traits of plants and of their pots. Points have no (N,) area.

    Colour is taken from the observations, if they have it.
    """
    plants, by_pot = rows.by_track, GroupBy(pots.of_track, len(pots.names))
    out.objects |= _germination(rows)
    size = np.ones(len(rows)) if area is None else area
    present, total = totals(rows, out.by_frame, size)
    out.timeline["plant_count"] = present
    table: Values = {"plant": pots.names, "plant_count": by_pot.sum(pots.of_track >= 0)}
    out.others["plants"] = table
    if area is not None:
        out.timeline["total_area"] = nan_unless(total, present > 0)
        table |= plant_growth(
            rows, nan_unless(total, out.by_frame.sum(rows.observed) > 0), len(pots.names)
        )
        if rows.units.masks:
            hull, diameter = _hulls(rows).T
            out.observe(hull_area=hull, diameter=diameter, compactness=area / hull)
        whole = nan_unless(
            area, ~rows.truncated | (plants.sum(~rows.truncated) == 0)[plants.labels]
        )
        curves, parameters = fit_curves(plants, rows.time, whole, rows.boxes[:, 2:].prod(axis=1))
        out.observations |= {"cut_off": rows.truncated, **curves}
        out.objects |= {
            "max_area": plants.max(area),
            "growth_rate": plants.slope(rows.time, whole),
            "relative_growth_rate": plants.slope(rows.time, np.log(whole)),
            **parameters,
        }
    for key in (key for key in _AT_END if key in out.observations):
        values = np.asarray(out.observations[key], np.float64)
        out.objects[key] = values[rows.last]
        out.timeline[key] = out.by_frame.mean(values, np.nan_to_num(size))
    # Of several plants in one pot, the largest stands for it.
    order = np.argsort(np.nan_to_num(plants.max(size)), kind="stable")
    largest = dict(zip(pots.of_track[order].tolist(), order.tolist(), strict=True))
    picks = [largest.get(pot) for pot in range(len(pots.names))]
    shared = (
        "germination",
        "germination_date",
        *_AT_END,
        "logistic_rate",
        "final_area",
        "midpoint",
    )
    table |= {key: _picked(out.objects[key], picks) for key in shared if key in out.objects}


def canopy_of(
    areas: pl.DataFrame, tracks: Detections, regions: Regions | None, scale: Scale | None
) -> pl.DataFrame:
    """Return `measure`'s `plant_areas` in the tables' units, and under the names of drawn pots."""
    areas = areas.filter(pl.col("frame").is_in(tracks.clock.frames.tolist()))
    places = areas.select(pl.col("x", "y").median().over("plant")).to_numpy()
    names, size = areas["plant"].cast(pl.String), areas["area"].to_numpy()
    kept = np.ones(len(areas), np.bool_)
    if regions:
        if drawn := regions.compartments(tracks):
            names = pl.Series([one.name for one in drawn])[regions.nearest(drawn, places)]
        for region in regions.of(tracks, "ignore"):
            kept &= ~region.contains(places)
    if scale := with_square_pixels(tracks, scale):
        size = size * np.abs(np.linalg.det(scale.jacobian(places)))
    return areas.select("frame", plant=names, area=size).filter(kept)


def _picked(values: Floats | pl.Series, picks: Sequence[int | None]) -> pl.Series:
    return pl.Series(values, nan_to_null=True).gather(pl.Series(picks, dtype=pl.Int64))


def _germination(rows: Trajectories) -> Values:
    first = rows.index[rows.first]
    germination = nan_unless(rows.times[first], first > 0)
    life: Values = {"germination": germination}
    if (dates := rows.dates(germination)) is not None:
        life["germination_date"] = dates
    return life | {"still_present": rows.index[rows.last] == len(rows.times) - 1}


def _hulls(rows: Trajectories) -> Floats:
    """Return (N, 2) the area of each mask's convex hull, and its diameter, in the tables' units."""
    # Slow to import, and only plants need them.
    import cv2
    from scipy.spatial.distance import pdist

    measured, texts = np.full((len(rows), 2), np.nan), rows.column(MASK)
    for row, text in enumerate([] if texts is None else texts):
        if text and (mask := masks.decode_crop(text)[0]).any():
            outlines = cv2.findContours(
                mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
            )
            corners = (cv2.convexHull(np.vstack(outlines[0])) + _CORNERS).reshape(-1, 2)
            hull = cv2.convexHull((corners @ rows.jacobian[row].T).astype(np.float32))
            measured[row] = cv2.contourArea(hull), pdist(hull[:, 0]).max()
    return measured
