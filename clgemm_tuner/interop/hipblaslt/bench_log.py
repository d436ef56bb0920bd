"""Writes output in hipblaslt-bench's format, and reads the winner back from it.

Scripts split every line at its commas, and keep those with as many cells as the header. So no line
other than a header or a row may contain a comma.
"""

import math
import re
import string
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

from clgemm_tuner.interop.hipblaslt.bench_command import (
    BenchCommand,
    parse_bench_command,
    spacings_of,
)
from clgemm_tuner.interop.shapes import TYPES
from clgemm_tuner.interop.values import BENCH_NAMES, PART_TYPES
from clgemm_tuner.model.element import SCALES, element_from
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate, Value
from clgemm_tuner.model.workload import Shape

_UNQUOTED = " " + string.punctuation.replace(",", "").replace("%", "")
_BLOCK = re.compile(
    r"^(?P<won>Winner:\n)?\[\d+\]:(?P<header>.*)\n +(?P<row>.*)\n"
    r" +--Solution index: .*\n +--Solution name: +(?P<name>\S.*)\n +--kernel name: ",
    re.MULTILINE,
)
_PROBLEM_COLUMNS = (
    *("transA", "transB", "m", "n", "k", "batch_count", *TYPES),
    *("activation_type", "bias_vector", "bias_type", "scaleA", "scaleB"),
)


@dataclass(frozen=True)
class Check:
    """The result of `--verify` for one solution."""

    cpu_us: float  # the time of the reference on the host
    norm_error: float  # relative, in the Frobenius norm
    atol: float
    rtol: float


@dataclass(frozen=True)
class Solution:
    """A timed kernel, which hipBLASLt calls a solution."""

    index: int  # in the candidate list
    candidate: Candidate
    us: float  # the mean time of a call
    passed: bool = True
    check: Check | None = None


def render(
    subject: BenchCommand | Shape,
    solutions: Sequence[Solution],
    device_name: str = "",
    winner: Solution | None = None,
) -> str:
    """Return the bench's output for the solutions.

    Unless `winner` is given, the winner is the fastest solution that passed. Given a shape instead
    of a command, it prints as if with `--print_kernel_info`.
    """
    if isinstance(subject, Shape):
        checked = any(one.check for one in solutions)
        subject = BenchCommand(subject, verify=checked, print_kernel_info=True)
    lines = [f"Device: {quote(device_name, _UNQUOTED)}"] if device_name else []
    lines.append(f"Is supported {len(solutions)} / Total solutions: {len(solutions)}")
    for position, solution in enumerate(solutions):
        lines += _block(subject, position, solution)
    passed = [one for one in solutions if one.passed]
    winner = winner or min(passed, key=lambda one: one.us, default=None)
    if winner and list(solutions) != [winner]:
        candidates = [one.candidate for one in (*solutions, winner)]
        lines += ["Winner: ", *_block(subject, candidates.index(winner.candidate), winner)]
    return "".join(f"{line}\n" for line in lines)


def row(command: BenchCommand, solution: Solution) -> dict[str, str]:
    """Return the cells of a solution's row, keyed by their headings."""
    shape, us = command.shape, solution.us if solution.passed else math.inf
    cells = _arguments(command) | {
        "hipblaslt-Gflops": gflops(shape, us),
        "hipblaslt-GB/s": _per_second(_bytes_moved(shape) / 2**30, us),
        "us": solution.us if math.isfinite(solution.us) else 0,
    }
    if command.verify:  # a solution that never ran has no check, but its row needs every column
        check = solution.check or Check(0, math.nan, math.nan, math.nan)
        cells |= {"CPU-Gflops": gflops(shape, check.cpu_us), "CPU-us": check.cpu_us}
        cells |= {"norm_error": check.norm_error, "atol": check.atol, "rtol": check.rtol}
    return {name: str(x) if isinstance(x, int | str) else f"{x:g}" for name, x in cells.items()}


def gflops(shape: Shape, us: float) -> float:
    parts = element_from(shape.problem.options).parts
    return _per_second(2 * parts**2 * math.prod(shape.problem.sizes.values()) / 1e9, us)


def _per_second(amount: float, us: float) -> float:
    return amount / us * 1e6 if us > 0 else 0.0


def _bytes_moved(shape: Shape) -> int:
    element = element_from(shape.problem.options)
    m, n, k, batch = (shape.problem.sizes[size] for size in ("m", "n", "k", "batch"))
    passes_over_c = 2 if shape.beta else 1
    return batch * ((m + n) * k * element.size + passes_over_c * m * n * element.output.itemsize)


def _block(command: BenchCommand, position: int, solution: Solution) -> list[str]:
    cells = row(command, solution)
    lines = [f"[{position}]:{','.join(cells)}", f"    {','.join(cells.values())}"]
    if command.print_kernel_info:
        lines.append(f"    --Solution index: {solution.index}")
        lines.append(f"    --Solution name:  {solution.candidate}")
        lines.append(f"    --kernel name:    {solution.candidate.variant}")
    return lines


def _arguments(command: BenchCommand) -> dict[str, Any]:
    """Return the cells that describe the call, in hipblaslt-bench's order."""
    shape = command.shape
    sizes, options = shape.problem.sizes, shape.problem.options
    element = element_from(options)
    letters = command.transposes or f"{options['trans_a']}{options['trans_b']}"
    a, b, c, d = (
        {f"ld{x}": ld, f"stride_{x}": stride}
        for x, (ld, stride) in zip("abcd", command.spacings or spacings_of(shape), strict=True)
    )
    alpha, beta = (x if x.imag else x.real for x in (shape.alpha, shape.beta))
    return {
        **({"function": "matmul"} if command.log_function_name else {}),
        **{"transA": letters[0], "transB": letters[1], "grouped_gemm": 0},
        **{"batch_count": sizes["batch"], "m": sizes["m"], "n": sizes["n"], "k": sizes["k"]},
        **{"alpha": alpha, **a, "beta": beta, **b, **c, **d},
        **{f"{x}_type": BENCH_NAMES[name] for x, name in zip("ab", element.inputs, strict=True)},
        **dict.fromkeys(("c_type", "d_type"), BENCH_NAMES[element.c_type]),
        "compute_type": BENCH_NAMES[PART_TYPES.get(element.compute_type, element.compute_type)],
        **{f"scale{x}": SCALES.index(options.get(f"scale_{x.lower()}", "none")) for x in "AB"},
        **dict.fromkeys(("scaleC", "scaleD", "amaxD"), 0),
        **dict.fromkeys(("swizzle_a", "swizzle_b"), 0),
        "activation_type": str(options.get("activation", "none")).replace("silu", "swish"),
        "bias_vector": int("bias" in options),
        "bias_type": BENCH_NAMES[str(options.get("bias", element.c_type))],
        "aux_type": BENCH_NAMES[element.c_type],
        "rotating_buffer": shape.timing.rotating_mib,
        "flush": int(command.flush),
        "use_gpu_timer": int(command.use_gpu_timer),
    }


@dataclass(frozen=True)
class Winner:
    """The winning solution, as read from the bench's output."""

    device_name: str
    problem: Problem
    candidate: Candidate
    us: float
    gflops: float


def read_winner(text: str) -> Winner | None:
    """Return the winner, or None if no solution passed. Raise ValueError if the text is damaged."""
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
