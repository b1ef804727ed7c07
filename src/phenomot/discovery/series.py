"""Which file names show one subject over time: functional dependencies among their fields.

The fields that vary are split into a subject and a time, so that each subject has each time once.
Where the names allow no such split, or several, the user is asked for a `--name-pattern`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import pairwise, takewhile
from pathlib import PurePath
from typing import TypeVar

from phenomot.data.order import natural_sorted
from phenomot.data.suffixes import VIDEOS
from phenomot.discovery import dates, filenames
from phenomot.discovery.fields import (
    Field,
    Role,
    align,
    comparable,
    is_subject_word,
    is_time_name,
    roles_of,
)
from phenomot.discovery.patterns import read_names
from phenomot.discovery.syntax import ANYTHING, SEQUENCE, TIME
from phenomot.errors import InputError, first_few

#: Names by their subject. The only subject, where the names do not say which it is, is `ONLY`.
Series = dict[str, list[str]]
ONLY = ""
#: The few names that belong to no subject, such as ruler.jpg.
OTHERS = "others"
#: As `--sequence`, it keeps together what would be taken for several.
WHOLE = "whole"

#: A folder with more photos of one subject than this is a recording, not a moment of one.
FEW_AT_ONCE = 3
_VIDEO_FRAMES = 100  # numbered photos in a day's folder, from which on they are not pots
_KOMATSUNA = re.compile(r"(?:rgb|label|depth)_(\d\d(?:_\d\d)?)_\d{3}_\d\d\.\w+")
_COPY = re.compile(r"( ?\(\d+\)|( -)? copy( \(?\d+\)?)?)(?=\.\w+$)", re.I)
_Key = TypeVar("_Key", bound=Hashable)


class UnclearNamesError(InputError):
    """File names can be read in several ways, or do not fit the pattern that was given."""


class _UnclearError(Exception):
    """Why names cannot be read, and the patterns to try on them."""

    def __init__(self, reason: str, patterns: Sequence[str] = ()) -> None:
        self.reason, self.patterns = reason, patterns


def split(names: Iterable[str], where: object, pattern: str | None = None) -> Series:
    """Return distinct names, or paths, by their subject, all in natural order.

    Raises:
        UnclearNamesError: Its message starts with `where`, and suggests patterns that fit.
    """
    listed = tuple(dict.fromkeys(names))
    try:
        return _split(listed, pattern) if listed else {}
    except _UnclearError as unclear:
        advice = _advice(listed, unclear.patterns, pattern)
        raise UnclearNamesError(f"{where}: {unclear.reason}. {advice}") from None


def subjects_in(series: Series) -> Series:
    """Return the series without the strays."""
    return {label: names for label, names in series.items() if label != OTHERS}


def has_times(names: Sequence[str]) -> bool:
    """Return whether names hold a date, or a time with its unit."""
    return Role.TIME in roles_of(align(list(map(_plain, names)))[1]).values()


def are_subjects(names: Sequence[str]) -> bool:
    """Return whether names differ only as plant1 and plant2 do, or as col0 and ein2."""
    ends = [*names[:8], *names[8:][-8:]]
    roles = roles_of(align(list(map(_plain, ends)))[1])
    varying = [field for field in roles if field.varies]
    return all(roles[f] in (Role.SUBJECT, Role.WORD, Role.CODE) for f in varying) and any(
        (roles[f] is Role.SUBJECT and not f.is_padded)
        or (f.kind != "digits" and not f.matches("."))
        for f in varying
    )


@lru_cache(maxsize=8)  # each series of a large folder asks about the same names
def _split(names: tuple[str, ...], pattern: str | None) -> Series:
    labels = _by_pattern(names, pattern) if pattern else _labels(names)
    spelled: dict[str, str] = {}
    series = defaultdict(list)
    for name in natural_sorted(names):
        label = labels.get(name, OTHERS)
        series[spelled.setdefault(comparable(label) or label, label)].append(name)
    return {label: series[label] for label in natural_sorted(series)}


def _by_pattern(names: Sequence[str], pattern: str) -> dict[str, str]:
    readings = read_names(pattern, names)
    cells = _grouped(readings, [tuple(map(comparable, one)) for one in readings.values()])
    for (_, time), same in cells.items():
        if time and len(same) > 1:
            raise _UnclearError(
                f"{same[0]} and {same[1]} have the same sequence and time under "
                f'--name-pattern "{pattern}"'
            )
    return {name: reading.sequence for name, reading in readings.items()}


def _labels(names: Sequence[str]) -> dict[str, str]:
    """Return the subject of each name that has one."""
    if all(matches := [_KOMATSUNA.fullmatch(name) for name in names]):
        labels = {match[0]: match[1] for match in matches if match}
        return labels if len(set(labels.values())) > 1 else dict.fromkeys(names, ONLY)
    if all(name.lower().endswith(VIDEOS) for name in names):
        return {name: name if len(names) > 1 else ONLY for name in names}
    known = set(names)
    copies = {n: one for n in names if (one := _COPY.sub("", n)) != n and one in known}
    if copies and len(copies) <= dates.FEW * len(names):  # left out when they are opened
        labels = _labels([name for name in names if name not in copies])
        return labels | {copy: labels[one] for copy, one in copies.items() if one in labels}
    return _by_folder(names) or _by_fields(names)


def _by_folder(names: Sequence[str]) -> dict[str, str] | None:
    """Keep apart the names in different folders, unless those are the times of one series."""
    folders = _grouped(names, map(filenames.folder_name, names))
    if len(folders) < 2:
        return None
    if all(_are_frames(folder, some) for folder, some in folders.items()):
        places = {tuple(folder.split("/")): some for folder, some in folders.items()}
    else:
        paths = (filenames.folder_name(name).split("/") for name in names)
        places = _grouped(names, (tuple(f for f in path if not _is_day(f)) for path in paths))
        if len(places) < 2 or (len(places) == len(names) and not any(map(_is_in_a_day, names))):
            return None
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*places, strict=False))))
    labels: dict[str, str] = {}
    for place, some in places.items():
        own = "/".join(f for f in place[shared:] if f.lower() not in filenames.PHOTO_FOLDERS)
        own = own or "/".join(place[-1:]) or "top"
        labels |= {name: f"{own}/{one}" if one else own for name, one in _by_fields(some).items()}
    return labels


def _are_frames(folder: str, names: Sequence[str]) -> bool:
    """Return whether a folder holds a recording of its own, as the frames of a video are."""
    last = filenames.base_name(folder)
    if len(names) <= FEW_AT_ONCE:
        return False
    if not _is_day(last) and last.lower() not in filenames.PHOTO_FOLDERS:
        return True
    stems = list(map(filenames.stem, names))
    long = len(names) >= _VIDEO_FRAMES and re.fullmatch(r"(im(g|age)_?)?\d{4,}", stems[0])
    return bool(long) or all("frame" in stem.lower() for stem in stems)


def _is_day(folder: str) -> bool:
    return is_time_name(dates.in_digits(folder))


def _is_in_a_day(name: str) -> bool:
    return any(map(_is_day, filenames.folder_name(name).split("/")))


def _by_fields(names: Sequence[str]) -> dict[str, str]:
    if len(names) > _VIDEO_FRAMES and _is_a_count(names):
        return dict.fromkeys(names, ONLY)
    kept, fields = align(list(map(_plain, names)))
    if len(kept) < (1 - dates.FEW) * len(names):
        odd = names[min(set(range(len(names))) - set(kept))]
        raise _UnclearError(f"{names[kept[0]]} and {odd} are named in different ways")
    table = _Table([names[i] for i in kept], fields)
    return dict(zip(table.names, table.labels(table.subject()), strict=True))


def _is_a_count(names: Sequence[str]) -> bool:
    """Return whether a long list is one series that differs in one number, by a look at a few."""
    if len({re.sub(r"\d+", "0", name) for name in names}) > 1:
        return False
    columns = zip(*(re.findall(r"\d+", name) for name in names), strict=True)
    varying = sum(len(set(column)) > 1 for column in columns)
    return varying == 1 and set(_by_fields(names[-8:]).values()) == {ONLY}


def _plain(name: str) -> str:
    return dates.normalised(filenames.without_suffix(name))


class _Table:
    """Names that are built alike, with their fields."""

    def __init__(self, names: list[str], fields: list[Field]) -> None:
        self.names, self.fields, self.roles = names, fields, roles_of(fields)
        self.times = self._varying(Role.TIME)
        self.is_timed = Role.TIME in self.roles.values()
        # A photo's day; its whole time, if it has no date.
        self.days = self._keys(self.times)
        if dated := [field for field in self.times if field.kind == "date"]:
            self.days = [(dates.day_of(text),) for text in dated[0].texts]

    def subject(self) -> list[Field]:
        """Return the fields that say which subject a name shows."""
        varying = [field for field in self.fields if field.varies]
        if len(varying) == 1 and not self.is_timed and self._counts(varying[0]):
            self._check_once([], varying)
            return []
        subject = self._varying(Role.SUBJECT, Role.WORD, Role.CODE)
        subject = [field for field in subject if not self._is_serial(field)]
        numbers = [field for field in varying if field not in subject + self.times]
        if not self.is_timed and not numbers and subject and self._is_running(subject[-1]):
            numbers.append(subject.pop())
        if self._count(subject) < len(self.names):  # as the 0 in Col-0 is
            subject += [f for f in numbers if self._count([*subject, f]) == self._count(subject)]
        numbers = [field for field in numbers if field not in subject]
        self._check_once(subject, self.times or numbers)
        self._check_numbers(subject, numbers)
        self._check_subjects(subject, numbers)
        self._check_rounds(subject)
        return subject

    def labels(self, subject: list[Field]) -> list[str]:
        """Return the subject of each name, as the name spells it."""
        if not subject:
            return [ONLY] * len(self.names)
        own = takewhile(lambda field: field.kind != "slash", self.fields[::-1])
        named = [field for field in own if self.roles[field] is Role.SUBJECT]
        shown = self._widened([*subject, *(field for field in named if not field.varies)])
        labels = []
        for row, name in enumerate(map(_plain, self.names)):
            runs = self._runs(dict.fromkeys(shown, SEQUENCE), row)
            labels.append("_".join(name[start:end] for start, end, _ in runs))
        return labels

    def _varying(self, *roles: Role) -> list[Field]:
        return [field for field in self.fields if field.varies and self.roles[field] in roles]

    def _keys(self, fields: Sequence[Field]) -> list[tuple[str, ...]]:
        return list(zip(*(f.values for f in fields), strict=True)) or [()] * len(self.names)

    def _count(self, fields: Sequence[Field]) -> int:
        return len(set(self._keys(fields)))

    def _counts(self, field: Field) -> bool:
        """Return whether the only field that varies numbers the photos: 7, plant7, or g."""
        return field.kind in ("digits", "hash") or field.matches("[a-z]")

    def _is_running(self, field: Field) -> bool:
        return field.kind == "digits" and field.is_padded

    def _is_serial(self, field: Field) -> bool:
        """Return whether a code is each photo's own running number, as in AA0345 or shot3."""
        if self.roles[field] is not Role.CODE or field.distinct < len(self.names):
            return False
        letters = self._varying(Role.WORD)
        return not letters and (field.is_padded or len(set(self.days)) == len(self.names))

    def _check_once(self, subject: list[Field], time: list[Field]) -> None:
        for same in _grouped(self.names, self._keys(subject + time)).values():
            if len(same) > 1:
                raise self._unclear(f"{same[0]} and {same[1]} are of the same time")

    def _check_numbers(self, subject: list[Field], numbers: list[Field]) -> None:
        """A number that comes again within a series may be a subject, such as a replicate."""
        keys = self._keys(subject)
        for field in numbers:
            pairs = list(zip(keys, field.values, strict=True))
            if len(set(pairs)) < len(pairs):
                counts_days = self.times and _pair_off(pairs, [*zip(keys, self.days, strict=True)])
                if not counts_days and (subject or self.times or not _is_a_clock(numbers)):
                    raise self._unclear(f"{self._example(field)} may be times or subjects")
            elif not self.times and not self._may_be_time(field, subject):
                raise self._unclear(f"{self._example(field)} may be times or subjects")

    def _may_be_time(self, field: Field, subject: list[Field]) -> bool:
        """Return whether a number can be taken for the time, where no plainer time varies."""
        role, place = self.roles[field], self.fields.index(field)
        if role is Role.COUNTER:
            return True
        # In 2_day1 and wt_2_2025-05-01 it may be a pot or a replicate, on the first day.
        later = [one for one in self.fields[place:] if self.roles[one] is Role.TIME]
        if any(one.kind != "date" for one in later) or (subject and self.is_timed):
            return False
        # plant_01_08 may be a day and an hour.
        before = self.fields[place - 1]
        set_off = place > 1 and not self.fields[place - 2].touches(before)
        bare = role is Role.NUMBER and before in subject and before.kind == "digits" and set_off
        return field.kind == "digits" and not bare

    def _check_subjects(self, subject: list[Field], numbers: list[Field]) -> None:
        """Words are subjects if they form a grid with the times. plant2 needs no such proof."""
        named = [field for field in subject if self.roles[field] is Role.SUBJECT]
        count = self._count(subject)
        if count < 2:
            return
        moments = self.days if self.times else self._keys(numbers)
        cells = set(zip(self._keys(subject), moments, strict=True))
        if count == len(self.names):  # The first day of an experiment, or nothing like one.
            sure = self._count(named) == count and not any(map(self._is_running, named))
            in_a_day = all(map(_is_in_a_day, self.names))
            is_plain = self.is_timed and len(set(moments)) == 1 and (sure or in_a_day)
        else:
            grid = 2 * len(cells) > count * len(set(moments)) and len(set(moments)) > 1
            even = 2 * len(self.names) > count * max(Counter(self._keys(subject)).values())
            # img_1 beside img_1_bw is a picture and something made from it.
            whole = [field for field in subject if all(field.values)]
            is_plain = self._count(named) == count or (
                grid and even and self._count(whole) == count
            )
        if not is_plain:
            unsure = next((field for field in subject if field not in named), subject[0])
            raise self._unclear(f"{self._example(unsure)} may or may not be different subjects")

    def _check_rounds(self, subject: list[Field]) -> None:
        if any(field.kind == "date" for field in self.times):
            for some in _grouped(self.names, self._keys(subject)).values():
                moments = dates.moments_in(some)
                if moments and (pair := dates.taken_in_rounds(moments)):
                    raise self._unclear(rounds_reason(some[pair[0]], some[pair[1]]))

    def _example(self, field: Field) -> str:
        other = next(i for i, value in enumerate(field.values) if value != field.values[0])
        return (
            f"'{field.texts[0]}' in {self.names[0]} and "
            f"'{field.texts[other]}' in {self.names[other]}"
        )

    def _unclear(self, reason: str) -> _UnclearError:
        """Return the error, with the splits of the varying fields that people are apt to mean."""
        varying = [field for field in self.fields if field.varies]
        serial = [f for f in varying if f.distinct == len(self.names) and f not in self.times]
        rest = [field for field in varying if field not in serial + self.times]
        numbers = [f for f in varying if f.kind == "digits" and self.roles[f] is not Role.SUBJECT]
        named = self._varying(Role.SUBJECT, Role.WORD, Role.CODE)
        times = [[field] for field in numbers[::-1]]
        if self.is_timed or not numbers:
            times = [self.times]
        splits = [
            ([field for field in some if field not in time], time)
            for some in (rest, varying)
            for time in times
        ]
        splits.append((named, [field for field in varying if field not in named]))
        row = max(range(len(self.names)), key=lambda i: sum(bool(f.texts[i]) for f in varying))
        patterns = [self._pattern(subject, time, row) for subject, time in splits if subject]
        # The plainest name stands for the photos, where others are made from them.
        plainest = min(range(len(self.names)), key=lambda i: len(self.names[i]))
        alone = self._pattern([], varying, plainest)
        suffix = PurePath(self.names[plainest]).suffix
        return _UnclearError(reason, [*patterns, alone, alone + suffix])

    def _pattern(self, subject: list[Field], time: list[Field], row: int) -> str:
        time = time or [field for field in self.fields if self.roles[field] is Role.TIME]
        marks = {field: ANYTHING for field in self.fields if field.varies}
        marks |= dict.fromkeys(self._widened(subject), SEQUENCE) | dict.fromkeys(time, TIME)
        text = dates.in_digits(filenames.without_suffix(self.names[row]))
        for start, end, mark in self._runs(marks, row)[::-1]:
            inside = text[start:end].split("/")
            text = text[:start] + "/".join([mark] * len(inside)) + text[end:]
        return text

    def _widened(self, chosen: list[Field]) -> list[Field]:
        """Add the constant fields that belong to some: plant to its 2, and -0 to Col."""
        wide = list(chosen)
        for field, following in reversed(list(pairwise(self.fields))):
            joined = field.touches(following) and field.kind in ("letters", "digits")
            if following in wide and not field.varies and (joined or is_subject_word(field)):
                wide.append(field)
        for before, field, after in zip(
            self.fields, self.fields[1:], [*self.fields[2:], None], strict=False
        ):
            gap = _plain(self.names[0])[before.spans[0][1] : field.spans[0][0]]
            joined = (field.kind, gap) in (("digits", ""), ("digits", "-"), ("letters", ""))
            leads = after is not None and after.varies and field.touches(after)
            if before in wide and joined and not field.varies and not leads:
                wide.append(field)
        return wide

    def _runs(self, marks: dict[Field, str], row: int) -> list[tuple[int, int, str]]:
        """Return where neighbouring fields with one mark start and end in a name."""
        runs: list[tuple[int, int, str]] = []
        last = None
        for field in self.fields:
            (start, end), mark = field.spans[row], marks.get(field)
            if start == end:
                continue
            if mark:
                runs.append((runs.pop()[0] if mark == last else start, end, mark))
            last = mark
        return runs


def rounds_reason(first: str, second: str) -> str:
    """Say why photos that were taken in rounds are in doubt."""
    return (
        f"{first} and {second} were taken in one of several short rounds, as when one walks from "
        "pot to pot, so they may show different subjects (if so, give each a folder or a name)"
    )


def _pair_off(first: Sequence[Hashable], second: Sequence[Hashable]) -> bool:
    """Return whether two columns say the same: each value of one has one value of the other."""
    return len(set(first)) == len(set(second)) == len(set(zip(first, second, strict=True)))


def _is_a_clock(numbers: Sequence[Field]) -> bool:
    """Return whether numbers such as 09-59-30 and 10-00-00 go on evenly, sixty to a carry."""
    if not all(field.matches(r"[0-5]\d") for field in numbers):
        return False
    rows = zip(*(field.texts for field in numbers[::-1]), strict=True)
    totals = sorted(sum(int(text) * 60**place for place, text in enumerate(row)) for row in rows)
    steps = [later - earlier for earlier, later in pairwise(totals)]
    return max(steps) <= 2 * min(steps)


def _grouped(names: Iterable[str], keys: Iterable[_Key]) -> dict[_Key, list[str]]:
    groups = defaultdict(list)
    for name, key in zip(names, keys, strict=True):
        groups[key].append(name)
    return groups


def _advice(names: Sequence[str], patterns: Sequence[str], given: str | None) -> str:
    """Suggest the patterns that do fit, each with what it would give."""
    if given:
        return "Put the part in which they differ into {sequence} or {time}."
    offers: dict[tuple[tuple[str, ...], ...], str] = {}
    for pattern in dict.fromkeys([*patterns, TIME, ANYTHING]):
        try:
            series = subjects_in(_split(tuple(names), pattern))
        except _UnclearError:
            continue
        count = sum(map(len, series.values()))
        if count > max(dates.FEW * len(names), 1) and (len(series) < count or not offers):
            gives = f"{len(series)} sequences ({first_few(list(series), 3)})"
            gives = gives if len(series) > 1 else f"one sequence of {count}"
            key = tuple(map(tuple, series.values()))
            offers.setdefault(key, f'--name-pattern "{pattern}" for {gives}')
    return f"Say how the names are built: {'; or '.join(offers.values())}."
