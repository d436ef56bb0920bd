"""Counts a program's calls in the file that `CLGEMM_TUNER_RECORD` names."""

import atexit
import functools
import os
import sys
import threading
import time
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from clgemm_tuner.blas.call import Call
from clgemm_tuner.blas.record_file import Kind, add_calls, kind_of

VARIABLE = "CLGEMM_TUNER_RECORD"
_WRITE_EVERY_S = 1.0
# A child may end with no notice, as a pool's workers do, so it writes these one by one.
_FIRST_CALLS_OF_A_CHILD = 1000


def recorded(call: Call, bound_plan: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """`bound_plan` itself unless calls are being recorded, and then one that also counts."""
    if not (name := os.environ.get(VARIABLE)):
        return bound_plan
    # Neither this process nor its children may lose the file by changing their folder.
    os.environ[VARIABLE] = name = os.path.realpath(os.path.expanduser(name))
    count = _recorder(name).count
    kind = kind_of(call.problem, call.reads_output if "beta" in call.operation.factors else None)

    def counting(queue: Any) -> Any:
        bound = bound_plan(queue)
        count(kind)
        return bound

    return counting


class _Recorder:
    def __init__(self, path: Path) -> None:
        self._path, self._has_failed = path, False
        processes = sys.modules.get("multiprocessing")
        self._begin(is_child=bool(processes and processes.parent_process()))
        atexit.register(self._finish)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: self._begin(is_child=True))

    def _begin(self, is_child: bool) -> None:
        """What a parent has not yet written stays the parent's."""
        self._lock = threading.Lock()
        self._unwritten: Counter[Kind] = Counter()
        self._calls_to_write_at_once = _FIRST_CALLS_OF_A_CHILD if is_child else 0
        self._lacks_finalizer = is_child
        self._write_at = 0.0

    def count(self, kind: Kind) -> None:
        with self._lock:
            self._unwritten[kind] += 1
            self._calls_to_write_at_once -= 1
            if self._calls_to_write_at_once >= 0 or time.monotonic() >= self._write_at:
                self._write()
            if self._lacks_finalizer:  # multiprocessing clears these after a fork, and skips atexit
                from multiprocessing.util import Finalize

                Finalize(None, self._finish, exitpriority=0)
                self._lacks_finalizer = False

    def _finish(self) -> None:
        with self._lock:
            self._calls_to_write_at_once = sys.maxsize  # other exit handlers may yet call
            self._write()

    def _write(self) -> None:
        calls, self._unwritten = self._unwritten, Counter()
        try:
            if calls and not self._has_failed:
                add_calls(self._path, calls)
        except (OSError, ValueError) as error:
            self._has_failed = True
            cause = getattr(error, "strerror", None) or error
            warnings.warn(
                f"calls are not being recorded in {self._path}: {cause}; "
                f"set {VARIABLE} to another file",
                stacklevel=1,
            )
        self._write_at = time.monotonic() + _WRITE_EVERY_S


_recorder = functools.cache(lambda name: _Recorder(Path(name)))
