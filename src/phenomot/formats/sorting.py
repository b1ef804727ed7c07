"""Sorting the files of a folder into detections and everything else."""

import re
from pathlib import Path

from phenomot.data.suffixes import IMAGES, VIDEOS
from phenomot.errors import InputError
from phenomot.formats import documents, mot, registry, roles
from phenomot.formats.base import Format, Probe, Source
from phenomot.formats.spreadsheet import plain

_TABLES = (".txt", ".csv", ".tsv")
_NOTES = re.compile(r"readme|notes?|licen[cs]e|classes|labels|seqmaps?|log|requirements", re.I)


def per_frame(files: list[Path], source: Source) -> tuple[Format | None, list[Path]]:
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
        if picked and not samples and source.path.name == "labels":  # Nothing was found at all.
            return one, picked
    return None, []


def inputs(files: list[Path], source: Source) -> list[Path]:
    """Return the files that hold detections, or were meant to, but not sample sheets or notes.

    A damaged file is listed, so that reading it fails aloud rather than leaving a sequence out.
    """
    files = [path for path in files if path.suffix.lower() not in VIDEOS + IMAGES]
    formats = {path: registry.recognise(path) for path in files}
    suffixes = {path.suffix.lower() for path, found in formats.items() if found}
    return [
        path
        for path, found in formats.items()
        if (not found.picks if found else _is_meant(path, suffixes, source))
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
        if sum(map(roles.knows, row)) > 3 or (chosen and chosen <= set(map(plain, row))):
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
        return Probe(path).head.startswith((b"PK", b"PAR1", b"\xd0\xcf", b"\x80"))
    try:
        read(path)
    except InputError:
        return False
    return True
