"""Joins tracks until no more are left than a known head count.

This comes last, because forcing it from the start turns every miss into a wrong link.
"""

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.matching.assignment import assign
from phenomot.tracking.auto.chains import cut_before, label_tracks
from phenomot.tracking.auto.constraints import forbidden, separate
from phenomot.tracking.auto.ends import HEAD, TAIL, sum_up
from phenomot.tracking.auto.model import Model
from phenomot.tracking.auto.pricing import price
from phenomot.tracking.auto.records import EDGE, Records
from phenomot.tracking.auto.scene import Scene

_OVERLAP = 25  # frames by which a track may start before the one that it continues has ended
_WORTH = 3.0  # log odds for each box that is kept
_SURE, _MOST_UNSURE = 0.9, 300  # links below this confidence are solved again, up to so many
_STANDING = 6.0  # log odds for a link that was there: more than the formulas went into it
_MUST = 1e6  # makes the matching complete


def meet_head_count(scene: Scene, model: Model, population: int) -> Ints:
    """Keep the best `population` chains of tracks, and drop the other rows.

    Returns the rows whose link from the last one was forced.
    """
    rows = scene.rows
    labels, heads, tails = label_tracks(rows)
    if len(heads) <= population:
        return np.zeros(0, np.int64)
    was = rows["last"].copy()
    _reopen(rows, heads, tails)
    labels, heads, tails = label_tracks(rows)
    real = labels >= 0
    worth = np.asarray(_WORTH * np.bincount(labels[real], 1 + 100.0 * rows["kept"][real]), float)
    worth[_mainstays(rows["group"][heads], worth, population)] += _MUST / 10
    earlier, later, entry, gains = _joins(scene, model, population, heads, tails)
    standing = was[entry] == tails[earlier]
    gains[standing] += _STANDING
    successor, kept = _best_chains(earlier, later, gains, worth, population)
    rows["dropped"] |= real & ~kept[labels]
    cut_before(rows, np.flatnonzero(rows["dropped"]))
    forced = []
    for join in successor[successor >= 0]:
        tail, head = tails[earlier[join]], entry[join]
        row = rows["last"][head]
        while row >= 0:
            rows["dropped"][row], row = True, rows["last"][row]
        cut_before(rows, np.array([head]))
        rows["next"][tail], rows["last"][head] = head, tail
        if not standing[join]:
            rows["confidence"][head] = _share(join, earlier, later, gains)
            forced.append(head)
    separate(scene)
    _drop_all_but(scene, population)
    return np.array(forced, np.int64)


def _mainstays(groups: Ints, worth: Floats, population: int) -> Ints:
    """Return the best track of each arena, so that a speck in one cannot empty another."""
    order = np.argsort(-worth, kind="stable")
    named, firsts = np.unique(groups[order], return_index=True)
    best: Ints = order[firsts[named >= 0]]
    return best if len(best) <= population else best[:0]


def _reopen(rows: Records, heads: Ints, tails: Ints) -> None:
    """Undo the unsure links, and those across long gaps that a whole track might fill.

    An animal that is left over has often lost its sequel to another's track.
    """
    frame = rows["frame"]
    later = np.flatnonzero(~rows["dropped"] & (rows["last"] >= 0) & (rows["fixed"] == 0))
    unsure = later[rows["confidence"][later] < _SURE]
    unsure = unsure[np.argsort(rows["confidence"][unsure], kind="stable")[:_MOST_UNSURE]]
    later = later[frame[later] - frame[rows["last"][later]] > _OVERLAP]
    lost, found = frame[rows["last"][later], None], frame[later, None]
    start, end = frame[heads], frame[tails]
    fills = (
        (start > lost - _OVERLAP) & (end < found + _OVERLAP) & (2 * (end - start) > found - lost)
    )
    cut_before(rows, np.union1d(unsure, later[fills.any(axis=1)]))


def _joins(
    scene: Scene, model: Model, population: int, heads: Ints, tails: Ints
) -> tuple[Ints, Ints, Ints, Floats]:
    """Return (J,) earlier track, later track, the later one's first row kept, and log odds."""
    rows = scene.rows
    start, end = rows["frame"][heads], rows["frame"][tails]
    # Only so many animals can be hidden at once, so a track's successor is among the next to start.
    firsts = np.maximum(np.searchsorted(start, end + 1 - _OVERLAP), np.arange(len(heads)) + 1)
    later = firsts[:, None] + np.arange(min(len(heads), 200 + min(population, 200) + _MOST_UNSURE))
    earlier, slot = np.nonzero(later < len(heads))
    later = later[earlier, slot]
    earlier, later = earlier[end[later] > end[earlier]], later[end[later] > end[earlier]]
    entry, lost = heads[later], np.zeros(len(later))
    while (early := rows["frame"][entry] <= end[earlier]).any():
        lost += early * (1 + 100.0 * rows["kept"][entry])
        entry[early] = rows["next"][entry[early]]
    group = rows["group"][tails[earlier]], rows["group"][entry]
    allowed = (group[0] == group[1]) | (np.minimum(*group) < 0)
    allowed &= ~forbidden(scene, tails[earlier], entry)
    earlier, later, entry, lost = earlier[allowed], later[allowed], entry[allowed], lost[allowed]
    edges = np.zeros(len(later), EDGE)
    entries, edges["head"] = np.unique(entry, return_inverse=True)
    edges["tail"], edges["misses"] = earlier, rows["frame"][entry] - end[earlier] - 1
    from_ends, to_ends = sum_up(scene, tails.copy(), TAIL), sum_up(scene, entries, HEAD)
    from_ends["hazard"], to_ends["hazard"] = 0.5, 0.5  # no track truly ends in a closed scene
    return (
        earlier,
        later,
        entry,
        price(scene, model, from_ends, to_ends, edges, 1)[0] - _WORTH * lost,
    )


def _best_chains(
    earlier: Ints, later: Ints, gains: Floats, worth: Floats, population: int
) -> tuple[Ints, Ints]:
    """Return (K,) the join that follows each track, or -1, and (K,) whether the track is kept.

    Each track needs one predecessor and one successor. Either may be one of `population` openings
    and closings of a chain, and a track that is matched with itself is left out.
    """
    count = len(worth)
    tracks, chains = np.arange(count), count + np.arange(population)
    each, slot = np.repeat(tracks, population), np.tile(chains, count)
    in_use = np.full(len(each), 15.0)  # so that no chain stays empty while tracks are joined
    chosen = assign(
        np.concatenate([earlier, tracks, each, slot, chains]),
        np.concatenate([later, tracks, slot, each, chains]),
        _MUST + np.concatenate([gains, -worth, in_use, in_use, np.zeros(population)]),
        count + population,
        count + population,
    )[:count]
    return np.where(chosen < len(gains), chosen, -1), chosen != len(gains) + tracks


def _share(join: int, earlier: Ints, later: Ints, gains: Floats) -> float:
    """Return a join's share of the odds among all that compete with it. It stays in doubt."""
    rivals = gains[(earlier == earlier[join]) | (later == later[join])]
    return min(float(np.exp(gains[join] - np.logaddexp.reduce(rivals))), 0.5)


def _drop_all_but(scene: Scene, population: int) -> None:
    """Drop the shortest tracks, when a reviewer's edits have split a chain again."""
    labels, heads, _ = label_tracks(scene.rows)
    if len(heads) > population:
        shortest = np.argsort(-np.bincount(labels[labels >= 0]), kind="stable")[population:]
        scene.rows["dropped"] |= np.isin(labels, shortest)
