"""Hands memory that has been freed back to the system. glibc would keep its room for good."""

import ctypes
import platform

_LONG = 500_000  # rows
_M_MMAP_THRESHOLD = -3  # from malloc.h
_OWN_PAGES = 7 << 20  # bytes: more than a frame of 1080p, whose room is better used again


def release_freed() -> None:
    """Call this after a step that held many frames, or many small arrays."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def expect_rows(count: int) -> None:
    """Give each column of a long table pages of its own, so that none leaves a hole in the heap."""
    if count > _LONG and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _OWN_PAGES)
        release_freed()
