"""Results as users are shown them: with every confirmed review edit in their tables.

`Result` only reads. This is the one place where opening a folder may write to it, and it never
runs the tracker.
"""

import os
import warnings
from pathlib import Path

from phenomot.corrections.log import Log, note_of
from phenomot.errors import InputError, PhenomotWarning
from phenomot.experiment.edits.session import Session
from phenomot.experiment.edits.stored import Stored
from phenomot.experiment.results import Result, join_tables, subfolders


def open_results(out: str | os.PathLike[str]) -> list[Result]:
    """Open every sequence in a result folder, in natural order. One sequence's folder will do.

    If a review was stopped before it had written its last edits to the tables, that is done now.
    """
    folder = Path(out)
    if not folder.is_dir():
        raise InputError(f"{out}: no such folder. Give the one that `phenomot track` wrote.")
    if not (results := results_in(folder)):
        raise InputError(f"{out}: holds no results. Run `phenomot track INPUT -o {out}` first.")
    return results


def results_in(folder: Path) -> list[Result]:
    """Open the results in a folder, if any, after writing the edits that their tables lack."""
    own = Result.find(folder)
    results = [own] if own else [one for path in subfolders(folder) if (one := Result.find(path))]
    if not (behind := {one.folder for one in results if _lacks_edits(one)}):
        return results
    for inner in sorted(behind):
        Session(Stored(inner)).save()
    join_tables(results[0].folder.resolve().parent)
    return [Result.open(one.folder) if one.folder in behind else one for one in results]


def _lacks_edits(result: Result) -> bool:
    """Return whether a review confirmed edits, and was stopped before it had written the tables."""
    log, note = Log(result.folder), note_of(result.record["found"])
    if not log.path.exists() or note.get("shown") == log.digest:
        return False
    if log.count_to(note.get("solved")) is None:
        warnings.warn(
            f"{result.folder}: an edit was undone that these tracks were solved around. "
            "Run `phenomot track` or `phenomot review` again.",
            PhenomotWarning,
            stacklevel=2,
        )
        return False
    return True
