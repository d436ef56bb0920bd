"""The lock that keeps other work off a device while a kernel is timed.

There is one for each device of a machine, whatever the user, the database or the command. Only one
process holds it at a time. Within that process, threads that check kernels can share it, and a
thread that times has it alone.
"""

import contextlib
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from clgemm_tuner.model.errors import MachineError
from clgemm_tuner.store.sharing import locked

_BETWEEN_CALLBACKS_S = 0.1
_FAIR_SHARE_S = 2.0  # for which a process keeps the lock when another is waiting


def lock_folder() -> Path:
    """Return the folder of the lock files. It ignores TMPDIR, which differs between users."""
    if named := os.environ.get("CLGEMM_TUNER_LOCKS"):
        return Path(named).expanduser()
    has_tmp = os.name == "posix" and os.access("/tmp", os.W_OK)
    return Path("/tmp" if has_tmp else tempfile.gettempdir())


class DeviceLock:
    """The lock of the device whose `AttachedDevice.hardware` is given.

    The system frees it when its process dies. While another process has it, `on_wait` is called
    now and then with the seconds waited so far, and may raise an exception to give up.
    """

    def __init__(self, hardware: str, on_wait: Callable[[float], None]) -> None:
        self._path = lock_folder() / f"clgemm_tuner-{hardware}.lock"
        # A process holds this file while it waits, so that the holder cannot release the lock and
        # take it again first.
        self._queue_path = self._path.with_suffix(".queue")
        self._file = contextlib.ExitStack()
        self._on_wait = on_wait
        self._changed, self._thread = threading.Condition(), threading.local()
        self._users = self._waiting = self._waiting_to_time = 0
        self._is_exclusive = self._has_file = False
        self._may_keep_until = 0.0
        self._waiting_since: float | None = None

    def shared(self) -> AbstractContextManager[None]:
        """Hold the lock for work that would disturb a timing. A thread may nest this."""
        return self._held(exclusive=False)

    def exclusive(self) -> AbstractContextManager[None]:
        """Hold the lock alone. This goes ahead of `shared` users, and must not nest in one."""
        return self._held(exclusive=True)

    def let_others_in(self) -> None:
        """Give a waiting process its turn in the middle of a long `exclusive` block."""
        if self._is_overdue():
            self._unlock_file()
            self._lock_file()

    @contextlib.contextmanager
    def _held(self, exclusive: bool) -> Iterator[None]:
        if getattr(self._thread, "has_it", False):
            yield
            return
        with self._changed:
            self._waiting += 1
            self._waiting_to_time += exclusive
            try:
                self._changed.wait_for(lambda: self._may_enter(exclusive))
                if not self._has_file:
                    self._lock_file()
            finally:
                self._waiting -= 1
                self._waiting_to_time -= exclusive
                self._changed.notify_all()
            self._users, self._is_exclusive = self._users + 1, exclusive
        self._thread.has_it = True
        try:
            yield
        finally:
            self._thread.has_it = False
            with self._changed:
                self._users -= 1
                if not self._users:
                    # Locking a file takes a millisecond, so a waiting thread inherits it.
                    if not self._waiting or self._is_overdue():
                        self._unlock_file()
                    self._changed.notify_all()

    def _may_enter(self, exclusive: bool) -> bool:
        if exclusive:
            return not self._users
        if self._waiting_to_time:
            return False
        return not self._users or not (self._is_exclusive or self._is_overdue())

    def _is_overdue(self) -> bool:
        """Return whether this process has had its fair share, and another is waiting."""
        if time.monotonic() < self._may_keep_until:
            return False
        try:
            with locked(self._queue_path, 0):
                self._may_keep_until = time.monotonic() + _BETWEEN_CALLBACKS_S
                return False
        except OSError:  # a TimeoutError, if another process is in the queue
            return True

    def _lock_file(self) -> None:
        # If one thread gives up, the next one carries on the count.
        since = self._waiting_since = self._waiting_since or time.monotonic()
        with contextlib.ExitStack() as queue:
            self._wait_for(self._queue_path, queue, since)
            self._wait_for(self._path, self._file, since)
        self._has_file, self._waiting_since = True, None
        self._may_keep_until = time.monotonic() + _FAIR_SHARE_S

    def _unlock_file(self) -> None:
        self._has_file = False
        self._file.close()

    def _wait_for(self, path: Path, holder: contextlib.ExitStack, since: float) -> None:
        while True:
            try:
                return holder.enter_context(locked(path, _BETWEEN_CALLBACKS_S))
            except TimeoutError:
                self._on_wait(time.monotonic() - since)
            except (OSError, NotImplementedError) as error:
                raise MachineError(
                    f"cannot lock the device in {path.parent} ({error}); set CLGEMM_TUNER_LOCKS "
                    "to a folder that every user can write"
                ) from None
