"""The `workload` command, which tunes each shape of a file."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console

from clgemm_tuner.cli import each_device, output
from clgemm_tuner.cli.parsing import add_flags, add_json_flag, given
from clgemm_tuner.interop.files import require_writable
from clgemm_tuner.model.errors import TuningError, UsageError
from clgemm_tuner.model.flag import Flag, one_of, read_flags
from clgemm_tuner.model.workload import WORKLOAD_STEPS, Workload
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.tuning.options import OUTPUT_FLAG, PLACE_FLAGS, TUNING_FLAGS, Options

if TYPE_CHECKING:
    from clgemm_tuner.tuning.device_groups import DeviceRun

_SUMMARY = "tune every shape in a file"
_OWN_FLAGS = (
    replace(OUTPUT_FLAG, help="also write hipBLASLt's folders 0_Bench and 1_LogicYaml here"),
    Flag(
        "step",
        None,
        one_of(*WORKLOAD_STEPS),
        "run only one of hipBLASLt's steps: bench tunes the shapes, and logic summarises the "
        "results in the --output folder as YAML",
    ),
)
_HELPS = {
    "budget": "the time limit for the whole run, in seconds or as in 5m; "
    "without it, only the starting configurations and stored winners are tried"
}
_SHARED_FLAGS = [
    replace(flag, help=_HELPS.get(flag.name, flag.help))
    for flag in TUNING_FLAGS
    if flag.name in ("budget", "seed", "timeout", "jobs", "fresh", "database")
    or flag in PLACE_FLAGS
]


def register(commands: Any) -> None:
    parser = commands.add_parser("workload", help=_SUMMARY, description=_SUMMARY)
    parser.add_argument(
        "file",
        metavar="FILE",
        type=Path,
        help="a CSV of shapes, recorded calls, a bench or profile log of hipBLASLt or rocBLAS, "
        "a TunableOp file, hipBLASLt's template or TheRock's JSON",
    )
    add_json_flag(parser)
    add_flags(parser, "the run", [*_OWN_FLAGS, *_SHARED_FLAGS])
    parser.set_defaults(run=run)


def run(parsed: argparse.Namespace) -> bool:
    """Run the command, and return False if it was interrupted."""
    from clgemm_tuner.interop.workloads.workload_file import read_workload

    own, options = read_flags(_OWN_FLAGS, vars(parsed)), Options.read(given(parsed, _SHARED_FLAGS))
    workload, folder = read_workload(parsed.file), own["output"]
    steps = (own["step"],) if own["step"] else workload.steps
    if "bench" not in steps and not folder:
        raise UsageError("the logic step alone reads an earlier run's results; give its --output")
    console = output.console(parsed.json)
    if "bench" not in steps:
        document = _logic(folder, console)
        if parsed.json:
            output.print_json(document)
        return True
    if folder:
        require_writable(folder)

    def work(device_run: "DeviceRun") -> dict[str, Any]:
        own_folder = folder and device_run.own_folder(folder)
        document = _tune(workload, device_run, own_folder, console)
        has_results = any(one["problem"]["routine"] == "xgemm" for one in document["shapes"])
        if own_folder and "logic" in steps and has_results:
            document |= _logic(own_folder, console)
        return document

    documents = each_device.run(options, parsed.began, parsed.json, work)
    for document in documents or ():
        _fail_unless_tuned(document)
    return documents is not None


def _tune(
    workload: Workload, device_run: "DeviceRun", folder: Path | None, console: Console
) -> dict[str, Any]:
    from clgemm_tuner.cli import workload_report
    from clgemm_tuner.tuning.workload import tune_shapes

    tuned = tune_shapes(workload.shapes, device_run, folder)
    device = device_run.group.attached.device
    tuned.unrunnable = sorted([*workload.unrunnable, *tuned.unrunnable], key=lambda x: x.line)
    path = DatabaseFolder(device_run.options.database).path(device)
    workload_report.show(tuned, path, console)
    return {"device": device.name, "file": str(path), **workload_report.document(tuned)}


def _logic(folder: Path, console: Console) -> dict[str, Any]:
    from clgemm_tuner.interop.hipblaslt import logic_folder

    paths = [str(path) for path in logic_folder.create_logic(folder)]
    for path in paths:
        console.print(f"Wrote {path}")
    return {"logic": paths}


def _fail_unless_tuned(document: dict[str, Any]) -> None:
    if unrunnable := document["unrunnable"]:
        raise TuningError(
            f"{len(unrunnable):,} of the shapes cannot be run; the list above has the reasons",
            log=next((one["log"] for one in unrunnable if one["log"]), ""),
        )
    if document["untuned"] and not (document["shapes"] or document["kept"]):
        raise TuningError("there was no time for any shape; give a longer --budget, or none")
