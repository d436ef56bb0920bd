"""Reads a file with a call on each line, among any other text.

A call is a command of hipblaslt-bench or rocblas-bench, an entry of either library's profile log,
or a row of a TunableOp file. One file may mix them.
"""

import dataclasses
import itertools
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from clgemm_tuner.interop.files import warn
from clgemm_tuner.interop.hipblaslt import profile_log, rocblas_command
from clgemm_tuner.interop.hipblaslt.bench_command import logged_shape
from clgemm_tuner.interop.hipblaslt.bench_flags import split_flags
from clgemm_tuner.interop.shapes import MAX_SHAPES, Note, ShapeCollector, Unsupported
from clgemm_tuner.interop.workloads import tunable_op
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.workload import Shape, Workload

MAX_COMMANDS = 50_000  # distinct texts, even if only alpha differs; each is slow to parse
HIPBLASLT_PROGRAMS = ("hipblaslt", "clgemm", "clgemm-tuner", "clgemm_tuner")
_MAX_CALL_LENGTH = 16_384
PROFILE, _TUNABLE_OP = "profile entry", "TunableOp row"
_BENCH = re.compile(r"""bench(?:\.exe)?["']?[^\S\n]+(?=--?[a-zA-Z]|\\$)""", re.MULTILINE)
_NAME_BEFORE_BENCH = re.compile(r"((?:hip|roc)[a-z]{1,12}(?=-)|clgemm(?:[-_]tuner(?= )|(?=-))).$")
_MAX_NAME_LENGTH = 16
# Each pattern starts with literal text, so a chunk without a call is skipped quickly.
_HINTS = (_BENCH, re.compile("TunableOp_"), profile_log.FUNCTION_KEY)
_COMMENT = re.compile(r"^\s*#|\s#\s")
_REPEATS = re.compile(r"(?=[ \d]{7} \S*$) *([1-9]\d*) ")  # the count that `uniq -c` prepends
_REST_OF_A_SHELL_LINE = re.compile(r"\s#|\s\d?>|[|;&\x1b]")


class LoggedCall(NamedTuple):
    """A call as it was found in a log, not yet parsed."""

    line: int
    kind: str  # the name of a bench program without "-bench", `PROFILE` or `_TUNABLE_OP`
    text: str
    repeats: int = 1


def first_call(text: str) -> LoggedCall | None:
    return next(_Scanner([text]).calls(), None)


def read(chunks: Iterable[str], path: Path, first_line: int = 1) -> Workload:
    """Return the workload of a log. The chunks hold whole lines, starting at `first_line`."""
    counts: Counter[tuple[str, str]] = Counter()
    first_lines: dict[tuple[str, str], int] = {}
    scanner = _Scanner(chunks, first_line)
    for number, kind, text, repeats in scanner.calls():
        if len(text) > _MAX_CALL_LENGTH:
            raise UsageError(
                f"{path}, line {number}: the call is over {_MAX_CALL_LENGTH:,} characters long; "
                "put each on its own line"
            )
        counts[kind, text] += repeats
        if first_lines.setdefault((kind, text), number) == number and len(counts) > MAX_COMMANDS:
            raise UsageError(
                f"{path}, line {number}: this is over the limit of {MAX_COMMANDS:,} different "
                f"commands, for at most {MAX_SHAPES:,} distinct shapes; give a part of the log"
            )
    collector = ShapeCollector(path)
    for key, number in first_lines.items():
        with collector.line(number):
            if shape := _shape(*key, collector.note):
                collector.add(
                    dataclasses.replace(shape, count=shape.count * counts[key], line=number)
                )
    if scanner.other_lines:
        warn(
            path,
            f"lines without a call were skipped: {scanner.other_lines:,}, "
            f"starting at line {scanner.first_other_line}",
        )
    return collector.workload()


def _shape(kind: str, text: str, note: Note) -> Shape | None:
    if kind == PROFILE:
        return profile_log.line_shape(text, note)
    if kind == _TUNABLE_OP:
        return tunable_op.row_shape(text, note)
    if kind == "rocblas":
        return rocblas_command.command_shape(_words(text), note)
    if kind in HIPBLASLT_PROGRAMS:
        return logged_shape(split_flags(_words(text)), note)
    description = " ".join([f"{kind}-bench", *text.split()[:2]])
    raise Unsupported("only commands of hipblaslt-bench and rocblas-bench are read", description)


class _Scanner:
    """Finds the calls in a text, and counts the other lines."""

    def __init__(self, chunks: Iterable[str], first_line: int = 1) -> None:
        self.other_lines, self.first_other_line = first_line - 1, int(first_line > 1)
        self._lines = self._numbered_lines(chunks, first_line)

    def calls(self) -> Iterator[LoggedCall]:
        for number, line, times in self._lines:
            if line.lstrip()[:1] in ("", "#"):
                continue
            if "bench" in line and (commands := self._commands(number, line, times)):
                yield from commands
            elif "TunableOp_" in line and tunable_op.ROW_START.match(line):
                yield LoggedCall(number, _TUNABLE_OP, line, times)
            elif "function" in line and profile_log.FUNCTION_KEY.search(line):
                yield LoggedCall(number, PROFILE, line[max(line.find("{"), 0) :], times)
            elif not (tunable_op.VALIDATOR.match(line) or line.strip() in ("---", "...")):
                self._skip(number, times)

    def _numbered_lines(self, chunks: Iterable[str], number: int) -> Iterator[tuple[int, str, int]]:
        """Yield each line's number, its text, and how often it occurs within its chunk."""
        is_continued = False
        for chunk in chunks:
            count = chunk.count("\n")
            if is_continued or any(hint.search(chunk) for hint in _HINTS):
                lines = chunk.removesuffix("\n").split("\n")
                numbers = range(number, number + len(lines))
                if is_continued or "\\\n" in chunk:
                    yield from zip(numbers, lines, itertools.repeat(1))
                else:
                    firsts = dict(zip(reversed(lines), reversed(numbers), strict=True))
                    yield from ((firsts[x], x, times) for x, times in Counter(lines).items())
            else:
                self._skip(number, count)
            number += count
            is_continued = chunk.endswith("\\\n")

    def _skip(self, number: int, count: int) -> None:
        self.first_other_line = self.first_other_line or number
        self.other_lines += count

    def _commands(self, number: int, line: str, times: int) -> list[LoggedCall]:
        """Return the bench commands in a line, which may hold several, as in `first && second`."""
        while line.endswith("\\") and len(line) <= _MAX_CALL_LENGTH and _programs(line):
            line = f"{line[:-1]} {next(self._lines, (0, ''))[1].rstrip()}"
        programs = _programs(line)
        if programs and (repeats := _REPEATS.match(line, 0, programs[0][1])):
            times *= int(repeats[1])
        calls = []
        ends = [start for _, start, _ in programs[1:]] + [len(line)]
        for (name, start, flags_start), end in zip(programs, ends, strict=False):
            if "#" in line and _COMMENT.search(line, 0, start):
                break
            calls.append(LoggedCall(number, name, line[flags_start:end].removesuffix("./"), times))
        return calls


def _programs(line: str) -> list[tuple[str, int, int]]:
    """Return each bench program in a line: its name, its start, and the start of its flags."""
    return [
        (name[1], name.start(), bench.end())
        for bench in _BENCH.finditer(line)
        if (
            name := _NAME_BEFORE_BENCH.search(line, bench.start() - _MAX_NAME_LENGTH, bench.start())
        )
    ]


def _words(command: str) -> list[str]:
    """Split a command into words, without any comment, pipe or redirection that follows it."""
    command = _REST_OF_A_SHELL_LINE.split(command, maxsplit=1)[0]
    try:  # shlex is slow, and a library's log has no quotes
        return shlex.split(command) if "'" in command or '"' in command else command.split()
    except ValueError:
        raise UsageError("a quotation mark is not closed; add the closing one") from None
