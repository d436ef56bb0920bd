"""The commands `db list`, `db export`, `db merge`, `db remove` and `db compile`."""

import argparse
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console

from clgemm_tuner import catalog
from clgemm_tuner.cli import db_report, output, routine_flags
from clgemm_tuner.cli.device_flag import DEVICES, PLATFORM, working_device
from clgemm_tuner.cli.parsing import add_flags, add_json_flag
from clgemm_tuner.interop import entry_table
from clgemm_tuner.interop.files import replace_text, require_writable
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.device_index import DeviceChoice
from clgemm_tuner.model.errors import DatabaseError, DeviceError, UsageError
from clgemm_tuner.model.flag import Flag, one_of, read_flags
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.lookup import means_a_routine
from clgemm_tuner.store.merge import Merge
from clgemm_tuner.store.selection import Selection
from clgemm_tuner.tuning.options import DATABASE_FLAG, OUTPUT_FLAG

_SUMMARY = "list, export, merge, remove or compile the entries of the database"
_MERGE_RULE = (
    "Of two entries for one problem, the one from the later driver wins. Under one driver the "
    "faster wins, but only if both were timed in the same way. Otherwise a recorded timing method "
    "beats an unrecorded one, then larger rotating buffers win, and then the later date; each such "
    "pair is reported. A merge can be repeated, with its sources in any order."
)
_REMOVE_NOTES = (
    "This removes the entries that `db list` shows with the same filters, except those that ship "
    "with the package. In a shared folder it removes them for every user. The journal keeps its "
    "trials, so tune with --fresh to measure a problem again. A later merge brings an entry back "
    "if its source has it. To be able to undo a removal, save the output of --json: `db merge` "
    "reads it."
)
_COMPILE_NOTES = (
    "Tuning compiles a device's entries too. Run this command after a merge, after you copy or "
    "edit a device file, and after an upgrade. It leaves out the entries that the library cannot "
    "run: those of your own kernels, of other types, and of plugins that are not loaded."
)
_REMOVE_FLAGS = (
    Flag("all", False, bool, "remove every entry; without a filter, this flag is required"),
    Flag("dry_run", False, bool, "show what would be removed, and change nothing"),
)
_SUFFIXES = {".h": "c", ".hpp": "c", ".json": "json", ".csv": "csv"}
_FILTERS = (DEVICES, routine_flags.STORED_ROUTINES, routine_flags.STORED_PRECISIONS)
_OUTPUT = (
    Flag(
        "format",
        None,
        one_of("c", "library", "json", "csv"),
        "c for a header, library for a CMake project, json or csv (default: from the suffix of "
        "--output, or json without it)",
    ),
    Flag(
        "output",
        None,
        OUTPUT_FLAG.parse,
        "the file to write (default: stdout), or the library's folder",
    ),
)


def register(commands: Any) -> None:
    parser = commands.add_parser("db", help=_SUMMARY, description=_SUMMARY)
    subcommands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(name: str, run: Callable[..., None], summary: str, epilog: str | None = None) -> Any:
        one = subcommands.add_parser(name, help=summary, description=summary, epilog=epilog)
        add_json_flag(one)
        add_flags(one, "the database", [DATABASE_FLAG])
        one.set_defaults(run=run)
        return one

    listing = add("list", _list, "show your entries, and count the shipped ones")
    export = add("export", _export, "write the entries as a C header or library, JSON or CSV")
    add_flags(export, "the file", _OUTPUT, metavars={"output": "FILE"})
    merge = add("merge", _merge, "add the entries of other databases to yours", _MERGE_RULE)
    merge.add_argument("sources", nargs="+", metavar="SOURCE", help="a folder or a JSON file")
    remove = add("remove", _remove, "remove entries from your database", _REMOVE_NOTES)
    add_flags(remove, "the removal", _REMOVE_FLAGS)
    add("compile", _compile, "compile your entries for the native library", _COMPILE_NOTES)
    for one in (listing, export, remove):
        names = [flag.name for flag in _FILTERS]
        add_flags(one, "filters, each of which may be repeated", _FILTERS, repeatable=names)
        add_flags(one, "to choose an attached device", [PLATFORM])


def _list(parsed: argparse.Namespace) -> None:
    selection, database = _selection(parsed), _database(parsed)
    readable, errors = database.contents()
    files = selection.filter_files(readable)
    lines = db_report.listing(database.folder, files, with_shipped=bool(selection))
    print("\n".join(lines).rstrip(), file=sys.stderr if parsed.json else sys.stdout)
    if parsed.json:
        output.print_json(entry_table.documents(files))
    _fail_for(errors.values())


def _export(parsed: argparse.Namespace) -> None:
    flags = read_flags(_OUTPUT, vars(parsed))
    path: Path | None = flags["output"]
    form = flags["format"] or (_SUFFIXES.get(path.suffix.lower()) if path else "json")
    if form is None:
        raise UsageError(
            f"cannot tell the format from the name {path}; give --format c, library, json or csv"
        )
    if form == "library" and not path:
        raise UsageError("a library is a folder of files; give --output DIR")
    if parsed.json and form != "json" and not path:
        raise UsageError(f"--json and {form} cannot both go to stdout; give --output FILE")
    selection, (readable, errors) = _selection(parsed), _database(parsed).contents()
    _fail_for(errors.values())  # an export that lacked a device would look complete
    if path and any(path.resolve() == file.path.resolve() for file in readable):
        raise UsageError(f"{path} is one of the database's own files; give another --output")
    if is_c := form in ("c", "library"):
        from clgemm_tuner.store.compiled.forms import with_called_routines

        selection = with_called_routines(selection)
    if form == "library" and path:
        require_writable(path)
        if any(path.iterdir()) and not (path / "generated" / "library.h").exists():
            raise UsageError(f"{path} has other files, which could be lost; give a new folder")
    files = selection.filter_files(readable, with_fallbacks=is_c)
    texts = _texts(form, files, selection)
    if not path:
        sys.stdout.write(texts[""])
        return
    for name, text in texts.items():
        replace_text(path / name, text)
    entries = sum(len(file.records) for file in files)
    size = sum(len(text.encode()) for text in texts.values())
    output.console(parsed.json).print(db_report.exported(path, files, entries, size))
    if parsed.json:
        output.print_json({"file": str(path), "format": form, "entries": entries, "bytes": size})


def _texts(form: str, files: Sequence[DeviceFile], selection: Selection) -> dict[str, str]:
    """Return what to write, by its path inside the output, which is empty for a single file."""
    if form in ("json", "csv"):
        return {"": entry_table.as_json(files) if form == "json" else entry_table.as_csv(files)}
    from clgemm_tuner.interop.c_export import header, library  # loads Mako

    with Console(stderr=True).status(
        "Rendering the kernels; --routine and --precision make this faster"
    ):
        if form == "c":
            return {"": header(files, selection)}
        is_for_any_device = not (selection.names or selection.attached)
        attached = _attached_devices() if is_for_any_device else selection.attached
        return library(files, replace(selection, attached=attached))


def _attached_devices() -> list[Device]:
    from clgemm_tuner.runtime.devices import attached_devices  # loads OpenCL
    from clgemm_tuner.runtime.features import probed

    try:
        return [probed(one.handle) for one in attached_devices()]
    except DeviceError:  # a library may be built on a machine that has no driver
        return []


def _compile(parsed: argparse.Namespace) -> None:
    database = _database(parsed)
    readable, errors = database.contents()
    devices = {file.device.identity: file.device for file in readable if not file.shipped}
    compiled = [(one, *database.compile_plans(one)) for one in devices.values()]
    removed = database.remove_plans_except([path for _, path, _ in compiled]) if not errors else []
    lines = db_report.compiled(database.folder, compiled, removed)
    print("\n".join(lines), file=sys.stderr if parsed.json else sys.stdout)
    if parsed.json:
        output.print_json(db_report.compile_document(compiled))
    _fail_for(errors.values())


def _merge(parsed: argparse.Namespace) -> None:
    database = DatabaseFolder(DATABASE_FLAG.read(parsed.database), compiles=False)
    merge = Merge(database)
    for source in parsed.sources:
        merge.merge_from(Path(source).expanduser())
    output.console(parsed.json).print("\n".join(db_report.merged(database.folder, merge.merged)))
    if parsed.json:
        output.print_json(db_report.merge_document(merge))
    _fail_for(merge.refusals)


def _remove(parsed: argparse.Namespace) -> None:
    selection, database = _selection(parsed), _database(parsed)
    if parsed.all and selection:
        raise UsageError("--all removes every entry; leave out either --all or the filters")
    if not (parsed.all or selection):
        raise UsageError(
            "say which entries to remove, with --device, --routine, --precision or --all"
        )
    readable, errors = database.contents()
    _fail_for(errors.values())  # a matching entry might survive in a file that cannot be read
    matching = [file for file in selection.filter_files(readable) if file.records]
    by_device: dict[object, list[DeviceFile]] = {}
    for file in matching:
        if not file.shipped:
            by_device.setdefault(file.device.identity, []).append(file)
    removed, superseded, failures = list[DeviceFile](), list[Path](), []
    for files in by_device.values():
        problems = {record.problem for file in files for record in file.records}
        try:
            if not parsed.dry_run:
                superseded += database.withdraw(files[0].device, problems, from_every_file=True)
            removed += files
        except DatabaseError as error:  # the other devices' removals must still be reported
            failures.append(error)
    shipped = sum(len(file.records) for file in matching if file.shipped)
    lines = db_report.removed(database.folder, removed, superseded, shipped, parsed.dry_run)
    print("\n".join(lines), file=sys.stderr if parsed.json else sys.stdout)
    if parsed.json:
        output.print_json(entry_table.documents(removed))
    _fail_for(failures)


def _fail_for(errors: Iterable[object]) -> None:
    """If there are errors, raise the first one, with the others listed below it."""
    if reasons := [str(error) for error in errors]:
        raise DatabaseError(reasons[0], log=db_report.abbreviated(reasons[1:]))


def _database(parsed: argparse.Namespace) -> DatabaseFolder:
    return DatabaseFolder(DATABASE_FLAG.read(parsed.database))


def _selection(parsed: argparse.Namespace) -> Selection:
    flags = read_flags([*_FILTERS, PLATFORM], vars(parsed))
    devices, platform = flags["device"] or [], flags["platform"]
    indices = [one for one in devices if not isinstance(one, str)]
    if platform is not None and not devices:
        indices = [None]
    return Selection(
        [one for one in devices if isinstance(one, str)],
        [_probed(platform, index) for index in indices],
        [
            catalog.routine(name).name if means_a_routine(_database(parsed), name) else name
            for name in flags["routine"] or ()
        ],
        flags["precision"] or (),
    )


def _probed(platform: int | None, index: DeviceChoice | None) -> Device:
    from clgemm_tuner.runtime.features import probed  # loads OpenCL

    return probed(working_device(platform, index).handle)
