"""Lets several users work in one database folder.

No user needs to write another user's file. A lock is taken through a read-only descriptor if need
be, and a user who may not replace a file gets one of their own beside it.
"""

import contextlib
import os
import stat
import sys
import time
from collections.abc import Iterator
from pathlib import Path

_POLL_S = 0.002


def user_tag() -> str:
    """Return the part of a file's name that marks it as this user's."""
    if sys.platform == "win32":
        return "user"
    return f"user{os.geteuid()}"


def is_foreign(path: Path) -> bool:
    """Return whether the file exists and belongs to another user."""
    try:
        return sys.platform != "win32" and path.lstat().st_uid != os.geteuid()
    except FileNotFoundError:
        return False


def is_protected(path: Path) -> bool:
    """Return whether it is another user's file in a sticky folder, which we may not replace."""
    return is_foreign(path) and bool(path.parent.stat().st_mode & stat.S_ISVTX)


def is_private(path: Path) -> bool:
    """Return whether the file belongs to this user, and nobody else may write it.

    On Windows, Python cannot read a file's access list, so no file counts as private.
    """
    is_shared = sys.platform == "win32" or path.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return not (is_foreign(path) or is_shared)


def make_readable(path: Path) -> None:
    """Let those who may write in the folder read this user's file, whatever the umask."""
    with contextlib.suppress(OSError):  # some file systems have no permissions
        folder, file = path.parent.stat(), path.lstat()
        mode = stat.S_IMODE(file.st_mode)
        if folder.st_mode & stat.S_IWOTH:
            mode |= stat.S_IRGRP | stat.S_IROTH
        elif folder.st_mode & stat.S_IWGRP and folder.st_gid == file.st_gid:
            mode |= stat.S_IRGRP
        if stat.S_ISREG(file.st_mode) and mode != stat.S_IMODE(file.st_mode):
            path.chmod(mode)


@contextlib.contextmanager
def locked(path: Path, timeout_s: float) -> Iterator[None]:
    """Hold a lock file, whoever made it. Raise TimeoutError if it does not become free in time."""
    from filelock import FileLock  # slow to import, and a look-up never needs it

    with contextlib.ExitStack() as held:
        try:
            lock = FileLock(path, thread_local=False)  # another thread may release it
            held.enter_context(lock.acquire(timeout_s, poll_interval=_POLL_S))
            make_readable(path)
        except PermissionError:
            if not is_foreign(path):
                raise
            _lock_read_only(held.enter_context(path.open("rb")).fileno(), path, timeout_s)
        yield


def _lock_read_only(descriptor: int, path: Path, timeout_s: float) -> None:
    """Take the `flock` that filelock takes, for which the file need not be open for writing."""
    import fcntl

    gives_up_at = time.monotonic() + timeout_s
    while True:
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= gives_up_at:
                raise TimeoutError(f"another process holds the lock {path}") from None
        time.sleep(_POLL_S)
