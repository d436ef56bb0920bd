"""The flags of hipblaslt-bench, over its releases, and a few of our own."""

import argparse
import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from clgemm_tuner.formats.shapes import MOST_ITERATIONS, MOST_ROTATING_MIB
from clgemm_tuner.formats.spelling import yes_or_no
from clgemm_tuner.formats.type_names import spelt_type
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag, one_of, real_number, whole_number
from clgemm_tuner.model.workload import MOST_SPLIT_K, Timing

MOST_SPACING = 1 << 40  # elements in a leading dimension or a stride
_METHODS = ("heuristic", "all", "index")
_SIZE, _ITERATIONS = whole_number(0), whole_number(0, MOST_ITERATIONS)


def _or_unset(given: str) -> int:
    return -1 if given.strip() == "-1" else whole_number(0, MOST_SPACING)(given)


def _method(given: str) -> str:
    """Early releases numbered them."""
    return _METHODS[int(given)] if given in ("0", "1", "2") else str(one_of(*_METHODS)(given))


def _splits(given: list[str]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(map(whole_number(0, MOST_SPLIT_K), given)))


def _switch(name: str, meaning: str) -> Flag:
    return Flag(name, False, yes_or_no, meaning)


FLAGS = (
    Flag("m", 128, _SIZE, "rows of D"),
    Flag("n", 128, _SIZE, "columns of D"),
    Flag("k", 128, _SIZE, "terms in each element"),
    Flag("batch_count", 1, _SIZE, "products in one call"),
    *(Flag(f"trans{x}", "N", one_of("N", "T", "C"), "N, T or C") for x in "AB"),
    Flag("alpha", 1, real_number(), "factor of the product"),
    Flag("beta", 0, real_number(), "factor of C"),
    *(Flag(f"{x}i", 0, real_number(), f"imaginary part of {x}") for x in ("alpha", "beta")),
    *(Flag(f"ld{x}", None, _or_unset, "raised if too small") for x in "abcd"),
    *(Flag(f"stride_{x}", None, _or_unset, "raised if too small") for x in "abcd"),
    _switch("any_stride", "leave the strides of A and B as they are given"),
    Flag("precision", "half", spelt_type, "f16_r, bf16_r, f32_r, f64_r, f32_c or f64_c"),
    *(Flag(f"{x}_type", None, spelt_type, "also i8_r and i32_r [the precision]") for x in "abcd"),
    Flag("compute_type", None, spelt_type, "f32_r, xf32_r, f64_r or i32_r [what the types need]"),
    Flag("activation_type", "none", str.casefold, "none, relu or gelu"),
    _switch("bias_vector", "add a vector of length m to each column"),
    Flag("bias_type", "default", str.casefold, "that of D by default, or that of the sums"),
    Flag("iters", Timing.timed, _ITERATIONS, "timed calls"),
    Flag("cold_iters", Timing.cold, _ITERATIONS, "calls before those"),
    Flag("rotating", 0, whole_number(0, MOST_ROTATING_MIB), "MiB of operands to take in turn"),
    Flag("algo_method", "heuristic", _method, "heuristic, all or index"),
    Flag("requested_solution", 1, _or_unset, "how many the heuristic gives; -1 is all"),
    Flag("solution_index", -1, _or_unset, "for the method index; -1 is all"),
    Flag("splitk", (0,), _splits, "parts of k, or 0 for a solution's own; may be repeated"),
    _switch("verify", "check each result on the host"),
    _switch("print_kernel_info", "print each solution's index and name"),
    _switch("use_gpu_timer", "time by the device's clock"),
    _switch("log_function_name", "start each row with the function's name"),
    Flag("device", None, whole_number(0), "OpenCL's index of the device"),
    Flag("platform", None, whole_number(0), "OpenCL's index of its platform"),
    Flag("database", None, Path, "the folder of tuned kernels"),
    Flag("file", None, Path, "time and verify every shape of this workload"),
    _switch("json", "print one JSON document; the rest goes to stderr"),
    _switch("version", "print the version"),
    _switch("help", "print this"),
)
# They change no result.
WITHOUT_EFFECT = (
    *("api_method", "aux_type", "c_equal_d", "c_noalias_d", "flush", "function_filter", "HMM"),
    *("initialization", "lde", "scale_type", "skip_slow_solution_ratio", "stride_e"),
    *("use_user_args", "wgm", "workspace"),
)
# They change the result, unless they are 0.
REFUSED = (
    *("amaxD", "amaxScaleA", "amaxScaleB", "batch_mode", "gradient", "grouped_gemm", "scaleA"),
    *("scaleAlpha_vector", "scaleB", "scaleC", "scaleD", "scaleE", "swizzleA", "swizzleB", "use_e"),
)
# Whether they can be honoured depends on their values, or on other flags.
CONDITIONAL = (
    Flag("function", "matmul", str.casefold, ""),
    Flag("bias_source", "d", str.casefold, ""),
    Flag("bias_stride", 0, _or_unset, ""),
    Flag("activation_arg1", 0, real_number(), ""),
    Flag("activation_arg2", "inf", str.casefold, ""),
    *(Flag(f"compute_input_type{x}", None, spelt_type, "") for x in "AB"),
    Flag("yaml", None, str, ""),
)
_OTHER_SPELLINGS = {
    **{size: f"--size{size}" for size in "mnk"},
    **{"precision": "-r", "iters": "-i", "cold_iters": "-j", "verify": "-v", "help": "-h"},
    **{"function": "-f", "batch_count": "--batch", "yaml": "--data"},
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def split_flags(words: Sequence[str]) -> dict[str, Any]:
    """The text of each flag that is given."""
    return vars(_parser().parse_args(words))


def help_text() -> str:
    return _parser().format_help()


@functools.cache
def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="clgemm-bench",
        usage="%(prog)s [options]",
        description="Times D = activation(alpha op(A) op(B) + beta C + bias), "
        "like hipblaslt-bench.",
        epilog=f"Accepted, with no effect: --{', --'.join(WITHOUT_EFFECT)}. "
        f"Refused unless 0: --{', --'.join(REFUSED)}.",
        add_help=False,
        allow_abbrev=False,
        argument_default=argparse.SUPPRESS,
    )
    parser._negative_number_matcher = re.compile(r"-\.?\d")  # else -1e-3 is taken for a flag
    # A switch takes a value in some releases, and none in others.
    bare: dict[str, Any] = {"nargs": "?", "const": "1"}
    for flag in (*FLAGS, *CONDITIONAL):
        settings: dict[str, Any] = {"metavar": "X"}
        if flag.default is False:
            settings = bare | {"metavar": "1"}
        elif flag.name == "splitk":
            settings |= {"action": "extend", "nargs": "+"}
        shown = isinstance(flag.default, str) or type(flag.default) is int
        meaning = flag.help and flag.help + f" [{flag.default}]" * shown
        spellings = ("-" * min(len(flag.name), 2) + flag.name, _OTHER_SPELLINGS.get(flag.name))
        parser.add_argument(
            *filter(None, spellings), dest=flag.name, help=meaning or argparse.SUPPRESS, **settings
        )
    for name in (*WITHOUT_EFFECT, *REFUSED):
        parser.add_argument(f"--{name}", help=argparse.SUPPRESS, **bare)
    return parser
