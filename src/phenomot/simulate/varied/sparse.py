"""A sparse row of fruit, under a detector that misses in bursts and gives no scores."""

import numpy as np

from phenomot.data import Clock, Detections, Facts
from phenomot.simulate.varied.detector import Trial
from phenomot.simulate.varied.world import Dice

_VIEW = (1280, 720)


def sparse_row(
    seed: int,
    count: int = 120,
    *,
    pace: float = 20.0,
    spacing: float = 450.0,
    parallax: float = 0.4,
    miss: float = 0.2,
    clutter: float = 0.15,
) -> Trial:
    """Return `count` fruit of 45 to 110 px that cross a view of 1280 px.

    Args:
        seed: Draws the fruit and the detector's luck.
        count: Fruit in the row.
        pace: Pixels a frame.
        spacing: Mean pixels from one fruit to the next.
        parallax: Share by which the nearest fruit are faster than the farthest.
        miss: Share of boxes that are missed, in bursts of about four.
        clutter: False boxes that start in a frame. They last about two.
    """
    dice = Dice(seed)
    rng = dice.rng
    entry = np.cumsum(rng.exponential(spacing / pace, count))
    speed = pace * (1 + parallax) ** rng.uniform(-0.5, 0.5, count)
    frames = int((entry + _VIEW[0] / speed).max()) + 2
    travel = np.cumsum(1 + 0.1 * dice.drift((frames,), 20, smooth=True))
    x = _VIEW[0] - speed * (travel[:, None] - entry)
    y = rng.uniform(100, 620, count) + 4 * dice.drift((frames, 1), 10, smooth=True)
    sides = rng.uniform(45, 110, (count, 1)) * rng.uniform(0.9, 1.1, (count, 2))
    steps, ids = np.nonzero((x > 0) & (x < _VIEW[0]))
    true = np.column_stack([x[steps, ids], y[steps, ids], sides[ids]])
    found = ~dice.spells(x.shape, miss, 4)[steps, ids]

    starts = np.repeat(np.arange(frames), rng.poisson(clutter, frames))
    places = rng.uniform([0, 0, 45, 45], [*_VIEW, 110, 110], (len(starts), 4))
    which = np.repeat(np.arange(len(starts)), rng.geometric(0.5, len(starts)))
    age = np.arange(len(which)) - np.searchsorted(which, which)
    false = places[which]
    false[:, 0] -= age * pace * dice.chance(0.5)  # on the foliage, or on the lens
    false_steps = starts[which] + age
    shown = false_steps < frames

    boxes = np.vstack([true[found], false[shown]])
    boxes += rng.normal(0, dice.scale(0.01, 0.05), boxes.shape) * np.tile(boxes[:, 2:], 2)
    for each in (boxes, true):
        each[:, :2] -= each[:, 2:] / 2
    clock, facts = Clock(np.arange(frames)), Facts(size=_VIEW)
    return Trial(
        Detections.from_xywh(
            np.append(steps[found], false_steps[shown]), boxes, clock=clock, facts=facts
        ),
        Detections.from_xywh(steps, true, tracks=ids + 1, clock=clock, facts=facts),
        np.append(ids[found] + 1, -1 - which[shown]),
    )
