"""`check`: tests a driver on what the runtime would launch."""

import argparse
import contextlib
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from clgemm_tuner.cli import output, routine_flags
from clgemm_tuner.cli.check_coverage import coverage_of, problem_flags
from clgemm_tuner.cli.device_flag import working_device
from clgemm_tuner.cli.parsing import add_flags, add_json_flag, given
from clgemm_tuner.diagnostics.checking.cold_caches import cold_caches
from clgemm_tuner.interop.files import replace_text, require_writable
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.errors import DatabaseError, TuningError, UsageError
from clgemm_tuner.model.fault import Fault, faults_among
from clgemm_tuner.model.flag import Flag, read_flags
from clgemm_tuner.model.printable import printable
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.history import history_of
from clgemm_tuner.store.selection import Selection
from clgemm_tuner.tuning.options import DEVICE_FLAGS, OUTPUT_FLAG, tuning_flag
from clgemm_tuner.tuning.progress import Progress

_SUMMARY = "test a driver: run the routines on odd sizes and strides, and compare with NumPy"
_EPILOG = "The exit status is 1 if a call fails or, with --speed, an entry has become slower."
_JUNIT = "junit.xml"
_BUILDS_OF_A_TYPE = 20
_WHAT = (
    routine_flags.ROUTINES,
    routine_flags.PRECISIONS,
    Flag(
        "speed", False, bool, "also report entries that have become slower than their recorded time"
    ),
)
_HOW = (
    replace(OUTPUT_FLAG, default=Path("check"), help=f"the folder for {_JUNIT} and reproducers"),
    Flag("junit", None, OUTPUT_FLAG.parse, "write the JUnit XML to this file instead"),
    tuning_flag("timeout"),
    tuning_flag("jobs"),
    *DEVICE_FLAGS,
    tuning_flag("database"),
)


def register(commands: Any) -> None:
    parser = commands.add_parser("check", help=_SUMMARY, description=_SUMMARY, epilog=_EPILOG)
    add_json_flag(parser)
    add_flags(parser, "what to check (default: everything)", _WHAT, listed=routine_flags.NAMES)
    add_flags(parser, "the run", _HOW, metavars={"junit": "FILE"})
    add_flags(parser, "to check only one problem, give its flags", problem_flags())
    parser.set_defaults(run=run)


def run(parsed: argparse.Namespace) -> None:
    from clgemm_tuner.cli.check_report import CheckReport
    from clgemm_tuner.diagnostics.checking.driver_check import DriverCheck  # loads OpenCL
    from clgemm_tuner.diagnostics.checking.reproducers import Reproducers
    from clgemm_tuner.runtime.programs import environment_options
    from clgemm_tuner.tuning.device_groups import with_features
    from clgemm_tuner.tuning.evaluator import Resources
    from clgemm_tuner.tuning.executor import LocalExecutor

    flags, options = read_flags([*_WHAT, *_HOW], vars(parsed)), environment_options()
    database, folder = DatabaseFolder(flags["database"]), flags["output"]
    if flags["database"] and not database.folder.is_dir():
        raise UsageError(f"there is no folder {database.folder}; give another --database")
    selection = Selection(routines=flags["routine"] or (), precisions=flags["precision"] or ())
    problem = {name: x for name, x in given(parsed, problem_flags()).items() if x is not None}
    junit = flags["junit"] or folder / _JUNIT
    require_writable(junit.parent)
    with contextlib.ExitStack() as stack:
        stack.enter_context(cold_caches())
        chosen = with_features(working_device(flags["platform"], flags["device"]))
        chosen.device.require_long()
        device, coverage = chosen.device, coverage_of(selection, problem, database, chosen.device)
        builds = _BUILDS_OF_A_TYPE * (len(coverage.types) + 2)
        resources = Resources(builds, flags["timeout"], flags["jobs"])
        executor = stack.enter_context(LocalExecutor(chosen, resources))
        progress = stack.enter_context(Progress(shown=True))
        progress.say(printable(f"Checking {device.name}, driver {device.driver}"))
        check = DriverCheck(chosen, database, executor, progress)
        results = check.run(coverage, flags["speed"])
        faults, known = faults_among(results.failures), _faults_in_tuning(database, device)
        known = [one for one in known if one.name not in {fault.name for fault in faults}]
        # A reproducer gets the user's own build options, not those that empty the caches.
        reproducers = Reproducers(replace(chosen, build_options=options), database, executor)
        folders = reproducers.write(folder, [*faults, *known], results.checks)
    report = CheckReport(device, results, faults, known, folders)
    replace_text(junit, report.as_junit(time.monotonic() - parsed.began))
    output.console(parsed.json).print(
        "\n".join(map(printable, [*report.lines(), f"Wrote {junit}"]))
    )
    if parsed.json:
        output.print_json(report.document() | {"junit": str(junit)})
    if verdict := report.verdict():
        raise TuningError(f"{verdict}; see the list above")


def _faults_in_tuning(database: DatabaseFolder, device: Device) -> list[Fault]:
    """Return the faults in the journal. They get reproducers, but do not fail the check."""
    try:
        return faults_among(history_of(database.folder, device).failures)
    except DatabaseError as error:
        warnings.warn(f"going on without the failures in tuning: {error}", stacklevel=1)
        return []
