"""Larvae that crawl and rest on a tray, seen from above."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from phenomot.data import Detections, Facts
from phenomot.data.arrays import Bools, Bytes, Floats, Floats32, Ints
from phenomot.matching.boxes import intersection
from phenomot.matching.jit import kernel
from phenomot.simulate import shapes
from phenomot.simulate.cutouts import Cutout, mottle, paint, sightings, tinted, to_bytes
from phenomot.simulate.detector import VISIBLE, Detector
from phenomot.simulate.scene import (
    PAINT,
    WORLD,
    Scene,
    chance,
    require_positive,
    steady_clock,
)

_MM_PER_PIXEL = 0.4
_LENGTH = 44.0  # pixels: the usual body
_SLENDERNESS = 4.2  # length over width
_ROOM = 12_000  # square pixels of tray for each animal
_WALL = 36.0  # pixels between the frame's edge and the nearest body centre
_CYCLE = 12.0  # seconds: the mean length of one active and one resting bout together
_SHORTEST_BOUT = 1.5  # seconds


@dataclass(frozen=True, eq=False, repr=False)
class LarvaeTray(Scene):
    """Larvae on a tray.

    `known` gives each animal's `body_length_mm`, `path_length_mm`, `active_share` of the time and
    number of `active_bouts`.

    Attributes:
        poses: (T, N, 4) x and y of the body's middle in pixels, heading in radians, and bend.
        active: (T, N) whether each animal crawled to reach each frame.
    """

    subject: ClassVar[str] = "animals"

    poses: Floats32
    active: Bools

    def draw(self, index: int) -> Bytes:
        canvas = self._tray.copy()
        lengths = self.known["body_length_mm"].to_numpy() / _MM_PER_PIXEL
        tones = chance(self.seed, PAINT, 1).uniform(0, 1, (len(lengths), 1))
        colours = (240, 226, 190) - tones * (22, 40, 58)
        for _, cutout in _bodies(self.poses[index], lengths, colours):
            paint(canvas, cutout, shadow=2)
        return canvas

    @cached_property
    def _tray(self) -> Bytes:
        rng, (width, height) = chance(self.seed, PAINT), self.size
        x, y = np.arange(width), np.arange(height)[:, None]
        edge = np.minimum(np.minimum(x, x[::-1]), np.minimum(y, y[::-1]))
        light = 1 + 0.05 * mottle(rng, self.size, 2, 9, 120) - 0.35 * np.exp(-np.abs(edge - 9) / 9)
        floor = tinted((50, 68, 88), light + 0.9 * (edge < 9))
        crumbs = np.clip(2 * (mottle(rng, self.size, 3) - 2.7), 0, 0.7)[..., None]
        return to_bytes(floor + crumbs * ((168, 136, 92) - floor))


def larvae_tray(
    *,
    animals: int = 30,
    frames: int = 300,
    fps: float = 10.0,
    speed: float = 8.0,
    activity: float = 0.6,
    size: tuple[int, int] | None = None,
    masks: bool = False,
    detector: Detector | None = None,
    seed: int = 0,
    name: str = "larvae-tray",
) -> LarvaeTray:
    """Simulate larvae that differ in size, speed and activity, and crawl over each other.

    Args:
        animals: How many are on the tray. None comes or goes.
        frames: How many frames are taken.
        fps: Frames per second.
        speed: The usual crawling speed, in millimetres per second. A body is about 18 mm long.
        activity: The usual share of time spent crawling, from 0 to 1.
        size: (width, height) of the frames. By default the tray grows with the head count.
        masks: Whether rows have masks, and boxes of the visible part. This is much slower.
    """
    require_positive(animals=animals, frames=frames, fps=fps, speed=speed)
    unit = int(np.ceil(np.sqrt(max(animals, 12) * _ROOM / 12) / 4)) * 4
    size = size or (4 * unit, 3 * unit)
    require_positive(**{"The room inside the tray's walls": min(size) - 2 * _WALL})
    rng = chance(seed, WORLD)
    lengths = _LENGTH * rng.lognormal(0, 0.1, animals).clip(0.7, 1.35)
    speeds = speed / _MM_PER_PIXEL * rng.lognormal(0, 0.25, animals)
    active = _bouts(rng, frames, fps, np.clip(activity, 0, 1) ** rng.lognormal(0, 0.5, animals))
    poses = np.zeros((frames, animals, 4), np.float32)
    poses[0, :, :2] = rng.uniform(_WALL, np.subtract(size, _WALL), (animals, 2))
    poses[0, :, 2] = rng.uniform(-np.pi, np.pi, animals)
    _crawl(poses, active, rng.standard_normal(active.shape, np.float32), speeds / fps, *size)

    if masks:
        rows = sightings((_bodies(pose, lengths) for pose in poses), size, with_masks=True)
    else:
        rows = _box_rows(poses, lengths)
    steps = np.hypot(np.diff(poses[..., 0], axis=0), np.diff(poses[..., 1], axis=0))
    known = pl.DataFrame(
        {
            "track": np.arange(1, animals + 1),
            "body_length_mm": lengths * _MM_PER_PIXEL,
            "path_length_mm": steps.sum(0, dtype=np.float64) * _MM_PER_PIXEL,
            "active_share": active[min(1, frames - 1) :].mean(0),
            "active_bouts": active[0] + (active[1:] & ~active[:-1]).sum(0),
        }
    )
    objects = Detections.from_rows(
        rows.with_columns(pl.lit("larva").alias("class")),
        steady_clock(frames, 1 / fps),
        Facts(name, size, mm_per_pixel=_MM_PER_PIXEL),
    )
    return LarvaeTray(objects, known, detector or Detector(), seed, poses, active)


def _bouts(rng: np.random.Generator, frames: int, fps: float, shares: Floats) -> Bools:
    """Return (T, N) whether each animal is active, given the (N,) share of time that it is."""
    seconds = np.arange(frames) / fps + 3 * _CYCLE  # the first bouts are over before filming
    active = np.empty((frames, len(shares)), np.bool_)
    for animal, share in enumerate(shares):
        means = _CYCLE * np.array([share, 1 - share])
        least = np.minimum(means, _SHORTEST_BOUT)
        bouts = least + rng.exponential(means - least, (int(3 * seconds[-1] / _CYCLE) + 9, 2))
        active[:, animal] = np.searchsorted(np.cumsum(bouts), seconds) % 2 == 0
    return active


@kernel
def _crawl(
    poses: Floats32, active: Bools, noise: Floats32, steps: Floats, width: int, height: int
) -> None:
    """Fill in every pose after the first. A body bends as its path does, and turns from walls."""
    for t in range(1, len(poses)):
        for i in range(len(steps)):
            x, y = float(poses[t - 1, i, 0]), float(poses[t - 1, i, 1])
            heading, bend = float(poses[t - 1, i, 2]), float(poses[t - 1, i, 3])
            if active[t, i]:
                kept = np.exp(-steps[i] / 30)
                bend = kept * bend + 0.4 * np.sqrt(1 - kept * kept) * noise[t, i]
                cos, sin = np.cos(heading), np.sin(heading)
                if (
                    min(x + 45 * cos, y + 45 * sin, width - x - 45 * cos, height - y - 45 * sin)
                    < 30
                ):
                    inward = cos * (height / 2 - y) - sin * (width / 2 - x)
                    bend += (1 - kept) * (3.0 if inward > 0 else -3.0)
                bend = min(max(bend, -1.0), 1.0)
                heading = (heading + bend * steps[i] / 24) % (2 * np.pi)
                x = min(max(x + steps[i] * np.cos(heading), _WALL), width - _WALL)
                y = min(max(y + steps[i] * np.sin(heading), _WALL), height - _WALL)
            poses[t, i, 0], poses[t, i, 1], poses[t, i, 2], poses[t, i, 3] = x, y, heading, bend


def _bodies(
    poses: Floats32, lengths: Floats, colours: Floats | None = None
) -> list[tuple[int, Cutout]]:
    bodies = []
    for i, ((x, y, heading, bend), length) in enumerate(zip(poses.tolist(), lengths, strict=True)):
        width, colour = length / _SLENDERNESS, None if colours is None else colours[i]
        bodies.append((i + 1, shapes.larva(x, y, heading, length, width, bend * width, colour)))
    return bodies


def _box_rows(poses: Floats32, lengths: Floats) -> pl.DataFrame:
    """Return the box of each whole body, without drawing it."""
    frames, animals = poses.shape[:2]
    boxes, visible = np.empty((frames * animals, 4)), np.ones(frames * animals)
    _enclose(poses.reshape(-1, 4), lengths, boxes)
    _cover(boxes, np.argsort(boxes[:, 0].reshape(frames, animals), axis=1), visible)
    return pl.DataFrame(
        {
            "frame": np.repeat(np.arange(1, frames + 1), animals),
            "track": np.tile(np.arange(1, animals + 1), frames),
            **dict(zip(("x", "y", "width", "height"), boxes.T, strict=True)),
            VISIBLE: visible,
        }
    )


@kernel
def _enclose(poses: Floats32, lengths: Floats, boxes: Floats) -> None:
    """Bound each body by five discs along its spine."""
    for row in range(len(poses)):
        length = lengths[row % len(lengths)]
        width = length / _SLENDERNESS
        cos, sin = np.cos(poses[row, 2]), np.sin(poses[row, 2])
        left, top, right, bottom = np.inf, np.inf, -np.inf, -np.inf
        for along in (-0.82, -0.45, 0.0, 0.45, 0.82):
            aside = poses[row, 3] * width * (along * along - 0.5)
            x = poses[row, 0] + along * length / 2 * cos - aside * sin
            y = poses[row, 1] + along * length / 2 * sin + aside * cos
            radius = width / 2 * np.sqrt(1 - along**4)
            left, right = min(left, x - radius), max(right, x + radius)
            top, bottom = min(top, y - radius), max(bottom, y + radius)
        boxes[row, 0], boxes[row, 1] = left, top
        boxes[row, 2], boxes[row, 3] = right - left, bottom - top


@kernel
def _cover(boxes: Floats, by_left: Ints, visible: Floats) -> None:
    """Hide part of the lower of two animals whose boxes meet. `by_left` sorts each frame."""
    animals = by_left.shape[1]
    for t in range(len(by_left)):
        for a in range(animals):
            i = t * animals + by_left[t, a]
            for b in range(a + 1, animals):
                j = t * animals + by_left[t, b]
                if boxes[j, 0] >= boxes[i, 0] + boxes[i, 2]:
                    break
                under = min(i, j)
                share = intersection(boxes, i, boxes, j) / (boxes[under, 2] * boxes[under, 3])
                visible[under] *= 1 - 0.7 * share  # a body does not fill its box
