"""Has PoCL keep one thread on each core.

Its threads sleep between launches. They are woken while the caller still holds a core, so Linux
often queues two of them on another, and a launch of some milliseconds takes twice as long.
"""

import os
import sys

_THREAD_COUNTS = (
    "POCL_MAX_PTHREAD_COUNT",
    "POCL_PTHREAD_MIN_THREADS",
    "POCL_CPU_MAX_CU_COUNT",
    "POCL_CPU_MIN_CU_COUNT",
    "POCL_MAX_COMPUTE_UNITS",
)


def pin_if_harmless() -> None:
    """Counts only before PoCL's devices are first listed.

    PoCL puts thread i on core i whatever the process may use, and aborts if that is refused.
    """
    if sys.platform != "linux" or any(name in os.environ for name in _THREAD_COUNTS):
        return
    cores = os.sched_getaffinity(0)
    if cores != set(range(os.cpu_count() or 0)):
        return
    try:
        os.sched_setaffinity(0, cores)
    except OSError:  # a sandbox forbids pinning
        return
    os.environ.setdefault("POCL_AFFINITY", "1")
