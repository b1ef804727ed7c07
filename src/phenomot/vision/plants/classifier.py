"""Tells foliage from the rest, pixel by pixel: a perceptron on a bank of Gaussian filters.

It learns from one scene's seeds against all else in that scene. Plants that were no seeds lie among
the rest, so a first fit finds them and a second goes without them (positive-unlabelled learning).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from scipy.special import expit

from phenomot.data.arrays import Bools, Floats32
from phenomot.vision.plants.candidates import Candidate, green_of, touching
from phenomot.vision.plants.seeds import SampleFrame, SurePlants
from phenomot.vision.resize import disc

_SIGMAS = (0.6, 1.5, 4.0)  # pixels
_HIDDEN = 24
_PIXELS = 24_000  # of each class, from all samples together
_STEPS, _BATCH = 500, 512
_UNIT = 20.0  # CIELAB units to one of the perceptron's
#: Standard deviations of L, a and b by which light may differ in photos that were no samples.
_LIGHT = (4.0, 1.0, 1.5)
_UNSURE = -1.5  # log odds of the first fit, to which a canopy that it took for ground sinks
#: Of the way from the ground's green to a seed's: the most for ground, and the least for foliage.
_ALIEN, _PURE = 0.4, 0.6
_COLOURS = 3 * len(_SIGMAS)  # the first features; those of texture follow


def features_of(lab: Floats32) -> Floats32:
    """Return (H, W, F): the colour at several scales, and how rough lightness and green are."""
    smooth = [cv2.GaussianBlur(lab, (0, 0), sigma) for sigma in _SIGMAS]
    detail = cv2.absdiff(smooth[0], smooth[1])[..., :2]
    rough = [4 * cv2.GaussianBlur(detail, (0, 0), sigma) for sigma in _SIGMAS[1:]]
    return np.asarray(cv2.merge(smooth + rough) / np.float32(_UNIT), np.float32)


@dataclass(frozen=True, eq=False)
class PixelClassifier:
    """A perceptron with one hidden layer: (F, hidden) and (hidden,) weights, with their biases."""

    first: Floats32
    first_bias: Floats32
    second: Floats32
    second_bias: Floats32

    def __call__(self, features: Floats32) -> Floats32:
        """Return the (H, W) log odds of foliage."""
        rows = [np.maximum(row @ self.first + self.first_bias, 0) @ self.second for row in features]
        return np.asarray(np.array(rows) + self.second_bias, np.float32)

    def odds(self, lab: Floats32) -> Floats32:
        """Return the (H, W) log odds of foliage in a CIELAB picture."""
        return self(features_of(lab))

    @classmethod
    def learn(cls, samples: Sequence[SampleFrame], seeds: SurePlants) -> Self:
        """Return the classifier of a scene that has some seeds."""
        rng = np.random.default_rng(0)
        labels = [_Labels.of(sample, seeds) for sample in samples]
        count = _PIXELS // len(samples)
        plants, rest = [], []
        for sample, own in zip(samples, labels, strict=True):
            features = features_of(sample.lab)
            plants.append(_drawn(features, own.plant, count, rng))
            rest.append(_drawn(features, own.rest.astype(np.float32), count, rng))
        seeded, others = np.vstack(plants), np.vstack(rest)
        # The first sees a pixel's surroundings, and so a halo; the second only its own colour.
        rough, fine = cls._fit(seeded, others, rng), cls._fit(seeded[:, :3], others[:, :3], rng)

        plants, rest, thickness = [], [], min(own.thickness for own in labels)
        for sample, own in zip(samples, labels, strict=True):
            features = features_of(sample.lab)
            odds, by_colour = rough(features), fine(features[..., :3])
            plants.append(_drawn(features, own.plant * expit(by_colour + 1), count, rng))
            likely = _thick(np.minimum(odds, by_colour) > _UNSURE, thickness)
            # Faint seedlings, and the canopy into which seeds have grown together.
            more = (own.maybe | touching(likely, own.plant > 0)) & ~own.beside
            more &= np.minimum(odds, by_colour) > 0
            share = min(np.sqrt(more.sum() / max(np.count_nonzero(own.plant), 1)), 0.5)
            plants.append(_drawn(features, more.astype(np.float32), int(share * count), rng))
            halo = own.beside & ~own.core & (by_colour < _UNSURE)
            known = (own.rest & ~likely) | halo | own.alien
            rest.append(_drawn(features, known.astype(np.float32), count // 2, rng))
            # Hard negatives: what the first fit took for foliage, and the ground beside plants.
            hard = known * (expit(odds) + 0.2 * own.beside)
            rest.append(_drawn(features, hard, count // 2, rng))
        return cls._fit(np.vstack(plants), np.vstack(rest), rng)

    @classmethod
    def _fit(cls, plants: Floats32, rest: Floats32, rng: np.random.Generator) -> Self:
        """Minimise the cross entropy of (N, F) features of both classes with Adam."""
        given = np.vstack([plants, rest])
        wanted = (np.arange(len(given)) < len(plants)).astype(np.float32)
        light = rng.normal(0, _LIGHT, (len(given), 3)) / _UNIT
        given[:, :_COLOURS] += np.tile(light, len(_SIGMAS))[:, : given.shape[1]]
        mean, spread = given.mean(0), given.std(0) + 0.1
        given = (given - mean) / spread
        shapes = (len(mean), _HIDDEN), (_HIDDEN,), (_HIDDEN,), (1,)
        values = [rng.normal(0, 0.2, shape).astype(np.float32) for shape in shapes]
        moments = [np.zeros((2, *shape), np.float32) for shape in shapes]
        first, first_bias, second, second_bias = values
        for step in range(_STEPS):
            batch = rng.integers(len(given), size=_BATCH)
            hidden = np.maximum(given[batch] @ first + first_bias, 0)
            error = (expit(hidden @ second + second_bias) - wanted[batch]) / _BATCH
            back = np.outer(error, second) * (hidden > 0)
            slopes = given[batch].T @ back, back.sum(0), error @ hidden, error.sum()
            rate = 0.02 * (1 - step / _STEPS)
            for value, slope, moment in zip(values, slopes, moments, strict=True):
                slope = slope + 3e-4 * value
                moment[0] += 0.1 * (slope - moment[0])
                moment[1] += 0.02 * (slope**2 - moment[1])
                value -= rate * moment[0] / (np.sqrt(moment[1]) + 1e-8)
        return cls(first / spread[:, None], first_bias - mean / spread @ first, second, second_bias)


@dataclass(frozen=True, eq=False)
class _Labels:
    """What the seeds say of one sample's (H, W) pixels.

    Attributes:
        plant: The weight of each as foliage. Those of small plants weigh more.
        core: Those that lie well inside a sure seed.
        maybe, rest, beside: Those in an unsure seed, in no seed at all, and near a sure one.
        alien: Those inside a green seed that are far from green, as a plug of rock wool is.
        thickness: The radius of the widest disc that fits into a usual seed.
    """

    plant: Floats32
    core: Bools
    maybe: Bools
    rest: Bools
    alien: Bools
    beside: Bools
    thickness: float

    @classmethod
    def of(cls, sample: SampleFrame, seeds: SurePlants) -> Self:
        sure = [one for one in sample.candidates if one in seeds.sure]
        plant, alien = _purified(sure, seeds.green, sample)
        maybe = np.zeros(plant.shape, np.bool_)
        for one in seeds.maybe.intersection(sample.candidates) - seeds.sure:
            maybe[one.patch.window] |= one.patch.mask
        covered = maybe.copy()
        for one in sure:
            covered[one.patch.window] |= one.patch.mask
        solid = (plant > 0).view(np.uint8)
        depth = cv2.distanceTransform(solid, cv2.DIST_L2, 3)
        widest = [depth[one.patch.window][one.patch.mask].max() for one in sure]
        areas = [one.patch.area for one in sure]
        thickness = np.average(widest, weights=np.sqrt(areas)) if sure else max(depth.shape)
        rest = cv2.dilate(covered.view(np.uint8), disc(1)) == 0
        beside = cv2.dilate(solid, disc(5)) > 0
        return cls(
            np.where(depth > 1, plant, 0.2 * plant),
            depth > 3,
            maybe & ~alien,
            rest | alien,
            alien,
            beside,
            float(thickness),
        )


def _purified(
    sure: Sequence[Candidate], green: set[Candidate], sample: SampleFrame
) -> tuple[Floats32, Bools]:
    """Return the (H, W) weights of the seeds' pixels as foliage, and those that are none."""
    weights = np.zeros(sample.lab.shape[:2], np.float32)
    alien = np.zeros(weights.shape, np.bool_)

    def vivid(lab: Floats32) -> Floats32:
        """Return greenness for the light that there is, which shade leaves as it was."""
        return np.asarray((green_of(lab) - sample.neutral) / (lab[..., 0] + 30), np.float32)

    for one in sure:
        window, mask = one.patch.window, one.patch.mask
        if one in green:
            own = vivid(np.asarray(cv2.GaussianBlur(sample.lab[window], (3, 3), 0), np.float32))
            full = float(np.quantile(own[mask], 0.9))
            ground = min(float(vivid(one.around)), 0.3 * full)
            alien[window] |= mask & (own < ground + _ALIEN * (full - ground))
            mask = mask & (own > ground + _PURE * (full - ground))
        weights[window][mask] = one.patch.area**-0.4
    return weights, alien & (weights == 0)


def _thick(mask: Bools, thickness: float) -> Bools:
    """Return the parts of a mask that are nearly as thick as a plant."""
    radius = max(0.6 * thickness, 2)
    cores = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3) > radius
    return mask & (cv2.distanceTransform((~cores).view(np.uint8), cv2.DIST_L2, 3) < radius + 3)


def _drawn(features: Floats32, weights: Floats32, count: int, rng: np.random.Generator) -> Floats32:
    """Return (count, F) features of pixels drawn by their (H, W) weights; none if all are 0."""
    total = np.cumsum(weights, dtype=np.float64)
    chosen = np.searchsorted(total, rng.uniform(0, total[-1], count if total[-1] else 0))
    return features.reshape(len(total), -1)[chosen]
