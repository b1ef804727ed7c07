"""Units of time and length, and amounts that are written with them.

Only the standard library is imported, so that `--help` stays quick.
"""

import re
from dataclasses import dataclass
from typing import Literal

from phenomot.errors import InputError

Dimension = Literal["length", "duration", "speed"]
SECONDS = {
    **dict.fromkeys(("us", "µs", "usec"), 1e-6),
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
    **dict.fromkeys(("w", "wk", "week", "weeks"), 604800.0),
}
_METRES = ("meter", "meters", "metre", "metres")
MILLIMETRES = {
    **{
        name: size
        for short, prefix, size in (
            ("nm", "nano", 1e-6),
            ("um", "micro", 1e-3),
            ("mm", "milli", 1.0),
            ("cm", "centi", 10.0),
            ("m", "", 1000.0),
        )
        for name in (short, *(prefix + word for word in _METRES))
    },
    # With a circumflex in front, it is UTF-8 that a spreadsheet took for Windows-1252.
    **dict.fromkeys(("\u00b5m", "\u03bcm", "\u00e2\u03bcm", "micron", "microns"), 1e-3),
    **dict.fromkeys(("inch", "inches"), 25.4),
}
_LENGTH, _TIME = "|".join([*MILLIMETRES, "px", "bl"]), "|".join([*SECONDS, "frames?"])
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
        """Read a setting such as "5mm"."""
        form, examples = _FORMS[dimension]
        found = re.fullmatch(rf"(\d*\.?\d+(?:e[-+]?\d+)?) *{form}", str(text).strip().lower())
        if not found or not float(found[1]):
            raise InputError(
                f"'{text}' is not a {dimension}. Write a number above zero with its unit, such as "
                f"{examples}."
            )
        units = found.groupdict()
        return cls(text, float(found[1]), units.get("length"), units.get("time"))
