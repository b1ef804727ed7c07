"""How likely an alternative link is to be right: a logistic model of a few terms."""

import numpy as np

from phenomot.corrections.queue.link_odds import Likeness
from phenomot.data.arrays import Floats, Ints
from phenomot.data.boxes import ious

#: Each term's weight from the boxes alone, and when the tracker's confidences are there too.
#: `python -m benchmarks review weights` fits them, on other suites than those that score the queue.
WEIGHTS = {
    "a swap": (-4.19, -1.54),
    "a track that starts is the sequel": (-3.86, -2.10),
    "a track that ends has the sequel of another": (-0.98, 0.08),
    "a break": (2.20, 1.11),
    "cost of the new link": (-0.26, -0.20),
    "cost of linking what it frees": (-0.29, -0.15),
    "cost of the own link that it cuts": (0.27, 0.14),
    "cost of the other link that it cuts": (0.30, 0.20),
    "log frames spanned": (-0.62, -0.80),
    "log rate of ends": (0.56, 0.55),
    "log rate of starts": (-0.45, -0.46),
    "overlap of the rivals": (0.29, -0.72),
    "tracker's odds against the own link": (0.00, 0.33),
    "tracker's odds against the other link": (0.00, 0.25),
    "tracker's odds that the start is a sequel": (0.00, 0.35),
}
#: How many of the last terms come from the tracker.
TRACKER_TERMS = 3
_USUAL = 0.01  # chance that a track's start is a sequel


def terms(likeness: Likeness, pairs: Ints, rates: Floats) -> Floats:
    """Return the (E, W) terms of (E, 2) pairs. `rates` are those of ends and starts, per link."""
    sheet, (x, y) = likeness.sheet, pairs.T
    after, before, boxes = sheet.next[x], sheet.last[y], sheet.boxes
    goes_on, came = after >= 0, before >= 0
    earlier, later = np.concatenate([x, before, x, before]), np.concatenate([y, after, after, y])
    new, mended, own, other = likeness.cost(earlier, later).reshape(4, -1)
    mended[sheet.step[before] >= sheet.step[after]] = np.inf
    # Costs are capped: beyond some point, a link is simply out of the question.
    return np.column_stack([
        goes_on & came, goes_on & ~came, ~goes_on & came, ~goes_on & ~came,
        np.minimum(new, 25),
        np.minimum(mended, 12) * (goes_on & came),
        np.minimum(own, 15) * goes_on,
        np.minimum(other, 15) * came,
        np.log(sheet.step[y] - sheet.step[x]),
        np.log(rates[0]) * ~goes_on,
        np.log(rates[1]) * ~came,
        np.maximum(ious(boxes[y], boxes[after]), ious(boxes[x], boxes[before])),
        _odds_against(sheet.confidence[after]) * goes_on,
        _odds_against(sheet.confidence[y]) * came,
        np.log(np.nan_to_num(sheet.sequel[y], nan=_USUAL) / _USUAL + 0.05) * ~(goes_on | came),
    ])  # fmt: skip


def chances(described: Floats, is_judged: bool) -> Floats:
    """Return each pair's chance. The boxes alone keep a say, against a tracker that is sure."""
    both = 1 / (1 + np.exp(-described @ np.array(list(WEIGHTS.values()))))
    return np.asarray(both @ ((0.2, 0.8) if is_judged else (1, 0)))


def _odds_against(confidence: Floats) -> Floats:
    """Return log odds that links are wrong. One that an edit left unjudged is in some doubt."""
    sure = np.clip(np.nan_to_num(confidence, nan=0.7), 0.01, 0.9999)
    return np.asarray(np.log((1 - sure) / sure))
