"""Numba's disk cache, keyed by all that a kernel is made of, and safe to share among processes.

Numba by itself notices a change only in a kernel's own file, although the machine code that it
keeps also holds the functions and constants that the kernel takes from other files.
"""

import hashlib
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, ClassVar

import numpy as np
from numba.core import caching

from phenomot.user_cache import temporary_folder

#: The options that each function is compiled with, as text. `matching.jit` fills this.
OPTIONS: dict[Callable[..., Any], str] = {}
_CONSTANTS = (int, float, complex, str, bytes, np.generic, np.dtype, type(None))


class _TemporaryLocator(caching.UserWideCacheLocator):  # type: ignore[misc]
    """The last resort, for a read-only install without a writable home."""

    def get_cache_path(self) -> str:
        return str(temporary_folder() / self.get_suitable_cache_subpath(self._py_file))


class _Results(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes: ClassVar = [*caching.CacheImpl._locator_classes, _TemporaryLocator]


class _Files(caching.IndexDataCacheFile):  # type: ignore[misc]
    """Numba writes the index first and numbers its files, so a reader could meet older code."""

    def save(self, key: Any, data: Any) -> None:
        index = self._load_index() | {key: self._data_name(secrets.randbits(48))}
        self._save_data(index[key], data)
        self._save_index(index)
        for file in Path(self._cache_path).glob(self._index_name.removesuffix("nbi") + "*.nbc"):
            if file.name not in index.values():
                file.unlink()

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):  # a damaged pickle can raise anything
            return dict(super()._load_index())
        return {}

    def _load_data(self, name: str) -> Any:
        with suppress(Exception):
            return super()._load_data(name)
        return None


class FingerprintedCache(caching.FunctionCache):  # type: ignore[misc]
    """A kernel's cache, whose entries are found only under its present `fingerprint`."""

    _impl_class = _Results

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _Files(self.cache_path, self._impl.filename_base, stamp)

    def holds(self, signature: tuple[Any, ...], codegen: Any) -> bool:
        """Return whether the kernel has been compiled for these types."""
        return self._index_key(signature, codegen) in self._cache_file._load_index()

    @contextmanager
    def claimed(self, *, wait: bool = True) -> Iterator[bool]:
        """Keep other processes from compiling the kernel. Yields False if one is, unless `wait`."""
        from filelock import FileLock, Timeout  # slow to import

        lock = FileLock(Path(self.cache_path, f"{self._impl.filename_base}.lock"))
        is_ours = True
        try:
            lock.acquire(blocking=wait)
        except Timeout:
            is_ours = False
        except (OSError, NotImplementedError):
            pass  # a file system without locks: at worst it is compiled twice
        try:
            yield is_ours
        finally:
            lock.release()

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):  # a full disk costs only the time to compile it again
            super().save_overload(signature, result)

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
