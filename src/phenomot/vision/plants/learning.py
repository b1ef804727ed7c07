"""Learns a scene from a few of its photos: what foliage looks like, and where each plant stands."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from statistics import median_low

import numpy as np
from scipy.spatial.distance import cdist, pdist

from phenomot.data.arrays import Bytes, Floats
from phenomot.vision.plants.alignment import moved, thumbnail_of
from phenomot.vision.plants.candidates import (
    Candidate,
    Patch,
    colours_of,
    green_of,
    is_grey,
    lab_of,
)
from phenomot.vision.plants.classifier import PixelClassifier
from phenomot.vision.plants.detector import PlantDetector, Tray
from phenomot.vision.plants.partition import share_out
from phenomot.vision.plants.pots import Ground, names_of
from phenomot.vision.plants.rosettes import hearts_in, overlooked
from phenomot.vision.plants.seeds import SampleFrame, SurePlants, find_seeds, usual_area
from phenomot.vision.plants.sites import (
    APART,
    CUT,
    FEWEST_TOUCHING,
    Foliage,
    Spacing,
    new_sites,
    spacing_of,
)
from phenomot.vision.resize import resized

#: Photos that a series is learned from, and the longest side at which they are worked on.
SAMPLES, SIDE = 6, 1280
_SPECK = 0.006  # of the usual plant's area
_FAINTLY_GREEN = 3.0  # CIELAB units
_POT = 0.75  # pitches
_STEADY = 0.6  # the share of samples, from its first on, in which a plant is seen


@dataclass(frozen=True, eq=False)
class Photo:
    """An RGB photo, with the (N, 2) x, y of any plants and counter-examples that are marked."""

    pixels: Bytes
    clicks: Floats = field(default_factory=lambda: np.zeros((0, 2)))
    decoys: Floats = field(default_factory=lambda: np.zeros((0, 2)))

    def resized(self, size: tuple[int, int]) -> "Photo":
        """Return it at another (width, height)."""
        zoom = np.divide(size, self.pixels.shape[1::-1])
        return Photo(resized(self.pixels, size), self.clicks * zoom, self.decoys * zoom)


def working_size(size: tuple[int, int]) -> tuple[int, int]:
    """Return the (width, height) at which frames of some size are worked on."""
    zoom = min(SIDE / max(size), 1)
    return max(round(size[0] * zoom), 1), max(round(size[1] * zoom), 1)


def learn(photos: Sequence[Photo], lessons: Sequence[Photo] = ()) -> PlantDetector | None:
    """Return the detector of some photos, which are in order of time; None if they show no plant.

    Args:
        lessons: Marked photos of another tray, which only show what plants look like.
    """
    size = working_size((photos[0].pixels.shape[1], photos[0].pixels.shape[0]))
    photos, lessons = ([one.resized(size) for one in some] for some in (photos, lessons))
    coloured = [one for one in photos if not is_grey(lab_of(one.pixels))]
    photos = coloured or photos
    samples = [
        SampleFrame(lab_of(one.pixels), one.clicks, one.decoys) for one in (*lessons, *photos)
    ]
    seeds = find_seeds(samples)
    if not seeds.sure:
        return None
    own = samples[len(lessons) :]
    classifier = PixelClassifier.learn(samples, seeds)
    series = [Foliage.of(classifier.odds(one.lab)) for one in own]
    if missed := _missed_leaves(photos, own, series):
        seeds = replace(seeds, sure=seeds.sure | missed, basis=[*seeds.basis, "leafy"])
        classifier = PixelClassifier.learn(samples, seeds)
        series = [Foliage.of(classifier.odds(one.lab)) for one in own]
    vouched = [_vouched(*pair, seeds) for pair in zip(series, own, strict=True)]
    spacing = _within_clicks(spacing_of(vouched), photos)
    layouts, marked = _layouts(photos, vouched, spacing) if spacing.evidence else _lone(vouched)
    if (hearts := _touching(photos, vouched, layouts.shape[1])) is not None:
        spacing = _apart(spacing, float(pdist(hearts).min()))
        layouts, marked = _layouts(photos, vouched, spacing, hearts)
    plants = [
        share_out(foliage, photo.pixels, sites, spacing.pitch)
        for foliage, photo, sites in zip(series, photos, layouts, strict=True)
    ]
    lives = [list(life) for life in zip(*plants, strict=True)]
    real, whole = _judged(lives, layouts[0] / spacing.pitch, series[0].shape)
    real, whole = (real | (marked > 0)) & (marked >= 0), whole | (marked > 0)
    if not real.any():
        return None
    named = real & whole if (real & whole).any() else real
    ground = Ground(photos[0].pixels, series[0].mask())
    names, empty = names_of(layouts[0][named], spacing.pitch, ground)
    remaining = iter(names)
    tray = Tray(
        size,
        [next(remaining) if own else None for own in named[real]],
        empty,
        " or ".join(seeds.basis),
        bool(coloured),
        _doubts(seeds.guessed, series, plants, real),
    )
    thumbnails = np.array([thumbnail_of(one.pixels) for one in photos])
    return PlantDetector(tray, classifier, spacing, layouts[:, real], thumbnails)


def _missed_leaves(
    photos: Sequence[Photo], samples: Sequence[SampleFrame], series: Sequence[Foliage]
) -> set[Candidate]:
    """Return the leaves of plants that look unlike all seeds, and add them to their samples.

    A few red plants among green ones are no family, and where they touch, no patches either.
    """
    if any(len(one.decoys) for one in photos):  # the user has said what is no plant
        return set()
    missed: set[Candidate] = set()
    for photo, sample, foliage in reversed(list(zip(photos, samples, series, strict=True))):
        leaves = overlooked(photo.pixels, foliage.mask())
        if not (leaves or missed):  # the last photo has the largest plants
            break
        found = [Candidate(one, "leaf", 0, 0, *colours_of(sample.lab, one)) for one in leaves]
        sample.candidates.extend(found)
        missed.update(found)
    return missed


def _touching(photos: Sequence[Photo], series: Sequence[Foliage], sites: int) -> Floats | None:
    """Return the (K, 2) hearts of a few plants that touch, if most photos belie the `sites`.

    In the blurred foliage they have run together, or else their leaves have passed for plants.
    """
    if sites >= FEWEST_TOUCHING and not 0 < 2 * len(series[0].inside().patches) <= sites:
        return None

    @cache
    def hearts(t: int) -> Floats:
        return hearts_in(photos[t].pixels, series[t].mask())

    def belies(count: int) -> bool:
        if sites < FEWEST_TOUCHING:
            return count > max(sites, 1)
        return 1 < count < min(FEWEST_TOUCHING, sites / 2)

    if not belies(len(hearts(len(photos) // 2))):
        return None
    count = median_low(len(hearts(t)) for t in range(len(photos)))
    earliest = next(hearts(t) for t in range(len(photos)) if len(hearts(t)) == count)
    return earliest if belies(count) else None


def _vouched(foliage: Foliage, sample: SampleFrame, seeds: SurePlants) -> Foliage:
    """Return the patches that may found a plant: seeds, and whatever is as green or as solid.

    By colour and texture alone, a hole passes for a red leaf and a tray's rim for a grey one.
    """
    seeded = np.zeros(foliage.shape, np.bool_)
    for one in (seeds.sure | seeds.maybe).intersection(sample.candidates):
        seeded[one.patch.window] |= one.patch.mask
    large = 0.4 * usual_area(seeds.sure)

    def counts(patch: Patch) -> bool:
        if seeded[patch.window][patch.mask].mean() > 0.1 or patch.cut_by(foliage.shape) > CUT:
            return True
        colour, around = green_of(np.array(colours_of(sample.lab, patch)))
        if seeds.green and colour > max(around, sample.neutral) + _FAINTLY_GREEN:
            return True
        return (
            patch.area > large
            and 0.04 < patch.lobedness < 0.5
            and patch.elongation < 3
            and not patch.is_ring
        )

    return Foliage([one for one in foliage.patches if counts(one)], foliage.shape)


def _within_clicks(spacing: Spacing, photos: Sequence[Photo]) -> Spacing:
    """Return a spacing under which no two clicks are on one plant."""
    gaps = [
        np.linalg.norm(point - other)
        for photo in photos
        for i, point in enumerate(photo.clicks)
        for other in photo.clicks[:i]
    ]
    nearest = float(min((gap for gap in gaps if gap > 5), default=np.inf))
    if nearest >= (APART * spacing.pitch if spacing.evidence else np.inf):
        return spacing
    return _apart(spacing, nearest)


def _apart(spacing: Spacing, gap: float) -> Spacing:
    """Return a spacing for plants that are known to stand `gap` pixels apart."""
    return Spacing(min(spacing.sigma, gap / 5), gap, max(spacing.evidence, 1))


def _layouts(
    photos: Sequence[Photo],
    series: Sequence[Foliage],
    spacing: Spacing,
    known: Floats | None = None,
) -> tuple[Floats, np.ndarray]:
    """Return the (S, N, 2) sites in each sample, and (N,) 1 for the clicked and -1 for decoys.

    A site is where its plant was first seen, and so when it was smallest. Some may be `known`.
    """
    layouts: list[Floats] = []
    thumbnails = [thumbnail_of(one.pixels) for one in photos]
    marks: dict[int, int] = {}
    sites = np.zeros((0, 2)) if known is None else known
    for t, (photo, foliage) in enumerate(zip(photos, series, strict=True)):
        if t:
            modes = foliage.modes(spacing.sigma)[0]
            sites = moved([sites], [thumbnails[t - 1]], photo.pixels, modes, spacing.pitch)
        sites = np.vstack([sites, new_sites(foliage, spacing, sites)])
        for mark, points in ((1, photo.clicks), (-1, photo.decoys)):
            for point in points:
                gaps = np.linalg.norm(sites - point, axis=1) / spacing.pitch
                if gaps.min(initial=np.inf) < (APART if mark > 0 else 0.15):
                    marks.setdefault(int(gaps.argmin()), mark)
                elif mark > 0:
                    marks[len(sites)], sites = mark, np.vstack([sites, point])
        layouts.append(sites)
    for t in reversed(range(len(layouts) - 1)):  # later sites, carried back as the tray moved
        early, later = layouts[t], layouts[t + 1]
        shift = np.median(early - later[: len(early)], axis=0) if len(early) else 0
        layouts[t] = np.vstack([early, later[len(early) :] + shift])
    return np.array(layouts), np.array([marks.get(i, 0) for i in range(len(sites))], np.int64)


def _lone(series: Sequence[Foliage]) -> tuple[Floats, np.ndarray]:
    """Return what `_layouts` does, for one plant alone."""
    largest = [max(one.inside().patches, key=lambda p: p.area) for one in series if one.patches]
    sites = (
        np.median([one.centre for one in largest], axis=0)[None] if largest else np.zeros((0, 2))
    )
    return np.array([sites] * len(series)), np.zeros(len(sites), np.int64)


def _judged(
    lives: Sequence[list[Patch | None]], sites: Floats, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return which (N, 2) sites, in pitches, hold a plant, and which lie inside the frame."""
    areas = np.array([[one.area if one else 0 for one in life] for life in lives], np.float64)
    if not areas.any():
        return np.zeros(len(lives), np.bool_), np.zeros(len(lives), np.bool_)
    seen, largest = areas > 0, areas.max(1)
    first = [next((one for one in life if one), None) for life in lives]
    whole = np.array([one is not None and one.cut_by(shape) < CUT for one in first])
    some = largest[whole] if whole.any() else largest
    usual = np.quantile(some, 0.5, weights=np.sqrt(some), method="inverted_cdf")
    steady = seen.sum(1) >= _STEADY * (seen.shape[1] - seen.argmax(1))
    # A plant that dies or is harvested was once of some size, and more than a passing hand.
    steady |= (seen.sum(1) > 1) & (largest > 0.1 * usual)
    long = np.array([np.median([one.elongation for one in life if one] or [1]) for life in lives])
    compact = long < max(
        4, 3 * np.median(long)
    )  # rims and cables are not; but grasses are all long
    # What stays far smaller than a plant in the same pot is a hole, a label or moss.
    crowded = (cdist(sites, sites) < _POT) & (largest[:, None] < 0.25 * largest) & whole
    # Even a dwarf grows. A speck that does not, while the others double, is dirt.
    ends = np.array([own[own > 0][[0, -1]] if own.any() else (1, 1) for own in areas])
    growth = ends[:, 1] / ends[:, 0]
    inert = (
        (growth < 1.1) & (ends[:, 1] < 0.05 * usual) & (seen.sum(1) > 1) & (np.median(growth) > 2)
    )
    real = steady & (compact | ~whole) & (largest > _SPECK * usual) & ~inert
    return real & ~(whole & (crowded & real).any(1)), whole


def _doubts(
    guessed: bool, series: Sequence[Foliage], plants: Sequence[list[Patch | None]], real: np.ndarray
) -> list[str]:
    doubts = []
    if guessed:
        doubts.append(
            "Nothing is green, grows or repeats a plant's shape, so what stands out most was taken "
            "for plants."
        )
    foliage = sum(patch.area for one in series for patch in one.patches)
    owned = sum(
        one.area for own in plants for one, kept in zip(own, real, strict=True) if one and kept
    )
    if owned < 0.8 * foliage:
        doubts.append(f"{1 - owned / foliage:.0%} of what looks like foliage belongs to no plant.")
    return doubts
