"""The dates in file names, and the order and clock that names give their frames.

`order` is "dmy", "mdy" or "ymd". Without it, all the dates of a series decide together, and a
series that fits two orders is refused.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.data.clock import Clock
from phenomot.data.dates import UnclearDateError, calendar_days, elapsed
from phenomot.data.order import natural_key
from phenomot.discovery.elapsed import elapsed_in
from phenomot.discovery.filenames import base_name, stem
from phenomot.errors import InputError

_YEAR = r"(?:19|20)\d\d"
_CLOCK = (
    r"(?:(?:[-_ T]+|[_ ]?at[_ ]?)?([01]\d|2[0-3]|\d(?=[-.:h]))[-_.:h]?([0-5]\d)"  # hour, minute
    r"(?:[-_.:m]?([0-5]\d)(?:[-_.]?(\d{6}|\d{3}))?)?(?!x\d))?"  # second and its fraction
)
_DAYS = (
    rf"({_YEAR})[-_.](\d\d?)[-_.](\d\d?)(?!\d)",
    rf"({_YEAR})([01]\d)([0-3]\d)",
    rf"(\d\d?)[-_.](\d\d?)[-_.]({_YEAR})(?!\d)",
)
DATES_IN_NAME = [re.compile(rf"(?<!\d){day}{_CLOCK}(?!\d)") for day in _DAYS]
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
PARTS_OF_DAY = {"morning": 1, "am": 1, "noon": 2, "afternoon": 3, "pm": 3, "evening": 4}
_MONTH = rf"(?P<month>{MONTH})"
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
#: Patterns for a date alone, and for a date with its time of day or a Unix time stamp.
DAY = rf"(?<!\d)(?:{'|'.join(_DAYS)})(?!\d)"
DATE = "|".join(pattern.pattern for pattern in (*DATES_IN_NAME, _STAMP))
_TIME_WORD = re.compile(
    rf"(?<![a-z])(?:(?:(?<!\d)(\d\d?)[-_ ]?)?({MONTH})|({'|'.join(PARTS_OF_DAY)}))(?![a-z])", re.I
)
# A round of photos takes at most this share of the pause before the next. A pause is this long.
_ROUND, _PAUSE_SECONDS = 0.05, 1800


def dates_in_names(names: Sequence[str], order: str | None = None) -> list[datetime] | None:
    """Return the date and time in each file name, or None unless every name has one."""
    names = list(map(in_digits, names)) if names and in_digits(names[0]) != names[0] else names
    for pattern in DATES_IN_NAME if names else ():
        matches = _search_all(pattern, names)
        dotted = bool(matches) and matches[0][0].count(".") > 1
        days = matches and calendar_days([m.group(1, 2, 3) for m in matches], order, dotted, names)
        if days and _count_photos(matches):
            return [_at_time(day, None, None, None, None) for day in days]
        if days:
            return [_at_time(d, *m.group(4, 5, 6, 7)) for d, m in zip(days, matches, strict=True)]
    return [
        datetime.fromtimestamp(int(m[1]), UTC) + timedelta(seconds=float(f"0.{m[2] or m[3]}"))
        for m in _search_all(_STAMP, names)
    ] or None


def moments_in(names: Sequence[str]) -> list[datetime] | None:
    """Return the dates in some paths under any order that fits, for a look at their spacing."""
    for order in ("dmy", "mdy"):
        if moments := _in_paths(names, order):
            return moments
    return None


def has_clocks(names: Sequence[str]) -> bool:
    """Return whether the digits that follow the dates are times of day, not running numbers."""
    dated = (matches for one in DATES_IN_NAME if (matches := _search_all(one, names)))
    return not any(_count_photos(matches) or _may_be_tags(matches) for matches in dated)


def day_of(text: str) -> str:
    """Return the day in a match of `DATE`."""
    day = next(filter(None, (pattern.match(text) for pattern in DATES_IN_NAME)), None)
    return "-".join(day.group(1, 2, 3)) if day else str(int(text[:10]) // 86400)


def normalised(path: str) -> str:
    """Return a path with its dates in digits, and 2025-05-01/10-30 as one moment."""
    return re.sub(r"(?<=\d\d)/(?=\d\d[-.:h]\d\d(?:[-.:m]\d\d)?(?:\.\w+)?$)", "T", in_digits(path))


def taken_in_rounds(moments: Sequence[datetime]) -> tuple[int, int] | None:
    """Return two photos of one round, if photos come seconds or minutes apart with long pauses."""
    seconds = elapsed(moments)
    ranks = np.argsort(seconds, kind="stable")
    gaps = np.diff(seconds[ranks])
    ends = gaps >= _PAUSE_SECONDS
    rounds = np.split(seconds[ranks], np.flatnonzero(ends) + 1)
    if len(rounds) < 2 or 2 * sum(len(one) > 1 for one in rounds) <= len(rounds):
        return None
    is_video = np.median(gaps[~ends]) < 1
    if is_video or np.median(list(map(np.ptp, rounds))) > _ROUND * np.median(gaps[ends]):
        return None
    first = int(np.argmin(ends))
    return int(ranks[first]), int(ranks[first + 1])


def clock_of_names(
    names: Sequence[str], order: str | None = None, times: Mapping[str, str] | None = None
) -> Clock:
    """Return frames 1, 2, ... for files: by the dates or days in their names, or in natural order.

    The clock's `names` are in that order. It has real time if no two names share a moment.
    Names that are nothing but a time stamp keep it as their frame, as robots' data sets do.
    `times` holds the part of each name that tells its time, if that is known.
    """
    texts = times or {name: name for name in names}
    names = sorted(names, key=lambda name: natural_key(_TIME_WORD.sub(_as_number, texts[name])))
    frames = np.arange(1, len(names) + 1)
    dates, start = dated([texts[name] for name in names], order)
    if dates is None or len(set(dates)) == 1 < len(dates):
        seconds = elapsed_in(names)
        if seconds is None or len(set(seconds)) < len(names):
            return Clock(frames, names=tuple(names))
        return Clock(frames, np.sort(seconds), names=tuple(names[i] for i in np.argsort(seconds)))
    ranks = sorted(range(len(names)), key=dates.__getitem__)
    listed = tuple(names[i] for i in ranks)
    if len(set(dates)) < len(dates):
        return Clock(frames, names=listed)
    stems = [name.rpartition(".")[0] for name in listed]
    if all(s.isdecimal() and _STAMP.fullmatch(s) for s in stems) and len({*map(len, stems)}) == 1:
        frames = np.array(stems, np.int64)
    return Clock(frames, elapsed(dates)[ranks], start, listed)


def seconds_in(names: Sequence[str], order: str | None) -> Floats | None:
    """Return (N,) seconds by the dates or days in some paths, which several of them may share."""
    with suppress(UnclearDateError):
        dates = dated(names, order)[0]
        if dates and len(set(dates)) > 1:
            return elapsed(dates)
    return elapsed_in(names)


def dated(names: Sequence[str], order: str | None) -> tuple[list[datetime] | None, datetime | None]:
    """Return the date of each path, and the first. That stays open if one unclear day is all."""
    try:
        dates = _in_paths(names, order)
    except UnclearDateError:
        dates = _in_paths(names, "dmy")
        if dates is None or len({moment.date() for moment in dates}) > 1:
            raise
        return dates, None
    return dates, min(dates) if dates else None


def _in_paths(paths: Sequence[str], order: str | None) -> list[datetime] | None:
    return dates_in_names(list(map(base_name, paths)), order) or (
        dates_in_names(list(map(normalised, paths)), order) if "/" in "".join(paths[:1]) else None
    )


def _as_number(match: re.Match[str]) -> str:
    """Spell 30Apr, May or evening so that they sort by time."""
    if match[3]:
        return f"_{PARTS_OF_DAY[match[3].lower()]}_"
    return f"_{MONTHS.index(match[2][:3].lower()) + 1}_{match[1] or ''}"


def _may_be_tags(matches: Sequence[re.Match[str]]) -> bool:
    """Return whether the same four digits, which are no round times, come day after day."""
    if not all(m[4] and not m[6] and re.search(r"\D\d{4}$", m[0]) for m in matches):
        return False
    days, clocks = ({m.group(*groups) for m in matches} for groups in ((1, 2, 3), (4, 5)))
    recur = len(days) > 1 and 1 < len(clocks) <= len({m[0] for m in matches}) * (1 - FEW)
    return recur and any(int(minute) % 5 for _, minute in clocks)


def _count_photos(matches: Sequence[re.Match[str]]) -> bool:
    """Return whether what reads as 00:01, 00:02 and so on after some dates is a running number."""
    clocks = [m.group(4, 5, 6) for m in matches if m[4]]
    if not clocks or any(
        re.match(r"[-_ T]+\d{4}", m.string[m.end() :]) for m in matches if not m[4]
    ):
        return True  # 0060 is no time, so neither is 0059
    # Of a number with six digits, the seconds count.
    counts = sorted({int(minute + (second or "")) for _, minute, second in clocks})
    early = all(hour == "00" for hour, _, _ in clocks)
    glued = all(re.search(r"\d{4}$", m[0]) for m in matches)
    return early and glued and counts[0] <= 1 and counts[-1] - counts[0] < len(counts)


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


def _search_all(pattern: re.Pattern[str], names: Sequence[str]) -> list[re.Match[str]]:
    if not names or not pattern.search(names[0]):
        return []
    matches = [m for name in names if (m := pattern.search(name))]
    return matches if len(matches) == len(names) else []


def _at_time(day: date, *clock: str | None) -> datetime:
    hour, minute, second = (int(part or 0) for part in clock[:3])
    micro = int((clock[3] or "").ljust(6, "0"))
    return datetime(day.year, day.month, day.day, hour, minute, second, micro)


def dated_clock(
    names: Sequence[str], order: str | None, where: object, times: Mapping[str, str] | None = None
) -> Clock:
    """As `clock_of_names`, naming the place if the dates are unclear."""
    try:
        return clock_of_names(names, order, times)
    except UnclearDateError as error:
        raise InputError(f"{where}: {error}") from error


def clock_for(
    names: Sequence[str], order: str | None, where: object, times: Mapping[str, str]
) -> tuple[Clock, dict[str, int]]:
    """Return the clock of some named frames whose photos are not at hand, and each name's frame.

    Names that differ only in one number are that frame, so that a frame without a file or row
    stays a hole. Others count from 1, by the dates in them or else in natural order.
    """
    clock = dated_clock(list(dict.fromkeys(names)), order, where, times)
    ordered = clock.names or ()
    by_dates = clock.seconds is not None and dated(ordered, order or "dmy")[0]
    if clock.start or by_dates or (numbers := frame_numbers_in(ordered)) is None:
        return clock, dict(zip(ordered, clock.frames.tolist(), strict=True))
    holed = Clock.infer(numbers)
    listed = clock.seconds is None and len(holed) > len(numbers)
    clock = holed if listed else Clock(numbers, clock.seconds, names=ordered)
    return clock, dict(zip(ordered, numbers.tolist(), strict=True))


def counter_in(names: Sequence[str]) -> Ints | None:
    """Return the rising number in which alone some names differ, if there is one."""
    parts = [re.split(r"([0-9]+)", stem(name)) for name in names]
    if not parts or len({len(part) for part in parts}) > 1 or len(parts[0]) == 1:
        return None
    varying = [i for i, column in enumerate(zip(*parts, strict=True)) if len(set(column)) > 1]
    place = varying[0] if varying else len(parts[0]) - 2
    if len(varying) > 1 or place % 2 == 0 or any(int(part[place]) >= 2**63 for part in parts):
        return None
    numbers = np.array([int(part[place]) for part in parts], np.int64)
    return numbers if (np.diff(numbers) > 0).all() else None


def frame_numbers_in(names: Sequence[str]) -> Ints | None:
    """Return a counter in names that counts frames. A camera's own (IMG_4031) counts others too."""
    if (numbers := counter_in(names)) is None:
        return None
    steps = np.diff(numbers)
    regular = len(steps) < 4 or 5 * np.count_nonzero(steps == steps.min()) >= len(steps)
    by_camera = re.match(r"(IMG_|_?DSC|DJI_|GOPR)", base_name(names[0]))
    return numbers if regular and not by_camera else None
