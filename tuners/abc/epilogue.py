"""What a GEMM does to its sums before it stores them. `abc/epilogue.mako` has the code."""

from dataclasses import dataclass, replace
from typing import Any, Self

from clgemm_tuner.model.composition import RoutineCall
from clgemm_tuner.model.element import SCALES, Element
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.expression import Integer
from clgemm_tuner.model.flag import Flag, one_of, truth_of
from clgemm_tuner.model.number_type import type_name
from clgemm_tuner.model.problem import Options, Problem

from ..common.arguments import Arguments, ints, layout_value, operand
from .moduli import FIRST_PLANE

RESIDUE_TYPES = Element("int8", "int8", "int32")  # of a GEMM whose epilogue is `reduced`
_LIKE_C = "like_c"
_ACTIVATIONS = ("none", "relu", "gelu", "silu")


def _bias(given: Any) -> str:
    if str(given) in ("", _LIKE_C):
        return str(given)
    if (is_wanted := truth_of(given)) is None:
        return type_name(given)
    return _LIKE_C if is_wanted else ""


BIAS = Flag(
    "bias",
    None,
    _bias,
    "add a bias vector to the result; a value names its type (default: that of C)",
    alone="yes",
)
ACTIVATION = Flag("activation", "none", one_of(*_ACTIVATIONS), "none, relu, gelu or silu")


def _scale(given: Any) -> str:
    """Parse a word of `SCALES`, or its number there."""
    if (is_wanted := truth_of(given)) is not None:
        return SCALES[is_wanted]
    return SCALES[2] if str(given).strip() == "2" else str(one_of(*SCALES)(given))


SCALE_FLAGS = tuple(
    Flag(f"scale_{name}", "none", _scale, f"none, scalar, or vector for a scale for each {line}")
    for name, line in (("a", "row of op(A)"), ("b", "column of op(B)"))
)


@dataclass(frozen=True)
class Epilogue:
    bias: str = ""  # the name of its type
    activation: str = ""
    scale_a: str = ""  # "scalar" or "vector"
    scale_b: str = ""
    reduced: int = 0  # 1 to store each sum's residue, which only the `ozaki` variant asks for

    @classmethod
    def of(cls, problem: Problem) -> Self:
        options: dict[str, Any] = problem.options
        return cls(**{name: options[name] for name in options.keys() & vars(cls())})

    @classmethod
    def choose(cls, element: Element, options: Options) -> Self:
        """Return the epilogue that a user asks for, or raise UsageError if it is not supported."""
        bias, activation = (str(options.get(x.name) or "") for x in (BIAS, ACTIVATION))
        scales = {x.name: str(options.get(x.name, "")).removeprefix("none") for x in SCALE_FLAGS}
        if any(scales.values()) and not _can_scale(element):
            raise UsageError(f"only sums in float can be scaled, not those of {element}; use alpha")
        if (word := activation.casefold() or "none") not in _ACTIVATIONS:
            known = ", ".join(_ACTIVATIONS)
            raise UsageError(f"activation cannot be {activation!r}: give one of {known}")
        chosen = cls(element.c_type if bias == _LIKE_C else bias, "" if word == "none" else word)
        if chosen.bias not in ("", *_bias_types(element)):
            known = " or ".join(_bias_types(element))
            raise UsageError(
                f"a bias of type {bias} cannot be added to {element.c_type}; give {known}"
            )
        if chosen.activation not in ("", *_activations(element)):
            raise UsageError(f"{activation} is not defined for {element.c_type}; leave it out")
        return replace(chosen, scale_a=scales["scale_a"], scale_b=scales["scale_b"])

    @classmethod
    def most_complete(cls, element: Element) -> Self:
        scale = "vector" * _can_scale(element)
        return cls(element.c_type, next(iter(_activations(element)), ""), scale, scale)

    @property
    def scales(self) -> dict[str, str]:
        """The kind of each scale that it has, by the name of that operand."""
        return {x.name: kind for x in SCALE_FLAGS if (kind := getattr(self, x.name))}

    def applied_to(self, problem: Problem) -> Problem:
        return problem.without_options(*vars(self)).with_options(self.options)

    def passed_to(self, call: RoutineCall, *corner: Integer) -> RoutineCall:
        """Return the call with this epilogue. Its C starts at this row, column and matrix."""
        call = replace(call, problem=self.applied_to(call.problem))
        if not self.bias:
            return call
        steps = {f"bias_{kind}": layout_value("bias", kind) for kind in ("inc", "ld", "stride")}
        skipped = (x * y for x, y in zip(steps.values(), corner, strict=True))
        values = (*steps.items(), ("bias_offset", sum(skipped, layout_value("bias", "offset"))))
        return replace(call, values=call.values + values, buffers=(*call.buffers, ("bias", "bias")))

    @property
    def arguments(self) -> Arguments:
        """The kernel arguments that `abc/epilogue.mako` declares."""
        bias = operand("bias", "inc", "ld", "stride") if self.bias else ()
        scales = (one for name in self.scales for one in operand(name, "inc", "stride"))
        return (*bias, *scales, *ints(FIRST_PLANE) * self.reduced)

    @property
    def options(self) -> dict[str, int | str]:
        """The options by which a problem records it."""
        return {name: value for name, value in vars(self).items() if value}

    def __bool__(self) -> bool:
        return bool(self.options)


def _can_scale(element: Element) -> bool:
    return element.accumulator_type.name == "float"


def _bias_types(element: Element) -> list[str]:
    return list(dict.fromkeys([element.c_type, element.accumulator_type.name]))


def _activations(element: Element) -> list[str]:
    if element.is_complex:
        return []
    return ["relu"] if element.is_integer else ["gelu", "silu", "relu"]
