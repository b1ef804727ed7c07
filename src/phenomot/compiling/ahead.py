"""Compiles a run's kernels in helper processes, while the run reads its input.

Numba compiles one function at a time in a process, so only other processes can share the work. They
go through the plan from its end, as the run comes from its start, and meet it in the disk cache.
They start as `python -m`, which needs no main guard in the caller, and works in a Dask worker.
"""

import gc
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cache, partial

from phenomot.compiling import plan
from phenomot.compiling.dispatchers import announce
from phenomot.cores import cores
from phenomot.user_cache import temporary_folder

_MOST_HELPERS = 3  # each takes some 300 MB
_SAMPLED = 6  # calls that are looked up, to tell a first run from a later one


@cache
def compile_ahead(*words: str) -> None:
    """Start helpers if much of what such a run needs has yet to be compiled. Returns at once.

    Args:
        words: As for `plan.calls_for`.
    """
    calls = plan.calls_for(words)
    sample = list(plan.resolved(calls[:: max(1, len(calls) // _SAMPLED)]))
    lacking = [kernel for kernel, signature in sample if not kernel.is_compiled(signature)]
    if 2 * len(lacking) <= len(sample) or getattr(sys, "frozen", False):
        return
    announce()
    if count := min(cores(for_processes=True) - 1, _MOST_HELPERS):
        threading.Thread(target=_run_helpers, args=(count, calls), daemon=True).start()


def _run_helpers(count: int, calls: Sequence[plan.Call]) -> None:
    """Run helpers to their end, unless another worker or run on this machine has some."""
    from filelock import FileLock  # slow to import

    start = partial(
        subprocess.Popen,
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        text=True,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
    )
    # Whatever goes wrong here, the run compiles what it needs by itself.
    with suppress(OSError, NotImplementedError), ExitStack() as stack:
        stack.enter_context(FileLock(temporary_folder() / "helpers.lock", timeout=0))
        helpers = [stack.enter_context(start()) for _ in range(count)]
        for helper in helpers:
            assert helper.stdin is not None
            print(json.dumps(calls), file=helper.stdin, flush=True)
        for helper in helpers:
            helper.wait()


def _help(calls: list[plan.Call]) -> None:
    def leave_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)  # returns when the parent's end of the pipe closes
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_with_parent, daemon=True).start()
    gc.set_threshold(50_000)
    for kernel, signature in plan.resolved(reversed(calls)):
        with suppress(Exception):  # the plan is behind the code; a true fault shows in the run
            kernel.compile_if_free(signature)


if __name__ == "__main__":
    _help(json.loads(input()))
