"""The way from inputs to result folders, for one sequence or thousands."""

from typing import TYPE_CHECKING

from phenomot.lazy import exports

if TYPE_CHECKING:
    from phenomot.experiment.in_memory import track
    from phenomot.experiment.results import Result, open_results
    from phenomot.experiment.running import Summary, run
    from phenomot.experiment.settings import Settings
else:
    __getattr__ = exports(
        __name__,
        {
            ".in_memory": "track",
            ".results": "Result open_results",
            ".running": "Summary run",
            ".settings": "Settings",
        },
    )

__all__ = ["Result", "Settings", "Summary", "open_results", "run", "track"]
