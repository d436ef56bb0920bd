"""The `kernel` command, which tunes the kernel that a T1 file describes."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clgemm_tuner.cli import each_device, output, tune_report
from clgemm_tuner.cli.parsing import add_flags, add_json_flag, given
from clgemm_tuner.interop.trials import t4
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag, each, one_of, read_flags
from clgemm_tuner.model.printable import printable
from clgemm_tuner.model.trial import ENERGY, POWER, TIME
from clgemm_tuner.tuning.options import PLACE_FLAGS, TUNING_FLAGS, Options

if TYPE_CHECKING:
    from clgemm_tuner.tuning.device_groups import DeviceRun

_SUMMARY = "tune your own kernel, from a T1 problem file"
_EPILOG = (
    "The trials are written in the T4 format, to --t4 or else to the file's OutputFile in the "
    "current folder. If you give any of --strategy, --fraction, --trials and --budget, the file's "
    "Search and Budget are not used."
)
_LIMITS = ("strategy", "fraction", "trials", "budget")
_SEARCH_FLAGS = [flag for flag in TUNING_FLAGS if flag.name != "variant"]


def _item(text: str) -> tuple[str, str]:
    name, _, value = map(str.strip, text.partition("="))
    if not (name and value):
        raise ValueError("NAME=VALUE")
    return name, value


_KERNEL_FLAGS = (
    Flag("rtol", None, str, "the relative tolerance of results, where the file gives none"),
    Flag("atol", None, str, "the absolute tolerance of results, where the file gives none"),
    Flag("energy", False, bool, "also measure each candidate's energy, on an NVIDIA GPU"),
    Flag(
        "minimize",
        None,
        one_of(TIME, ENERGY, POWER),
        f"what decides the winner: {TIME} (the default), {ENERGY} or {POWER}",
    ),
    Flag("store", None, str, "keep the winner in the database under this name"),
    Flag(
        "problem",
        None,
        each(_item),
        "with --store, a size or an option of the problem that the winner is for; may be repeated",
    ),
)


def register(commands: Any) -> None:
    parser = commands.add_parser("kernel", help=_SUMMARY, description=_SUMMARY, epilog=_EPILOG)
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="a T1 file, as KTT and Kernel Tuner read"
    )
    add_json_flag(parser)
    metavars = {"minimize": "METRIC", "store": "NAME", "problem": "NAME=VALUE"}
    add_flags(parser, "the kernel", _KERNEL_FLAGS, repeatable=["problem"], metavars=metavars)
    add_flags(parser, "the search", _SEARCH_FLAGS)
    parser.set_defaults(run=run)


def run(parsed: argparse.Namespace) -> bool:
    """Run the command, and return False if it was interrupted."""
    from clgemm_tuner.interop.t1 import problem_file  # these load OpenCL
    from clgemm_tuner.tuning.user.search import KernelCall, KernelSearch

    keywords = read_flags(_KERNEL_FLAGS, given(parsed, _KERNEL_FLAGS))
    keywords["problem"] = dict(keywords["problem"] or ())
    typed = {x: value for x, value in given(parsed, _SEARCH_FLAGS).items() if value is not None}
    file = problem_file.read(parsed.file.expanduser())
    flags = {} if typed.keys() & _LIMITS else dict(file.search_flags)
    if "prior" in typed:  # only the guided search can use one
        flags.pop("strategy", None)
    if not any(flag.name in typed for flag in PLACE_FLAGS):
        flags |= file.device_flags
    if "t4" not in typed:
        flags["t4"] = _replaceable(Path(file.results_name))
    options = Options.read(flags | typed)
    search = KernelSearch(KernelCall(**file.keywords, **keywords), show_progress=True)
    console = output.console(parsed.json)

    def work(device_run: "DeviceRun") -> dict[str, Any]:
        result, written = search.run(device_run), str(device_run.options.t4)
        document = tune_report.report(result, console, device_run.options, bool(keywords["store"]))
        console.print(f"Wrote the trials to {printable(written)}")
        return document | {"t4": written, "compared_with": result.compared_with}

    return each_device.run(options, parsed.began, parsed.json, work) is not None


def _replaceable(path: Path) -> Path:
    """Return the path that a T1 file has named, unless something other than results is there."""
    if os.path.islink(path) or (os.path.exists(path) and not t4.is_results_file(path)):
        raise UsageError(
            f"{path} exists and is not a T4 file, so it is not replaced; give --t4 FILE"
        )
    return path
