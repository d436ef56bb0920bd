"""`query`: what the runtime would launch for a problem, and why."""

import argparse
from typing import Any

from clgemm_tuner import catalog
from clgemm_tuner.cli import output
from clgemm_tuner.cli.parsing import add_flags, add_json_flag, given
from clgemm_tuner.model.flag import read_flags
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.store.account import account, tuning_command
from clgemm_tuner.store.database import Database
from clgemm_tuner.store.device_file import entry_record
from clgemm_tuner.tuning.options import DATABASE_FLAG, DEVICE_FLAGS

_SUMMARY = "show what the runtime would launch for a problem, and why"
_PLACE_FLAGS = (*DEVICE_FLAGS, DATABASE_FLAG)


def register(commands: Any) -> None:
    parser = commands.add_parser("query", help=_SUMMARY, description=_SUMMARY)
    routines = parser.add_subparsers(title="routines", metavar="ROUTINE", required=True)
    for routine in catalog.routines().values():
        one = routines.add_parser(routine.name, help=routine.summary, description=_SUMMARY)
        add_json_flag(one)
        add_flags(one, "the problem", [*routine.problem_flags, *routine.scalar_flags])
        add_flags(one, "where to look", _PLACE_FLAGS)
        one.set_defaults(run=run, routine=routine)


def run(parsed: argparse.Namespace) -> None:
    from clgemm_tuner.runtime.devices import choose_device, device_flags  # loads OpenCL
    from clgemm_tuner.tuning.runners.worker import fault_in_worker

    routine: LibraryRoutine = parsed.routine
    flags = read_flags(routine.problem_flags, vars(parsed))
    read_flags(routine.scalar_flags, vars(parsed))  # they change no answer, but must make sense
    problem, place = routine.problem(**flags), read_flags(_PLACE_FLAGS, given(parsed, _PLACE_FLAGS))
    attached = choose_device(place["platform"], place["device"], fault_in_worker)
    device = attached.device
    answer = Database(place["database"]).lookup(attached.handle, routine.name, **flags)
    found, command = answer.entry, tuning_command(routine, problem) + device_flags(attached.handle)

    console = output.console(parsed.json)
    console.print(f"{routine.describe(problem)} on {device.name}")
    console.print("\n".join(account(routine, answer, command)))
    if parsed.json:
        output.print_json(
            {
                "device": device.name,
                "problem": problem.to_json(),
                "variant": answer.variant,
                "parameters": answer.parameters,
                "match": answer.match,
                "entry": found and entry_record(found) | {"shipped": found.shipped},
                "skipped": [entry_record(one) | {"reason": why} for one, why in answer.skipped],
            }
        )
