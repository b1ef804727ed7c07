"""A Dask worker runs several jobs at once, each on a thread of one process."""

import ast
import gc
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from phenomot.tracking.auto.networks.mlp import load_mlp
from phenomot.vision.self_training.detector import Learned
from tests.vision.footage import untrained


@pytest.fixture
def restless():
    """Let another thread in while a syntax tree is built, as a finaliser now and then does."""

    def give_way(*_):
        if sys._getframe(1).f_code is ast.parse.__code__:
            time.sleep(1e-4)

    usual = gc.get_threshold()
    gc.callbacks.append(give_way)
    gc.set_threshold(1, 10**6, 10**6)
    yield
    gc.set_threshold(*usual)
    gc.callbacks.remove(give_way)


def at_once(work, count=60):
    def nested(depth):  # before Python 3.11.8, gh-106905 strikes stacks of unlike depth
        return nested(depth - 1) if depth else work()

    with ThreadPoolExecutor(4) as threads:
        return list(threads.map(nested, [n % 7 for n in range(count)]))


def test_threads_load_the_networks_at_once(restless):
    wanted = load_mlp("links").layers[0]
    for loaded in at_once(lambda: load_mlp.__wrapped__("links")):
        assert np.array_equal(loaded.layers[0], wanted)


def test_threads_load_a_learned_detector_at_once(restless):
    learned = untrained()
    stored = learned.to_bytes()
    for loaded in at_once(lambda: Learned.from_bytes(stored, "The file")):
        assert np.array_equal(loaded.model.head.weights[1], learned.model.head.weights[1])
        assert (loaded.classes, loaded.shrink) == (learned.classes, learned.shrink)
