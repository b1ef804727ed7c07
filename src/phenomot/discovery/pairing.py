"""Finding the photos, or the video, that annotations describe."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from phenomot.data.suffixes import VIDEOS
from phenomot.discovery import filenames, series
from phenomot.discovery.filenames import files_in, photo_folders
from phenomot.discovery.photos import are_labels, photos_in


class PairedPhotos(NamedTuple):
    """The photos of some annotated frames, by their names from `folder`.

    Attributes:
        named: The photo of each frame that was asked for.
        series: All the photos of their subject.
    """

    folder: Path
    named: list[str]
    series: list[str]

    @property
    def paths(self) -> list[Path]:
        """The file of each frame that was asked for."""
        return [self.folder / name for name in self.named]


def find_photos(
    names: Sequence[str], path: Path, hint: str = "", pattern: str | None = None
) -> PairedPhotos | None:
    """Return the photos for the frame names in an annotation file or folder, if each has one.

    `hint` is the path that the annotations give for one photo.
    """
    path = path.absolute()
    if not names or not path.exists():
        return None
    folders = {filenames.folder_name(name) for name in names}
    if len(folders) > 1 or (path.is_dir() and folders != {""}):  # a folder for each day
        for root in places(path, ""):
            if all(photos := [_photo_of(root / name.replace("\\", "/"), path) for name in names]):
                above = Path(os.path.commonpath([photo.parent for photo in photos if photo]))
                above = path if path.is_dir() and above.is_relative_to(path) else above
                named = [photo.relative_to(above).as_posix() for photo in photos if photo]
                return PairedPhotos(above, named, named)
    own = set(names) if path.is_dir() else set()
    for folder in places(path, hint):
        listed = [name for name in photos_in(folder) if not (folder == path and name in own)]
        if not listed or are_labels(listed):
            continue
        try:
            subjects, is_clear = list(series.split(listed, folder, pattern).values()), True
        except series.UnclearNamesError:
            subjects, is_clear = [], False
        for key in (filenames.stem, _numbers):
            keys = list(map(key, names))
            for some in (*subjects, listed):
                by_key = {key(name): name for name in some}
                if len(by_key) == len(some) and len(by_key.keys() & set(keys)) == len(keys):
                    named = [by_key[one] for one in keys]
                    return PairedPhotos(folder, named, some if is_clear else named)
    return None


def video_beside(path: Path) -> Path | None:
    """Return the video that a file is named after: clip.mp4 for clip.csv or clip_gt.txt."""
    videos = [
        video
        for video in files_in(path.parent, VIDEOS)
        if re.fullmatch(rf"{re.escape(video.stem)}([-_. ][^0-9].*|DLC.*)?", path.stem)
    ]
    return max(videos, key=lambda video: len(video.stem)).absolute() if videos else None


def places(path: Path, hint: str = "") -> Iterator[Path]:
    """Yield the folders in which tools keep the photos of an annotation file or folder."""
    path = path.absolute()
    own = path if path.is_dir() else path.parent
    above, of_labels = own.parent, bool(filenames.LABEL_WORD.search(own.name))
    roots = [own, *photo_folders(own), own / "photos", own / "data"]
    if path.is_dir() or of_labels:
        roots += [*photo_folders(above), above / "photos", above / "data"]
        roots += [
            above / filenames.LABEL_WORD.sub(word, own.name) for word in ("plant", "rgb", "images")
        ]
        roots += [above / own.name.removesuffix("_GT")]
        roots += [folder / own.name for folder in photo_folders(above.parent)]
        if path.is_file():  # annotations/instances_train.json goes with train/ or images/train/.
            roots += [above / name / path.stem.rpartition("_")[2] for name in ("", "images")]
        if of_labels:
            roots.append(above)
    inner = filenames.folder_name(hint).lstrip("/")
    yield from filter(Path.is_dir, dict.fromkeys([*(root / inner for root in roots), *roots]))


def _photo_of(file: Path, annotations: Path) -> Path | None:
    """Return the photo that a path names, or that of the same stem for a per-frame file."""
    if not annotations.is_dir():
        return file if file.is_file() else None
    folders = [file.parent, *photo_folders(file.parent)]
    if filenames.is_label_folder(file.parent):
        folders = [*photo_folders(file.parent.parent), file.parent.parent]
    photos = (folder / name for folder in folders for name in photos_in(folder))
    stems = file.stem, filenames.LABEL_WORD.sub("", file.stem).strip("-_. ")
    return next((photo for photo in photos if photo.stem in stems and photo != file), None)


def _numbers(name: str) -> str:
    """Return the numbers in a name, by which label_00_12.png goes with rgb_00_12.jpg."""
    return (
        " ".join(str(int(number)) for number in re.findall(r"[0-9]+", filenames.stem(name))) or name
    )
