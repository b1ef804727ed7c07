"""Chains tracks into a known number of individuals, with the link model's log odds for each join.

This comes last, because forcing it from the start turns every miss into a wrong link.
"""

import numpy as np

from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.matching.jit import Records
from phenomot.tracking.auto.linking.constraints import (
    allowed_links,
    enforce_cannot_link,
    within_reach,
)
from phenomot.tracking.auto.linking.link_cost import link_log_odds
from phenomot.tracking.auto.model.scene_model import SceneModel
from phenomot.tracking.auto.records import EDGE
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.tracklets import HEAD, TAIL, cut_before, label_tracks, tracklet_ends
from phenomot.tracking.population import BOX_REWARD, HeadCount, best_chains

_MAX_OVERLAP = 25  # frames by which a track may start before the one that it continues has ended
_KNOWN_REAL_BOXES = 100.0  # further boxes that a row counts for when it is known to be real
_SURE, _MAX_UNSURE = 0.9, 300  # links below this confidence are solved again, up to so many
_EXISTING_BONUS = 6.0  # log odds for a link that was there: more than the link model went into it
_ARENA_REWARD = 1e5  # keeps an arena's best track, whatever else is lost


def enforce_population(scene: TrackingScene, model: SceneModel, head_count: HeadCount) -> Ints:
    """Keep the best chains of tracks, as many as each quota allows, and drop the other rows.

    Returns the rows whose link from the previous one was forced.
    """
    labels, heads, _ = label_tracks(scene.rows)
    forced = [np.zeros(0, np.int64)]
    for rivals, count in head_count.quotas(scene.rows["group"][heads]):
        if np.count_nonzero(rivals) > count:
            forced.append(_chain(scene, model, np.append(rivals, False)[labels], count))
    return np.concatenate(forced)


def _tracks_among(rows: Records, among: Bools) -> tuple[Ints, Ints, Ints]:
    """Return what `label_tracks` does, for the tracks of some rows alone."""
    labels, heads, tails = label_tracks(rows)
    own = among[heads]
    return np.append(np.where(own, np.cumsum(own) - 1, -1), -1)[labels], heads[own], tails[own]


def _chain(scene: TrackingScene, model: SceneModel, among: Bools, population: int) -> Ints:
    """Enforce one quota on the tracks of some rows, and return the rows with a forced link."""
    rows = scene.rows
    was = rows["previous"].copy()
    _reopen(rows, among)
    labels, heads, tails = _tracks_among(rows, among)
    real = labels >= 0
    rewards = np.asarray(
        BOX_REWARD * np.bincount(labels[real], 1 + _KNOWN_REAL_BOXES * rows["known_real"][real]),
        float,
    )
    rewards[_best_of_each_arena(rows["group"][heads], rewards, population)] += _ARENA_REWARD
    earlier, later, entry, log_odds = _joins(scene, model, population, heads, tails)
    existing = was[entry] == tails[earlier]
    log_odds[existing] += _EXISTING_BONUS
    successor, kept = best_chains(earlier, later, log_odds, rewards, population)
    rows["dropped"] |= real & ~kept[labels]
    cut_before(rows, np.flatnonzero(rows["dropped"]))
    forced = []
    for join in successor[successor >= 0]:
        tail, head = tails[earlier[join]], entry[join]
        row = rows["previous"][head]
        while row >= 0:
            rows["dropped"][row], row = True, rows["previous"][row]
        cut_before(rows, np.array([head]))
        rows["next"][tail], rows["previous"][head] = head, tail
        if not existing[join]:
            rows["confidence"][head] = _share(join, earlier, later, log_odds)
            forced.append(head)
    enforce_cannot_link(scene)
    _drop_all_but(scene, among, population)
    return np.array(forced, np.int64)


def _best_of_each_arena(groups: Ints, rewards: Floats, population: int) -> Ints:
    """Return the best track of each arena, so that a speck in one cannot empty another."""
    order = np.argsort(-rewards, kind="stable")
    named, firsts = np.unique(groups[order], return_index=True)
    best: Ints = order[firsts[named >= 0]]
    return best if len(best) <= population else best[:0]


def _reopen(rows: Records, among: Bools) -> None:
    """Undo the unsure links, and those across long gaps that a whole track might fill.

    An animal that is left over has often lost its successor to another's track.
    """
    frame, (_, heads, tails) = rows["frame"], _tracks_among(rows, among)
    later = np.flatnonzero(among & (rows["previous"] >= 0) & (rows["pinned"] == 0))
    unsure = later[rows["confidence"][later] < _SURE]
    unsure = unsure[np.argsort(rows["confidence"][unsure], kind="stable")[:_MAX_UNSURE]]
    later = later[frame[later] - frame[rows["previous"][later]] > _MAX_OVERLAP]
    lost, regained = frame[rows["previous"][later], None], frame[later, None]
    start, end = frame[heads], frame[tails]
    fills = (
        (start > lost - _MAX_OVERLAP)
        & (end < regained + _MAX_OVERLAP)
        & (2 * (end - start) > regained - lost)
    )
    cut_before(rows, np.union1d(unsure, later[fills.any(axis=1)]))


def _joins(
    scene: TrackingScene, model: SceneModel, population: int, heads: Ints, tails: Ints
) -> tuple[Ints, Ints, Ints, Floats]:
    """Return (J,) earlier track, later track, the later one's first row kept, and log odds."""
    rows = scene.rows
    start, end = rows["frame"][heads], rows["frame"][tails]
    # Only so many animals can be hidden at once, so a track's successor is among the next to start.
    firsts = np.maximum(np.searchsorted(start, end + 1 - _MAX_OVERLAP), np.arange(len(heads)) + 1)
    later = firsts[:, None] + np.arange(min(len(heads), 200 + min(population, 200) + _MAX_UNSURE))
    earlier, slot = np.nonzero(later < len(heads))
    later = later[earlier, slot]
    earlier, later = earlier[end[later] > end[earlier]], later[end[later] > end[earlier]]
    entry, lost = heads[later], np.zeros(len(later))
    early = np.arange(len(later))
    while len(early):  # a track is entered where the one before it could first have got to
        tail, head = tails[earlier[early]], entry[early]
        follows = rows["frame"][head] > rows["frame"][tail]
        early = early[~(follows & within_reach(scene, tail, head)) & (rows["next"][head] >= 0)]
        lost[early] += 1 + _KNOWN_REAL_BOXES * rows["known_real"][entry[early]]
        entry[early] = rows["next"][entry[early]]
    allowed = allowed_links(scene, tails[earlier], entry)
    earlier, later, entry, lost = earlier[allowed], later[allowed], entry[allowed], lost[allowed]
    edges = np.zeros(len(later), EDGE)
    entries, edges["head"] = np.unique(entry, return_inverse=True)
    edges["tail"], edges["misses"] = earlier, rows["frame"][entry] - end[earlier] - 1
    from_ends = tracklet_ends(scene, tails.copy(), TAIL)
    to_ends = tracklet_ends(scene, entries, HEAD)
    from_ends["hazard"], to_ends["hazard"] = 0.5, 0.5  # no track truly ends in a closed scene
    log_odds = link_log_odds(scene, model, from_ends, to_ends, edges, 1)[0] - BOX_REWARD * lost
    if scene.user_cues:
        log_odds += scene.user_cues(tails[earlier], entry)
    return earlier, later, entry, log_odds


def _share(join: int, earlier: Ints, later: Ints, log_odds: Floats) -> float:
    """Return a join's share of the odds among all that compete with it. It is at most a half."""
    rivals = log_odds[(earlier == earlier[join]) | (later == later[join])]
    return min(float(np.exp(log_odds[join] - np.logaddexp.reduce(rivals))), 0.5)


def _drop_all_but(scene: TrackingScene, among: Bools, population: int) -> None:
    """Drop the shortest tracks, when a reviewer's edits have split a chain again."""
    labels, heads, _ = _tracks_among(scene.rows, among)
    if len(heads) > population:
        shortest = np.argsort(-np.bincount(labels[labels >= 0]), kind="stable")[population:]
        scene.rows["dropped"] |= np.isin(labels, shortest)
