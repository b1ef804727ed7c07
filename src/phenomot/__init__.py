"""Follow each leaf, fruit or animal through photos or video, and measure it.

    found = phenomot.read("det.txt")
    tracks = phenomot.track(found)
    phenomot.evaluate(phenomot.read("gt.txt"), tracks)

Each name is imported on first use, so `import phenomot` itself costs nothing.
"""

from typing import TYPE_CHECKING

from phenomot.errors import InputError, PhenomotError, PhenomotWarning
from phenomot.lazy import exports

__version__ = "0.1.0"

if TYPE_CHECKING:
    from phenomot.data import Clock, Detections, Facts, Hints
    from phenomot.experiment import (
        Result,
        Settings,
        Tracker,
        detect,
        measure,
        open_results,
        run,
        track,
    )
    from phenomot.experiment.learning import train
    from phenomot.formats import read, read_all, to_napari, to_pandas, to_supervision, write
    from phenomot.metrics import Scores, evaluate
    from phenomot.report import render, write_report
    from phenomot.tracking.auto import Calibration
else:
    __getattr__ = exports(
        __name__,
        {
            ".data": "Clock Detections Facts Hints",
            ".experiment": "Result Settings Tracker detect measure open_results run track",
            ".experiment.learning": "train",
            ".formats": "read read_all to_napari to_pandas to_supervision write",
            ".metrics": "Scores evaluate",
            ".report": "render write_report",
            ".tracking.auto": "Calibration",
        },
    )

__all__ = [
    "Calibration",
    "Clock",
    "Detections",
    "Facts",
    "Hints",
    "InputError",
    "PhenomotError",
    "PhenomotWarning",
    "Result",
    "Scores",
    "Settings",
    "Tracker",
    "detect",
    "evaluate",
    "measure",
    "open_results",
    "read",
    "read_all",
    "render",
    "run",
    "to_napari",
    "to_pandas",
    "to_supervision",
    "track",
    "train",
    "write",
    "write_report",
]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
