"""The entry points. They run a command, and turn an error into one line and an exit status."""

import sys
import time
import warnings
from collections.abc import Sequence

from clgemm_tuner.cli.standard_streams import OutputError, checked_output
from clgemm_tuner.model.errors import DatabaseError, TunerError, UsageError
from clgemm_tuner.model.printable import printable

FAILED, BAD_USAGE, INTERRUPTED = 1, 2, 130
_NOT_RESUMABLE = ("bench", "check", "db", "devices", "profile", "query", "replay", "report")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run `clgemm-tuner` with these arguments, and return its exit status."""
    words = sys.argv[1:] if arguments is None else list(arguments)
    try:
        with checked_output(), warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return _run(words, began=time.monotonic())
    except TunerError as error:
        print(f"error: {printable(' '.join(str(error).splitlines()))}", file=sys.stderr)
        if error.log:
            print(error.log.rstrip(), file=sys.stderr)
        return BAD_USAGE if isinstance(error, UsageError | DatabaseError) else FAILED
    except KeyboardInterrupt:
        resumes = bool(words) and words[0] not in _NOT_RESUMABLE
        advice = " Run the same command again to resume." * resumes
        print(f"Interrupted.{advice}", file=sys.stderr)
        return INTERRUPTED
    except OutputError as error:
        if not error.reader_has_left:
            print(f"error: {error}", file=sys.stderr)
        return FAILED


def bench() -> int:
    """Run `clgemm-bench`, whatever name it was started under."""
    return main(["bench", *sys.argv[1:]])


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"warning: {message}", file=sys.stderr)


def _run(words: list[str], began: float) -> int:
    # These are imported here so that --budget counts the time, and Ctrl-C prints no traceback.
    from clgemm_tuner.cli import bench, commands

    if words[:1] == ["bench"]:
        bench.run(words[1:])
        return 0
    parsed = commands.parse(words)
    parsed.began = began
    finished = parsed.run(parsed)
    return INTERRUPTED if finished is False else 0
