"""The default tracker: hierarchical tracklet association that calibrates itself on the sequence.

Start at tracker.py, which lists the stages. docs/auto.md has the equations.

A constant stands at the top of the stage that uses it, with its unit. Unless its comment derives
it, it was chosen on the benchmark suites, once for all of them; `python -m benchmarks
ablations` measures what each stage contributes. What differs between scenes is in `SceneModel`.
"""

from phenomot.tracking.auto.calibration import Calibration, is_short, pool
from phenomot.tracking.auto.summary import describe
from phenomot.tracking.auto.tracker import track, track_pooled

__all__ = ["Calibration", "describe", "is_short", "pool", "track", "track_pooled"]
