"""Which sequences of detections a path holds."""

import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from phenomot.data import Detections
from phenomot.data.order import natural_sorted
from phenomot.data.series import WHOLE
from phenomot.data.suffixes import IMAGES, VIDEOS
from phenomot.errors import InputError
from phenomot.formats import (
    cells,
    label_images,
    limits,
    listing,
    memory,
    photos,
    registry,
    sequence,
    sorting,
)
from phenomot.formats.base import Format, Source, reading, series_among
from phenomot.formats.options import ReadOptions

_TRUTH = re.compile(r"(.*[-_. ])?(gt|truth)|ground[-_ ]?truth.*", re.IGNORECASE)
_LABELS = re.compile(r"(.*_)?labels?|annotations|masks", re.IGNORECASE)

_PREDICTED = re.compile(r"/(detect|segment|pose|obb)/(predict|track|exp)[-\d]*/labels$")  # by YOLO


def find(path: str | os.PathLike[str], *, truth: bool = False, **options: Any) -> list[Source]:
    """Return the sequences of detections at a path, in natural order, to be read later.

    Videos and photos are not detections, so a path with only those gives an empty list. Answers
    (gt/, labels/ beside photos, files named like x_gt.txt) are left alone unless they are named
    directly, or `truth` is set: then they are preferred.
    """
    path, chosen = Path(path), ReadOptions.of(**options)
    if path.suffix in (".yaml", ".yml") and path.is_file():  # stands for its YOLO data set
        path = path.parent
    with reading(path):
        path.stat()
        asked = Source(path.resolve().name, path, path, chosen.format, None, chosen, truth)
        found = _in_folder(asked, 0) if path.is_dir() else _in_file(asked)
    return _chosen(_distinct(found), asked)


def read(
    source: Any, format: str | None = None, *, truth: bool = False, **options: Any
) -> Detections:
    """Read one sequence, in a format that is recognised from its content.

    `source` is a file, a folder, a pandas or Polars frame, or `supervision.Detections` (one, a list
    with one per frame, or a mapping from frame numbers). `options` are the fields of `ReadOptions`.
    With `truth`, a sequence folder gives its answers rather than its detections.
    """
    if not isinstance(source, str | os.PathLike):
        return memory.from_object(source, ReadOptions.of(**options))
    found = find(source, truth=truth, format=format, **options)
    if not found:
        raise InputError(
            f"{source}: holds no {'truth' if truth else 'detections'}. "
            "Give a file of boxes, a folder "
            "of labels itself, or a sequence folder with "
            f"{'gt/gt.txt' if truth else 'det/det.txt'}."
        )
    if len(found) > 1:
        raise InputError(
            f"{source}: holds {len(found)} sequences ({_listed(found)}). "
            "Name one with --sequence, or use read_all."
        )
    return found[0].read()


def read_all(
    path: str | os.PathLike[str], *, truth: bool = False, **options: Any
) -> list[Detections]:
    """Read every sequence that `find` lists."""
    return [source.read() for source in find(path, truth=truth, **options)]


def is_answers(folder: Path) -> bool:
    """Return whether a folder holds answers: it is named like gt/, or is labels/ beside photos."""
    if _TRUTH.fullmatch(folder.name):
        return True
    if not _LABELS.fullmatch(folder.name) or _PREDICTED.search(folder.absolute().as_posix()):
        return False
    beside = [folder.parent, *(path for path in folder.parent.iterdir() if path.is_dir())]
    return any(
        path.name.lower() in ("images", "rgb", "jpegimages") or photos.photos_in(path)
        for path in beside
        if path == folder.parent or not listing.LABEL_WORD.search(path.name)
    )


def _in_file(source: Source) -> list[Source]:
    path, home = source.path, sequence.home_of(source.path)
    named = source.options.format
    found = registry.named(named, "read") if named else registry.recognise(path)
    if path.suffix.lower() in VIDEOS + IMAGES and (found is None or found.name != "labels"):
        return []
    return _split(
        replace(source, name=home.name if home else path.stem), found or registry.nearest(path)
    )


def _split(source: Source, found: Format | None) -> list[Source]:
    """Return a source for each sequence in a file or a folder of per-frame files."""
    source = replace(
        source, name=listing.safe_name(source.name), format=found.name if found else None
    )
    if source.options.sequence == WHOLE:
        return [source]
    try:
        with reading(source.path):
            parts = found.parts(source) if found and found.parts else []
            parts = parts or (series_among(source, found.picks) if found and found.picks else [])
    except InputError:
        return [source]  # Reading it will say what is wrong, without stopping its neighbours.
    short = [listing.base_name(re.sub(r"/(img1?|images|rgb)$", "", part)) for part in parts]
    short = [listing.stem(name) if name.lower().endswith(VIDEOS) else name for name in short]
    names = short if len(set(short)) == len(short) else parts
    return [
        replace(source, name=listing.safe_name(name), part=part)
        for name, part in zip(names, parts, strict=True)
    ] or [source]


def _in_folder(source: Source, depth: int) -> list[Source]:
    folder, truth = source.path, source.truth
    limits.check(folder, depth, limits.FOLDER_DEPTH, "nested folders", "Name a folder further in.")
    if (folder / "run.json").is_file() and (folder / "tracks.csv").is_file():
        return [] if depth else [replace(source, path=folder / "tracks.csv", format="csv")]
    if depth and (folder / "experiment.json").is_file():
        return []
    kind = "gt" if truth else "det"
    if (path := folder / kind / f"{kind}.txt").is_file():
        return [replace(one, name=source.name) for one in _in_file(replace(source, path=path))]
    inner = natural_sorted(
        path for path in folder.iterdir() if path.is_dir() and not _passed_over(path)
    )
    if (folder / "experiment.json").is_file():
        inner = listing.without(inner, [folder / "tables"])
    answers = [path for path in inner if is_answers(path)]
    if truth and answers:
        return [one for path in answers for one in _in_folder(_inside(source, path), depth + 1)]
    found = _at_top(source)
    for path in inner:
        if path not in answers and not (truth and path.name == "det"):
            found += _in_folder(_inside(source, path), depth + 1)
    return found


def _passed_over(folder: Path) -> bool:
    """Return whether a folder is hidden, an archive's litter, or a link that leads in a circle."""
    looped = folder.is_symlink() and folder.parent.resolve().is_relative_to(folder.resolve())
    return looped or folder.name.startswith((".", "__"))


def _inside(source: Source, path: Path) -> Source:
    """Return the source for an inner folder. One named like labels/ stands for its parent."""
    if path.name.lower() in ("labels", "label", "masks", "annotations", "gt", "det", "tra", "seg"):
        return replace(source, path=path, home=source.home if source.truth else path)
    return replace(source, name=path.name, path=path, home=path)


def _at_top(source: Source) -> list[Source]:
    """Return the sequences among a folder's own files."""
    files = listing.files_in(source.path)
    per_frame, picked = sorting.per_frame(files, source)
    found = _of_frames(source, per_frame, picked) if per_frame else []
    files = listing.without(files, picked)
    answers = [path for path in files if _TRUTH.fullmatch(path.stem)]
    preferred = sorting.inputs(answers, source) if source.truth else []
    files = preferred or sorting.inputs(listing.without(files, answers), source)
    if len(files) == 1 and not found and {files[0].stem, source.path.name} & {"det", "gt"}:
        whole = _in_file(replace(source, path=files[0]))
        return [replace(one, name=source.name) if one.part is None else one for one in whole]
    return found + [
        one for path in files for one in _in_file(replace(source, path=path, home=path))
    ]


def _of_frames(source: Source, found: Format, picked: list[Path]) -> list[Source]:
    if found.name == "labels":
        if not source.truth and listing.without(photos.photos_in(source.path), picked):
            return []  # Label images among their photos are answers.
        if all(map(label_images.is_stack, picked)):
            return [replace(source, name=p.stem, path=p, home=p, format="labels") for p in picked]
    return _split(source, found)


def _distinct(found: list[Source]) -> list[Source]:
    """Put the name of its folder or file before each name that several sequences share."""
    counts, taken = Counter(one.name.casefold() for one in found), list[str]()
    if len(counts) == len(found):
        return found
    named = []
    for one in found:
        above = one.home.stem if one.part else one.home.absolute().parent.name
        name = f"{above}-{one.name}" if counts[one.name.casefold()] > 1 else one.name
        unused = cells.unused_name(name.casefold(), taken)
        taken.append(unused)
        named.append(replace(one, name=listing.safe_name(name + unused[len(name.casefold()) :])))
    return named


def _chosen(found: list[Source], asked: Source) -> list[Source]:
    wanted = asked.options.sequence
    # The option is for inputs of several sequences; a command passes it to its other inputs too.
    if wanted in (None, WHOLE) or len(found) < 2:
        return found
    if chosen := [one for one in found if wanted in (one.name, one.part)]:
        return chosen
    raise InputError(
        f"{asked.path}: there is no sequence '{wanted}'. Choose from: {_listed(found)}."
    )


def _listed(found: list[Source]) -> str:
    return ", ".join(one.name for one in found[:8]) + ", ..." * (len(found) > 8)
