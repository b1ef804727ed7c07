"""Which videos, stacks and folders of photos a path holds."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from phenomot.data.dates import FEW
from phenomot.data.order import natural_sorted
from phenomot.data.series import OTHERS, WHOLE, is_moment, series_in
from phenomot.data.suffixes import IMAGES, VIDEOS
from phenomot.errors import PhenomotWarning

#: A folder with one of these names holds the frames of the folder above it.
FRAME_FOLDERS = ("img1", "images", "img", "rgb", "color", "frames")
# Pictures in these are about the frames, and some hold the answers.
_NOT_FRAMES = ("labels", "label", "gt", "masks", "annotations", "depth", "__macosx")
_RESULT_MARKS = ("run.json", "experiment.json")


@dataclass(frozen=True)
class Recording:
    """One sequence of frames that has not been opened yet.

    Attributes:
        name: After its file's stem or its folder.
        path: The video, stack or folder of photos, for `open_frames`.
        home: The file or folder that stands for it: for plant/images/, plant/.
        part: Which series of the folder it is, if the photos' names show several.
        photos: The names of that series.
    """

    name: str
    path: Path
    home: Path
    part: str | None = None
    photos: tuple[str, ...] = ()

    @classmethod
    def of(cls, path: Path) -> Self:
        """Return the recording that is a file, or the photos in a folder."""
        path = path.absolute()
        if path.is_file():
            return cls(path.stem, path, path)
        home = path.parent if path.name.lower() in FRAME_FOLDERS else path
        return cls(home.name or path.name, path, home)


def find(path: str | Path, split: bool = True) -> list[Recording]:
    """Return the recordings at or under a path. Labels, depth images and results are left out.

    Without `split`, a folder's photos are one recording, whatever their names show.
    """
    path = Path(path).resolve()
    if path.is_file():
        known = path.suffix.lower() in IMAGES + VIDEOS
        return [Recording.of(path)] if known else []
    if not path.is_dir():
        return []
    # A lone picture among other things is a thumbnail or a figure.
    found = list(_walk(path, set())) or _of_photos(path, photos_in(path))
    if split:
        return found
    wholes = (replace(Recording.of(one.path), part=WHOLE) if one.part else one for one in found)
    return list(dict.fromkeys(wholes))


def photos_in(folder: Path) -> list[str]:
    """Return the names of a folder's photos, in natural order.

    They may lie in a folder for each day, such as day3/plant1.jpg, if that has one of each subject.
    """
    entries = _entries(folder)
    own = _photos_among(entries)
    days = [entry for entry in entries if len(own) < 3 and _is_a_day(entry)]
    names = [f"{day.name}/{name}" for day in days for name in _photos_among(_entries(day))]
    if len(days) < 2 or len(names) < 2:
        return own
    series = series_in(names).values() or [names]
    sittings = sum(len({name.partition("/")[0] for name in some}) for some in series)
    return names if sittings >= (1 - FEW) * len(names) else own


def _is_a_day(entry: Path) -> bool:
    if not (is_moment(entry.name) and entry.is_dir()) or _is_result(entry):
        return False
    return not any(one.suffix.lower() in VIDEOS or one.is_dir() for one in entry.iterdir())


def _photos_among(entries: list[Path]) -> list[str]:
    return [p.name for p in entries if p.suffix.lower() in IMAGES and not p.is_dir()]


def _entries(folder: Path) -> list[Path]:
    return natural_sorted(p for p in folder.iterdir() if not p.name.startswith((".", "~$")))


def _of_photos(folder: Path, names: list[str]) -> list[Recording]:
    whole = Recording.of(folder)
    if len(series := series_in(names)) > 1:
        if strays := series.get(OTHERS):
            message = f"{folder}: left out, as photos of no subject: {', '.join(strays[:5])}."
            warnings.warn(message, PhenomotWarning, stacklevel=2)
        parts = [part for part in series if part != OTHERS]
        return [
            replace(whole, name=_name_of(whole, part), part=part, photos=tuple(series[part]))
            for part in parts
        ]
    return [whole] if names else []


def _name_of(whole: Recording, part: str) -> str:
    """A sample sheet knows plant2 by that name. Mere numbers need the folder's beside them."""
    return part if part[0].isalpha() else f"{whole.name}-{part}"


def _walk(folder: Path, seen: set[Path]) -> Iterator[Recording]:
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    names = photos_in(folder)
    photos = [folder / name for name in names]
    if photos and photos[0].suffix.lower() in (".tif", ".tiff"):
        from phenomot.media.photos import is_stack

        if is_stack(photos[0]):
            yield from (Recording.of(p) for p in photos if is_stack(p))
            names = []
    if len(names) > 1 or (names and folder.name.lower() in FRAME_FOLDERS):
        yield from _of_photos(folder, names)
    in_days = bool(photos) and photos[0].parent != folder
    for entry in _entries(folder):
        if in_days and _is_a_day(entry):
            continue
        if entry.suffix.lower() in VIDEOS and entry.is_file():
            yield Recording.of(entry)
        elif entry.is_dir() and entry.name.lower() not in _NOT_FRAMES and not _is_result(entry):
            yield from _walk(entry, seen)


def _is_result(folder: Path) -> bool:
    return any((folder / mark).exists() for mark in _RESULT_MARKS)
