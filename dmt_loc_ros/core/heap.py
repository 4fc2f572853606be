"""Tells glibc's allocator what this program needs. Another C library is left as it is."""

import ctypes

_LIBC = ctypes.CDLL(None)
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
"""The options of `mallopt`."""


def keep_freed_memory() -> None:
    """SIFT takes 25 MB for each image. By default they go back to the system, and paging them in again adds a third."""
    _call("mallopt", _MMAP_THRESHOLD, 2**22)
    _call("mallopt", _TRIM_THRESHOLD, 2**25)


def share_one_heap() -> None:
    """Among the threads that start from now on. By default, none can use what another has freed."""
    _call("mallopt", _ARENA_MAX, 1)


def return_freed_memory() -> None:
    _call("malloc_trim", 0)


def _call(name: str, *arguments: int) -> None:
    if function := getattr(_LIBC, name, None):
        function(*arguments)
