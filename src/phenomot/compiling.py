"""Says once that kernels are being compiled, which would otherwise look like a hang."""

import logging
from functools import cache

from numba.core import event

log = logging.getLogger(__name__)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Numba sends this event only for code that it did not find in its cache."""

    def __init__(self) -> None:
        self.said = False

    def on_start(self, started: event.Event) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith("phenomot.")
        if ours and not self.said:
            self.said = True
            log.warning("Compiling for this machine. This happens once; later runs start at once.")

    def on_end(self, ended: event.Event) -> None:
        pass


@cache
def announce() -> None:
    """From now on, log a notice when this process first has to compile one of our kernels."""
    event.register("numba:compile", _Announcer())
