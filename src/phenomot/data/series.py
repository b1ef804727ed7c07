"""Tells from file names alone whether they show one subject over time, or several.

A name is cut into words. Some tell the time, and the others make its label. Labels are subjects if
they differ in a word such as plant2, or if they share their times, which one series could not.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from phenomot.data.dates import DATES_IN_NAME, FEW, MONTHS, in_digits
from phenomot.data.order import loose_name, natural_key, natural_sorted

Series = dict[str, list[str]]
#: The series of the few names that belong to no subject, such as ruler.jpg.
OTHERS = "others"
#: As `--sequence`, it keeps together what would be taken for several.
WHOLE = "whole"
_FEW_A_DAY = 3  # photos of a subject in one day's folder; more are a video's frames

_KOMATSUNA = re.compile(r"(?:rgb|label|depth)_(\d\d(?:_\d\d)?)_\d{3}_\d\d\.\w+")
_KINDS = "plant|pot|tray|plate|dish|well|arena|tank|cage|plot|row|rep|camera|cam"
_UNITS = "days?|das|dap|dai|dpi|hpi|weeks?|wk|hours?|hrs?|h|min|time|timepoint|tp|zt|frame"
_DATE = "\0"  # stands for the date, and the time of day after it
_WORD = re.compile(
    rf"(?:{_KINDS})[-_ ](?:[a-ce-su-z]?\d{{1,4}}|[a-z])(?![a-z\d])"  # plant_3, but not plant_d3
    rf"|(?:{_UNITS})[-_ ]\d+|{_DATE}|[^\W_]+",
    re.I,
)
_SUBJECT = re.compile(rf"(?:{_KINDS})[-_ ]?(?:[a-z]?\d+|[a-rt-z])", re.I)
_SET_OFF = re.compile(rf"(?:{_KINDS})[-_ ][a-z]?\d+", re.I)
_TIME = re.compile(
    rf"{_DATE}|(?:{_UNITS}|{'|'.join(MONTHS)})[-_ ]?\d+|\d+(?:{_UNITS}|[dw]|[ap]m)", re.I
)
_HOUR = re.compile(r"h\d+|\d+(h|[ap]m)", re.I)  # which may need a day before it
_PERHAPS_TIME = re.compile(r"[dftw]\d+|light|dark", re.I)  # or a treatment, or a generation
_PASSING = re.compile(
    r"\d\w*|[ap]m|morning|noon|afternoon|evening|day|night|at|copy|mon|tue|wed|thu|fri|sat|sun"
    r"|(?:img|image|photo|pic|pxl|dsc[nf]?|dji|gopr)\d*",
    re.I,
)


class _Name(NamedTuple):
    """A name's words, by whether they say what it shows, or when."""

    label: tuple[str, ...]
    moment: tuple[str, ...]


def series_in(names: Iterable[str]) -> Series:
    """Return names, or paths, by the subject that they show; nothing unless that is plain."""
    return _series_in(tuple(names))


def series_of(names: Iterable[str]) -> dict[str, str]:
    """Return the series of each name, if they show several. Names may repeat."""
    series = series_in(dict.fromkeys(names))
    return {name: label for label, some in series.items() if len(series) > 1 for name in some}


def is_moment(name: str) -> bool:
    """Return whether a folder is named for a time, and for nothing else: day3, 2025-05-01."""
    bare = _without_date(name)[0]
    return bool(_TIME.fullmatch(bare) or re.fullmatch(r"[dtw]\d+", bare))


@lru_cache(maxsize=4)  # each series of a large folder asks about the same names
def _series_in(names: Sequence[str]) -> Series:
    if names and all(found := [_KOMATSUNA.fullmatch(name) for name in names]):
        return _grouped(names, [match[1] for match in found if match])
    if len({re.sub(r"\d+", "", name) for name in names}) == 1 and _is_a_count(names):
        return {}
    parsed = _telling([_parse(name) for name in names])
    keys = [tuple(map(_key, one.label)) for one in parsed]
    sizes = Counter(keys)
    strays = sum(count for key, count in sizes.items() if not key)
    if not 1 < len(sizes.keys() - {()}) <= len(names) / 2 or strays > FEW * len(names):
        return {}
    subjects = {tuple(filter(_SUBJECT.fullmatch, key)) for key in sizes if key}
    at_once = Counter(
        moment for moment, _ in set(zip((one.moment for one in parsed), keys, strict=True))
    )
    if (
        len(subjects) < 2
        and not 2 * sum(count > 1 for count in at_once.values()) > len(at_once) > 1
    ):
        return {}
    spelled = {key: "_".join(one.label) for key, one in zip(keys[::-1], parsed[::-1], strict=True)}
    labels = [spelled[key] or OTHERS for key in keys]
    folders = [name.replace("\\", "/").rpartition("/")[0] for name in names]
    if len(set(folders)) > 1 and len(names) > _FEW_A_DAY * len(
        {*zip(folders, labels, strict=True)}
    ):
        return _by_folder(names, folders, labels)
    return _grouped(names, labels)


def _by_folder(names: Sequence[str], folders: Sequence[str], labels: Sequence[str]) -> Series:
    """Make a series of each folder's frames, under its path, which others do not change."""
    subjects = Counter(folder for folder, _ in set(zip(folders, labels, strict=True)))
    paths = [
        f"{at}/{one}" if subjects[at] > 1 else at for at, one in zip(folders, labels, strict=True)
    ]
    return _grouped(names, [path or OTHERS for path in paths])


def _is_a_count(names: Sequence[str]) -> bool:
    """Return whether like names differ in one number alone. That is most long sequences."""
    columns = zip(*(re.findall(r"\d+", name) for name in names), strict=False)
    return sum(len(set(column)) > 1 for column in columns) < 2


def _without_date(name: str) -> tuple[str, tuple[str, ...]]:
    name = in_digits(name)
    for pattern in DATES_IN_NAME:
        if found := pattern.search(name):
            return pattern.sub(_DATE, name), found.group(1, 2, 3)
    return name, ()


def _parse(path: str) -> _Name:
    path = re.sub(r"(_(jpe?g|png)\.rf\.\w+)?\.[A-Za-z]\w{1,4}$", "", path.replace("\\", "/"))
    path, day = _without_date(path)
    *folders, name = path.split("/")
    label = [folder for folder in folders if folder and not is_moment(folder)]
    moment = [folder for folder in folders if is_moment(folder)]
    words = _WORD.findall(name)
    timed = bool(moment) or any(_TIME.fullmatch(w) and not _HOUR.fullmatch(w) for w in words)
    after_time = False
    for i, word in enumerate(words):
        # In plant_01_08 the numbers may be day and hour, unless something else tells the time.
        unclear = (
            _SET_OFF.fullmatch(word)
            and not timed
            and re.fullmatch(r"\d\d?|", "".join(words[i + 1 :]))
        )
        is_time = _TIME.fullmatch(word) or (
            _PERHAPS_TIME.fullmatch(word) and (after_time or not (timed or word.isalpha()))
        )
        after_time |= bool(is_time)
        (moment if is_time or unclear or _PASSING.fullmatch(word) else label).append(word)
    return _Name(tuple(label), day or tuple(moment))


def _key(word: str) -> str:
    return loose_name(re.sub("[-_ ]", "", word))


def _telling(names: Sequence[_Name]) -> list[_Name]:
    """Drop the words that one name has alone, and those that nearly all have."""
    counts = Counter(key for name in names for key in set(map(_key, name.label)))
    usable = sum(any(counts[_key(word)] > 1 for word in name.label) for name in names)

    def tells(word: str) -> bool:
        return bool(_SUBJECT.fullmatch(word)) or 1 < counts[_key(word)] < usable

    return [name._replace(label=tuple(filter(tells, name.label))) for name in names]


def _grouped(names: Sequence[str], labels: Sequence[str]) -> Series:
    series: Series = {label: [] for label in natural_sorted(set(labels))}
    for name, label in sorted(zip(names, labels, strict=True), key=lambda x: natural_key(x[0])):
        series[label].append(name)
    return series
