"""Builds OpenCL programs, and caches them in memory."""

import contextlib
import functools
import os
import threading
import warnings
from typing import Any

import platformdirs
import pyopencl as cl

from clgemm_tuner.model import ptx_retarget
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.runtime import binary_cache
from clgemm_tuner.runtime.compiler_folders import write_error

_STEPS = {ptx_retarget.STEP: ptx_retarget.retarget}
_BUILD_LOCK = threading.Lock()


def build(context: Any, device: Any, kernel: Kernel) -> Any:
    """Return the built `pyopencl.Program`, from the cache in memory if it is there."""
    with _BUILD_LOCK:
        return _build_cached(context, device, kernel)


def forget_programs() -> None:
    _build_cached.cache_clear()


def environment_options() -> tuple[str, ...]:
    """Return the build options that the environment adds to every program."""
    names = ("PYOPENCL_BUILD_OPTIONS", "POCL_EXTRA_BUILD_FLAGS")
    return tuple(os.environ.get(name, "") for name in names)


def build_program(context: Any, device: Any, kernel: Kernel, use_disk: bool = True) -> Any:
    """Build a program without caching it in memory, which would keep its context alive.

    With `use_disk`, the binary is taken from the cache on disk or added to it.
    """
    _allow_read_only_caches()
    options = list(kernel.options)
    with warnings.catch_warnings():
        # Some compilers leave remarks in the log of every successful build.
        warnings.simplefilter("ignore", cl.CompilerWarning)
        warnings.filterwarnings("ignore", "Pre-build attribute access")
        program = cl.Program(context, kernel.source)
        source = program.source  # asking for it before the build turns PyOpenCL's cache off
        path = use_disk and binary_cache.path_for(
            device, source, [*options, *environment_options()]
        )
        if path and (binary := binary_cache.load(path)):
            with contextlib.suppress(cl.Error):
                return cl.Program(context, [device], [binary]).build(options, [device])
        program.build(options, [device])
        if kernel.step:
            binary = _STEPS[kernel.step](_binary_of(program, device))
            program = cl.Program(context, [device], [binary]).build(options, [device])
        if path:
            binary_cache.store(path, _binary_of(program, device))
        return program


def _binary_of(program: Any, device: Any) -> bytes:
    return bytes(program.binaries[program.devices.index(device)])


@functools.cache
def _allow_read_only_caches() -> None:
    """Turn pytools' cache off if it is not writable, since making a kernel would then raise."""
    if write_error(platformdirs.user_cache_path("pytools"), 1 << 16):
        cl._PYOPENCL_NO_CACHE = True  # PYOPENCL_NO_CACHE sets this, but is read only at import


_build_cached = functools.lru_cache(maxsize=512)(build_program)
