"""Widens a doubtful link to the whole encounter that it lies in.

In the middle of an overlap nobody can tell who is who, and the true swap may be a few frames from
the suspected one. Before and after the overlap, one look settles all its links.
"""

from collections.abc import Iterator

import numpy as np

from phenomot.corrections.editable_tracks import EditableTracks
from phenomot.corrections.queue.search import LEAST
from phenomot.data.arrays import Floats, Ints
from phenomot.data.boxes import ious

_TOUCH = 0.3  # IoU
_STEP = 0.02  # a small squared step, in square sizes
_FURTHEST = 10  # sightings, to each side


def by_encounter(
    ledger: EditableTracks, pairs: Ints, chances: Floats
) -> Iterator[tuple[int, int, int, int, float]]:
    """Merge (E, 2) pairs of a row and its rival sequel, or -1, which come the likeliest first.

    Yields the row before an encounter, its likeliest pair's first row, the row after the encounter,
    that pair's rival, and the chance that any pair in it is right.
    """
    before, rival = pairs.T
    since, until = before.copy(), ledger.next[before]
    tangled = (until >= 0) & (rival >= 0)
    since[tangled], until[tangled] = _widen(ledger, before[tangled], rival[tangled])
    mirror = np.where(rival >= 0, ledger.last[rival], -1)
    own, other = ledger.track[before], np.where(rival >= 0, ledger.track[rival], -1)
    steps, unasked = ledger.step[before], np.ones(len(pairs), np.bool_)
    for i in range(len(pairs)):
        if not unasked[i]:
            continue
        chance = chances.item(i)
        if tangled[i]:
            within = unasked & (steps >= ledger.step[since[i]]) & (steps < ledger.step[until[i]])
            alike = within & (own == own[i]) & (other == other[i])
            unasked &= ~alike & ~(within & (own == other[i]) & (other == own[i]))
            chance = float(1 - np.prod(1 - chances[alike]))
        unasked &= (before != before[i]) & (before != mirror[i])
        unasked &= (mirror != before[i]) | (until < 0)
        if chance >= LEAST:
            yield since.item(i), before.item(i), until.item(i), rival.item(i), chance


def _widen(ledger: EditableTracks, before: Ints, rival: Ints) -> tuple[Ints, Ints]:
    """Return (n,) the sightings before and after each encounter, in the track of `before`.

    Each of `before` has a sequel, and its `rival` is the sighting that might be that instead.
    """
    mirror = np.where(ledger.last[rival] >= 0, ledger.last[rival], rival)
    return _part(ledger, before, mirror, -1), _part(ledger, ledger.next[before], rival, 1)


def _part(ledger: EditableTracks, own: Ints, other: Ints, way: int) -> Ints:
    """Walk pairs of tracks in step, `way` 1 or -1 in time, until they no longer overlap."""
    onward = ledger.next if way > 0 else ledger.last
    for _ in range(_FURTHEST):
        lead = (ledger.step[own] - ledger.step[other]) * way
        settled = ledger.checked[onward[own] if way > 0 else own]
        goes_on = ious(ledger.boxes[own], ledger.boxes[other]) > _TOUCH
        goes_on &= (onward[own] >= 0) & (onward[other] >= 0) & ~settled
        own = np.where(goes_on & (lead <= 0), onward[own], own)
        other = np.where(goes_on & (lead >= 0), onward[other], other)
    return own


def crossing(ledger: EditableTracks, before: int, other: int, until: int) -> tuple[int, int]:
    """Return the link by which the track of `before` most easily passes into the track `other`.

    The link leaves at or after `before`, and before the frame `until`. `other` has a later box.
    """
    start = ledger.step[before]
    own, theirs = ledger.members[ledger.track[before]], ledger.members[other]
    frames = np.arange(start, min(until, ledger.step[theirs[-1]]))
    # Each track's sightings on both sides of each possible cut; -1 beyond its ends.
    (a, b), (c, d) = (
        np.append(rows, -1)[ledger.step[rows].searchsorted(frames, "right") + np.array([[-1], [0]])]
        for rows in (own, theirs)
    )
    new, old = (_strain(ledger, np.array([a, c]), np.array(ends)) for ends in ([d, b], [b, d]))
    settled = ledger.checked[d] | (ledger.checked[b] & (b >= 0))
    best = np.lexsort(((new - old).sum(axis=0), settled))[0]
    return int(a[best]), int(d[best])


def _strain(ledger: EditableTracks, earlier: Ints, later: Ints) -> Floats:
    """Return how far, on a log scale, boxes must move and stretch to be linked; 0 for no link."""
    first, second = ledger.boxes[earlier, 2:], ledger.boxes[later, 2:]
    moved = np.abs(ledger.centre[later] - ledger.centre[earlier]) ** 2
    moved += ((first - second) ** 2).sum(axis=-1) / 4
    area = (first**2 + second**2).mean(axis=-1) / 2 + 1e-6
    frames = np.maximum(ledger.step[later] - ledger.step[earlier], 1)
    return np.asarray(np.log1p(moved / (_STEP * area * frames)) * (np.minimum(earlier, later) >= 0))
