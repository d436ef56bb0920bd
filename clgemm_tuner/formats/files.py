"""Reads and writes the files that a user names, with errors that say what to mend."""

import contextlib
import gzip
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

from clgemm_tuner.model.errors import UsageError

MOST_BYTES = 128 << 20


def read_text(path: Path) -> str:
    """UTF-8, through gzip if the name ends in `.gz`."""
    with _reading(path):
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            contents = stream.read(MOST_BYTES + 1)
        if len(contents) > MOST_BYTES:
            raise _too_long(path, MOST_BYTES)
        return contents.decode("utf-8-sig")


def read_pieces(path: Path, piece_size: int, most_size: int) -> Iterator[str]:
    """As `read_text`, but in pieces that end with a line, for files too long to hold.

    Lines end in a line feed. Bytes that are not UTF-8 are replaced, since a log may hold anything.
    """
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with _reading(path), opener(path, "rt", encoding="utf-8-sig", errors="replace") as stream:
        size = 0
        while piece := stream.read(piece_size) + stream.readline(piece_size):
            if (size := size + len(piece)) > most_size:
                raise _too_long(path, most_size)
            yield piece


def _too_long(path: Path, most_size: int) -> UsageError:
    return UsageError(f"{path} is over the limit of {most_size >> 20} MiB; give a part of it")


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
    try:
        with gzip.open(path, "wb") if path.suffix.lower() == ".gz" else path.open("wb") as stream:
            stream.write(text.encode())
    except OSError as error:
        raise UsageError(
            f"cannot write {path}: {error.strerror}; mend that; a second run reuses the trials"
        ) from error


def replace_text(path: Path, text: str) -> None:
    """In one step, so that no reader meets half a file. Its folder is made."""
    with writing(path):
        if path.exists() and not path.is_file():  # a pipe must stay a pipe
            path.write_bytes(text.encode())
            return
        target = path.resolve()
        draft = target.with_name(f".{target.name}.{os.getpid()}.draft")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(text.encode())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}; give another place") from error


def require_writable(folder: Path) -> None:
    """Makes an `--output` folder, or fails before the work that would fill it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make {folder}: {error.strerror}; give another --output") from None
    if not os.access(folder, os.W_OK):
        raise UsageError(f"cannot write in {folder}; give another --output")
