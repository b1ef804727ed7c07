"""Procedural rosettes seen from above, for domain randomisation (Ward et al., 2018).

A species is a draw of outline, veins, surface and colour. Lengths are in pixels.
"""

from dataclasses import dataclass
from math import cos, pi, sin

import cv2
import numpy as np
from numpy.random import Generator

from phenomot.data.arrays import Bytes, Floats32
from train_leaves.textures import (
    blurred,
    foliage_colour,
    hsv,
    log_uniform,
    noise,
    paint,
    shadow_of,
    sometimes,
)

_SIDE = 320
_GOLDEN_ANGLE = 2.39996


@dataclass(frozen=True, eq=False)
class Plant:
    """(H, W, 4) RGBA, and (H, W) the blade that each pixel shows, from 1. Stalks are 0."""

    image: Bytes
    blades: Bytes


@dataclass(frozen=True)
class _Outline:
    """A blade's half width along its midrib is t^base (1 - t)^tip, with teeth and waves."""

    aspect: float
    base: float
    tip: float
    teeth: float = 0.0
    tooth_count: float = 1.0
    waves: float = 0.0
    notch: float = 0.0

    @classmethod
    def of_leaf(cls, rng: Generator) -> "_Outline":
        return cls(
            aspect=rng.triangular(0.22, 0.62, 1.05),
            base=rng.triangular(0.28, 0.55, 1.15),
            tip=rng.triangular(0.35, 0.5, 1.0),
            teeth=sometimes(rng, 0.35, 0.03, 0.13) + sometimes(rng, 0.06, 0.15, 0.4),
            tooth_count=rng.uniform(3, 10),
            waves=sometimes(rng, 0.7, 0.01, 0.09),
        )

    @classmethod
    def of_cotyledon(cls, rng: Generator) -> "_Outline":
        match rng.choice(["round", "kidney", "strap"], p=[0.5, 0.3, 0.2]):
            case "round":
                return cls(rng.uniform(0.65, 1), 0.5, 0.5, waves=0.01)
            case "kidney":
                return cls(rng.uniform(1.1, 1.6), 0.55, 0.4, notch=rng.uniform(0.1, 0.35))
            case _:
                return cls(rng.uniform(0.2, 0.4), 0.7, 0.55, waves=0.03)

    def depth(
        self, rng: Generator, along: Floats32, across: Floats32, length: float, width: float
    ) -> Floats32:
        """Return about how far inside the blade's edge each pixel is; negative outside."""
        t = along / length
        t = t * (1 + self.notch * np.exp(-((across / (0.3 * width)) ** 2)))
        inside = t.clip(1e-4, 1 - 1e-4)
        widest = self.base / (self.base + self.tip)
        half = (inside / widest) ** self.base * ((1 - inside) / (1 - widest)) ** self.tip
        side = np.sign(across)
        half *= 1 - self.teeth * np.abs(np.sin(pi * self.tooth_count * t + side * rng.random()))
        for cycles in (rng.uniform(1, 2.5), rng.uniform(2.5, 6)):
            phase = rng.uniform(0, 7) + side * rng.uniform(0, 3)
            half *= 1 + self.waves * np.sin(2 * pi * cycles * t + phase)
        half *= width * (1 + side * rng.normal(0, 0.1))
        return np.minimum(half - np.abs(across), np.minimum(t, 1 - t) * length)


class _Painter:
    """One plant of a random species under a random light, painted from its oldest leaf up."""

    def __init__(self, rng: Generator) -> None:
        self.rng = rng
        self.image = np.zeros((_SIDE, _SIDE, 3), np.float32)
        self.cover = np.zeros((_SIDE, _SIDE), np.float32)
        self.blades = np.zeros((_SIDE, _SIDE), np.uint8)
        self.colour = foliage_colour(rng)
        self.image[:] = self.colour * 0.6
        self.vein_colour = self.colour * rng.uniform(1.1, 1.6) + rng.uniform(0, 0.2)
        if rng.random() < 0.12:
            self.vein_colour = self.colour * 0.6 if rng.random() < 0.6 else hsv(340, 0.6, 0.45)
        self.tint = hsv(rng.uniform(-30, 70), rng.uniform(0.4, 0.8), rng.uniform(0.3, 0.8))
        self.margin = sometimes(rng, 0.2, 0.2, 0.8)
        self.variety = log_uniform(rng, 0.03, 0.2)
        self.youth = rng.uniform(-0.1, 0.4)
        self.midrib, self.rib_width = rng.uniform(0.05, 1), rng.uniform(0.5, 1.6)
        self.veins = self.midrib * sometimes(rng, 0.65, 0.2, 0.9)
        self.vein_count, self.vein_slope = rng.uniform(3, 8), rng.uniform(0.4, 1.6)
        self.netting = sometimes(rng, 0.25, 0.1, 0.4)
        self.wrinkles = log_uniform(rng, 0.02, 0.4)
        self.quilting = sometimes(rng, 0.4, 0.1, 0.5)
        self.gloss = sometimes(rng, 0.45, 0.03, 0.4)
        self.hairs = sometimes(rng, 0.25, 0.05, 0.35)
        self.rim = rng.normal(0, 0.13)
        self.relief = rng.uniform(0.15, 0.8)
        self.light = rng.uniform(0, 2 * pi)
        self.shadow = rng.uniform(0.1, 0.7)
        self.shadow_reach, self.softness = sometimes(rng, 0.6, 0, 5), log_uniform(rng, 0.9, 4)
        self.gloom = sometimes(rng, 0.45, 0.1, 0.6)
        self.stalk_width = rng.uniform(0.025, 0.065)
        self.stalk_paleness = rng.uniform(0, 0.9)

    def leaf(
        self, number: int, shape: _Outline, angle: float, stalk: float, length: float, young: float
    ) -> None:
        """Paint a leaf that points from the plant's heart at `angle`."""
        rng = self.rng
        width = length * shape.aspect / 2 * rng.uniform(0.8, 1.12)
        if rng.random() < 0.08:  # turned on its side
            width *= rng.uniform(0.45, 0.8)
        heart = _SIDE / 2 + rng.normal(0, 1.2, 2)
        tip = heart + (stalk + length) * np.array([cos(angle), sin(angle)])
        room = 1.25 * width + 12
        left, top = np.maximum(np.minimum(heart, tip) - room, 0).astype(int)
        right, bottom = np.minimum(np.maximum(heart, tip) + room, _SIDE).astype(int)
        x = np.arange(left, right, dtype=np.float32) - float(heart[0])
        y = np.arange(top, bottom, dtype=np.float32)[:, None] - float(heart[1])
        out, across = x * cos(angle) + y * sin(angle), y * cos(angle) - x * sin(angle)
        across -= rng.normal(0, 0.22) * out * (out / (stalk + length) - 1)
        along = out - stalk

        depth = shape.depth(rng, along, across, length, width)
        if rng.random() < 0.04:  # bitten
            depth = np.minimum(depth, 4 * (1.9 - noise(rng, depth.shape, 7)))
        thickness = 0.5 + self.stalk_width * length * shape.aspect**0.5
        on_stalk = (thickness - np.abs(across) + 0.5).clip(0, 1) * (out > 0) * (along < length / 4)
        on_blade = (depth + 0.5).clip(0, 1)
        cover = np.maximum(on_blade, on_stalk).astype(np.float32)

        colour = self._surface(along, across, depth, length, width, angle, young)
        pale = self.colour + (self.vein_colour - self.colour) * self.stalk_paleness
        paint(colour, pale * rng.uniform(0.75, 1.1), on_stalk * (1 - on_blade) * 0.8)
        window = np.s_[top:bottom, left:right]
        reach = self.shadow_reach * rng.uniform(0.3, 1.3)
        shadow = shadow_of(cover, (reach * cos(self.light), reach * sin(self.light)), self.softness)
        self.image[window] *= (1 - self.shadow * rng.uniform(0.5, 1.2) * shadow)[..., None]
        if self.gloom:  # a leaf also keeps the light of the sky from those near it
            around = cv2.blur(cover, (25, 25))
            self.image[window] *= (1 - self.gloom * around)[..., None]
        paint(self.image[window], colour, cover)
        self.cover[window] = np.maximum(self.cover[window], cover)
        self.blades[window][cover > 0.5] = 0
        self.blades[window][(depth > 0) & (along > 0.03 * length)] = number

    def _surface(
        self,
        along: Floats32,
        across: Floats32,
        depth: Floats32,
        length: float,
        width: float,
        angle: float,
        young: float,
    ) -> Floats32:
        """Return (h, w, 3) a blade's colour: pigment and veins, lit by its slope to the light."""
        rng, size = self.rng, along.shape
        t, s = (along / length).clip(0, 1), (across / width).clip(-1.3, 1.3)
        mottle = noise(rng, size, max(length / 4, 3))
        rib = np.exp(-((across / (self.rib_width * (0.4 + length / 50) * (1.1 - t))) ** 2))
        phase = (along - self.vein_slope * np.abs(across) * (1 + 0.3 * np.abs(s))) / length
        phase = phase * self.vein_count + 0.08 * mottle + 0.4 * (across > 0)
        between = (phase % 1 - 0.5) * length / self.vein_count
        veins = np.exp(-((between / 0.9) ** 2)) * (1 - 0.5 * np.abs(s)) * min(length / 45, 1)
        lines = np.maximum(self.midrib * rib, self.veins * veins)
        if self.netting:
            lines = np.maximum(lines, self.netting * np.exp(-12 * noise(rng, size, 5) ** 2))

        own = self.colour * np.exp(rng.normal(0, self.variety) + rng.normal(0, self.variety / 4, 3))
        own *= 1 + self.youth * young * np.array([1.2, 1, 0.5])
        own += (self.tint - own) * sometimes(rng, 0.06, 0.2, 0.8)
        colour = np.full((*size, 3), own, np.float32)
        if self.margin:
            paint(colour, self.tint, self.margin * np.exp(-np.abs(depth) / 3) * t)
        if rng.random() < 0.07:  # lesions
            paint(colour, self.tint, (2 * noise(rng, size, rng.uniform(3, 9)) - 2.5).clip(0, 1))
        paint(colour, self.vein_colour, lines)

        sideways = rng.normal(0.3, 0.5) * s + rng.normal(0, 0.4) * np.tanh(across)
        lengthways = rng.normal(0.4, 0.5) * (2 * t - 1) + self.quilting * np.sin(2 * pi * phase)
        slope = sideways * sin(self.light - angle) + lengthways * cos(self.light - angle)
        slope += self.wrinkles * (mottle + noise(rng, size, rng.uniform(2.5, 6)))
        light = 1 - 0.55 * self.relief * slope + self.rim * np.exp(-np.abs(depth) / 1.5)
        light *= 1 + rng.normal(0.05, 0.12) * (2 * t - 1) - rng.uniform(0, 0.15) * s**2
        colour *= light.clip(0.3, 1.8)[..., None]
        if self.gloss:
            glint = np.exp(-(((slope + rng.uniform(0.3, 1.1)) / 0.3) ** 2))
            colour += (self.gloss * rng.random() * glint)[..., None]
        if self.hairs:
            colour += (self.hairs * (rng.random(size, np.float32) > 0.975))[..., None]
        return colour


def rendered_plant(rng: Generator) -> Plant:
    """Draw a rosette of 2 to 24 leaves, from a seedling to a crowded adult."""
    painter, shape, cotyledon = _Painter(rng), _Outline.of_leaf(rng), _Outline.of_cotyledon(rng)
    count = int(rng.choice([rng.integers(0, 4), rng.integers(2, 9), rng.integers(7, 23)]))
    longest = 42 / shape.aspect**0.5 * rng.uniform(1, 1.25)
    stalks = rng.triangular(0, 0.35, 1.0) * min(1, 0.5 + count / 8)
    turn, step = rng.uniform(0, 2 * pi), _GOLDEN_ANGLE * rng.choice([-1, 1])
    paired = rng.random() < 0.12

    seed_leaf = 42 / cotyledon.aspect**0.5 * rng.uniform(0.75, 1.1) / (1 + 0.17 * count)
    seed_stalk = seed_leaf * rng.uniform(0.08, 0.6 + 0.1 * min(count, 6))
    for number in (1, 2):
        angle = turn + pi * number + rng.normal(0, 0.18)
        painter.leaf(number, cotyledon, angle, seed_stalk, seed_leaf * rng.uniform(0.85, 1.1), 0)

    peak, youngest = rng.uniform(0.1, 0.5), rng.uniform(0.12, 0.4 if count > 3 else 0.7)
    for i in range(count):
        young = (i + 1) / count
        first = 1 if count < 6 else 0.6
        grown = float(np.interp(young, [0, peak, 1], [first, 1, youngest])) * rng.uniform(
            0.85, 1.15
        )
        if paired or i < 2:
            angle = turn + pi / 2 * (i // 2 + 1) + pi * i
        else:
            angle = turn + 0.6 + step * (i - 2)
        stalk = longest * (stalks * grown**2 * rng.uniform(0.7, 1.25) + 0.02)
        length = min(longest * grown, _SIDE / 2 - stalk - 4)
        painter.leaf(i + 3, shape, angle + rng.normal(0, 0.17), stalk, max(length, 6), young)

    if painter.gloom:  # the camera exposes for the plant as a whole
        shown = painter.image[painter.blades > 0].mean()
        painter.image *= (painter.colour.mean() / shown) ** 0.5
    if rng.random() < 0.2:  # the shadow of something overhead
        patches = (3 * noise(rng, painter.cover.shape, rng.uniform(30, 90))).clip(0, 1)
        painter.image *= (1 - rng.uniform(0.15, 0.5) * patches)[..., None]
    image = blurred(np.dstack([painter.image, painter.cover]), 0.5)
    x, y, width, height = cv2.boundingRect((painter.cover > 0).view(np.uint8))
    window = np.s_[max(y - 2, 0) : y + height + 2, max(x - 2, 0) : x + width + 2]
    return Plant((image[window].clip(0, 1) * 255).astype(np.uint8), painter.blades[window].copy())
