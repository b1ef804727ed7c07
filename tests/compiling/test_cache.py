"""A kernel is compiled again when anything that it is made of changes, and only then."""

import importlib
import os
import subprocess
import sys

import pytest

HELPERS = """
import numpy as np
from phenomot.matching.jit import inline, kernel

OFFSET, TABLE, UNUSED = 1, np.array([10]), 0

@inline
def inlined(x):
    return x + OFFSET

@kernel
def called(x):
    return 100 * x + TABLE[0]
"""
CALLER = """
import kernel_helpers
from kernel_helpers import inlined
from phenomot.matching.jit import kernel

@kernel
def total(x):
    return inlined(x) + kernel_helpers.called(x)
"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("x + OFFSET", "x - OFFSET", 110),
        ("= 1,", "= 2,", 113),
        ("100 * x", "200 * x", 212),
        ("[10]", "[20]", 122),
        ("), 0", "), 5  # what the kernel does not use", 112),
    ],
)
def test_a_change_in_another_file_reaches_a_cached_kernel(
    tmp_path, monkeypatch, old, new, expected
):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "kernel_caller.py").write_text(CALLER)

    def load(helpers):
        (tmp_path / "kernel_helpers.py").write_text(helpers)
        importlib.invalidate_caches()
        for name in ("kernel_caller", "kernel_helpers"):
            sys.modules.pop(name, None)
        return importlib.import_module("kernel_caller").total

    assert load(HELPERS)(1) == 112
    total = load(HELPERS.replace(old, new))
    assert total(1) == expected
    assert bool(total.stats.cache_hits) == (expected == 112)


@pytest.fixture
def run(tmp_path):
    """Call a kernel in a fresh process that has no writable home. Returns whether it compiled."""
    (tmp_path / "kernel_helpers.py").write_text(HELPERS)
    (tmp_path / "nowhere").touch()  # no folder can be made in a file, even by an administrator
    (tmp_path / "temporary").mkdir()
    places = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "nowhere"))
    env = os.environ | places | {"TMPDIR": str(tmp_path / "temporary")}

    def compiled():
        command = [sys.executable, "-c", "import kernel_helpers; print(kernel_helpers.called(2))"]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.stdout == "210\n", done.stderr
        return "Compiling" in done.stderr

    return compiled


@pytest.mark.skipif(sys.platform != "linux", reason="moves the home by Linux's variables")
def test_a_read_only_install_without_a_home_compiles_once_and_again_after_damage(run, tmp_path):
    (tmp_path / "__pycache__").touch()
    assert [run(), run()] == [True, False]
    (code,) = tmp_path.glob("temporary/**/*.nbc")
    code.write_bytes(code.read_bytes()[:99])
    run()
    assert [file.stat().st_size > 99 for file in tmp_path.glob("temporary/**/*.nbc")] == [True]
