"""`bringup`: from a new device to a database file, a list of its driver's faults, and a page."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clgemm_tuner.cli import narrowing, output, touring
from clgemm_tuner.cli.device_flag import working_device
from clgemm_tuner.cli.parsing import add_flags, add_json_flag
from clgemm_tuner.model.flag import Flag, read_flags
from clgemm_tuner.model.printable import printable
from clgemm_tuner.model.workload import Workload
from clgemm_tuner.store.selection import Selection
from clgemm_tuner.tuning.options import OUTPUT_FLAG, Options, tuning_flag

if TYPE_CHECKING:
    from clgemm_tuner.tuning.tour import Visit

_SUMMARY = "probe a new device, tune every routine, check the entries, and write a report"
_EPILOG = "Run it again to go on where it stopped."
_WHAT = (
    replace(narrowing.PRECISIONS, help=f"{narrowing.PRECISIONS.help} (default: all that work)"),
    narrowing.ROUTINES,
    Flag("workload", None, OUTPUT_FLAG.parse, "also tune the shapes in this file"),
)
_HOW = (
    replace(tuning_flag("budget"), default=600, help="seconds for the whole run"),
    replace(OUTPUT_FLAG, default=Path("bringup"), help="the folder for the results"),
    replace(
        tuning_flag("timeout"),
        default=None,
        help="seconds for a kernel to build or run (default: budget / 20, from 10 to 60)",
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
    add_flags(parser, "what to tune", _WHAT, metavars={"workload": "FILE"}, listed=narrowing.NAMES)
    add_flags(parser, "the run", _HOW)
    parser.set_defaults(run=run)


def run(parsed: argparse.Namespace) -> bool:
    """False if it was interrupted."""
    from clgemm_tuner.bringup.commission import Commission  # these load OpenCL
    from clgemm_tuner.cli import bringup_report
    from clgemm_tuner.formats.workload_file import read_workload

    flags, outcomes = read_flags([*_WHAT, *_HOW], vars(parsed)), []
    options = Options.read(flags)
    workload = read_workload(flags["workload"]) if flags["workload"] else Workload(())
    selection = Selection(routines=flags["routine"] or (), precisions=flags["precision"] or ())
    narrowing.usual_problems(selection)
    commission = Commission(selection, workload.shapes, flags["timeout"], flags["output"])
    if not options.asks_for_many:
        # Chosen first, since a bring-up reports a failing compiler rather than raise.
        platform, index = working_device(options.platform, options.device_index).indices
        options = replace(options, platform=platform, device=index)

    def work(visit: "Visit") -> dict[str, Any]:
        outcome, delivered = commission.carry_out(visit)
        outcomes.append(outcome)
        lines = bringup_report.lines(outcome, delivered, workload.unrunnable)
        output.console(parsed.json).print("\n".join(map(printable, lines)))
        return bringup_report.document(outcome, delivered, workload.unrunnable)

    if touring.run(options, parsed.began, parsed.json, work) is None:
        return False
    for outcome in outcomes:
        bringup_report.fail_unless_sound(outcome, workload.unrunnable)
    return True
