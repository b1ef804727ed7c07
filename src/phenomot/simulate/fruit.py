"""A row of peppers, passed by a camera that looks straight at it."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from phenomot.data import Detections, Facts
from phenomot.data.arrays import Bytes, Floats, Floats32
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

_COLOURS = {"green": (112, 168, 44), "yellow": (244, 190, 36), "red": (208, 36, 28)}
_RIPENESS_SHARES = (0.4, 0.25, 0.35)
_SPACING = 0.11  # metres of row per fruit
_NEXT_ROW = 1.2  # metres from one row to the next
_FOCAL_PER_HEIGHT = 1.25  # the focal length, in frame heights


@dataclass(frozen=True, eq=False)
class _Sprite:
    """A fruit or leaf as the camera sees it from the origin, `depth` metres away."""

    track: int
    depth: float
    cutout: Cutout


@dataclass(frozen=True, eq=False)
class _Sight:
    """A pinhole camera that moves without turning. `odometry` is (T, 3), in metres."""

    size: tuple[int, int]
    odometry: Floats

    @property
    def focal(self) -> float:
        return _FOCAL_PER_HEIGHT * self.size[1]

    def in_sight(self, sprites: list[_Sprite], index: int) -> list[_Sprite]:
        """Return the sprites that reach into a frame, in its pixels and from far to near."""
        dx, dy = (-self.focal * self.odometry[index, :2]).tolist()
        return [
            _Sprite(s.track, s.depth, s.cutout.moved(dx / s.depth, dy / s.depth))
            for s in sorted(sprites, key=lambda s: -s.depth)
            if -s.cutout.inside.shape[1] < s.cutout.corner[0] + dx / s.depth < self.size[0]
        ]

    def place(self, position: float, level: float, depth: float) -> tuple[float, float]:
        """Return the pixel of a point `position` metres along the row, `level` down the frame."""
        return self.size[0] / 2 + self.focal * position / depth, level * self.size[1]

    def foliage(self, rng: np.random.Generator, per_metre: float, depth: float) -> list[_Sprite]:
        """Scatter leaves along all that the camera passes, a little behind `depth`."""
        margin = self.size[0] / self.focal * depth
        start, end = self.odometry[:, 0].min() - margin, self.odometry[:, 0].max() + margin
        sprites = []
        for _ in range(rng.poisson(per_metre * (end - start))):
            away = depth * rng.uniform(1, 1.15)
            x, y = self.place(rng.uniform(start, end), rng.uniform(-0.05, 1.05), away)
            length = self.focal * rng.uniform(0.11, 0.19) / max(away, 0.8)
            colour = np.array([rng.uniform(34, 62), 112, 48]) * rng.uniform(0.7, 1.1) / away**0.4
            cutout = shapes.leaf(x, y, rng.normal(np.pi / 2, 0.8), length, length / 1.9, colour)
            sprites.append(_Sprite(-1, away, cutout))
        return sprites


@dataclass(frozen=True, eq=False, repr=False)
class FruitRow(Scene):
    """A row of peppers.

    `known` gives each fruit's `class`, `position_m` along the row, `depth_m`, `width_mm`,
    `height_mm`, and whether it is ever `seen`. Fruit of the next row is detected, but is neither
    in `known` nor in `truth`.
    """

    subject: ClassVar[str] = "fruit"

    _view: _Sight
    _sprites: list[_Sprite]
    _canopy_depth: float

    @property
    def odometry(self) -> Floats:
        """(T, 3) the camera's position in metres: x along the row, y down, z towards the row."""
        return self._view.odometry

    @property
    def camera(self) -> Floats:
        """(3, 3) the camera matrix, in pixels."""
        focal, (width, height) = self._view.focal, self.size
        return np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])

    def draw(self, index: int) -> Bytes:
        shift = -self._view.focal * self.odometry[index, :2] / self._wall_depth
        canvas = np.roll(self._wall, np.rint(shift).astype(int), axis=(1, 0))
        for sprite in self._view.in_sight(self._canopy + self._sprites, index):
            paint(canvas, sprite.cutout, shadow=4 if sprite.depth < self._canopy_depth else 0)
        return canvas

    def depth(self, index: int) -> Floats32:
        """Return the (H, W) distance of each pixel along the line of sight, in metres."""
        image = np.full(self.size[::-1], self._wall_depth, np.float32)
        for sprite in self._view.in_sight(self._canopy + self._sprites, index):
            there, here = sprite.cutout.windows(self.size)
            image[there][sprite.cutout.inside[here]] = sprite.depth
        return image

    @property
    def _wall_depth(self) -> float:
        return self._canopy_depth + 2 * _NEXT_ROW

    @cached_property
    def _canopy(self) -> list[_Sprite]:
        """The leaves behind the near fruit, which only pictures need."""
        return self._view.foliage(chance(self.seed, PAINT), 55, self._canopy_depth)

    @cached_property
    def _wall(self) -> Bytes:
        """Far, blurred foliage. It is mirrored, so that it can roll past without a seam."""
        half = mottle(chance(self.seed, PAINT, 1), (self.size[0] // 2 + 1, self.size[1]), 9, 22, 60)
        light = np.hstack([half, half[:, ::-1]])[:, : self.size[0]]
        return to_bytes(tinted((30, 56, 32), np.exp(0.4 * light)))


def fruit_row(
    *,
    fruit: int = 30,
    fps: float = 10.0,
    speed: float = 0.25,
    unevenness: float = 0.3,
    reverse: bool = False,
    next_row: int = 0,
    depths: tuple[float, float] = (0.6, 1.0),
    cover: float = 3.0,
    size: tuple[int, int] = (960, 540),
    with_depth: bool = False,
    masks: bool = False,
    detector: Detector | None = None,
    seed: int = 0,
    name: str = "fruit-row",
) -> FruitRow:
    """Simulate a robot that drives along a row of peppers, from its first fruit to its last.

    Args:
        fruit: How many hang in the row.
        fps: Frames per second.
        speed: The robot's usual speed, in metres per second.
        unevenness: The spread of the logarithm of that speed. The camera also bobs with it.
        reverse: Whether the robot backs up over a third of the row on its way.
        next_row: How many fruit hang in the row behind.
        depths: The nearest and farthest fruit of the row, in metres.
        cover: Leaves per metre that hang in front of the fruit.
        size: (width, height) of the frames. A smaller width is a narrower view.
        with_depth: Whether rows have the column `depth`, in metres.
        masks: Whether rows have masks as well as boxes.
    """
    require_positive(fruit=fruit, fps=fps, speed=speed, depths=min(depths), size=min(size))
    rng = chance(seed, WORLD)
    length = fruit * _SPACING
    view = _Sight(size, _drive(rng, length, speed, fps, unevenness, reverse))
    near = _hang(rng, fruit, length, depths)
    far = _hang(rng, next_row, length, (depths[0] + _NEXT_ROW, depths[1] + _NEXT_ROW))
    every = pl.concat([near, far]).select(pl.int_range(1, pl.len() + 1).alias("track"), pl.all())
    sprites = view.foliage(rng, cover, 0.8 * depths[0])
    for one in every.iter_rows(named=True):
        x, y = view.place(one["position_m"], one["level"], one["depth_m"])
        scale = view.focal / one["depth_m"] / 1000
        colour = np.multiply(_COLOURS[one["class"]], rng.uniform(0.88, 1.05))
        extent = one["height_mm"] * scale, one["width_mm"] * scale
        cutout = shapes.pepper(x, y, rng.normal(0, 0.1), *extent, colour)
        sprites.append(_Sprite(one["track"], one["depth_m"], cutout))
    canopy_depth = 1.05 * depths[1]
    # Only the next row can be hidden by the canopy, which is slow to make.
    canopy = view.foliage(chance(seed, PAINT), 55, canopy_depth) if next_row else []

    clock = steady_clock(len(view.odometry), 1 / fps)
    sights = (view.in_sight(canopy + sprites, index) for index in range(len(clock)))
    rows = sightings(([(s.track, s.cutout) for s in sight] for sight in sights), size, masks)
    labels = every.select("track", "class", depth="depth_m")
    rows = rows.join(labels if with_depth else labels.drop("depth"), "track", maintain_order="left")
    rows = rows.with_columns(pl.when(pl.col("track") <= fruit).then("track"))
    seen = pl.col("track").is_in(rows["track"].drop_nulls().implode())
    known = every.head(fruit).drop("level").with_columns(seen=seen)
    objects = Detections.from_rows(rows, clock, Facts(name, size))
    return FruitRow(objects, known, detector or Detector(), seed, view, sprites, canopy_depth)


def _hang(
    rng: np.random.Generator, count: int, length: float, depths: tuple[float, float]
) -> pl.DataFrame:
    width = rng.normal(68, 6, count)
    return pl.DataFrame(
        {
            "class": rng.choice(list(_COLOURS), count, p=_RIPENESS_SHARES),
            "position_m": np.sort(rng.uniform(0, length, count)),
            "level": rng.uniform(0.12, 0.88, count),
            "depth_m": rng.uniform(*depths, count),
            "width_mm": width,
            "height_mm": width * rng.uniform(1.1, 1.3, count),
        }
    )


def _drive(
    rng: np.random.Generator,
    length: float,
    speed: float,
    fps: float,
    unevenness: float,
    reverse: bool,
) -> Floats:
    """Return the (T, 3) positions of a camera that covers `length` metres."""
    # Speed wanders as a sum of slow waves, so that it is the same drive at any frame rate.
    periods, phases = rng.uniform(1.5, 8, 6), rng.uniform(0, 2 * np.pi, 6)
    route = length * (5 / 3 if reverse else 1)
    seconds = np.arange(int(route / speed * fps * np.exp(2.5 * unevenness)) + 2) / fps
    waves = np.sin(2 * np.pi * seconds[:, None] / periods + phases)
    steps = speed / fps * np.exp(unevenness * waves.sum(1) / np.sqrt(3))
    driven = np.cumsum(steps) - steps[0]
    driven = driven[: np.searchsorted(driven, route) + 1]
    if reverse:
        driven -= 2 * np.clip(driven - 2 / 3 * length, 0, length / 3)
    bob = 0.01 * unevenness * np.sin(5 * seconds[: len(driven)])
    return np.column_stack([driven, bob, np.zeros(len(driven))])
