"""Listing folders, and what the name of a file or folder says of its content."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from phenomot.data.order import natural_key, natural_sorted

#: A folder with one of these names, in any letter case, holds the photos of the folder above it.
PHOTO_FOLDERS = ("img1", "images", "img", "imgs", "rgb", "color", "frames", "jpegimages")
#: These hold labels or detections for the folder above them.
LABEL_FOLDERS = (
    *("labels", "label", "masks", "mask", "annotations", "gt", "det", "tra", "seg"),
    *("segmentationclass", "segmentationobject"),
)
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


def folders_in(folder: Path) -> list[Path]:
    """Return a folder's folders, but no hidden one, archive's litter or link that leads back."""
    with os.scandir(folder) as entries:
        inner = [
            folder / e.name for e in entries if e.is_dir() and not e.name.startswith((".", "__"))
        ]
    here = folder.resolve()
    return in_order(p for p in inner if not (p.is_symlink() and here.is_relative_to(p.resolve())))


def photo_folders(folder: Path) -> list[Path]:
    """Return the folders in a folder that may hold its photos, likeliest first."""
    # Usual spellings are tried, since listing a folder may mean thousands of entries.
    usual = [(name, name.title(), name.upper()) for name in PHOTO_FOLDERS[:-1]]
    spelled = ([folder / name for name in names] for names in (*usual, ("JPEGImages",)))
    return [path for paths in spelled if (path := next(filter(os.path.isdir, paths), None))]


def in_order(paths: Iterable[Path]) -> list[Path]:
    """Return the entries of one folder in natural order."""
    return sorted(paths, key=lambda path: natural_key(path.name))


def is_label_folder(folder: Path) -> bool:
    """Return whether a folder's pictures are about the frames, and may hold the answers."""
    return folder.name.lower() in (*LABEL_FOLDERS, "depth")


def is_results(folder: Path) -> bool:
    """Return whether phenomot wrote a folder."""
    return (folder / "run.json").exists() or (folder / "experiment.json").exists()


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


def without_suffix(name: str) -> str:
    """Return a path with forward slashes, and without its suffix or the hash that Roboflow adds."""
    return re.sub(r"(?<=.)(_(jpe?g|png)\.rf\.\w+)?\.[A-Za-z]\w{1,4}$", "", name.replace("\\", "/"))


def safe_name(name: str) -> str:
    """Return text from inside a file as one harmless file name, which can lead nowhere else."""
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*]+', "-", name).strip(". -")
    name = name.encode(errors="replace")[:200].decode(errors="ignore").rstrip(". ")
    return f"_{name}" if _RESERVED.fullmatch(name) else name or "unnamed"
