"""Ends work at a set time, wherever it is waiting."""

import contextlib
import signal
import sys
import time
from collections.abc import Iterator

from clgemm_tuner.tuning.runners.site import Site

_SOONEST_S = 1e-3


class _OutOfTime(KeyboardInterrupt):
    """All the tuner's code already leaves its files whole at Ctrl-C."""


def _ring(*_: object) -> None:
    raise _OutOfTime


@contextlib.contextmanager
def cut_off(site: Site, at: float) -> Iterator[None]:
    """Leaves the block at `at`, on the monotonic clock. For the main thread."""
    if sys.platform == "win32":
        yield
        return
    before = signal.signal(signal.SIGALRM, _ring)
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, max(at - time.monotonic(), _SOONEST_S))
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except _OutOfTime:
        site.restart()
    finally:
        signal.signal(signal.SIGALRM, before)
