"""A colony of nearly identical animals that cross, pile up on food and hide under shelters."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl

from phenomot.data import Detections, Facts
from phenomot.data.arrays import Bytes, Floats, Floats32, Ints, Points
from phenomot.matching.jit import kernel
from phenomot.simulate.cutouts import mottle, sighting, sightings_table
from phenomot.simulate.detector import Detector
from phenomot.simulate.scene import PAINT, WORLD, Scene, chance, require_positive, steady_clock

_ROOM = 8.0  # square body lengths of floor for each animal
_SHELTER = 1.2  # body lengths from a shelter's middle to its rim
#: The share of trips that lead to open floor, to the food and to a shelter; and seconds there.
_ERRANDS, _STAYS = (0.7, 0.15, 0.15), (1.0, 5.0, 12.0)
_SKIN = (24, 8)  # cells along and across a body
_SPOTS, _SPOT_LEVELS = 3, 12.0  # on each animal; grey levels at the middle of one
_NOISE = 3.0  # grey levels of the sensor


@dataclass(frozen=True, eq=False)
class _Stage:
    """The floor and the build of the animals, which differ from seed to seed. In pixels."""

    size: tuple[int, int]
    length: float
    width: float
    food: complex
    shelters: Points


@dataclass(frozen=True, eq=False, repr=False)
class Colony(Scene):
    """Animals under uneven, flickering light, which differ only by a few faint spots.

    Attributes:
        poses: (T, N, 5) x and y of the body's middle in pixels, heading in radians, bend, and
            length as a share of the usual.
        marks: The strength of the spots.
    """

    subject: ClassVar[str] = "animals"

    stage: _Stage
    poses: Floats
    marks: float

    def draw(self, index: int) -> Bytes:
        import cv2

        floor, light, skins, noise = self._paint
        rng, canvas = chance(self.seed, PAINT, 1, index), floor.copy()
        _lay(self.stage, self.poses[index], skins, canvas)
        canvas *= light * np.float32(rng.normal(1, 0.015))
        canvas += noise[rng.integers(len(noise) - canvas.size) :][: canvas.size].reshape(
            floor.shape
        )
        return np.asarray(cv2.cvtColor(cv2.convertScaleAbs(canvas), cv2.COLOR_GRAY2RGB), np.uint8)

    @cached_property
    def _paint(self) -> tuple[Floats32, Floats32, Floats, Floats32]:
        """The (H, W) floor and light, each animal's (N, along, across) skin, and sensor noise."""
        rng, stage, count = chance(self.seed, PAINT), self.stage, self.poses.shape[1]
        ground, body = rng.permutation([rng.uniform(160, 190), rng.uniform(70, 100)])
        floor = ground + 4 * mottle(rng, stage.size, 3, 20)
        y, x = np.indices(floor.shape)
        for shelter in stage.shelters:
            floor[np.abs(x + 1j * y - shelter) < _SHELTER * stage.length] = 1.15 * ground
        light = 1 + 0.07 * mottle(rng, stage.size, 5 * stage.length)
        along, across = np.meshgrid(*(np.linspace(-1, 1, n) for n in _SKIN), indexing="ij")
        skin = body - 30 * (along > 0.65) + 5 * np.cos(14 * along) - 12 * across**2
        u, v, sign = rng.uniform(-0.8, 0.8, (3, count, _SPOTS, 1, 1))
        spots = np.sign(sign) * np.exp(-(((along - u) / 0.18) ** 2) - ((across - v) / 0.6) ** 2)
        skins = skin + self.marks * _SPOT_LEVELS * spots.sum(1)
        noise = _NOISE * rng.standard_normal(3 * floor.size, np.float32)
        return floor.astype(np.float32), light.astype(np.float32), skins, noise


def colony(
    *,
    animals: int = 20,
    frames: int = 600,
    fps: float = 10.0,
    marks: float = 1.0,
    detector: Detector | None = None,
    seed: int = 0,
    name: str = "colony",
) -> Colony:
    """Simulate animals that only their marks tell apart. Rows have masks of what is in sight.

    Args:
        animals: How many there are. None comes or goes, but each hides now and then.
        frames: How many frames are taken.
        fps: Frames per second.
        marks: The strength of each animal's three spots. At 1 they are 12 grey levels deep, in
            sensor noise of 3; at 0 the animals are identical. It changes only the pictures.
    """
    require_positive(animals=animals, frames=frames, fps=fps)
    rng = chance(seed, WORLD)
    length = rng.uniform(30, 42)
    unit = 4 * math.ceil(length * math.sqrt(max(animals, 8) * _ROOM / 12) / 4)
    spots = (2 + 1.5j + np.exp(1j * (rng.uniform(0, 7) + 2.1 * np.arange(3)))) * unit
    stage = _Stage((4 * unit, 3 * unit), length, length / rng.uniform(3, 4.5), spots[0], spots[1:])
    poses = _roam(rng, stage, animals, frames, fps)
    rows = [row for frame, pose in enumerate(poses, 1) for row in _in_sight(stage, frame, pose)]
    objects = Detections.from_rows(
        sightings_table(rows).with_columns(pl.lit("animal").alias("class")),
        steady_clock(frames, 1 / fps),
        Facts(name, stage.size),
    )
    known = pl.DataFrame({"track": np.arange(1, animals + 1)})
    return Colony(objects, known, detector or Detector(), seed, stage, poses, marks)


def _roam(rng: np.random.Generator, stage: _Stage, count: int, frames: int, fps: float) -> Floats:
    """Return the poses of animals that each walk to a goal, stay a while, and choose another."""

    def anywhere() -> Points:
        x, y = rng.uniform(stage.length, np.subtract(stage.size, stage.length), (count, 2)).T
        return np.asarray(x + 1j * y)

    at, goal, heading = anywhere(), anywhere(), rng.uniform(-np.pi, np.pi, count)
    stay, turn, poses = np.zeros(count), np.zeros(count), np.empty((frames, count, 5))
    stride, phase = rng.uniform(0.8, 1.5) * stage.length / fps, rng.uniform(0, 7, count)
    for pose in poses:
        there = np.abs(goal - at) < 0.5 * stage.length
        stay -= there / fps
        if (bored := stay < 0).any():
            errand = rng.choice(3, count, p=_ERRANDS)
            goals = np.choose(errand, [anywhere(), stage.food, rng.choice(stage.shelters, count)])
            goals += 0.3 * stage.length * (rng.normal(size=(count, 2)) @ [1, 1j])
            goal[bored], stay[bored] = goals[bored], rng.exponential(np.take(_STAYS, errand))[bored]
        off_course = np.angle((goal - at) * np.exp(-1j * heading))
        wish = np.clip(2 * off_course + rng.normal(0, 3, count), -4, 4)  # radians a second
        turn += min(3 / fps, 1) * (wish * np.where(there, 0.3, 1) - turn)
        step = stride * np.where(there, 0.1, 0.7 + 0.3 * np.cos(off_course))
        heading, phase = heading + turn / fps, phase + 6 * step / stage.length
        at += step * np.exp(1j * heading)
        pose[:] = np.column_stack([at.real, at.imag, heading, turn / 6, 1 + 0.04 * np.sin(phase)])
    return poses


def _in_sight(stage: _Stage, frame: int, pose: Floats) -> list[tuple[Any, ...]]:
    """Return a row for the visible part of each animal of one frame."""
    canvas = np.zeros(stage.size[::-1], np.float32)
    owners, areas = _lay(stage, pose, np.zeros((len(pose), *_SKIN)), canvas)
    corners = np.maximum(pose[:, :2] - 0.7 * stage.length, 0).astype(int).tolist()
    side, rows = int(1.4 * stage.length) + 2, []
    for track, (x, y) in enumerate(corners, 1):
        seen = owners[y : y + side, x : x + side] == track
        if row := sighting(seen, (x, y), areas[track - 1], stage.size):
            rows.append((frame, track, *row))
    return rows


def _lay(stage: _Stage, pose: Floats, skins: Floats, canvas: Floats32) -> tuple[np.ndarray, Ints]:
    """Paint the bodies. Return the (H, W) track on top, or 0, and each whole body's (N,) area."""
    owners, areas = np.zeros(canvas.shape, np.int16), np.zeros(len(pose), np.int64)
    _lay_bodies(pose, skins, stage.length, stage.width, stage.shelters, canvas, owners, areas)
    return owners, areas


@kernel
def _lay_bodies(
    pose: Floats,
    skins: Floats,
    length: float,
    width: float,
    shelters: Points,
    canvas: Floats32,
    owners: np.ndarray,
    areas: Ints,
) -> None:
    for n in range(len(pose)):
        middle, unturn = complex(pose[n, 0], pose[n, 1]), np.exp(-1j * pose[n, 2])
        reach, bend = length * pose[n, 4] / 2, pose[n, 3] * width
        for y in range(int(middle.imag - 0.7 * length), int(middle.imag + 0.7 * length)):
            for x in range(int(middle.real - 0.7 * length), int(middle.real + 0.7 * length)):
                own = (complex(x, y) - middle) * unturn
                along = own.real / reach
                if abs(along) >= 1:
                    continue
                aside = own.imag - bend * (along * along - 0.5)
                half = width / 2 * math.sqrt(1 - along**4) * (1 + 0.12 * along)
                cover = min(half - abs(aside) + 0.5, 1.0)
                areas[n] += cover > 0.5
                shown = cover > 0 and 0 <= y < canvas.shape[0] and 0 <= x < canvas.shape[1]
                for shelter in shelters:
                    shown = shown and abs(complex(x, y) - shelter) >= _SHELTER * length
                if shown:
                    across = max(min(aside / half, 0.999), -1.0)
                    level = skins[
                        n, int((along + 1) / 2 * _SKIN[0]), int((across + 1) / 2 * _SKIN[1])
                    ]
                    # Light comes from one side of the room, whichever way the animal faces.
                    level += 8 * across * unturn.real
                    canvas[y, x] += cover * (level - canvas[y, x])
                    if cover > 0.5:
                        owners[y, x] = n + 1
