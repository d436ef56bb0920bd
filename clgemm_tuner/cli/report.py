"""`report`: one HTML page about a device, or two side by side."""

import argparse
from pathlib import Path
from typing import Any

from clgemm_tuner.cli import output
from clgemm_tuner.cli.device_flag import PLATFORM, index_or_name, working_device
from clgemm_tuner.cli.parsing import add_flags, add_json_flag
from clgemm_tuner.model.flag import Flag, each, read_flags
from clgemm_tuner.model.printable import printable
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.tuning.options import DATABASE_FLAG, OUTPUT_FLAG

_SUMMARY = "write one HTML page from the database and the journal"
_EPILOG = "With no choice, it shows the two latest devices or drivers of the database."
_SIDES = (
    Flag("device", None, each(index_or_name, commas=False), "a device's name, or its index"),
    Flag("driver", None, each(str, commas=False), "a driver's version, or a part of it"),
    Flag("database", None, each(DATABASE_FLAG.parse, commas=False), DATABASE_FLAG.help),
)
_OUTPUT = Flag("output", Path("report.html"), OUTPUT_FLAG.parse, "the file to write")


def register(commands: Any) -> None:
    parser = commands.add_parser("report", help=_SUMMARY, description=_SUMMARY, epilog=_EPILOG)
    add_json_flag(parser)
    add_flags(parser, "the page", [_OUTPUT], metavars={"output": "FILE"})
    names = [flag.name for flag in _SIDES]
    add_flags(
        parser, "what to show; give one of them twice for two sides", _SIDES, repeatable=names
    )
    add_flags(parser, "with a device's index", [PLATFORM])
    parser.set_defaults(run=run)


def run(parsed: argparse.Namespace) -> None:
    from clgemm_tuner.checking.reproducer_files import reproducers_in
    from clgemm_tuner.report.choice import chosen
    from clgemm_tuner.report.page import FILE_NAME, write_page

    flags = read_flags([*_SIDES, _OUTPUT, PLATFORM], vars(parsed))
    path: Path = flags["output"] / FILE_NAME if flags["output"].is_dir() else flags["output"]
    devices = flags["device"] or ([] if flags["platform"] is None else [None])
    names = [
        x if isinstance(x, str) else working_device(flags["platform"], x).device.name
        for x in devices
    ]
    databases = [DatabaseFolder(folder) for folder in flags["database"] or [None]]
    dossiers = chosen(databases, names, flags["driver"] or ())
    write_page(path, dossiers, reproducers_in(path.parent))
    sides = " beside ".join(one.title for one in dossiers)
    output.console(parsed.json).print(printable(f"Wrote {path}: {sides}"))
    if parsed.json:
        shown = [{"device": one.device.name, "driver": one.driver} for one in dossiers]
        output.print_json({"file": str(path), "sides": shown})
