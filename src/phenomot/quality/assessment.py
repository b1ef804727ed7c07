"""From the signs of error in a run to its verdict."""

from collections.abc import Mapping

import polars as pl

from phenomot.data import Detections
from phenomot.quality.verdict import CHECK, GOOD, Verdict


def assess(tracks: Detections, tables: Mapping[str, pl.DataFrame]) -> Verdict:
    """Judge a run by its tracks, what it saw in the frames, and its trait tables."""
    reasons = list(tracks.found.get("pixels", {}).get("doubts", ()))
    if not tracks.track_count:
        reasons.append("Nothing was tracked.")
    if not reasons:
        return Verdict(GOOD)
    return Verdict(CHECK, " ".join(reasons), "Click on a few objects, and give them as --examples.")
