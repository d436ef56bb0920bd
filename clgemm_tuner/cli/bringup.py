"""`bringup`: from a new device to a database file, a list of its driver's faults, and a page."""

import argparse
import contextlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clgemm_tuner import catalog
from clgemm_tuner.cli import narrowing, output, searches_json
from clgemm_tuner.cli.device_or_name import attached
from clgemm_tuner.cli.parsing import add_flags, add_json_flag
from clgemm_tuner.formats.files import require_writable
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag, read_flags
from clgemm_tuner.model.printable import printable
from clgemm_tuner.model.workload import Workload
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.selection import Selection
from clgemm_tuner.tuning.options import OUTPUT_FLAG, USUAL_TIMEOUT_S, Options, tuning_flag

if TYPE_CHECKING:
    from clgemm_tuner.bringup.deliverables import Delivered
    from clgemm_tuner.bringup.orders import Orders, Outcome
    from clgemm_tuner.tuning.tour import Visit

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
    from clgemm_tuner.cli import bringup_report  # these load OpenCL
    from clgemm_tuner.formats.workload_file import read_workload
    from clgemm_tuner.tuning.fleet import Fleet
    from clgemm_tuner.tuning.tour import Tour, Visit, tour

    flags, outcomes = read_flags([*_WHAT, *_HOW], vars(parsed)), []
    options = Options.read(flags)
    workload = read_workload(flags["workload"]) if flags["workload"] else Workload(())

    def work(visit: Visit) -> dict[str, Any]:
        outcome, delivered = _bring_up(visit, flags, workload)
        outcomes.append(outcome)
        lines = bringup_report.lines(outcome, delivered, workload.unrunnable)
        output.console(parsed.json).print("\n".join(map(printable, lines)))
        document = bringup_report.document(outcome, delivered, workload.unrunnable)
        return searches_json.of_a_visit(visit, document)

    if options.asks_for_many:
        done = tour(options, parsed.began, work, lambda document: document["interrupted"])
    else:  # even if its compiler fails, which is then the finding
        fleet = Fleet.of_one(attached(options.platform, options.device_index))
        done = Tour([work(Visit(fleet, options, parsed.began))])
    if parsed.json:
        output.print_json(searches_json.of_a_tour(done, options.asks_for_many))
    if outcomes[-1].interrupted:
        return False
    done.raise_failures()
    for outcome in outcomes:
        bringup_report.fail_unless_sound(outcome, workload.unrunnable)
    return True


def _bring_up(
    visit: "Visit", flags: dict[str, Any], workload: Workload
) -> tuple["Outcome", "Delivered"]:
    from clgemm_tuner.bringup.bring_up import BringUp
    from clgemm_tuner.bringup.deliverables import deliver
    from clgemm_tuner.bringup.display import Display
    from clgemm_tuner.checking.reproducer_files import ReproducerFiles
    from clgemm_tuner.checking.reproducers import Reproducers
    from clgemm_tuner.tuning.budget import LIKELY_TRIALS_A_SECOND
    from clgemm_tuner.tuning.device_choice import with_features
    from clgemm_tuner.tuning.progress import Progress, clock_text
    from clgemm_tuner.tuning.runners.site import Needs

    fleet, budget_s = visit.fleet, visit.options.budget or flags["budget"]
    chosen, folder = with_features(fleet.attached), visit.own_folder(flags["output"])
    device, database = chosen.device, DatabaseFolder(flags["database"])
    orders = _orders(flags | {"budget": budget_s}, device, workload, visit.began)
    require_writable(folder)
    usual_s = min(max(budget_s / _TIMEOUTS_IN_A_BUDGET, _SHORTEST_TIMEOUT_S), USUAL_TIMEOUT_S)
    trials = int(budget_s * LIKELY_TRIALS_A_SECOND * fleet.count)
    site = fleet.open(Needs(trials, flags["timeout"] or usual_s, flags["jobs"], budget_s))
    with contextlib.closing(site), Progress(shown=True) as progress:
        driver = printable(device.driver)
        progress.say(f"Bringing up {fleet}, driver {driver}, in {clock_text(budget_s)}")
        display = Display(progress, visit.began, budget_s)
        outcome = BringUp(chosen, database, site, orders, display).run()
        progress.stage("writing the results")
        files = ReproducerFiles(device, site.timeout_s, chosen.build_options)
        reproducers = Reproducers(chosen, site, files)
        return outcome, deliver(database, device, folder, reproducers, outcome)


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
