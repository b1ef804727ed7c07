"""The order in which people count files: 2.png before 10.png."""

import re
from collections.abc import Iterable
from typing import TypeVar

_Named = TypeVar("_Named")
_DIGITS = re.compile(r"([0-9]+)")
_KOMATSUNA = re.compile(r"(?:rgb|label|depth)_(\d\d(?:_\d\d)?)_\d{3}_\d\d\.\w+")


def natural_key(name: object) -> tuple[list[str | int], str]:
    """Return a sort key for a name or path, with digits as numbers and case ignored."""
    text = str(name)
    parts = _DIGITS.split(text.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], text


def natural_sorted(names: Iterable[_Named]) -> list[_Named]:
    """Return names or paths in natural order."""
    return sorted(names, key=natural_key)


def series_in(names: Iterable[str]) -> dict[str, list[str]]:
    """Return file names by plant, if they follow KOMATSUNA's: rgb_<camera>_<plant>_<day>_<time>.

    Its folders are flat, with several plants in each. Other names give an empty result.
    """
    series: dict[str, list[str]] = {}
    for name in natural_sorted(names):
        if not (match := _KOMATSUNA.fullmatch(name)):
            return {}
        series.setdefault(match[1], []).append(name)
    return series
