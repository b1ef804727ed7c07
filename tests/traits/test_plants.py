"""The traits of whole plants, on shapes whose measures are known."""

import numpy as np
import polars as pl
import pytest

from phenomot import traits
from phenomot.data import Clock, Detections, Facts, masks


def table(rows, frames):
    """Return tracks of (frame, track, (100, 100) mask), a day apart."""
    numbers, tracks, shapes = zip(*rows, strict=True)
    texts = [masks.encode(shape) for shape in shapes]
    found = Detections.from_xywh(
        numbers,
        masks.boxes(texts),
        masks=texts,
        clock=Clock(np.arange(1, frames + 1)).with_interval(86_400),
        facts=Facts("tray", (100, 100)),
    )
    return found.with_rows(found.rows.with_columns(track=pl.Series(tracks, dtype=pl.Int64)))


def block(left, top, width, height):
    mask = np.zeros((100, 100), bool)
    mask[top : top + height, left : left + width] = True
    return mask


def test_a_cross_has_an_octagon_for_its_hull_in_any_unit():
    cross = block(20, 30, 30, 10) | block(30, 20, 10, 30)
    picture = np.full((100, 100, 3), (50, 100, 50), np.uint8)
    scale = traits.Scale.uniform(0.5)
    plant = traits.measure(table([(1, 7, cross)], 1), "plants", scale=scale, frames=[picture])
    row = plant.tables["plants"].row(0, named=True)
    assert row["plant"] == "7"
    assert (row["total_area_mm2"], row["hull_area_mm2"]) == (500 / 4, 700 / 4)
    assert row["diameter_mm"] == pytest.approx(np.hypot(30, 10) / 2)
    assert (row["compactness"], row["greenness"]) == pytest.approx((5 / 7, 0.5))


def test_a_late_plant_has_its_day_and_its_rate():
    rows = [(frame, 1, block(5, 5, 2**frame, 10)) for frame in (3, 4, 5)]
    pots = traits.measure(table(rows, 5), "plants").tables["plants"]
    assert pots["germination_days"].to_list() == [2]
    assert pots["relative_growth_rate_per_day"][0] == pytest.approx(np.log(2))


def test_no_plants_give_empty_tables():
    none = table([(1, None, block(5, 5, 5, 5))], 2)
    assert traits.measure(none, "plants").objects.is_empty()
