"""Numba's disk cache, keyed by all that a kernel is made of, and a notice when one is compiled.

Numba by itself notices a change only in a kernel's own file, although the machine code that it
keeps also holds the functions and constants that the kernel takes from other files.
"""

import hashlib
import logging
from collections.abc import Callable, Iterator
from functools import cache
from types import CodeType, ModuleType
from typing import Any

import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache

log = logging.getLogger(__name__)

#: The options that each function is compiled with, as text. `matching.jit` fills this.
OPTIONS: dict[Callable[..., Any], str] = {}
_CONSTANTS = (int, float, complex, str, bytes, np.generic, np.dtype, type(None))


class FingerprintedCache(FunctionCache):  # type: ignore[misc]
    """A kernel's cache, whose entries are found only under its present `fingerprint`."""

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        return (*super()._index_key(signature, codegen), fingerprint(self._py_func))


@cache
def fingerprint(function: Callable[..., Any]) -> bytes:
    """Return a hash of a function's code, and of the compiled functions and constants it uses.

    It is taken from what is in memory, so it reads no file, and nothing else can change it.
    """
    parts = [OPTIONS[function].encode(), *_describe(function.__defaults__)]
    parts += _describe(function.__code__)
    names = _names(function.__code__)
    for name in names:
        value = function.__globals__.get(name)
        if isinstance(value, ModuleType):
            value = tuple(map(vars(value).get, names))
        parts += _describe(value)
    return hashlib.sha256(b"\0".join(parts)).digest()


def _names(code: CodeType) -> list[str]:
    """Return the globals and attributes that some code names, in its comprehensions too."""
    inner = (_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return sorted(set(code.co_names).union(*inner))


def _describe(value: Any) -> Iterator[bytes]:
    """Yield what Numba would freeze of a value. Builtins and libraries yield nothing."""
    if isinstance(value, _CONSTANTS):
        yield repr(value).encode()
    elif isinstance(value, np.ndarray):
        yield from (f"{value.dtype}{value.shape}".encode(), value.tobytes())
    elif isinstance(value, tuple):
        yield b"(%d" % len(value)
        for item in value:
            yield from _describe(item)
    elif isinstance(value, CodeType):
        yield from _describe((value.co_code, value.co_names, value.co_varnames, value.co_consts))
    elif isinstance(value, type) and issubclass(value, tuple):
        yield from _describe(getattr(value, "_fields", ()))
    elif callable(value) and (function := getattr(value, "py_func", value)) in OPTIONS:
        yield fingerprint(function)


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
