"""How many threads may work on frames."""

import os


def cores() -> int:
    """Return this process's share of the machine: OMP_NUM_THREADS, or else the cores it may use."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    if share.isdecimal() and int(share):
        return int(share)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
