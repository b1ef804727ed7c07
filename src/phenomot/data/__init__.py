"""The table of detections and tracks, with its clock, masks and facts. Knows no files."""

from phenomot.data.clock import Clock
from phenomot.data.facts import Facts, Setup
from phenomot.data.hints import Hints
from phenomot.data.table import Detections

__all__ = ["Clock", "Detections", "Facts", "Hints", "Setup"]
