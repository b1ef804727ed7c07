"""Re-identification by class: a link between two steady classes costs what its rarity says.

Such links are opened, and their ends are solved again with all loose ends, as one assignment.
"""

import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.matching.assignment import assign
from phenomot.matching.jit import Records
from phenomot.matching.marginals import marginals
from phenomot.tracking.auto.linking.candidates import ends_with_hazards, score_edges
from phenomot.tracking.auto.linking.constraints import allowed_links, enforce_cannot_link
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.records import EDGE
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.tracklets import cut_before

_ROUNDS = 3
# Log odds by position are held within these: about 1 in 500 of the surest links is wrong.
_POSITION_ODDS = (-10.0, 6.0)
_SUSPECT = -2.0  # log odds from which a link is opened
_SAME_MOMENT = 4  # frames within which changes of class belong to one encounter
_STEADY_CLASS = 3  # rows on each side of a link
_PRIOR_FLIPS = 0.01  # changes of class that a sequence without any is taken to have
_NEXT_HEADS = 200  # that each tail is compared with
_STANDING = 0.5  # log odds of a link that stays unless its ends find better partners


def reidentify(scene: TrackingScene, model: SceneModel) -> None:
    """Exchange, part and join tracks where their classes change."""
    if scene.classes is None:
        return
    rows, frames = scene.rows, scene.frames
    for start in np.unique(frames["sequence_start"]):
        members = np.arange(frames["first"][start], frames["stop"][frames["sequence_end"][start]])
        members = members[~rows["dropped"][members]]
        for _ in range(_ROUNDS):
            if not _reassign(scene, model, scene.classes, members):
                break


def _reassign(scene: TrackingScene, model: SceneModel, classes: Ints, members: Ints) -> bool:
    """Solve a sequence's suspect links and open ends as one assignment; say if any changed."""
    rows, frame = scene.rows, scene.rows["frame"]
    linked = members[rows["previous"][members] >= 0]
    before = rows["previous"][linked].astype(np.int64)
    flip_rate = _flip_rate(rows, classes, before, linked)
    evidence = _class_log_odds(rows, classes, flip_rate, before, linked)
    suspect = np.flatnonzero((evidence < _SUSPECT) & (rows["pinned"][linked] == 0))
    suspect = suspect[np.argsort(evidence[suspect], kind="stable")]
    opened = suspect[_at_changes(rows, linked[suspect])]
    if not len(opened):
        return False
    tails = np.union1d(before[opened], members[rows["next"][members] < 0])
    heads = np.union1d(linked[opened], members[rows["previous"][members] < 0])
    tail, head = _pairs(scene, tails, heads)
    # Two loose ends have been weighed by position already.
    kept = (rows["next"][tails[tail]] >= 0) | (rows["previous"][heads[head]] >= 0)
    tail, head = tail[kept], head[kept]
    earlier, later = tails[tail], heads[head]
    existing = rows["next"][earlier] == later
    edges = np.zeros(len(tail), EDGE)
    edges["tail"], edges["head"], edges["misses"] = tail, head, frame[later] - frame[earlier] - 1
    by_position = score_edges(scene, model, *ends_with_hazards(scene, model, tails, heads), edges)
    log_odds = np.clip(by_position.log_odds, *_POSITION_ODDS)
    log_odds += _class_log_odds(rows, classes, flip_rate, earlier, later)
    if scene.user_cues:
        log_odds += scene.user_cues(earlier, later)
    # A class may change in plain view, as when a fruit ripens.
    ripened = existing & (edges["misses"] == 0)
    log_odds[ripened] = np.maximum(log_odds[ripened], _STANDING)
    best = assign(tail, head, log_odds, len(tails), len(heads))
    best = best[best >= 0]
    confidence = marginals(tail, head, log_odds, len(tails), len(heads))
    confidence[ripened] = rows["confidence"][later[ripened]]
    cut_before(rows, linked[opened])
    rows["confidence"][later[existing]] = confidence[existing]
    rows["next"][earlier[best]], rows["previous"][later[best]] = later[best], earlier[best]
    rows["confidence"][later[best]] = confidence[best]
    rows["forced"][later[best]] &= existing[best]
    enforce_cannot_link(scene)
    return len(best) < len(opened) or not existing[best].all()


def _at_changes(rows: Records, later: Ints) -> Bools:
    """Say which suspect links, worst first, are opened: one for each change of class.

    Those of one encounter are opened at the same frame, or their ends could not be exchanged.
    """
    frame, previous, following = rows["frame"], rows["previous"], rows["next"]
    moments = np.zeros(frame[-1] + _SAME_MOMENT + 1, np.bool_)
    opened, explained = np.zeros(len(later), np.bool_), set[int]()
    for n, row in enumerate(later):
        if row in explained:
            continue
        t = frame[row]
        moments[t] |= not moments[max(t - _SAME_MOMENT, 0) : t + _SAME_MOMENT + 1].any()
        opened[n] = moments[t] or t > frame[previous[row]] + 1
        for link in (previous, following) if opened[n] else ():
            near = row
            for _ in range(_SAME_MOMENT):
                near = link[near] if link[near] >= 0 else near
                explained.add(near)
    return opened


def _pairs(scene: TrackingScene, tails: Ints, heads: Ints) -> tuple[Ints, Ints]:
    """Return (E,) indices among the tails, rising, and among the heads that may follow them."""
    rows, frames = scene.rows, scene.frames
    firsts = np.searchsorted(rows["frame"][heads], rows["frame"][tails], side="right")
    allowed = firsts[:, None] + np.arange(min(len(heads), _NEXT_HEADS)) < len(heads)
    tail, slot = np.nonzero(allowed)
    head = firsts[tail] + slot
    earlier, later = tails[tail], heads[head]
    lost, regained = rows["frame"][earlier], rows["frame"][later]
    allowed = allowed_links(scene, earlier, later) & (rows["next"][earlier] != later)
    # What a travelling camera has left behind is not what it meets next, however alike.
    travelled = frames["motion_count"][regained] - frames["motion_count"][lost]
    loose = (rows["next"][earlier] < 0) | (rows["previous"][later] < 0)
    allowed &= ~(loose & (2 * travelled > regained - lost))
    standing = np.flatnonzero(rows["next"][tails] >= 0)
    tail = np.append(tail[allowed], standing)
    head = np.append(head[allowed], np.searchsorted(heads, rows["next"][tails[standing]]))
    order = np.argsort(tail, kind="stable")
    return tail[order], head[order]


def _flip_rate(rows: Records, classes: Ints, earlier: Ints, later: Ints) -> float:
    """Return how often a track's class changes from one frame to the next."""
    in_view = rows["frame"][later] - rows["frame"][earlier] == 1
    flips = np.count_nonzero(in_view & (classes[earlier] != classes[later]))
    return float((flips + _PRIOR_FLIPS) / (np.count_nonzero(in_view) + 1))


def _class_log_odds(
    rows: Records, classes: Ints, flip_rate: float, earlier: Ints, later: Ints
) -> Floats:
    """Return (E,) the log probability of a change from one steady class to another; else 0."""
    log_odds = np.zeros(len(earlier))
    changes = np.flatnonzero(classes[earlier] != classes[later])
    for ends, link in ((earlier, "previous"), (later, "next")):
        row = ends[changes]
        for _ in range(_STEADY_CLASS - 1):
            row = rows[link][row]
            steady = (row >= 0) & (classes[row] == classes[ends[changes]]) & (classes[row] >= 0)
            row, changes = row[steady], changes[steady]
    span = rows["frame"][later[changes]] - rows["frame"][earlier[changes]]
    log_odds[changes] = np.log(np.minimum(flip_rate * span, 1.0))
    return log_odds
