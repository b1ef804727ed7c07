"""Rosettes that grow in pots on a tray, seen from above."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from phenomot.data import Detections, Facts
from phenomot.data.arrays import Bytes, Floats
from phenomot.simulate import shapes
from phenomot.simulate.cutouts import Cutout, mottle, paint, sightings, tinted, to_bytes
from phenomot.simulate.detector import Detector
from phenomot.simulate.scene import (
    PAINT,
    WORLD,
    Scene,
    chance,
    require_positive,
    steady_clock,
)

_DAY = 86_400.0
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
_CELL_MM = 160.0  # the side of the square that each pot stands in
_BUD_SHARE = 0.03  # of its final area, at which a leaf comes into sight
_YOUNG, _MATURE, _YELLOW = np.array([[118, 178, 66], [58, 128, 52], [204, 180, 62]], np.float64)


@dataclass(frozen=True, eq=False)
class _Growth:
    """Where each leaf is at any time. `leaves` has the columns of `Rosette.known`."""

    leaves: pl.DataFrame
    pots: Floats
    turns: Floats
    days: Floats
    mm_per_pixel: float

    def cutouts(self, index: int, coloured: bool = False) -> list[tuple[int, Cutout]]:
        """Return each leaf with its track, oldest first; when coloured, after their stalks."""
        day, stalks, blades = self.days[index], [], []
        for leaf in self.leaves.iter_rows(named=True):
            if not leaf["emergence_day"] <= day < leaf["death_day"]:
                continue
            grown = 1 / (1 + np.exp(-leaf["rate_per_day"] * (day - leaf["midpoint_day"])))
            area = grown * leaf["final_area_mm2"] / self.mm_per_pixel**2
            length = np.sqrt(area / shapes.LEAF_FILL * leaf["aspect"])
            sway = 0.03 * np.sin(1.3 * day + 7 * leaf["track"])
            angle = np.radians(leaf["bearing_deg"] - 90) + self.turns[index, leaf["plant"] - 1]
            centre, way = self.pots[leaf["plant"] - 1, :2], _unit(angle + sway)
            stalk = 2 + length * (0.2 + leaf["stalk"] * grown)
            colour = _colour(grown, leaf["death_day"] - day) if coloured else None
            x, y = centre + way * (stalk + length / 2)
            blade = shapes.leaf(x, y, angle + sway, length, length / leaf["aspect"], colour)
            blades.append((leaf["track"], blade))
            if colour is not None:
                x, y = centre + way * stalk / 2
                thick = 1.5 + length / 22
                stalks.append((-1, shapes.leaf(x, y, angle + sway, 1.5 * stalk, thick, colour)))
        return stalks + blades


@dataclass(frozen=True, eq=False, repr=False)
class Rosette(Scene):
    """Rosettes in pots.

    `known` gives each leaf's plant, rank, `emergence_frame` (null if it is there from the start),
    `last_frame`, `bearing_deg`, and the curve of its whole blade:
    `area = final_area_mm2 / (1 + exp(-rate_per_day * (day - midpoint_day)))`.
    """

    subject: ClassVar[str] = "leaves"

    _growth: _Growth

    @property
    def pots(self) -> Floats:
        """(P, 3) centre x, centre y and radius of each pot, in pixels."""
        return self._growth.pots

    @property
    def turns(self) -> Floats:
        """(T, P) how far each pot is turned clockwise from its first frame, in radians."""
        return self._growth.turns

    def draw(self, index: int) -> Bytes:
        canvas = self._tray.copy()
        for pot, soil, turn in zip(self.pots, self._soils, self.turns[index], strict=True):
            paint(canvas, _pot(pot, soil, turn), shadow=int(pot[2] / 25) + 1)
        for track, cutout in self._growth.cutouts(index, coloured=True):
            paint(canvas, cutout, shadow=0 if track < 0 else 1 + len(cutout.inside) // 30)
        return canvas

    @cached_property
    def _tray(self) -> Bytes:
        light = 1 + 0.03 * mottle(chance(self.seed, PAINT), self.size, 2, 7, 60)
        pitch = max(int(self.pots[0, 2] / 7), 4)
        light[::pitch] *= 0.88
        light[:, ::pitch] *= 0.88
        return to_bytes(tinted((186, 191, 196), light))

    @cached_property
    def _soils(self) -> list[Floats]:
        size = (2 * int(self.pots[0, 2]) + 4,) * 2
        soils = []
        for plant in range(len(self.pots)):
            rng = chance(self.seed, PAINT, plant + 1)
            soil = tinted((72, 53, 40), 1 + 0.24 * mottle(rng, size, 1.5, 3, 7, 25))
            perlite = np.clip(3 * (mottle(rng, size, 3.5) - 2.3), 0, 0.8)[..., None]
            soils.append(soil + perlite * (205 - soil))
        return soils


def rosette(
    *,
    frames: int = 31,
    interval: float = _DAY,
    plants: int = 1,
    leaves: int = 10,
    pot_size: int = 320,
    turned: float = 0.0,
    vigour: float = 1.0,
    masks: bool = True,
    detector: Detector | None = None,
    seed: int = 0,
    name: str = "rosette",
) -> Rosette:
    """Simulate rosettes whose leaves emerge by the golden angle, grow, yellow and die.

    Args:
        frames: How many photos are taken.
        interval: Seconds between photos.
        plants: Pots on the tray.
        leaves: The most leaves that a plant makes. Two are there from the start, and a new one
            comes about every three days.
        pot_size: The side of each pot's square of the frame, in pixels. It spans 160 mm.
        turned: The chance that a pot was turned between two photos.
        vigour: Scales growth rates and final areas, as a genotype or treatment would.
        masks: Whether rows have masks as well as boxes.
    """
    require_positive(frames=frames, plants=plants, leaves=leaves, pot_size=pot_size, vigour=vigour)
    rng = chance(seed, WORLD)
    clock = replace(steady_clock(frames, interval), start=datetime(2025, 3, 1, 12))
    columns = int(np.ceil(np.sqrt(plants)))
    size = columns * pot_size, -(-plants // columns) * pot_size
    row, column = np.divmod(np.arange(plants), columns)
    pots = np.column_stack([column + 0.5, row + 0.5, np.full(plants, 0.47)]) * pot_size
    table = pl.concat(_leaves(rng, plant + 1, leaves, vigour) for plant in range(plants))
    table = table.select(pl.int_range(1, pl.len() + 1).alias("track"), pl.all())
    jumps = rng.uniform(-np.pi, np.pi, (frames, plants)) * (rng.random((frames, plants)) < turned)
    turns = np.cumsum(jumps, axis=0) - jumps[0]
    growth = _Growth(table, pots, turns, np.arange(frames) * interval / _DAY, _CELL_MM / pot_size)

    rows = sightings(map(growth.cutouts, range(frames)), size, masks)
    facts = Facts(name, size, mm_per_pixel=growth.mm_per_pixel)
    objects = Detections.from_rows(rows.with_columns(pl.lit("leaf").alias("class")), clock, facts)
    first = pl.col("frame").min()
    seen = rows.group_by("track").agg(
        emergence_frame=pl.when(first > 1).then(first), last_frame=pl.col("frame").max()
    )
    known = table.join(seen, "track").sort("track").drop("aspect", "stalk")
    return Rosette(objects, known, detector or Detector(), seed, growth)


def _leaves(rng: np.random.Generator, plant: int, count: int, vigour: float) -> pl.DataFrame:
    """Draw the fate of each leaf of one plant."""
    rank = np.arange(count)
    emergence = (rank - 1.5 + rng.uniform(-0.2, 0.2, count)) * rng.uniform(2.7, 3.3)
    rate = 0.48 * np.sqrt(vigour) * rng.lognormal(0, 0.1, count)
    final = 600 * vigour * rng.lognormal(0, 0.08) * rng.lognormal(0, 0.08, count)
    bearing = rng.uniform(0, 2 * np.pi) + rank * _GOLDEN_ANGLE + rng.normal(0, 0.06, count)
    return pl.DataFrame(
        {
            "plant": np.full(count, plant),
            "rank": rank + 1,
            "bearing_deg": np.degrees(bearing) % 360,
            "final_area_mm2": final * (1 - 0.55 * np.exp(-rank / 2)),
            "rate_per_day": rate,
            "midpoint_day": emergence + np.log(1 / _BUD_SHARE - 1) / rate,
            "emergence_day": emergence,
            "death_day": emergence + rng.uniform(29, 34, count),
            "aspect": rng.uniform(1.4, 1.7, count),
            "stalk": rng.uniform(0.4, 0.6, count),
        }
    )


def _unit(angle: float) -> Floats:
    return np.array([np.cos(angle), np.sin(angle)])


def _colour(grown: float, days_left: float) -> Floats:
    green = _YOUNG + grown * (_MATURE - _YOUNG)
    colour: Floats = green + np.clip(1 - days_left / 9, 0, 1) * (_YELLOW - green)
    return colour


def _pot(circle: Floats, soil: Floats, turn: float) -> Cutout:
    import cv2

    x, y, radius = circle.tolist()
    half = len(soil) // 2
    turning = cv2.getRotationMatrix2D((half - 0.5, half - 0.5), -np.degrees(turn), 1)
    pixels = np.asarray(cv2.warpAffine(soil, turning, (2 * half, 2 * half)), np.float64)
    dy, dx = (np.mgrid[-half:half, -half:half] + 0.5) / radius
    out = np.hypot(dx, dy)
    pixels *= (1 - 0.5 * np.clip((out - 0.8) / 0.12, 0, 1) ** 2)[..., None]
    rim = tinted((176, 98, 66), 1.05 - 110 * (out - 0.96) ** 2 - 0.1 * (dx + dy))
    wall = np.clip((out - 0.92) * radius, 0, 1)[..., None]
    return Cutout((round(x) - half, round(y) - half), out < 1, pixels + wall * (rim - pixels))
