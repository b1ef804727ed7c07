"""Widens a doubtful link to the whole encounter (mutual occlusion) that it lies in.

In the middle of an overlap nobody can tell who is who, and the true swap may be a few frames from
the suspected one. Before and after the overlap, one look settles all its links.
"""

from collections.abc import Iterator

import numpy as np

from phenomot.corrections.editable_tracks import EditableTracks
from phenomot.corrections.queue.alternatives import MIN_CHANCE, Alternatives
from phenomot.data.arrays import Floats, Ints
from phenomot.tracking.encounters import encounter_ends, link_strain

_MIN_IOU = 0.3  # IoU
_STEP = 0.02  # a small squared step, in square sizes
_FURTHEST = 10  # sightings, to each side


def by_encounter(
    tracks: EditableTracks, pairs: Ints, chances: Floats
) -> Iterator[tuple[int, int, int, int, float]]:
    """Merge (E, 2) pairs of a row and its rival sequel, or -1, which come the likeliest first.

    Yields the row before an encounter, its likeliest pair's first row, the row after the encounter,
    that pair's rival, and the chance that any pair in it is right.
    """
    before, rival = pairs.T
    since, until = before.copy(), tracks.next[before]
    is_encounter = (until >= 0) & (rival >= 0)
    since[is_encounter], until[is_encounter] = _widen(
        tracks, before[is_encounter], rival[is_encounter]
    )
    # The question must show a frame in which the rival is back from its gap.
    for i in np.flatnonzero(is_encounter & (tracks.step[rival] > tracks.step[until])).tolist():
        if (shown := tracks.since(tracks.track[before[i]], tracks.step[rival[i]])) >= 0:
            until[i] = shown
    mirror = np.where(rival >= 0, tracks.previous[rival], -1)
    own, other = tracks.track[before], np.where(rival >= 0, tracks.track[rival], -1)
    steps, unasked = tracks.step[before], np.ones(len(pairs), np.bool_)
    for i in range(len(pairs)):
        if not unasked[i]:
            continue
        chance = chances.item(i)
        if is_encounter[i]:
            within = unasked & (steps >= tracks.step[since[i]]) & (steps < tracks.step[until[i]])
            alike = within & (own == own[i]) & (other == other[i])
            unasked &= ~alike & ~(within & (own == other[i]) & (other == own[i]))
            chance = float(1 - np.prod(1 - chances[alike]))
        unasked &= (before != before[i]) & (before != mirror[i])
        unasked &= (mirror != before[i]) | (until < 0)
        if chance >= MIN_CHANCE:
            yield since.item(i), before.item(i), until.item(i), rival.item(i), chance


def _widen(tracks: EditableTracks, before: Ints, rival: Ints) -> tuple[Ints, Ints]:
    """Return (n,) the sightings before and after each encounter, in the track of `before`.

    Each of `before` has a sequel, and its `rival` is the sighting that might be that instead.
    """
    mirror = np.where(tracks.previous[rival] >= 0, tracks.previous[rival], rival)
    # The walk stops at a link that the reviewer has settled.
    settled = np.flatnonzero(tracks.checked)
    back, forward = tracks.previous.copy(), tracks.next.copy()
    back[settled] = forward[tracks.previous[settled]] = -1

    def walk(own: Ints, other: Ints, onward: Ints, way: int) -> Ints:
        pairs = np.column_stack([own, other])
        return encounter_ends(tracks.boxes, tracks.step, onward, pairs, way, _MIN_IOU, _FURTHEST)[
            :, 0
        ]

    return walk(before, mirror, back, -1), walk(tracks.next[before], rival, forward, 1)


def crossing(tracks: EditableTracks, before: int, other: int, until: int) -> tuple[int, int]:
    """Return the link by which the track of `before` most likely passes into the track `other`.

    The link leaves at or after `before`, and before the frame `until`. `other` has a later box.
    """
    start = tracks.step[before]
    own, theirs = tracks.members[tracks.track[before]], tracks.members[other]
    frames = np.arange(start, min(until, tracks.step[theirs[-1]]))
    # The sighting of the one before each possible cut, and that of the other after it.
    earlier = own[tracks.step[own].searchsorted(frames, "right") - 1]
    later = theirs[tracks.step[theirs].searchsorted(frames, "right")]
    cuts = np.unique(np.column_stack([earlier, later]), axis=0)
    displaced = tracks.next[cuts[:, 0]]
    settled = tracks.checked[cuts[:, 1]] | (tracks.checked[displaced] & (displaced >= 0))
    first, second = cuts[np.lexsort((-Alternatives.of(tracks).chances(cuts), settled))[0]]
    return int(first), int(second)


def weakest_link(tracks: EditableTracks, before: int, after: int) -> tuple[int, int]:
    """Return the link at which a track most likely left its object, between two of its sightings.

    That is where it was unseen for longest, or else where it strains most and was least sure.
    """
    rows = tracks.members[tracks.track[before]][tracks.rank[before] : tracks.rank[after] + 1]
    earlier, later = rows[:-1], rows[1:]
    doubt = _strain(tracks, earlier, later) + 1 - np.nan_to_num(tracks.confidence[later], nan=1.0)
    best = np.lexsort((-doubt, -np.diff(tracks.step[rows]), tracks.checked[later]))[0]
    return int(earlier[best]), int(later[best])


def _strain(tracks: EditableTracks, earlier: Ints, later: Ints) -> Floats:
    """Return how far, on a log scale, boxes must move and stretch to be linked."""
    first, second = tracks.boxes[earlier, 2:], tracks.boxes[later, 2:]
    move, resize = tracks.centre[later] - tracks.centre[earlier], (second - first) @ (1, 1j)
    area = (first**2 + second**2).mean(axis=-1) / 2 + 1e-6
    frames = np.maximum(tracks.step[later] - tracks.step[earlier], 1)
    return np.asarray(np.log1p(link_strain(move, resize, area, frames) / _STEP))
