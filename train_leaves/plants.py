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
    """(H, W, 4) RGBA, and (H, W) the leaf that each pixel shows, from 1."""

    image: Bytes
    leaves: Bytes


@dataclass(frozen=True)
class _Outline:
    """A blade's half width along its midrib is t^base (1 - t)^tip, with teeth and waves.

    `notch` cuts into its tip, and `ears` reach back past its base, as in a heart's shape.
    """

    aspect: float
    base: float
    tip: float
    teeth: float = 0.0
    tooth_count: float = 1.0
    waves: float = 0.0
    notch: float = 0.0
    ears: float = 0.0

    @classmethod
    def of_leaf(cls, rng: Generator) -> "_Outline":
        return cls(
            aspect=rng.triangular(0.22, 0.62, 1.05),
            base=rng.triangular(0.28, 0.55, 1.15),
            tip=rng.triangular(0.35, 0.5, 1.0),
            teeth=sometimes(rng, 0.35, 0.03, 0.13) + sometimes(rng, 0.08, 0.15, 0.5),
            tooth_count=rng.uniform(3, 10),
            waves=sometimes(rng, 0.7, 0.01, 0.09),
            ears=sometimes(rng, 0.15, 0.05, 0.25),
        )

    @classmethod
    def of_cotyledon(cls, rng: Generator) -> "_Outline":
        match rng.choice(["round", "kidney", "strap"], p=[0.4, 0.42, 0.18]):
            case "round":
                return cls(rng.uniform(0.65, 1), 0.5, 0.5, waves=0.01)
            case "kidney":
                aspect, base = rng.uniform(1, 1.9), rng.uniform(0.4, 0.75)
                notch, ears = rng.uniform(0.1, 0.5), sometimes(rng, 0.55, 0.05, 0.3)
                return cls(aspect, base, 0.4, waves=0.03, notch=notch, ears=ears)
            case _:
                return cls(rng.uniform(0.2, 0.4), 0.7, 0.55, waves=0.03)

    def depth(
        self, rng: Generator, along: Floats32, across: Floats32, length: float, width: float
    ) -> Floats32:
        """Return about how far inside the blade's edge each pixel is; negative outside."""
        t = along / length
        midrib = np.exp(-((across / (rng.uniform(0.22, 0.45) * width)) ** 2))
        t = t * (1 + self.notch * midrib) + self.ears * (1 - midrib) * (1 - t)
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
        self.leaves = np.zeros((_SIDE, _SIDE), np.uint8)
        self.colour = foliage_colour(rng)
        self.image[:] = self.colour * 0.6
        self.vein_colour = self.colour * rng.uniform(1.1, 1.6) + rng.uniform(0, 0.2)
        if rng.random() < 0.12:
            self.vein_colour = self.colour * 0.6 if rng.random() < 0.6 else hsv(340, 0.6, 0.45)
        self.tint = hsv(rng.uniform(-30, 70), rng.uniform(0.4, 0.8), rng.uniform(0.3, 0.8))
        self.margin = sometimes(rng, 0.2, 0.2, 0.8)
        self.variety = log_uniform(rng, 0.03, 0.2)
        self.youth = rng.uniform(-0.2, 0.4)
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
        self.shadow = log_uniform(rng, 0.07, 0.7)
        self.shadow_reach, self.softness = sometimes(rng, 0.6, 0, 5), log_uniform(rng, 0.9, 4)
        self.gloom = sometimes(rng, 0.55, 0.1, 0.65)
        self.folds = sometimes(rng, 0.3, 0.2, 0.8)
        self.stalk_width = rng.uniform(0.02, 0.07)
        self.stalk_paleness = sometimes(rng, 0.6, 0, 0.9)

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
        self.leaves[window][cover > 0.5] = number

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
        if self.folds:  # creases, which a leaf's own edge must be told from
            slope += self.folds * np.tanh(4 * noise(rng, size, max(length / 2.5, 3)))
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
    stages = rng.integers(0, 4), rng.integers(2, 9), rng.integers(7, 23)
    count = int(rng.choice(stages, p=[0.3, 0.48, 0.22]))
    longest = 42 / shape.aspect**0.5 * rng.uniform(1, 1.25)
    stalks = rng.triangular(0, 0.35, 1.0) * min(1, 0.5 + count / 8)
    if rng.random() < 0.12:  # sessile, as in tobacco and lettuce
        stalks = 0.0
    turn, step = rng.uniform(0, 2 * pi), _GOLDEN_ANGLE * rng.choice([-1, 1])
    paired = rng.random() < 0.12

    seed_leaf = 42 / cotyledon.aspect**0.5 * rng.uniform(0.75, 1.1) / (1 + 0.17 * count)
    seed_stalk = seed_leaf * rng.uniform(0.08, 0.6 + 0.17 * min(count, 5))
    age = -sometimes(rng, 0.5, 0.2, 0.9)  # seed leaves are often darker than the rest
    for number in (1, 2):
        angle = turn + pi * number + rng.normal(0, 0.18)
        painter.leaf(number, cotyledon, angle, seed_stalk, seed_leaf * rng.uniform(0.85, 1.1), age)

    peak, youngest = rng.uniform(0.1, 0.5), log_uniform(rng, 0.1, 0.4 if count > 3 else 0.7)
    first = rng.uniform(0.45, 0.8) if count > 5 else log_uniform(rng, min(0.2 * count + 0.1, 1), 1)
    for i in range(count):
        young = (i + 1) / count
        sizes = first, 1 if count > 2 else first, youngest
        grown = float(np.interp(young, [0, peak, 1], sizes)) * rng.uniform(0.85, 1.15)
        if paired or i < 2:
            angle = turn + pi / 2 * (i // 2 + 1) + pi * i
        else:
            angle = turn + 0.6 + step * (i - 2)
        stalk = longest * (stalks * grown**2 * rng.uniform(0.7, 1.25) + 0.02)
        length = min(longest * grown, _SIDE / 2 - stalk - 4)
        painter.leaf(i + 3, shape, angle + rng.normal(0, 0.17), stalk, max(length, 5), young)

    if painter.gloom:  # the camera exposes for the plant as a whole
        shown = painter.image[painter.leaves > 0].mean()
        painter.image *= (painter.colour.mean() / shown) ** 0.5
    if rng.random() < 0.2:  # the shadow of something overhead
        patches = (3 * noise(rng, painter.cover.shape, rng.uniform(30, 90))).clip(0, 1)
        painter.image *= (1 - rng.uniform(0.15, 0.5) * patches)[..., None]
    image = blurred(np.dstack([painter.image, painter.cover]), 0.5)
    x, y, width, height = cv2.boundingRect((painter.cover > 0).view(np.uint8))
    window = np.s_[max(y - 2, 0) : y + height + 2, max(x - 2, 0) : x + width + 2]
    return Plant((image[window].clip(0, 1) * 255).astype(np.uint8), painter.leaves[window].copy())
