"""The stages of `auto`, in order: calibrate, associate, refine, tabulate."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np

from phenomot.data import Detections, Hints
from phenomot.tracking.auto.calibration import Calibration, calibrate, pool_scenes, profile, sample
from phenomot.tracking.auto.linking.candidates import LinkScorer, mlp_link_scorer
from phenomot.tracking.auto.linking.cascade import FULL_PASSES, link_cascade, link_low_scores
from phenomot.tracking.auto.linking.constraints import cut_forbidden
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.motion.camera_motion import estimate_camera_motion
from phenomot.tracking.auto.records import DUPLICATE, FALSE_TRACK, PIECE, SURPLUS
from phenomot.tracking.auto.refine.fast_objects import link_fast_objects
from phenomot.tracking.auto.refine.id_switches import fix_id_switches
from phenomot.tracking.auto.refine.interpolation import fill_gaps
from phenomot.tracking.auto.refine.merge_duplicates import merge_interleaved
from phenomot.tracking.auto.refine.objective import join_tracklets, optimise
from phenomot.tracking.auto.refine.pieces import reject_pieces, steady_count
from phenomot.tracking.auto.refine.population import enforce_population
from phenomot.tracking.auto.refine.reidentify import reidentify
from phenomot.tracking.auto.refine.relink import relink
from phenomot.tracking.auto.scene import TrackingScene, build_scene, scene_with_hints
from phenomot.tracking.auto.sequences import concat_sequences, split_sequences
from phenomot.tracking.auto.summary import summarise
from phenomot.tracking.auto.tracklets import label_tracks
from phenomot.tracking.auto.user_cues import link_cues
from phenomot.tracking.population import HeadCount
from phenomot.tracking.result import Assignments, Fills
from phenomot.tracking.user_cues import UserCue

_REASONS = {
    FALSE_TRACK: "its track is too short or too weak to be an object of its own",
    DUPLICATE: "it is a second box on an object that has a track",
    PIECE: "it is a piece of an animal that has a track",
}
_MANY_LOW_SCORES = 0.1  # share of rows, from which a detector's output counts as unfiltered
_BATCH = 64  # short sequences that are tracked as one scene


def track(
    detections: Detections,
    *,
    population: int | None = None,
    calibration: Calibration | None = None,
    hints: Hints | None = None,
    cues: Sequence[UserCue] = (),
    splits_bodies: bool = False,
) -> Detections:
    """Return the rows of `detections` with their identities, followed by boxes for missed frames.

    Args:
        detections: The detections of one sequence. Identities in it are not looked at.
        population: The scene is closed and holds this many individuals.
        calibration: What was learned on sequences like this one. By default it learns on this one.
        hints: What pixels, sensors, regions or a reviewer have to add.
        cues: Functions whose costs, in log odds, are added to those of the links.
        splits_bodies: The detector may give a piece of an animal a box of its own.
    """
    head_count = HeadCount.of(population, hints)
    assignments = Assignments(detections, hints)
    if not assignments.open.any():
        return assignments.table({"method": "auto"})
    scene = scene_with_hints(detections, hints)
    calibration = calibration or Calibration(calibrate(sample(scene)), profile(detections))
    if cues:
        scene = replace(scene, user_cues=link_cues(cues, detections, scene))
    associate(scene, calibration.model, mlp_link_scorer)
    fills, head_count = refine_tracks(scene, calibration.model, head_count, splits_bodies)
    return tabulate(assignments, scene, fills, calibration, head_count)


def associate(scene: TrackingScene, model: SceneModel, scorer: LinkScorer | None) -> None:
    """Find the scene's camera motion and its links."""
    estimate_camera_motion(scene, model.noise)
    link_cascade(scene, model, FULL_PASSES, scorer)
    if has_many_low_scores(scene):
        relink(scene, model, scorer, with_low_scores=False)
        link_low_scores(scene, model, scorer)
    else:
        link_low_scores(scene, model, scorer)
        relink(scene, model, scorer, with_low_scores=True)


def has_many_low_scores(scene: TrackingScene) -> bool:
    """Say whether low-score rows are so many that they have no say in the others' links."""
    return bool(np.count_nonzero(scene.rows["low_score"]) > _MANY_LOW_SCORES * len(scene.rows))


def refine_tracks(
    scene: TrackingScene, model: SceneModel, head_count: HeadCount, splits_bodies: bool = False
) -> tuple[Fills, HeadCount]:
    """Settle a linked scene's tracks. Return boxes for their gaps, and the head count they meet."""
    rows = scene.rows
    usable = ~rows["dropped"]
    link_fast_objects(scene)
    optimise(scene, model, head_count)
    if splits_bodies and reject_pieces(scene):
        join_tracklets(scene, model, head_count)
    if splits_bodies and not head_count and rows["group"].max() < 0:
        head_count = HeadCount(steady_count(scene))
    merge_interleaved(scene, model)
    fix_id_switches(scene, model)
    cut_forbidden(scene)
    reidentify(scene, model)
    if head_count:
        rows["forced"][enforce_population(scene, model, head_count)] = True
    rows["forced"] &= rows["previous"] >= 0
    spare = rows["dropped"] & usable
    spare[scene.cannot_link] = False
    spare &= scene.user_cues is None  # the cues have not been asked about them
    return fill_gaps(scene, model, spare), head_count


def tabulate(
    assignments: Assignments,
    scene: TrackingScene,
    fills: Fills,
    calibration: Calibration,
    head_count: HeadCount,
) -> Detections:
    """Return the table of a refined one-sequence scene."""
    rows, source = scene.rows, scene.source
    screened, reason = assignments.open.copy(), np.where(rows["dropped"], rows["reject_reason"], 0)
    screened[source] = False
    assignments.ids[source] = np.where(rows["dropped"], -1, label_tracks(rows)[0] + 1)
    assignments.reject(screened, "it repeats another box, or is absurdly large or far away")
    for code, words in (_REASONS | {SURPLUS: head_count.surplus_reason}).items():
        assignments.reject(source[reason == code], words)
    assignments.realness[source], assignments.forced[source] = rows["realness"], rows["forced"]
    linked, assignments.sequel = rows["previous"] >= 0, np.full(len(assignments.ids), np.nan)
    assignments.confidence[source] = np.where(linked, rows["confidence"], np.nan)
    assignments.sequel[source] = np.where(linked | rows["dropped"], np.nan, rows["confidence"])
    return assignments.table(summarise(scene, calibration, head_count.total), fills)


def track_pooled(sequences: Sequence[Detections]) -> list[Detections | None]:
    """Return just what `track` gives with the calibrations of `pool`; None where there is none.

    Many short sequences are tracked as one scene, since starting on each costs more than its work.
    """
    scene_of = cache(lambda i: build_scene(sequences[i]))
    groups: dict[tuple[Calibration, object], list[int]] = {}
    for i, calibration in enumerate(pool_scenes(sequences, scene_of)):
        if calibration:
            scene = scene_of(i)
            # What decides the steps that a scene goes through must be the same for all its parts.
            low_scores = scene.rows["low_score"].any(), has_many_low_scores(scene)
            kind = (
                low_scores,
                scene.masks is None,
                scene.classes is None,
                scene.embeddings is None or scene.embeddings.shape[1],
            )
            groups.setdefault((calibration, kind), []).append(i)
    tracks: list[Detections | None] = [None] * len(sequences)
    for (calibration, _), members in groups.items():
        for start in range(0, len(members), _BATCH):
            batch = members[start : start + _BATCH]
            for i, fills in zip(
                batch, _track_together(list(map(scene_of, batch)), calibration), strict=True
            ):
                tracks[i] = tabulate(
                    Assignments(sequences[i]), scene_of(i), fills, calibration, HeadCount()
                )
    return tracks


def _track_together(scenes: Sequence[TrackingScene], calibration: Calibration) -> list[Fills]:
    """Associate and refine scenes together, and return the boxes for the gaps of each."""
    joined = concat_sequences(scenes)
    associate(joined, calibration.model, mlp_link_scorer)
    fills, _ = refine_tracks(joined, calibration.model, HeadCount())
    split_sequences(joined, scenes)
    sequence_starts = np.cumsum([0, *(len(scene.frames) for scene in scenes)])
    cuts = np.searchsorted(joined.frames["sequence_start"][fills.step], sequence_starts)
    return [
        Fills(
            fills.after[start:stop],
            fills.step[start:stop] - sequence_start,
            fills.boxes[start:stop],
        )
        for sequence_start, (start, stop) in zip(sequence_starts, pairwise(cuts), strict=False)
    ]
