"""Pins one of PoCL's threads to each core.

The threads sleep between launches. They are woken while the caller still occupies a core, so Linux
often schedules two of them on another core, and a launch of a few milliseconds takes twice as long.

PoCL's own setting, POCL_AFFINITY, would have to be in the environment before the program lists its
devices, and child processes would inherit it. So a kernel makes each thread pin itself instead.
"""

import contextlib
import functools
import os
import platform
import sys
from typing import Any

import numpy as np
import pyopencl as cl

from clgemm_tuner.model.device import POCL
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.model.template import render
from clgemm_tuner.runtime.programs import build_program

# The devices of PoCL's threaded driver. Its others run kernels in the caller's thread or off the
# CPU.
_DEVICE_NAMES = ("pthread-", "cpu-")


@functools.cache
def pin_threads(device: Any, wait: bool = False) -> None:
    """Pin the threads of a PoCL device, if it has one thread for each of the process's cores.

    By default this does not wait, because the threads may be busy with the program's own kernels.
    """
    if sys.platform != "linux" or platform.machine() != "x86_64":
        return
    cores = sorted(os.sched_getaffinity(os.getpid()))
    is_pocl = device.platform.name == POCL and device.name.startswith(_DEVICE_NAMES)
    has_every_core = device.max_compute_units == len(cores) > 1
    if not (is_pocl and has_every_core) or "POCL_AFFINITY" in os.environ:
        return
    masks = np.zeros((len(cores), cores[-1] // 64 + 1), np.uint64)
    for thread, core in enumerate(cores):
        masks[thread, core // 64] = 1 << core % 64
    with contextlib.suppress(cl.Error):  # threads that are not pinned still work
        context = cl.Context([device])
        queue = cl.CommandQueue(context)
        source = Kernel("pin_threads", render("common/pin_threads.mako"))
        kernel = cl.Kernel(build_program(context, device, source), source.name)
        masks_buffer, arrived = (
            cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)
            for array in (masks, np.zeros(1, np.int32))
        )
        kernel(queue, (len(cores),), (1,), masks_buffer, np.int32(masks.shape[1]), arrived)
        queue.flush()
        if wait:
            queue.finish()
