"""Builds kernels, once.

The cache on disk is PyOpenCL's, which defers to the driver's own where there is one.
"""

import functools
import os
import threading
import warnings
from typing import Any

import pyopencl as cl

from clgemm_tuner.model import ptx_retarget
from clgemm_tuner.model.plan import Kernel

_STEPS = {ptx_retarget.STEP: ptx_retarget.retarget}
_BUILDING = threading.Lock()


def build(context: Any, device: Any, kernel: Kernel) -> Any:
    """A built `pyopencl.Program`."""
    with _BUILDING:
        return _built(context, device, kernel)


def outside_options() -> tuple[str, ...]:
    """Build options that the environment adds behind a plan's back."""
    names = ("PYOPENCL_BUILD_OPTIONS", "POCL_EXTRA_BUILD_FLAGS")
    return tuple(os.environ.get(name, "") for name in names)


def build_anew(context: Any, device: Any, kernel: Kernel) -> Any:
    """Keeps neither the program nor its context."""
    with warnings.catch_warnings():
        # Some compilers leave remarks in the log of every successful build.
        warnings.simplefilter("ignore", cl.CompilerWarning)
        program = cl.Program(context, kernel.source).build(list(kernel.options), [device])
        if not kernel.step:
            return program
        binary = _STEPS[kernel.step](program.binaries[program.devices.index(device)])
        return cl.Program(context, [device], [binary]).build(list(kernel.options), [device])


_built = functools.lru_cache(maxsize=512)(build_anew)
