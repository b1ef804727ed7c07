"""What the benchmarks share: the data folder, clocks, fresh processes and tables."""

import argparse
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

SHARED = Path(os.environ.get("PHENOMOT_SHARED", Path(__file__).parents[2] / "shared"))
PHENOMOT = (sys.executable, "-m", "phenomot")

# A child's peak memory starts at its parent's, so a small process stands in between.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""


class MissingDataError(Exception):
    """The benchmark cannot run here, and is skipped."""


def shared(relative):
    """Return a path in the data folder, or skip the benchmark if it is absent."""
    if not (path := SHARED / relative).exists():
        raise MissingDataError(f"needs {relative} in the shared data folder (set PHENOMOT_SHARED)")
    return path


def chosen(parts, words, description):
    """Return the parts of a benchmark that some words name; all if there are none."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(named))
    names = parser.parse_args(words).parts or list(named)
    if unknown := [name for name in names if name not in named]:
        parser.error(f"Unknown part {unknown[0]!r}. Choose from: {', '.join(named)}.")
    return [named[name] for name in names]


def side_by_side(*calls, repeats=5):
    """Return each call's best time in seconds. They warm up once, and then take turns."""
    for call in calls:
        call()
    rounds = [[seconds(call) for call in calls] for _ in range(repeats)]
    return [min(times) for times in zip(*rounds, strict=True)]


def seconds(call):
    """Return the wall time of one call."""
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


@dataclass(frozen=True)
class Finished:
    """A command's wall time, the peak memory of its largest process, and what it printed."""

    seconds: float
    megabytes: float
    output: str


def run(*command, **environment):
    """Run a command in a fresh process: `run(*PHENOMOT, "--help", NAME="value")`."""
    done = subprocess.run(
        [sys.executable, "-c", _WATCHER, *map(str, command)],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    wall, peak = map(float, done.stdout.split())
    return Finished(wall, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, done.stderr)


def print_table(title, header, rows):
    """Print rows under a header. Floats get one decimal, and None a dash."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for i, name in enumerate(header):
        table.add_column(Text(name), justify="right" if i else "left")
    for row in rows:
        cells = ["-" if v is None else f"{v:.1f}" if isinstance(v, float) else str(v) for v in row]
        table.add_row(*map(Text, cells))
    print(title, flush=True)
    Console(width=200).print(table)  # wide, so that no figure is ever cut short


def at_least(what, measured, target, unit=""):
    """Return a row for `print_targets`."""
    return _verdict(what, measured, f"at least {target:g}", unit, measured >= target)


def at_most(what, measured, target, unit=""):
    """Return a row for `print_targets`."""
    return _verdict(what, measured, f"at most {target:g}", unit, measured <= target)


def print_targets(title, rows):
    """Print rows from `at_least` and `at_most`, and return whether all targets were met."""
    print_table(title, ("", "Measured", "Target", ""), rows)
    return all(row[-1] == "met" for row in rows)


def _verdict(what, measured, target, unit, met):
    shown = f"{measured:,.0f}" if abs(measured) >= 100 else f"{measured:.3g}"
    return what, f"{shown} {unit}".strip(), f"{target} {unit}".strip(), "met" if met else "MISSED"
