"""What a series of leaves learns from its own first tracks, before it is linked for good."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from phenomot import vision
from phenomot.data import Detections, Hints
from phenomot.experiment.measuring import PIXELS

Link = Callable[[Detections, Hints], Detections]
_ROUNDS = 3  # a cut frees a leaf, which another old track may then take
_UNLIKE = "it looks like what never grew into a leaf in this series"


def with_sure_leaves(detections: Detections, hints: Hints | None) -> Hints | None:
    """Return hints by which a leaf that the segmenter is sure of is real, even if seen only once.

    Across a long gap between photos few leaves can be linked, and the rest are no clutter.
    """
    if not _is_segmented(detections):
        return hints
    hints = hints or Hints()
    sure = detections.scores >= vision.LeafDetector.beyond_doubt
    if hints.rejected is not None:
        sure &= ~hints.rejected.astype(bool)
    return replace(hints, kept=sure if hints.kept is None else sure | hints.kept)


def revised(leaves: Detections, hints: Hints | None, tracks: Detections, link: Link) -> Detections:
    """Return tracks of which each is one leaf, from the segmenter as this series has adapted it."""
    tracks, hints = _without_handovers(leaves, hints or Hints(), tracks, link)
    if not _is_segmented(leaves) or (scores := vision.adapted_scores(leaves, tracks)) is None:
        return tracks
    false = scores < min(vision.LeafDetector.usual_score, leaves.scores.min())
    if hints.kept is not None:
        false &= ~hints.kept
    earlier = np.full(len(leaves), None) if hints.rejected is None else hints.rejected
    hints = replace(hints, rejected=np.where(false & ~earlier.astype(bool), _UNLIKE, earlier))
    leaves = leaves.with_rows(leaves.rows.with_columns(score=scores))
    return _without_handovers(leaves, hints, link(leaves, hints), link)[0]


def _without_handovers(
    leaves: Detections, hints: Hints, tracks: Detections, link: Link
) -> tuple[Detections, Hints]:
    """Return tracks that pass from no leaf to another, and the hints that keep them so."""
    for _ in range(_ROUNDS):
        pairs = vision.handovers(tracks)
        if hints.joined is not None:  # a reviewer knows better
            pairs = pairs[~np.isin(pairs[:, 1], hints.joined[:, 1])]
        if not len(pairs):
            break
        parted = pairs if hints.parted is None else np.vstack([hints.parted, pairs])
        tracks = link(leaves, hints := replace(hints, parted=parted))
    return tracks, hints


def _is_segmented(detections: Detections) -> bool:
    detector = detections.found.get(PIXELS, {}).get("detector")
    return detector is not None and detector == vision.LeafDetector.name
