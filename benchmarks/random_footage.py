"""Draws videos of animals with everything chosen at random (domain randomisation).

A seed decides the animals' number, build, limbs, colours and habits, the floor, the light, the
camera and the codec. No real scene is imitated, so a constant that is chosen here has seen none.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from benchmarks.encoding import write_video
from phenomot.simulate.cutouts import mottle

FPS = 10
_AWAY = 15  # seconds for which one that has left stays away, on average
_SHIFT = 4  # bits of OpenCV's subpixel drawing


@dataclass(frozen=True)
class Build:
    """The animals of a scene. Lengths are in pixels, and colours are RGB.

    Attributes:
        lengths: (N,).
        colours: (N, 3).
        limbs: Any of "tail", "legs" and "wings".
    """

    lengths: np.ndarray
    slenderness: float
    colours: np.ndarray
    limbs: frozenset

    @property
    def length(self):
        return float(np.median(self.lengths))


def _between(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _some(rng, **chances):
    return frozenset(name for name, chance in chances.items() if rng.random() < chance)


class RandomScene:
    """One scene, and its truth.

    Attributes:
        traits: Words for what makes it hard.
        at: (T, N) the middle of each body, as x + iy in the frame.
    """

    def __init__(self, seed, frames=400):
        self.seed = seed
        rng = np.random.default_rng([seed, 0])
        self.traits = _some(
            rng, sleepers=0.35, huddles=0.4, climbing=0.4, open=0.2, odd_one=0.15, shadows=0.5,
            reflections=0.2, debris=0.5, tiles=0.25, bars=0.1, dimmed=0.15, bumped=0.12, drift=0.12,
        )  # fmt: skip
        count = round(_between(rng, 1, 30))
        length = _between(rng, 16, 70)
        across = np.clip(np.sqrt(max(count, 4) * _between(rng, 5, 40) * 4 / 3), 7, 800 / length)
        self.size = tuple(8 * round(side * across * length / 8) for side in (1, 0.75))
        ground = rng.uniform(40, 215) * rng.lognormal(0, 0.1 * rng.integers(2), 3)
        towards = -1 if ground.mean() > rng.uniform(100, 150) else 1
        colour = ground + towards * _between(rng, 40, 130) * rng.lognormal(0, 0.15, 3)
        lengths = length * rng.lognormal(0, rng.uniform(0.02, 0.15), count)
        lengths[0] *= 1.45 if "odd_one" in self.traits and count > 1 else 1
        colours = colour.clip(10, 245) + rng.normal(0, rng.uniform(1, 8), (count, 1))
        limbs = _some(rng, tail=0.25, legs=0.25, wings=0.25)
        self.build = Build(lengths, _between(rng, 1.8, 5.5), colours, limbs)
        self.traits |= limbs
        self._floor = self._furnished(rng, ground, colour)
        self._camera = self._camera_path(rng, frames)
        self._poses = self._lives(np.random.default_rng([seed, 1]), frames)
        self.at = self._poses[:, 0] + self._camera[:, None]

    def depth(self):
        """Return (T, N) how far inside the frame each body's middle is, in body lengths."""
        x, y, (width, height) = self.at.real, self.at.imag, self.size
        return np.min([x, y, width - x, height - y], axis=0) / self.build.length

    def write(self, path):
        """Encode the scene, and return the path."""
        rng = np.random.default_rng([self.seed, 2])
        crf = rng.integers(18, 31)
        return write_video(path, self._filmed(rng), FPS, crf, "veryfast", g=50, threads=1)

    def _filmed(self, rng):
        """Yield the frames as the camera gives them."""
        blur, noise, flicker = rng.uniform(0.4, 1.2), rng.uniform(1, 5), rng.uniform(0, 0.015)
        grain = noise * rng.standard_normal(2 * self._floor.size, np.float32)
        light = 1 + rng.uniform(0, 0.12) * mottle(rng, self.size, self.size[0] / 2)[..., None]
        light, dusk = light.astype(np.float32), rng.uniform(0.3, 0.7) * len(self.at)
        for index, moved in enumerate(self._camera):
            gain = rng.normal(0.75 if "dimmed" in self.traits and index > dusk else 1, flicker)
            shift = np.array([[1, 0, moved.real], [0, 1, moved.imag]])
            pixels = cv2.warpAffine(
                self._drawn(index), shift, self.size, borderMode=cv2.BORDER_REPLICATE
            )
            pixels = cv2.GaussianBlur(pixels, (0, 0), blur) * light
            pixels += grain[rng.integers(pixels.size) :][: pixels.size].reshape(pixels.shape)
            yield cv2.convertScaleAbs(pixels, alpha=gain)

    def _furnished(self, rng, ground, colour):
        """Return the (H, W, 3) floor, with its wall, tiles and debris."""
        length, (width, height) = self.build.length, self.size
        texture = _between(rng, 1, 9) * mottle(rng, self.size, 3, 0.4 * length, 2 * length)
        floor = (ground + texture[..., None]).clip(0, 255).astype(np.uint8)
        if "tiles" in self.traits:
            step, seam = int(rng.uniform(1, 3) * length), ground * rng.uniform(0.6, 0.9)
            floor[::step], floor[:, ::step] = seam, seam
        if "open" not in self.traits:
            wall = (ground * rng.uniform(0.6, 1.3)).tolist()
            cv2.rectangle(floor, (0, 0), (width, height), wall, int(0.8 * length))
        for _ in range(rng.integers(3, 25) if "debris" in self.traits else 0):
            at, side = complex(*rng.uniform(0, self.size)), _between(rng, 0.05, 0.35) * length
            shade = ground + rng.uniform(0.4, 1.1) * (colour - ground) + rng.normal(0, 10, 3)
            outline = at + side / 2 * rng.uniform(0.4, 1, 7) * np.exp(2j * np.pi * np.arange(7) / 7)
            _fill(floor, outline, shade)
        return floor

    def _camera_path(self, rng, frames):
        """Return (T,) how far the picture is shifted, as x + iy."""
        time = np.linspace(0, 1, frames)
        drift, bump = 0.3 * self.build.length * (rng.normal(size=(2, 2)) @ [1, 1j])
        path = drift * time * ("drift" in self.traits)
        return path + bump * (time > rng.uniform(0.2, 0.8)) * ("bumped" in self.traits)

    def _lives(self, rng, frames):
        """Return (T, 4, N) place, heading, gait phase and wing spread."""
        build, count = self.build, len(self.build.lengths)
        length, is_open = build.length, "open" in self.traits
        margin = (-4 if is_open else 0.9) * length

        def anywhere(margin):
            return rng.uniform(margin, np.subtract(self.size, margin), (count, 2)) @ [1, 1j]

        at, goal = anywhere(length), anywhere(margin)
        heading, phase = rng.uniform(0, 2 * np.pi, (2, count))
        asleep = np.arange(count) >= count * rng.uniform(0.55, 0.9)
        asleep &= "sleepers" in self.traits and count > 1
        asleep[0] = False
        stride = _between(rng, 0.5, 3) * length / FPS * rng.lognormal(0, 0.2, count)
        rest, stay, spread = _between(rng, 0.5, 8), np.zeros(count), np.zeros(count)
        sociable, wish = 0.6 * ("huddles" in self.traits), np.zeros(count, bool)
        near = length / build.slenderness * (0.5 if "climbing" in self.traits else 1)
        poses = np.empty((frames, 4, count), complex)
        for index in range(-30, frames):  # bodies that start on each other part before filming
            there = np.abs(goal - at) < 0.6 * length
            stay -= (there + 0.2) / FPS
            bored = stay < 0
            goals = np.where(rng.random(count) < sociable, rng.choice(at, count), anywhere(margin))
            goal[bored], stay[bored] = goals[bored], 1 + rng.exponential(rest, count)[bored]
            off_course = np.angle((goal - at) * np.exp(-1j * heading))
            step = stride * (0.6 + 0.4 * np.cos(off_course)) * ~(there | asleep)
            heading += (off_course.clip(-1, 1) + rng.normal(0, 0.5, count)) * step / length * 3
            at = at + step * np.exp(1j * heading)
            at += _shoves(at, heading, build.lengths, near) * (~asleep | (index < 0))
            x, y = np.clip([at.real, at.imag], margin, np.subtract(self.size, margin)[:, None])
            at = x + 1j * y
            phase += 8 * step / length + 0.5 * (rng.random(count) < 0.02)  # even sleepers twitch
            wish ^= rng.random(count) < np.where(wish, 0.05, 0.01 * ~asleep)
            spread += 0.4 * (wish - spread)
            if is_open:  # whoever is out of sight stays there, and comes back from anywhere
                out = np.min([x, y, self.size[0] - x, self.size[1] - y], axis=0) < -1.2 * length
                at[out] = goal[out] = margin * (1 + 1j)
                stay[out] = np.inf
                for one in np.flatnonzero(out & (rng.random(count) < 1 / (_AWAY * FPS))):
                    side, along = rng.integers(4), rng.uniform(0, self.size)
                    along[side % 2] = -length if side < 2 else self.size[side % 2] + length
                    at[one], goal[one], stay[one] = along @ [1, 1j], anywhere(length)[one], 2
                    heading[one] = np.angle(goal[one] - at[one])
            if index >= 0:
                poses[index] = at, heading, phase, spread
        return poses

    def _drawn(self, index):
        build, pixels = self.build, self._floor.copy()
        at, (heading, phase, spread) = self._poses[index, 0], self._poses[index, 1:].real
        along = np.linspace(-1, 1, 13)
        girth = np.sqrt(1 - along**4) * (1 + 0.15 * along) / build.slenderness
        spines = along + 0.2j * np.sin(phase)[:, None] * (along**2 - 0.4)
        outlines = np.hstack([spines + 1j * girth, (spines - 1j * girth)[:, ::-1]])
        turns = build.lengths / 2 * np.exp(1j * heading)
        bodies = at[:, None] + turns[:, None] * outlines
        if "shadows" in self.traits:
            cast = bodies + (0.4 + 0.3j) * build.length / build.slenderness
            pixels = _veiled(pixels, cast, np.zeros((len(at), 3)), 0.25)
        if "reflections" in self.traits and "open" not in self.traits:
            pixels = _veiled(pixels, bodies.conj() + 1.2j * build.length, build.colours, 0.3)
        for one, colour in enumerate(build.colours):
            width = max(round(0.03 * build.length), 1)
            for limb in _limbs(build, spines[one], phase[one]):
                points = _fixed(at[one] + turns[one] * limb)
                cv2.polylines(pixels, [points], False, colour.tolist(), width, cv2.LINE_AA, _SHIFT)
            _fill(pixels, bodies[one], 0.8 * colour)
            _fill(pixels, at[one] + 0.8 * (bodies[one] - at[one]), colour)
            head = spines[one, 10] + 0.6 / build.slenderness * np.exp(1j * np.arange(0, 6.3, 0.7))
            _fill(pixels, at[one] + turns[one] * head, 0.7 * colour)
        if "wings" in build.limbs:
            blade = np.exp(1j * np.arange(0, 6.3, 0.5))
            blade = -0.7 + 0.7 * blade.real + 0.25j * blade.imag
            wings = 0.3 + blade * np.exp(1j * (0.15 + 1.3 * spread))[:, None]
            pixels = _veiled(pixels, at[:, None] + turns[:, None] * wings, build.colours, 0.55)
        if "bars" in self.traits:
            step = int(1.5 * build.length)
            for offset in range(max(int(0.08 * build.length), 1)):
                pixels[:, offset::step] = 128
        return pixels


def _shoves(at, heading, lengths, near):
    """Return (N,) how far each body is pushed by those that it overlaps, each as three discs."""
    discs = (at + np.outer([-0.3, 0, 0.3], lengths * np.exp(1j * heading))).ravel()
    apart, owner = discs[:, None] - discs, np.tile(np.arange(len(at)), 3)
    overlap = np.maximum(near - np.abs(apart), 0) * (owner[:, None] != owner)
    return 0.25 * (overlap * np.exp(1j * np.angle(apart))).sum(1).reshape(3, -1).sum(0)


def _limbs(build, spine, phase):
    """Yield the lines of a tail and of legs, in half lengths along and across the body."""
    if "tail" in build.limbs:
        reach = np.linspace(0, 1.4, 8)
        yield spine[0] - reach + 0.2j * reach * np.sin(phase - 2 * reach)
    for leg in range(6) if "legs" in build.limbs else ():
        hip, side = 0.35 * (leg // 2 - 1), 1j * (1 - 2 * (leg % 2))
        swing = 0.2 * np.sin(phase + np.pi * (leg + leg // 2))
        knee = 1.5 * hip + side * (1 / build.slenderness + 0.25)
        yield np.array([hip, knee, knee + hip + swing + 0.25 * side])


def _fixed(points):
    return np.round(np.column_stack([points.real, points.imag]) * 2**_SHIFT).astype(np.int32)


def _fill(pixels, outline, colour):
    cv2.fillPoly(pixels, [_fixed(outline)], colour.tolist(), cv2.LINE_AA, _SHIFT)


def _veiled(pixels, outlines, colours, opacity):
    """Return the pixels behind translucent shapes."""
    opaque = pixels.copy()
    for outline, colour in zip(outlines, colours, strict=True):
        _fill(opaque, outline, colour)
    return cv2.addWeighted(opaque, opacity, pixels, 1 - opacity, 0)
