"""Hands memory that has been freed back to the system."""

import ctypes
import platform


def release_freed() -> None:
    """Call this after a step that held many frames. glibc would keep their room for good."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
