"""Names as people read them: 2.png comes before 10.png, and Plant02.csv is plant2."""

import re
import unicodedata
from collections.abc import Iterable
from typing import TypeVar

from phenomot.data.suffixes import VIDEOS

_Named = TypeVar("_Named")
_DIGITS = re.compile(r"([0-9]+)")
_SUFFIX = re.compile(
    rf"(\.(csv|tsv|txt|json|xml|parquet|xlsx|h5|tiff?)|{'|'.join(map(re.escape, VIDEOS))})$"
)


def natural_key(name: object) -> tuple[list[str | int], str]:
    """Return a sort key for a name or path, with digits as numbers and case ignored."""
    text = str(name)
    parts = _DIGITS.split(text.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], text


def natural_sorted(names: Iterable[_Named]) -> list[_Named]:
    """Return names or paths in natural order."""
    return sorted(names, key=natural_key)


def loose_name(name: str) -> str:
    """Return a name without its folders, file type and letter case, or its numbers' padding."""
    name = unicodedata.normalize("NFC", name).casefold().replace("\\", "/").rstrip("/")
    name = _SUFFIX.sub("", name.rpartition("/")[2])
    return re.sub(r"(?<![\d.])0+(?=\d)", "", re.sub(r"^(\d+)\.0$", r"\1", name))
