"""Copy-paste augmentation: crops with exact labels, of bodies pasted on the real scene."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from phenomot.data.arrays import Bytes, Floats, Floats32
from phenomot.vision.resize import zoomed
from phenomot.vision.self_training import maps
from phenomot.vision.self_training.background import View, difference, envelope
from phenomot.vision.self_training.examples import Example
from phenomot.vision.self_training.features import Features

#: Pixels along the side of a crop.
SIDE = 96
_CROWDS = (0, 1, 2, 3, 4, 6, 8)  # objects pasted on one crop
_STRETCH = 0.17  # the spread of the log of a body's length, as it reaches out or curls up
_REARING = 0.3  # the chance that a round body is pasted at up to twice its length
_BEND = 0.35  # and of how far its ends swing aside, in half lengths
_MOST_COVERED = 0.4  # the share of a pasted body that may lie on others


@dataclass(frozen=True, eq=False)
class Canvas:
    """A view to paste on, and what is known to be in it.

    Attributes:
        objects: Those that it shows already, counter-examples included.
        sure: (H, W) 1 where there is no other object, and 0 where there may be one.
    """

    view: View
    objects: Sequence[Example]
    sure: Bytes


@dataclass(frozen=True, eq=False)
class _Placed:
    """An example in a crop: its (h, w, 3) colours and (h, w) alpha in `span`, and (S, S) mask."""

    span: tuple[slice, slice]
    colours: Floats32
    alpha: Floats32
    mask: Floats32
    kind: int


@dataclass(frozen=True, eq=False)
class Composer:
    """Makes training crops.

    Attributes:
        zoom: From the views' pixels to the network's.
        steady: Whether the views have an empty scene to differ from.
    """

    canvases: Sequence[Canvas]
    examples: Sequence[Example]
    features: Features
    zoom: float
    steady: bool

    def crop(self, rng: np.random.Generator) -> tuple[Bytes, Bytes, Floats32]:
        """Return a crop's (S, S, 3) pixels, (S, S) change and (S / 2, S / 2, 9) targets."""
        canvas = self.canvases[int(rng.integers(len(self.canvases)))]
        middle = rng.uniform(0, canvas.sure.shape[::-1])
        if canvas.objects and rng.random() < 0.6:
            middle = canvas.objects[int(rng.integers(len(canvas.objects)))].blob.centre
        linear = _pose(rng, 0.1, 0.3) * self.zoom
        into = _affine(linear, middle, rng.uniform(20, SIDE - 20, 2))
        pixels, empty = (
            _warped(one, into, self.features.mean).astype(np.float32)
            for one in (canvas.view.pixels, canvas.view.empty)
        )
        weight = _warped(canvas.sure, into, (2,)).astype(np.float32)
        shown, weight = (weight < 2).astype(np.float32), np.minimum(weight, 1)
        bodies = []
        for one in canvas.objects:
            at = into @ (*one.blob.centre, 1)
            if np.abs(at - SIDE / 2).max() < SIDE / 2 + 1.5 * maps.BODY:
                bodies.append((_warped(one.mask, _affine(linear, one.middle, at), (0,)), one.kind))
        between = shown * _gaps(rng) if rng.random() < 0.25 else shown
        covers = [(_halved(mask), _halved(shown), kind) for mask, kind in bodies]
        asleep = 0.7 if rng.random() < 0.4 else 0.05
        for body in self._crowd(rng, pixels, [mask for mask, _ in bodies]):
            alpha = body.alpha * between[body.span]
            pixels[body.span] = _blended(pixels[body.span], body.colours, alpha)
            if rng.random() < asleep:
                stirred = np.roll(alpha, rng.integers(-4, 5, 2) * (rng.random() < 0.5), (0, 1))
                empty[body.span] = _blended(empty[body.span], body.colours, stirred)
            covers.append((_halved(body.mask), _halved(between), body.kind))
        change = self._change(rng, pixels, empty)
        return _relit(rng, pixels), change, maps.targets(covers, _halved(weight))

    def _crowd(
        self, rng: np.random.Generator, scene: Floats32, present: Sequence[Floats32]
    ) -> Iterator[_Placed]:
        """Yield some examples in place, the lowest first. Most touch another."""
        count = rng.choice(_CROWDS)
        poses: list[tuple[Floats, float]] = []
        taken = np.sum([np.zeros((SIDE, SIDE), np.float32), *present], axis=0)
        floors = cv2.blur(scene, (13, 13))
        for _ in range(2 * count):
            if len(poses) == count:
                return
            example, other = (self.examples[i] for i in rng.integers(len(self.examples), size=2))
            linear, at = _pose(rng, 0.14, 0.6) * self.zoom, rng.uniform(8, SIDE - 8, 2)
            linear = linear @ _stretch(rng, example) if self.steady else linear
            if poses and rng.random() < 0.7:
                linear, at = _beside(rng, example, linear, *poses[rng.integers(len(poses))])
            x, y = at.astype(int).clip(0, SIDE - 1)
            # A shaded part of the scene shades what is in it, and hides what has its colour.
            light = (floors[y, x].mean() + 20) / (example.floor.mean() + 20)
            gain = light.clip(0.6, 1.5) ** rng.uniform(0, 0.6) * _tint(rng, example, other)
            usual = np.abs(example.colour - example.floor).max()
            if np.abs(gain * example.colour - floors[y, x]).max() < min(0.35 * usual, 20):
                continue
            curvature = rng.normal(0, _BEND) if self.steady and rng.random() < 0.5 else 0
            span, sources = _sources(example, linear, at, curvature)
            mask = np.zeros((SIDE, SIDE), np.float32)
            mask[span] = cv2.remap(example.mask, *sources, cv2.INTER_LINEAR)
            if np.vdot(mask, taken) > _MOST_COVERED * mask.sum():
                continue
            cutout = cv2.remap(example.cutout, *sources, cv2.INTER_LINEAR)
            taken = np.maximum(taken, mask)
            poses.append((at, _direction(example, linear)))
            colours = np.asarray(cv2.transform(cutout, np.eye(3, 4) * gain[:, None]), np.float32)
            yield _Placed(span, colours, np.asarray(cutout[..., 3], np.float32), mask, example.kind)

    def _change(self, rng: np.random.Generator, pixels: Floats32, empty: Floats32) -> Bytes:
        """Return the change from an empty scene that is at times unknown, shifted or stained."""
        luck = rng.random()
        if not self.steady or luck < 0.1:
            return np.zeros((SIDE, SIDE), np.uint8)
        if luck < 0.25:
            empty = np.roll(empty, rng.integers(-8, 9, 2), (0, 1))
        elif luck < 0.4:
            stains = rng.normal(0, 0.3 * self.features.contrast, (5, 5)).astype(np.float32)
            empty = empty + zoomed(stains, SIDE / 5)[..., None]
        return difference(_bytes(pixels), *envelope(_bytes(empty)))


def _beside(
    rng: np.random.Generator, example: Example, linear: Floats, neighbour: Floats, direction: float
) -> tuple[Floats, Floats]:
    """Return a pose and place at which an example touches or overlaps a neighbour like it."""
    if rng.random() < 0.4:  # side by side, as in a shoal or a huddle
        turn = direction - _direction(example, linear) + rng.normal(0, 0.25)
        linear = _rotation(turn + np.pi * rng.integers(2)) @ linear
    radii = maps.BODY / np.sqrt(np.pi) * np.sqrt(example.blob.elongation) ** np.array([1, -1])
    bearing = _rotation(rng.uniform(0, 2 * np.pi))[0]
    step = np.zeros(2)
    # Two ellipses touch when one's centre is on the edge of their Minkowski sum.
    for axes in _rotation(direction), _rotation(_direction(example, linear)):
        shape = axes * radii**2 @ axes.T
        step += shape @ bearing / np.sqrt(bearing @ shape @ bearing)
    crossing = rng.random() < 0.25
    return linear, neighbour + step * (rng.uniform(0, 0.5) if crossing else rng.uniform(0.5, 1.15))


def _stretch(rng: np.random.Generator, example: Example) -> Floats:
    """Return a (2, 2) map that makes a body longer and thinner, or shorter and fatter."""
    axes = _rotation(_direction(example, np.eye(2)))
    rears = rng.random() < _REARING / example.blob.elongation**2
    logs = (rng.uniform(0.3, 0.8), 0) if rears else rng.normal(0, _STRETCH) * np.array([1, -0.5])
    return np.asarray(axes * np.exp(logs) @ axes.T)


def _sources(
    example: Example, linear: Floats, at: Floats, curvature: float
) -> tuple[tuple[slice, slice], tuple[Floats32, Floats32]]:
    """Return the part of a crop that a body may cover, and where each pixel is in its cutout.

    The body is bent into a parabola, so that the network takes no curled animal for two.
    """
    reach = np.abs(linear) @ example.mask.shape[::-1] * 0.6 + 2
    low = np.clip(at - reach, 0, SIDE - 1).astype(int)
    high = np.clip(at + reach, low + 1, SIDE).astype(int)
    x, y = (np.arange(low[i], high[i], dtype=np.float32) - np.float32(at[i]) for i in (0, 1))
    axes = _rotation(_direction(example, np.eye(2))).astype(np.float32)
    own = (axes.T @ np.linalg.inv(linear)).astype(np.float32)
    along, across = (row[0] * x + row[1] * y[:, None] for row in own)
    half = float(np.sqrt(example.blob.area * example.blob.elongation / np.pi))
    across -= curvature * (1 - 1 / example.blob.elongation) * (along**2 / half - half / 4)
    middle = example.middle.astype(np.float32)
    xs, ys = (axes[i, 0] * along + axes[i, 1] * across + middle[i] for i in (0, 1))
    return np.s_[low[1] : high[1], low[0] : high[0]], (xs, ys)


def _tint(rng: np.random.Generator, example: Example, other: Example) -> Floats:
    """Return RGB gains that go on in a way that examples differ, such as towards riper fruit."""
    step = np.log((example.colour + 20) / (other.colour + 20)) * (example.kind == other.kind)
    onward = (step - step.mean()) * rng.uniform(-0.5, 1)
    return np.asarray(np.exp(onward + rng.normal(0, 0.09) + rng.normal(0, 0.015, 3)))


def _direction(example: Example, linear: Floats) -> float:
    (xx, xy), (_, yy) = linear @ example.blob.covariance @ linear.T
    return float(0.5 * np.arctan2(2 * xy, xx - yy))


def _rotation(angle: float) -> Floats:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin], [sin, cos]])


def _pose(rng: np.random.Generator, scaling: float, turned: float) -> Floats:
    """Return a random (2, 2) map. Up stays up unless `turned`, a chance, says otherwise."""
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < turned else rng.normal(0, 0.15)
    sides = rng.lognormal(0, scaling) * rng.lognormal(0, scaling / 2, 2)
    return np.asarray(_rotation(angle) * sides * np.array([1 - 2 * rng.integers(2), 1]))


def _affine(linear: Floats, source: Floats, target: Floats) -> Floats:
    return np.column_stack([linear, target - linear @ source])


def _warped(picture: np.ndarray, affine: Floats, border: Sequence[float]) -> np.ndarray:
    return np.asarray(cv2.warpAffine(picture, affine, (SIDE, SIDE), borderValue=tuple(border)))


def _blended(under: Floats32, over: Floats32, alpha: Floats32) -> Floats32:
    return np.asarray(cv2.blendLinear(under, over, 1 - alpha, alpha), np.float32)


def _gaps(rng: np.random.Generator) -> Floats32:
    """Return where objects show between a few bars, such as stems or a cage's."""
    shown = np.ones((SIDE, SIDE), np.float32)
    for start, end in rng.integers(-SIDE // 2, 3 * SIDE // 2, (rng.integers(3, 9), 2, 2)).tolist():
        cv2.line(shown, start, end, (0,), int(rng.integers(1, 6)))
    return shown


def _relit(rng: np.random.Generator, pixels: Floats32) -> Bytes:
    if rng.random() < 0.25:
        pixels = np.asarray(cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.5, 1.3)), np.float32)
    return _bytes(pixels * (rng.lognormal(0, 0.08) * rng.lognormal(0, 0.015, 3)).astype(np.float32))


def _bytes(pixels: Floats32) -> Bytes:
    return pixels.clip(0, 255).astype(np.uint8)


def _halved(picture: Floats32) -> Floats32:
    return zoomed(picture, 0.5)
