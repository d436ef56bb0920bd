"""Parses a command line of rocblas-bench, which is also how rocBLAS logs a program's calls."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from clgemm_tuner.interop.hipblaslt.bench_command import operand_layouts, valid_spacings
from clgemm_tuner.interop.hipblaslt.bench_flags import FLAGS, split_flags, unknown_flag_objections
from clgemm_tuner.interop.shapes import GEMM, TYPES, Note, Unsupported, problem_of
from clgemm_tuner.interop.values import parse_type
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag, read_flags, truth_of, whole_number
from clgemm_tuner.model.workload import Shape, Timing

# For each function: the routine whose entry it uses, its sizes, and the letters of the type flags
# that describe its vectors and matrices. The other type flags describe scalars.
_FUNCTIONS = {
    "gemm": (GEMM, "mnk", "abcd"),
    "gemv": ("xgemv", "mn", "ac"),
    **dict.fromkeys(("ger", "geru", "gerc"), ("xger", "mn", "a")),
    **dict.fromkeys(("axpy", "scal", "copy", "swap"), ("xaxpy", "n", "a")),
    **dict.fromkeys(("dot", "dotu", "dotc", "nrm2", "asum", "iamax"), ("xdot", "n", "a")),
}
_OPERANDS_OF_EX = {"axpy": "bc", "scal": "b", "dot": "ab", "dotc": "ab"}
_FUNCTION = re.compile(r"(?P<base>.+?)(?P<batched>(_strided)?_batched)?(?P<ex>_ex3?)?(_64)?")
_HARMLESS_GEMM_FLAGS = 0x2 | 0x8  # use_cu_efficiency and check_solution_index

_AS_IN_HIPBLASLT = re.compile(
    r"[mnk]|batch_count|trans.|(alpha|beta)i?|ld.|stride_.|[abcd]_type|compute_type|.*iters"
)
_FLAGS = (
    *(flag for flag in FLAGS if _AS_IN_HIPBLASLT.fullmatch(flag.name)),
    Flag("function", None, str.casefold, ""),
    Flag("precision", "float", parse_type, ""),
    Flag("composite_compute_type", "f32", str.casefold, ""),
    Flag("flags", 0, whole_number(0), ""),
    Flag("math_mode", 0, whole_number(0, 1), ""),
)
_REFUSED = ("alpha_stride", "beta_stride")
_INFORMATION_FLAGS = ("help", "version", "rocblas_tensile_commit_hash")
_OF_OTHER_FUNCTIONS = ("diag", "geam_ex_op", "group_count", "kl", "ku", "side", "uplo")
_WITHOUT_EFFECT = (
    *("algo", "any_stride", "api", "atomics_allowed", "atomics_not_allowed", "c_noalias_d"),
    *("device", "flush_batch_count", "flush_memory_size", "fortran", "function_filter", "HMM"),
    *("initialization", "log_datatype", "log_function_name", "name_filter", "outofplace"),
    *("parallel_devices", "solution_index", "stride_x", "stride_y", "test", "use_hipblaslt"),
    *("verify", "workspace", "z"),
)
NAMES = (
    *(flag.name for flag in _FLAGS),
    *(
        "incx",
        "incy",
        "yaml",
        *_REFUSED,
        *_INFORMATION_FLAGS,
        *_OF_OTHER_FUNCTIONS,
        *_WITHOUT_EFFECT,
    ),
)
_SPELLINGS = {
    **{f"--{name}": name for name in NAMES},
    **{spelling: x for x in "mnk" for spelling in (f"-{x}", f"--size{x}")},
    **{f"--transpose{x}": f"trans{x}" for x in "AB"},
    **{"-f": "function", "-r": "precision", "-i": "iters", "-j": "cold_iters", "-v": "verify"},
    **{"-t": "test", "-z": "z", "-h": "help", "--batch": "batch_count", "--data": "yaml"},
    "--init": "initialization",
}
_LOGGED_WITHOUT_DASHES = ("batch_count", "stride_x")  # by copy_batched and iamax_strided_batched


def command_shape(words: Sequence[str], note: Note) -> Shape | None:
    """Return the call that `words` describe, or None if they only ask for help or the version."""
    dashed = [f"--{word}" if word in _LOGGED_WITHOUT_DASHES else word for word in words]
    given = split_flags(dashed, _SPELLINGS)
    return None if given.keys() & _INFORMATION_FLAGS else shape_of(given, note)


def shape_of(given: Mapping[str, str], note: Note) -> Shape:
    """Return the call that the flags describe.

    Raise `Unsupported` for a valid call that cannot be run, and `UsageError` for a mistake.
    """
    if "yaml" in given:
        raise Unsupported("give the file that --yaml names as the workload", "rocblas-bench")
    # rocBLAS logs a scalar whose pointer is null as nan.
    values = read_flags(_FLAGS, {x: y for x, y in given.items() if y not in ("nan", "-nan")})
    if not (function := _FUNCTION.fullmatch(values["function"] or "")):
        raise UsageError("the command names no function; add one, such as -f gemm")
    types = {x: values[x] or values["precision"] for x in TYPES[:4]}
    if function["base"] not in _FUNCTIONS:
        sizes = "x".join(given[size] for size in "mnk" if size in given)
        raise Unsupported(
            f"there is no routine for rocBLAS's {function[0]}",
            f"{function[0]} {sizes}".strip() + f", {types['a_type']}",
        )
    routine, size_names, operands = _FUNCTIONS[function["base"]]
    flags = {size: values[size] for size in size_names}
    flags["batch"] = values["batch_count"] if function["batched"] else 1
    objections = [*unknown_flag_objections(given, note), *_objections(values, given)]
    if routine == GEMM:
        flags |= types | {"trans_a": values["transA"], "trans_b": values["transB"]}
        is_tf32 = values["math_mode"] and types["a_type"] == "float"
        flags["compute_type"] = "tf32" if is_tf32 else values["compute_type"]
    else:
        operands = _OPERANDS_OF_EX.get(function["base"], operands) if function["ex"] else operands
        stored = [types[f"{x}_type"] for x in operands]
        flags |= {"a_type": stored[0], "trans_a": values["transA"] if routine == "xgemv" else None}
        objections += _non_gemm_objections(routine, flags["batch"], stored, values)
        if any(given.get(name, "1") != "1" for name in ("incx", "incy")):
            note("--incx and --incy were ignored; vectors are tuned with an increment of 1")
    problem = problem_of(routine, flags, objections)
    layouts: tuple[tuple[str, int, int], ...] = ()
    if routine == GEMM:
        # Without _ex there is no D, and C is the output.
        wanted = [(values[f"ld{x}"], values[f"stride_{x}"]) for x in "abcd"]
        wanted[3] = wanted[3] if function["ex"] else wanted[2]
        layouts = operand_layouts(problem, valid_spacings(problem, wanted, any_stride=True))
    elif "m" in flags and (values["lda"] or 0) > flags["m"]:
        note("--lda was ignored for gemv and ger; they are tuned on tightly packed matrices")
    alpha, beta = (
        complex(values[x], values[f"{x}i"]) if values[f"{x}i"] else values[x]
        for x in ("alpha", "beta")
    )
    timing = Timing(values["cold_iters"], values["iters"] or Timing.timed)
    return Shape(problem, alpha, beta, layouts, timing=timing)


def _objections(values: Mapping[str, Any], given: Mapping[str, str]) -> Iterator[str]:
    for name in _REFUSED:
        if name in given and truth_of(given[name]) is not False:
            yield f"--{name} {given[name]} is not supported; leave it out"
    if values["flags"] & ~_HARMLESS_GEMM_FLAGS:
        yield f"--flags {values['flags']} changes the rounding or the layout; give 0"
    if values["composite_compute_type"] != "f32":
        yield f"--composite_compute_type {given['composite_compute_type']} is not supported"


def _non_gemm_objections(
    routine: str, batch: int, stored: Sequence[str], values: Mapping[str, Any]
) -> Iterator[str]:
    if batch != 1:
        yield f"{routine} has no batched form, and this call has --batch_count {batch}"
    if len(set(stored)) > 1:
        yield f"{routine} cannot mix {' and '.join(stored)}; give one type"
    if "double" in (values["compute_type"] or "") and "double" not in stored[0]:
        yield f"{routine} cannot compute {stored[0]} in {values['compute_type']}"
