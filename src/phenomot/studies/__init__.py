"""Fair comparisons of tracking methods on labelled sequences."""

from phenomot.studies.cases import Case, load_cases, with_pixels
from phenomot.studies.comparison import Comparison, compare
from phenomot.studies.entries import Entry, list_entries, read_entry
from phenomot.studies.leaf_calibration import LeafCalibration, calibrate_leaves
from phenomot.studies.perturbations import Perturbation
from phenomot.studies.training import train_predictor

__all__ = [
    "Case",
    "Comparison",
    "Entry",
    "LeafCalibration",
    "Perturbation",
    "calibrate_leaves",
    "compare",
    "list_entries",
    "load_cases",
    "read_entry",
    "train_predictor",
    "with_pixels",
]
