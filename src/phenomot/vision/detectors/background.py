"""The empty scene behind moving animals, and how a frame differs from it."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from phenomot.data.arrays import Bools, Bytes
from phenomot.vision.detectors.bodies import Body
from phenomot.vision.resize import disc, resized, zoomed

#: The share of an animal's contrast at which its outline is drawn.
OUTLINE = 0.4
_LEAST_CONTRAST = 24  # levels


def levels(samples: Sequence[Bytes]) -> tuple[Bytes, Bytes, Bytes]:
    """Return each pixel's low, middle and high value over time."""
    ranked = list(samples)
    # A bubble sort of whole pictures, which is many times quicker than sorting each pixel.
    for end in range(len(ranked) - 1, 0, -1):
        for i in range(end):
            first, second = ranked[i : i + 2]
            ranked[i], ranked[i + 1] = np.minimum(first, second), np.maximum(first, second)
    edge = len(ranked) // 10
    return ranked[edge], ranked[len(ranked) // 2], ranked[-1 - edge]


def undisturbed(samples: Sequence[Bytes]) -> Sequence[Bytes]:
    """Leave out the few frames with a hand in them, or the light off. They would outweigh all."""
    small = [np.ascontiguousarray(sample[::2, ::2]) for sample in samples]
    middle = levels(small)[1]
    shares = np.array([np.mean(difference(one, middle) > _LEAST_CONTRAST) for one in small])
    calm = shares <= 5 * np.median(shares) + 0.002
    if calm.mean() < 0.7 or calm.sum() < 3:
        return samples
    return [sample for sample, keep in zip(samples, calm, strict=True) if keep]


def difference(pixels: Bytes, background: Bytes) -> Bytes:
    """Return (h, w) the most that any colour differs, after a change of exposure is taken out."""
    now, usual = (picture[::16, ::16, 1].astype(np.float32) + 8 for picture in (pixels, background))
    gain = float(np.median(usual / now))
    even = cv2.convertScaleAbs(pixels, alpha=gain) if abs(gain - 1) > 0.01 else pixels
    red, green, blue = cv2.split(cv2.absdiff(even, background))
    return np.asarray(cv2.GaussianBlur(cv2.max(cv2.max(red, green), blue), (3, 3), 0), np.uint8)


def contrast_of(differences: Sequence[Bytes]) -> float | None:
    """Return how much the things that stand out from the noise differ; None if nothing does."""
    histograms = [cv2.calcHist([one], [0], None, [256], [0, 256]).ravel() for one in differences]
    counts = np.asarray(np.sum(histograms, axis=0, dtype=np.float64))
    noise = int(np.searchsorted(np.cumsum(counts), 0.5 * counts.sum()))
    floor = max(4 * noise, 12)
    for _ in range(4):
        above = np.cumsum(counts[floor:])
        if not len(above) or above[-1] < 2 * len(differences):
            return None
        contrast = floor + int(np.searchsorted(above, 0.85 * above[-1]))
        floor = max(floor, int(OUTLINE * contrast))
    return float(contrast) if contrast >= max(8 * noise, _LEAST_CONTRAST) else None


def blobs_in(changed: Bools, smallest: float) -> Iterator[tuple[Bools, tuple[slice, slice]]]:
    """Yield the pixels of each patch of a mask, and the rows and columns that hold them."""
    _, labels, facts, _ = cv2.connectedComponentsWithStats(changed.view(np.uint8))
    for label in np.flatnonzero(facts[1:, cv2.CC_STAT_AREA] >= smallest) + 1:
        x, y, width, height = facts[label, :4].tolist()
        span = np.s_[y : y + height, x : x + width]
        yield labels[span] == label, span


def _depth(mask: Bools) -> float:
    """Return half the width of the widest part of a mask."""
    return float(cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3).max())


def floor_of(picture: Bytes, moving: Sequence[Bools]) -> Bytes:
    """Return a picture without anything as narrow as the things that move."""
    depths = [_depth(mask) for mask in moving[::4]]
    small = zoomed(picture, 1 / np.clip(float(np.median(depths)) / 2, 1, max(picture.shape) / 32))
    return resized(cv2.medianBlur(small, 31), picture.shape[1::-1])


def plainest(choices: Sequence[Bytes], floor: Bytes, contrast: float) -> Bytes:
    """Return the first picture, except where another is much more like the floor around.

    An animal that rests for most of the time is in the median, but not in one of the extremes.
    """
    best, spots = choices[0].copy(), difference(choices[0], floor)
    for other in choices[1:]:
        own = difference(other, floor)
        better = (own < spots // 2) & (spots > 0.15 * contrast)
        best[better], spots[better] = other[better], own[better]
    return best


def without_sleepers(
    background: Bytes, floor: Bytes, samples: Sequence[Bytes], contrast: float
) -> Bytes:
    """Return a background without the animals that never leave their place.

    Those have the colour of the ones that move, and either wriggle or have their size and width.
    """
    moving = [difference(sample, background) > OUTLINE * contrast for sample in samples]
    blobs = [blob for mask in moving for blob, _ in blobs_in(mask, 4)]
    if not blobs:
        return background
    body = Body.usual(blobs)
    depth = np.median([_depth(blob) for blob in blobs[:200] if blob.sum() > body.area / 2] or 1)
    colour = np.median(np.vstack([s[m] for s, m in zip(samples, moving, strict=True)]), axis=0)
    erased = np.zeros(background.shape[:2], np.uint8)
    for spot, span in blobs_in(difference(background, floor) > OUTLINE * contrast, 4):
        size = spot.sum() / body.area
        if np.abs(np.median(background[span][spot], axis=0) - colour).max() > 0.25 * contrast:
            continue
        around = tuple(slice(max(part.start - 2, 0), part.stop + 2) for part in span)
        stirs = np.mean([mask[around].any() for mask in moving]) > 0.5
        if (stirs and size < 4) or (0.5 < size < 2.5 and 0.75 < _depth(spot) / depth < 1.4):
            erased[span] |= spot
    return np.where(cv2.dilate(erased, disc(2))[..., None] > 0, floor, background)
