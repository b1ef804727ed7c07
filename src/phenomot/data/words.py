"""Numbers, times and lists as a reader wants them."""

import math
from collections.abc import Sequence
from datetime import timedelta

from phenomot.data import Clock

_SPANS = (("days", 86_400.0), ("h", 3_600.0), ("min", 60.0), ("s", 1.0))
_PLURALS = {"leaf": "leaves", "fruit": "fruit", "identity": "identities"}


def decimals(value: float | None, digits: int = 3) -> int:
    """Return how many decimals show a value to so many significant digits."""
    if not value or not math.isfinite(value):
        return 0
    return max(digits - 1 - math.floor(math.log10(abs(value))), 0)


def number(value: float | None, places: int | None = None) -> str:
    """Return three significant digits or all whole ones, unless told the decimals."""
    if value is None or not math.isfinite(value):
        return "\N{EN DASH}"
    if places is None:
        places = 0 if value == round(value) else min(decimals(value), 6)
    return f"{value:z,.{places}f}".replace("-", "\N{MINUS SIGN}")


def percent(part: float, whole: float = 1) -> str:
    """Return a share, which is never rounded to none or all."""
    share = 100 * part / whole if whole else 0
    if 0 < share < 0.1 or 99.9 < share < 100:
        return "under 0.1%" if share < 1 else "over 99.9%"
    return f"{share:.1f}%" if 0 < share < 10 or 99 < share < 100 else f"{share:.0f}%"


def plural(noun: str) -> str:
    """Return the plural of one of the report's own nouns."""
    return _PLURALS.get(noun, noun + "s")


def counted(count: int, noun: str) -> str:
    """Return "1 leaf" or "1,200 leaves"."""
    return f"{count:,} {noun if count == 1 else plural(noun)}"


def listed(items: Sequence[str], most: int = 6) -> str:
    """Return "a, b and c", or the first few and how many more."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def span_unit(seconds: float) -> tuple[str, float]:
    """Return the name and length in seconds of the unit that suits a stretch of time."""
    return next((unit for unit in _SPANS if seconds >= 2 * unit[1]), _SPANS[-1])


def duration(seconds: float) -> str:
    """Return a stretch of time in the unit that suits it."""
    name, length = span_unit(seconds)
    return f"{number(round(seconds / length, 4))} {name}"


def when(clock: Clock, index: int) -> str:
    """Return the time of a frame, as finely as the pace of the sequence calls for; or ""."""
    if clock.seconds is None:
        return ""
    seconds = float(clock.seconds[index])
    step = float(clock.seconds[-1] - clock.seconds[0]) / max(len(clock) - 1, 1)
    if clock.start is not None and (step >= 1 or len(clock) == 1):
        date = clock.start + timedelta(seconds=seconds)
        return f"{date:%Y-%m-%d %H:%M:%S}" if 0 < step < 60 else f"{date:%Y-%m-%d %H:%M}"
    if step >= 3600:
        return f"day {seconds / 86_400:.{0 if seconds % 86_400 == 0 == step % 86_400 else 2}f}"
    minutes, rest = divmod(round(abs(seconds), 2), 60)
    hours, minutes = divmod(int(minutes), 60)
    sign = "-" if seconds < 0 else ""
    lead = f"{sign}{hours}:{minutes:02}" if hours else f"{sign}{minutes}"
    return f"{lead}:{rest:05.2f}" if step < 1 else f"{lead}:{int(rest):02}"


def moment(clock: Clock, index: int) -> str:
    """Return the number and time of a frame."""
    return " \N{MIDDLE DOT} ".join(
        filter(None, [f"frame {clock.frames[index]}", when(clock, index)])
    )
