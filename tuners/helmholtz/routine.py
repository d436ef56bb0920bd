"""The spectral-element Helmholtz operator."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.call_terms import CallTerms, given, operand_terms
from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import Element
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag, switch, whole_number
from clgemm_tuner.model.interface import Interface, Size
from clgemm_tuner.model.problem import Options, Problem

from ..common.arguments import element_of
from ..common.case import Arrays, BlasCase
from ..common.device_limits import stream_elements
from ..common.routine import BlasRoutine
from .flat import Flat
from .kstep import KStep
from .lines import Lines
from .mma import TensorCores
from .variant import COPIES, Form, helmholtz_interface

USUAL_COPIES = 8
_SWITCHES = ("vector", "compressed", "mass")
_METRIC = (("g11", "g12", "g13"), ("g12", "g22", "g23"), ("g13", "g23", "g33"))
_ROUNDINGS_AT_A_POINT = 8


@dataclass(frozen=True)
class HelmholtzCase(BlasCase):
    """The three matrices are random, and so distinct and asymmetric. `step` applies to ind."""

    copies: int = USUAL_COPIES  # the copies in a compressed geometry
    lost: bool = False  # whether the first and the last index lie outside the geometry

    @staticmethod
    def declare(problem: Problem) -> Interface:
        return helmholtz_interface(*(bool(problem.options.get(name)) for name in _SWITCHES))

    @property
    def extents(self) -> dict[str, Any]:
        return self.problem.to_json() | {COPIES.name: self.copies}

    @property
    def values(self) -> dict[str, Any]:
        return super().values | {"g_copies": self.copies}

    @property
    def description(self) -> str:
        named = {**self.problem.to_json(), "offset": self.offset, "bad_indices": int(self.lost)}
        return " ".join(f"{name}={value}" for name, value in named.items())

    @property
    def bound(self) -> float:
        """The tolerance for a sum of 9 lx² products, none of which exceeds 1."""
        if self.exact:
            return 0.0
        lx = Form.of(self.problem).lx
        roundings = 4 * lx + _ROUNDINGS_AT_A_POINT
        return 2 * math.sqrt(roundings) * element_of(self.problem).roundoff * (9 * lx**2 + 1)

    def adjust(self, arrays: Arrays) -> None:
        form = Form.of(self.problem)
        for name in form.outputs:
            arrays[name][...] = np.nan
        if form.compressed:
            ind = arrays["ind"]
            ind[...] = np.random.default_rng(1).integers(self.copies, size=len(ind)) + 1
            if self.lost:
                ind[0], ind[-1] = 0, self.copies + 1

    def results(self, arrays: Arrays) -> Arrays:
        form = Form.of(self.problem)
        matrices = [np.ascontiguousarray(arrays[name]) for name in form.matrices]
        given = {name: arrays[name].reshape(-1, *[form.lx] * 3) for name in form.inputs}
        if form.compressed:
            copy = arrays["ind"].astype(int) - 1
            given |= {name: given[name].take(copy, axis=0, mode="clip") for name in form.geometry}
            is_outside = (copy < 0) | (copy >= self.copies)
            given["h1"] = np.where(is_outside[:, None, None, None], np.nan, given["h1"])
        results = {}
        for field, output in enumerate(form.outputs):
            u = given[f"u{field}"]
            derivatives = [_along(axis, matrix, u) for axis, matrix in enumerate(matrices)]
            w = given["h2"] * given["mass"] * u if form.mass else np.zeros_like(u)
            for axis, row in enumerate(_METRIC):
                flux = sum(given[name] * one for name, one in zip(row, derivatives, strict=True))
                w += _along(axis, matrices[axis].T, given["h1"] * flux)
            results[output] = w.ravel()
        return results


def _along(axis: int, matrix: NDArray[Any], field: NDArray[Any]) -> NDArray[Any]:
    """Multiply each line along x, y or z by the matrix."""
    lx = len(matrix)
    product = matrix @ field.reshape(-1, lx, lx**axis) if axis else field.reshape(-1, lx) @ matrix.T
    return np.reshape(product, field.shape)


_MIN_LX, _MAX_LX = 2, 16
_NEAR_OPTIONS = ("compressed", "mass")  # these change only the arithmetic at a point
_SPOT_POINTS = 4000
_STREAMED_BY_AN_ELEMENT = 2048  # about half the numbers that it moves, at lx 8


class Helmholtz(BlasRoutine):
    name = "helmholtz"
    summary = "the spectral-element Helmholtz operator"
    sizes = (Size("elements", 4096, "elements of the mesh"),)
    types = ("float", "double")
    option_flags = (
        Flag(
            "lx",
            8,
            whole_number(_MIN_LX, _MAX_LX),
            f"points along an element's edge, from {_MIN_LX} to {_MAX_LX}",
            is_essential=True,
        ),
        switch("vector", "apply the operator to three fields"),
        switch("compressed", "let elements share copies of the geometry"),
        switch("mass", "add the mass term"),
    )
    case_flags = (
        Flag("copies", USUAL_COPIES, whole_number(1, 1 << 30), "copies in a compressed geometry"),
    )
    all_operand_options = MappingProxyType(dict.fromkeys(_SWITCHES, 1))
    case_type = HelmholtzCase
    avoids_spills = False  # the next default may have only one work-item in a work-group
    tunes_at_first_call = True

    def make_problem(self, sizes: Mapping[str, int], element: Element, options: Options) -> Problem:
        if not _MIN_LX <= int(options["lx"]) <= _MAX_LX:
            raise UsageError(
                f"lx cannot be {options['lx']}: give a whole number from {_MIN_LX} to {_MAX_LX}"
            )
        return super().make_problem(sizes, element, options)

    def elements_moved(self, problem: Problem) -> int:
        form = Form.of(problem)
        return problem.sizes["elements"] * form.points * form.words

    def multiply_adds(self, problem: Problem) -> int:
        form = Form.of(problem)
        return problem.sizes["elements"] * form.points * form.fields * (12 * form.lx + 19) // 2

    def cases(self, problem: Problem, **scalars: Any) -> Sequence[BlasCase]:
        """Return only the timed case. The spot checks are the exact ones."""
        return [HelmholtzCase(problem, **scalars)]

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        """Return cases with one element, and with an odd number of aligned and misaligned ones.

        Each is repeated with the other values of `compressed` and `mass`, which share its winner.
        """
        many = _SPOT_POINTS // Form.of(problem).points * 2 + 3
        others = {name: 1 - int(problem.options[name]) for name in _NEAR_OPTIONS}
        irregular = {"offset": 3, "gap": 1, "inc": 2, "step": -2, "copies": 3, "lost": True}
        aligned = irregular | {"offset": 2}
        return [
            self.spot_check(problem, [elements], options, **fields)
            for options in ({}, others)
            for elements, fields in ((1, {}), (many, irregular), (many, aligned))
        ]

    def special_checks(self, problem: Problem) -> Sequence[Case]:
        """Return none, since the spot checks already have NaN, from an out-of-range index."""
        return ()

    def bringup_problems(self, device: Device, precision: int) -> list[dict[str, Any]]:
        """Return only the default options. Any others are tuned at their first call."""
        return [{"elements": stream_elements(device, precision) // _STREAMED_BY_AN_ELEMENT}]

    def call_terms(self, problem: Problem) -> CallTerms:
        """Return the terms of a call from C, where each operand is dense and has only an offset."""
        form, terms = Form.of(problem), CallTerms({"ind_inc": 1, "g_copies": given("g_copies", 0)})
        for spec in self.interface(self.all_operand_options).operands.values():
            terms |= operand_terms(replace(spec, contiguous=True))
        for matrix in form.matrices:
            terms |= CallTerms({f"{matrix}_inc": 1, f"{matrix}_ld": form.lx})
        has_copies = (COPIES >= 1) & (COPIES <= 1 << 30)
        return terms | CallTerms({}, (has_copies,) if form.compressed else ())

    def options_distance(self, problem: Problem, other: Problem) -> float | None:
        differing = {name for name, _ in set(problem.option_items) ^ set(other.option_items)}
        return len(differing) if differing <= set(_NEAR_OPTIONS) else None

    def describe(self, problem: Problem) -> str:
        options, elements = problem.options, problem.sizes["elements"]
        parts = [f"{self.name} lx {options['lx']}", f"{elements} element{'s' * (elements > 1)}"]
        parts += [name for name in ("vector", *_NEAR_OPTIONS) if options[name]]
        return ", ".join([*parts, str(element_of(problem))])


ROUTINES = (Helmholtz(TensorCores(), KStep(), Flat(), Lines()),)
