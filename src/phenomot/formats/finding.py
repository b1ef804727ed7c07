"""Which sequences of detections a path holds."""

import os
import re
import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from phenomot.data import Detections
from phenomot.data.order import natural_sorted
from phenomot.errors import InputError, PhenomotWarning
from phenomot.formats import cells, limits, listing, memory, photos, registry, roles, sequence
from phenomot.formats.base import Format, Probe, Source, reading
from phenomot.formats.options import ReadOptions
from phenomot.formats.spreadsheet import plain

_TRUTH = re.compile(r"(.*[-_. ])?(gt|truth)|ground[-_ ]?truth.*", re.IGNORECASE)
_LABELS = re.compile(r"(.*_)?labels?|annotations|masks", re.IGNORECASE)


def find(path: str | os.PathLike[str], *, truth: bool = False, **options: Any) -> list[Source]:
    """Return the sequences of detections at a path, in natural order, to be read later.

    Videos and photos are not detections, so a path with only those gives an empty list. Answers
    (gt/, labels/ beside photos, files named like x_gt.txt) are left alone unless they are named
    directly, or `truth` is set: then they are preferred.
    """
    path, chosen = Path(path), ReadOptions.of(**options)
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
    if not _LABELS.fullmatch(folder.name):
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
    if path.suffix.lower() in listing.VIDEOS + listing.IMAGES and (
        found is None or found.name != "labels"
    ):
        return []
    return _split(
        replace(source, name=home.name if home else path.stem), found or registry.nearest(path)
    )


def _split(source: Source, found: Format | None) -> list[Source]:
    """Return a source for each sequence in a file or a folder of per-frame files."""
    source = replace(
        source, name=listing.safe_name(source.name), format=found.name if found else None
    )
    try:
        with reading(source.path):
            parts = found.parts(source) if found and found.parts else []
    except InputError:
        return [source]  # Reading it will say what is wrong, without stopping its neighbours.
    short = [listing.base_name(re.sub(r"/(img1?|images|rgb)$", "", part)) for part in parts]
    short = [
        listing.stem(name) if name.lower().endswith(listing.VIDEOS) else name for name in short
    ]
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
    answers = [path for path in inner if is_answers(path)]
    if truth and answers:
        return [one for path in answers for one in _in_folder(_inside(source, path), depth + 1)]
    found = _at_top(source, depth)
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


def _at_top(source: Source, depth: int) -> list[Source]:
    """Return the sequences among a folder's own files."""
    files = listing.files_in(source.path)
    found, picked = _per_frame(files, source)
    if found and found.name == "labels":
        if not source.truth and set(photos.photos_in(source.path)) - set(picked):
            return []  # Label images among their photos are answers.
        if all(map(_is_stack, picked)):
            return [replace(source, name=p.stem, path=p, home=p, format="labels") for p in picked]
    if found:
        return _split(source, found)
    files = [path for path in files if path.suffix.lower() not in listing.VIDEOS + listing.IMAGES]
    answers = [path for path in files if _TRUTH.fullmatch(path.stem)]
    if not source.truth:
        files = [path for path in files if path not in answers]
    files = [
        path for path in (answers if source.truth and answers else files) if _is_input(path, source)
    ]
    if len(files) == 1 and (files[0].stem in ("det", "gt") or source.path.name in ("det", "gt")):
        return [
            replace(one, name=source.name) if one.part is None else one
            for one in _in_file(replace(source, path=files[0]))
        ]
    return [one for path in files for one in _in_file(replace(source, path=path, home=path))]


def _per_frame(files: list[Path], source: Source) -> tuple[Format | None, list[Path]]:
    """Return the format of which a folder holds one file per frame, and those files."""
    if source.options.format:
        named = registry.named(source.options.format, "read")
        picked = named.picks(files) if named.picks else []
        return (named if picked else None), picked
    # Images come last, since the other formats lie beside their photos.
    for one in sorted(registry.FORMATS.values(), key=lambda one: one.name == "labels"):
        picked = one.picks(files) if one.picks else []
        # The last frames show most, where things grow or gather.
        samples = [
            path
            for path in reversed(picked[-200:] if one.name == "labels" else picked)
            if path.stat().st_size
        ][:2]
        if one.recognises and any(one.recognises(Probe(path)) for path in samples):
            return one, picked
        if (
            one.name == "yolo"
            and picked
            and not samples
            and (len(picked) > 1 or source.path.name == "labels")
        ):
            return one, picked
    return None, []


def _is_stack(path: Path) -> bool:
    with photos.opened(path) as image:
        return getattr(image, "n_frames", 1) > 1


def _is_input(path: Path, source: Source) -> bool:
    """Return whether a file met in a folder holds detections, as sample sheets and notes do not."""
    found = registry.recognise(path)
    if found:
        return not found.picks
    rows = Probe(path).rows if path.suffix.lower() in (".txt", ".csv", ".tsv") else []
    if not rows or cells.is_workbook(Probe(path).head):
        return False
    chosen = {plain(name) for name in source.options.roles.values()} - {"none"}
    if chosen and any(chosen <= set(map(plain, row)) for row in rows):
        return True
    if registry.nearest(path) is registry.FORMATS["mot"] or any(
        sum(map(roles.knows, row)) > 3 for row in rows
    ):
        message = (
            f"{path}: passed over, since it is no table of detections as it stands. "
            "Name the file itself to see why."
        )
        warnings.warn(message, PhenomotWarning, stacklevel=2)
    return False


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
    if wanted is None or len(found) < 2:
        return found
    if chosen := [one for one in found if wanted in (one.name, one.part)]:
        return chosen
    raise InputError(
        f"{asked.path}: there is no sequence '{wanted}'. Choose from: {_listed(found)}."
    )


def _listed(found: list[Source]) -> str:
    return ", ".join(one.name for one in found[:8]) + ", ..." * (len(found) > 8)
