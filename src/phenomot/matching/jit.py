"""Numba decorators for the package's kernels. Division by zero gives inf, as in NumPy."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

from phenomot.compiling.cache import OPTIONS
from phenomot.compiling.dispatchers import Compiled, Kernel

Function = TypeVar("Function", bound=Callable[..., Any])
#: A structured array, and one of its elements, whose fields are attributes inside a kernel.
Records = NDArray[Any]
Record = Any

# Not the flags that reorder or fuse arithmetic: the last digit would then depend on the processor,
# and on which copy of a function a process happens to load first.
_FINITE = ("ninf", "nnan", "nsz")


def kernel(function: Function) -> Function:
    """Compile on first use and keep the result on disk. A kernel may not call itself."""
    return _cached(function)


def fast_kernel(function: Function) -> Function:
    """As `kernel`, for arithmetic that never meets NaN or inf, which spares many checks."""
    return _cached(function, _FINITE)


def inline(function: Function) -> Function:
    """Make a function a part of the kernels that call it. It may not allocate arrays.

    Its arithmetic is that of `fast_kernel`. Without a wrapper for Python it compiles sooner, and
    without reference counts a call is cheap. Called from Python, it runs as it is written.
    """
    OPTIONS[function] = f"inline {_FINITE}"
    options = {"_nrt": False, "no_cpython_wrapper": True, "error_model": "numpy"}
    compiled = Compiled(function, options | {"fastmath": set(_FINITE)})
    # Numba takes the function for this one dispatcher, of which it keeps only a weak reference.
    vars(function).update(_numba_type_=numba.types.Dispatcher(compiled), compiled=compiled)
    return function


def _cached(function: Function, fastmath: tuple[str, ...] = ()) -> Function:
    options = {"nogil": True, "error_model": "numpy"}
    OPTIONS[function] = f"{options} {fastmath}"
    if numba.config.DISABLE_JIT:
        return function
    # Left unsaid, fastmath would be that of whichever kernel happened to call it first.
    return cast(Function, Kernel(function, options | {"fastmath": set(fastmath) or False}))
