"""Reads and writes the files that a user names, with errors that say what to mend."""

import gzip
import zlib
from pathlib import Path

from clgemm_tuner.model.errors import UsageError

MOST_BYTES = 128 << 20


def read_text(path: Path) -> str:
    """UTF-8, through gzip if the name ends in `.gz`."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            contents = stream.read(MOST_BYTES + 1)
        if len(contents) > MOST_BYTES:
            raise UsageError(
                f"{path} is over the limit of {MOST_BYTES >> 20} MiB; give a part of it"
            )
        return contents.decode("utf-8-sig")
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
