"""How many cores phenomot may use."""

import os


def cores(*, for_processes: bool = False) -> int:
    """Return the cores within the limits of the machine, container or batch job.

    Threads are also held to OMP_NUM_THREADS, which is how a worker process is told its share.
    """
    from loky import cpu_count  # slow to import

    share = os.environ.get("OMP_NUM_THREADS", "")
    if not for_processes and share.isdecimal() and int(share):
        return int(share)
    return int(cpu_count())
