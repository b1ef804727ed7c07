"""The way from inputs to result folders, for one sequence or thousands."""

from typing import TYPE_CHECKING

from phenomot.lazy import exports

if TYPE_CHECKING:
    from phenomot.experiment.in_memory import detect, track
    from phenomot.experiment.live import Tracker
    from phenomot.experiment.measuring import measure
    from phenomot.experiment.results import Result, open_results
    from phenomot.experiment.running import Summary, run
    from phenomot.experiment.settings import Settings
else:
    __getattr__ = exports(
        __name__,
        {
            ".in_memory": "detect track",
            ".live": "Tracker",
            ".measuring": "measure",
            ".results": "Result open_results",
            ".running": "Summary run",
            ".settings": "Settings",
        },
    )

__all__ = [
    "Result",
    "Settings",
    "Summary",
    "Tracker",
    "detect",
    "measure",
    "open_results",
    "run",
    "track",
]
