"""Tells from file names alone whether they show one subject over time, or several."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from phenomot.data.dates import DATES_IN_NAME, in_digits
from phenomot.data.order import natural_key, natural_sorted

Series = dict[str, list[str]]

_KOMATSUNA = re.compile(r"(?:rgb|label|depth)_(\d\d(?:_\d\d)?)_\d{3}_\d\d\.\w+")
_KINDS = "plant|pot|tray|plate|dish|well|arena|tank|cage|plot|row|rep|camera|cam"
_COUNTED_TIME = r"(?:day|das|dap|week|hour|time|frame|[dtfw])[-_ ]?\d+"
_TELLS_TIME = re.compile(
    r"\d{4}|^(\d|im|frame|photo|pic|dsc|t\d|[ap]m\b|morning|noon|evening|night)", re.IGNORECASE
)
# In plant_01_08 the numbers may be day and hour, so a set-off number needs a time after it.
_SUBJECT = re.compile(
    rf"(?<![a-z])(?:{_KINDS})(?:[a-z]?\d+|[-_ ]?[a-z](?![a-z])"
    rf"|[-_ ][a-z]?\d+(?=[-_ /]*(?:\0|{_COUNTED_TIME}|$)))",
    re.IGNORECASE,
)


def series_in(names: Iterable[str]) -> Series:
    """Return names, or paths, by the subject that they show; nothing unless that is plain.

    It is plain from KOMATSUNA's rgb_<camera>_<plant>_<day>_<time>, from words such as plant2 or
    tray_B, from prefixes that take turns over the same dates, and from folders that repeat names.
    """
    return _series_in(tuple(names))


def series_of(names: Iterable[str]) -> dict[str, str]:
    """Return the series of each name, if they show several. Names may repeat."""
    series = series_in(dict.fromkeys(names))
    return {name: label for label, some in series.items() if len(series) > 1 for name in some}


def is_moment(name: str) -> bool:
    """Return whether a folder is named for a time, and for nothing else: day3, 2025-05-01."""
    return bool(re.fullmatch(rf"\0|{_COUNTED_TIME}", _undated(in_digits(name)), re.IGNORECASE))


@lru_cache(maxsize=4)  # each series of a large folder asks about the same names
def _series_in(names: Sequence[str]) -> Series:
    if names and all(found := [_KOMATSUNA.fullmatch(name) for name in names]):
        return _grouped(names, [match[1] for match in found if match])
    paths = [in_digits(name).replace("\\", "/") for name in names]
    for labels_of in (_subjects, _prefixes, _folders):
        labels = labels_of(paths)
        # Where each has a name of its own, as in plant1.jpg, plant2.jpg, that counts the frames.
        if labels and all(labels) and 1 < len(set(labels)) <= len(labels) / 2:
            return _grouped(names, labels)
    return {}


def _grouped(names: Sequence[str], labels: Sequence[str]) -> Series:
    series: Series = {label: [] for label in natural_sorted(set(labels))}
    for name, label in sorted(zip(names, labels, strict=True), key=lambda x: natural_key(x[0])):
        series[label].append(name)
    return series


def _untyped(path: str) -> str:
    return re.sub(r"\.[A-Za-z]\w{1,4}$", "", path)


def _undated(path: str) -> str:
    """Return a path without its file type, and with a null character in place of its date."""
    path = _untyped(path)
    return next((date.sub("\0", path, 1) for date in DATES_IN_NAME if date.search(path)), path)


def _subjects(paths: Sequence[str]) -> list[str]:
    """Label each path by its words for subjects, and by what tells those apart further."""
    if not paths or not _SUBJECT.search(_undated(paths[0])):
        return []
    labels = []
    for bare in map(_undated, paths):
        end = max((word.end() for word in _SUBJECT.finditer(bare)), default=0)
        # wt_plant1 is not mutant_plant1, but IMG_0042_plant1 goes with IMG_0043_plant1.
        labels.append(_words(bare[:end]))
    return _without_common_start(labels)


def _words(text: str) -> list[str]:
    """Return the parts of a name, less its times and a camera's running number."""
    fleeting = rf"\0|(?<![a-z\d]){_COUNTED_TIME}(?=[-_ /])|(?<![^/])(?:IMG_|DSC_?)?\d{{4,}}"
    return re.findall(r"[^/]+", re.sub(fleeting, "/", text, flags=re.IGNORECASE))


def _without_common_start(labels: Sequence[list[str]]) -> list[str]:
    skipped = 0
    while all(
        len(words) > skipped + 1 and words[skipped] == labels[0][skipped] for words in labels
    ):
        skipped += 1
    tidied = ([word.strip("-_ ") for word in words[skipped:]] for words in labels)
    return ["-".join(filter(None, words)) for words in tidied]


def _prefixes(paths: Sequence[str]) -> list[str]:
    """Label each path by what comes before its date, if those run side by side in time."""
    date = next((one for one in DATES_IN_NAME if paths and one.search(paths[0])), None)
    found = [match for path in paths if date and (match := date.search(path))]
    if not found or len(found) < len(paths):
        return []
    labels = _without_common_start([match.string[: match.start()].split("/") for match in found])
    days = Counter(
        day for day, _ in {(m.group(1, 2, 3), x) for m, x in zip(found, labels, strict=True)}
    )
    # A new camera changes the prefix once. Subjects share their days.
    if {"am", "morning"} & {label.lower() for label in labels}:
        return []
    return labels if 2 * sum(count > 1 for count in days.values()) > len(days) > 1 else []


def _folders(paths: Sequence[str]) -> list[str]:
    """Where a file name turns up in several folders, label by folder; by name if those are days."""
    parts = [_untyped(path).rpartition("/") for path in paths]
    folders, names = [part[0] for part in parts], [part[2] for part in parts]
    if len(set(names)) == len(names):
        return []
    if not all(is_moment(folder.rpartition("/")[2]) for folder in set(folders)):
        return folders
    return [] if any(map(_TELLS_TIME.search, names)) else names
