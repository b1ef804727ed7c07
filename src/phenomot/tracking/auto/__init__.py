"""The default tracker, which learns how things move from the unlabelled sequence itself."""

from phenomot.tracking.auto.batching import track_pooled
from phenomot.tracking.auto.calibration import Calibration, is_short, pool
from phenomot.tracking.auto.findings import describe
from phenomot.tracking.auto.tracker import track

__all__ = ["Calibration", "describe", "is_short", "pool", "track", "track_pooled"]
