"""The caches that keep OpenCL objects from one call to the next, and how to empty them."""

from typing import Any

from clgemm_tuner.runtime.call_queue import release_scratch_and_events
from clgemm_tuner.runtime.dispatch import forget_failures
from clgemm_tuner.runtime.forking import after_fork
from clgemm_tuner.runtime.programs import forget_programs

_CACHES: list[dict[Any, Any]] = []
_INHERITED: list[dict[Any, Any]] = []


def call_cache() -> dict[Any, Any]:
    """Return a new dictionary that `clear_cache` empties, and that is empty after a fork."""
    _CACHES.append({})
    return _CACHES[-1]


def clear_cache() -> None:
    """Free the programs, scratch buffers, queues and contexts that `blas` and `helmholtz` keep.

    A call that is still running is not disturbed, and its context is kept until the next
    `clear_cache`. Later calls build their kernels again, from the cache on disk.
    """
    for cache in _CACHES:
        cache.clear()
    forget_programs()
    forget_failures()
    release_scratch_and_events()


def _empty_in_child() -> None:
    """Empty the caches in a forked child, so that its first call reaches the check for a fork.

    The objects stay referenced, since releasing them would call the parent's driver.
    """
    for cache in _CACHES:
        _INHERITED.append(dict(cache))
        cache.clear()


after_fork(_empty_in_child)
