"""An installed copy runs the demo, with nothing taken from the checkout."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import phenomot

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "src/phenomot"


def call(*command, **how):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **how)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def files_in(package):
    found = (path.relative_to(package) for path in package.rglob("*") if path.is_file())
    return {path for path in found if "__pycache__" not in path.parts}


def install(source, site):
    """Install phenomot itself anew. Its dependencies are those already installed."""
    pytest.importorskip("hatchling")
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--no-compile", "--target", site]
    call(sys.executable, "-m", "pip", "install", *options, source)
    return site / "phenomot"


def test_a_copy_from_a_git_address_has_every_committed_file(tmp_path):
    if not ((ROOT / ".git").exists() and shutil.which("git")):
        pytest.skip("needs a git checkout")
    listed = call("git", "ls-tree", "-r", "--name-only", "HEAD:src/phenomot", cwd=ROOT).stdout
    assert files_in(install(f"git+{ROOT.as_uri()}", tmp_path)) == set(
        map(Path, listed.splitlines())
    )


def test_a_copy_from_a_wheel_runs_the_demo(tmp_path):
    pytest.importorskip("hatchling")
    call(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, ROOT)
    package = install(next(tmp_path.glob("*.whl")), site := tmp_path / "site")
    assert files_in(package) == files_in(PACKAGE)
    # What other tests have compiled is not compiled again. CI also runs the demo with nothing.
    for kernel in PACKAGE.rglob("*.nb[ic]"):
        (copy := package / kernel.relative_to(PACKAGE)).parent.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):  # another test has just replaced it
            shutil.copy(kernel, copy)
    how = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = call(sys.executable, "-c", "import phenomot; print(phenomot.__file__)", **how)
    assert Path(where.stdout.strip()).is_relative_to(site)
    done = call(shutil.which("phenomot", path=site / "bin"), "demo", **how)
    assert done.stderr.count("Compiling") <= 1
    scores = {line.split()[0]: line.split() for line in done.stdout.splitlines() if line}
    assert all(float(scores[subject][1]) > 75 for subject in ("leaves", "fruit", "animals"))
    out = tmp_path / "phenomot-demo"
    assert "dwarf" in (out / "report.html").read_text(encoding="utf-8")
    assert all(result.origin["detections"] is None for result in phenomot.open_results(out))
