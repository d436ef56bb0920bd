"""Adds `Flag`s to an argparse parser."""

import argparse
import re
from collections.abc import Container, Mapping, Sequence
from typing import Any, NoReturn

from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag

_METAVARS = {"database": "DIR", "output": "DIR", "csv": "FILE", "t4": "FILE", "set": "PARAM=VALUE"}
_METAVARS |= {"scheduler": "ADDRESS", "budget": "TIME", "timeout": "TIME", "prior": "FILE"}
_REPEATABLE = ("set", "prior", "type", "algo", "tensor_algo")


class Parser(argparse.ArgumentParser):
    """An argparse parser that raises UsageError instead of exiting."""

    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        super().__init__(allow_abbrev=False, **settings)
        # Without this, argparse takes -1e-3 for a flag.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def add_flags(
    parser: argparse.ArgumentParser,
    title: str,
    flags: Sequence[Flag],
    short: Mapping[str, str] | None = None,
    repeatable: Container[str] = _REPEATABLE,
    metavars: Mapping[str, str] | None = None,
    listed: Container[str] = (),
) -> None:
    """Add the flags as one group of the help. Each accepts one dash or two, as in CLBlast.

    Their values stay text, for `Flag.read` to parse. A flag in `listed` takes several values in a
    row, and may also be repeated.
    """
    group, metavars = parser.add_argument_group(title), {**_METAVARS, **(metavars or {})}
    for flag in flags:
        settings: dict[str, Any] = {"dest": flag.name, "default": None}
        if flag.default is False:
            settings["action"] = "store_true"
        else:
            settings["metavar"] = metavars.get(flag.name, flag.name.split("_")[0].upper())
            settings["action"] = "append" if flag.name in repeatable else "store"
            if flag.name in listed:
                settings |= {"nargs": "+", "action": "extend"}
            elif flag.alone:
                settings |= {"nargs": "?", "const": flag.alone}
        shown, dashed = flag.spelling, flag.spelling.lstrip("-")
        default = (
            "" if flag.default is None or flag.default is False else f" (default: {flag.default})"
        )
        letter = [short[flag.name]] if short and flag.name in short else []
        group.add_argument(*letter, shown, help=flag.help + default, **settings)
        others = {dashes + name for dashes in ("-", "--") for name in (dashed, flag.name)} - {shown}
        group.add_argument(*sorted(others), help=argparse.SUPPRESS, **settings)


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--json",
        "-json",
        action="store_true",
        help="print the result as JSON, and all other output to stderr",
    )


def given(parsed: argparse.Namespace, flags: Sequence[Flag]) -> dict[str, Any]:
    """Return the unparsed value of each flag, which is None if the flag was not given."""
    return {flag.name: getattr(parsed, flag.name) for flag in flags}
