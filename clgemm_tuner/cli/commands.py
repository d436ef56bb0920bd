"""Every command, in the order of the help."""

from clgemm_tuner import __version__
from clgemm_tuner.cli import (
    bench,
    bringup,
    check,
    db,
    devices,
    profile,
    query,
    replay,
    report,
    tune,
    workload,
)
from clgemm_tuner.cli.parsing import Parser

_SUMMARY = "Tunes OpenCL kernels, and keeps the winners."
_EPILOG = "Start with `devices`, and then `xgemm`. Each command has a --help of its own."
_MODULES = (tune, workload, bench, profile, devices, query, db, replay, bringup, check, report)


def parser() -> Parser:
    top = Parser(prog="clgemm-tuner", description=_SUMMARY, epilog=_EPILOG)
    top.add_argument("--version", action="version", version=__version__)
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _MODULES:
        module.register(commands)
    return top
