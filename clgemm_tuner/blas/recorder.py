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
from clgemm_tuner.blas.record_file import CallKind, add_calls, kind_of
from clgemm_tuner.runtime.forking import after_fork

VARIABLE = "CLGEMM_TUNER_RECORD"
_WRITE_EVERY_S = 1.0
# A child process, such as a pool's worker, may be ended without warning. So it writes each of its
# first calls at once.
_UNBUFFERED_CALLS_IN_CHILD = 1000


def recorded(call: Call, bound_plan: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return `bound_plan`, wrapped to count each call if calls are being recorded."""
    if not (name := os.environ.get(VARIABLE)):
        return bound_plan
    # Make the path absolute, in case this process or a child changes its working directory.
    os.environ[VARIABLE] = name = os.path.realpath(os.path.expanduser(name))
    count = _recorder(name).count
    kind = kind_of(call.problem, call.reads_output if "beta" in call.operation.scalars else None)
    repeats = len(call.repeats) or 1  # each is a call of the recorded problem

    def counting(queue: Any) -> Any:
        bound = bound_plan(queue)
        count(kind, repeats)
        return bound

    return counting


class _Recorder:
    """Counts calls in memory, and adds them to the file once a second and at exit."""

    def __init__(self, path: Path) -> None:
        self._path, self._has_failed = path, False
        processes = sys.modules.get("multiprocessing")
        self._begin(is_child=bool(processes and processes.parent_process()))
        atexit.register(self._finish)
        after_fork(lambda: self._begin(is_child=True))

    def _begin(self, is_child: bool) -> None:
        """Start with no counts. After a fork, the parent writes those that it had collected."""
        self._lock = threading.Lock()
        self._unwritten: Counter[CallKind] = Counter()
        self._unbuffered_calls = _UNBUFFERED_CALLS_IN_CHILD if is_child else 0
        self._lacks_finalizer = is_child
        self._write_at = 0.0

    def count(self, kind: CallKind, calls: int) -> None:
        with self._lock:
            self._unwritten[kind] += calls
            self._unbuffered_calls -= 1
            if self._unbuffered_calls >= 0 or time.monotonic() >= self._write_at:
                self._write()
            if self._lacks_finalizer:  # multiprocessing clears these after a fork, and skips atexit
                from multiprocessing.util import Finalize

                Finalize(None, self._finish, exitpriority=0)
                self._lacks_finalizer = False

    def _finish(self) -> None:
        with self._lock:
            self._unbuffered_calls = sys.maxsize  # later exit handlers may still make calls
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
