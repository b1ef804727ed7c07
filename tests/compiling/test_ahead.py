"""Helper processes compile a run's kernels by the recorded plan."""

import importlib
import json
import sys
import threading

import numpy as np

from phenomot.compiling import ahead, plan
from phenomot.matching.jit import inline, kernel

KERNELS = """
from typing import NamedTuple
from phenomot.matching.jit import kernel

class Pair(NamedTuple):
    values: object
    scale: float

@kernel
def scaled(pair, offset=1):
    return pair.values[0, 0] * pair.scale + offset
"""


def test_a_helper_compiles_the_very_version_that_the_run_calls(tmp_path, monkeypatch):
    pair = ["named", "planned:Pair", ["array", "float32", 2, "C", True], "float64"]
    call = ["planned:scaled", pair, ["omitted", 1]]
    calls = [call, ["planned:gone", "int64"], ["planned:scaled", "int64", "int64"]]
    runs = [{"words": ["auto"], "calls": [0, 1, 2]}]
    (tmp_path / "plan.json").write_text(json.dumps({"runs": runs, "calls": calls}))
    (tmp_path / "planned.py").write_text(KERNELS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "planned", raising=False)
    monkeypatch.setattr(plan, "FILE", tmp_path / "plan.json")
    monkeypatch.setattr(ahead, "cores", lambda **_: 2)
    monkeypatch.setattr(ahead, "temporary_folder", lambda: tmp_path)
    before = set(threading.enumerate())
    ahead.compile_ahead.__wrapped__("auto")
    (thread,) = set(threading.enumerate()) - before
    thread.join(120)

    planned = importlib.import_module("planned")
    assert planned.scaled(planned.Pair(np.full((1, 1), 3, np.float32), 2.0)) == 7
    assert (len(planned.scaled.stats.cache_hits), len(planned.scaled.stats.cache_misses)) == (1, 0)
    assert plan.calls_made()[-1] == call


def test_callers_share_one_version_of_an_inlined_function():
    @inline
    def shifted(x, by=1):
        return x + by

    @kernel
    def total(narrow, wide):
        return shifted(narrow[0]) + shifted(wide, 2) + shifted(3, by=wide)

    total._cache.disable()
    assert total(np.array([5], np.int32), 10) == 6 + 12 + 13
    assert len(shifted.compiled.signatures) == 1
