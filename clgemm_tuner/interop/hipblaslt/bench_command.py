"""Parses a command line of hipblaslt-bench into a shape and its options."""

import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from clgemm_tuner.interop.hipblaslt.bench_flags import (
    CONDITIONAL,
    FLAGS,
    NOT_FOLLOWED,
    REFUSED,
    split_flags,
    unknown_flag_objections,
)
from clgemm_tuner.interop.shapes import GEMM, Note, Unsupported, problem_of
from clgemm_tuner.interop.values import BENCH_NAMES, is_unsupported_type, parse_type
from clgemm_tuner.model.device_index import DeviceChoice
from clgemm_tuner.model.element import SCALES
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag, read_flags, truth_of
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.workload import Shape, SolutionChoice, Timing

_Values = Mapping[str, Any]
# These compute types convert the inputs to the given type, and accumulate in float.
_CONVERTING = {"f32_f16_r": "half", "f32_bf16_r": "bfloat16"}
_CONVERTING |= {name.replace("f32_", "f32_fast_"): stored for name, stored in _CONVERTING.items()}
_ALL_FLAGS = (*FLAGS, *CONDITIONAL)
Spacing = tuple[int, int]  # a leading dimension and a stride
_UNSET = ((None, None),) * 4


@dataclass(frozen=True)
class BenchCommand:
    """A parsed command line. Most fields are the values of the flags with the same names."""

    shape: Shape
    verify: bool = False
    print_kernel_info: bool = False
    use_gpu_timer: bool = False
    log_function_name: bool = False
    device: DeviceChoice | None = None
    platform: int | None = None
    database: Path | None = None
    file: Path | None = None
    json: bool = False
    version: bool = False
    help: bool = False
    given: frozenset[str] = frozenset()  # the flags that were passed, by their main names
    warnings: tuple[str, ...] = ()  # about flags that are ignored
    # The output shows these as they were given, although the shape may have normalised them.
    flush: bool = False
    transposes: str = ""
    spacings: tuple[Spacing, ...] = ()  # of A, B, C and D

    def for_shape(self, shape: Shape) -> Self:
        """Return the same options for one of the shapes in `file`."""
        return dataclasses.replace(self, shape=shape, transposes="", spacings=())


_COPIED = {field.name for field in dataclasses.fields(BenchCommand)} & {x.name for x in FLAGS}


def parse_bench_command(words: Sequence[str]) -> BenchCommand:
    """Parse the words after the program's name.

    Raise `Unsupported` for a valid call that cannot be run, and `UsageError` for a mistake.
    """
    given = split_flags(words)
    if unknown := [name for name in given if name.startswith("-")]:
        raise UsageError(f"there is no flag {unknown[0]}; see `clgemm-bench --help`")
    values = _values(given)
    shape, spacings = _shape(values, given)
    selection, warnings = _selection(values), [*_ignored_flag_warnings(given)]
    if selection.method == "index" and values["iters"] == 0:  # only hipBLASLt's log gives 0
        warnings.append(foreign_index_warning(selection.index))
        selection = SolutionChoice("heuristic", splits=selection.splits)
    values["verify"] |= bool(truth_of(given.get("ulp", "0")))
    return BenchCommand(
        dataclasses.replace(shape, selection=selection),
        given=frozenset(given),
        warnings=tuple(warnings),
        flush=bool(truth_of(given.get("flush"))),
        transposes=values["transA"] + values["transB"],
        spacings=spacings,
        **{name: values[name] for name in _COPIED},
    )


def logged_shape(given: Mapping[str, str], note: Note) -> Shape | None:
    """Return the call that a log's flags describe, or None if they ask for help or the version.

    The solution that the log names belongs to another library, so it is ignored.
    """
    values = _values(given)
    if values["help"] or values["version"]:
        return None
    if other_file := values["file"] or values["yaml"]:
        raise Unsupported("give that file as the workload", f"the shapes in {other_file}")
    for warning in _ignored_flag_warnings(given):
        note(warning)
    return _shape(values, given, [*unknown_flag_objections(given, note)])[0]


def foreign_index_warning(index: int) -> str:
    """Return the warning for a solution index that was copied from hipBLASLt's own log."""
    return (
        f"solution {index} is taken to be one of hipBLASLt's, so the default kernel runs instead; "
        "--algo_method all --print_kernel_info lists the solutions of clgemm-bench"
    )


def _ignored_flag_warnings(given: Mapping[str, str]) -> Iterator[str]:
    for name in NOT_FOLLOWED:
        if name in given and truth_of(given[name]) is not False:
            yield f"--{name} does not change the result, and was ignored"


def _values(given: Mapping[str, str]) -> dict[str, Any]:
    if truth_of(given.get("grouped_gemm", "0")) is not False:
        # Each size is then a list. The call will be refused, and is described by its first product.
        given = {x: re.split(r"[\s,]", y.strip("[ ]"))[0] for x, y in given.items()}
    return read_flags(_ALL_FLAGS, given)


def _shape(
    values: _Values, given: _Values, objections: Sequence[str] = ()
) -> tuple[Shape, tuple[Spacing, ...]]:
    problem = _problem(values, given, objections)
    spacings = valid_spacings(
        problem,
        [(values[f"ld{x}"], values[f"stride_{x}"]) for x in "abcd"],
        values["any_stride"],
    )
    alpha, beta = (
        complex(values[x], values[f"{x}i"]) if values[f"{x}i"] else values[x]
        for x in ("alpha", "beta")
    )
    # The library logs 0 iterations, unless it is told otherwise.
    timing = Timing(values["cold_iters"], values["iters"] or Timing.timed, values["rotating"])
    places = operand_layouts(problem, spacings)
    selection = SolutionChoice(splits=values["splitk"])
    return Shape(problem, alpha, beta, places, timing=timing, selection=selection), spacings


def _selection(values: _Values) -> SolutionChoice:
    method, splits = values["algo_method"], values["splitk"]
    if method == "heuristic" and values["requested_solution"] >= 0:
        return SolutionChoice(method, count=values["requested_solution"] or 1, splits=splits)
    if method == "index" and values["solution_index"] >= 0:
        return SolutionChoice(method, index=values["solution_index"], splits=splits)
    return SolutionChoice(splits=splits)


def _problem(values: _Values, given: _Values, objections: Sequence[str]) -> Problem:
    flags = {f"{x}_type": values[f"{x}_type"] or values["precision"] for x in "abcd"}
    flags |= {size: values[size] for size in "mnk"}
    flags |= {"batch": values["batch_count"], "activation": values["activation_type"]}
    flags |= {"trans_a": values["transA"], "trans_b": values["transB"]}
    flags |= {"scale_a": values["scaleA"], "scale_b": values["scaleB"]}
    is_unconverted = _CONVERTING.get(values["compute_type"]) == flags["a_type"]
    flags["compute_type"] = "float" if is_unconverted else values["compute_type"]
    flags["bias"] = values["bias_vector"]
    if flags["bias"] and values["bias_type"] != "default":
        flags["bias"] = Flag("bias_type", None, parse_type, "").read(values["bias_type"])
    return problem_of(GEMM, flags, [*objections, *_objections(values, given, flags)])


def _objections(values: _Values, given: _Values, flags: _Values) -> Iterator[str]:
    """Yield a reason for each flag that asks for something unsupported."""

    def refusal(name: str, remedy: str = "leave it out") -> str:
        return f"--{name} {given[name]} is not supported; {remedy}"

    yield from (refusal(x) for x in REFUSED if x in given and truth_of(given[x]) is not False)
    if values["yaml"]:
        yield refusal("yaml", "give a workload as --file")
    if values["function"] != "matmul":
        yield refusal("function", "give matmul")
    types = f"give one of {', '.join(BENCH_NAMES.values())}"
    for name in ("a_type", "b_type", "c_type", "d_type", "compute_type"):
        if is_unsupported_type(flags[name]):
            yield refusal(name if name in given else "precision", types)
    for x in "AB":
        if values[f"compute_input_type{x}"] not in (None, flags[f"{x.lower()}_type"]):
            yield refusal(f"compute_input_type{x}")
        if (kind := given.get(f"scale{x}", "")).isdecimal() and int(kind) >= len(SCALES):
            yield refusal(f"scale{x}", "give 0, 1 or 2")
    for name in ("alphai", "betai"):
        if values[name] and not flags["c_type"].startswith("complex"):
            yield refusal(name, "give a complex type, or leave it out")

    if values["bias_source"] != "d":
        yield refusal("bias_source", "give d")
    if isinstance(flags["bias"], str) and is_unsupported_type(flags["bias"]):
        yield refusal("bias_type", "give the type of D, or the accumulator's type")
    if flags["bias"] and flags["batch"] > 1 and values["bias_stride"] > 0:
        yield refusal("bias_stride", "give 0, for one bias over the whole batch")
    if flags["activation"] not in ("none", "relu", "gelu", "swish", "silu"):
        yield refusal("activation_type", "give none, relu, gelu or swish")
    for name, plain in (("activation_arg1", 0), ("activation_arg2", "inf")):
        is_silu = (flags["activation"], name, values[name]) == ("swish", "activation_arg1", 1)
        if flags["activation"] != "none" and values[name] != plain and not is_silu:
            yield refusal(name)


def valid_spacings(
    problem: Problem,
    wanted: Sequence[tuple[int | None, int | None]] = _UNSET,
    any_stride: bool = False,
) -> tuple[Spacing, ...]:
    """Return the leading dimension and stride of A, B, C and D, each raised to its minimum.

    With `any_stride`, the matrices in a batch of A or B may overlap or coincide.
    """
    m, n, k = (problem.sizes[size] for size in "mnk")
    a = (m, k) if problem.options["trans_a"] == "N" else (k, m)
    b = (k, n) if problem.options["trans_b"] == "N" else (n, k)
    spacings = []
    matrices = zip("abcd", (a, b, (m, n), (m, n)), wanted, strict=True)
    for name, (rows, columns), (ld, stride) in matrices:
        ld = max(ld or 0, rows)
        if stride is None or stride < (0 if any_stride and name in "ab" else ld * columns):
            stride = ld * columns
        spacings.append((ld, stride))
    return tuple(spacings)


def operand_layouts(
    problem: Problem, spacings: Sequence[Spacing]
) -> tuple[tuple[str, int, int], ...]:
    """Return the operands that are not tightly packed, with their leading dimensions and strides.

    This package's GEMM updates C in place, so its C takes the layout of hipBLASLt's D.
    """
    if problem.sizes["batch"] == 1:  # the strides are never used
        spacings = valid_spacings(problem, [(ld, None) for ld, _ in spacings])
    matrices = zip(("a", "b", "", "c"), spacings, valid_spacings(problem), strict=True)
    return tuple((name, *spacing) for name, spacing, tight in matrices if name and spacing != tight)


def spacings_of(shape: Shape) -> tuple[Spacing, ...]:
    """Return the leading dimension and stride of A, B, C and D for a shape."""
    places = {name: (ld, stride) for name, ld, stride in shape.places}
    matrices = zip("abcc", valid_spacings(shape.problem), strict=True)
    return tuple(places.get(name, tight) for name, tight in matrices)
