"""From pixels to millimetres on one flat surface, by a homography."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from phenomot.data import Detections
from phenomot.data.arrays import Bytes, Floats
from phenomot.data.facts import perspective_of
from phenomot.data.versions import check_version
from phenomot.errors import InputError
from phenomot.traits.quantities import Converter
from phenomot.traits.schema import Units
from phenomot.units import Quantity

_FORMAT = 1


class MarkerNotFoundError(InputError):
    """No ArUco marker gives a scale. Tracks can still be measured, in pixels."""


@dataclass(frozen=True, eq=False)
class Scale:
    """The scale of a sequence's frames.

    Attributes:
        matrix: (3, 3) the homography from pixels to millimetres.
        mm_per_pixel: The scale in one number; under perspective, that at the marker.
    """

    matrix: Floats
    mm_per_pixel: float

    @classmethod
    def uniform(cls, mm_per_pixel: float) -> Self:
        """Return a scale that is the same all over the frame."""
        if not 0 < mm_per_pixel < np.inf:
            raise InputError(f"The scale must be above zero, not {mm_per_pixel} mm per pixel.")
        return cls(np.diag([mm_per_pixel, mm_per_pixel, 1.0]), float(mm_per_pixel))

    @classmethod
    def from_points(cls, first: Sequence[float], second: Sequence[float], mm: float) -> Self:
        """Return the scale at which two pixels (x, y) lie `mm` apart."""
        pixels = float(np.hypot(*np.subtract(first, second)))
        if not pixels > 0:
            raise InputError(
                f"The scale's two points are both {tuple(first)}. Give two that differ."
            )
        return cls.uniform(mm / pixels)

    @classmethod
    def from_text(cls, text: str, pixel_aspect: float | None = None) -> Self:
        """As `from_points`, from "x1,y1,x2,y2,mm". The scale of oblong pixels is their height."""
        try:
            x1, y1, x2, y2, mm = map(
                float, re.split(r"[\s,;]+", text.strip().removesuffix("mm").strip())
            )
        except ValueError:
            raise InputError(
                f"'{text}' is not two points and their distance. Write x1,y1,x2,y2,mm, such as "
                "120,80,620,80,100."
            ) from None
        aspect = pixel_aspect or 1
        return cls.from_points((x1 * aspect, y1), (x2 * aspect, y2), mm)

    @classmethod
    def from_marker(cls, image: Bytes, side_mm: float) -> Self:
        """Return the scale of the plane in which a printed ArUco marker lies.

        `image` is (H, W, 3) RGB or (H, W) grey, and `side_mm` the side of the black square.
        Raises `MarkerNotFoundError` if the image shows none.
        """
        from phenomot.traits.aruco import SHORTEST_SIDE, find_marker, rectifying  # OpenCV is slow

        if (corners := find_marker(image)) is None:
            raise MarkerNotFoundError(
                "No ArUco marker was found in the photo. It must lie flat, whole and in focus, "
                f"with a white border and sides of {SHORTEST_SIDE} px or more. Or give "
                "--mm-per-pixel."
            )
        pixels = float(np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1).mean())
        flat = cls.uniform(side_mm / pixels)
        matrix = rectifying(corners, side_mm)
        return flat if matrix is None else cls(matrix, flat.mm_per_pixel)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Undo `to_json`."""
        check_version(stored.get("format_version"), _FORMAT, "The stored scale")
        return cls(np.array(stored["matrix"], np.float64), stored["mm_per_pixel"])

    def to_json(self) -> dict[str, Any]:
        """Return plain values, with a format version."""
        matrix = self.matrix.tolist()
        return {"format_version": _FORMAT, "matrix": matrix, "mm_per_pixel": self.mm_per_pixel}

    def apply(self, points: Floats) -> Floats:
        """Return (N, 2) pixels in millimetres; NaN beyond the plane's horizon."""
        placed: Floats = points @ self.matrix[:2, :2].T + self.matrix[:2, 2]
        return placed / self._divisor(points)[:, None] if self.matrix[2, :2].any() else placed

    def jacobian(self, points: Floats) -> Floats:
        """Return (N, 2, 2) how a small step in pixels at each point maps to millimetres."""
        linear, tilt = self.matrix[:2, :2], self.matrix[2, :2]
        if not tilt.any():
            return np.broadcast_to(linear, (len(points), 2, 2))
        return (linear - self.apply(points)[..., None] * tilt) / self._divisor(points)[
            :, None, None
        ]

    def _divisor(self, points: Floats) -> Floats:
        divisor = points @ self.matrix[2, :2] + self.matrix[2, 2]
        return np.where(divisor > 0, divisor, np.nan)


def scale_of(table: Detections, scale: Scale | None) -> Scale | None:
    """Return `scale`, or else the one among the table's facts."""
    given = table.facts.mm_per_pixel
    return scale or (Scale.uniform(given) if given else None)


def with_square_pixels(table: Detections, scale: Scale | None) -> Scale | None:
    """Return a scale that allows for oblong pixels. Without one, it maps to a pixel's height."""
    aspect, height = table.setup.pixel_aspect, scale.mm_per_pixel if scale else 1.0
    # A marker's homography has taken the pixels' shape into account already.
    if not aspect or (scale and perspective_of(scale.matrix, height)):
        return scale
    return Scale(np.diag([aspect * height, height, 1.0]), height)


def top_speed_in_pixels(speed: float | str, found: Detections, scale: Scale | None = None) -> float:
    """Turn a speed into one in pixels, where pixels are smallest.

    It is written with its unit, or is a bare number in the tables' unit of length.
    """
    scale, clock = scale_of(found, scale), found.clock
    if isinstance(speed, str):
        if Quantity.parse(speed, "speed").length in ("px", "bl"):
            scale = None
        units = Units("mm" if scale else "px", "frames" if clock.seconds is None else "s", False)
        sides = found.boxes[found.usable, 2:].max(axis=1)
        body = float(np.median(sides)) if len(sides) else np.inf
        frame = 1.0
        if clock.seconds is not None and len(clock) > 1:
            frame = np.ptp(clock.seconds) / clock.ticks()[-1]
        speed = Converter(units, 1.0, body, frame)(speed, "speed")
    if (scale := with_square_pixels(found, scale)) is None:
        return speed
    centres = found.centres[found.usable][:: 1 + len(found) // 1000]
    jacobian = scale.jacobian(centres)
    sizes = np.linalg.svd(jacobian[np.isfinite(jacobian).all(axis=(1, 2))], compute_uv=False)
    return speed / float(sizes.min(initial=scale.mm_per_pixel))
