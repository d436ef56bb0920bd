"""Options that mean the same on the command line and as keywords in Python."""

import cmath
import math
import numbers
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from clgemm_tuner.model.errors import UsageError

_YES, _NO = ("1", "true", "yes", "y", "on"), ("0", "false", "no", "n", "off", "none")


@dataclass(frozen=True)
class Flag:
    name: str
    default: Any
    parse: Callable[[Any], Any]  # takes text or a value; its ValueError says what would be right
    help: str
    most: int = 0  # of a size
    is_essential: bool = False  # a table of shapes must give it, and a command does
    alone: str | None = None  # what it means on the command line with no value, if it may lack one

    @property
    def spelling(self) -> str:
        """On the command line."""
        return "-" * min(len(self.name), 2) + self.name.replace("_", "-")

    def read(self, given: Any) -> Any:
        if given is None:
            return self.default
        try:
            return self.parse(given)
        except ValueError as error:
            shown = ",".join(map(str, given)) if isinstance(given, list) else given
            raise UsageError(f"{self.name} cannot be {shown!r}: give {error}") from None


def read_flags(flags: Sequence[Flag], given: Mapping[str, Any]) -> dict[str, Any]:
    """The value of each flag, whether given or not."""
    return {flag.name: flag.read(given.get(flag.name)) for flag in flags}


def refuse_unknown(flags: Sequence[Flag], given: Mapping[str, Any]) -> None:
    names = [flag.name for flag in flags]
    if unknown := [name for name in given if name not in names]:
        raise UsageError(f"there is no option {unknown[0]!r}; the options are {', '.join(names)}")


def whole_number(least: int, most: int | None = None) -> Callable[[Any], int]:
    def parse(given: Any) -> int:
        is_whole = isinstance(given, numbers.Integral) or str(given).strip().isdecimal()
        if (
            isinstance(given, bool)
            or not is_whole
            or int(given) < least
            or (most is not None and int(given) > most)
        ):
            upwards = "upwards" if most is None else f"to {most:,}"
            raise ValueError(f"a whole number from {least} {upwards}")
        return int(given)

    return parse


def real_number(
    wanted: str = "a finite number", holds: Callable[[float], bool] = lambda _: True
) -> Callable[[Any], float]:
    def parse(given: Any) -> float:
        try:
            number = float(given)
        except (TypeError, ValueError):
            raise ValueError(wanted) from None
        if not (math.isfinite(number) and holds(number)):
            raise ValueError(wanted)
        return number

    return parse


def any_number(given: Any) -> complex:
    """A float, unless it has an imaginary part."""
    wanted = "a finite number, such as 2 or 1+0.5j"
    try:
        number = complex(re.sub("i$", "j", "".join(str(given).split())))
    except ValueError:
        raise ValueError(wanted) from None
    if not cmath.isfinite(number):
        raise ValueError(wanted)
    return number if number.imag else number.real


def truth_of(given: Any) -> bool | None:
    """None if it is neither a yes nor a no."""
    word = re.sub(r"(?<=^[01])[.,]0+$", "", str(given).strip().casefold())
    return True if word in _YES else False if word in _NO else None


def switch(name: str, meaning: str) -> Flag:
    """Its value is 0 or 1, which a problem, a table and C can all hold."""

    def parse(given: Any) -> int:
        if (is_on := truth_of(given)) is None:
            raise ValueError("1 or 0, or yes or no")
        return int(is_on)

    return Flag(name, 0, parse, meaning, alone="1")


def each(parse: Callable[[str], Any], commas: bool = True) -> Callable[[list[str]], list[Any]]:
    """For a flag that is given several times."""
    return lambda given: [
        parse(part.strip()) for one in given for part in (one.split(",") if commas else [one])
    ]


def one_of(*choices: int | str) -> Callable[[Any], Any]:
    def parse(given: Any) -> Any:
        for choice in choices:
            if str(choice).casefold() == str(given).casefold():
                return choice
        raise ValueError(f"one of {', '.join(map(str, choices))}")

    return parse
