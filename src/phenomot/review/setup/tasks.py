"""Long work in a process of its own, which can be stopped and does not hold up the server."""

import _thread
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from phenomot.errors import explain

_GRACE = 3.0  # seconds that stopped work gets to tidy up
_NICENESS = 4
_TICK = 0.1  # seconds between reports of progress


class Task:
    """Calls `work(report, *arguments)`, where `report(label, done, total)` tells of progress.

    Attributes:
        progress: As it was last reported.
        value: What the work returned.
        fault: Why it failed; None if it did not, or was cancelled.
    """

    def __init__(self, work: Callable[..., Any], *arguments: object, place: object) -> None:
        self.progress: tuple[str, int, int] = ("Starting", 0, 0)
        self.value: Any = None
        self.fault: str | None = None
        self.is_cancelled = False
        context = multiprocessing.get_context("spawn")
        self._news, news = context.Pipe(duplex=False)
        lifeline, self._lifeline = context.Pipe(duplex=False)
        self._process = context.Process(target=_main, args=[work, arguments, place, news, lifeline])
        self._process.start()
        news.close()
        lifeline.close()
        self._listener = threading.Thread(target=self._listen, args=[place], daemon=True)
        self._listener.start()

    @property
    def is_running(self) -> bool:
        """Whether it has neither ended nor been stopped."""
        return self._listener.is_alive()

    def give_way(self) -> None:
        """Let other work come first, where the system allows."""
        with suppress(AttributeError, OSError):
            os.setpriority(os.PRIO_PROCESS, self._process.pid or 0, _NICENESS)

    def wait(self, seconds: float | None = None) -> bool:
        """Wait for its end, and return whether that has come."""
        self._listener.join(seconds)
        return not self.is_running

    def cancel(self, grace: float = _GRACE) -> None:
        """Stop it as Ctrl+C would, and by force after `grace` seconds."""
        self.is_cancelled |= self.is_running
        self._lifeline.close()
        if not self.wait(grace):
            self._process.kill()
            self.wait(_GRACE)

    def _listen(self, place: object) -> None:
        kind = "progress"
        with self._news, suppress(EOFError, OSError):
            while kind == "progress":
                kind, content = self._news.recv()
                setattr(self, kind, content)
        self._process.join()
        if kind == "progress" and not self.is_cancelled:
            self.fault = f"{place}: the work was ended from outside. Was memory short?"


def _main(
    work: Callable[..., Any], arguments: tuple[Any, ...], place: object, news: Any, lifeline: Any
) -> None:
    def interrupt_when_cut() -> None:  # by `cancel`, or by the server's death
        with suppress(EOFError, OSError):
            lifeline.recv()
        _thread.interrupt_main()

    told = "", 0.0

    def report(label: str, done: int, total: int) -> None:
        nonlocal told
        if label != told[0] or done == total or time.monotonic() > told[1] + _TICK:
            news.send(("progress", (label, done, total)))
            told = label, time.monotonic()

    signal.signal(signal.SIGINT, signal.default_int_handler)
    with suppress(KeyboardInterrupt, BrokenPipeError):
        threading.Thread(target=interrupt_when_cut, daemon=True).start()
        try:
            news.send(("value", work(report, *arguments)))
        except Exception as error:
            if os.environ.get("PHENOMOT_DEBUG"):
                raise
            news.send(("fault", explain(error, place)))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
