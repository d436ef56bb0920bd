"""`bringup`: from a new device to a database file, a list of its driver's faults, and a page."""

import argparse
import contextlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clgemm_tuner import catalog
from clgemm_tuner.cli import narrowing, output
from clgemm_tuner.cli.device_or_name import attached
from clgemm_tuner.cli.parsing import add_flags, add_json_flag
from clgemm_tuner.formats.files import require_writable
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag, read_flags
from clgemm_tuner.model.naming import printable
from clgemm_tuner.model.workload import Workload
from clgemm_tuner.store.database import Database
from clgemm_tuner.store.selection import Selection
from clgemm_tuner.tuning.options import OUTPUT_FLAG, USUAL_TIMEOUT_S, tuning_flag

if TYPE_CHECKING:
    from clgemm_tuner.bringup.orders import Orders

_SUMMARY = "probe a new device, tune every routine, check the entries, and write a report"
_EPILOG = "Run it again to go on where it stopped."
_SHORTEST_TIMEOUT_S, _TIMEOUTS_IN_A_BUDGET = 10, 20
_FOR_THE_FILES_S, _MOST_FOR_THE_FILES = 2, 0.15  # and a hundredth of the budget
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
    *map(tuning_flag, ("seed", "jobs", "platform", "device", "database")),
)


def register(commands: Any) -> None:
    parser = commands.add_parser("bringup", help=_SUMMARY, description=_SUMMARY, epilog=_EPILOG)
    add_json_flag(parser)
    add_flags(parser, "what to tune", _WHAT, metavars={"workload": "FILE"}, listed=narrowing.NAMES)
    add_flags(parser, "the run", _HOW)
    parser.set_defaults(run=run)


def run(parsed: argparse.Namespace) -> bool:
    """False if it was interrupted."""
    from clgemm_tuner.bringup.bring_up import BringUp  # loads OpenCL
    from clgemm_tuner.bringup.deliverables import deliver
    from clgemm_tuner.bringup.display import Display
    from clgemm_tuner.checking.reproducer_files import ReproducerFiles
    from clgemm_tuner.checking.reproducers import Reproducers
    from clgemm_tuner.cli import bringup_report
    from clgemm_tuner.formats.workload_file import read_workload
    from clgemm_tuner.runtime.programs import outside_options
    from clgemm_tuner.tuning.budget import LIKELY_TRIALS_A_SECOND
    from clgemm_tuner.tuning.device_choice import with_features
    from clgemm_tuner.tuning.progress import Progress, clock_text
    from clgemm_tuner.tuning.workload.workshop import Workshop

    flags = read_flags([*_WHAT, *_HOW], vars(parsed))
    workload = read_workload(flags["workload"]) if flags["workload"] else Workload(())
    chosen = with_features(attached(flags["platform"], flags["device"]))
    device, budget_s, database = chosen.device, flags["budget"], Database(flags["database"])
    orders = _orders(flags, device, workload, parsed.began)
    require_writable(flags["output"])
    usual_s = min(max(budget_s / _TIMEOUTS_IN_A_BUDGET, _SHORTEST_TIMEOUT_S), USUAL_TIMEOUT_S)
    timeout_s, trials = flags["timeout"] or usual_s, int(budget_s * LIKELY_TRIALS_A_SECOND)
    workshop = Workshop(chosen, trials, timeout_s, flags["jobs"], budget_s)
    with contextlib.closing(workshop), Progress(shown=True) as progress:
        named = printable(f"{device.name}, driver {device.driver}")
        progress.say(f"Bringing up {named}, in {clock_text(budget_s)}")
        display = Display(progress, parsed.began, budget_s)
        outcome = BringUp(chosen, database, workshop, orders, display).run()
        progress.stage("writing the results")
        files = ReproducerFiles(device, timeout_s, outside_options())
        reproducers = Reproducers(chosen, workshop, files)
        delivered = deliver(database, device, flags["output"], reproducers, outcome)
    lines = bringup_report.lines(outcome, delivered, workload.unrunnable)
    output.console(parsed.json).print("\n".join(map(printable, lines)))
    if parsed.json:
        output.print_json(bringup_report.document(outcome, delivered, workload.unrunnable))
    if outcome.interrupted:
        return False
    bringup_report.fail_unless_sound(outcome, workload.unrunnable)
    return True


def _orders(flags: dict[str, Any], device: Device, workload: Workload, began: float) -> "Orders":
    from clgemm_tuner.bringup.orders import Orders

    routines = [catalog.routine(x) for x in dict.fromkeys(flags["routine"] or catalog.routines())]
    precisions, budget_s = list(dict.fromkeys(flags["precision"] or ())), flags["budget"]
    for element in (ELEMENTS[one] for one in precisions):
        if element.extension not in (None, *device.extensions):
            raise UsageError(f"{device.name} lacks {element.extension}; leave out {element}")
    narrowing.usual_problems(Selection(routines=flags["routine"] or (), precisions=precisions))
    ends_at = (
        began + budget_s - min(_FOR_THE_FILES_S + budget_s / 100, budget_s * _MOST_FOR_THE_FILES)
    )
    return Orders(
        routines, precisions, workload.shapes, budget_s, ends_at, flags["fresh"], flags["seed"]
    )
