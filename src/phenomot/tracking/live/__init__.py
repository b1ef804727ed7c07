"""One frame-by-frame loop, with the published trackers and the causal `auto` as its presets."""

from typing import TYPE_CHECKING

from phenomot.lazy import exports

if TYPE_CHECKING:
    from phenomot.tracking.live.catalogue import METHODS, check, defaults, needs, parse
    from phenomot.tracking.live.own_cues import Objects
    from phenomot.tracking.live.table import describe, track
    from phenomot.tracking.live.tracker import Tracker

__all__ = [
    "METHODS",
    "Objects",
    "Tracker",
    "check",
    "defaults",
    "describe",
    "needs",
    "parse",
    "track",
]

__getattr__ = exports(
    __name__,
    {
        ".catalogue": "METHODS check defaults needs parse",
        ".own_cues": "Objects",
        ".table": "describe track",
        ".tracker": "Tracker",
    },
)
