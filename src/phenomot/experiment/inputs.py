"""Which sequences the user's paths hold."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from phenomot import formats, media, vision
from phenomot.discovery.photos import photo_series
from phenomot.discovery.series import ONLY, WHOLE
from phenomot.errors import InputError
from phenomot.experiment.pixels import wants_pixels
from phenomot.experiment.records import TABLES, digest_of, hash_of, key_of
from phenomot.experiment.settings import Settings


@dataclass(frozen=True)
class Input:
    """One sequence that has not been read yet.

    Attributes:
        name: Names its result folder.
        path: The file or folder that stands for it; absolute.
        source: Its detections; None if they have to be found in `media`.
        media: Its video or folder of photos, if it has one.
        shown: Whether the user gave the pictures, and not just a file that lies beside them.
        part: Which sequence of `path` it is, if that holds several.
        photos: Its own among those of `media`, which spares listing a large folder again.
    """

    name: str
    path: Path
    source: formats.Source | None = None
    media: Path | None = None
    shown: bool = False
    part: str | None = None
    photos: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        """Tells this sequence from all others, whatever its name and content."""
        return key_of(self.path, self.part)

    def uses_pixels(self, settings: Settings) -> bool:
        """Return whether the pictures take part in the results."""
        if self.media is None:
            return False
        return self.source is None or settings.detects or wants_pixels(settings, self.shown)

    def digest(self, pixels: bool) -> str:
        """Return a text that changes when the files do. Pictures go by their size and date."""
        digest = hashlib.sha256()
        for file in self.source.files() if self.source else ():
            digest.update(os.fsencode(file.name) + digest_of(file).encode())
        for file in self.pictures() if pixels else ():
            facts = file.stat()
            digest.update(os.fsencode(f"{file.name}:{facts.st_size}:{facts.st_mtime_ns}"))
        return digest.hexdigest()

    def mark(self) -> str:
        """Return a text that stays the same when the sequence is moved, or grows at its end."""
        files = self.source.files() if self.source else self.pictures()
        digest = hashlib.sha256((self.part or "").encode(errors="replace") if self.source else b"")
        for file in files[:1]:
            with file.open("rb") as opened:
                digest.update(opened.read(1024 if self.source else 2**20))
        return digest.hexdigest()[:16]

    def content(self, size: int | None = None) -> str:
        """Return the size and hash of its one file of detections, or of that file's start.

        Pictures, and detections in many files, go by their number and by the size of each.
        """
        if self.source is None or not self.source.path.is_file():
            files = (self.source.files() if self.source else self.pictures())[:size]
            return f"{len(files)}:{hash_of([file.stat().st_size for file in files])}"
        with self.source.path.open("rb") as file:
            if size is None:  # streamed, as the run's tables still fill the memory
                digest = hashlib.file_digest(file, "sha256")
                return f"{file.tell()}:{digest.hexdigest()}"
            start = file.read(size)
        return f"{len(start)}:{hashlib.sha256(start).hexdigest()}"

    def cost(self, pixels: bool) -> float:
        """Guess the seconds of work, to order jobs and to tell small runs from large ones."""
        rows = sum(file.stat().st_size for file in self.source.files()) if self.source else 0
        pictures = sum(0.02 + f.stat().st_size / 1e6 for f in self.pictures()) if pixels else 0
        return 0.06 + rows / 2e6 + pictures

    def pictures(self) -> list[Path]:
        """Return the files of its frames, and those that go with them."""
        if self.media is None:
            return []
        if not self.media.is_dir():
            return [self.media, *vision.side_files(self.media)]
        names = self.photos or _photos_of(self.media, self.part, self.source)
        return [self.media / name for name in names] + vision.side_files(self.media)


def _photos_of(folder: Path, part: str | None, source: formats.Source | None) -> list[str]:
    """Return the photos that go with some detections: their subject's, or else all."""
    pattern = source.options.name_pattern if source else None
    with suppress(InputError):
        if names := photo_series(folder, pattern).get(part or ONLY):
            return names
    return [name for names in photo_series(folder, whole=True).values() for name in names]


def find_inputs(path: Path, settings: Settings, out: Path) -> list[Input]:
    """Return the sequences at one of the user's paths, leaving out results in `out`."""
    root = path.resolve()
    inputs = []
    for source in formats.find(path, **settings.reading):
        pictures = (beside := source.media()) and beside.resolve()
        shown = pictures is not None and path.is_dir()
        inputs.append(
            Input(source.name, _home(source), _absolute(source), pictures, shown, source.part)
        )
    described = {one.path for one in inputs} | {one.media for one in inputs}
    results = out if root in out.parents else out / TABLES

    def is_ours(place: Path) -> bool:
        return place != root and (place.is_relative_to(results) or place in settings.files.values())

    def skip(place: Path) -> bool:
        if is_ours(place) or not described.isdisjoint((place, *place.parents)):
            return True
        return place != root and place.is_dir() and formats.is_answers(place)

    whole = settings.sequence == WHOLE
    inputs = [one for one in inputs if not is_ours(one.path)] + [
        Input(one.name, one.home, None, one.path, True, one.part, one.photos)
        for one in media.find(path, settings.name_pattern, whole=whole, skip=skip)
        if one.part is None or settings.sequence in (None, one.part, one.name)
    ]
    if not inputs:
        raise InputError(
            f"{path}: holds nothing to track. Give a file of detections, a video, a folder of "
            "photos, or a folder of these."
        )
    return inputs


def _home(source: formats.Source) -> Path:
    """Return what stands for a sequence: the same for a MOTChallenge folder and its det.txt."""
    home = source.home.resolve()
    return home.parents[1] if home.parts[-2:] == ("det", "det.txt") else home


def _absolute(source: formats.Source) -> formats.Source:
    # A Dask worker has a working folder of its own.
    return replace(source, path=source.path.absolute(), home=source.home.absolute())


def merged(inputs: Iterable[Input]) -> list[Input]:
    """Take each sequence once. Pictures given beside their own detections are not another."""
    unique = {one.key: one for one in inputs}.values()
    given = {one.media for one in unique if one.source is None}
    described = {one.media for one in unique if one.source}
    return [
        replace(one, shown=one.shown or one.media in given)
        for one in unique
        if one.source or one.media not in described
    ]
