"""What all BLAS routines do alike: flags, checks, and which problems are near each other."""

import dataclasses
import itertools
import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import ELEMENTS, Element
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag, any_number, one_of, read_flags, whole_number
from clgemm_tuner.model.number_type import limits
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine, Variant
from clgemm_tuner.model.workload import Shape

from .blas_call import element_of
from .blas_case import BlasCase

PRECISION = Flag(
    "precision", 32, one_of(*ELEMENTS), "16 half, 32 single, 64 double; 3232 and 6464 complex"
)
LAYOUT = Flag("layout", "col", one_of("col", "row"), "col or row: which lie together in memory")
TRANS_A, TRANS_B = (Flag(f"trans_{x}", "N", one_of("N", "T", "C"), "N, T or C") for x in "ab")
ALPHA = Flag("alpha", 2.0, any_number, "factor of the input")
BETA = Flag("beta", 2.0, any_number, "factor of the output")
_OTHER_TRANSPOSE, _OTHER_CONJUGATION = 0.25, 0.01
_LEAST_WITH_A_SPECIAL_VALUE = 1000  # the product of the sizes


def size_flag(name: str, default: int, meaning: str, most: int = 1 << 30) -> Flag:
    """Kernels count rows and columns in 32 bits, with room to round up."""
    return Flag(name, default, whole_number(1, most), meaning, most, is_essential=name != "batch")


def transposition(element: Element, letter: str) -> str:
    """Conjugation leaves real numbers as they are."""
    return letter if element.is_complex else letter.replace("C", "T")


class BlasRoutine(LibraryRoutine):
    case_type: type[BlasCase]

    def __init__(self, *variants: Variant) -> None:
        self.variants = {variant.name: variant for variant in variants}

    @abstractmethod
    def work(self, problem: Problem) -> tuple[int, int]:
        """The elements that a call moves, and its products. 0 is not reported."""

    def problem(self, **flags: Any) -> Problem:
        sizes = {name: flags[name] for name in "mn" if name in flags}
        if flags.get("layout") == "row":  # the same memory holds the transpose by columns
            sizes = {"m": flags["n"], "n": flags["m"]}
        return Problem.of(self.name, sizes, self.element(flags).options)

    def element(self, flags: Mapping[str, Any]) -> Element:
        return ELEMENTS[flags["precision"]]

    def cases(self, problem: Problem, **scalars: Any) -> Sequence[BlasCase]:
        timed = self.case_type(problem, conjugated=_conjugated(problem), **scalars)
        _require_usable(problem, scalars)
        _require_checkable(timed, scalars)
        return _with_exact(timed)

    def cases_of(self, shape: Shape) -> Sequence[BlasCase]:
        return _with_exact(self.case_type(shape.problem, **self.case_fields(shape)))

    def case_fields(self, shape: Shape) -> dict[str, Any]:
        scalars = {flag.name: getattr(shape, flag.name) for flag in self.scalar_flags}
        _require_usable(shape.problem, scalars)
        return scalars | {"conjugated": _conjugated(shape.problem)}

    def spot_check(
        self,
        problem: Problem,
        sizes: Sequence[int],
        options: Mapping[str, int | str],
        **fields: Any,
    ) -> Case:
        """An exact call in the same precision. `sizes` are in the order of their flags."""
        names = [flag.name for flag in self.problem_flags if flag.name in problem.sizes]
        other = Problem.of(
            self.name, dict(zip(names, sizes, strict=True)), {**problem.options, **options}
        )
        alpha = 1 - 2j if element_of(problem).is_complex else -2
        return self.case_type(other, alpha, exact=True, **fields)

    def special_checks(self, problem: Problem) -> Sequence[Case]:
        """Small spot checks again, so that they need no other kernels."""
        element, by_options = element_of(problem), defaultdict[object, list[BlasCase]](list)
        if element.dtype.kind not in "fc" and element.a_type != "bfloat16":
            return ()
        # Where a product is made of several, infinity may rightly give NaN.
        is_plain = not element.is_complex and element.compute_type != "split"
        for case in sorted(self.spot_checks(problem), key=lambda one: sum(one.buffer_bytes)):
            assert isinstance(case, BlasCase)
            is_ample = math.prod(case.problem.sizes.values()) >= _LEAST_WITH_A_SPECIAL_VALUE
            if case.exact and is_ample and "activation" not in case.problem.options:
                by_options[case.problem.option_items].append(case)
        return [
            dataclasses.replace(case, special=special)
            for cases in by_options.values()
            for case in cases[:2]
            for special in (("nan", "inf") if is_plain else ("nan",))
        ]

    def rates(self, problem: Problem, time_ms: float) -> dict[str, float]:
        element, (moved, products) = element_of(problem), self.work(problem)
        amounts = {"gbps": moved * element.size, "gflops": 2 * products * element.parts**2}
        return {unit: amount / time_ms / 1e6 for unit, amount in amounts.items() if amount}

    def dense_values(self, problem: Problem) -> dict[str, int]:
        return self.case_type(problem).values

    def spellings(self, problem: Problem) -> Iterator[dict[str, int | str]]:
        names = [name for name in problem.options if name in (TRANS_A.name, TRANS_B.name)]
        for letters in itertools.product("NTC", repeat=len(names)):
            yield problem.options | dict(zip(names, letters, strict=True))

    def planned_as(self, problem: Problem) -> Problem:
        """Conjugation is an argument."""
        options = {name: "T" if x == "C" else x for name, x in problem.options.items()}
        return Problem.of(self.name, problem.sizes, options)

    def usual_problems(self) -> list[Problem]:
        flags = read_flags(self.problem_flags, {})
        return [self.problem(**flags | {"precision": precision}) for precision in ELEMENTS]

    def extension(self, problem: Problem) -> str | None:
        return element_of(problem).extension

    def require(self, device: Device, problem: Problem) -> None:
        element = element_of(problem)
        if element.extension and element.extension not in device.extensions:
            raise UsageError(
                f"{device.name} has no {element}, since it lacks "
                f"{element.extension}; use single precision or another device"
            )

    def unlikeness(self, problem: Problem, other: Problem) -> float | None:
        options = problem.options
        if other.options.keys() != options.keys():
            return None
        differing = [{x, other.options[name]} for name, x in options.items()]
        differing = [pair for pair in differing if len(pair) == 2]
        if any(pair - set("NTC") for pair in differing):
            return None
        return sum(_OTHER_TRANSPOSE if "N" in pair else _OTHER_CONJUGATION for pair in differing)

    def describe(self, problem: Problem) -> str:
        flags = problem.to_json()
        shape = "x".join(str(flags[size]) for size in "mnk" if size in flags)
        letters = "".join(str(flags.get(name, "")) for name in ("trans_a", "trans_b"))
        batch = f", batch {flags['batch']}" if flags.get("batch", 1) != 1 else ""
        return f"{self.name} {shape} {letters}".strip() + f"{batch}, {element_of(problem)}"


def _conjugated(problem: Problem) -> str:
    return "".join(name[-1] for name, letter in problem.options.items() if letter == "C")


def _with_exact(timed: BlasCase) -> list[BlasCase]:
    if timed.could_hide_a_term:
        return [timed, dataclasses.replace(timed, alpha=1, beta=0, exact=True)]
    return [timed]


def _spelt(scalars: dict[str, complex]) -> str:
    return " and ".join(f"{name}={value:g}" for name, value in scalars.items())


def _require_usable(problem: Problem, scalars: dict[str, complex]) -> None:
    element, given = element_of(problem), _spelt(scalars)
    if not element.is_complex and any(value.imag for value in scalars.values()):
        raise UsageError(f"{given} cannot scale real numbers; give real factors, or precision 3232")
    if element.is_integer and any(value.real % 1 for value in scalars.values()):
        raise UsageError(f"{given} cannot scale integers; give whole factors, or c_type float")


def _require_checkable(case: BlasCase, scalars: dict[str, complex]) -> None:
    element, given = element_of(case.problem), _spelt(scalars)
    if element.is_integer:
        least, most = 1.0, float(np.iinfo(element.output).max)
    else:
        stored, computed = limits(element.output), limits(element.computed)
        least = max(float(computed.tiny / computed.eps), float(stored.tiny))
        most = float(stored.max)
    if scalars and (abs(case.alpha) < least or case.largest > most):
        raise UsageError(
            f"with {given} the product vanishes or overflows, so no kernel can be checked; "
            "tune with values that suit the precision, since the winner serves all"
        )
