"""Settings that carry their unit, and so keep their meaning when a scale or a rate is added."""

import re
from dataclasses import dataclass
from typing import Literal

from phenomot.data import Detections
from phenomot.errors import InputError
from phenomot.traits.schema import Units

Dimension = Literal["length", "duration", "speed"]
SECONDS = {
    "ms": 0.001,
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
    **dict.fromkeys(("w", "week", "weeks"), 604800.0),
}
_MILLIMETRES = {"um": 0.001, "µm": 0.001, "mm": 1.0, "cm": 10.0, "m": 1000.0}
_LENGTH, _TIME = "|".join([*_MILLIMETRES, "px", "bl"]), "|".join([*SECONDS, "frames?"])
_FORMS = {
    "length": (f"(?P<length>{_LENGTH})", "20px, 5mm or 2bl (body lengths)"),
    "duration": (f"(?P<time>{_TIME})", "30s, 5min or 100frames"),
    "speed": (f"(?P<length>{_LENGTH}) */ *(?P<time>{_TIME})", "40px/s, 10mm/s or 0.5bl/s"),
}


@dataclass(frozen=True)
class Quantity:
    """An amount of `length`, of `time`, or with both, of length per time."""

    text: str
    amount: float
    length: str | None
    time: str | None

    @classmethod
    def parse(cls, text: str, dimension: Dimension) -> "Quantity":
        """Read a setting such as "5mm". This finds a mistake before any work is done."""
        form, examples = _FORMS[dimension]
        found = re.fullmatch(rf"(\d*\.?\d+(?:e[-+]?\d+)?) *{form}", str(text).strip().lower())
        if not found or not float(found[1]):
            raise InputError(
                f"'{text}' is not a {dimension}. Write a number above zero with its unit, such as "
                f"{examples}."
            )
        units = found.groupdict()
        return cls(text, float(found[1]), units.get("length"), units.get("time"))


@dataclass(frozen=True)
class Converter:
    """Turns settings into the units of one sequence's tables.

    Attributes:
        pixel: The side of a pixel, in the tables' unit of length.
        body: The usual body length, in the same unit; NaN for points.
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
            return self.body
        if self.units.length != "mm":
            raise InputError(
                f"'{given.text}' needs a scale. Give --mm-per-pixel, or write it in px."
            )
        return _MILLIMETRES[str(given.length)]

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
    length = "mm" if tracks.facts.mm_per_pixel else "px"
    return f"{float(speed)!r}{length}/{'frame' if tracks.clock.seconds is None else 's'}"
