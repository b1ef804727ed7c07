"""Results as users are shown them: with every confirmed review edit in their tables."""

import os
from pathlib import Path

from phenomot.errors import InputError
from phenomot.experiment.edits.stored import caught_up
from phenomot.experiment.results import Result, gather, subfolders


def open_results(out: str | os.PathLike[str]) -> list[Result]:
    """Open every sequence in a result folder, in natural order. One sequence's folder will do."""
    folder = Path(out)
    if not folder.is_dir():
        raise InputError(f"{out}: no such folder. Give the one that `phenomot track` wrote.")
    if not (results := results_in(folder)):
        raise InputError(f"{out}: holds no results. Run `phenomot track INPUT -o {out}` first.")
    return results


def results_in(folder: Path) -> list[Result]:
    """Open the results in a folder, if any, brought up to date with their review edits."""
    own = Result.find(folder)
    found = [own] if own else [one for inner in subfolders(folder) if (one := Result.find(inner))]
    results = [caught_up(one) for one in found]
    if any(new is not old for new, old in zip(results, found, strict=True)):
        gather(results[0].folder.resolve().parent)
    return results
