"""Birth and death rates by place (kernel density): where objects keep leaving, an end is an end.

The link model's hazards are one regression for the whole view, fitted on excerpts. An entrance or
a feeder shows only in all the tracks together, so the links across gaps are judged again here.
"""

import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.matching.jit import Records
from phenomot.tracking.auto.refine.relink import is_steady
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.tracklets import HEAD, TAIL, cut_before, label_tracks, tracklet_ends

_ABSENCE = 25  # frames without a box, from which an object may have been away rather than missed
_MIN_GAP = 6  # frames; a shorter gap is a miss wherever it lies
_BANDWIDTH = 4.0  # sizes
_SAMPLE = 500  # events that a density is summed over
_LINK_BONUS = 1.0  # log odds; low confidences are too modest
_MIN_EVIDENCE = 1.5  # log odds that a place must have against a link
_SOLID, _FLICKERING = 10, 0.25  # rows on each side of a link, and the share of them missed
_MAX_SEQUEL = 0.3  # the chance that a link which is undone here was right
_SURE = 0.999  # confidence from which no rate of leaving outweighs a link
_MIN_AWAY_SHARE = 0.3  # of a visit's length, that the absence after it lasts
_GLIMPSE = 10  # times as long as a visit, from which an absence leaves no trace of it
_MIN_ABSENCES = 2.5  # others at one place, from which it is visited rather than lived in
_COVERED = 0.3  # share of a box under a neighbour, from which that may have hidden it


def cut_at_exits(scene: TrackingScene) -> None:
    """Undo the links across gaps that are better explained by one leaving and another coming."""
    rows, frames = scene.rows, scene.frames
    frame = rows["frame"]
    later = np.flatnonzero(frame - frame[rows["previous"]] > _MIN_GAP)
    later = later[(rows["previous"][later] >= 0) & ~rows["dropped"][later]]
    if not len(later):
        return
    labels, heads, tails = label_tracks(rows)
    heads = heads[frame[heads] > frames["sequence_start"][frame[heads]] + _MIN_GAP]
    tails = tails[frame[tails] < frames["sequence_end"][frame[tails]] - _MIN_GAP]
    lengths, steady = np.bincount(labels + 1)[1:], is_steady(scene)
    sequence_of = [frames["sequence_start"][frame[some]] for some in (later, tails, heads)]
    for start in np.unique(sequence_of[0]):
        links, deaths, births = (
            some[of == start] for some, of in zip((later, tails, heads), sequence_of, strict=True)
        )
        radius = _BANDWIDTH * frames["median_size"][start]
        cut = _separate_visits(scene, links, labels[links], lengths, radius)
        # A sequence that has shown itself closed has no way out.
        if not (steady[start] or rows["forced"][links].any()):
            cut |= _outnumbered(rows, links, deaths, births, radius) & _both_solid(scene, links)
        parted = links[cut & (rows["pinned"][links] == 0)]
        cut_before(rows, parted)
        rows["confidence"][parted] = np.minimum(rows["confidence"][parted], _MAX_SEQUEL)


def _both_solid(scene: TrackingScene, later: Ints) -> Bools:
    """Say which links would leave two tracks that can each be counted, rather than a scrap."""
    sides = (scene.rows["previous"][later].astype(np.int64), TAIL), (later, HEAD)
    tail, head = (tracklet_ends(scene, ends, side) for ends, side in sides)
    solid = np.minimum(tail["count"], head["count"]) >= _SOLID
    return np.asarray(solid & (np.maximum(tail["miss_rate"], head["miss_rate"]) < _FLICKERING))


def _outnumbered(rows: Records, later: Ints, deaths: Ints, births: Ints, radius: float) -> Bools:
    """Weigh each link by the odds that what is lost at its ends, for about as long, comes back."""
    earlier, confidence = rows["previous"][later], rows["confidence"][later].astype(np.float64)
    gaps = rows["frame"][later] - rows["frame"][earlier] - 1
    asked, stride = np.flatnonzero(confidence < _SURE), 1 + len(later) // _SAMPLE
    others = np.arange(0, len(later), stride)
    alike = (2 * gaps[others] >= gaps[asked, None]) & (others != asked[:, None])
    evidence = np.zeros(len(asked))
    for own, true_ends in ((earlier, deaths), (later, births)):
        near = _kernel(rows, own[asked], own[others], radius)
        returns = stride * (near * alike * confidence[others]).sum(axis=1)
        evidence += np.log((_density(rows, own[asked], true_ends, radius) + 1) / (returns + 1))
    log_odds = np.log((confidence[asked] + 1e-4) / (1 - confidence[asked])) + _LINK_BONUS
    cut = np.zeros(len(later), np.bool_)
    cut[asked] = evidence > np.maximum(log_odds, _MIN_EVIDENCE)
    return cut


def _separate_visits(
    scene: TrackingScene, later: Ints, tracks: Ints, lengths: Ints, radius: float
) -> Bools:
    """Say which links span an absence that nothing explains, between two separate visits.

    Many absences from one place vouch for each other, however sure each link is: a perch takes
    every bird alike. A glimpse says nothing of what turns up somewhere else long after.
    """
    rows, frames = scene.rows, scene.frames
    earlier = rows["previous"][later]
    lost, regained = rows["frame"][earlier], rows["frame"][later]
    gaps = regained - lost - 1
    away = gaps >= _ABSENCE
    if not away.any():
        return np.asarray(away)
    misses = earlier[~away]
    stay = lengths[tracks] / (1 + np.bincount(tracks, away)[tracks])
    away &= gaps > _MIN_AWAY_SHARE * stay
    away &= np.maximum(rows["occlusion"][earlier], rows["occlusion"][later]) < _COVERED
    # With one or two objects in view, the camera's motion may be their own.
    in_view = frames["stop"] - frames["first"]
    away &= (frames["motion_count"][lost] == frames["motion_count"][regained]) | (in_view[lost] < 3)
    # When several go and nothing at all is seen, the light has gone out.
    together = np.diff(np.searchsorted(np.sort(lost), [lost - _MIN_GAP, lost + _MIN_GAP]), axis=0)
    away &= (in_view[(lost + regained) // 2] > 0) | (together[0] < 2)
    moved = np.abs(rows["centre"][later] - rows["centre"][earlier]) > rows["size"][later]
    glimpses = away & moved & (gaps > _GLIMPSE * stay)
    absences = _density(rows, earlier[away], earlier[away], radius) - 1
    away[away] = absences > np.maximum(_density(rows, earlier[away], misses, radius), _MIN_ABSENCES)
    return np.asarray(away | glimpses)


def _density(rows: Records, at: Ints, events: Ints, radius: float) -> Floats:
    """Return about how many of some rows lie near each of the rows `at`."""
    stride = 1 + len(events) // _SAMPLE
    return np.asarray(stride * _kernel(rows, at, events[::stride], radius).sum(axis=1))


def _kernel(rows: Records, at: Ints, events: Ints, radius: float) -> Floats:
    apart = np.abs(rows["centre"][at, None] - rows["centre"][events]) / radius
    return np.asarray(np.exp(-0.5 * np.minimum(apart, 10) ** 2))
