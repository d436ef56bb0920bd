"""The `bringup` command, which tunes every routine for a new device and writes a report."""

import argparse
import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clgemm_tuner import catalog
from clgemm_tuner.cli import each_device, output, routine_flags
from clgemm_tuner.cli.device_flag import working_device
from clgemm_tuner.cli.parsing import add_flags, add_json_flag
from clgemm_tuner.interop.files import require_writable
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag, read_flags
from clgemm_tuner.model.printable import printable
from clgemm_tuner.model.workload import Workload
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.selection import Selection
from clgemm_tuner.tuning.options import OUTPUT_FLAG, USUAL_TIMEOUT_S, Options, tuning_flag
from clgemm_tuner.tuning.progress import Progress, clock_text

if TYPE_CHECKING:
    from clgemm_tuner.diagnostics.bringup.output_folder import OutputFolder
    from clgemm_tuner.diagnostics.bringup.run import BringUpResult, BringUpSettings
    from clgemm_tuner.tuning.device_groups import DeviceRun

_SUMMARY = "probe a new device, tune every routine, check the entries, and write a report"
_EPILOG = "Run it again to go on where it stopped."
_SHORTEST_TIMEOUT_S, _TIMEOUTS_IN_A_BUDGET = 10, 20
_FOR_THE_FILES_S, _MOST_FOR_THE_FILES = 2, 0.15  # and a hundredth of the budget
_WHAT = (
    replace(
        routine_flags.PRECISIONS, help=f"{routine_flags.PRECISIONS.help} (default: all that work)"
    ),
    routine_flags.ROUTINES,
    Flag("workload", None, OUTPUT_FLAG.parse, "also tune the shapes in this file"),
)
_HOW = (
    replace(tuning_flag("budget"), default=600, help="the time limit, in seconds or as in 10m"),
    replace(OUTPUT_FLAG, default=Path("bringup"), help="the folder for the results"),
    replace(
        tuning_flag("timeout"),
        default=None,
        help="the time limit to build or run a kernel (default: budget / 20, from 10 to 60 s)",
    ),
    replace(
        tuning_flag("fresh"),
        help="probe and try everything again, and forget this driver's failures",
    ),
    *map(tuning_flag, ("seed", "jobs", "platform", "device", "scheduler", "database")),
)


def register(commands: Any) -> None:
    parser = commands.add_parser("bringup", help=_SUMMARY, description=_SUMMARY, epilog=_EPILOG)
    add_json_flag(parser)
    add_flags(
        parser, "what to tune", _WHAT, metavars={"workload": "FILE"}, listed=routine_flags.NAMES
    )
    add_flags(parser, "the run", _HOW)
    parser.set_defaults(run=run)


def run(parsed: argparse.Namespace) -> bool:
    """Run the command, and return False if it was interrupted."""
    from clgemm_tuner.cli import bringup_report
    from clgemm_tuner.interop.workloads.workload_file import read_workload

    flags, results = read_flags([*_WHAT, *_HOW], vars(parsed)), []
    options = Options.read(flags)
    workload = read_workload(flags["workload"]) if flags["workload"] else Workload(())
    selection = Selection(routines=flags["routine"] or (), precisions=flags["precision"] or ())
    routine_flags.usual_problems(selection)
    if not options.asks_for_many:
        # Chosen first, since a bring-up would report a broken compiler, not try another device.
        platform, index = working_device(options.platform, options.device_index).indices
        options = replace(options, platform=platform, device=index)

    def work(device_run: "DeviceRun") -> dict[str, Any]:
        result, written = _bring_up(device_run, selection, workload, flags)
        results.append(result)
        lines = bringup_report.lines(result, written, workload.unrunnable)
        output.console(parsed.json).print("\n".join(map(printable, lines)))
        return bringup_report.document(result, written, workload.unrunnable)

    if each_device.run(options, parsed.began, parsed.json, work) is None:
        return False
    for result in results:
        bringup_report.raise_if_failed(result, workload.unrunnable)
    return True


def _bring_up(
    run: "DeviceRun", selection: Selection, workload: Workload, flags: dict[str, Any]
) -> tuple["BringUpResult", "OutputFolder"]:
    from clgemm_tuner.diagnostics.bringup.output_folder import write_output  # these load OpenCL
    from clgemm_tuner.diagnostics.bringup.run import BringUp
    from clgemm_tuner.diagnostics.checking.reproducers import Reproducers
    from clgemm_tuner.tuning.device_groups import with_features

    settings, folder = _settings(run, selection, workload), run.own_folder(flags["output"])
    attached, database = with_features(run.group.attached), DatabaseFolder(run.options.database)
    if database.folder.resolve() == folder.resolve():  # which is meant to be sent to others
        database = DatabaseFolder(folder, compiles=False)
    attached.device.require_long()
    require_writable(folder)
    usual_s = min(max(run.budget_s / _TIMEOUTS_IN_A_BUDGET, _SHORTEST_TIMEOUT_S), USUAL_TIMEOUT_S)
    with (
        run.executor(math.inf, timeout_s=flags["timeout"] or usual_s) as executor,
        Progress(shown=True) as progress,
    ):
        driver = printable(attached.device.driver)
        progress.say(f"Bringing up {run.group}, driver {driver}, in {clock_text(run.budget_s)}")
        result = BringUp(attached, database, executor, settings, progress).run()
        progress.stage("writing the results")
        reproducers = Reproducers(attached, database, executor)
        return result, write_output(database, attached.device, folder, reproducers, result)


def _settings(run: "DeviceRun", selection: Selection, workload: Workload) -> "BringUpSettings":
    from clgemm_tuner.diagnostics.bringup.run import BringUpSettings

    options, budget_s, device = run.options, run.budget_s, run.group.attached.device
    routines = list(map(catalog.routine, dict.fromkeys(selection.routines or catalog.routines())))
    precisions = list(dict.fromkeys(selection.precisions))
    for element in (ELEMENTS[one] for one in precisions):
        if element.extension not in (None, *device.extensions):
            raise UsageError(f"{device.name} lacks {element.extension}; leave out {element}")
    for_the_files = min(_FOR_THE_FILES_S + budget_s / 100, budget_s * _MOST_FOR_THE_FILES)
    limits = budget_s, run.began + budget_s - for_the_files
    return BringUpSettings(
        routines, precisions, workload.shapes, *limits, options.fresh, options.seed
    )
