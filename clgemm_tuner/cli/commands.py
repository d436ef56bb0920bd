"""The list of commands, and the top-level `--help`, which shows them in groups."""

import argparse
import difflib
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
from clgemm_tuner.model.errors import UsageError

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
_OTHER_ROUTINES = "tune another routine (those in brackets share its entries)"
_FAMILIES = {"xy": "vectors", "axy": "level 2", "abc": "level 3", "ab": "matrices"}
_GROUPS = {
    "start here": ("xgemm", "devices"),
    _OTHER_ROUTINES: (),
    "tune a kernel of your own": ("kernel",),
    "tune many problems": ("workload", "bringup"),
    "use the results": ("query", "db", "report"),
    "measure and test": ("bench", "profile", "check", "replay"),
}
_EPILOG = """\
A routine's leading x is optional: `gemm` means `xgemm`. But `copy` copies a
matrix, and `xcopy` a vector.
An entry is the stored winner for one problem on one device. The journal
records every trial, so that a run can resume. docs/glossary.md has the other
terms.
Run `clgemm-tuner COMMAND --help` to see a command's options."""
_WIDTH = 79


class _Commands:
    """Wraps argparse's subparsers to collect the summaries, since it cannot show them in groups."""

    def __init__(self, top: Parser, words: Sequence[str] | None) -> None:
        self._parsers = top.add_subparsers(
            prog=top.prog, metavar="COMMAND", required=True, help=argparse.SUPPRESS
        )
        self._summaries: dict[str, str] = {}
        self._words = words

    def is_wanted(self, *path: str) -> bool:
        """Return whether a command needs its flags. Adding those of every routine is slow."""
        return self._words is None or tuple(self._words[: len(path)]) == path

    def add_parser(self, name: str, help: str, **settings: Any) -> Any:
        self._summaries[name] = help
        return self._parsers.add_parser(name, **settings)

    def listing(self) -> str:
        indent, lines = max(len(name) for names in _GROUPS.values() for name in names) + 4, []
        for title, names in _GROUPS.items():
            lines += ["", f"{title}:"]
            rows = {name: self._summaries[name] for name in names} or _other_routines()
            for name, text in rows.items():
                line = f"  {name}".ljust(indent) + text
                lines += textwrap.wrap(line, _WIDTH, subsequent_indent=" " * indent)
        return "\n".join(lines)


def _other_routines() -> dict[str, str]:
    """Return the routines that no group names, as a line for each family."""
    grouped = {name for names in _GROUPS.values() for name in names}
    families: dict[str, list[str]] = {title: [] for title in _FAMILIES.values()}
    for name in sorted(catalog.routines().keys() - grouped, key=lambda x: (x[0] != "x", x)):
        relatives = " ".join(catalog.relatives(name))
        title = _FAMILIES.get(catalog.family(name), "others")
        families.setdefault(title, []).append(f"{name} ({relatives})" if relatives else name)
    return {title: ", ".join(names) for title, names in families.items() if names}


def parser(words: Sequence[str] | None = None) -> Parser:
    """Return the parser of all command lines, or a quicker one that is only for `words`."""
    top = Parser(
        prog="clgemm-tuner",
        usage="%(prog)s [-h] [--version] COMMAND ...",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=__version__)
    commands = _Commands(top, words)
    for module in _MODULES:
        module.register(commands)
    top.description = f"{_INTRODUCTION}\n{commands.listing()}"
    return top


def parse(words: Sequence[str]) -> argparse.Namespace:
    """Parse a command line, in which a routine may have the name of any of its operations."""
    words = list(words)
    if words[:1] == ["query"] and query.is_for_an_own_kernel(words[1:]):
        return query.parse_for_an_own_kernel(*words[1:])
    at, named = int(words[:1] == ["query"]), argparse.Namespace()
    if words[at:] and catalog.has_routine(words[at]):
        named.given_name, words[at] = words[at], catalog.routine(words[at]).name
    elif words and not words[0].startswith("-"):
        _require_command(words[0])
    return parser(words).parse_args(words, named)


def _require_command(word: str) -> None:
    """Refuse an unknown command, and suggest the nearest instead of listing them all."""
    commands = [name for names in _GROUPS.values() for name in names]
    if word not in commands:
        near = difflib.get_close_matches(word, [*commands, *catalog.spellings()], n=1)
        advice = f"did you mean {near[0]}?" if near else "see `clgemm-tuner --help`"
        raise UsageError(f"there is no command {word!r}; {advice}")
