"""Re-identification over the whole recording, by embeddings and classes that the tracks calibrate.

While linking, appearance only tips the choice among near candidates. Here, where it tells the
individuals apart beyond doubt, it overrules position: tracks are opened where their look changes,
and all open ends are assigned together, however far apart in place and time.
"""

from dataclasses import dataclass

import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.matching.assignment import assign
from phenomot.matching.jit import Records
from phenomot.matching.marginals import marginals
from phenomot.tracking.auto.linking.candidates import ends_with_hazards, score_edges
from phenomot.tracking.auto.linking.constraints import allowed_links, enforce_cannot_link
from phenomot.tracking.auto.model.appearance import embedding_similarity
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.records import EDGE
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.tracklets import cut_before

_ROUNDS = 3
_PAIRS, _MIN_PAIRS = 600, 40  # that calibrate the embeddings
_LAGS = 2 ** np.arange(7)  # rows along a track between the two of a pair
_MIN_SEPARATION = 5.0  # standard deviations between pairs of one individual and pairs of two
_MAX_LOOK_ALIKES = 0.02  # share of the pairs of two that pass for one
_MAX_EVIDENCE = 20.0  # log odds
# Log odds by position are held within these: about 1 in 500 of the surest links is wrong.
_POSITION_ODDS = (-10.0, 6.0)
_SUSPECT = -2.0  # evidence from which a link is opened
_SAME_MOMENT = 4  # frames within which changes of look belong to one encounter
_STEADY_CLASS = 3  # rows on each side of a link
_PRIOR_FLIPS = 0.01  # changes of class that a sequence without any is taken to have
_NEXT_HEADS = 200  # that each tail is compared with
_STANDING = 0.5  # log odds of a link that stays unless its ends find better partners


@dataclass(frozen=True)
class _Looks:
    """What a similarity of embeddings says.

    Attributes:
        same: The usual similarity of one individual to itself.
        other: The same between two.
        strength: The log odds that either of them is worth.
        unique: No two individuals were seen to look alike.
    """

    same: float
    other: float
    strength: float
    unique: bool

    def log_odds(self, similarity: Floats) -> Floats:
        """Return the log odds for one individual; 0 where there is no embedding."""
        side = (2 * similarity - self.same - self.other) / (self.same - self.other)
        return self.strength * np.nan_to_num(np.clip(2 * side, -1, 1))


def reidentify(scene: TrackingScene, model: SceneModel) -> None:
    """Exchange, part and join tracks where their embeddings or classes leave no doubt."""
    if scene.embeddings is None and scene.classes is None:
        return
    rows, frames = scene.rows, scene.frames
    for start in np.unique(frames["sequence_start"]):
        members = np.arange(frames["first"][start], frames["stop"][frames["sequence_end"][start]])
        members = members[~rows["dropped"][members]]
        looks = _fit_looks(scene, members)
        for _ in range(_ROUNDS if looks or scene.classes is not None else 0):
            if not _reassign(scene, model, members, looks):
                break


def _fit_looks(scene: TrackingScene, members: Ints) -> _Looks | None:
    """Set rows of one track against rows of one frame. None unless they are far apart."""
    if scene.embeddings is None or len(members) < _MIN_PAIRS:
        return None
    rows, frames = scene.rows, scene.frames
    earlier = later = members[:: 1 + len(members) // _PAIRS]
    index = np.arange(len(earlier))
    for step in range(_LAGS[-1]):
        goes_on = (step < _LAGS[index % len(_LAGS)]) & (rows["next"][later] >= 0)
        later = np.where(goes_on, rows["next"][later], later)
    first, stop = (frames[name][rows["frame"][later]] for name in ("first", "stop"))
    rival = first + (later - first + 1 + index % np.maximum(stop - first - 1, 1)) % (stop - first)
    two = (rival != later) & ~rows["dropped"][rival]
    same = embedding_similarity(scene, earlier[later != earlier], later[later != earlier])
    other = embedding_similarity(scene, earlier[two], rival[two])
    same, other = same[np.isfinite(same)], other[np.isfinite(other)]
    if min(len(same), len(other)) < _MIN_PAIRS:
        return None
    # Quantiles, since the tracks' own mistakes are among the pairs.
    low, usual = np.quantile(same, [0.25, 0.5])
    unlike, high = np.quantile(other, [0.5, 0.84])
    separation = (usual - unlike) / np.sqrt(
        ((1.5 * (usual - low)) ** 2 + (high - unlike) ** 2) / 2 + 1e-3
    )
    passes = embedding_similarity(scene, later[two], rival[two]) > (usual + unlike) / 2
    # Around a swap, the rows before one box resemble those after the other. The two boxes do not.
    boxes = (scene.embeddings[later] * scene.embeddings[np.stack([earlier, rival])]).sum(axis=2)
    passes &= boxes[1, two] > (np.median(boxes[0]) + np.median(boxes[1, two])) / 2
    if separation < _MIN_SEPARATION or passes.mean() > _MAX_LOOK_ALIKES:
        return None
    return _Looks(usual, unlike, min(0.3 * separation**2, _MAX_EVIDENCE), not passes.any())


def _reassign(scene: TrackingScene, model: SceneModel, members: Ints, looks: _Looks | None) -> bool:
    """Solve a sequence's suspect links and open ends as one assignment; say if any changed."""
    rows, frame = scene.rows, scene.rows["frame"]
    linked = members[rows["previous"][members] >= 0]
    before = rows["previous"][linked].astype(np.int64)
    flip_rate = _flip_rate(scene, before, linked)
    similarity = embedding_similarity(scene, before, linked) if looks else np.zeros(len(linked))
    evidence = _class_log_odds(scene, flip_rate, before, linked)
    evidence += looks.log_odds(similarity) if looks else 0.0
    suspect = np.flatnonzero((evidence < _SUSPECT) & (rows["pinned"][linked] == 0))
    suspect = suspect[np.lexsort((similarity[suspect], evidence[suspect]))]
    opened = suspect[_at_changes(rows, linked[suspect])]
    if not (len(opened) or looks):
        return False
    tails = np.union1d(before[opened], members[rows["next"][members] < 0])
    heads = np.union1d(linked[opened], members[rows["previous"][members] < 0])
    tail, head = _pairs(scene, tails, heads)
    existing = rows["next"][tails[tail]] == heads[head]
    by_looks = np.zeros(len(tail))
    if looks:
        by_looks = looks.log_odds(embedding_similarity(scene, tails[tail], heads[head]))
    # Two loose ends have been weighed by position already, and only a unique look adds to that.
    loose = (rows["next"][tails[tail]] < 0) & (rows["previous"][heads[head]] < 0)
    vouched = by_looks >= (looks.strength if looks and looks.unique else np.inf)
    kept = existing | np.where(loose, vouched, by_looks >= 0)
    if not kept.any():
        return False
    tail, head, existing, by_looks = tail[kept], head[kept], existing[kept], by_looks[kept]
    earlier, later = tails[tail], heads[head]
    edges = np.zeros(len(tail), EDGE)
    edges["tail"], edges["head"], edges["misses"] = tail, head, frame[later] - frame[earlier] - 1
    by_position = score_edges(scene, model, *ends_with_hazards(scene, model, tails, heads), edges)
    log_odds = np.clip(by_position.log_odds, *_POSITION_ODDS) + by_looks
    log_odds += _class_log_odds(scene, flip_rate, earlier, later)
    if scene.user_cues:
        log_odds += scene.user_cues(earlier, later)
    # A look may change in plain view, as when a fruit ripens. Unless it is unique, it may unseen.
    may_change = (edges["misses"] == 0) | ((by_looks < 0) & (by_looks > -_MAX_EVIDENCE))
    log_odds[existing & may_change] = np.maximum(log_odds[existing & may_change], _STANDING)
    best = assign(tail, head, log_odds, len(tails), len(heads))
    best = best[best >= 0]
    confidence = marginals(tail, head, log_odds, len(tails), len(heads))
    ripened = existing & (by_looks == 0) & (edges["misses"] == 0)
    confidence[ripened] = rows["confidence"][later[ripened]]
    cut_before(rows, linked[opened])
    rows["confidence"][later[existing]] = confidence[existing]
    rows["next"][earlier[best]], rows["previous"][later[best]] = later[best], earlier[best]
    rows["confidence"][later[best]] = confidence[best]
    rows["forced"][later[best]] &= existing[best]
    enforce_cannot_link(scene)
    return len(best) < len(opened) or not existing[best].all()


def _at_changes(rows: Records, later: Ints) -> Bools:
    """Say which suspect links, worst first, are opened: one for each change of look.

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


def _flip_rate(scene: TrackingScene, earlier: Ints, later: Ints) -> float:
    """Return how often a track's class changes from one frame to the next."""
    if scene.classes is None:
        return 1.0
    in_view = scene.rows["frame"][later] - scene.rows["frame"][earlier] == 1
    flips = np.count_nonzero(in_view & (scene.classes[earlier] != scene.classes[later]))
    return float((flips + _PRIOR_FLIPS) / (np.count_nonzero(in_view) + 1))


def _class_log_odds(scene: TrackingScene, flip_rate: float, earlier: Ints, later: Ints) -> Floats:
    """Return (E,) the log probability of a change from one steady class to another; else 0."""
    log_odds, rows, classes = np.zeros(len(earlier)), scene.rows, scene.classes
    if classes is None:
        return log_odds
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
