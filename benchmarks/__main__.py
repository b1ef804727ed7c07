"""Runs the benchmarks: every module here that has a `main`.

A `main` takes no argument, or the list of words that follow its name on the command line. It
returns False if it missed a target.
"""

import argparse
import ast
import importlib
import inspect
import sys
import traceback
from pathlib import Path

from benchmarks.common import MissingDataError

#: What the command runs when no benchmark is named.
HEADLINE = ("accuracy", "speed", "startup")


def discover(folder=Path(__file__).parent):
    """Return each benchmark's name and the first line of its docstring, without importing it."""
    found = {}
    for path in sorted(folder.glob("[!_]*.py")):
        module = ast.parse(path.read_text(encoding="utf-8"))
        if any(isinstance(node, ast.FunctionDef) and node.name == "main" for node in module.body):
            found[path.stem] = (ast.get_docstring(module) or "").partition("\n")[0]
    return found


def run(name, words):
    """Run one benchmark, and return whether it went without a miss or a failure."""
    sys.argv = [f"python -m benchmarks {name}", *words]
    try:
        main = importlib.import_module(f"benchmarks.{name}").main
        return (main(words) if inspect.signature(main).parameters else main()) is not False
    except MissingDataError as missing:
        print(f"Skipped {name}: {missing}\n")
        return True
    except Exception:  # the other benchmarks are still worth their figures
        traceback.print_exc()
        return False


def main():
    found = discover()
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=f"Print figures beside their targets. Without NAME: {', '.join(HEADLINE)}.",
        epilog="\n".join(f"  {name:14}{summary}" for name, summary in found.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "name",
        nargs="?",
        choices=[*found, "all"],
        metavar="NAME",
        help="one of those below, or all",
    )
    parser.add_argument("words", nargs=argparse.REMAINDER, help="passed on to that benchmark")
    given = parser.parse_args()
    names = {None: HEADLINE, "all": found}.get(given.name, [given.name])
    if missed := [name for name in names if not run(name, given.words)]:
        sys.exit(f"Missed a target or failed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
