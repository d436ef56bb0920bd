"""What a GEMM does to each result before it stores it: add a bias, and apply an activation."""

from dataclasses import dataclass
from typing import Any, Self

from clgemm_tuner.model.element import Element
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag, one_of, truth_of
from clgemm_tuner.model.number_type import name_of, type_name
from clgemm_tuner.model.problem import Problem

_LIKE_C = "like_c"


def _bias(given: Any) -> str:
    if str(given) in ("", _LIKE_C):
        return str(given)
    if (is_wanted := truth_of(given)) is None:
        return type_name(given)
    return _LIKE_C if is_wanted else ""


BIAS = Flag(
    "bias", None, _bias, "add a vector to the result; of C's type, unless one is named", alone="yes"
)
ACTIVATION = Flag("activation", "none", one_of("none", "relu", "gelu"), "none, relu or gelu")
OPTIONS = (BIAS.name, ACTIVATION.name)


@dataclass(frozen=True)
class Epilogue:
    bias: str = ""  # its type
    activation: str = ""

    @classmethod
    def of(cls, problem: Problem) -> Self:
        return cls(*(str(problem.options.get(name, "")) for name in OPTIONS))

    @classmethod
    def choose(cls, element: Element, bias: str | None, activation: str) -> Self:
        """From the values of its flags."""
        chosen = cls(
            element.c_type if bias == _LIKE_C else bias or "",
            "" if activation == "none" else activation,
        )
        if chosen.bias not in ("", *_bias_types(element)):
            known = " or ".join(_bias_types(element))
            raise UsageError(f"a bias of {bias} cannot be added to {element.c_type}; give {known}")
        if chosen.activation not in ("", *_activations(element)):
            raise UsageError(f"{activation} is not defined for {element.c_type}; leave it out")
        return chosen

    @classmethod
    def fullest(cls, element: Element) -> Self:
        return cls(element.c_type, next(iter(_activations(element)), ""))

    def given_to(self, problem: Problem) -> Problem:
        others = {name: x for name, x in problem.options.items() if name not in OPTIONS}
        return Problem.of(problem.routine, problem.sizes, others | self.options)

    @property
    def options(self) -> dict[str, str]:
        """What a problem says of it."""
        return {name: value for name, value in vars(self).items() if value}

    def __bool__(self) -> bool:
        return bool(self.options)


def _bias_types(element: Element) -> list[str]:
    return list(dict.fromkeys([element.c_type, name_of(element.computed) or ""]))


def _activations(element: Element) -> list[str]:
    return [] if element.is_complex else ["relu"] if element.is_integer else ["gelu", "relu"]
