"""Each plant's own area in a run that follows leaves, so that no lost leaf makes a plant shrink."""

import numpy as np
import polars as pl

from phenomot.data import Detections, masks
from phenomot.data.arrays import Ints
from phenomot.data.order import natural_sorted
from phenomot.media import Frames
from phenomot.vision.cache import Cache
from phenomot.vision.detectors.cropped import Crop, Cropped
from phenomot.vision.plants.series import plant_detector
from phenomot.vision.scan import Scan

_COLUMNS = {
    "frame": pl.Int64,
    "plant": pl.Int64,
    "x": pl.Float64,
    "y": pl.Float64,
    "area": pl.Float64,
}
_COVERED = 0.75  # of the leaves' area, which the plants must at least have
_UNANIMOUS = 0.75


def plant_areas(
    frames: Frames, leaves: Detections, cache: Cache, crop: Crop | None, threads: int
) -> pl.DataFrame | None:
    """Return each plant's centre and area in pixels, frame by frame; None if they are in doubt.

    Plants are numbered from 1 in reading order, and an empty pot keeps its number.
    """
    detector = plant_detector(frames.section(crop=crop), cache)
    if detector is None or detector.tray.doubts:
        return None
    scan = Scan(frames, cache, Cropped(detector, crop) if crop else detector, None, False, False)
    pots = natural_sorted([*filter(None, detector.tray.names), *detector.tray.empty])
    rows = []
    for frame, keys in zip(frames.clock.frames.tolist(), scan.run(threads, None)[0], strict=True):
        found = scan.found(keys)
        centres, areas = found.boxes[:, :2] + found.boxes[:, 2:] / 2, masks.areas(found.masks or [])
        for name, centre, area in zip(found.classes or [], centres, areas, strict=True):
            rows.append((frame, pots.index(name) + 1, *centre.tolist(), float(area)))
    table = pl.DataFrame(rows, _COLUMNS, orient="row")
    outlines = leaves.rows["mask"].drop_nulls().to_list() if leaves.geometry == "masks" else []
    return table if table["area"].sum() > _COVERED * np.sum(masks.areas(outlines)) else None


def under_own_names(canopy: pl.DataFrame, plants: Ints, names: pl.Series) -> pl.DataFrame:
    """Return the areas of those plants that the user has named, under those names.

    Args:
        plants, names: (N,) each leaf's number in `canopy`, and what the user calls its plant.
    """
    votes = pl.DataFrame({"plant": plants, "name": names.cast(pl.String)}).drop_nulls()
    # A plant that holds the leaves of two names has not been told from its neighbour.
    named = (
        votes.group_by("plant", "name")
        .len()
        .filter(pl.col("len") > _UNANIMOUS * pl.col("len").sum().over("plant"))
    )
    renamed = canopy.join(named, "plant", maintain_order="left").with_columns(plant="name")
    return renamed.select(canopy.columns)
