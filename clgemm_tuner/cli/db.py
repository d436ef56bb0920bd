"""`db list`, `db export` and `db merge`: the database's upkeep."""

import argparse
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console

from clgemm_tuner import catalog
from clgemm_tuner.cli import db_report, output
from clgemm_tuner.cli.device_flag import PLATFORM, index_or_name, working_device
from clgemm_tuner.cli.parsing import add_flags, add_json_flag
from clgemm_tuner.formats import entry_table
from clgemm_tuner.formats.files import replace_text
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.errors import DatabaseError, UsageError
from clgemm_tuner.model.flag import Flag, each, one_of, read_flags
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.merge import Merge
from clgemm_tuner.store.selection import Selection
from clgemm_tuner.tuning.options import DATABASE_FLAG

_SUMMARY = "list, export and merge the database's winners"
_MERGE_RULE = (
    "Of two entries for one problem, that of the later driver wins, and under one driver the "
    "faster. So a merge can be repeated."
)
_SUFFIXES = {".h": "c", ".hpp": "c", ".json": "json", ".csv": "csv"}
_NARROWING = (
    Flag("device", None, each(index_or_name, commas=False), "a device's name, or its index"),
    Flag("routine", None, each(one_of(*catalog.routines())), "a routine, such as xgemm"),
    Flag("precision", None, each(one_of(*ELEMENTS)), "a precision"),
)
_OUTPUT = (
    Flag("format", None, one_of("c", "json", "csv"), "c, json or csv (default: by the suffix)"),
    Flag("output", None, lambda given: Path(given).expanduser(), "a file (default: print it)"),
)


def register(commands: Any) -> None:
    parser = commands.add_parser("db", help=_SUMMARY, description=_SUMMARY)
    jobs = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(name: str, run: Callable[..., None], summary: str, epilog: str | None = None) -> Any:
        one = jobs.add_parser(name, help=summary, description=summary, epilog=epilog)
        add_json_flag(one)
        add_flags(one, "the database", [DATABASE_FLAG])
        one.set_defaults(run=run)
        return one

    listing = add("list", _list, "show the entries")
    export = add("export", _export, "write the entries as a C header, JSON or CSV")
    add_flags(export, "the file", _OUTPUT, metavars={"output": "FILE"})
    for one in (listing, export):
        names = [flag.name for flag in _NARROWING]
        add_flags(one, "only some, each as often as needed", _NARROWING, repeatable=names)
        add_flags(one, "with a device's index", [PLATFORM])
    merge = add("merge", _merge, "bring other databases' winners into yours", _MERGE_RULE)
    merge.add_argument("sources", nargs="+", metavar="SOURCE", help="a folder or a JSON file")


def _list(parsed: argparse.Namespace) -> None:
    selection, database = _selection(parsed), _database(parsed)
    readable, faults = database.contents()
    files = selection.of(readable)
    lines = db_report.listing(database.folder, files, with_shipped=bool(selection))
    print("\n".join(lines).rstrip(), file=sys.stderr if parsed.json else sys.stdout)
    if parsed.json:
        output.print_json(entry_table.documents(files))
    _fail_for(faults.values())


def _export(parsed: argparse.Namespace) -> None:
    flags = read_flags(_OUTPUT, vars(parsed))
    path: Path | None = flags["output"]
    form = flags["format"] or (_SUFFIXES.get(path.suffix.lower()) if path else "json")
    if form is None:
        raise UsageError(f"the suffix of {path} names no format; give --format c, json or csv")
    if parsed.json and form != "json" and not path:
        raise UsageError(f"--json leaves no room to print {form}; give --output FILE")
    selection, (readable, faults) = _selection(parsed), _database(parsed).contents()
    _fail_for(faults.values())  # an export with a device missing would pass for a whole one
    if path and any(path.resolve() == file.path.resolve() for file in readable):
        raise UsageError(f"{path} is one of the database's own files; give another")
    files = selection.of(readable, with_lenders=form == "c")
    text = _text(form, files, selection)
    if not path:
        sys.stdout.write(text)
        return
    replace_text(path, text)
    entries, size = sum(len(file.records) for file in files), len(text.encode())
    output.console(parsed.json).print(db_report.exported(path, files, entries, size))
    if parsed.json:
        output.print_json({"file": str(path), "format": form, "entries": entries, "bytes": size})


def _text(form: str, files: Sequence[DeviceFile], selection: Selection) -> str:
    if form != "c":
        return entry_table.as_json(files) if form == "json" else entry_table.as_csv(files)
    from clgemm_tuner.formats.c_header.header import header  # loads Mako

    with Console(stderr=True).status("Rendering the kernels; --routine and --precision save time"):
        return header(files, selection)


def _merge(parsed: argparse.Namespace) -> None:
    database = _database(parsed)
    merge = Merge(database)
    for source in parsed.sources:
        merge.take(Path(source).expanduser())
    output.console(parsed.json).print("\n".join(db_report.merged(database.folder, merge.merged)))
    if parsed.json:
        output.print_json(db_report.merge_document(merge))
    _fail_for(merge.refusals)


def _fail_for(faults: Iterable[object]) -> None:
    if reasons := [str(fault) for fault in faults]:
        raise DatabaseError(reasons[0], log=db_report.further(reasons[1:]))


def _database(parsed: argparse.Namespace) -> DatabaseFolder:
    return DatabaseFolder(DATABASE_FLAG.read(parsed.database))


def _selection(parsed: argparse.Namespace) -> Selection:
    flags = read_flags([*_NARROWING, PLATFORM], vars(parsed))
    devices, platform = flags["device"] or [], flags["platform"]
    indices = [one for one in devices if not isinstance(one, str)]
    if platform is not None and not indices:
        indices = [None]
    return Selection(
        [one for one in devices if isinstance(one, str)],
        [_probed(platform, index) for index in indices],
        flags["routine"] or (),
        flags["precision"] or (),
    )


def _probed(platform: int | None, index: int | None) -> Device:
    from clgemm_tuner.runtime.features import probed  # loads OpenCL

    return probed(working_device(platform, index).handle)
