"""What a command line of hipblaslt-bench asks for."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from clgemm_tuner.formats.bench_flags import CONDITIONAL, FLAGS, REFUSED, split_flags
from clgemm_tuner.formats.shapes import GEMM, problem_of
from clgemm_tuner.formats.spacing import Spacing, least_spacings, places_of
from clgemm_tuner.formats.type_names import BENCH_NAMES, is_lacking, spelt_type
from clgemm_tuner.model.flag import Flag, read_flags, truth_of
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.workload import PoolChoice, Shape, Timing

_Values = Mapping[str, Any]
# Sums in float of inputs that are first converted to this type.
_CONVERTING = {"f32_f16_r": "half", "f32_bf16_r": "bfloat16"}


@dataclass(frozen=True)
class BenchCommand:
    shape: Shape
    verify: bool = False
    print_kernel_info: bool = False
    use_gpu_timer: bool = False
    log_function_name: bool = False
    device: int | None = None
    platform: int | None = None
    database: Path | None = None
    file: Path | None = None
    json: bool = False
    version: bool = False
    help: bool = False
    given: frozenset[str] = frozenset()  # the flags that were passed, by their main names
    # The row shows these as they were given, though the shape has no use for that.
    flush: bool = False
    transposes: str = ""
    spacings: tuple[Spacing, ...] = ()  # of A, B, C and D

    def for_shape(self, shape: Shape) -> Self:
        """The same options, for one of the shapes of `file`."""
        return dataclasses.replace(self, shape=shape, transposes="", spacings=())


_COPIED = {field.name for field in dataclasses.fields(BenchCommand)} & {x.name for x in FLAGS}


def parse_bench_command(words: Sequence[str]) -> BenchCommand:
    """`words` follow the program's name. Raises `Unsupported`, or for a mistake `UsageError`."""
    given = split_flags(words)
    values = read_flags((*FLAGS, *CONDITIONAL), given)
    problem = _problem(values, given)
    spacings = least_spacings(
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
    places = places_of(problem, spacings)
    return BenchCommand(
        Shape(problem, alpha, beta, places, timing=timing, selection=_selection(values)),
        given=frozenset(given),
        flush=bool(truth_of(given.get("flush"))),
        transposes=values["transA"] + values["transB"],
        spacings=spacings,
        **{name: values[name] for name in _COPIED},
    )


def _selection(values: _Values) -> PoolChoice:
    method, splits = values["algo_method"], values["splitk"]
    if method == "heuristic" and values["requested_solution"] >= 0:
        return PoolChoice(method, count=values["requested_solution"] or 1, splits=splits)
    if method == "index" and values["solution_index"] >= 0:
        return PoolChoice(method, index=values["solution_index"], splits=splits)
    return PoolChoice(splits=splits)


def _problem(values: _Values, given: _Values) -> Problem:
    flags = {f"{x}_type": values[f"{x}_type"] or values["precision"] for x in "abcd"}
    flags |= {size: values[size] for size in "mnk"}
    flags |= {"batch": values["batch_count"], "activation": values["activation_type"]}
    flags |= {"trans_a": values["transA"], "trans_b": values["transB"]}
    is_unconverted = _CONVERTING.get(values["compute_type"]) == flags["a_type"]
    flags["compute_type"] = "float" if is_unconverted else values["compute_type"]
    flags["bias"] = values["bias_vector"]
    if flags["bias"] and values["bias_type"] != "default":
        flags["bias"] = Flag("bias_type", None, spelt_type, "").read(values["bias_type"])
    return problem_of(GEMM, flags, _objections(values, given, flags))


def _objections(values: _Values, given: _Values, flags: _Values) -> Iterator[str]:
    def refusal(name: str, mend: str = "leave it out") -> str:
        return f"--{name} {given[name]} is not supported; {mend}"

    yield from (refusal(x) for x in REFUSED if x in given and truth_of(given[x]) is not False)
    if values["yaml"]:
        yield refusal("yaml", "give a workload as --file")
    if values["function"] != "matmul":
        yield refusal("function", "give matmul")
    types = f"give one of {', '.join(BENCH_NAMES.values())}"
    for name in ("a_type", "b_type", "c_type", "d_type", "compute_type"):
        if is_lacking(flags[name]):
            yield refusal(name if name in given else "precision", types)
    for x in "AB":
        if values[f"compute_input_type{x}"] not in (None, flags["a_type"]):
            yield refusal(f"compute_input_type{x}")
    for name in ("alphai", "betai"):
        if values[name] and not flags["c_type"].startswith("complex"):
            yield refusal(name, "give a complex type, or leave it out")

    if values["bias_source"] != "d":
        yield refusal("bias_source", "give d")
    if isinstance(flags["bias"], str) and is_lacking(flags["bias"]):
        yield refusal("bias_type", "give that of D, or that of the sums")
    if flags["bias"] and flags["batch"] > 1 and values["bias_stride"] > 0:
        yield refusal("bias_stride", "give 0, for one bias over the whole batch")
    if flags["activation"] not in ("none", "relu", "gelu"):
        yield refusal("activation_type", "give none, relu or gelu")
    for name, plain in (("activation_arg1", 0), ("activation_arg2", "inf")):
        if flags["activation"] != "none" and values[name] != plain:
            yield refusal(name)
