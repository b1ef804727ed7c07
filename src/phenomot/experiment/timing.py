"""One clock for a sequence, from its names, its files and the settings.

Dates and day numbers say when each frame was taken, so they prevail, and a setting that
contradicts them is an error. A video's rate may be only that of playback, so a setting replaces
it. Either way, frames that are missing remain a hole in time.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from phenomot import media
from phenomot.data import Clock, Detections
from phenomot.data.arrays import Floats
from phenomot.discovery.dates import frame_numbers_in, seconds_in
from phenomot.errors import InputError
from phenomot.experiment.settings import Settings
from phenomot.units import SECONDS

_LEEWAY = 4 / 3  # by which photos that are taken by hand may be early or late
_DROPPED, _RARE = 1.75, 0.1  # a hole in time stamps is this many steps long, and this rare
_CARRY = 40  # 0959 to 1000 and 0430 to 0501 skip more than this, and are no holes


def with_time(detections: Detections, settings: Settings, place: str) -> Detections:
    """Return a table on the clock that all there is to know gives it. `place` names it."""
    clock = detections.clock
    if clock.seconds is None and detections.facts.media:
        clock = media.timed_clock(detections)
    if (interval := settings.seconds_per_frame) and len(clock) > 1:
        clock = _at_interval(clock, _names(detections), interval, settings, place)
    elif interval:
        clock = clock.with_interval(interval)
    if start := settings.start_date:
        if clock.seconds is None:
            raise InputError(
                f"{place}: --start needs the time between frames. Give --interval or --fps too."
            )
        clock = replace(clock, seconds=clock.seconds - clock.seconds[:1], start=start)
    return detections if clock is detections.clock else detections.with_clock(clock)


def _names(detections: Detections) -> Sequence[str]:
    """Return the name of each frame's file, if they all have one."""
    if names := detections.clock.names:
        return names
    with suppress(InputError):
        if frames := media.frames_of(detections):
            listed = [name for i in range(len(frames)) if (name := frames.name_of(i))]
            return listed if len(listed) == len(frames) else ()
    return ()


def _at_interval(
    clock: Clock, names: Sequence[str], interval: float, settings: Settings, place: str
) -> Clock:
    """Return the clock under a stated interval."""
    even = clock.with_interval(interval)
    assert even.seconds is not None
    steps, named = np.diff(even.seconds), seconds_in(names, settings.date_order) if names else None
    given = f"--fps {settings.fps:g}" if settings.fps else f"--interval {settings.interval}"
    if clock.seconds is None:
        if named is not None and (np.diff(named) >= 0).all():
            steps = _within_their_days(steps, named, f"{place}: {given}")
        elif names:
            steps = steps * _counted_steps(clock, names)
    else:
        own = np.diff(clock.seconds)
        dated = named is not None or clock.start is not None
        if dated and (_agree(own / steps) or _agree(own / interval)):
            return clock
        if named is not None or (dated and not settings.start):
            source = "names" if named is not None else "dates"
            remedy = ", or rename the files" if named is not None else ", or give --start with it"
            raise InputError(
                f"{place}: {given} contradicts the {source} of its frames, by which they are "
                f"usually {_spelled(float(np.median(own)))} apart. Leave it out{remedy}."
            )
        steps = steps * _stamped_steps(own / steps)
    if np.array_equal(steps, np.diff(even.seconds)):
        return even
    return replace(even, seconds=np.append(0, np.cumsum(steps)))


def _agree(ratios: Floats) -> bool:
    """Return whether steps, in intervals, are those of that interval with some frames missing."""
    return bool(np.median(ratios) * _LEEWAY >= 1 and ratios.min() <= _LEEWAY)


def _stamped_steps(ratios: Floats) -> Floats:
    """Return the (T - 1,) frame periods in each step of time stamps: more than 1 at a hole.

    Long steps that are common show only that the stamps are coarse, unless the rate is as stated.
    """
    usual = float(np.quantile(ratios, 0.5, method="lower"))
    holes = ratios > _DROPPED * usual
    as_stated = np.isclose(usual, 1, rtol=0.01) and ratios.min() * _LEEWAY >= 1
    return np.where(holes & (as_stated or holes.mean() <= _RARE), np.rint(ratios / usual), 1)


def _counted_steps(clock: Clock, names: Sequence[str]) -> Floats:
    """Return the (T - 1,) frame periods in each step, by a running number in the names."""
    even = np.ones(len(names) - 1)
    if (numbers := frame_numbers_in(names)) is None:
        return even
    if ((np.diff(numbers // 100) > 0) & (np.diff(numbers) > _CARRY)).any():
        return even
    steps = np.diff(numbers) / np.diff(clock.frames)
    periods: Floats = steps / steps.min()
    return periods if np.allclose(periods, periods.round()) else even


def _within_their_days(steps: Floats, named: Floats, setting: str) -> Floats:
    """Return (T - 1,) steps under which each frame falls on the (T,) day, or hour, of its name."""
    whole = (SECONDS[unit] for unit in ("day", "hour", "min", "s"))
    period = next((unit for unit in whole if not (named % unit).any()), 1.0)
    seconds = np.append(0, np.cumsum(steps))
    if np.ptp(seconds - named) < period:
        return steps
    days, first, day = np.unique(named, return_index=True, return_inverse=True)
    within = seconds - seconds[first][day]
    spans = np.maximum.reduceat(within, first)
    if (spans[:-1] >= np.diff(days)).any():
        raise InputError(
            f"{setting} contradicts the names of its frames, of which {np.bincount(day).max()} "
            f"lie within {_spelled(period)}. Give a shorter one, or rename the files."
        )
    # A first day with fewer frames than the next began later.
    within[day == 0] += np.clip(spans[1] - spans[0], 0, (days[1] - spans[0]) - steps[0])
    return np.asarray(np.diff(named + within))


def _spelled(seconds: float) -> str:
    unit = next((unit for unit in ("d", "h", "min") if seconds >= SECONDS[unit]), "s")
    return f"{seconds / SECONDS[unit]:.3g} {unit}"
