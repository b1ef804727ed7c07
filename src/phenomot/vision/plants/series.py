"""The plant detector's place in a scan: which photos teach it, and what becomes of its names."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from phenomot.data import Detections, Hints
from phenomot.data.arrays import Bytes, Floats
from phenomot.data.order import natural_sorted
from phenomot.media import Frames
from phenomot.vision.cache import Cache, key_of
from phenomot.vision.clicks import Click
from phenomot.vision.detectors.leaf_network import network
from phenomot.vision.motion.registration import Sketch
from phenomot.vision.plants.detector import PlantDetector
from phenomot.vision.plants.learning import SAMPLES, Photo, learn, working_size

PLANT = "plant"  # an own column
_RECIPE = 2  # raise it when the same photos would teach another detector
_NIGHT = 0.3  # of the usual brightness
_TRIES = 12  # frames that are searched for the end of a night


def plant_detector(
    frames: Frames, cache: Cache, clicks: Sequence[Click] = (), own: bool = True
) -> PlantDetector | None:
    """Return the detector of a series; None if it shows no plant.

    Args:
        own: Whether the clicks are on these frames, rather than on another tray's.
    """
    marked = _marked(clicks)
    places = frames.spread(SAMPLES).tolist()
    examples = [(one.clicks.tolist(), one.decoys.tolist(), _digest(one.pixels)) for one in marked]
    key = key_of(
        "plants",
        _RECIPE,
        network().key,
        frames.signature,
        list(map(frames.stamp, places)),
        examples,
        own,
    )
    if (stored := cache.get(key)) is None:
        size = working_size(frames.size)
        photos = _by_day(frames, places, size)
        marked = [one.resized(size) for one in marked]
        photos, lessons = (_merged(photos, marked), []) if own else (photos, marked)
        with threadpool_limits(1):  # sums then come in one order, whatever the machine's cores
            made = learn(photos, lessons) if photos else None
        cache.put(key, stored := made.to_bytes() if made else b"")
    return PlantDetector.from_bytes(stored) if stored else None


def _digest(pixels: Bytes) -> str:
    return hashlib.sha256(pixels.data).hexdigest()


def _marked(clicks: Sequence[Click]) -> list[Photo]:
    def points(pixels: Bytes, objects: bool) -> Floats:
        chosen = [one for one in clicks if one.pixels is pixels and one.is_object == objects]
        return np.reshape([one.point for one in chosen], (-1, 2))

    pictures = {id(one.pixels): one.pixels for one in clicks}.values()
    return [Photo(one, points(one, True), points(one, False)) for one in pictures]


def _by_day(frames: Frames, places: Sequence[int], size: tuple[int, int]) -> list[Photo]:
    """Return the photos at some positions, or the nearest to them that are sound and lit."""
    read: dict[int, Photo | None] = {}

    def light(index: int) -> float:
        if index not in read:
            pixels = frames.read(index)
            blank = pixels is None or Sketch.of(pixels).blank
            read[index] = None if pixels is None or blank else Photo(pixels).resized(size)
        return float(photo.pixels.mean()) if (photo := read[index]) else 0.0

    least = _NIGHT * float(np.median([one for one in map(light, places) if one] or [0]))
    chosen = set()
    for place in places:
        way = 1 if 2 * place < len(frames) else -1
        nearby = (place + way * round(1.5**step - 1) for step in range(_TRIES))
        chosen.add(next((i for i in nearby if 0 <= i < len(frames) and light(i) > least), -1))
    return [photo for index in sorted(chosen) if (photo := read.get(index))]


def _merged(photos: Sequence[Photo], marked: Sequence[Photo]) -> list[Photo]:
    """Return the samples with each marked photo in the place of the one that is most like it."""
    merged = list(photos) or list(marked[:1])
    for one in marked:
        gaps = [
            np.abs(other.pixels[::4, ::4] - one.pixels[::4, ::4].astype(int)).mean()
            for other in merged
        ]
        place = int(np.argmin(gaps))
        taken = merged[place] is not one and len(merged[place].clicks) + len(merged[place].decoys)
        merged[place : place + (not taken)] = [one]
    return merged


def with_identities(table: Detections, hints: Hints | None) -> tuple[Detections, Hints]:
    """Return a plant detector's rows with their pots as a column, and hints that link each pot's.

    Plants stay where they are, so the tracker has nothing to decide.
    """
    names = table.rows["class"].cast(pl.String)
    pots = (
        names.cast(pl.Enum(natural_sorted(names.unique())))
        .to_physical()
        .to_numpy()
        .astype(np.int64)
    )
    order = np.lexsort((table.frames, pots))
    pairs = np.column_stack([order[:-1], order[1:]])
    hints = replace(
        hints or Hints(),
        group=pots,
        kept=np.ones(len(table), np.bool_),
        joined=pairs[pots[pairs[:, 0]] == pots[pairs[:, 1]]],
    )
    rows = table.rows.with_columns(names.alias(PLANT), pl.lit(PLANT).alias("class"))
    return table.with_rows(rows), hints
