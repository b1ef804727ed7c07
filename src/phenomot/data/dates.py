"""Dates as people write them, in the cells of a table and in the names of files.

`order` is "dmy", "mdy" or "ymd". Without it, all the dates of a series decide together, and a
series that fits two orders is refused.
"""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta

import numpy as np

from phenomot.data.arrays import Floats
from phenomot.data.clock import Clock
from phenomot.data.order import natural_sorted
from phenomot.errors import InputError

_YEAR = r"(?:19|20)\d\d"
_CLOCK = (
    r"(?:(?:[-_ T]+|[_ ]?at[_ ]?)?([01]\d|2[0-3]|\d(?=[-.:h]))[-_.:h]?([0-5]\d)"  # hour, minute
    r"(?:[-_.:m]?([0-5]\d)(?:[-_.]?(\d{6}|\d{3}))?)?(?!x\d))?"  # second and its fraction
)
DATES_IN_NAME = [
    re.compile(rf"(?<!\d){day}{_CLOCK}(?!\d)")
    for day in (
        rf"({_YEAR})[-_.](\d\d?)[-_.](\d\d?)(?!\d)",
        rf"({_YEAR})(\d\d)(\d\d)",
        rf"(\d\d?)[-_.](\d\d?)[-_.]({_YEAR})(?!\d)",
    )
]
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>(?:{'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?)"
_WITH_MONTH = [
    re.compile(rf"{day}[-_., ]{{0,2}}(?P<year>{_YEAR})(?!\d)", re.IGNORECASE)
    for day in (
        rf"(?<!\d)(?P<day>\d\d?)[-_. ]?{_MONTH}",
        rf"(?<![a-z]){_MONTH}[-_. ]?(?P<day>\d\d?)",
    )
]
_HALF_DAY = re.compile(
    r"(?<=[ _T])(\d\d?)((?:[-.:]\d\d){0,2})[\s_]?([ap])m(?![a-z])", re.IGNORECASE
)
#: The share of a series' photos up to which odd ones are strays.
FEW = 0.25
# Seconds, or thousandths, millionths or billionths of one, since 1970: the years 2001 to 2065.
_STAMP = re.compile(r"(?<!\d)([12]\d{9})(?:\.(\d{1,9})|((?:\d{3}){0,3}))(?!\d)")
_IN_CELL = re.compile(r"(?<![\d:])(\d{1,4})([-/.]) ?(\d\d?)\2 ?(\d{1,4})(?![\d:])\.?")


class UnclearDateError(InputError):
    """Dates fit more than one order of day, month and year."""


def dates_in_names(names: Sequence[str], order: str | None = None) -> list[datetime] | None:
    """Return the date and time in each file name, or None unless every name has one."""
    names = list(map(in_digits, names)) if names and in_digits(names[0]) != names[0] else names
    for pattern in DATES_IN_NAME if names else ():
        found = _search_all(pattern, names)
        dotted = bool(found) and found[0][0].count(".") > 1
        days = _days([m.group(1, 2, 3) for m in found], order, dotted, names) if found else None
        if days and _count_photos([m.group(4, 5, 6) for m in found]):
            return [_at_time(day, None, None, None, None) for day in days]
        if days:
            return [_at_time(day, *m.group(4, 5, 6, 7)) for day, m in zip(days, found, strict=True)]
    return [
        datetime.fromtimestamp(int(m[1]), UTC) + timedelta(seconds=float(f"0.{m[2] or m[3]}"))
        for m in _search_all(_STAMP, names)
    ] or None


def in_digits(name: str) -> str:
    """Return a name with 28Apr2025 as 2025-04-28, and with 1.30.00 PM as 13.30.00."""

    def day(match: re.Match[str]) -> str:
        month = MONTHS.index(match["month"][:3].lower()) + 1
        return f"{match['year']}-{month:02}-{int(match['day']):02}"

    def clock(match: re.Match[str]) -> str:
        return f"{int(match[1]) % 12 + 12 * (match[3].lower() == 'p'):02}{match[2] or '.00'}"

    for pattern in _WITH_MONTH:
        name = pattern.sub(day, name)
    return _HALF_DAY.sub(clock, name)


def undated_few(names: Sequence[str]) -> list[str]:
    """Return the names that have no date, if nearly all others have one."""
    plain = (in_digits(name.rpartition("/")[2]) for name in names)
    dated = [any(pattern.search(name) for pattern in DATES_IN_NAME) for name in plain]
    undated = [name for name, has in zip(names, dated, strict=True) if not has]
    return undated if len(undated) <= FEW * len(names) else []


def clock_of_names(names: Sequence[str], order: str | None = None) -> Clock:
    """Return frames 1, 2, ... for files: by the dates in their names, or else in natural order.

    The clock's `names` are in that order. It has real time if no two names share a moment.
    Names that are nothing but a time stamp keep it as their frame, as robots' data sets do.
    """
    names = natural_sorted(names)
    frames = np.arange(1, len(names) + 1)
    dates = dates_in_names([name.replace("\\", "/").rpartition("/")[2] for name in names], order)
    if dates is None and 2 * len({name.rpartition("/")[0] for name in names}) > len(names):
        dates = dates_in_names(names, order)  # a folder for each day
    if dates is None:
        return Clock(frames, names=tuple(names))
    ranks = sorted(range(len(names)), key=dates.__getitem__)
    listed = tuple(names[i] for i in ranks)
    if len(set(dates)) < len(dates):
        return Clock(frames, names=listed)
    stems = [name.rpartition(".")[0] for name in listed]
    if (
        all(stem.isdecimal() and _STAMP.fullmatch(stem) for stem in stems)
        and len({*map(len, stems)}) == 1
    ):
        frames = np.array(stems, np.int64)
    return Clock(frames, elapsed(dates)[ranks], min(dates), listed)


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
    days = _days([m.group(1, 3, 4) for m in numeric], order, dotted, [m.string for m in numeric])
    if days is None:
        # Leave out only the dates that no order explains, so that a message can point at them.
        fits = [m and _days([m.group(1, 3, 4)], order, dotted, None) for m in found]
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


def _count_photos(clocks: Sequence[tuple[str | None, ...]]) -> bool:
    """Return whether what reads as 00:01, 00:02 and so on is a running number."""
    minutes = sorted({int(minute or 0) for _, minute, _ in clocks})
    early = all(hour == "00" and second is None for hour, _, second in clocks)
    return early and minutes[0] <= 1 and minutes[-1] - minutes[0] < len(minutes)


def _search_all(pattern: re.Pattern[str], names: Sequence[str]) -> list[re.Match[str]]:
    if not names or not pattern.search(names[0]):
        return []
    found = [m for name in names if (m := pattern.search(name))]
    return found if len(found) == len(names) else []


def _days(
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


def _at_time(day: date, *clock: str | None) -> datetime:
    hour, minute, second = (int(part or 0) for part in clock[:3])
    micro = int((clock[3] or "").ljust(6, "0"))
    return datetime(day.year, day.month, day.day, hour, minute, second, micro)


def _spelled(text: str) -> datetime | None:
    from dateutil import parser

    text = re.sub(r"^(\d{4}):(\d\d):(\d\d) ", r"\1-\2-\3 ", text)  # EXIF
    try:
        # The parser takes what a text leaves out from a default, so two defaults expose it.
        first, second = (parser.parse(text, default=datetime(2000 + n, n, n)) for n in (1, 3))
    except (ValueError, OverflowError):
        return None
    return first if first == second else None
