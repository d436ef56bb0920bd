"""Replaces a file in one rename, so that neither a reader nor a killed writer leaves part of one.

Windows refuses the rename while another process has the old file open, and refuses to open the
file while the rename is under way. Readers and virus scanners hold a file only briefly, so both
sides try again for a while.
"""

import contextlib
import functools
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from clgemm_tuner.store.sharing import is_foreign, make_readable, user_tag

T = TypeVar("T")
_OPEN_FILES_BLOCK = sys.platform == "win32"
_WRITER_WAIT_S = 10.0
_READER_WAIT_S = 1.0
_POLL_S = 0.005


@contextlib.contextmanager
def replacing(
    path: Path, is_locked: bool = False, wait_s: float = _WRITER_WAIT_S
) -> Iterator[Path]:
    """Yield the path of a draft, which takes the file's place unless the block raises an error.

    Give `is_locked` if a lock keeps other writers away. The draft then always has the same name,
    so one that a killed process has left is removed by the next.
    """
    if not is_locked:
        draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.draft")
    elif is_foreign(draft := path.with_name(f"{path.name}.draft")):
        draft = path.with_name(f"{path.name}.{user_tag()}.draft")
    remove(draft)
    try:
        yield draft
        _when_free(lambda: draft.replace(path), wait_s)
    finally:
        remove(draft)


def replace_durably(path: Path, contents: bytes, mode: int = 0o666) -> None:
    """Replace a file of the database, and wait for the disk. The caller must hold its lock."""
    with replacing(path, is_locked=True) as draft:
        with open(draft, "xb", opener=functools.partial(os.open, mode=mode)) as stream:
            stream.write(contents)
            stream.flush()
            os.fsync(stream.fileno())
        make_readable(draft)
    if os.name == "posix":  # sync the folder, or a power cut could bring the old file back
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def read_bytes(path: Path) -> bytes:
    """Return the contents of a file that another process may be replacing."""
    return _when_free(path.read_bytes, _READER_WAIT_S)


def remove(path: Path) -> None:
    """Delete a file that another process may be reading, if it exists."""
    _when_free(lambda: path.unlink(missing_ok=True), _WRITER_WAIT_S)


def _when_free(action: Callable[[], T], wait_s: float) -> T:
    """Return the action's result. Windows reports a file that is in use as a PermissionError."""
    gives_up_at = time.monotonic() + wait_s
    while True:
        try:
            return action()
        except PermissionError as error:
            if not _OPEN_FILES_BLOCK:
                raise
            if time.monotonic() >= gives_up_at:
                cause = "it is open in another program, or access is denied"
                raise PermissionError(
                    error.errno, cause, error.filename2 or error.filename
                ) from error
        time.sleep(_POLL_S)
