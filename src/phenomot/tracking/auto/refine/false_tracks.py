"""False track removal by an MLP and a few priors: clutter, and second boxes on an object."""

import numpy as np

from phenomot.data.arrays import Floats, Floats32, Ints
from phenomot.tracking.auto.linking.candidates import ends_with_hazards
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
# The rules around the MLP hardly move HOTA, but count errors are far larger without them.
_UNCERTAIN_CENTRE, _UNCERTAIN_WIDTH, _SURE = -0.6, 2.3, 3.0  # the MLP's log odds
_PRIOR_SHIFT = (0.15, 0.8), (2.0, -1.9)  # uncertain tracks per sure one, and log odds that all gain
_WELL_SCORED_BONUS = 3.0  # log odds
# A steady track has this many rows, in this share of its frames, and lies free of others.
_STEADY_ROWS, _STEADY_SHARE, _STEADY_OCCLUSION = 20, 0.95, 0.05
_DUPLICATE_IOU, _DUPLICATE_SHARE = 0.75, 0.8  # a duplicate overlaps so much, in this share of rows
_LEAST_VOUCHED = 0.05  # share of the frames
_STEADY_REALNESS, _DUPLICATE_REALNESS = 0.6, 0.1


def reject_false_tracks(scene: TrackingScene, model: SceneModel, head_count: HeadCount) -> None:
    """Give each row the realness of its track, and drop the unlikely tracks."""
    rows = scene.rows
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
    rows["reject_reason"] = np.where(labels < 0, 0, np.where(rows["dropped"], FALSE_TRACK, SURPLUS))


def features_of_tracks(scene: TrackingScene, model: SceneModel) -> Floats32:
    """Return the (K, F) inputs of the track MLP."""
    _, heads, tails = label_tracks(scene.rows)
    return track_features(
        scene, model.scene_features, *ends_with_hazards(scene, model, tails, heads)
    )


def track_realness(scene: TrackingScene, model: SceneModel) -> Floats:
    """Return (K,) the probability that each track is a real object."""
    log_odds = load_mlp("tracks")(features_of_tracks(scene, model))
    # Where few tracks are uncertain the detector is clean, and those few are brief real objects.
    # Where many are, it makes false tracks, and they are among them.
    rows, frames, (labels, heads, tails) = scene.rows, scene.frames, label_tracks(scene.rows)
    first, last = rows["frame"][heads].astype(np.int64), rows["frame"][tails]
    is_uncertain = np.abs(log_odds - _UNCERTAIN_CENTRE) < _UNCERTAIN_WIDTH
    kinds = np.column_stack([is_uncertain, log_odds > _SURE]).astype(np.float64)
    uncertain, sure = sequence_sums(frames, first, kinds).T
    bonus = np.interp(uncertain / (sure + 10), *_PRIOR_SHIFT)
    # Not for a lone blip, nor for what scores low. Twice for a track that the recording cuts short,
    # such as a leaf that emerges on the last day.
    counts = np.bincount(labels + 1)[1:]
    cut_short = (first == frames["sequence_start"][first]) | (last == frames["sequence_end"][last])
    deficit = np.bincount(labels + 1, rows["score_deficit"])[1:] / counts
    bonus_share = np.clip(1 - deficit / 0.25, 0, 1) * np.where(cut_short, 2, counts > 1)
    bonus *= np.where(bonus > 0, bonus_share, 1)
    # Where low scores give the blips away, a track that scores well is a brief visitor.
    blips = (counts <= 2)[:, None] * np.column_stack([np.ones(len(deficit)), deficit])
    number, blip_deficit = sequence_sums(frames, first, blips).T
    informative = np.clip((blip_deficit / (number + 5) - 0.2) / 0.2, 0, 1)
    bonus += _WELL_SCORED_BONUS * informative * np.clip(1.5 - deficit / 0.15, 0, 1) * (counts > 3)
    probability: Floats = 0.5 + 0.5 * np.tanh((log_odds + bonus) / 2)
    # What stands free and is found in frame after frame is there, however low it scores.
    occlusion = np.bincount(labels + 1, rows["occlusion"])[1:] / counts
    steady = (
        (counts >= _STEADY_ROWS)
        & (counts >= _STEADY_SHARE * (last - first + 1))
        & (occlusion < _STEADY_OCCLUSION)
    )
    probability[steady] = np.maximum(probability[steady], _STEADY_REALNESS)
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
