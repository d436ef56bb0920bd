"""The `query` command, which shows the kernel that would run for a problem, and why."""

import argparse
from typing import Any

from clgemm_tuner import catalog
from clgemm_tuner.cli import output
from clgemm_tuner.cli.device_flag import DEVICE, PLATFORM, working_device
from clgemm_tuner.cli.parsing import add_flags, add_json_flag, given
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.flag import read_flags
from clgemm_tuner.model.printable import printable
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.device_file import entry_record
from clgemm_tuner.store.explain import explain_answer, is_from_another_driver, steps, tuning_command
from clgemm_tuner.store.lookup import Database
from clgemm_tuner.store.selection import files_named_like
from clgemm_tuner.tuning.options import DATABASE_FLAG

_SUMMARY = "show which kernel would run for a problem, and why"
_SOURCE_FLAGS = (PLATFORM, DEVICE, DATABASE_FLAG)


def register(commands: Any) -> None:
    parser = commands.add_parser("query", help=_SUMMARY, description=_SUMMARY)
    routines = parser.add_subparsers(title="routines", metavar="ROUTINE", required=True)
    for routine in catalog.routines().values():
        aliases = [x for x, name in catalog.spellings().items() if x != name == routine.name]
        one = routines.add_parser(
            routine.name, aliases=aliases, help=routine.summary, description=_SUMMARY
        )
        add_json_flag(one)
        add_flags(one, "the problem", [*routine.problem_flags, *routine.scalar_flags])
        add_flags(one, "the device and the database", _SOURCE_FLAGS)
        one.set_defaults(run=run, routine=routine)


def run(parsed: argparse.Namespace) -> None:
    routine: LibraryRoutine = parsed.routine
    flags = read_flags(routine.problem_flags, vars(parsed))
    read_flags(routine.scalar_flags, vars(parsed))  # only to validate them
    problem, source = (
        routine.problem(**flags),
        read_flags(_SOURCE_FLAGS, given(parsed, _SOURCE_FLAGS)),
    )
    asked, command = source["device"], tuning_command(routine, problem)
    if not isinstance(asked, str):
        from clgemm_tuner.runtime.devices import device_flags  # loads OpenCL

        asked = working_device(source["platform"], asked).handle
        command += device_flags(asked)
    database = DatabaseFolder(source["database"])
    device, sources = database.find(asked, routine)
    answer = Database(database.folder).lookup(asked, routine.name, **flags)

    console = output.console(parsed.json)
    console.print(f"{routine.describe(problem)} on {printable(device.name)}")
    if not sources.knows_limits:
        console.print(printable(_unknown_name(device.name, database)))
    console.print("\n".join(explain_answer(routine, device, answer, command)))
    if parsed.json:
        output.print_json(
            {
                "device": device.name,
                "problem": problem.to_json(),
                "variant": answer.variant,
                "parameters": answer.parameters,
                "match": answer.match,
                "entry": answer.entry and _record(answer.entry),
                "from_another_driver": is_from_another_driver(answer, device),
                "steps": [{"step": one.name, "outcome": one.outcome} for one in steps(answer)],
                "skipped": [
                    _record(entry) | {"step": step, "reason": reason}
                    for entry, reason, step in answer.skipped
                ],
            }
        )


def _unknown_name(name: str, database: DatabaseFolder) -> str:
    alike = dict.fromkeys(
        repr(file.device.name) for file in files_named_like(name, database.files())
    )
    hint = f"; did you mean {' or '.join(alike)}?" if alike else ""
    return f"note:    the database has no device of this name, so a portable kernel is chosen{hint}"


def _record(entry: Entry) -> dict[str, Any]:
    origin = {"device": entry.device and entry.device.name, "shipped": entry.shipped}
    return entry_record(entry) | origin
