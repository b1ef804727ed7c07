"""The files of a folder, and what their names say."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from phenomot.data import Clock
from phenomot.data.arrays import Ints
from phenomot.data.dates import UnclearDateError, clock_of_names
from phenomot.data.order import natural_sorted
from phenomot.errors import InputError

#: A file or folder name that speaks of labels.
LABEL_WORD = re.compile(
    r"(?<![a-z])(labels?|masks?|seg|segmentations?|annotations?|instances?|gt|man_track)(?![a-z])",
    re.I,
)
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.I)  # Devices, on Windows.


def files_in(folder: Path, suffixes: tuple[str, ...] | None = None) -> list[Path]:
    """Return the visible files of a folder in natural order; none if there is no such folder."""
    if not folder.is_dir():
        return []
    with os.scandir(folder) as entries:
        names = [
            entry.name
            for entry in entries
            if not entry.name.startswith((".", "~$"))
            and (suffixes is None or entry.name.lower().endswith(suffixes))
            and entry.is_file()
        ]
    return [folder / name for name in natural_sorted(names)]


def without(paths: list[Path], others: Sequence[Path]) -> list[Path]:
    """Return the paths that are not among some others."""
    names = {path.name for path in others}
    return [path for path in paths if path.name not in names]


def base_name(name: str) -> str:
    """Return the last part of a path that was written on any system."""
    return name.replace("\\", "/").rpartition("/")[2]


def folder_name(name: str) -> str:
    """Return all but the last part of a path that was written on any system."""
    return name.replace("\\", "/").rpartition("/")[0]


def stem(name: str) -> str:
    """Return the last part of a path, without its suffix."""
    return re.sub(r"(?<=.)\.[A-Za-z]\w{1,4}$", "", base_name(name))


def safe_name(name: str) -> str:
    """Return text from inside a file as one harmless file name, which can lead nowhere else."""
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*]+', "-", name).strip(". -")
    name = name.encode(errors="replace")[:200].decode(errors="ignore").rstrip(". ")
    return f"_{name}" if _RESERVED.fullmatch(name) else name or "unnamed"


def dated_clock(names: Sequence[str], order: str | None, where: object) -> Clock:
    """As `clock_of_names`, naming the place if the dates are unclear."""
    try:
        return clock_of_names(names, order)
    except UnclearDateError as error:
        raise InputError(f"{where}: {error}") from error


def clock_for(
    names: Sequence[str], order: str | None, where: object
) -> tuple[Clock, dict[str, int]]:
    """Return the clock of some named frames whose photos are not at hand, and each name's frame.

    Names that differ only in one number are that frame, so that a frame without a file or row
    stays a hole. Others count from 1, by the dates in them or else in natural order.
    """
    clock = dated_clock(list(dict.fromkeys(names)), order, where)
    ordered = clock.names or ()
    numbers = counter_in(ordered) if clock.seconds is None else None
    if numbers is None or not _counts_frames(ordered, numbers):
        return clock, dict(zip(ordered, clock.frames.tolist(), strict=True))
    holed = Clock.infer(numbers)
    clock = holed if len(holed) > len(numbers) else Clock(numbers, names=ordered)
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


def _counts_frames(names: Sequence[str], numbers: Ints) -> bool:
    """Return whether numbers count frames. A camera's own (IMG_4031) count other pictures too."""
    steps = np.diff(numbers)
    regular = len(steps) < 4 or 5 * np.count_nonzero(steps == steps.min()) >= len(steps)
    return bool(regular) and not re.match(r"(IMG_|_?DSC|DJI_|GOPR)", base_name(names[0]))
