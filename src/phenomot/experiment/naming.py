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

    A sequence keeps the folder of its earlier run. So does one that has been moved since, or copied
    along with `out`. One that has been renamed takes its folder along.
    """
    taken = {_folded(name) for name in _RESERVED}
    taken |= {_folded(file.name) for file in out.iterdir() if file.is_file()}
    earlier: dict[str, str] = {}  # folders by the key of their input
    unclaimed: dict[str, list[Result]] = {}  # by mark
    keys = {one.key for one in inputs}
    for folder in subfolders(out):
        if result := _opened(folder):
            origin = result.record["inputs"][0]
            earlier[key := key_of(origin["path"], origin["part"])] = folder.name
            if key not in keys:
                unclaimed.setdefault(origin["mark"], []).append(result)
        if result or not _is_ours(folder):
            taken.add(_folded(folder.name))
    wanted = Counter(_folded(one.name) for one in inputs)
    renamed = []
    for one in inputs:
        choices = _names(one, shared=wanted[_folded(one.name)] > 1)
        fresh = next(choice for choice in choices if _folded(choice) not in taken)
        name = earlier.get(one.key)
        if name is None and unclaimed:
            with suppress(OSError):  # reported when the sequence is read
                name = _claim(one, unclaimed.get(one.mark(), []), fresh)
        name = name or fresh
        taken.add(_folded(name))
        renamed.append(replace(one, name=name))
    return renamed


def _claim(one: Input, alike: list[Result], fresh: str) -> str | None:
    """Return the folder of an earlier input that began as this one does, and has become it."""
    for result in alike:
        origin = result.record["inputs"][0]
        was, content = Path(origin["path"]), origin.get("content")
        if content and content != one.content(int(content.partition(":")[0])):
            continue  # many files begin alike
        moved = not was.exists() or _is_copy(one.path, was, result.folder)
        # Photos are grouped anew when a second subject or day joins them, or under a pattern.
        are_photos = origin["detections"] is None and one.source is None and one.path.is_dir()
        regrouped = are_photos and one.path in (was, was.parent)
        if moved and was.name == one.path.name:
            alike.remove(result)
            return result.name
        if regrouped or (moved and content):
            alike.remove(result)
            if result.name == one.name:
                return result.name
            return result.folder.rename(result.folder.with_name(fresh)).name
    return None


def _is_copy(path: Path, was: Path, folder: Path) -> bool:
    """Return whether an input and its result folder were copied together, from where it `was`."""
    shared = [above for above in folder.parents if path.is_relative_to(above)]
    inner = path.relative_to(shared[0]).parts if shared else ()
    if was == path or not inner or was.parts[-len(inner) :] != inner:
        return False
    return (was.parents[len(inner) - 1] / folder.relative_to(shared[0]) / RUN).is_file()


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
