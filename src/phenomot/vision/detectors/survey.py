"""Looks at a few frames of a sequence to tell whether it shows growing plants."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from phenomot.data.arrays import Bytes
from phenomot.media import Frames
from phenomot.vision.cache import Cache, key_of
from phenomot.vision.detectors.colours import SURELY_GREEN, greenness
from phenomot.vision.resize import disc, within

_GLIMPSES = 5
_SIDE = 400
_SLOW = 60.0  # seconds between frames, from which a sequence is a time lapse


def shows_plants(frames: Frames, cache: Cache | None = None) -> bool:
    """Return whether a sequence shows green plants that grow in front of a fixed camera."""
    with Cache() as scratch:
        return _is_plants(frames, cache or scratch)


def glimpses(frames: Frames) -> list[Bytes]:
    """Return a few frames from all over a sequence."""
    return [pixels for _, pixels in frames.stream(frames.landmarks(_GLIMPSES))]


def key_for(frames: Frames, count: int, *more: object) -> str:
    """Return a cache key for what is worked out from `count` landmarks, and from `more`."""
    stamps = [frames.stamp(index) for index in frames.landmarks(count)]
    return key_of(*more, frames.signature, stamps)


def _is_plants(frames: Frames, cache: Cache) -> bool:
    steps = np.diff(frames.clock.seconds) if frames.clock.seconds is not None else np.zeros(0)
    brisk = bool(len(steps) and np.median(steps) < _SLOW)
    if (known := cache.get(key := key_for(frames, _GLIMPSES, "plants-2", brisk))) is None:
        greens = [_green(pixels) for pixels in glimpses(frames)]
        cache.put(key, known := bytes([_are_leaves(greens, brisk)]))
    return bool(known[0])


def _green(pixels: Bytes) -> Bytes:
    """Return 1 where a small copy of a frame is surely foliage, and 0 elsewhere."""
    green = greenness(np.asarray(cv2.blur(within(pixels, _SIDE), (3, 3)), np.uint8)) > SURELY_GREEN
    return np.asarray(cv2.morphologyEx(green.view(np.uint8), cv2.MORPH_OPEN, disc(1)), np.uint8)


def _are_leaves(greens: Sequence[Bytes], brisk: bool) -> bool:
    """Return whether some frames' masks of green are solid, stay in one place, and grow."""
    shares = np.array([green.mean() for green in greens if green.sum() >= 10])
    if not len(shares) or len(shares) < 0.4 * len(greens) or shares.min() > 0.55:
        return False
    greens = [green for green in greens if green.sum() >= 10]
    if np.median([_solid_share(green) for green in greens]) < 0.5:
        return False
    if len(greens) > 1 and np.median([_stays(*pair) for pair in pairwise(greens)]) < 0.5:
        return False
    # A time lapse that was saved as a video has a video's rate, but its plants grow.
    return not brisk or bool(shares[-1] >= 1.25 * shares[0])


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
