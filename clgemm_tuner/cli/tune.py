"""The tuning commands: one for each routine of the catalog."""

import argparse
from typing import TYPE_CHECKING, Any

from clgemm_tuner import catalog
from clgemm_tuner.cli import each_device, output, tune_report
from clgemm_tuner.cli.parsing import add_flags, add_json_flag, given
from clgemm_tuner.tuning.options import LIBRARY_FLAGS, TUNING_FLAGS

if TYPE_CHECKING:
    from clgemm_tuner.tuning.device_groups import DeviceRun


def register(commands: Any) -> None:
    for routine in catalog.routines().values():
        summary = f"tune {routine.summary}"
        share = "all" if routine.default_fraction == 1 else f"one in {routine.default_fraction:g}"
        epilog = f"By default it tries {share} of the configurations."
        epilog += f" Its variants are {', '.join(routine.variants)}."
        if relatives := catalog.relatives(routine.name):
            epilog += f" Its entries also serve {', '.join(relatives)}."
        parser = commands.add_parser(routine.name, help=summary, description=summary, epilog=epilog)
        if not commands.is_wanted(routine.name):
            continue
        add_json_flag(parser)
        groups = {
            "the problem": (*routine.problem_flags, *routine.scalar_flags),
            "the search": TUNING_FLAGS,
            "another library": LIBRARY_FLAGS if catalog.in_libraries(routine.name) else (),
        }
        for title, flags in groups.items():
            add_flags(parser, title, flags)
        known = [flag for flags in groups.values() for flag in flags]
        parser.set_defaults(run=run, routine=routine, known=known)


def run(parsed: argparse.Namespace) -> bool:
    """Run the command, and return False if it was interrupted."""
    from clgemm_tuner.tuning.library import prepare_search  # loads OpenCL

    options, search = prepare_search(parsed.routine.name, given(parsed, parsed.known), True)
    console, name = output.console(parsed.json), parsed.routine.name
    if catalog.form_of(parsed.given_name):
        console.print(f"{parsed.given_name} shares the entries of {name}, so this tunes {name}.")

    def work(device_run: "DeviceRun") -> dict[str, Any]:
        return tune_report.report(search(device_run), console, device_run.options)

    return each_device.run(options, parsed.began, parsed.json, work) is not None
