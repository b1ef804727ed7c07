"""The order in which people count files: 2.png before 10.png."""

import re
from collections.abc import Iterable
from typing import TypeVar

_Named = TypeVar("_Named")
_DIGITS = re.compile(r"([0-9]+)")


def natural_key(name: object) -> tuple[list[str | int], str]:
    """Return a sort key for a name or path, in which digits count as numbers and case is ignored."""
    text = str(name)
    parts = _DIGITS.split(text.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], text


def natural_sorted(names: Iterable[_Named]) -> list[_Named]:
    """Return names or paths in natural order."""
    return sorted(names, key=natural_key)
