"""The true boxes of one random scene, and the dice that all kinds of scene are drawn with."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from phenomot.data.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class World:
    """T frames of n objects.

    Attributes:
        boxes: (T, n, 4) centre x, centre y, width, height in pixels.
        present: (T, n) whether the object is there to be seen, if it is inside the view.
        depth: (T, n) an object hides those of greater depth.
        view: (width, height) in pixels.
        identities: (T, n) from 1, where a column holds one object after another.
    """

    boxes: Floats
    present: Bools
    depth: Floats
    view: tuple[int, int]
    identities: Ints | None = None


class Dice:
    """A seeded generator, with the draws that random scenes need most."""

    def __init__(self, *seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def chance(self, probability: float) -> bool:
        """Return True this often."""
        return bool(self.rng.random() < probability)

    def between(self, low: float, high: float) -> float:
        """Return a uniform number."""
        return float(self.rng.uniform(low, high))

    def scale(self, low: float, high: float, probability: float = 1.0) -> float:
        """Return a number that is uniform in its logarithm; or 0, if it does not come up."""
        value = float(np.exp(self.rng.uniform(np.log(low), np.log(high))))
        return value if self.chance(probability) else 0.0

    def drift(self, shape: tuple[int, ...], memory: float, smooth: bool = False) -> Floats:
        """Return standard normal noise that forgets its past over `memory` steps of axis 0."""
        keep = np.exp(-1 / max(memory, 1e-3))
        noise: Floats = self.rng.normal(size=(shape[0] + 1, *shape[1:]))
        for _ in range(1 + smooth):
            start = keep * self.rng.normal(size=(1, *shape[1:]))
            noise = lfilter([np.sqrt(1 - keep**2)], [1, -keep], noise, axis=0, zi=start)[0]
            keep = np.exp(-3 / max(memory, 1e-3))
        return noise[1:] / (np.sqrt(1 + 0.4 * memory) if smooth else 1.0)

    def spells(self, shape: tuple[int, ...], share: float | Floats, length: float) -> Bools:
        """Return flags that are on for `share` of axis 0, in spells of about `length` steps."""
        share = np.clip(share, 0, 0.97)
        start, draws = share / (1 - share) / length, self.rng.random(shape)
        flags: Bools = draws < share
        for t in range(1, shape[0]):
            flags[t] = np.where(flags[t - 1], draws[t] > 1 / length, draws[t] < start)
        return flags
