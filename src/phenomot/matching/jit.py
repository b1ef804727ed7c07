"""The ways in which a function becomes compiled code. Division by zero gives inf, as in NumPy."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from phenomot.compiling import announce

Function = TypeVar("Function", bound=Callable[..., Any])

# Not the flags that reorder or fuse arithmetic: the last digit would then depend on the processor,
# and on which copy of a function a process happens to load first.
_FINITE = {"nnan", "ninf", "nsz"}


def kernel(function: Function) -> Function:
    """Compile on first use and keep the result on disk."""
    announce()
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def fast_kernel(function: Function) -> Function:
    """As `kernel`, for arithmetic that never meets NaN or inf, which spares many checks."""
    announce()
    compiled = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=_FINITE)(function)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Make a function a part of the kernels that call it. It may not allocate arrays.

    Its arithmetic is that of `fast_kernel`. Without a wrapper for Python it compiles sooner, and
    without reference counts a call is cheap.
    """
    return cast(
        Function, register_jitable(_nrt=False, error_model="numpy", fastmath=_FINITE)(function)
    )
