"""The list of commands, and the top-level `--help`, which shows them in groups."""

import argparse
import textwrap
from collections.abc import Sequence
from typing import Any

from clgemm_tuner import __version__, catalog
from clgemm_tuner.cli import (
    bench,
    bringup,
    check,
    db,
    devices,
    kernel,
    profile,
    query,
    replay,
    report,
    tune,
    workload,
)
from clgemm_tuner.cli.parsing import Parser

_MODULES = (
    tune,
    kernel,
    workload,
    bench,
    profile,
    devices,
    query,
    db,
    replay,
    bringup,
    check,
    report,
)
_INTRODUCTION = """\
Find the fastest OpenCL kernels for your device, and store them in a database
that your programs then use. For example, to tune a matrix multiplication:

  clgemm-tuner xgemm -m 1024 -n 1024 -k 1024 --device gpu --budget 5m"""
_OTHER_ROUTINES = "tune another routine"
# A command that is not named here is listed among the other routines.
_GROUPS = {
    "start here": ("xgemm", "devices"),
    _OTHER_ROUTINES: (),
    "tune a kernel of your own": ("kernel",),
    "tune many problems": ("workload", "bringup"),
    "use the results": ("query", "db", "report"),
    "measure and test": ("bench", "profile", "check", "replay"),
}
_EPILOG = """\
A routine's leading x is optional: `gemm` means `xgemm`.
Run `clgemm-tuner COMMAND --help` to see a command's options."""
_WIDTH = 79


class _Commands:
    """Wraps argparse's subparsers to collect the summaries, since it cannot show them in groups."""

    def __init__(self, top: Parser) -> None:
        self._parsers = top.add_subparsers(
            prog=top.prog, metavar="COMMAND", required=True, help=argparse.SUPPRESS
        )
        self._summaries: dict[str, str] = {}

    def add_parser(self, name: str, help: str, **settings: Any) -> Any:
        self._summaries[name] = help
        return self._parsers.add_parser(name, **settings)

    def listing(self) -> str:
        grouped = {name for names in _GROUPS.values() for name in names}
        others = [name for name in self._summaries if name not in grouped]
        others.sort(key=lambda name: (not name.startswith("x"), name))  # the BLAS routines first
        indent, lines = max(map(len, self._summaries)) + 4, []
        for title, names in (_GROUPS | {_OTHER_ROUTINES: others}).items():
            lines += ["", f"{title}:"]
            for name in names:
                line = f"  {name}".ljust(indent) + self._summaries[name]
                lines += textwrap.wrap(line, _WIDTH, subsequent_indent=" " * indent)
        return "\n".join(lines)


def parser() -> Parser:
    top = Parser(
        prog="clgemm-tuner",
        usage="%(prog)s [-h] [--version] COMMAND ...",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=__version__)
    commands = _Commands(top)
    for module in _MODULES:
        module.register(commands)
    top.description = f"{_INTRODUCTION}\n{commands.listing()}"
    return top


def parse(words: Sequence[str]) -> argparse.Namespace:
    """Parse a command line, whose first word may be any spelling of a routine's name."""
    if words[:1] == ["query"] and query.is_for_an_own_kernel(words[1:]):
        return query.parse_for_an_own_kernel(*words[1:])
    command = [catalog.spellings().get(word, word) for word in words[:1]]
    return parser().parse_args([*command, *words[1:]])
