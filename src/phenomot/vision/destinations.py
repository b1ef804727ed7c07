"""Which file the detections of each recording go to."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from phenomot import media
from phenomot.errors import InputError

_FILES = (".parquet", ".csv", ".tsv", ".txt", ".json", ".xml")


def destinations(
    inputs: Sequence[Path], out: Path, overwrite: bool, name_pattern: str | None = None
) -> list[tuple[media.Recording, Path]]:
    """Return the recordings at some paths, each with a file of its own at or in `out`."""
    recordings: dict[media.Recording, None] = {}
    for path in inputs:
        if not (found := media.find(path, name_pattern)):
            fault = (
                "holds no video or photos" if path.exists() else "there is no such file or folder"
            )
            raise InputError(f"{path}: {fault}.")
        recordings |= dict.fromkeys(found)
    if out.suffix.lower() in _FILES and not out.is_dir():
        if len(recordings) > 1:
            raise InputError(f"{out}: {len(recordings)} sequences need a folder, not one file.")
        paths = [out]
    else:
        paths = [out / f"{name}.parquet" for name in _names(list(recordings))]
    if taken := [path for path in paths if path.exists() and not overwrite]:
        raise InputError(f"{taken[0]}: this file exists. Give --overwrite to replace it.")
    return list(zip(recordings, paths, strict=True))


def _names(recordings: list[media.Recording]) -> list[str]:
    """Return distinct names. Those that would be the same say in which folder they lie."""
    wanted = Counter(one.name.casefold() for one in recordings)
    used: Counter[str] = Counter()
    names = []
    for one in recordings:
        name = f"{one.home.parent.name}-{one.name}" if wanted[one.name.casefold()] > 1 else one.name
        while used[name.casefold()]:
            used[name.casefold()] += 1
            name = f"{name}-{used[name.casefold()]}"
        used[name.casefold()] += 1
        names.append(name)
    return names
