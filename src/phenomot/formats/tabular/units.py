"""Units of length, as files and column names state them."""

import re

from phenomot.formats.plain_text import plain
from phenomot.units import MILLIMETRES

_ENDING = re.compile(r"(.+?)(?:[\s_.]*[(\[]([^()\[\]]+)[)\]]|[\s_.]+([^\W\d_]+)\.?)\s*")


def millimetres(unit: str | None) -> float | None:
    """Return the size of a unit such as cm or (micron); None for pixels, or for no unit."""
    return None if "/" in (unit or "") else MILLIMETRES.get(plain(unit or ""))


def of(column: str) -> float | None:
    """Return the size in millimetres of the unit that ends a name, as in x_mm or Pos. X (cm)."""
    ending = _ENDING.fullmatch(column)
    return millimetres(ending[2] or ending[3]) if ending else None


def without(column: str) -> str:
    """Return a name without the unit of length, or the word for pixels, that ends it."""
    ending = _ENDING.fullmatch(column)
    if ending and (of(column) or plain(ending[2] or ending[3]) in ("px", "pixel", "pixels")):
        return ending[1]
    return column
