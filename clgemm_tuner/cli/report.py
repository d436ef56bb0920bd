"""The `report` command, which writes an HTML page about one device, or two side by side."""

import argparse
from pathlib import Path
from typing import Any

from clgemm_tuner.cli import output
from clgemm_tuner.cli.device_flag import DEVICES, PLATFORM, working_device
from clgemm_tuner.cli.parsing import add_flags, add_json_flag
from clgemm_tuner.model.flag import Flag, each, read_flags
from clgemm_tuner.model.printable import printable
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.tuning.options import DATABASE_FLAG, OUTPUT_FLAG

_SUMMARY = "write an HTML report of a device's tuning results"
_EPILOG = "By default it shows the two devices or drivers that were tuned most recently."
_COMPARISON_FLAGS = (
    DEVICES,
    Flag("driver", None, each(str, commas=False), "a driver version, or a part of one"),
    Flag("database", None, each(DATABASE_FLAG.parse, commas=False), DATABASE_FLAG.help),
)
_OUTPUT = Flag("output", Path("report.html"), OUTPUT_FLAG.parse, "the file to write")


def register(commands: Any) -> None:
    parser = commands.add_parser("report", help=_SUMMARY, description=_SUMMARY, epilog=_EPILOG)
    add_json_flag(parser)
    add_flags(parser, "the page", [_OUTPUT], metavars={"output": "FILE"})
    names = [flag.name for flag in _COMPARISON_FLAGS]
    add_flags(
        parser,
        "what to show; give one of these twice to compare two",
        _COMPARISON_FLAGS,
        repeatable=names,
    )
    add_flags(parser, "to choose an attached device", [PLATFORM])
    parser.set_defaults(run=run)


def run(parsed: argparse.Namespace) -> None:
    from clgemm_tuner.diagnostics.checking.reproducer_files import reproducers_in
    from clgemm_tuner.diagnostics.report.choice import choose_results
    from clgemm_tuner.diagnostics.report.page import FILE_NAME, write_page

    flags = read_flags([*_COMPARISON_FLAGS, _OUTPUT, PLATFORM], vars(parsed))
    path: Path = flags["output"] / FILE_NAME if flags["output"].is_dir() else flags["output"]
    devices = flags["device"] or ([] if flags["platform"] is None else [None])
    asked = [
        x if isinstance(x, str) else working_device(flags["platform"], x).device for x in devices
    ]
    databases = [DatabaseFolder(folder) for folder in flags["database"] or [None]]
    results = choose_results(databases, asked, flags["driver"] or ())
    write_page(path, results, reproducers_in(path.parent))
    sides = " beside ".join(one.title for one in results)
    output.console(parsed.json).print(printable(f"Wrote {path}: {sides}"))
    if parsed.json:
        shown = [{"device": one.device.name, "driver": one.driver} for one in results]
        output.print_json({"file": str(path), "sides": shown})
