"""The spectral-element Helmholtz operator."""

from collections.abc import Mapping, Sequence
from typing import Any

from clgemm_tuner.model.call_terms import CallTerms, given
from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Integer
from clgemm_tuner.model.flag import Flag, one_of, read_flags, switch, whole_number
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.workload import Shape

from .blas_call import element_of
from .blas_case import BlasCase
from .blas_routine import BlasRoutine, size_flag
from .device_fit import stream_elements
from .helmholtz_1d import Flat
from .helmholtz_case import USUAL_COPIES, HelmholtzCase
from .helmholtz_form import COPIES, Form
from .helmholtz_kstep import KStep
from .helmholtz_lines import Lines
from .helmholtz_mma import MatrixCores
from .ptx_features import PTX_COMPILER, probes

_PRECISIONS = (32, 64)
_NEAR_OPTIONS = ("compressed", "mass")  # they change what happens at a point, and nothing else
_SPOT_POINTS = 4000
_STREAMED_BY_AN_ELEMENT = 2048  # about half of its words, at lx 8


class Helmholtz(BlasRoutine):
    name = "helmholtz"
    summary = "the spectral-element Helmholtz operator"
    problem_flags = (
        Flag("precision", 32, one_of(*_PRECISIONS), "32 single, 64 double"),
        Flag(
            "lx",
            8,
            whole_number(2, 16),
            "points along an element's edge, from 2 to 16",
            is_essential=True,
        ),
        size_flag("elements", 4096, "elements of the mesh"),
        switch("vector", "apply it to three fields"),
        switch("compressed", "elements share copies of the geometry"),
        switch("mass", "add the mass term"),
    )
    scalar_flags = (
        Flag("copies", USUAL_COPIES, whole_number(1, 1 << 30), "of a compressed geometry"),
    )
    case_type = HelmholtzCase
    probed_with = PTX_COMPILER
    tunes_at_first_call = True

    def problem(self, **flags: Any) -> Problem:
        options = {flag.name: flags[flag.name] for flag in self.problem_flags if not flag.most}
        return Problem.of(self.name, {"elements": flags["elements"]}, options)

    def work(self, problem: Problem) -> tuple[int, int]:
        form = Form.of(problem)
        points = problem.sizes["elements"] * form.points
        return points * form.words, points * form.fields * (12 * form.lx + 19) // 2

    def cases(self, problem: Problem, **scalars: Any) -> Sequence[BlasCase]:
        return [HelmholtzCase(problem, **scalars)]

    def case_fields(self, shape: Shape) -> dict[str, Any]:
        return {}

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        """One element, and an odd number out of line; also in the furthest form that it serves."""
        many = _SPOT_POINTS // Form.of(problem).points * 2 + 3
        others = {name: 1 - int(problem.options[name]) for name in _NEAR_OPTIONS}
        awkward = {"offset": 3, "gap": 1, "inc": 2, "step": -2, "copies": 3, "lost": True}
        return [
            self.spot_check(problem, [elements], options, **fields)
            for options in ({}, others)
            for elements, fields in ((1, {}), (many, awkward))
        ]

    def special_checks(self, problem: Problem) -> Sequence[Case]:
        """A bad index has made an element NaN in the spot checks."""
        return ()

    def key_problems(self, device: Device, precision: int) -> list[dict[str, Any]]:
        """The usual form. Any other is tuned at its first call."""
        return [{"elements": stream_elements(device, precision) // _STREAMED_BY_AN_ELEMENT}]

    def call_terms(self, problem: Problem) -> CallTerms:
        """With the fields of every form, so that each header has them."""
        form = Form.of(problem)
        widest = Form(form.lx, 3, compressed=True, mass=True)
        arrays = (*widest.matrices, "ind", *widest.inputs, *widest.outputs)
        values: dict[str, Integer] = {f"{x}_offset": given(f"{x}_offset", 0) for x in arrays}
        demands = [offset >= 0 for offset in values.values()]
        for matrix in form.matrices:
            values |= {f"{matrix}_inc": 1, f"{matrix}_ld": form.lx}
        values |= {"ind_inc": 1, "g_copies": given("g_copies", 0)}
        if form.compressed:
            demands.append((COPIES >= 1) & (COPIES <= 1 << 30))
        return CallTerms(values, tuple(demands))

    def usual_problems(self) -> list[Problem]:
        """Of its 240 forms, a header has these and those that were tuned."""
        flags = read_flags(self.problem_flags, {})
        return [self.problem(**flags | {"precision": precision}) for precision in _PRECISIONS]

    def probes(self) -> Mapping[str, Kernel]:
        return probes()

    def unlikeness(self, problem: Problem, other: Problem) -> float | None:
        differing = {name for name, _ in set(problem.option_items) ^ set(other.option_items)}
        return len(differing) if differing <= set(_NEAR_OPTIONS) else None

    def describe(self, problem: Problem) -> str:
        options, elements = problem.options, problem.sizes["elements"]
        parts = [f"{self.name} lx {options['lx']}", f"{elements} element{'s' * (elements > 1)}"]
        parts += [name for name in ("vector", *_NEAR_OPTIONS) if options[name]]
        return ", ".join([*parts, str(element_of(problem))])


ROUTINES = (Helmholtz(MatrixCores(), KStep(), Flat(), Lines()),)
