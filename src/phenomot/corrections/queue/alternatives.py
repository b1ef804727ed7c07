"""Links that the tracks do not have, but might.

Making the link x -> y frees the sighting after x and the one before y, which may then be linked to
each other. That is a swap if both exist, and the mending of a break if neither does.
"""

import numpy as np

from phenomot.corrections.editable_tracks import EditableTracks
from phenomot.corrections.queue.link_odds import Likeness
from phenomot.data.arrays import Bools, Floats, Ints

_NEAREST = 3  # candidates in each frame that is looked at
_LOOKED = 3  # frames after a track's end in which any sighting may continue it
_STARTS = 30  # tracks that start next after an end, and may continue it however late
_CELLS = 1_000_000  # distances computed at a time


def nearest(likeness: Likeness, rows: Ints, steps: Ints) -> Ints:
    """Return (R, K) the sightings that are nearest to each row in some frame of its own, or -1."""
    sheet = likeness.sheet
    near = np.full((len(rows), _NEAREST), -1)
    chunk = _CELLS // sheet.most_in_a_frame + 1
    for start in range(0, len(rows), chunk):
        part = slice(start, start + chunk)
        others = sheet.rows_in(steps[part])
        away = np.abs(likeness.centres(others) - likeness.centres(rows[part])[:, None])
        away[(others < 0) | (sheet.track[others] < 0)] = np.inf
        near[part] = _least(away, others)
    return near


def _least(values: Floats, rows: Ints) -> Ints:
    """Return (R, K) those of (R, C) rows with the least finite values, filled up with -1."""
    best, lines = np.full((len(rows), _NEAREST), -1), np.arange(len(rows))
    for k in range(min(_NEAREST, rows.shape[1])):
        place = values.argmin(axis=1)
        best[:, k] = np.where(np.isfinite(values[lines, place]), rows[lines, place], -1)
        values[lines, place] = np.inf
    return best


def candidates(likeness: Likeness, anchors: Ints, heads: Ints) -> Ints:
    """Return (E, 2) pairs of an anchor and a sighting that might be its next."""
    sheet = likeness.sheet
    step, following = sheet.step[anchors], sheet.next[anchors]
    limit = np.where(following >= 0, sheet.step[following], step + _LOOKED)
    limit = np.minimum(limit, len(sheet.base.clock) - 1)
    looks = [(anchors[limit > step], limit[limit > step])]
    looks += [(anchors[limit > step + n], step[limit > step + n] + n) for n in range(1, _LOOKED)]
    pairs = [_paired(rows, nearest(likeness, rows, steps)) for rows, steps in looks]
    tails = anchors[following < 0]
    if len(heads):
        heads = heads[np.argsort(sheet.step[heads], kind="stable")]
        places = sheet.step[heads].searchsorted(sheet.step[tails], "right")[:, None] + np.arange(
            _STARTS
        )
        later = heads[np.minimum(places, len(heads) - 1)]
        away = np.abs(likeness.centres(later) - likeness.centres(tails)[:, None]) + 1e-6
        away *= np.maximum(sheet.step[later] - sheet.step[tails][:, None], 1) ** 0.25
        pairs.append(_paired(tails, _least(np.where(places < len(heads), away, np.inf), later)))
    return np.concatenate(pairs)


def _paired(rows: Ints, others: Ints) -> Ints:
    pairs = np.column_stack([np.repeat(rows, others.shape[1]), others.ravel()])
    return pairs[pairs[:, 1] >= 0]


def are_open(ledger: EditableTracks, pairs: Ints) -> Bools:
    """Return which of (E, 2) pairs the tracks and the reviewer's answers leave possible."""
    (x, y), size, step = pairs.T, len(ledger.step), ledger.step
    after, before = ledger.next[x], ledger.last[y]
    possible: Bools = (ledger.track[x] >= 0) & (ledger.track[y] >= 0) & (after != y)
    possible &= (after < 0) | (~ledger.checked[after] & (step[after] >= step[y]))
    possible &= (before < 0) | (~ledger.checked[y] & (step[before] <= step[x]))
    possible &= ~np.isin(x * size + y, [a * size + b for a, b in ledger.parted])
    return possible
