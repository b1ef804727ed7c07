"""Collecting the warnings of one sequence, while other threads may be working on others."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from phenomot.errors import PhenomotWarning

_inbox: ContextVar[list[str]] = ContextVar("inbox")
_lock = threading.Lock()
_open: list[object] = []
# The state of `warnings` is global, so the first collector changes it and the last restores it.
_restore = ExitStack()


@contextmanager
def collected() -> Iterator[list[str]]:
    """Yield a list that receives the text of each `PhenomotWarning` raised by this thread."""
    inbox: list[str] = []
    with _lock:
        if not _open:
            _divert()
        _open.append(inbox)
    token = _inbox.set(inbox)
    try:
        yield inbox
    finally:
        _inbox.reset(token)
        with _lock:
            _open.pop()
            if not _open:
                _restore.close()


def _divert() -> None:
    _restore.enter_context(warnings.catch_warnings())
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        inbox = _inbox.get(None)
        if inbox is None or not issubclass(category, PhenomotWarning):
            usual(message, category, *where, **more)
        elif str(message) not in inbox:
            inbox.append(str(message))

    warnings.simplefilter("always", PhenomotWarning)
    warnings.showwarning = show
