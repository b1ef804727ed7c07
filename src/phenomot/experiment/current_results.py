"""Results as users are shown them: checked, and with every confirmed review edit in their tables.

Every command and reader opens a result folder here.
"""

import os
import warnings
from pathlib import Path

from phenomot.errors import InputError, PhenomotWarning
from phenomot.experiment.batch import retrack
from phenomot.experiment.manifest import in_words
from phenomot.experiment.reconcile import Experiment, reconcile
from phenomot.experiment.results import Result


def open_experiment(out: str | os.PathLike[str]) -> Experiment:
    """Open a result folder, or that of one sequence, with its caveats and its sample sheet.

    Whatever is stale or damaged is made again first, by a new run if it must be.
    """
    folder = Path(out)
    if not folder.is_dir():
        raise InputError(f"{out}: no such folder. Give the one that `phenomot track` wrote.")
    experiment = reconcile(folder, retrack)
    if experiment.unsaved:
        warnings.warn(experiment.unsaved, PhenomotWarning, stacklevel=2)
    if experiment.caveats and not experiment.results:
        raise InputError(f"{out}: holds no current results. {experiment.caveats[0]}")
    return experiment


def open_results(out: str | os.PathLike[str]) -> list[Result]:
    """Open every sequence in a result folder, in natural order. One sequence's folder will do.

    A warning names the sequences that failed, are left out, or are old.
    """
    experiment = open_experiment(out)
    if not experiment.results:
        raise InputError(f"{out}: holds no results. Run `phenomot track INPUT -o {out}` first.")
    if experiment.caveats:
        warnings.warn(f"{out}: {in_words(experiment.caveats)}", PhenomotWarning, stacklevel=2)
    return experiment.results
