"""The result folder of each sequence."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

from phenomot import formats
from phenomot.errors import InputError
from phenomot.experiment.inputs import Input
from phenomot.experiment.records import CALIBRATION, EXPERIMENT, RUN, TABLES, TRACKS
from phenomot.experiment.results import Result, holds_results, subfolders

# What a run can leave in a sequence's folder before its first results.
_WORKING = {"cache", "edits"}
_WITH_CACHE = {"detector.safetensors", "arenas.json"}  # without a cache, they are the user's
_RESERVED = (EXPERIMENT, CALIBRATION, TABLES, "report.html", "figures")


def named(inputs: Sequence[Input], out: Path, stored: Sequence[Result]) -> list[Input]:
    """Give each sequence a folder in `out` that holds neither another's results nor other files.

    A sequence keeps the folder of its earlier run. So does one that has been moved since, or copied
    along with `out`. One that has been renamed takes its folder along.

    Args:
        stored: The results in `out` whose run.json can be read.
    """
    taken = {_folded(name) for name in _RESERVED}
    taken |= {_folded(file.name) for file in out.iterdir() if file.is_file()}
    earlier: dict[str, str] = {}  # folders by the key of their input
    unclaimed: dict[str, list[Result]] = {}  # by mark
    keys = {one.key for one in inputs}
    for result in sorted(stored, key=lambda one: one.name != one.record["name"]):  # copies last
        taken.add(_folded(result.name))
        if earlier.setdefault(result.key, result.name) == result.name and result.key not in keys:
            unclaimed.setdefault(result.origin["mark"], []).append(result)
    for folder in subfolders(out):
        if _folded(folder.name) in taken:
            continue
        if owner := _owner(folder, inputs):
            earlier.setdefault(owner.key, folder.name)
        if owner or not _is_free(folder):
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
        origin = result.origin
        was, content = Path(origin["path"]), origin.get("content")
        is_file = one.source is not None and one.source.path.is_file()
        # Many files of detections begin alike. Release 0.1.0 knew pictures by their mark alone.
        same = content == one.content(int(content.partition(":")[0])) if content else not one.source
        if content and is_file and not same:
            continue
        moved = not was.exists() or _is_copy(one.path, was, result.folder)
        # Photos are grouped anew when a second subject or day joins them, or under a pattern.
        are_photos = origin["detections"] is None and one.source is None and one.path.is_dir()
        regrouped = are_photos and one.path in (was, was.parent)
        if moved and was.name == one.path.name:
            alike.remove(result)
            return result.name
        if regrouped or (moved and same):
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


def _owner(folder: Path, inputs: Sequence[Input]) -> Input | None:
    """Return the input of results that have lost their run.json: their tracks still name it."""
    if not holds_results(folder) or (place := _tracked_from(folder)) is None:
        return None
    own = [one for one in inputs if place in (one.path, one.media, one.source and one.source.path)]
    named = [one for one in own if folder.name in (one.name, *islice(_names(one, True), 1))]
    return next(iter(own if len(own) == 1 else named), None)


def _tracked_from(folder: Path) -> Path | None:
    try:
        facts = formats.read(folder / TRACKS, "parquet").facts
    except InputError:
        return None
    return Path(place) if (place := facts.source or facts.media) else None


def _is_free(folder: Path) -> bool:
    """Return whether a folder without a run.json can go to the sequence of its name."""
    if holds_results(folder):
        return (place := _tracked_from(folder)) is None or not place.exists()
    names = {path.name for path in folder.iterdir() if not path.name.startswith(".")}
    return names <= (_WORKING | _WITH_CACHE if "cache" in names else _WORKING)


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
