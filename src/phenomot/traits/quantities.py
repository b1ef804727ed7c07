"""Settings that carry their unit, and so keep their meaning when a scale or a rate is added."""

from dataclasses import dataclass

from phenomot.data import Detections
from phenomot.errors import InputError
from phenomot.traits.schema import Units
from phenomot.units import MILLIMETRES, SECONDS, Dimension, Quantity


@dataclass(frozen=True)
class Converter:
    """Turns settings into the units of one sequence's tables.

    Attributes:
        pixel: The side of a pixel, in the tables' unit of length.
        body: The usual body length, in the same unit; 0 for points, and NaN without any rows.
        frame: The time between frames, in the tables' unit of time.
    """

    units: Units
    pixel: float
    body: float
    frame: float

    def __call__(self, text: str, dimension: Dimension) -> float:
        given = Quantity.parse(text, dimension)
        length = self._length(given) if given.length else 1.0
        time = self._time(given) if given.time else 1.0
        return given.amount * (length / time if dimension == "speed" else length * time)

    def _length(self, given: Quantity) -> float:
        if given.length == "px":
            return self.pixel
        if given.length == "bl":
            if self.body == 0:
                raise InputError(f"'{given.text}': points have no body length. Write it in px.")
            return self.body
        if self.units.length != "mm":
            raise InputError(
                f"'{given.text}' needs a scale. Give --mm-per-pixel, or write it in px."
            )
        return MILLIMETRES[str(given.length)]

    def _time(self, given: Quantity) -> float:
        if given.time not in SECONDS:
            return self.frame
        if self.units.time == "frames":
            raise InputError(
                f"'{given.text}' needs the time between frames. Give --fps or --interval, or write "
                "it in frames."
            )
        return SECONDS[given.time] / SECONDS[self.units.time]


def speed_with_unit(speed: float, tracks: Detections) -> str:
    """Return a bare speed with the unit that it has for some tracks now, to be stored that way."""
    by_depth = tracks.setup.camera is not None and "depth" in tracks.rows.columns
    length = "mm" if tracks.facts.mm_per_pixel or by_depth else "px"
    return f"{float(speed)!r}{length}/{'frame' if tracks.clock.seconds is None else 's'}"
