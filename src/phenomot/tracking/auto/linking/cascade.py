"""Hierarchical tracklet association: a cascade of passes, with the surest links first.

They lengthen the tracklets by which the harder links are scored. A link's probability is its
marginal under one-to-one matching, by belief propagation.
"""

from collections.abc import Sequence

import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.matching.jit import Records, kernel
from phenomot.tracking.auto.linking.candidates import LinkScorer, score_candidates
from phenomot.tracking.auto.linking.constraints import enforce_cannot_link
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.motion.neighbour_motion import update_neighbour_flow
from phenomot.tracking.auto.motion.perspective import refit_homographies
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.tracklets import loose_ends

#: (frames looked across, least probability). The horizon widens before the threshold drops, or
#: a track would grab a neighbour while its own object is hidden. The first pass spans one frame.
Passes = Sequence[tuple[int, float]]
CALIBRATION_PASSES: Passes = ((1, 0.9), (4, 0.8), (30, 0.5))
FULL_PASSES: Passes = ((1, 0.995), (4, 0.99), (30, 0.93), (300, 0.7), (300, 0.4))
_CHUNK = 4000  # rows that the first pass takes at once
LOW_SCORE_PASSES: Passes = ((2, 0.9), (8, 0.6))


def link_cascade(
    scene: TrackingScene, model: SceneModel, passes: Passes, scorer: LinkScorer | None
) -> None:
    """Link the high-score rows afresh, keeping only the links that were given."""
    rows = scene.rows
    _unlink(rows)
    enforce_cannot_link(scene)
    high_score = ~(rows["dropped"] | rows["low_score"])
    _link_next_frames(scene, model, high_score, passes[0][1])
    refit_homographies(scene)
    update_neighbour_flow(rows, scene.frames)
    _run_passes(scene, model, high_score, passes[1:], scorer)
    refit_homographies(scene)
    update_neighbour_flow(rows, scene.frames)


def link_low_scores(scene: TrackingScene, model: SceneModel, scorer: LinkScorer | None) -> None:
    """Let the low-score rows continue the tracks that are there, and form tracks of their own.

    As in ByteTrack: they would lead the others astray if they came in sooner.
    """
    if scene.rows["low_score"].any():
        _run_passes(scene, model, ~scene.rows["dropped"], LOW_SCORE_PASSES, scorer)


def _link_next_frames(
    scene: TrackingScene, model: SceneModel, active: Bools, threshold: float
) -> None:
    """Take the first pass, which meets every row, a few frames at a time to stay in cache."""
    rows, frame = scene.rows, scene.rows["frame"]
    tails, heads = loose_ends(rows, active)
    cuts = np.unique(frame[_CHUNK::_CHUNK])
    chunks = np.split(tails, frame[tails].searchsorted(cuts))
    head_chunks = np.split(heads, frame[heads].searchsorted(cuts + 1))
    scored = []
    for some_tails, some_heads in zip(chunks, head_chunks, strict=True):
        candidates = score_candidates(scene, model, some_tails, some_heads, 1, None)
        scored.append((*candidates.rows, candidates.probabilities()))
    for earlier, later, probabilities in scored:
        _accept(rows, earlier, later, probabilities, np.flatnonzero(probabilities > threshold))
    enforce_cannot_link(scene)


def _run_passes(
    scene: TrackingScene,
    model: SceneModel,
    active: Bools,
    passes: Passes,
    scorer: LinkScorer | None,
) -> None:
    rows = scene.rows
    tails, heads = loose_ends(rows, active)
    stale, looked, longest = True, 0, max(len(scene.frames), 30)
    for horizon, threshold in passes:
        if stale or min(horizon, longest) != looked:
            candidates = score_candidates(scene, model, tails, heads, horizon, scorer)
            probabilities, looked = candidates.probabilities(), min(horizon, longest)
        sure = np.flatnonzero(probabilities > threshold)
        if not (stale := len(sure) > 0):
            continue
        sure = sure[np.argsort(-probabilities[sure], kind="stable")] if threshold < 0.5 else sure
        _accept(rows, *candidates.rows, probabilities, sure)
        enforce_cannot_link(scene)
        tails, heads = tails[rows["next"][tails] < 0], heads[rows["previous"][heads] < 0]


@kernel
def _unlink(rows: Records) -> None:
    for row in rows:
        row.flow_next = row.flow_previous = 0
        row.flow_weight[0] = row.flow_weight[1] = 0
        if row.previous >= 0 and not row.pinned:
            rows[row.previous].next = -1
            row.previous = -1


@kernel
def _accept(rows: Records, earlier: Ints, later: Ints, probabilities: Floats, sure: Ints) -> None:
    for e in sure:
        a, b = rows[earlier[e]], rows[later[e]]
        if a.next < 0 and b.previous < 0:
            a.next, b.previous, b.confidence = later[e], earlier[e], probabilities[e]
