"""The base class of the built-in routines.

It derives a routine's flags, problems, test cases and C calls from the routine's `Interface`.
CONTRIBUTING.md shows how to write a subclass.
"""

import dataclasses
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from clgemm_tuner.model.call_terms import CallTerms
from clgemm_tuner.model.case import Case
from clgemm_tuner.model.composition import AnyPlan
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import ELEMENTS, TYPE_OPTIONS, Element
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.expression import Condition, Expression
from clgemm_tuner.model.flag import Flag, any_number, one_of
from clgemm_tuner.model.interface import Intent, Interface, letters_of
from clgemm_tuner.model.number_type import NUMBER_TYPES, PRECISIONS, limits, precision_parser
from clgemm_tuner.model.problem import Options, Problem
from clgemm_tuner.model.routine import LibraryRoutine, Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Candidate, Config
from clgemm_tuner.model.workload import Shape

from .arguments import element_of
from .case import BlasCase, declared_interface
from .gpu_families import FAMILIES, REGISTERS_256, SUB_GROUP_8
from .intel_registers import (
    register_config,
    sub_group_sizes,
    with_register_parameters,
    with_register_settings,
    would_spill,
)

DEFAULT_PRECISION = 32
_LAYOUT = Flag("layout", "col", one_of("col", "row"), "col for column-major, or row for row-major")
_SCALAR_FLAGS = {
    "alpha": Flag("alpha", 2.0, any_number, "the alpha of BLAS, in the calls that are timed"),
    "beta": Flag("beta", 2.0, any_number, "the beta of BLAS, in the calls that are timed"),
}
_MEANINGS = {
    "side": "L if A is the left factor, or R if it is the right one",
    "uplo": "L if the lower triangle is stored, or U if the upper one is",
    "diag": "U if the diagonal is all ones and is not read, or else N",
}
# What one differing option adds to the distance between two problems.
_TRANSPOSE_DISTANCE, _CONJUGATION_DISTANCE = 0.25, 0.01
_LETTER_DISTANCES = {"side": 0.5, "uplo": 0.125, "diag": 0.01}
_SPLIT_SINGLE = Element("float", "float", "split")
_MIN_SIZE_OF_A_SPECIAL_CHECK = 1000  # the product of the sizes


class BlasRoutine(LibraryRoutine):
    """A subclass sets `name`, `summary`, `sizes` and `case_type`, which declares the operands."""

    case_type: type[BlasCase]
    types: Sequence[str] = tuple(one.name for one in PRECISIONS.values())
    option_flags: Sequence[Flag] = ()  # the options other than the precision, layout and letters
    case_flags: Sequence[Flag] = ()  # the fields of the timed case other than alpha and beta
    # The options with which a call has every optional operand. The C header has fields for all.
    all_operand_options: Options = MappingProxyType({})
    avoids_spills = True  # on an Intel GPU, a default that would spill gives way to the next

    def __init__(self, *variants: Variant) -> None:
        self.variants = {variant.name: variant for variant in variants}
        interface = self.interface({})
        operands = interface.operands.values()
        self.transposes = [one.trans_option for one in operands if one.trans]
        self.letters = list(interface.letters)
        self.spot_check_betas = (0, 3) if "beta" in interface.scalars else (0,)
        sizes = {Expression(size.name) for size in self.sizes}
        has_matrix = any(x.shape[1:] and sizes.issuperset(x.shape[-2:]) for x in operands)
        required = [flag for flag in self.option_flags if flag.is_essential]
        required += [size.flag for size in self.sizes if size.flag.is_essential]
        self.problem_flags = (
            self._precision_flag(),
            *required,
            *[_LAYOUT] * has_matrix,
            *map(_letter_flag, self.letters),
            *(size.flag for size in self.sizes if not size.flag.is_essential),
            *(flag for flag in self.option_flags if not flag.is_essential),
        )
        self.scalar_flags = (*(_SCALAR_FLAGS[x] for x in interface.scalars), *self.case_flags)

    def interface(self, options: Options) -> Interface:
        return declared_interface(self.case_type, Problem.of(self.name, {}, options))

    @property
    def feature_names(self) -> set[str]:
        return super().feature_names | {SUB_GROUP_8, REGISTERS_256}

    @property
    def family_devices(self) -> list[Device]:
        return [*super().family_devices, *(x.least_member for x in FAMILIES if x.sub_groups)]

    def has_register_parameters(self, variant: Variant, device: Device) -> bool:
        """Return whether the variant gets Intel's parameters, unless it chooses for itself."""
        chooses = variant.is_plugin or variant.uses_tensor_cores
        return not chooses and bool(sub_group_sizes(device))

    def space(self, variant: Variant, device: Device, problem: Problem) -> Space:
        own = variant.space(device, problem)
        if not self.has_register_parameters(variant, device):
            return own
        return with_register_parameters(device, own, type(variant).held_bytes != Variant.held_bytes)

    def completed(
        self, variant: Variant, device: Device, problem: Problem, start: Config
    ) -> Config:
        if not self.has_register_parameters(variant, device):
            return start
        return {**start, **register_config(device, variant.held_bytes(problem, start))}

    def defaults(self, device: Device, problem: Problem) -> Iterator[tuple[Condition, Candidate]]:
        """Leave out those that would spill on an Intel GPU. A search still tries them."""
        for condition, candidate in super().defaults(device, problem):
            variant = self.variants[candidate.variant]
            if not (
                self.avoids_spills
                and self.has_register_parameters(variant, device)
                and would_spill(device, variant.held_bytes(problem, candidate.parameters))
            ):
                yield condition, candidate

    def plan(self, device: Device, problem: Problem, candidate: Candidate) -> AnyPlan:
        plan = super().plan(device, problem, candidate)
        if not self.has_register_parameters(self.variants[candidate.variant], device):
            return plan
        return with_register_settings(plan, candidate.parameters)

    def problem(self, **flags: Any) -> Problem:
        sizes = {size.name: flags[size.name] for size in self.sizes}
        names = (*self.letters, *(flag.name for flag in self.option_flags))
        options = {name: flags[name] for name in names if name not in TYPE_OPTIONS}
        if flags.get("layout") == "row":
            self.to_column_major(sizes, options)
        return self.make_problem(sizes, self.element(flags), options)

    def to_column_major(self, sizes: dict[str, int], options: dict[str, Any]) -> None:
        """Change a row-major problem, in place, to the column-major one on the same memory."""
        if {"m", "n"} <= sizes.keys():
            sizes["m"], sizes["n"] = sizes["n"], sizes["m"]
        for name in options.keys() & {"side", "uplo"}:
            options[name] = letters_of(name).replace(options[name], "")

    def element(self, flags: Mapping[str, Any]) -> Element:
        """Return the types that the parsed flags ask for."""
        return ELEMENTS[flags["precision"]]

    def make_problem(self, sizes: Mapping[str, int], element: Element, options: Options) -> Problem:
        letters = {name: str(options.get(name, letters_of(name)[0])) for name in self.letters}
        if not element.is_complex:  # conjugation does nothing to real numbers
            letters = {name: letter.replace("C", "T") for name, letter in letters.items()}
        checked = {size.name: size.checked(sizes[size.name]) for size in self.sizes}
        return Problem.of(self.name, checked, {**element.options, **options, **letters})

    def cases(self, problem: Problem, **scalars: Any) -> Sequence[BlasCase]:
        timed = self.case_type(problem, conjugated=self._conjugated(problem), **scalars)
        alpha_and_beta = {name: x for name, x in scalars.items() if name in _SCALAR_FLAGS}
        _require_usable(problem, alpha_and_beta)
        _require_checkable(timed, alpha_and_beta)
        return _with_exact_case(timed)

    def cases_of(self, shape: Shape) -> Sequence[BlasCase]:
        return _with_exact_case(self.case_type(shape.problem, **self.case_fields(shape)))

    def case_fields(self, shape: Shape) -> dict[str, Any]:
        """Return the fields of the case for a workload's shape."""
        scalars = {name: getattr(shape, name) for name in self.interface({}).scalars}
        _require_usable(shape.problem, scalars)
        return scalars | {"conjugated": self._conjugated(shape.problem)}

    def spot_check(
        self, problem: Problem, sizes: Sequence[int], options: Options, **fields: Any
    ) -> Case:
        """Return an exact case with the problem's types. `sizes` are in their declared order."""
        named = dict(zip((size.name for size in self.sizes), sizes, strict=True))
        other = Problem.of(self.name, named, {**problem.options, **options})
        alpha = 1 - 2j if element_of(problem).is_complex else -2
        return self.case_type(other, alpha, exact=True, **fields)

    def special_checks(self, problem: Problem) -> Sequence[Case]:
        """Return small spot checks with a special value, so that no other kernel is needed."""
        element, by_options = element_of(problem), defaultdict[object, list[BlasCase]](list)
        if element.input_type.kind == "integer":
            return ()
        # Where one product is computed as several, infinity may correctly give NaN.
        keeps_infinity = not element.is_complex and element != _SPLIT_SINGLE
        for case in sorted(self.spot_checks(problem), key=lambda one: sum(one.buffer_bytes)):
            assert isinstance(case, BlasCase)
            is_large = math.prod(case.problem.sizes.values()) >= _MIN_SIZE_OF_A_SPECIAL_CHECK
            if case.exact and is_large and "activation" not in case.problem.options:
                by_options[case.problem.option_items].append(case)
        return [
            dataclasses.replace(case, special=special)
            for cases in by_options.values()
            for case in cases[:2]
            for special in (("nan", "inf") if keeps_infinity else ("nan",))
        ]

    def elements_moved(self, problem: Problem) -> int:
        """Return the elements that a call reads and writes, or 0 to report no bandwidth."""
        interface = self.interface(problem.options)
        return sum(
            math.prod(shape) * (2 if interface.operands[name].intent is Intent.INOUT else 1)
            for name, shape in interface.array_shapes(problem.sizes).items()
            if shape
        )

    def multiply_adds(self, problem: Problem) -> int:
        """Return the multiply-adds in a call, or 0 to report no GFLOPS."""
        return 0

    def rates(self, problem: Problem, time_ms: float) -> dict[str, float]:
        element = element_of(problem)
        amounts = {
            "gbps": self.elements_moved(problem) * element.size,
            "gflops": 2 * self.multiply_adds(problem) * element.parts**2,
        }
        return {unit: amount / time_ms / 1e6 for unit, amount in amounts.items() if amount}

    def dense_values(self, problem: Problem) -> dict[str, int]:
        return self.case_type(problem).values

    def call_terms(self, problem: Problem) -> CallTerms:
        return CallTerms.of(self.interface({**problem.options, **self.all_operand_options}))

    def option_combinations(self, problem: Problem) -> Iterator[dict[str, int | str]]:
        for letters in itertools.product(*map(letters_of, self.letters)):
            yield problem.options | dict(zip(self.letters, letters, strict=True))

    def planned_as(self, problem: Problem) -> Problem:
        """Return the problem with T for C, since conjugation is a kernel argument."""
        options = {name: "T" if x == "C" else x for name, x in problem.options.items()}
        return Problem.of(self.name, problem.sizes, options)

    def usual_problems(self) -> list[Problem]:
        codes = filter(None, (NUMBER_TYPES[name].precision for name in self.types))
        return [self.read_problem({"precision": code}) for code in codes]

    def extension(self, problem: Problem) -> str | None:
        return element_of(problem).extension

    def require(self, device: Device, problem: Problem) -> None:
        device.require_long()
        element = element_of(problem)
        if element.extension and element.extension not in device.extensions:
            raise UsageError(
                f"{device.name} does not support {element}, since it lacks "
                f"{element.extension}; use single precision or another device"
            )

    def options_distance(self, problem: Problem, other: Problem) -> float | None:
        options = problem.options
        if other.options.keys() != options.keys():
            return None
        pairs = {name: {x, other.options[name]} for name, x in options.items()}
        differing = {name: pair for name, pair in pairs.items() if len(pair) == 2}
        if any(x not in self.letters or y - set(letters_of(x)) for x, y in differing.items()):
            return None
        return sum(
            _LETTER_DISTANCES.get(name, _TRANSPOSE_DISTANCE if "N" in x else _CONJUGATION_DISTANCE)
            for name, x in differing.items()
        )

    def describe(self, problem: Problem) -> str:
        values = problem.to_json()
        names = (size.name for size in self.sizes if size.name != "batch")
        shape = "x".join(str(values[name]) for name in names if name in values)
        letters = "".join(str(values.get(name, "")) for name in self.letters)
        batch = f", batch {values['batch']}" if values.get("batch", 1) != 1 else ""
        return f"{self.name} {shape} {letters}".strip() + f"{batch}, {element_of(problem)}"

    def _precision_flag(self) -> Flag:
        types = [NUMBER_TYPES[name] for name in self.types]
        codes = ", ".join(str(one.precision) for one in types if one.precision)
        names = ", ".join(one.short_name for one in types)
        parse = precision_parser(*self.types)
        codes = codes.replace("3232, 6464", "3232 and 6464 for complex")
        return Flag("precision", DEFAULT_PRECISION, parse, f"{codes}, or a name: {names}")

    def _conjugated(self, problem: Problem) -> str:
        operands = self.interface(problem.options).operands.values()
        return "".join(one.name for one in operands if one.trans == "C")


def _letter_flag(name: str) -> Flag:
    matrix = name.removeprefix("trans_").upper()
    meaning = f"N for {matrix}, T for its transpose, or C for its conjugate transpose"
    return Flag(name, letters_of(name)[0], one_of(*letters_of(name)), _MEANINGS.get(name, meaning))


def _with_exact_case(timed: BlasCase) -> list[BlasCase]:
    """Return the timed case, and an exact one too if its tolerance could hide a missing term."""
    if timed.could_hide_a_term:
        return [timed, dataclasses.replace(timed, alpha=1, beta=0, exact=True)]
    return [timed]


def _format(scalars: dict[str, complex]) -> str:
    return " and ".join(f"{name}={value:g}" for name, value in scalars.items())


def _require_usable(problem: Problem, scalars: dict[str, complex]) -> None:
    element, given = element_of(problem), _format(scalars)
    if not element.is_complex and any(value.imag for value in scalars.values()):
        raise UsageError(f"{given} cannot scale real numbers; give real scalars, or precision 3232")
    if element.is_integer and any(value.real % 1 for value in scalars.values()):
        raise UsageError(f"{given} cannot scale integers; give whole scalars, or c_type float")


def _require_checkable(case: BlasCase, scalars: dict[str, complex]) -> None:
    if not scalars:
        return
    element = element_of(case.problem)
    if element.is_integer:
        least, most = 1.0, float(np.iinfo(element.output).max)
    else:
        stored, computed = limits(element.output), limits(element.computed)
        least = max(float(computed.tiny / computed.eps), float(stored.tiny))
        most = float(stored.max)
    if abs(case.alpha) < least or case.largest > most:
        raise UsageError(
            f"with {_format(scalars)} the product vanishes or overflows, so no kernel can be "
            "checked; tune with moderate values, since the winner is used for all values"
        )
