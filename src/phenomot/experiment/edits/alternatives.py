"""Links that the tracks do not have, but might: where they are, and how likely each is.

Making the link x -> y frees the sighting after x and the one before y, which may then be linked to
each other. That is a swap if both exist, and the mending of a break if neither does.
"""

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.experiment.edits.ledger import Ledger
from phenomot.experiment.edits.likeness import Likeness

_NEAREST = 3  # candidates in each frame that is looked at
_LOOKED = 3  # frames after a track's end in which any sighting may continue it
_STARTS = 30  # tracks that start next after an end, and may continue it however late
_LOOSE = 10.0  # nats: a pair that would cost more than this is left as an end and a start
_CELLS = 1_000_000  # distances computed at a time

#: Logistic weights of `terms`: from the boxes alone, and with the tracker's confidences.
WEIGHTS = np.array([
    [-0.12, -0.38, 0.21, 0.30, 0, 0, -2.9, -2.2, -2.2, 1.3, 0, 0, 0],
    [-0.10, -0.26, 0.08, 0.20, 0.33, 0.25, 0.8, -1.4, -0.1, 0.5, -0.4, 0.06, -0.5],
])  # fmt: skip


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


def still_open(ledger: Ledger, pairs: Ints) -> Ints:
    """Return the pairs that the tracks and the reviewer's answers leave possible, each once."""
    size = len(ledger.step)
    keys = np.setdiff1d(pairs[:, 0] * size + pairs[:, 1], [a * size + b for a, b in ledger.parted])
    x, y = np.divmod(keys.astype(np.int64), size)
    after, before, step = ledger.next[x], ledger.last[y], ledger.step
    possible = (ledger.track[x] >= 0) & (ledger.track[y] >= 0) & (after != y) & ~ledger.checked[y]
    possible &= (after < 0) | (~ledger.checked[after] & (step[after] >= step[y]))
    possible &= (before < 0) | (step[before] <= step[x])
    return np.column_stack([x, y])[possible]


def terms(likeness: Likeness, pairs: Ints, rates: tuple[float, float]) -> Floats:
    """Return (E, 13) what speaks for and against each pair. `rates` are those of ends and starts."""
    sheet, (x, y) = likeness.sheet, pairs.T
    after, before = sheet.next[x], sheet.last[y]
    goes_on, came = after >= 0, before >= 0
    mends = goes_on & came & (sheet.step[before] < sheet.step[after])
    costs = likeness.cost(
        np.concatenate([x, before, x, before]), np.concatenate([y, after, after, y])
    )
    new, mended, own, other = costs.reshape(4, -1)
    return np.column_stack([
        np.minimum(new, 25),
        np.where(mends, np.minimum(mended, _LOOSE), _LOOSE) * (goes_on & came),
        np.minimum(own, 15) * goes_on,
        np.minimum(other, 15) * came,
        _odds_against(sheet.confidence[after]) * goes_on,
        _odds_against(sheet.confidence[y]) * came,
        goes_on & came, goes_on & ~came, ~goes_on & came, ~goes_on & ~came,
        np.log(sheet.step[y] - sheet.step[x]),
        np.log(rates[0]) * ~goes_on,
        np.log(rates[1]) * ~came,
    ])  # fmt: skip


def _odds_against(confidence: Floats) -> Floats:
    """Return log odds that links are wrong. One that an edit left unjudged is in some doubt."""
    sure = np.clip(np.nan_to_num(confidence, nan=0.7), 0.01, 0.9999)
    return np.asarray(np.log((1 - sure) / sure))


def chances(described: Floats, is_judged: bool) -> Floats:
    """Return (E,) the chance of each pair. The two opinions are averaged, so either can raise it."""
    opinions = 1 / (1 + np.exp(-described @ WEIGHTS[: 1 + is_judged].T))
    return np.asarray(opinions.mean(axis=1))
