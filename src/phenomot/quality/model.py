"""A noisy-OR of logistic curves: each sign of error has its own chance of meaning a wrong run.

So a verdict can only worsen as a sign grows, a sign that a run lacks counts for nothing, and the
signs with the greatest chances are the reasons. `python -m train_quality` fits it.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

WEIGHTS_FILE = Path(__file__).with_name("weights.json")


@dataclass(frozen=True)
class NoisyOr:
    """The chance that a run is wrong, or far off.

    Attributes:
        midpoints: By sign and kind of scene, the size at which that sign alone gives even odds.
        slopes: By sign, the change in log odds as its size grows by a factor of e.
        limit: The chance from which the answer is yes.
    """

    midpoints: Mapping[str, Mapping[str, float]]
    slopes: Mapping[str, float]
    limit: float

    @classmethod
    @cache
    def shipped(cls, name: str) -> Self:
        """Return the package's model of being "wrong", or "far off"."""
        return cls(**json.loads(WEIGHTS_FILE.read_bytes())[name])

    def chances(self, signs: Mapping[str, float], kind: str) -> dict[str, float]:
        """Return the chance by each sign alone."""
        odds = {
            name: (size / self.midpoints[name][kind]) ** self.slopes[name]
            for name, size in signs.items()
        }
        return {name: value / (1 + value) for name, value in odds.items()}

    def chance(self, signs: Mapping[str, float], kind: str) -> float:
        """Return the chance by all signs together."""
        return float(1 - np.prod([1 - one for one in self.chances(signs, kind).values()]))

    def holds(self, signs: Mapping[str, float], kind: str) -> bool:
        """Return whether that chance reaches the limit."""
        return self.chance(signs, kind) >= self.limit
