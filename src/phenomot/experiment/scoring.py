"""Pairing true tracks with tracked ones, for files or whole folders."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from phenomot import formats
from phenomot.data import Detections
from phenomot.errors import InputError, PhenomotWarning, first_few
from phenomot.experiment.current_results import open_experiment
from phenomot.experiment.manifest import in_words
from phenomot.experiment.results import Result


def paired(truth: Path, tracks: Path, **reading: Any) -> tuple[list[Detections], list[Detections]]:
    """Read the sequences of `truth`, and for each the one of the same name in `tracks`."""
    answers = formats.find(truth, truth=True, **reading)
    if not answers:
        raise InputError(
            f"{truth}: holds no true tracks. Give a file of them, or folders with gt/gt.txt."
        )
    readers = _tracked(tracks, reading)
    if len(answers) == len(readers) == 1:
        return [answers[0].read()], [read() for read in readers.values()]
    names = {source.name: _partner(source, readers) for source in answers}
    # A score over the sequences that happened to finish would flatter the tracker.
    if missing := [name for name, partner in names.items() if partner is None]:
        if len(readers) > 1 or len(missing) != len(names) - 1 or not _is_one(tracks):
            raise InputError(
                f"{tracks}: has no tracks for {first_few(missing)}, which {truth} has. Track those "
                "too, or give the truth and the tracks of one sequence."
            )
        answers = [source for source in answers if source.name not in missing]
    if len(answers) > 1 and (extra := [name for name in readers if name not in names.values()]):
        message = f"{truth}: has no truth for {first_few(extra)}, so the scores leave that out."
        warnings.warn(message, PhenomotWarning, stacklevel=2)
    return [one.read() for one in answers], [readers[names[one.name] or ""]() for one in answers]


def _tracked(path: Path, reading: dict[str, Any]) -> dict[str, Callable[[], Detections]]:
    if path.is_dir() and (experiment := open_experiment(path)).results:
        if old := [one for one in experiment.caveats if one.state == "old"]:
            warnings.warn(f"{path}: {in_words(old)}", PhenomotWarning, stacklevel=3)
        return {result.name: result.tracks for result in experiment.results}
    # Our own files leave nothing open, so options that describe the truth do not apply to them.
    own = Result.find(path.parent) if path.stem == "tracks" and path.is_file() else None
    if own:
        return {own.name: lambda: formats.read(path)}
    reading = {**reading, "frame_offset": None}  # on both sides it would change nothing
    sources = formats.find(path, **reading) or formats.find(path, truth=True, **reading)
    if not sources:
        raise InputError(f"{path}: holds no tracks. Give a file, or the OUT of `phenomot track`.")
    return {source.name: source.read for source in sources}


def _partner(source: formats.Source, readers: dict[str, Any]) -> str | None:
    """Find a name as it is, or as that of the file of detections beside clip_gt.txt."""
    name = source.name
    # Sequences that shared a name in their run have their folder's before it.
    if name not in readers and (longer := f"{source.home.resolve().parent.name}-{name}") in readers:
        return longer
    for suffix in ("", "gt", "groundtruth", "ground_truth", "truth"):
        if name.lower().endswith(suffix):
            bare = name[: len(name) - len(suffix)].rstrip("-_. " if suffix else "")
            if bare in readers:
                return bare
    return None


def _is_one(path: Path) -> bool:
    return path.is_file() or Result.find(path) is not None
