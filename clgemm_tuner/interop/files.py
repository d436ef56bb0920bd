"""Reads and writes the files that a user names, with errors that say what to fix."""

import contextlib
import gzip
import os
import warnings
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.printable import printable
from clgemm_tuner.store.replacement import replacing

MAX_BYTES = 128 << 20
CHUNK_SIZE = _MAX_LINE_LENGTH = 1 << 20
_MAX_LINES_LISTED = 10


class FileWarning(UserWarning):
    """A part of a file was not used."""


def warn(path: Path, message: str) -> None:
    """Issue a `FileWarning` about the file."""
    warnings.warn(printable(f"{path}: {message}"), FileWarning, stacklevel=2)


def line_list(lines: Sequence[int]) -> str:
    """Return a text such as "line 4" or "lines 4, 9"."""
    shown, more = lines[:_MAX_LINES_LISTED], len(lines) - _MAX_LINES_LISTED
    listed = f"line{'s' * (len(lines) > 1)} {', '.join(map(str, shown))}"
    return f"{listed} and {more:,} more" if more > 0 else listed


def read_text(path: Path) -> str:
    return "".join(read_all_chunks(path))


def read_all_chunks(path: Path) -> list[str]:
    """Return all the chunks of a file, which must be UTF-8 and at most `MAX_BYTES` long."""
    if os.path.isfile(path):  # refuse a file that is too large without loading it
        with _reading(path), _open(path, "rb") as stream:
            stream.seek(MAX_BYTES)
            if stream.read(1):
                raise _too_long(path, MAX_BYTES)
    return list(read_chunks(path, MAX_BYTES, errors="strict"))


def read_chunks(path: Path, max_size: int, errors: str = "replace") -> Iterator[str]:
    """Yield a UTF-8 file in chunks of whole lines, with line endings converted to line feeds.

    By default, bytes that are not UTF-8 are replaced, because a log may contain anything.
    """
    with _reading(path), _open(path, "rt", encoding="utf-8-sig", errors=errors) as stream:
        if path.stat().st_size > max_size:
            raise _too_long(path, max_size)
        size = 0
        while chunk := stream.read(CHUNK_SIZE) + stream.readline(_MAX_LINE_LENGTH):
            if (size := size + len(chunk)) > max_size:
                raise _too_long(path, max_size)
            yield chunk


def _open(path: Path, mode: str, **settings: Any) -> Any:
    """Open a file, through gzip if its name ends in `.gz`."""
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, mode, **settings)


def _too_long(path: Path, max_size: int) -> UsageError:
    return UsageError(f"{path} is over the limit of {max_size >> 20} MiB; give a part of it")


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it again as UTF-8") from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise UsageError(f"cannot read {path}: {cause}; check the file") from error


def write_text(path: Path, text: str) -> None:
    """Write a file of trials, through gzip if its name ends in `.gz`."""
    try:
        with _open(path, "wb") as stream:
            stream.write(text.encode())
    except OSError as error:
        raise UsageError(
            f"cannot write {path}: {error.strerror}; "
            "fix that and run the command again, which reuses the finished trials"
        ) from error


def replace_text(path: Path, text: str) -> None:
    """Write the file atomically, and create its folder if that is missing."""
    with writing(path):
        if path.exists() and not path.is_file():  # a pipe must stay a pipe
            path.write_bytes(text.encode())
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as draft:
            draft.write_bytes(text.encode())


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn an OSError into a UsageError that names `path`."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}; choose another path") from error


def require_writable(folder: Path) -> None:
    """Create an `--output` folder, or raise UsageError now rather than after the work."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make {folder}: {error.strerror}; give another --output") from None
    if not os.access(folder, os.W_OK):
        raise UsageError(f"cannot write in {folder}; give another --output")
