"""Builds kernels, once.

The cache on disk is PyOpenCL's, which defers to the driver's own where there is one.
"""

import functools
import os
import threading
import warnings
from typing import Any

import pyopencl as cl

from clgemm_tuner.model.plan import Kernel

_BUILDING = threading.Lock()


def build(context: Any, device: Any, kernel: Kernel) -> Any:
    """A built `pyopencl.Program`."""
    with _BUILDING:
        return _built(context, device, kernel)


def outside_options() -> tuple[str, ...]:
    """Build options that the environment adds behind a plan's back."""
    names = ("PYOPENCL_BUILD_OPTIONS", "POCL_EXTRA_BUILD_FLAGS")
    return tuple(os.environ.get(name, "") for name in names)


@functools.lru_cache(maxsize=128)
def _built(context: Any, device: Any, kernel: Kernel) -> Any:
    with warnings.catch_warnings():
        # Some compilers leave remarks in the log of every successful build.
        warnings.simplefilter("ignore", cl.CompilerWarning)
        return cl.Program(context, kernel.source).build(list(kernel.options), [device])
