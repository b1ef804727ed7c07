"""Tracks many short sequences as one scene, since starting on each costs more than its work."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from phenomot.data import Detections
from phenomot.tracking.auto.calibration import Calibration, pool_scenes
from phenomot.tracking.auto.joining import hand_back, join
from phenomot.tracking.auto.offers import learned_judge
from phenomot.tracking.auto.scene import Scene, lay_out
from phenomot.tracking.auto.tracker import conclude, has_many_weak, solve, tabulate
from phenomot.tracking.result import Fills, Verdicts

_BATCH = 64  # sequences


def track_pooled(sequences: Sequence[Detections]) -> list[Detections | None]:
    """Return just what `track` gives with the calibrations of `pool`; None where there is none."""
    scene_of = cache(lambda i: lay_out(sequences[i]))
    groups: dict[tuple[Calibration, object], list[int]] = {}
    for i, calibration in enumerate(pool_scenes(sequences, scene_of)):
        if calibration:
            scene = scene_of(i)
            # What decides the steps that a scene goes through must be the same for all its parts.
            weak = scene.rows["waiting"].any(), has_many_weak(scene)
            kind = weak, scene.masks is None, scene.looks is None or scene.looks.shape[1]
            groups.setdefault((calibration, kind), []).append(i)
    tracks: list[Detections | None] = [None] * len(sequences)
    for (calibration, _), members in groups.items():
        for start in range(0, len(members), _BATCH):
            batch = members[start : start + _BATCH]
            for i, fills in zip(
                batch, _solve(list(map(scene_of, batch)), calibration), strict=True
            ):
                tracks[i] = tabulate(Verdicts(sequences[i]), scene_of(i), fills, calibration, None)
    return tracks


def _solve(scenes: Sequence[Scene], calibration: Calibration) -> list[Fills]:
    """Solve and conclude scenes together, and return the boxes for the gaps of each."""
    joined = join(scenes)
    solve(joined, calibration.model, learned_judge)
    fills = conclude(joined, calibration.model, None)
    hand_back(joined, scenes)
    openings = np.cumsum([0, *(len(scene.frames) for scene in scenes)])
    cuts = np.searchsorted(joined.frames["opening"][fills.step], openings)
    return [
        Fills(fills.after[start:stop], fills.step[start:stop] - opening, fills.boxes[start:stop])
        for opening, (start, stop) in zip(openings, pairwise(cuts), strict=False)
    ]
