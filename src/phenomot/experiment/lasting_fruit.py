"""Lets tracks set the learned detector's threshold on fruit: what is seen for long is real.

That detector scores a half-hidden fruit low in every frame, which `auto` would take for clutter.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from phenomot.data import Detections, Hints
from phenomot.experiment.measuring import PIXELS

_FEWEST = 10  # sightings
_LEAST_SCORE = 0.3  # their mean


def track_fruit(
    detections: Detections,
    hints: Hints | None,
    link: Callable[[Detections, Hints | None], Detections],
) -> Detections:
    """Return tracks in which rows that last, when linked without scores, count as well scored."""
    learned = detections.found.get(PIXELS, {}).get("detector", "").startswith("learned from")
    if not learned or not len(detections):
        return link(detections, hints)
    rows, scores = detections.rows, detections.scores
    labels = link(detections.with_rows(rows.with_columns(score=1.0)), hints).tracks[: len(rows)] + 1
    counts, sums = np.bincount(labels), np.bincount(labels, scores)
    lasts = (labels > 0) & ((counts >= _FEWEST) & (sums >= _LEAST_SCORE * counts))[labels]
    raised = np.where(lasts, np.maximum(scores, np.quantile(scores, 0.75)), scores)
    tracks = link(detections.with_rows(rows.with_columns(score=raised)), hints)
    own = pl.concat([rows["score"], tracks.rows["score"][len(rows) :]])
    return tracks.with_rows(tracks.rows.with_columns(own))
