"""Switches first-call tuning on and off, and holds its logger."""

import contextlib
import logging
import os
import threading
import warnings
from collections.abc import Iterator

from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import switch
from clgemm_tuner.runtime.dispatch import Dispatch

LOG = logging.getLogger("clgemm_tuner")
VARIABLE = "CLGEMM_TUNER_AUTOTUNE"
_FLAG = switch(VARIABLE, "")
_COUNTING = threading.Lock()
_open_blocks = 0


@contextlib.contextmanager
def autotune() -> Iterator[None]:
    """Tune each `blas` problem that has no exact entry at its first call, inside this block.

    That call blocks for some seconds, and stores the winner. The setting applies to every thread of
    the process. `CLGEMM_TUNER_AUTOTUNE=0` overrides it.
    """
    _count(+1)
    try:
        yield
    finally:
        _count(-1)


def is_switched_on(usually: bool) -> bool:
    if given := os.environ.get(VARIABLE, "").strip():
        try:
            return bool(_FLAG.read(given))
        except UsageError as error:
            warnings.warn(f"{error}; going on without it", stacklevel=1)
    return usually or _open_blocks > 0


def warn(message: str) -> None:
    """Issue a warning, and log it too, so that the log is complete."""
    LOG.info("%s", message)
    warnings.warn(message, stacklevel=1)


def _count(change: int) -> None:
    global _open_blocks
    with _COUNTING:
        _open_blocks += change
        Dispatch.switches += 1
