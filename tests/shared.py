"""Finds the data that lives beside the checkout. Tests that need it skip when it is absent."""

import os
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("PHENOMOT_SHARED", Path(__file__).parents[2] / "shared"))


def shared(relative):
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"needs {relative} in the shared data folder (set PHENOMOT_SHARED)")
    return path
