"""Stochastic gradient descent on copy-paste crops, which a second thread makes meanwhile."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np

from phenomot.data.arrays import Floats32
from phenomot.vision.self_training import maps
from phenomot.vision.self_training.copy_paste import Composer
from phenomot.vision.self_training.features import STRIDE
from phenomot.vision.self_training.network import Head, Optimiser, folded

_FRESH, _REPLAYED = 2, 2  # crops in a step; making one costs as much as learning from two
_KEPT = 200  # crops for replay
_FIRST = 24  # crops from which the features' statistics are taken
_RATE = 0.05
_BORDER = 3  # cells at a crop's edge, which see too little to be held to account


def train(
    composer: Composer, head: Head | None, classes: int, steps: int, done: Callable[[], None]
) -> Head:
    """Return a new head, or a copy of one that has learned more. Each step calls `done`."""
    seed, head = int(head is not None), deepcopy(head)
    rng = np.random.default_rng(seed)
    with ThreadPoolExecutor(1) as maker:
        waiting = deque(maker.submit(_sample, composer, (seed, i)) for i in range(_FIRST + 8))
        kept = deque((waiting.popleft().result() for _ in range(_FIRST)), _KEPT)
        if head is None:
            cells = np.vstack([features.reshape(-1, features.shape[2]) for features, _ in kept])
            head = Head.untrained(cells, maps.priors(classes if classes > 1 else 0), rng)
        optimiser = Optimiser(head)
        for step in range(steps):
            batch = [kept[i] for i in rng.integers(len(kept), size=_REPLAYED)]
            for i in range(_FRESH):
                waiting.append(maker.submit(_sample, composer, (seed, step, i + 1)))
                batch.append(waiting.popleft().result())
                kept.append(batch[-1])
            features, wanted = (np.concatenate(part) for part in zip(*batch, strict=True))
            outputs, layers = head.forward(features)
            errors = maps.errors(outputs.reshape(len(wanted), -1), wanted)
            gradients = head.gradients(features, layers, errors.reshape(outputs.shape))
            optimiser.step(*gradients, _RATE * min((step + 1) / 10, 1.02 - step / steps))
            done()
    return head


def _sample(composer: Composer, seed: tuple[int, ...]) -> tuple[Floats32, Floats32]:
    """Return a crop's features, and its targets in the order of the head's outputs."""
    pixels, change, wanted = composer.crop(np.random.default_rng(seed))
    border = _BORDER * STRIDE // 2
    weight = np.zeros(wanted.shape[:2], np.float32)
    weight[border:-border, border:-border] = 1
    wanted[..., maps.WEIGHT] *= weight
    return composer.features(pixels, change), folded(wanted).reshape(-1, wanted.shape[2])
