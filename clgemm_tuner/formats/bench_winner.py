"""Reads the winner back from the text that `bench_log` writes with kernel info."""

import math
import re
from dataclasses import dataclass
from urllib.parse import unquote

from clgemm_tuner.formats.bench_command import parse_bench_command
from clgemm_tuner.formats.shapes import TYPES
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate, Value

_BLOCK = re.compile(
    r"^(?P<won>Winner:\n)?\[\d+\]:(?P<header>.*)\n +(?P<row>.*)\n"
    r" +--Solution index: .*\n +--Solution name: +(?P<name>\S.*)\n +--kernel name: ",
    re.MULTILINE,
)
_PROBLEM_COLUMNS = (
    *("transA", "transB", "m", "n", "k", "batch_count", *TYPES),
    *("activation_type", "bias_vector", "bias_type"),
)


@dataclass(frozen=True)
class Winner:
    device_name: str
    problem: Problem
    candidate: Candidate
    us: float
    gflops: float


def read_winner(text: str) -> Winner | None:
    """None if no solution passed. A ValueError says what is wrong with the text."""
    text = "\n".join(map(str.rstrip, text.splitlines()))
    device = re.search(r"^Device: (.*)", text, re.MULTILINE)
    stated = re.search(r"^Is supported (\d+) ", text, re.MULTILINE)
    blocks = list(_BLOCK.finditer(text))
    won = [block for block in blocks if block["won"]]
    if not stated or len(blocks) - len(won) != int(stated[1]):
        raise ValueError("it is cut short, or lacks its solutions' names")
    rows = [(block, _cells(block)) for block in won[-1:] or blocks]
    passed = [(block, cells) for block, cells in rows if float(cells["hipblaslt-Gflops"]) > 0]
    if not passed:
        return None
    if len(rows) > 1:
        raise ValueError("it names no winner")
    ((block, cells),) = passed
    problem = parse_bench_command([_flag(x, cells[x]) for x in _PROBLEM_COLUMNS]).shape.problem
    us, gflops = float(cells["us"]), float(cells["hipblaslt-Gflops"])
    if not 0 < us < math.inf:
        raise ValueError(f"its winner has the time {us}")
    device_name = unquote(device[1]) if device else ""
    return Winner(device_name, problem, _candidate(block["name"]), us, gflops)


def _flag(column: str, cell: str) -> str:
    return f"{'-' * min(len(column), 2)}{column}={cell}"


def _cells(block: re.Match[str]) -> dict[str, str]:
    headings, cells = block["header"].split(","), block["row"].split(",")
    if len(headings) != len(cells) or {*_PROBLEM_COLUMNS, "hipblaslt-Gflops", "us"} - {*headings}:
        raise ValueError("a row or its header lacks a column")
    return dict(zip(headings, cells, strict=True))


def _candidate(name: str) -> Candidate:
    variant, *settings = name.split()
    if not all("=" in setting for setting in settings):
        raise ValueError(f"{name!r} names no kernel")
    pairs = (setting.partition("=") for setting in settings)
    return Candidate.of(variant, {parameter: _value(text) for parameter, _, text in pairs})


def _value(text: str) -> Value:
    if re.fullmatch(r"-?\d+", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?\d+(\.\d+)?(e[+-]\d+)?", text) else text
