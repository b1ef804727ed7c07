"""Numba dispatchers that compile a function as seldom, and as cheaply, as it can be."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import SimpleNamespace
from typing import Any, ClassVar

from numba import typeof, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import TypingError
from numba.core.registry import CPUDispatcher
from numba.core.sigutils import normalize_signature

from phenomot.compiling.cache import FingerprintedCache

Signature = tuple[Any, ...]  # the Numba type of each argument


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """Numba sets up LLVM's passes anew for every function of a module, though most have no body."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        defined = [function for function in module.functions if not function.is_declaration]
        super()._optimize_functions(SimpleNamespace(functions=defined))


class _Pipeline(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class Compiled(CPUDispatcher):  # type: ignore[misc]
    """A function of which compiled callers share one version, whatever constants they pass."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        options = {"nopython": True, "no_cfunc_wrapper": True, **options}
        super().__init__(function, locals={}, targetoptions=options, pipeline_class=_Pipeline)

    def get_call_template(self, args: Signature, kws: dict[str, Any]) -> Any:
        _, given = self._compiler.fold_argument_types(args, kws)
        if (usual := tuple(map(_usual, given))) != tuple(given):
            with suppress(TypingError):  # it may need a constant, as to index a tuple
                return super().get_call_template(usual, {})
        return super().get_call_template(args, kws)


class Kernel(Compiled):
    """A function that Python can call, and that one process compiles for all.

    Attributes:
        used: Each kernel that this process has compiled or loaded, with its types, in order.
    """

    used: ClassVar[list[tuple["Kernel", Signature]]] = []

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, options)
        self._cache = FingerprintedCache(function)  # what `cache=True` does, with another key

    def is_compiled(self, signature: Signature) -> bool:
        """Return whether a version for these types is in memory or on the disk."""
        return signature in self.overloads or self._cache.holds(signature, self.targetctx.codegen())

    def compile(self, signature: Any) -> Any:
        given = tuple(normalize_signature(signature)[0])
        if given not in self.overloads and not global_compiler_lock.is_locked():
            self.used.append((self, given))
        if self.is_compiled(given):
            return super().compile(signature)
        announce()
        # Kernels call each other in no circle, so that processes cannot wait for each other.
        with global_compiler_lock, self._cache.claimed():
            return super().compile(signature)

    def compile_if_free(self, signature: Signature) -> None:
        """Compile a version, unless that has been done or another process is at it."""
        if not self.is_compiled(signature):
            with global_compiler_lock, self._cache.claimed(wait=False) as is_ours:
                if is_ours:
                    super().compile(signature)


def _usual(kind: Any) -> Any:
    """Return the plain type of a constant or a default, and 64 bits for a narrower integer."""
    if isinstance(kind, types.Omitted):
        kind = typeof(kind.value)
    if isinstance(kind, types.IntegerLiteral | types.BooleanLiteral):
        kind = kind.literal_type
    return types.int64 if kind == types.int32 else kind


@cache
def announce() -> None:
    """Say, once, why this run is slow."""
    logging.getLogger(__package__).warning(
        "Compiling for this machine. This happens once; later runs start at once."
    )
