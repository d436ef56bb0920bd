"""Reads a log, or a script, of hipblaslt-bench commands."""

import dataclasses
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from clgemm_tuner.formats.bench_command import parse_bench_command
from clgemm_tuner.formats.shapes import Tally
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.workload import PoolChoice, Workload

MOST_COMMANDS = 50_000  # that differ, if only in a factor: each takes a while to parse
_MOST_COMMAND_LENGTH = 4096
_PROGRAM = re.compile(
    r"""bench(?:(?<=hipblaslt-bench)|(?<=clgemm-bench)|(?<=clgemm[-_]tuner bench))"""
    r"""(?:\.exe)?["']?[^\S\n]+(?=--?[a-zA-Z]|\\$)""",
    re.MULTILINE,
)
_COMMENT = re.compile(r"^\s*#|\s#\s")
_REPEATS = re.compile(r"(?=[ \d]{7} \S+$) *([1-9]\d*) ")  # as `uniq -c` puts before a line
_REST_OF_A_SHELL_LINE = re.compile(r"\s#|\s\d?>|[|;&\x1b]")


def has_commands(text: str) -> bool:
    return bool(_PROGRAM.search(text)) and any(_commands([text]))


def read(pieces: Iterable[str], path: Path) -> Workload:
    """Each piece of the text ends with a line."""
    counts: Counter[str] = Counter()
    first_lines: dict[str, int] = {}
    for number, command, repeats in _commands(pieces):
        counts[command] += repeats
        if first_lines.setdefault(command, number) == number and len(counts) > MOST_COMMANDS:
            raise UsageError(
                f"{path}, line {number}: this is over the limit of {MOST_COMMANDS:,} different "
                "commands; give a part of the log"
            )
    tally = Tally(path)
    for text, number in first_lines.items():
        with tally.line(number):
            asked = parse_bench_command(_words(text))
            if not (asked.help or asked.version or asked.file):
                # Another library's choice of a solution says nothing of ours.
                selection = PoolChoice(splits=asked.shape.selection.splits)
                shape = dataclasses.replace(asked.shape, count=counts[text], line=number)
                tally.add(dataclasses.replace(shape, selection=selection))
    return tally.workload()


def _commands(pieces: Iterable[str]) -> Iterator[tuple[int, str, int]]:
    """The line, what follows the program's name, and the number of calls."""
    lines = enumerate((x for piece in pieces for x in piece.removesuffix("\n").split("\n")), 1)
    for number, line in lines:
        if not (program := _PROGRAM.search(line)):
            continue
        before, command = line[: program.start()], line[program.end() :]
        if "#" in before and _COMMENT.search(before):
            continue
        while command.endswith("\\") and len(command) <= _MOST_COMMAND_LENGTH:
            command = f"{command[:-1]} {next(lines, (0, ''))[1].rstrip()}"
        repeats = _REPEATS.match(before)
        yield number, command, int(repeats[1]) if repeats else 1


def _words(command: str) -> list[str]:
    if len(command) > _MOST_COMMAND_LENGTH:
        raise UsageError(
            f"the command is over {_MOST_COMMAND_LENGTH} characters long; put each on its own line"
        )
    command = _REST_OF_A_SHELL_LINE.split(command, maxsplit=1)[0]
    try:  # shlex is slow, and a library's log has no quotes
        return shlex.split(command) if "'" in command or '"' in command else command.split()
    except ValueError:
        raise UsageError("a quote is not closed; close it") from None
