"""The XY routine y += alpha x. The other operations that write vectors also run its winners."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import Element
from clgemm_tuner.model.interface import Intent, Interface, OperandSpec
from clgemm_tuner.model.plan import Kernel, Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import N, element_of, longs, operand_arguments, scalars
from ..common.case import Arrays
from . import rotations
from .vector import Chunked, Interleaved, VectorCase, VectorRoutine, VectorVariant, implied_options

_IN, _OUT, _INOUT = Intent.IN, Intent.OUT, Intent.INOUT
_IMPLIED = implied_options("axpy")
# For a precision, the types of the conversion on which its winners are checked.
_CHECKED_CONVERSIONS = {
    16: ("half", "bfloat16"),
    32: ("float", "half"),
    64: ("double", "half"),
    3232: ("float", "complex_float"),
    6464: ("complex_double", "complex_float"),
}


def _elementwise(*scalar_names: str, skips: bool = False, **intents: Intent) -> Interface:
    vectors = (OperandSpec(name, (N,), intent) for name, intent in intents.items())
    return Interface(
        *vectors, scalars=scalar_names, skipped_without_alpha=skips, is_elementwise=True
    )


_INTERFACES = {
    "axpy": _elementwise("alpha", x=_IN, y=_INOUT, skips=True),
    "scal": _elementwise("alpha", x=_INOUT),  # it multiplies even by 0, and so keeps NaN
    "copy": _elementwise(x=_IN, y=_OUT),
    "swap": _elementwise(x=_INOUT, y=_INOUT),
    "had": _elementwise("alpha", "beta", x=_IN, y=_IN, z=_INOUT),
    **rotations.INTERFACES,
}


def _operation(problem: Problem) -> str:
    return str((_IMPLIED | problem.options)["operation"])


class AxpyCase(VectorCase):
    @staticmethod
    def declare(problem: Problem) -> Interface:
        return _INTERFACES[_operation(problem)]

    @property
    def relative_bound(self) -> float:
        if _operation(self.problem) in rotations.GENERATORS:
            return rotations.ROUNDINGS * element_of(self.problem).roundoff
        return super().relative_bound

    def adjust(self, arrays: Arrays) -> None:
        rotations.adjust(_operation(self.problem), arrays)

    def results(self, arrays: Arrays) -> Arrays:
        match operation := _operation(self.problem):
            case "axpy":
                return {"y": arrays["y"] + self.alpha * arrays["x"]}
            case "scal":
                return {"x": self.alpha * arrays["x"]}
            case "copy":
                return {"y": arrays["x"]}
            case "swap":
                return {"x": arrays["y"], "y": arrays["x"]}
            case "had":
                x, y = arrays["x"], arrays["y"]
                product = self.alpha * (x * y) if self.alpha else np.zeros_like(x)
                return {"z": product + self.beta * arrays["z"] if self.beta else product}
        return rotations.results(operation, arrays, self.alpha.real, self.beta)


class _AxpyKernel(VectorVariant):
    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        operation, interface = _operation(problem), AxpyCase.declare(problem)
        element, specs = element_of(problem), interface.operands.values()
        if operation in rotations.GENERATORS:
            return rotations.generator_plan(operation, element)
        operands = "".join(one.name for one in specs if one.shape == (N,))
        arguments = (
            *longs(N),
            *scalars(problem, *interface.scalars),
            *operand_arguments(specs),
        )
        launches = []
        for names, groups, when in self.kernel_forms(device, problem, config, operands):
            if element.a_type == element.c_type:
                source = render(
                    "xy/axpy.mako", operation=operation, scalars=interface.scalars, **names
                )
            else:
                source = _conversion(names)
            kernel, items = Kernel(f"{operation}_vectors", source), names["group"]
            launches.append(Launch(kernel, (groups * items,), (items,), arguments, when))
        return Plan(tuple(launches))


def _conversion(names: dict[str, Any]) -> str:
    """Return the source of a copy between types. It treats a complex number as two real ones."""
    element = names["element"]
    a_type, c_type = (x.removeprefix("complex_") for x in (element.a_type, element.c_type))
    parts = {"x_parts": 2 if element.input_type.part else 1, "y_parts": element.parts}
    of_parts = Element(a_type, c_type, "float")
    return render("xy/convert.mako", **names | parts | {"element": of_parts})


class InterleavedAxpy(Interleaved, _AxpyKernel):
    pass


class ChunkedAxpy(Chunked, _AxpyKernel):
    pass


class Axpy(VectorRoutine):
    name = "xaxpy"
    summary = "y += alpha x"
    case_type = AxpyCase
    implied_options = _IMPLIED
    operations = tuple(_INTERFACES)
    strided_operations = ("axpy", "swap")

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        a_type, c_type = _CHECKED_CONVERSIONS[int(problem.options["precision"])]
        conversion = {"operation": "copy", "a_type": a_type, "c_type": c_type}
        return [*super().spot_checks(problem), *self.checks_with_vectors(problem, conversion)]


ROUTINES = (Axpy(InterleavedAxpy(), ChunkedAxpy()),)
