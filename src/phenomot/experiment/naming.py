"""The result folder of each sequence."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from phenomot.errors import InputError
from phenomot.experiment.inputs import Input, key_of
from phenomot.experiment.records import CALIBRATION, EXPERIMENT, RUN, TABLES
from phenomot.experiment.results import Result, subfolders

# What a run can leave in a sequence's folder before its first results.
_WORKING = ("cache", "edits")
_RESERVED = (EXPERIMENT, CALIBRATION, TABLES, "report.html", "figures")


def named(inputs: Sequence[Input], out: Path) -> list[Input]:
    """Give each sequence a folder in `out` that holds neither another's results nor other files.

    A sequence keeps the folder of its earlier run. So does one that has been moved since.
    """
    taken = {_folded(name) for name in _RESERVED}
    taken |= {_folded(file.name) for file in out.iterdir() if file.is_file()}
    earlier: dict[str, str] = {}  # folders by the key of their input
    orphans: dict[tuple[str, str], str] = {}  # by name and mark, where the input has gone
    for folder in subfolders(out):
        if result := _opened(folder):
            origin = result.record["inputs"][0]
            earlier[key_of(origin["path"], origin["part"])] = folder.name
            if not Path(origin["path"]).exists():
                orphans[Path(origin["path"]).name, origin["mark"]] = folder.name
        if result or not _is_ours(folder):
            taken.add(_folded(folder.name))
    wanted = Counter(_folded(one.name) for one in inputs)
    renamed = []
    for one in inputs:
        name = earlier.get(one.key)
        if name is None and orphans:
            with suppress(OSError):  # reported when the sequence is read
                name = orphans.pop((one.path.name, one.mark()), None)
        choices = _names(one, shared=wanted[_folded(one.name)] > 1)
        name = name or next(choice for choice in choices if _folded(choice) not in taken)
        taken.add(_folded(name))
        renamed.append(replace(one, name=name))
    return renamed


def _opened(folder: Path) -> Result | None:
    try:
        return Result.find(folder)
    except InputError:
        return None  # reported if a sequence asks for this folder, and no concern otherwise


def _is_ours(folder: Path) -> bool:
    names = [path.name for path in folder.iterdir()]
    started = ".lock" in names and RUN in names
    return started or all(name in _WORKING or name.startswith(".") for name in names)


def _names(one: Input, shared: bool) -> Iterator[str]:
    """Yield names for a sequence, best first. Those that would share one all say where they lie."""
    if not shared:
        yield one.name
    if parent := one.path.parent.name.lstrip("."):
        yield f"{parent}-{one.name}"
    yield from (f"{one.name}-{number}" for number in count(2))


def _folded(name: str) -> str:
    """Return a name as the file systems of macOS and Windows compare it."""
    return unicodedata.normalize("NFC", name).casefold()
