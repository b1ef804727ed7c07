"""The order and the times of a folder's photos, from their names and EXIF tags."""

import filecmp
import warnings
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
from PIL import ExifTags

from phenomot.data import Clock
from phenomot.data.dates import UnclearDateError, elapsed, parse_dates
from phenomot.discovery.dates import FEW, clock_of_names, dated, taken_in_rounds, undated_few
from phenomot.discovery.photos import times_of
from phenomot.discovery.series import UnclearNamesError, rounds_reason
from phenomot.errors import InputError, PhenomotWarning, first_few
from phenomot.media.frames import UnreadableError
from phenomot.media.images import opened


def clock_of_photos(
    folder: Path, names: Sequence[str], date_order: str | None, pattern: str | None = None
) -> Clock:
    """Return the order and times of photos: from their names, or else from their EXIF tags.

    A few strays, which have no time or are copies, are left out. They would cost all their time.
    Without a pattern, photos that were taken in rounds are refused: they may show several subjects.
    """
    try:
        clock = clock_of_names(names, date_order, times_of(names, folder, pattern))
        if clock.seconds is not None:
            return clock if clock.start else _to_the_second(folder, clock)
        ordered = clock.names or ()
        dates, strays = _exif_dates(folder, ordered)
        if dates and not pattern and (pair := taken_in_rounds(list(dates.values()))):
            first, second = (ordered[list(dates)[i]] for i in pair)
            raise UnclearNamesError(
                f"{folder}: {rounds_reason(first, second)}. If they show one, give "
                '--name-pattern "*".'
            )
        if not dates and not (strays := undated_few(ordered)):
            dates = dict(enumerate(dated(ordered, date_order)[0] or ()))
    except UnclearDateError as error:
        raise InputError(f"{folder}: {error}") from error
    why = "the others say when they were taken"
    twins = _twins(dates, ordered)
    twins = twins if len(twins) <= FEW * len(ordered) else []  # many are the frames of one day
    if not strays:
        why = "a copy adds nothing"
        strays = [copy for one, copy in twins if filecmp.cmp(folder / one, folder / copy, False)]
    if strays:
        are = "is" if len(strays) == 1 else "are"
        _warn(f"{folder}: {first_few(strays, 3)} {are} left out, since {why}.")
        kept = [name for name in names if name not in strays]
        return clock_of_photos(folder, kept, date_order, pattern)
    if twins:
        _warn(
            f"{folder}: {' and '.join(twins[0])} have the same time, so real time is left "
            "unknown. Remove one, or give --interval."
        )
    return _by_dates(clock, dates) if dates else clock


def _to_the_second(folder: Path, clock: Clock) -> Clock:
    """Return a clock of day numbers with EXIF's finer times and dates, if the two agree."""
    dates, _ = _exif_dates(folder, clock.names or ())
    if len(dates) < len(clock) or len(clock) < 2 or clock.seconds is None:
        return clock
    apart = np.ptp(elapsed(list(dates.values())) - clock.seconds)
    return _by_dates(clock, dates) if apart < np.diff(clock.seconds).min() else clock


def _by_dates(clock: Clock, dates: dict[int, datetime]) -> Clock:
    """Put photos in the order of their dates, which are given by position."""
    known, places = list(dates), np.arange(len(clock))
    # A damaged photo has no time, and is placed between its neighbours by name.
    seconds = np.interp(places, known, elapsed(list(dates.values())))
    seconds += 1e-3 * (places - places.clip(known[0], known[-1]))
    ranks = np.argsort(seconds, kind="stable")
    clock = replace(clock, names=tuple((clock.names or ())[i] for i in ranks))
    if len(np.unique(seconds)) < len(seconds):
        return clock
    return replace(clock, seconds=seconds[ranks], start=min(dates.values()))


def _exif_dates(folder: Path, names: Sequence[str]) -> tuple[dict[int, datetime], list[str]]:
    """Return when each sound photo was taken, and the few that do not say; nothing if many."""
    texts, silent = {}, []
    for position, name in enumerate(names):
        try:
            text = taken_at(folder / name)
        except UnreadableError:
            continue
        if text is not None:
            texts[position] = text.replace(":", "-", 2)
            continue
        silent.append(name)
        if len(silent) > FEW * len(names):
            return {}, []
    dates = [date for date in parse_dates(list(texts.values()), "ymd") if date]
    if not dates or len(dates) < len(texts):
        return {}, []
    if not all(date.tzinfo for date in dates):
        dates = [date.replace(tzinfo=None) for date in dates]
    return dict(zip(texts, dates, strict=True)), silent


def _twins(dates: dict[int, datetime], names: Sequence[str]) -> list[tuple[str, str]]:
    """Return pairs of photos of one moment. The shortest name is taken for the original's."""
    first: dict[datetime, str] = {}
    places = sorted(dates, key=lambda i: len(names[i]))
    pairs = ((first.setdefault(dates[i], names[i]), names[i]) for i in places)
    return [(one, other) for one, other in pairs if one != other]


def _warn(message: str) -> None:
    warnings.warn(message, PhenomotWarning, stacklevel=4)


def taken_at(path: Path) -> str | None:
    """Return the moment at which a photo was taken, as EXIF spells it, if it says so."""
    with opened(path) as image:
        # Pillow would decode a whole PNG in search of a tag that is almost never there.
        if image.format == "PNG" and "exif" not in image.info:
            return None
        tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
    moment, fraction, zone = (
        str(tags.get(tag, "")).strip("\0 :")
        for tag in (
            ExifTags.Base.DateTimeOriginal,
            ExifTags.Base.SubsecTimeOriginal,
            ExifTags.Base.OffsetTimeOriginal,
        )
    )
    return f"{moment}.{fraction or 0}{zone}" if moment else None
