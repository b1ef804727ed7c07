"""Looks at a few frames of a sequence to tell what it shows, and which detector suits it."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from phenomot.data.arrays import Bytes
from phenomot.errors import InputError
from phenomot.media import Frames
from phenomot.vision.cache import Cache, key_of
from phenomot.vision.detectors.animals import SIDE, AnimalDetector, UnsuitedError
from phenomot.vision.detectors.base import Detector
from phenomot.vision.detectors.foliage import green_of
from phenomot.vision.resize import within

DETECTORS = ("plants", "animals")
_GLIMPSES, _SAMPLES = 5, 24
_SIDE = 400
_SLOW = 60.0  # seconds between frames, from which a sequence is a time lapse


def choose_detector(frames: Frames, wanted: str | None, cache: Cache) -> Detector:
    """Return the detector without training that suits the frames, or the one that is `wanted`."""
    if wanted is not None and wanted not in DETECTORS:
        raise InputError(f"Unknown detector '{wanted}'. Choose from: {', '.join(DETECTORS)}.")
    no_plants = None if wanted else _why_no_plants(frames, cache)
    if wanted != "animals" and not no_plants:
        from phenomot.vision.detectors.leaves import LeafDetector

        return LeafDetector()
    try:
        return _animal_detector(frames, cache)
    except UnsuitedError as no_animals:
        plants = f"Not plants: {no_plants}. " if no_plants else ""
        raise InputError(
            f"{frames.path}: no detector without training suits these frames. {plants}Not animals "
            f"on a steady background: {no_animals}. Label about ten frames, run phenomot train, "
            "and give its result as --model."
        ) from None


def shows_plants(frames: Frames, cache: Cache | None = None) -> bool:
    """Return whether a sequence shows green plants that grow in front of a fixed camera."""
    with Cache() as scratch:
        return not _why_no_plants(frames, cache or scratch)


def glimpses(frames: Frames) -> list[Bytes]:
    """Return a few frames from all over a sequence."""
    return [pixels for _, pixels in frames.stream(frames.landmarks(_GLIMPSES))]


def _key(frames: Frames, count: int, *more: object) -> str:
    stamps = [frames.stamp(index) for index in frames.landmarks(count)]
    return key_of(*more, frames.signature, stamps)


def _why_no_plants(frames: Frames, cache: Cache) -> str:
    steps = np.diff(frames.clock.seconds) if frames.clock.seconds is not None else np.zeros(0)
    brisk = bool(len(steps) and np.median(steps) < _SLOW)
    if (known := cache.get(key := _key(frames, _GLIMPSES, "plants-1", brisk))) is None:
        places = frames.landmarks(_GLIMPSES)
        greens = [green_of(pixels, _SIDE) for _, pixels in frames.stream(places)]
        cache.put(key, known := _judge(greens, brisk).encode())
    return known.decode()


def _judge(greens: Sequence[Bytes], brisk: bool) -> str:
    """Return why some frames' masks of green are not those of plants; nothing if they are."""
    shares = np.array([green.mean() for green in greens if green.sum() >= 10])
    if not len(shares) or len(shares) < 0.4 * len(greens):
        return "there is little or no green"
    greens = [green for green in greens if green.sum() >= 10]
    if shares.min() > 0.55:
        return "nearly everything is green"
    if np.median([_solid_share(green) for green in greens]) < 0.5:
        return "the green is scattered rather than in leaves"
    if len(greens) > 1 and np.median([_stays(*pair) for pair in pairwise(greens)]) < 0.5:
        return "the green does not stay in one place"
    # A time lapse that was saved as a video has a video's rate, but its plants grow.
    if brisk and shares[-1] < 1.25 * shares[0]:
        return "the green does not grow (give --detector plants if it is a plant all the same)"
    return ""


def _solid_share(green: Bytes) -> float:
    """Return the share of green that lies in patches of some size."""
    areas = cv2.connectedComponentsWithStats(green)[2][1:, cv2.CC_STAT_AREA]
    return 1.0 if len(areas) < 50 else float(areas[areas >= 40].sum() / areas.sum())


def _stays(before: Bytes, after: Bytes) -> float:
    """Return the share of the earlier green that is near green later. A turned pot's is."""
    after = np.asarray(
        cv2.resize(after, before.shape[::-1], interpolation=cv2.INTER_NEAREST), np.uint8
    )
    largest = cv2.connectedComponentsWithStats(after)[2][1:, cv2.CC_STAT_AREA].max(initial=0)
    away = cv2.distanceTransform(1 - after, cv2.DIST_L2, 3)
    return float(np.mean(away[before > 0] < np.sqrt(largest)))


def _animal_detector(frames: Frames, cache: Cache) -> AnimalDetector:
    if (known := cache.get(key := _key(frames, _SAMPLES, "animals-6"))) is not None:
        return AnimalDetector.from_bytes(known)
    samples = [within(pixels, SIDE) for _, pixels in frames.stream(frames.landmarks(_SAMPLES))]
    detector = AnimalDetector.fit(samples)
    cache.put(key, detector.to_bytes())
    return detector
