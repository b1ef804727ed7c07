"""Cannot-link constraints: rows that a reviewer has parted, or a cue forbids, are never linked."""

import numpy as np

from phenomot.data.arrays import Bools, Ints
from phenomot.tracking.auto.records import BY_REVIEWER
from phenomot.tracking.auto.scene import TrackingScene
from phenomot.tracking.auto.tracklets import cut_before, label_tracks
from phenomot.tracking.auto.user_cues import FORBIDDEN
from phenomot.tracking.gates import exit_gate, group_gate, speed_gate


def violates_cannot_link(scene: TrackingScene, tails: Ints, heads: Ints) -> Bools:
    """Return, for pairs of rows, whether linking them would put parted rows in one track."""
    if not len(scene.cannot_link):
        return np.zeros(len(tails), np.bool_)
    labels = label_tracks(scene.rows)[0]
    first, second = labels[scene.cannot_link].T
    return np.isin(labels[tails] * len(labels) + labels[heads], first * len(labels) + second)


def within_reach(scene: TrackingScene, earlier: Ints, later: Ints) -> Bools:
    """Return, for pairs of rows, whether the top speed gets an object from one to the other."""
    ticks, frame, centre = scene.frames["tick"], scene.rows["frame"], scene.rows["centre"]
    elapsed = ticks[frame[later]] - ticks[frame[earlier]]
    move = np.abs(centre[later] - centre[earlier])
    return np.asarray(speed_gate(move**2, elapsed, scene.speed_limit))


def allowed_links(scene: TrackingScene, earlier: Ints, later: Ints) -> Bools:
    """Return, for pairs of rows, whether regions, the top speed and a reviewer allow a link."""
    rows = scene.rows
    allowed = group_gate(rows["group"][earlier], rows["group"][later])
    allowed &= exit_gate(rows["exit"][earlier], rows["frame"][later] - rows["frame"][earlier])
    allowed &= within_reach(scene, earlier, later)
    return np.asarray(allowed & ~violates_cannot_link(scene, earlier, later))


def cut_forbidden(scene: TrackingScene) -> None:
    """Undo the links that a user's cue forbids, which the stages without log odds may have made."""
    if scene.user_cues:
        rows = scene.rows
        later = np.flatnonzero((rows["previous"] >= 0) & (rows["pinned"] != BY_REVIEWER))
        cut_before(rows, later[scene.user_cues(rows["previous"][later], later) <= FORBIDDEN])


def enforce_cannot_link(scene: TrackingScene) -> None:
    """Cut the weakest link between parted rows that several links have brought together."""
    rows = scene.rows
    for earlier, later in scene.cannot_link:
        path = [later]
        while path[-1] > earlier:
            path.append(rows["previous"][path[-1]])
        loose = np.array([row for row in path[:-1] if rows["pinned"][row] != BY_REVIEWER], np.int64)
        if path[-1] == earlier and len(loose):
            cut_before(rows, loose[[np.argmin(rows["confidence"][loose])]])
