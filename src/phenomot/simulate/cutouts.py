"""Objects as cutouts. The same ones give the truth and the picture, so that both agree."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from phenomot.data import masks
from phenomot.data.arrays import Bools, Bytes, Floats
from phenomot.data.table import COLUMNS, MASK
from phenomot.simulate.detector import VISIBLE

Window = tuple[slice, slice]
# An object with fewer pixels in sight, or a smaller share of itself, is left out of the truth.
_FEWEST_PIXELS = 8
_SMALLEST_SHARE = 0.15


@dataclass(frozen=True, eq=False)
class Cutout:
    """An object's pixels.

    Attributes:
        corner: (x, y) of the cutout's top-left in the frame.
        inside: (h, w) the pixels that belong to the object.
        colour: (h, w, 3) RGB from 0 to 255, or None when only the outline was asked for.
    """

    corner: tuple[int, int]
    inside: Bools
    colour: Floats | None = None

    def moved(self, dx: float, dy: float = 0) -> "Cutout":
        """Return this cutout shifted by whole pixels."""
        corner = self.corner[0] + round(dx), self.corner[1] + round(dy)
        return Cutout(corner, self.inside, self.colour)

    def windows(self, size: tuple[int, int]) -> tuple[Window, Window]:
        """Return where the cutout meets a frame of `size`: in the frame, and in the cutout."""
        (x, y), (height, width) = self.corner, self.inside.shape
        left, top = max(x, 0), max(y, 0)
        right, bottom = max(min(x + width, size[0]), left), max(min(y + height, size[1]), top)
        return np.s_[top:bottom, left:right], np.s_[top - y : bottom - y, left - x : right - x]


def own_axes(
    x: float, y: float, angle: float, length: float, width: float
) -> tuple[tuple[int, int], Floats, Floats]:
    """Cover a turned rectangle centred on (x, y) with pixels.

    Returns the corner of the cover, and each pixel's (h, w) distance along and across the
    rectangle, scaled so that its sides lie at -1 and 1.
    """
    cos, sin = np.cos(angle), np.sin(angle)
    reach_x = (abs(cos) * length + abs(sin) * width) / 2 + 2
    reach_y = (abs(sin) * length + abs(cos) * width) / 2 + 2
    left, top = int(np.floor(x - reach_x)), int(np.floor(y - reach_y))
    dx = np.arange(left, x + reach_x) + (0.5 - x)
    dy = np.arange(top, y + reach_y)[:, None] + (0.5 - y)
    along = dx * (2 * cos / length) + dy * (2 * sin / length)
    return (left, top), along, dy * (2 * cos / width) - dx * (2 * sin / width)


def sightings(
    frames: Iterable[Sequence[tuple[int, Cutout]]], size: tuple[int, int], with_masks: bool
) -> pl.DataFrame:
    """Return a row for the visible part of each object, in frames numbered from 1.

    Each frame lists (track, cutout) from back to front. A negative track only covers others.
    """
    rows: list[tuple[Any, ...]] = []
    for frame, cutouts in enumerate(frames, 1):
        taken = np.zeros(size[::-1], np.bool_)
        for track, cutout in reversed(cutouts):
            there, here = cutout.windows(size)
            seen = cutout.inside[here] & ~taken[there]
            taken[there] |= seen
            corner, area = (there[1].start, there[0].start), np.count_nonzero(cutout.inside)
            if track >= 0 and (row := sighting(seen, corner, area, size if with_masks else None)):
                rows.append((frame, track, *row))
    table = sightings_table(rows)
    return table if with_masks else table.drop(MASK)


def sighting(
    seen: Bools, corner: tuple[int, int], area: int | np.integer, size: tuple[int, int] | None
) -> tuple[Any, ...] | None:
    """Return the box, visible share and mask of an object's (h, w) pixels; None if they are few.

    `area` is that of the whole object. Without the frame's `size`, the mask is None.
    """
    count = np.count_nonzero(seen)
    if count < _FEWEST_PIXELS or (share := count / area) < _SMALLEST_SHARE:
        return None
    xs, ys = np.flatnonzero(seen.any(0)), np.flatnonzero(seen.any(1))
    box = corner[0] + xs[0], corner[1] + ys[0], xs[-1] - xs[0] + 1, ys[-1] - ys[0] + 1
    return *map(float, box), share, size and masks.encode(seen, corner, size)


def sightings_table(rows: Sequence[tuple[Any, ...]]) -> pl.DataFrame:
    """Return the table of rows that each hold a frame, a track and a `sighting`."""
    schema = {name: COLUMNS[name] for name in ("frame", "track", "x", "y", "width", "height")}
    table = pl.DataFrame(rows, schema | {VISIBLE: pl.Float64(), MASK: pl.String()}, orient="row")
    return table.sort("frame", "track")


def paint(canvas: Bytes, cutout: Cutout, shadow: int = 0) -> None:
    """Lay a cutout on an (H, W, 3) canvas, with a soft shadow `shadow` pixels down and right."""
    import cv2

    assert cutout.colour is not None
    size = canvas.shape[1], canvas.shape[0]
    cover = cutout.inside.astype(np.float32)
    if shadow:
        wide = cv2.blur(np.pad(cover, shadow), (2 * shadow + 1, 2 * shadow + 1))
        there, here = Cutout(cutout.corner, wide > 0).windows(size)
        canvas[there] = canvas[there] * (1 - 0.45 * wide[here])[..., None]
    there, here = cutout.windows(size)
    alpha = cv2.GaussianBlur(cover, (3, 3), 0.55)[here][..., None]
    under = canvas[there]
    canvas[there] = under + alpha * (cutout.colour[here].clip(0, 255) - under)


def mottle(rng: np.random.Generator, size: tuple[int, int], *grains: float) -> Floats:
    """Return (H, W) smooth noise with a spread near 1: one layer for each grain size in pixels."""
    import cv2

    noise = np.zeros(size[::-1])
    for grain in grains:
        coarse = rng.standard_normal((int(size[1] / grain) + 2, int(size[0] / grain) + 2))
        noise += cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)
    noise /= len(grains) ** 0.5
    return noise


def tinted(colour: Sequence[float] | Floats, light: Floats) -> Floats:
    """Return (h, w, 3) pixels of one colour under (h, w) light."""
    return light[..., None] * np.asarray(colour, np.float64)


def to_bytes(pixels: Floats) -> Bytes:
    """Round colours into the range of an image."""
    return pixels.clip(0, 255).round().astype(np.uint8)
