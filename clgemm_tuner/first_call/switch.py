"""Whether a routine is tuned at its first call."""

import contextlib
import os
import threading
import warnings
from collections.abc import Iterator

from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import switch
from clgemm_tuner.runtime.dispatch import Dispatch

VARIABLE = "CLGEMM_TUNER_AUTOTUNE"
_FLAG = switch(VARIABLE, "")
_COUNTING = threading.Lock()
_open_blocks = 0


@contextlib.contextmanager
def autotune() -> Iterator[None]:
    """Within it, the first `blas` call of a problem with no exact entry races the pool, and stores
    the winner. That call blocks for some seconds.

    It holds for every thread of the process. `CLGEMM_TUNER_AUTOTUNE=0` overrides it.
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


def _count(change: int) -> None:
    global _open_blocks
    with _COUNTING:
        _open_blocks += change
        Dispatch.switches += 1
