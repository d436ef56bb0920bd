"""`check`: tests a driver on what the runtime would launch."""

import argparse
import contextlib
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from clgemm_tuner.checking.cold_caches import cold_caches
from clgemm_tuner.cli import narrowing, output
from clgemm_tuner.cli.check_brief import brief_of, problem_flags
from clgemm_tuner.cli.device_flag import working_device
from clgemm_tuner.cli.parsing import add_flags, add_json_flag, given
from clgemm_tuner.formats.files import replace_text, require_writable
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

_SUMMARY = "test a driver: run what the runtime would launch on awkward calls, against NumPy"
_EPILOG = "The exit status is 1 if a call fails or, with --speed, an entry has become slower."
_JUNIT = "junit.xml"
_BUILDS_OF_A_TYPE = 20
_WHAT = (
    narrowing.ROUTINES,
    narrowing.PRECISIONS,
    Flag("speed", False, bool, "also flag entries that are slower than their recorded time"),
)
_HOW = (
    replace(OUTPUT_FLAG, default=Path("check"), help=f"the folder for {_JUNIT} and reproducers"),
    Flag("junit", None, OUTPUT_FLAG.parse, "another place for the JUnit XML"),
    replace(tuning_flag("timeout"), help="seconds for a kernel to build, and as many to run"),
    tuning_flag("jobs"),
    *DEVICE_FLAGS,
    tuning_flag("database"),
)


def register(commands: Any) -> None:
    parser = commands.add_parser("check", help=_SUMMARY, description=_SUMMARY, epilog=_EPILOG)
    add_json_flag(parser)
    add_flags(parser, "what to check (default: everything)", _WHAT, listed=narrowing.NAMES)
    add_flags(
        parser, "the run", _HOW, metavars={"output": "DIR", "database": "DIR", "junit": "FILE"}
    )
    add_flags(parser, "only one problem, of each routine that takes these flags", problem_flags())
    parser.set_defaults(run=run)


def run(parsed: argparse.Namespace) -> None:
    from clgemm_tuner.checking.inspection import Inspection  # loads OpenCL
    from clgemm_tuner.checking.reproducer_files import ReproducerFiles
    from clgemm_tuner.checking.reproducers import Reproducers
    from clgemm_tuner.cli.check_report import CheckReport
    from clgemm_tuner.runtime.programs import outside_options
    from clgemm_tuner.tuning.device_choice import with_features
    from clgemm_tuner.tuning.runners.site import Needs
    from clgemm_tuner.tuning.runners.workshop import Workshop

    flags, options = read_flags([*_WHAT, *_HOW], vars(parsed)), outside_options()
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
        device, brief = chosen.device, brief_of(selection, problem, database, chosen.device)
        builds = _BUILDS_OF_A_TYPE * (len(brief.usual) + 2)
        workshop = Workshop(chosen, Needs(builds, flags["timeout"], flags["jobs"]))
        stack.callback(workshop.close)
        progress = stack.enter_context(Progress(shown=True))
        progress.say(printable(f"Checking {device.name}, driver {device.driver}"))
        results = Inspection(chosen, database.sources(device), workshop, progress).run(
            brief, flags["speed"]
        )
        faults, known = faults_among(results.failures), _faults_in_tuning(database, device)
        known = [one for one in known if one.name not in {fault.name for fault in faults}]
        files = ReproducerFiles(device, flags["timeout"], options)
        reproducers = Reproducers(chosen, workshop, files)
        folders = reproducers.write(folder, [*faults, *known], results.findings)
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
    """For their reproducers. They are no part of the verdict."""

    try:
        return faults_among(history_of(database.folder, device).failures)
    except DatabaseError as error:
        warnings.warn(f"going on without the failures in tuning: {error}", stacklevel=1)
        return []
