"""False track removal: an MLP, weighed against the clutter that is fitted on the sequence."""

import numpy as np

from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.tracking.auto.linking.candidates import ends_with_hazards
from phenomot.tracking.auto.model.clutter import length_log_odds
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.networks.mlp import load_mlp
from phenomot.tracking.auto.networks.track_features import track_features
from phenomot.tracking.auto.records import FALSE_TRACK, SURPLUS
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.sequences import sequence_sums
from phenomot.tracking.auto.tracklets import label_tracks
from phenomot.tracking.population import HeadCount

#: A track is kept from this realness on.
MIN_REALNESS = 0.5
_UNCERTAIN_CENTRE, _UNCERTAIN_WIDTH, _SURE = -0.6, 2.3, 3.0  # the MLP's log odds
_PRIOR_SHIFT = (0.15, 0.8), (2.0, -2.3)  # uncertain tracks per sure one, and log odds that all gain
_SCORES_SHARE = 0.2  # of a loss, that telling scores take back
_WELL_SCORED_BONUS = 3.0  # log odds
# A length's log odds must exceed these to prove a track real, since things that are not counted
# last too. Less will do where most boxes are in tracks of under so many rows, as in a fast pass.
_PROOF, _PROOF_IF_BRIEF, _BRIEF = 3.2, 1.0, 5
_DEFICIT_COST, _OCCLUSION_COST = 12.0, 5.0  # further log odds, per unit of each
# Below the first of these log odds a length counts against a track. Below the second, even one
# that travels may be clutter.
_LIKE_CLUTTER, _SURELY_CLUTTER = -1.5, -2.5
_AT_EDGE = -0.1  # sizes past the edge of the view, from which a track has come in or gone out
_STEADY_ROWS, _STEADY_SHARE = 20, 0.95  # a steady track's rows, and their share of its frames
_TRAVEL_ROWS, _TRAVEL = 4, 0.5  # a travelling track's rows, and the sizes moved near each end
_FREE_OCCLUSION, _FREE_LOG_ODDS = 0.05, 0.4  # either kind is real if it lies so free of others
_DUPLICATE_IOU, _DUPLICATE_SHARE = 0.75, 0.8  # a duplicate overlaps so much, in this share of rows
_LEAST_VOUCHED = 0.05  # share of the frames
_DUPLICATE_REALNESS = 0.1


def reject_false_tracks(scene: TrackingScene, model: SceneModel, head_count: HeadCount) -> None:
    """Give each row the realness of its track, and drop the unlikely tracks."""
    rows = scene.rows
    rows["dropped"] &= rows["reject_reason"] != FALSE_TRACK  # all are judged afresh
    (labels, heads, _), real = label_tracks(rows), track_realness(scene, model)
    rows["realness"] = np.append(real, np.nan)[labels]
    # A head count vouches for that many tracks, however unlikely they look.
    kept, eligible = real >= MIN_REALNESS, np.ones(len(real), np.bool_)
    if head_count.by_group is not None:  # but an arena may be empty, and a speck must not fill it
        eligible = np.bincount(labels + 1)[1:] >= _LEAST_VOUCHED * len(scene.frames)
    for rivals, count in head_count.quotas(rows["group"][heads]):
        least = np.sort(real[rivals & eligible])[::-1][:count].min(initial=1)
        kept |= rivals & eligible & (real >= least)
    rows["dropped"] |= np.append(~kept, True)[labels]
    # Any row that a later stage drops without a reason of its own is surplus to the head count.
    rows["reject_reason"][labels >= 0] = np.where(kept, SURPLUS, FALSE_TRACK)[labels[labels >= 0]]


def features_of_tracks(scene: TrackingScene, model: SceneModel) -> Floats32:
    """Return the (K, F) inputs of the track MLP."""
    _, heads, tails = label_tracks(scene.rows)
    return track_features(
        scene, model.scene_features, *ends_with_hazards(scene, model, tails, heads)
    )


def track_realness(scene: TrackingScene, model: SceneModel) -> Floats:
    """Return (K,) the probability that each track is a real object."""
    rows, frames, (labels, heads, tails) = scene.rows, scene.frames, label_tracks(scene.rows)
    tail, head = ends_with_hazards(scene, model, tails, heads)
    log_odds = load_mlp("tracks")(track_features(scene, model.scene_features, tail, head))
    first, last = rows["frame"][heads].astype(np.int64), rows["frame"][tails]
    counts = np.bincount(labels + 1)[1:]
    deficit, occlusion = (
        np.bincount(labels + 1, rows[name])[1:] / counts for name in ("score_deficit", "occlusion")
    )
    well_scored = np.clip(1 - deficit / 0.25, 0, 1)

    # What outlasts this sequence's clutter is real, however much clutter there is.
    by_length = length_log_odds(counts, frames["sequence_start"][first])
    boxes, squares = sequence_sums(frames, first, counts[:, None] ** np.array([1.0, 2.0])).T
    proof = np.where((squares < _BRIEF * boxes) & (counts > 1), _PROOF_IF_BRIEF, _PROOF)
    floor = by_length - proof - _DEFICIT_COST * np.maximum(deficit, 0) - _OCCLUSION_COST * occlusion
    # So is what stands free, and is found in frame after frame or goes its own way.
    steady = (counts >= _STEADY_ROWS) & (counts >= _STEADY_SHARE * (last - first + 1))
    travel = np.minimum(abs(tail["near_move"]), abs(head["near_move"])) / rows["size"][tails]
    travels = (counts >= _TRAVEL_ROWS) & (travel > _TRAVEL) & (well_scored > 0.5)
    free = (steady | (travels & (by_length > _SURELY_CLUTTER))) & (occlusion < _FREE_OCCLUSION)
    floor[free] = np.maximum(floor[free], _FREE_LOG_ODDS)

    # Where few tracks are uncertain the detector is clean, and those few are brief real objects.
    # Where many are, it makes false tracks, and they are among them.
    # A track that is brief because the recording or the view cuts it short says neither.
    cut_short = (first == frames["sequence_start"][first]) | (last == frames["sequence_end"][last])
    passes = np.minimum(tail["edge_distance"], head["edge_distance"]) > _AT_EDGE
    excused = (cut_short | passes) & (counts <= _BRIEF)
    is_sure = (log_odds > _SURE) | (floor > 0)
    is_uncertain = (np.abs(log_odds - _UNCERTAIN_CENTRE) < _UNCERTAIN_WIDTH) & ~(is_sure | excused)
    kinds = np.column_stack([is_uncertain, is_sure]).astype(np.float64)
    uncertain, sure = sequence_sums(frames, first, kinds).T
    # How surely low scores give the blips away, so that less hangs on that share.
    blips = (counts <= 2)[:, None] * np.column_stack([np.ones(len(deficit)), deficit])
    number, blip_deficit = sequence_sums(frames, first, blips).T
    informative = np.clip((blip_deficit / (number + 5) - 0.2) / 0.2, 0, 1)
    bonus = np.interp(uncertain / (sure + 10), *_PRIOR_SHIFT)
    # Not for a lone blip, nor for what scores low. Twice for a track that the recording cuts short,
    # such as a leaf that emerges on the last day.
    gains = well_scored * np.where(cut_short, 2, (counts > 1) | passes)
    bonus *= np.where(bonus > 0, gains, ~excused * (1 - _SCORES_SHARE * informative))
    # Where low scores give the blips away, a track that scores well is a brief visitor.
    # Where they do not, one that lasts as long as clutter does is probably clutter, unless it
    # is brief because the recording or the view cuts it short.
    bonus += _WELL_SCORED_BONUS * informative * np.clip(1.5 - deficit / 0.15, 0, 1) * (counts > 3)
    bonus += np.where(
        cut_short | passes, 0.0, (1 - informative) * np.minimum(by_length - _LIKE_CLUTTER, 0)
    )

    probability: Floats = 0.5 + 0.5 * np.tanh(np.maximum(log_odds + bonus, floor) / 2)
    probability[_duplicate_tracks(scene, labels, counts)] = _DUPLICATE_REALNESS
    probability[labels[rows["known_real"] & ~rows["dropped"]]] = 1.0
    return probability


def _duplicate_tracks(scene: TrackingScene, labels: Ints, counts: Ints) -> Ints:
    """Return the tracks that are nearly all copies of a better track's boxes."""
    rows = scene.rows
    duplicated = np.flatnonzero((rows["max_iou"] > _DUPLICATE_IOU) & (labels >= 0))
    other = rows["neighbours"][duplicated, 0]
    if scene.masks is not None:  # two bodies that lie across each other may share a box
        same = scene.masks[duplicated] == scene.masks[other]
        duplicated, other = duplicated[same], other[same]
    if not len(duplicated):
        return duplicated
    merit = counts - np.bincount(labels + 1, rows["score_penalty"])[1:] / counts / 10
    own, theirs = labels[duplicated], labels[other]
    worse = (theirs >= 0) & np.where(
        merit[own] == merit[theirs], own > theirs, merit[own] < merit[theirs]
    )
    return np.flatnonzero(
        np.bincount(own[worse], minlength=len(counts)) > _DUPLICATE_SHARE * counts
    )
