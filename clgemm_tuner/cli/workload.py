"""`workload`: gives each shape of a file a winner of its own."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from clgemm_tuner.cli import output
from clgemm_tuner.cli.parsing import add_flags, add_json_flag, given
from clgemm_tuner.formats.files import require_writable
from clgemm_tuner.model.errors import TuningError, UsageError
from clgemm_tuner.model.flag import Flag, one_of, read_flags
from clgemm_tuner.model.workload import STEPS, Workload
from clgemm_tuner.store.database import Database
from clgemm_tuner.tuning.options import TUNING_FLAGS, Options

_SUMMARY = "tune every shape in a file"
_OWN_FLAGS = (
    Flag(
        "output", None, lambda given: Path(given).expanduser(), "write 0_Bench and 1_LogicYaml here"
    ),
    Flag("step", None, one_of(*STEPS), "run only one: bench tunes, and logic tables the winners"),
)
_HELPS = {"budget": "seconds for the whole run; what the races leave goes to guided search"}
_SHARED_FLAGS = [
    replace(flag, help=_HELPS.get(flag.name, flag.help))
    for flag in TUNING_FLAGS
    if flag.name in ("budget", "seed", "timeout", "jobs", "fresh", "platform", "device", "database")
]


def register(commands: Any) -> None:
    parser = commands.add_parser("workload", help=_SUMMARY, description=_SUMMARY)
    parser.add_argument(
        "file",
        metavar="FILE",
        type=Path,
        help="a CSV of shapes, recorded calls, a log of hipblaslt-bench commands, "
        "hipBLASLt's template or TheRock's JSON",
    )
    add_json_flag(parser)
    add_flags(parser, "the run", [*_OWN_FLAGS, *_SHARED_FLAGS])
    parser.set_defaults(run=run)


def run(parsed: argparse.Namespace) -> bool:
    """False if it was interrupted."""
    from clgemm_tuner.formats import logic_folder
    from clgemm_tuner.formats.workload_file import read_workload

    own, options = read_flags(_OWN_FLAGS, vars(parsed)), Options.read(given(parsed, _SHARED_FLAGS))
    workload, folder = read_workload(parsed.file), own["output"]
    steps = (own["step"],) if own["step"] else workload.steps
    if "bench" not in steps and not folder:
        raise UsageError("the logic step alone reads an earlier run's results; give its --output")
    if folder and "bench" in steps:
        require_writable(folder)
    document = _tune(workload, options, folder, parsed) if "bench" in steps else {}
    has_results = "bench" not in steps or any(
        shape["problem"]["routine"] == "xgemm" for shape in document["shapes"]
    )
    if folder and "logic" in steps and has_results:
        document["logic"] = [str(path) for path in logic_folder.create_logic(folder)]
        for path in document["logic"]:
            output.console(parsed.json).print(f"Wrote {path}")
    if parsed.json:
        output.print_json(document)
    if document.get("interrupted"):
        return False
    if unrunnable := document.get("unrunnable"):
        raise TuningError(
            f"{len(unrunnable):,} of the shapes cannot be run; the list above has the reasons",
            log=next((one["log"] for one in unrunnable if one["log"]), ""),
        )
    if document.get("untuned") and not (document["shapes"] or document["kept"]):
        raise TuningError("there was no time for any shape; give a longer --budget, or none")
    return True


def _tune(
    workload: Workload, options: Options, folder: Path | None, parsed: argparse.Namespace
) -> dict[str, Any]:
    from clgemm_tuner.cli import workload_report
    from clgemm_tuner.tuning.device_choice import on_a_working_device, with_features  # loads OpenCL
    from clgemm_tuner.tuning.workload.tune import tune_shapes

    def tune_on(attached: Any) -> dict[str, Any]:
        attached = with_features(attached)
        tuned = tune_shapes(workload.shapes, attached, options, folder, parsed.began)
        tuned.unrunnable = sorted([*workload.unrunnable, *tuned.unrunnable], key=lambda x: x.line)
        path = Database(options.database).path(attached.device)
        workload_report.show(tuned, path, output.console(parsed.json))
        return {
            "device": attached.device.name,
            "file": str(path),
            **workload_report.document(tuned),
        }

    return on_a_working_device(options, tune_on)
