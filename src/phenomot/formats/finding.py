"""Which sequences of detections a path holds."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from phenomot.data import Detections
from phenomot.data.order import natural_sorted
from phenomot.errors import InputError
from phenomot.formats import limits, registry, sequence
from phenomot.formats.base import Source, reading
from phenomot.formats.options import ReadOptions

_TRUTH_NAME = re.compile(r"(.*[-_. ])?(gt|truth|ground_?truth)", re.IGNORECASE)


def find(path: str | os.PathLike[str], *, truth: bool = False, **options: Any) -> list[Source]:
    """Return the sequences of detections at a path, in natural order, without reading their rows.

    Videos and photos are not detections, so a path with only those gives an empty list. Answers
    (gt/, labels/ beside photos, files named like x_gt.txt) are left alone unless they are named
    directly, or `truth` is set: then they are preferred.
    """
    path, chosen = Path(path), ReadOptions.of(**options)
    with reading(path):
        path.stat()
        if path.is_dir():
            return _in_folder(path, truth, chosen, 0)
        if path.suffix.lower() in sequence.VIDEOS + sequence.IMAGES and not chosen.format:
            return []
        return _in_file(path, chosen)


def read(
    source: Any, format: str | None = None, *, truth: bool = False, **options: Any
) -> Detections:
    """Read one sequence from a file or folder, in a format that is recognised from its content.

    `options` are the fields of `ReadOptions`. With `truth`, a sequence folder gives its answers
    rather than its detections.
    """
    found = find(source, truth=truth, format=format, **options)
    if not found:
        raise InputError(
            f"{source}: holds no {'truth' if truth else 'detections'}. Give a file of boxes, or a "
            f"sequence folder with {'gt/gt.txt' if truth else 'det/det.txt'}."
        )
    if len(found) > 1:
        names = ", ".join(one.name for one in found[:5]) + ", ..." * (len(found) > 5)
        raise InputError(
            f"{source}: holds {len(found)} sequences ({names}). Name one with --sequence, "
            "or use read_all."
        )
    return found[0].read()


def read_all(
    path: str | os.PathLike[str], *, truth: bool = False, **options: Any
) -> list[Detections]:
    """Read every sequence that `find` lists."""
    return [source.read() for source in find(path, truth=truth, **options)]


def _in_file(path: Path, options: ReadOptions) -> list[Source]:
    home = sequence.home_of(path)
    return [Source(home.name if home else path.stem, path, path, options.format, None, options)]


def _in_folder(folder: Path, truth: bool, options: ReadOptions, depth: int) -> list[Source]:
    limits.check(folder, depth, limits.FOLDER_DEPTH, "nested folders", "Name a folder further in.")
    kind = "gt" if truth else "det"
    for path in (folder / kind / f"{kind}.txt", folder / f"{kind}.txt"):
        if path.is_file():
            name = (sequence.home_of(path) or folder.resolve()).name
            return [replace(one, name=name, home=folder) for one in _in_file(path, options)]
    if (folder / "run.json").is_file() and (folder / "tracks.csv").is_file():
        tracks = folder / "tracks.csv"
        return [Source(folder.resolve().name, tracks, folder, "csv")] if depth == 0 else []
    if depth and (folder / "experiment.json").is_file():
        return []
    media = sequence.VIDEOS + sequence.IMAGES
    files = [
        p
        for p in sequence.files_in(folder)
        if p.suffix.lower() not in media and registry.recognise(p)
    ]
    answers = [path for path in files if _TRUTH_NAME.fullmatch(path.stem)]
    files = answers or files if truth else [path for path in files if path not in answers]
    found = [source for path in files for source in _in_file(path, options)]
    for inner in natural_sorted(path for path in folder.iterdir() if path.is_dir()):
        if not inner.name.startswith(".") and inner.name not in ("gt", "det", "labels"):
            found += _in_folder(inner, truth, options, depth + 1)
    return found
