"""An installed copy runs the demo, with nothing taken from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def call(*command, **how):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **how)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def wheel(folder):
    call(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(_):
    if not ((ROOT / ".git").exists() and shutil.which("git")):
        pytest.skip("needs a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_the_demo(source, tmp_path):
    pytest.importorskip("hatchling")
    site = tmp_path / "site"
    # The dependencies are those already installed; only phenomot itself is installed anew.
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--target", site]
    call(sys.executable, "-m", "pip", "install", *options, source(tmp_path / "dist"))
    env = os.environ | {"PYTHONPATH": str(site), "NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    how = {"cwd": tmp_path, "env": env}
    where = call(sys.executable, "-c", "import phenomot; print(phenomot.__file__)", **how)
    assert Path(where.stdout.strip()).is_relative_to(site)
    done = call(shutil.which("phenomot", path=site / "bin"), "demo", **how)
    assert done.stderr.count("Compiling") == 1
    assert all(name in done.stdout for name in ("leaves", "fruit", "animals", "HOTA"))
    assert "<html" in (tmp_path / "phenomot-demo/report.html").read_text(encoding="utf-8")
    assert (tmp_path / "phenomot-demo/larvae/tracks.csv").is_file()
