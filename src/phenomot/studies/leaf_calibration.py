"""Fits the leaf trackers to labelled plants, and scores each plant with a fit that never saw it."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from phenomot.data.arrays import Floats
from phenomot.errors import InputError
from phenomot.formats.atomic import write_text
from phenomot.metrics import evaluate
from phenomot.studies.cases import Case
from phenomot.studies.entries import Entry
from phenomot.studies.training import train_predictor
from phenomot.tracking.live.presets.weight_predictor import Predictor

FORMAT_VERSION = 1
FILES = ("calibration.json", "predictor.json")
# The paper's own values come first, so that they win a tie.
_WEIGHTS = {
    "appearance": (1.0, 0.3, 0.0),
    "position": (0.3, 0.7),
    "area": (0.2, 0.1, 0.0),
    "life": (0.1, 0.0),
}
_THRESHOLDS = (0.4, 0.8, 1.2)
_ADAPTIVE_THRESHOLDS = (*_THRESHOLDS, 1.5, 2.0)

Parameters = dict[str, Any]


@dataclass(frozen=True)
class LeafCalibration:
    """What `calibrate_leaves` found.

    Attributes:
        fixed: The parameters of `bioaware`, fitted to all plants.
        adaptive: The same for `bioaware-adaptive`, with its `predictor`.
        entries: Both for `compare`, with each sequence's own plant left out of its fit.
    """

    fixed: Parameters
    adaptive: Parameters
    entries: tuple[Entry, Entry]

    def write(self, folder: Path) -> None:
        """Write the fits to all plants, for use on new ones."""
        self.adaptive["predictor"].save(folder / FILES[1])
        stored = {
            "format_version": FORMAT_VERSION,
            "bioaware": self.fixed,
            "bioaware-adaptive": self.adaptive | {"predictor": FILES[1]},
            "bioaware_by_left_out_sequence": self.entries[0].own,
        }
        write_text(folder / FILES[0], json.dumps(stored, indent=1) + "\n")


def calibrate_leaves(
    cases: Sequence[Case],
    plant: str | None = None,
    *,
    gaps: int = 5,
    seed: int = 42,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> LeafCalibration:
    """Choose weights and threshold for the best mean HOTA, and train the weight predictor.

    Args:
        plant: A regular expression that finds the plant in a sequence's name, so that all views of
            one plant are left out together. By default each sequence is its own plant.
        gaps: As for `train_predictor`.
    """
    plants = np.array([_plant_of(case.name, plant) for case in cases])
    if len(folds := [plants != name for name in dict.fromkeys(plants)]) < 2:
        raise InputError(f"Leaving one plant out needs two or more plants, not {len(folds)}.")
    folds.append(np.ones(len(cases), np.bool_))
    grid = [
        {**dict(zip(_WEIGHTS, weights, strict=True)), "accept": "cost", "max_cost": threshold}
        for *weights, threshold in product(*_WEIGHTS.values(), _THRESHOLDS)
    ]
    scores, adaptive, total = [], [], len(grid) + len(folds)
    for parameters in grid:
        scores.append(_hota(cases, "bioaware", parameters))
        progress(len(scores), total)
    fixed = [grid[np.array(scores)[:, fold].mean(axis=1).argmax()] for fold in folds]
    for fold in folds:
        known = [case for case, inside in zip(cases, fold, strict=True) if inside]
        predictor = train_predictor([case.truth for case in known], gaps=gaps, seed=seed)
        adaptive.append(_with_best_threshold(known, predictor))
        progress(len(grid) + len(adaptive), total)
    fold_of = {case.name: int(np.argmin([f[i] for f in folds])) for i, case in enumerate(cases)}
    first, second = (
        Entry(f"{method} (calibrated)", method, own={name: fits[f] for name, f in fold_of.items()})
        for method, fits in (("bioaware", fixed), ("bioaware-adaptive", adaptive))
    )
    return LeafCalibration(fixed[-1], adaptive[-1], (first, second))


def _with_best_threshold(cases: Sequence[Case], predictor: Predictor) -> Parameters:
    grid = [{"predictor": predictor, "accept": "cost", "max_cost": t} for t in _ADAPTIVE_THRESHOLDS]
    return max(grid, key=lambda parameters: _hota(cases, "bioaware-adaptive", parameters).mean())


def _hota(cases: Sequence[Case], method: str, parameters: Parameters) -> Floats:
    tracked = Entry(method, method, parameters).track(cases)
    # Boxes rank the settings as masks would, at a fraction of the cost.
    scores = evaluate([case.truth for case in cases], tracked, geometry="boxes")
    return np.array([one["HOTA"] for one in scores["sequences"].values()])


def _plant_of(name: str, pattern: str | None) -> str:
    try:
        match = re.search(pattern or ".*", name)
    except re.error as error:
        raise InputError(f"'{pattern}' is not a regular expression: {error}.") from None
    if not match:
        raise InputError(f"'{pattern}' finds no plant in the name {name}. Give one that does.")
    return match[0]
