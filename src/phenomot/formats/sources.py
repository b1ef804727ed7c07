"""Which sequences of detections a path holds, told from the content of its files."""

import os
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from phenomot.data import Detections
from phenomot.data.suffixes import IMAGES, VIDEOS
from phenomot.discovery import filenames, photos
from phenomot.discovery.series import ONLY, OTHERS, WHOLE, Series, UnclearNamesError
from phenomot.errors import InputError, first_few
from phenomot.formats import (
    documents,
    in_memory,
    label_images,
    limits,
    mot,
    registry,
    seqinfo,
)
from phenomot.formats.base import Format, Probe, RecordingKey, frame_files, reading
from phenomot.formats.options import ReadOptions
from phenomot.formats.plain_text import plain, unused_name
from phenomot.formats.registry import Source
from phenomot.formats.tabular import column_roles

_TRUTH = re.compile(r"(.*[-_. ])?(gt|truth)|ground[-_ ]?truth.*", re.IGNORECASE)
_LABELS = re.compile(r"(.*_)?labels?|annotations|masks", re.IGNORECASE)

_PREDICTED = re.compile(r"/(detect|segment|pose|obb)/(predict|track|exp)[-\d]*/labels$")  # by YOLO
_TABLES = (".txt", ".csv", ".tsv")
_NOTES = re.compile(r"readme|notes?|licen[cs]e|classes|labels|seqmaps?|log|requirements", re.I)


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
        sources = _by_recording(_in_folder(asked, 0)) if path.is_dir() else _in_file(asked)
    return _chosen(_distinct(sources), asked)


def read(
    source: Any, format: str | None = None, *, truth: bool = False, **options: Any
) -> Detections:
    """Read one sequence, in a format that is recognised from its content.

    `source` is a file, a folder, a pandas or Polars frame, or `supervision.Detections` (one, a list
    with one per frame, or a mapping from frame numbers). `options` are the fields of `ReadOptions`.
    With `truth`, a sequence folder gives its answers rather than its detections.
    """
    if not isinstance(source, str | os.PathLike):
        return in_memory.from_object(source, ReadOptions.of(**options))
    sources = find(source, truth=truth, format=format, **options)
    if not sources:
        raise InputError(
            f"{source}: holds no {'truth' if truth else 'detections'}. "
            "Give a file of boxes, a folder of labels itself, or a sequence folder with "
            f"{'gt/gt.txt' if truth else 'det/det.txt'}."
        )
    if len(sources) > 1:
        raise InputError(
            f"{source}: holds {len(sources)} sequences ({_names(sources)}). "
            "Name one with --sequence, or use read_all."
        )
    return sources[0].read()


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
        path.name.lower() in filenames.PHOTO_FOLDERS or _has_photos(path)
        for path in beside
        if path == folder.parent or not filenames.LABEL_WORD.search(path.name)
    )


def _has_photos(folder: Path) -> bool:
    return not photos.are_labels(photos.photos_in(folder))


def _in_file(source: Source) -> list[Source]:
    path, home = source.path, seqinfo.home_of(source.path)
    named = source.options.format
    format = registry.named(named, "read") if named else registry.recognise(path)
    if path.suffix.lower() in VIDEOS + IMAGES and (format is None or format.name != "labels"):
        return []
    source = replace(source, name=home.name if home else path.stem)
    return _split(source, format or registry.nearest(path))


def _split(source: Source, format: Format | None) -> list[Source]:
    """Return a source for each sequence in a file or a folder of per-frame files."""
    source = replace(
        source, name=filenames.safe_name(source.name), format=format.name if format else None
    )
    if format is None or source.options.sequence == WHOLE:
        return [source]
    try:
        with reading(source.path):
            parts: Series = {part: [] for part in format.parts(source)} if format.parts else {}
            if not parts and format.picks and source.path.is_dir():
                parts = _frame_series(source, format)
    except UnclearNamesError:
        raise
    except InputError:
        return [source]  # Reading it will say what is wrong, without stopping its neighbours.
    return _parts_of(source, parts) or [source]


def _frame_series(source: Source, format: Format) -> Series:
    """Return per-frame files by sequence. Other files of the same suffix are none."""
    assert format.picks and format.recognises
    series = source.series(source.frame_names(frame_files(source, format.picks)))
    if not any(format.recognises(Probe(source.path / name)) for name in series.get(OTHERS, ())):
        series.pop(OTHERS, None)
    return series if len(series) > 1 else dict(zip([ONLY], series.values(), strict=False))


def _parts_of(source: Source, parts: Series) -> list[Source]:
    """Return a source for each part, under the shortest names that tell them apart."""
    paths = [part.split("/") for part in parts]
    short = [
        path[-2] if len(path) > 1 and path[-1].lower() in filenames.PHOTO_FOLDERS else path[-1]
        for path in paths
    ]
    short = [filenames.stem(name) if name.lower().endswith(VIDEOS) else name for name in short]
    names = short if len(set(short)) == len(short) else list(parts)
    return [
        replace(
            source,
            name=filenames.safe_name(name or source.name),
            part=part or None,
            names=tuple(files),
        )
        for name, (part, files) in zip(names, parts.items(), strict=True)
    ]


def _of_frames(source: Source, format: Format, picked: list[Path]) -> list[Source]:
    if format.name == "labels":
        if _lie_among_photos(picked, filenames.files_in(source.path)) and not source.truth:
            return []
        if all(map(label_images.is_stack, picked)):
            return [replace(source, name=p.stem, path=p, home=p, format="labels") for p in picked]
    return _split(source, format)


def _lie_among_photos(labels: list[Path], files: list[Path]) -> bool:
    """Return whether label images are answers to photos that are listed with them."""
    return not photos.are_labels(photos.photos_among([p.name for p in set(files) - set(labels)]))


def _in_day_folders(source: Source, taken: Collection[Path]) -> list[Source]:
    """Return the sequences whose per-frame files lie in a folder for each time."""
    folder, options = source.path, source.options
    listed = [
        folder / name for name in photos.names_below(folder, options.name_pattern, labels=True)
    ]
    hidden = set() if source.truth else set(filter(is_answers, {path.parent for path in listed}))
    files = [path for path in listed if path not in taken and path.parent not in hidden]
    format, picked = _per_frame(files, source)
    if format is None or (format.name == "labels" and label_images.is_stack(picked[0])):
        return []
    if format.name == "labels" and _lie_among_photos(picked, files) and not source.truth:
        return []
    names = source.frame_names(picked)
    series = photos.series_below(folder, names, options.name_pattern, options.sequence == WHOLE)
    return _parts_of(
        replace(source, format=format.name),
        {ONLY if label == WHOLE else label: some for label, some in series.items()},
    )


def _in_folder(source: Source, depth: int, taken: Collection[Path] = ()) -> list[Source]:
    """`taken`: the files that belong to a sequence further up."""
    folder, truth = source.path, source.truth
    limits.check(folder, depth, limits.FOLDER_DEPTH, "nested folders", "Name a folder further in.")
    if (folder / "run.json").is_file() and (folder / "tracks.csv").is_file():
        return [] if depth else [replace(source, path=folder / "tracks.csv", format="csv")]
    if depth and (folder / "experiment.json").is_file():
        return []
    kind = "gt" if truth else "det"
    if (path := folder / kind / f"{kind}.txt").is_file():
        return [replace(one, name=source.name) for one in _in_file(replace(source, path=path))]
    inner = filenames.folders_in(folder)
    if (folder / "experiment.json").is_file():
        inner = filenames.without(inner, [folder / "tables"])
    answers = [path for path in inner if is_answers(path)]
    if truth and answers:
        return [one for path in answers for one in _in_folder(_inside(source, path), depth + 1)]
    sources = _in_day_folders(source, taken)
    taken = {*taken, *(folder / name for one in sources for name in one.names)}
    sources += _at_top(source, taken)
    for path in inner:
        if path not in answers and not (truth and path.name == "det"):
            sources += _in_folder(_inside(source, path), depth + 1, taken)
    return sources


def _inside(source: Source, path: Path) -> Source:
    """Return the source for an inner folder. One named like labels/ stands for its parent."""
    if path.name.lower() in filenames.LABEL_FOLDERS:
        return replace(source, path=path, home=source.home if source.truth else path)
    return replace(source, name=path.name, path=path, home=path)


def _at_top(source: Source, taken: Collection[Path]) -> list[Source]:
    """Return the sequences among a folder's own files."""
    files = [path for path in filenames.files_in(source.path) if path not in taken]
    per_frame, picked = _per_frame(files, source)
    sources = _of_frames(source, per_frame, picked) if per_frame else []
    files = filenames.without(files, picked)
    answers = [path for path in files if _TRUTH.fullmatch(path.stem)]
    preferred = _tables(answers, source) if source.truth else []
    files = preferred or _tables(filenames.without(files, answers), source)
    if len(files) == 1 and not sources and {files[0].stem, source.path.name} & {"det", "gt"}:
        whole = _in_file(replace(source, path=files[0]))
        return [replace(one, name=source.name) if one.part is None else one for one in whole]
    return sources + [
        one for path in files for one in _in_file(replace(source, path=path, home=path))
    ]


def _by_recording(sources: list[Source]) -> list[Source]:
    """Count each recording once, however many files a tool wrote for it."""
    recordings: dict[object, list[tuple[RecordingKey, Source]]] = {}
    for position, source in enumerate(sources):
        of = registry.FORMATS[source.format].recording if source.format else None
        recording = of(source.path) if of and not source.part else RecordingKey(Path(source.name))
        key = (source.format, recording.path) if of and not source.part else position
        recordings.setdefault(key, []).append((recording, source))
    kept = []
    for files in recordings.values():
        best = min(recording for recording, _ in files)
        first, *others = [source for recording, source in files if recording.rank == best.rank]
        if others:
            folder, names = first.path.parent, [one.path.name for one in (first, *others)]
            first = replace(
                first, path=folder, home=folder, part=best.path.name, names=tuple(names)
            )
        kept.append(replace(first, name=filenames.safe_name(best.path.name)))
    return kept


def _distinct(sources: list[Source]) -> list[Source]:
    """Put the name of its folder or file before each name that several sequences share."""
    counts, taken = Counter(one.name.casefold() for one in sources), list[str]()
    if len(counts) == len(sources):
        return sources
    named = []
    for one in sources:
        above = one.home.stem if one.part else one.home.absolute().parent.name
        name = f"{above}-{one.name}" if counts[one.name.casefold()] > 1 else one.name
        unused = unused_name(name.casefold(), taken)
        taken.append(unused)
        named.append(replace(one, name=filenames.safe_name(name + unused[len(name.casefold()) :])))
    return named


def _chosen(sources: list[Source], asked: Source) -> list[Source]:
    wanted = asked.options.sequence
    # The option is for inputs of several sequences; a command passes it to its other inputs too.
    if wanted in (None, WHOLE) or len(sources) < 2:
        return sources
    if chosen := [one for one in sources if wanted in (one.name, one.part)]:
        return chosen
    raise InputError(
        f"{asked.path}: there is no sequence '{wanted}'. Choose from: {_names(sources)}."
    )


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
        samples = [path for path in picked if path.stat().st_size][:-3:-1]
        if one.recognises and any(one.recognises(Probe(path)) for path in samples):
            return one, picked
        if picked and not samples and source.path.name == "labels":  # Every frame is empty.
            return one, picked
    return None, []


def _tables(files: list[Path], source: Source) -> list[Path]:
    """Return the files that hold detections, or were meant to, but not sample sheets or notes.

    A damaged file is listed, so that reading it fails aloud rather than leaving a sequence out.
    """
    files = [path for path in files if path.suffix.lower() not in VIDEOS + IMAGES]
    formats = {path: registry.recognise(path) for path in files}
    for companions in {one.companions for one in formats.values() if one and one.companions}:
        formats = {p: one for p, one in formats.items() if not companions.fullmatch(p.name)}
    suffixes = {path.suffix.lower() for path, format in formats.items() if format}
    return [
        path
        for path, format in formats.items()
        if (not format.picks if format else _is_meant(path, suffixes, source))
    ]


def _is_meant(path: Path, suffixes: set[str], source: Source) -> bool:
    """Return whether an unrecognised file looks like one of detections, or like its neighbours."""
    suffix, probe = path.suffix.lower(), Probe(path)
    if _NOTES.fullmatch(re.split(r"[-_. ]", path.stem)[0]):
        return False
    if suffix not in _TABLES:
        return suffix in suffixes and not _is_sound(path)
    chosen = {plain(name) for name in source.options.roles.values()} - {"none"}
    for row in probe.rows:
        if sum(map(column_roles.knows, row)) > 3 or (chosen and chosen <= set(map(plain, row))):
            return True
    wide = [row for row in probe.rows if len(row) > 1]
    if wide and mot.is_data(wide[0]):
        return suffix in suffixes or len(wide[0]) > 4
    headed = len(wide) > 1 and len(wide[-1]) == len(wide[-2]) and re.search("[,;\t]", probe.text)
    return suffix in suffixes and not headed


def _is_sound(path: Path) -> bool:
    """Return whether a file is a whole document of another kind, such as a camera's settings."""
    read = {".json": documents.read_json, ".xml": documents.read_xml}.get(path.suffix.lower())
    if read is None:
        probe, starts = Probe(path), (b"PK", b"PAR1", b"\xd0\xcf", b"\x80", b"\x93NUMPY", b"MATLAB")
        return probe.head.startswith(starts) or bool(probe.datasets)
    try:
        read(path)
    except InputError:
        return False
    return True


def _names(sources: list[Source]) -> str:
    return first_few([one.name for one in sources], 8)
