"""The flags of all releases of hipblaslt-bench, and the few that `clgemm-bench` adds."""

import argparse
import difflib
import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from clgemm_tuner.interop.shapes import MAX_ITERATIONS, MAX_ROTATING_MIB, Note
from clgemm_tuner.interop.values import parse_type, yes_or_no
from clgemm_tuner.model.device_index import parse_choice
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag, one_of, real_number, truth_of, whole_number
from clgemm_tuner.model.workload import MOST_SPLIT_K, Timing

_MAX_SPACING = 1 << 40  # elements in a leading dimension or a stride
_METHODS = ("heuristic", "all", "index")
_SIZE, _ITERATIONS = whole_number(0), whole_number(0, MAX_ITERATIONS)


def _or_unset(given: str) -> int:
    """Parse a whole number, or -1, which hipblaslt-bench uses for "not set"."""
    return -1 if given.strip() == "-1" else whole_number(0, _MAX_SPACING)(given)


def _method(given: str) -> str:
    """Parse `--algo_method`, which early releases gave as a number."""
    return _METHODS[int(given)] if given in ("0", "1", "2") else str(one_of(*_METHODS)(given))


def _splits(given: str) -> tuple[int, ...]:
    return tuple(dict.fromkeys(map(whole_number(0, MOST_SPLIT_K), given.split())))


def _switch(name: str, meaning: str) -> Flag:
    return Flag(name, False, yes_or_no, meaning)


FLAGS = (
    Flag("m", 128, _SIZE, "rows of D"),
    Flag("n", 128, _SIZE, "columns of D"),
    Flag("k", 128, _SIZE, "columns of op(A), and rows of op(B)"),
    Flag("batch_count", 1, _SIZE, "number of GEMMs in one call"),
    *(Flag(f"trans{x}", "N", one_of("N", "T", "C"), f"op({x}): N, T or C") for x in "AB"),
    Flag("alpha", 1, real_number(), "scalar that multiplies op(A) op(B)"),
    Flag("beta", 0, real_number(), "scalar that multiplies C"),
    *(Flag(f"{x}i", 0, real_number(), f"imaginary part of {x}") for x in ("alpha", "beta")),
    *(Flag(f"ld{x}", None, _or_unset, "leading dimension; raised if too small") for x in "abcd"),
    *(Flag(f"stride_{x}", None, _or_unset, "batch stride; raised if too small") for x in "abcd"),
    _switch("any_stride", "do not raise the strides of A and B"),
    Flag("precision", "half", parse_type, "f16_r, bf16_r, f32_r, f64_r, f32_c or f64_c"),
    *(
        Flag(f"{x}_type", None, parse_type, "a precision, i8_r, i32_r, f8_r or bf8_r [--precision]")
        for x in "abcd"
    ),
    Flag("compute_type", None, parse_type, "f32_r, xf32_r, f64_r, i32_r or split [from the types]"),
    *(
        Flag(f"scale{x}", False, str, f"scale {x} by 0: nothing, 1: a scalar, 2: a vector")
        for x in "AB"
    ),
    Flag("activation_type", "none", str.casefold, "none, relu, gelu or swish (SiLU)"),
    _switch("bias_vector", "add a vector of length m to each column"),
    Flag("bias_type", "default", str.casefold, "the accumulator's type, or by default D's"),
    Flag("iters", Timing.timed, _ITERATIONS, "number of timed calls"),
    Flag("cold_iters", Timing.cold, _ITERATIONS, "number of warm-up calls"),
    Flag(
        "rotating",
        0,
        whole_number(0, MAX_ROTATING_MIB),
        "MiB of operand copies to cycle through, to keep the caches cold",
    ),
    Flag("algo_method", "heuristic", _method, "how to choose solutions: heuristic, all or index"),
    Flag("requested_solution", 1, _or_unset, "solutions to time with heuristic; -1 means all"),
    Flag("solution_index", -1, _or_unset, "the solution to time with index; -1 means all"),
    Flag(
        "splitk",
        (0,),
        _splits,
        "parts to split k into, or 0 for the solution's default; may be repeated",
    ),
    _switch("verify", "check each result on the host"),
    _switch("print_kernel_info", "print each solution's index and name"),
    _switch("use_gpu_timer", "time by the device's clock, not the host's"),
    _switch("log_function_name", "start each row with the function's name"),
    Flag(
        "device", None, parse_choice, "gpu, cpu, the OpenCL index of a device, or PLATFORM:DEVICE"
    ),
    Flag("platform", None, whole_number(0), "the OpenCL index of the device's platform"),
    Flag("database", None, Path, "the folder of tuned kernels"),
    Flag("file", None, Path, "time and verify every shape of this workload"),
    _switch("json", "print the result as JSON, and all other output to stderr"),
    _switch("version", "print the version"),
    _switch("help", "print this help"),
)
# These do not change the result, and are ignored silently.
WITHOUT_EFFECT = (
    *("api_method", "aux_type", "c_equal_d", "c_noalias_d", "flush", "function_filter", "HMM"),
    *("initialization", "lde", "scale_type", "skip_slow_solution_ratio", "stride_e"),
    *("device_scalar_alpha", "int4_encoding", "use_user_args", "wgm", "workspace"),
    *(f"adaptive_{x}_time" for x in ("warmup", "sample", "measure", "max_measure")),
    *(f"adaptive_{x}" for x in ("min_iters", "max_iters", "noise_threshold")),
    *(f"adaptive_stability_{x}" for x in ("threshold", "window", "interval")),
    "cotenant-max-occupancy",
)
# These do not change the result either, but ask for another way to time, schedule or report. They
# are ignored with a warning, unless they are 0.
NOT_FOLLOWED = (
    *("adaptive", "cotenant-cus", "dump_matrix", "hybrid_assignment_policy", "sm_count_target"),
    *("streamk_tile_scheduling", "ulp", "uniform_summation_order"),
)
# These change the result, so they are refused unless they are 0.
REFUSED = (
    *("amaxD", "amaxScaleA", "amaxScaleB", "batch_mode", "gradient", "grouped_gemm"),
    *("scaleAlpha_vector", "scaleC", "scaleD", "scaleE", "swizzleA", "swizzleB", "use_e"),
)
# Whether these are supported depends on their values, or on other flags.
CONDITIONAL = (
    Flag("function", "matmul", str.casefold, ""),
    Flag("bias_source", "d", str.casefold, ""),
    Flag("bias_stride", 0, _or_unset, ""),
    Flag("activation_arg1", 0, real_number(), ""),
    Flag("activation_arg2", "inf", str.casefold, ""),
    *(Flag(f"compute_input_type{x}", None, parse_type, "") for x in "AB"),
    Flag("yaml", None, str, ""),
)
_OTHER_SPELLINGS = {
    **{size: f"--size{size}" for size in "mnk"},
    **{"precision": "-r", "iters": "-i", "cold_iters": "-j", "verify": "-v", "help": "-h"},
    **{"function": "-f", "batch_count": "--batch", "yaml": "--data"},
}


NAMES = (*(x.name for x in (*FLAGS, *CONDITIONAL)), *WITHOUT_EFFECT, *NOT_FOLLOWED, *REFUSED)
_REQUIRES_VALUE = {flag.name for flag in (*FLAGS, *CONDITIONAL) if flag.default is not False}
_NEGATIVE_NUMBER = re.compile(r"-(\.?\d|inf$|nan$)")


def _spellings(name: str) -> list[str]:
    return [*filter(None, ("-" * min(len(name), 2) + name, _OTHER_SPELLINGS.get(name)))]


_SPELLINGS = {spelling: name for name in NAMES for spelling in _spellings(name)}


def split_flags(words: Sequence[str], names: Mapping[str, str] = _SPELLINGS) -> dict[str, str]:
    """Return the text of each flag by its name. A flag that `names` lacks keeps its dashes.

    argparse cannot do this, because a log may have flags whose number of values is not known.
    """
    given: dict[str, list[str]] = {}
    values: list[str] | None = None
    for word in words:
        if word in names:
            name, attached = names[word], ""
        elif word.startswith("-") and not _NEGATIVE_NUMBER.match(word):
            spelling, _, attached = word.partition("=")
            if spelling not in names and word[:2] in names:  # as in -n4
                spelling, attached = word[:2], word[2:]
            name = names.get(spelling, spelling)
        elif values is None:
            raise UsageError(f"{word!r} does not follow a flag; see `clgemm-bench --help`")
        else:
            values.append(word)
            continue
        values = given[name] = given.get(name, []) if name == "splitk" else []
        if attached:
            values.append(attached)
    for name, texts in given.items():
        if not texts and name in _REQUIRES_VALUE:
            raise UsageError(f"{_spellings(name)[0]} has no value; give one")
    # A switch takes a value in some releases, and none in others.
    return {name: " ".join(texts) if texts else "1" for name, texts in given.items()}


def unknown_flag_objections(given: Mapping[str, str], note: Note) -> Iterator[str]:
    """Yield a reason not to run a logged call for each unknown flag that is switched on."""
    for name, text in given.items():
        if not name.startswith("-"):
            continue
        if meant := _misspelt(name):
            raise UsageError(f"there is no flag {name}; write {meant}")
        if truth_of(text) is False:
            note(f"{name} {text} is not known, and was taken to be switched off")
        else:
            yield f"{name} is not known, and may change the result; leave it out if it does not"


@functools.lru_cache(maxsize=256)
def _misspelt(spelling: str) -> str | None:
    """Return the flag that `spelling` is a typing mistake for, among those that define a GEMM."""
    usual = ("--transA", "--transB", "--transposeA", "--transposeB", "--batch_count", "--precision")
    near = difflib.get_close_matches(spelling, usual, n=1, cutoff=0.92)
    return near[0] if near and near[0] != spelling else None


def help_text() -> str:
    return _parser().format_help()


def _parser() -> argparse.ArgumentParser:
    """Return a parser that is used only to format the help and to list the flags."""
    parser = argparse.ArgumentParser(
        prog="clgemm-bench",
        usage="%(prog)s [options]",
        description="Times D = activation(alpha op(A) op(B) + beta C + bias), "
        "like hipblaslt-bench. A flag's description ends with its default, in brackets. "
        "A [1] after a flag means that it may be given without a value.",
        epilog=f"Accepted, with no effect: --{', --'.join(sorted(WITHOUT_EFFECT + NOT_FOLLOWED))}. "
        f"Refused unless 0: --{', --'.join(REFUSED)}.",
        add_help=False,
    )
    for flag in FLAGS:
        shown = isinstance(flag.default, str) or type(flag.default) is int
        parser.add_argument(
            *_spellings(flag.name),
            help=flag.help + f" [{flag.default}]" * shown,
            nargs="?" if flag.default is False else None,
            metavar="1" if flag.default is False else "X",
        )
    for name in NAMES[len(FLAGS) :]:
        parser.add_argument(*_spellings(name), help=argparse.SUPPRESS)
    return parser
