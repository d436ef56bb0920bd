"""Keeps the tuners of one machine from timing on one device at once, whatever their databases."""

import contextlib
import logging
import math
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

from clgemm_tuner.runtime.devices import Attached

_POLL_S = 0.005
_NOTICE_AFTER_S = 20
_LOG = logging.getLogger("clgemm_tuner")


class DeviceLock:
    """Re-entrant. The system frees it when its process dies."""

    def __init__(self, attached: Attached) -> None:
        stem = Path(tempfile.gettempdir(), f"clgemm_tuner-{attached.hardware}")
        self._name = attached.device.name
        self._device = filelock.FileLock(f"{stem}.lock", mode=0o666)
        # Whoever waits holds the turnstile, so a tuner that lets go cannot go straight back in.
        self._turnstile = filelock.FileLock(f"{stem}.turnstile", mode=0o666)

    def acquire(self, deadline: float = math.inf) -> bool:
        """False if `deadline`, on the monotonic clock, came first."""
        if self._device.is_locked:
            self._device.acquire()
            return True
        if not self._wait_for(self._turnstile, deadline):
            return False
        try:
            return self._wait_for(self._device, deadline)
        finally:
            self._turnstile.release()

    def release(self, wholly: bool = False) -> None:
        self._device.release(force=wholly)

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        self.acquire()
        try:
            yield
        finally:
            self.release()

    def _wait_for(self, lock: filelock.BaseFileLock, deadline: float) -> bool:
        while True:
            patience = min(_NOTICE_AFTER_S, max(deadline - time.monotonic(), 0))
            try:
                lock.acquire(patience, _POLL_S)
            except filelock.Timeout:
                if patience < _NOTICE_AFTER_S:
                    return False
                _LOG.warning("waiting for another tuner that is using %s", self._name)
            else:
                return True
