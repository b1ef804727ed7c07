"""Dates as people write them, with day, month and year in any order.

`order` is "dmy", "mdy" or "ymd". Without it, all the dates of a series decide together, and a
series that fits two orders is refused.
"""

import re
from collections.abc import Sequence
from datetime import date, datetime

import numpy as np

from phenomot.data.arrays import Floats
from phenomot.errors import InputError

_IN_CELL = re.compile(r"(?<![\d:])(\d{1,4})([-/.]) ?(\d\d?)\2 ?(\d{1,4})(?![\d:])\.?")


class UnclearDateError(InputError):
    """Dates fit more than one order of day, month and year."""


def elapsed(dates: Sequence[datetime]) -> Floats:
    """Return (N,) seconds since the earliest of some dates."""
    start = min(dates)
    return np.array([(moment - start).total_seconds() for moment in dates])


def parse_dates(texts: Sequence[str], order: str | None = None) -> list[datetime | None]:
    """Return the date and time that each text spells, or None for one that spells no whole date."""
    try:
        return [datetime.fromisoformat(text) for text in texts]
    except ValueError:
        pass
    found = [_IN_CELL.search(text) for text in texts]
    numeric = [m for m in found if m]
    dotted = all(m[2] == "." for m in numeric)
    days = calendar_days(
        [m.group(1, 3, 4) for m in numeric], order, dotted, [m.string for m in numeric]
    )
    if days is None:
        # Leave out only the dates that no order explains, so that a message can point at them.
        fits = [m and calendar_days([m.group(1, 3, 4)], order, dotted, None) for m in found]
        if not all(fit for fit, m in zip(fits, found, strict=True) if m):
            return [
                datetime.min if fit or not m else None for fit, m in zip(fits, found, strict=True)
            ]
        raise UnclearDateError(
            "some dates have the day first and others the month. Write them all like 2024-03-04."
        )
    in_order = iter(days)
    return [
        _spelled(f"{text[: m.start()]}{next(in_order)}{text[m.end() :]}" if m else text)
        for text, m in zip(texts, found, strict=True)
    ]


def calendar_days(
    triples: Sequence[Sequence[str]], order: str | None, dotted: bool, shown: Sequence[str] | None
) -> list[date] | None:
    """Return the days under the one order that fits. With `shown`, two that fit are refused."""
    # Nobody writes the month first with dots, or a short year first with slashes.
    dashed = shown is not None and any("-" in text for text in shown[:1])
    orders = [order] if order else ["dmy"] if dotted else ["dmy", "mdy", *["ymd"] * dashed]
    readings = []
    for one in orders:
        try:
            readings.append([_day(triple, one) for triple in triples])
        except ValueError:
            continue
    for other in readings[1:]:
        for text, first, second in zip(shown or (), readings[0], other, strict=False):
            if first != second:
                raise UnclearDateError(
                    f"'{text}' may be {first.day} {first:%B %Y} or {second.day} {second:%B %Y}. "
                    "Say which with --date-order dmy, mdy or ymd."
                )
    return readings[0] if readings else None


def _day(triple: Sequence[str], order: str) -> date:
    part = dict(zip("ymd" if len(triple[0]) == 4 else order, triple, strict=True))
    if len(part["y"]) not in (2, 4):
        raise ValueError(part["y"])
    year = int(part["y"]) if len(part["y"]) == 4 else datetime.strptime(part["y"], "%y").year
    return date(year, int(part["m"]), int(part["d"]))


def _spelled(text: str) -> datetime | None:
    from dateutil import parser

    text = re.sub(r"^(\d{4}):(\d\d):(\d\d) ", r"\1-\2-\3 ", text)  # EXIF
    try:
        # The parser takes what a text leaves out from a default, so two defaults expose it.
        first, second = (parser.parse(text, default=datetime(2000 + n, n, n)) for n in (1, 3))
    except (ValueError, OverflowError):
        return None
    return first if first == second else None
