"""Parses the command line, and turns errors into one line and an exit status."""

import io
import os
import sys
import time
import warnings
from collections.abc import Sequence

from clgemm_tuner.model.errors import DatabaseError, TunerError, UsageError
from clgemm_tuner.model.printable import printable

FAILED, WRONG_CALL, INTERRUPTED = 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if arguments is None else list(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a device's name may be beyond the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return _run(words, began=time.monotonic())
    except TunerError as error:
        print(f"error: {printable(' '.join(str(error).splitlines()))}", file=sys.stderr)
        if error.log:
            print(error.log.rstrip(), file=sys.stderr)
        return WRONG_CALL if isinstance(error, UsageError | DatabaseError) else FAILED
    except KeyboardInterrupt:
        resumes = words[:1] not in (["bench"], ["check"], ["report"])
        advice = " Run the same command again to resume." * resumes
        print(f"Interrupted.{advice}", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED


def bench() -> int:
    """`clgemm-bench`, under whatever name it is linked."""
    return main(["bench", *sys.argv[1:]])


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"warning: {message}", file=sys.stderr)


def _run(words: list[str], began: float) -> int:
    # Imported here, so that a budget counts their time and Ctrl-C is met without a traceback.
    from clgemm_tuner.cli import bench, commands

    if words[:1] == ["bench"]:
        bench.run(words[1:])
        sys.stdout.flush()
        return 0
    parser = commands.parser()
    parser.set_defaults(began=began)
    parsed = parser.parse_args(words)
    finished = parsed.run(parsed)
    sys.stdout.flush()
    return INTERRUPTED if finished is False else 0
