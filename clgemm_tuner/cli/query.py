"""The `query` command, which shows the kernel that would run for a problem, and why."""

import argparse
import re
import shlex
from collections.abc import Sequence
from typing import Any

from clgemm_tuner import catalog
from clgemm_tuner.cli import output
from clgemm_tuner.cli.device_flag import DEVICE, PLATFORM, working_device
from clgemm_tuner.cli.parsing import Parser, add_flags, add_json_flag, given
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.flag import Flag, read_flags
from clgemm_tuner.model.printable import printable
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.device_file import entry_record
from clgemm_tuner.store.explain import explain_answer, is_from_another_driver, steps, tuning_command
from clgemm_tuner.store.lookup import look_up, means_a_routine
from clgemm_tuner.store.selection import files_named_like
from clgemm_tuner.tuning.options import DATABASE_FLAG

_SUMMARY = "show which kernel would run for a problem, and why"
_OWN_KERNELS = (
    "For a kernel of your own, give the name under which it was stored, and the items of its "
    "problem as flags: query blur --width 1920 --edges clamp."
)
_ITEM = re.compile(r"--?(?P<name>[A-Za-z_][\w-]*)(=(?P<value>.+))?")
_SOURCE_FLAGS = (PLATFORM, DEVICE, DATABASE_FLAG)


def register(commands: Any) -> None:
    parser = commands.add_parser("query", help=_SUMMARY, description=_SUMMARY, epilog=_OWN_KERNELS)
    routines = parser.add_subparsers(title="routines", metavar="ROUTINE", required=True)
    for routine in catalog.routines().values():
        relatives = ", ".join(catalog.relatives(routine.name))
        meaning = f"{routine.summary} (also as {relatives})" if relatives else routine.summary
        one = routines.add_parser(routine.name, help=meaning, description=_SUMMARY)
        if commands.is_wanted("query", routine.name):
            _add_arguments(one, [*routine.problem_flags, *routine.scalar_flags])


def is_for_an_own_kernel(words: Sequence[str]) -> bool:
    """Return whether the words after `query` start with the name of a kernel of the user's own."""
    if not words or words[0].startswith("-"):
        return False
    parser = Parser(add_help=False)
    add_flags(parser, "", [DATABASE_FLAG])
    folder = DATABASE_FLAG.read(parser.parse_known_args(words[1:])[0].database)
    return not means_a_routine(DatabaseFolder(folder), words[0])


def parse_for_an_own_kernel(name: str, *words: str) -> argparse.Namespace:
    """Parse the words after `query`. Any flag that it does not know is an item of the problem."""
    parser = Parser(prog="clgemm-tuner query KERNEL", description=_SUMMARY, epilog=_OWN_KERNELS)
    _add_arguments(parser, [])
    known, items, others = {"json", "help", *(x.name for x in _SOURCE_FLAGS)}, {}, []
    pending = list(reversed(words))
    while pending:
        found = _ITEM.fullmatch(word := pending.pop())
        if found and found["name"] not in known and (found["value"] or pending):
            items[found["name"].replace("-", "_")] = found["value"] or pending.pop()
        else:
            others.append(word)
    return parser.parse_args(others, argparse.Namespace(items=items, given_name=name))


def _add_arguments(parser: argparse.ArgumentParser, flags: Sequence[Flag]) -> None:
    add_json_flag(parser)
    add_flags(parser, "the problem", flags)
    add_flags(parser, "the device and the database", _SOURCE_FLAGS)
    parser.set_defaults(run=run, known=flags, items={})


def run(parsed: argparse.Namespace) -> None:
    name, flags = parsed.given_name, given(parsed, parsed.known) | parsed.items
    source = read_flags(_SOURCE_FLAGS, given(parsed, _SOURCE_FLAGS))
    asked, more_flags = source["device"], ""
    if not isinstance(asked, str):
        from clgemm_tuner.runtime.devices import device_flags  # loads OpenCL

        asked = working_device(source["platform"], asked).handle
        more_flags = device_flags(asked)
    if source["database"]:
        more_flags += f" --database {shlex.quote(str(source['database']))}"
    if isinstance(asked, str):
        more_flags += "  # where that device is attached"
    database = DatabaseFolder(source["database"])
    answer, routine, problem, device, sources = look_up(database, asked, name, flags)
    command = tuning_command(routine, problem) + printable(more_flags) * bool(parsed.known)

    console = output.console(parsed.json)
    shares = f"{name} runs as " if parsed.known and catalog.form_of(name) else ""
    console.print(f"{shares}{routine.describe(problem)} on {printable(device.name)}")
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
                "predictions": [
                    {"variant": one.variant, "parameters": one.parameters, "time_ms": time_ms}
                    for one, time_ms in answer.predictions
                ],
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
