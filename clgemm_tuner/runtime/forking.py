"""Refuses to use OpenCL in a process that was forked after the driver had started.

The driver's threads do not exist in the child, so its first wait would never end.
"""

import os
import sys
import time
from collections.abc import Callable
from typing import Any

import pyopencl as cl

from clgemm_tuner.model.errors import DeviceError

_MARKER_LIMIT_S, _POLL_S = 2.0, 0.01


class _ProcessState:
    has_used_opencl = False
    is_forked = False
    has_inherited_a_driver = False


def begin_using_opencl() -> None:
    """Raise DeviceError if this package had used OpenCL before the process was forked."""
    if _ProcessState.has_inherited_a_driver:
        raise DeviceError(
            "OpenCL does not work in a process that was forked after OpenCL was first used; "
            'use spawn instead, as in multiprocessing.get_context("spawn").Pool()'
        )
    _ProcessState.has_used_opencl = True


def require_running_driver(device: Any) -> None:
    """Raise DeviceError if the driver was started before this process was forked.

    Unlike `begin_using_opencl`, this also detects a parent that used only PyOpenCL.
    """
    begin_using_opencl()
    if _ProcessState.is_forked:
        _ProcessState.has_inherited_a_driver = not _has_threads(device)
        _ProcessState.is_forked = False
        begin_using_opencl()


def after_fork(action: Callable[[], None]) -> None:
    """Have each forked child call `action`, on systems that can fork."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=action)


def _has_threads(device: Any) -> bool:
    """Return whether the driver completes a marker, or is busy with the program's own kernels."""
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    marker, deadline = cl.enqueue_marker(queue), time.monotonic() + _MARKER_LIMIT_S
    queue.flush()
    cpu_seconds = time.process_time()
    while marker.command_execution_status > cl.command_execution_status.COMPLETE:
        if time.monotonic() > deadline:
            return time.process_time() - cpu_seconds > _MARKER_LIMIT_S / 5
        time.sleep(_POLL_S)
    return True


def _note_fork() -> None:
    _ProcessState.is_forked = True
    _ProcessState.has_inherited_a_driver = _ProcessState.has_used_opencl


after_fork(_note_fork)
if (processes := sys.modules.get("multiprocessing")) and processes.parent_process():
    # This module was first imported in the child, so the hook above missed the fork.
    _ProcessState.is_forked = processes.get_start_method(allow_none=True) != "spawn"
