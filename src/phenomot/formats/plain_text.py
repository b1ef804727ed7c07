"""Text files as people save them: their encoding, their separator and their column names."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from phenomot.formats import limits

HEAD_ROWS = 60  # A header is looked for among this many rows.
_SEPARATORS = "\t;|,"  # In a tie the comma loses, since it may be a decimal mark.


def utf8(raw: bytes) -> bytes:
    """Return text as UTF-8 without a byte-order mark."""
    if raw.isascii():
        return raw
    from bs4.dammit import UnicodeDammit

    return (
        UnicodeDammit(raw, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
    ).encode()


def read_text(path: Path) -> str:
    """Return the text of a file."""
    return utf8(limits.read_bytes(path)).decode()


def sniff(text: bytes) -> tuple[str, list[list[str]]]:
    """Return the separator of UTF-8 text, and the cells of its first lines that are not blank."""
    lines = [
        line[:120_000].decode(errors="replace")
        for line in islice(
            filter(bytes.strip, io.BytesIO(text.replace(b"\r", b"\n", 200))), HEAD_ROWS
        )
    ]
    best: tuple[int, str, list[list[str]]] = (0, " ", [line.split() for line in lines])
    for separator in _SEPARATORS:
        rows = [
            next(
                csv.reader(
                    [line.strip("\r\n").replace("\r", "")],
                    delimiter=separator,
                    skipinitialspace=True,
                )
            )
            for line in lines
        ]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        agree = max(widths.values(), default=0)
        if agree > best[0] and (2 * widths.total() >= len(rows) or len(rows[-1]) > 1):
            best = agree, separator, rows
    if not best[0] and len({len(row) for row in best[2][-2:]}) > 1 and not _numeric(best[2][-1]):
        return ",", [[line] for line in lines]  # One column of text.
    return best[1:]


def _numeric(row: Sequence[str]) -> bool:
    return any(re.fullmatch(r"[-+0-9.e]+", cell) for cell in row)


def unused_name(name: str, taken: Sequence[str]) -> str:
    """Return `name`, numbered if it is taken, and changed if Polars would take it for a pattern."""
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        name = f"column_{name}"
    numbered = (f"{name}_{n}" if n > 1 else name for n in range(1, len(taken) + 2))
    return next(candidate for candidate in numbered if candidate not in taken)


def plain(name: str) -> str:
    """Return a column name without letter case, spaces and punctuation."""
    return "".join(filter(str.isalnum, name.casefold()))
