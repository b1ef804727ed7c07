"""The one way in which a function becomes a compiled kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from phenomot.compiling import announce

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and keep the result on disk. Division by zero gives inf, as in NumPy."""
    announce()
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def fast_kernel(function: Function) -> Function:
    """As `kernel`, for arithmetic that never meets NaN or inf and may be reordered and fused."""
    announce()
    compiled = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)(function)
    return cast(Function, compiled)
