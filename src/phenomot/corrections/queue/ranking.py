"""How likely an alternative link is to be right: a logistic regression on a few terms."""

import numpy as np

from phenomot.corrections.queue.link_costs import LinkCosts
from phenomot.data.arrays import Floats, Ints
from phenomot.data.boxes import ious

#: Each term's weight from the boxes alone, and when the tracker's confidences are there too.
#: `python -m benchmarks review weights` fits them, on other suites than those that score the queue.
WEIGHTS = {
    "a swap": (-4.27, -1.05),
    "a track that starts is the sequel": (-3.58, -2.25),
    "a track that ends has the sequel of another": (-1.04, 0.32),
    "a break": (1.64, 0.69),
    "cost of the new link": (-0.29, -0.24),
    "cost of linking what it frees": (-0.23, -0.13),
    "cost of the own link that it cuts": (0.37, 0.25),
    "cost of the other link that it cuts": (0.30, 0.13),
    "log frames spanned": (-0.99, -1.15),
    "log rate of ends": (0.18, 0.07),
    "log rate of starts": (-0.35, -0.31),
    "overlap of the rivals": (0.35, -0.58),
    "tracker's odds against the own link": (0.00, 0.29),
    "tracker's odds against the other link": (0.00, 0.39),
    "tracker's odds that the start is a sequel": (0.00, 0.25),
}
#: How many of the last terms come from the tracker.
TRACKER_TERMS = 3
_USUAL = 0.01  # chance that a track's start is a sequel


def terms(costs: LinkCosts, pairs: Ints, rates: Floats) -> Floats:
    """Return the (E, W) terms of (E, 2) pairs. `rates` are those of ends and starts, per link."""
    tracks, (x, y) = costs.tracks, pairs.T
    after, before, boxes = tracks.next[x], tracks.previous[y], tracks.boxes
    goes_on, came = after >= 0, before >= 0
    earlier, later = np.concatenate([x, before, x, before]), np.concatenate([y, after, after, y])
    new, mended, own, other = costs.cost(earlier, later).reshape(4, -1)
    mended[tracks.step[before] >= tracks.step[after]] = np.inf
    # Costs are capped: beyond some point, a link is simply out of the question.
    return np.column_stack([
        goes_on & came, goes_on & ~came, ~goes_on & came, ~goes_on & ~came,
        np.minimum(new, 25),
        np.minimum(mended, 12) * (goes_on & came),
        np.minimum(own, 15) * goes_on,
        np.minimum(other, 15) * came,
        np.log(tracks.step[y] - tracks.step[x]),
        np.log(rates[0]) * ~goes_on,
        np.log(rates[1]) * ~came,
        np.maximum(ious(boxes[y], boxes[after]), ious(boxes[x], boxes[before])),
        _log_odds_against(tracks.confidence[after]) * goes_on,
        _log_odds_against(tracks.confidence[y]) * came,
        np.log(np.nan_to_num(tracks.sequel[y], nan=_USUAL) / _USUAL + 0.05) * ~(goes_on | came),
    ])  # fmt: skip


def chances(features: Floats, has_confidence: bool) -> Floats:
    """Return each pair's chance. The boxes alone keep a say, against a tracker that is sure."""
    both = 1 / (1 + np.exp(-features @ np.array(list(WEIGHTS.values()))))
    return np.asarray(both @ ((0.2, 0.8) if has_confidence else (1, 0)))


def _log_odds_against(confidence: Floats) -> Floats:
    """Return log odds that links are wrong. One that an edit left unjudged is in some doubt."""
    sure = np.clip(np.nan_to_num(confidence, nan=0.7), 0.01, 0.9999)
    return np.asarray(np.log((1 - sure) / sure))
