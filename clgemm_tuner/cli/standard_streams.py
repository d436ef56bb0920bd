"""Turns a failed write to standard output into one error, wherever a command prints."""

import contextlib
import errno
import io
import os
import sys
from collections.abc import Iterator
from typing import Any, TextIO


class OutputError(Exception):
    """Standard output cannot be written.

    It is neither an OSError nor a TunerError, so that no other exception handler catches it.
    """

    def __init__(self, cause: OSError) -> None:
        super().__init__(f"cannot write to standard output: {cause.strerror or cause}")
        # This happens under `| head`. Windows reports such a pipe as an invalid argument.
        is_closed_on_windows = sys.platform == "win32" and cause.errno == errno.EINVAL
        self.reader_has_left = isinstance(cause, BrokenPipeError) or is_closed_on_windows


class _CheckedOutput:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._checked():
            return self._stream.write(text)

    def flush(self) -> None:
        with self._checked():
            self._stream.flush()

    @contextlib.contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # Python flushes the stream again when it exits, and would report the failure twice.
            with contextlib.suppress(OSError), open(os.devnull, "wb") as sink:
                os.dup2(sink.fileno(), self._stream.fileno())
            raise OutputError(error) from None


@contextlib.contextmanager
def checked_output() -> Iterator[None]:
    """Raise OutputError if anything that is printed inside the block cannot be written."""
    # Python gives None for a stream that was closed when it started.
    if sys.stdout is None:
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")  # every write to it fails
    if sys.stderr is None:
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may not encode a device's name
        sys.stdout.reconfigure(errors="backslashreplace")
    with contextlib.redirect_stdout(_CheckedOutput(sys.stdout)) as output:
        try:
            yield
        except SystemExit:  # after --help
            output.flush()
            raise
        except BaseException:
            with contextlib.suppress(OutputError):  # the first error is the one to report
                output.flush()
            raise
        output.flush()
