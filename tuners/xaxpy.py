"""The XY routine y += alpha x. Its winners also serve scal, copy and swap."""

from collections.abc import Sequence
from typing import Any

from clgemm_tuner.model.call_terms import CallTerms
from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.plan import Kernel, Launch, Plan, Scalar
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from .blas_call import N, factors, operand
from .blas_case import Arrays, BlasCase
from .blas_routine import ALPHA, BlasRoutine
from .device_fit import stream_elements
from .operand_terms import vector_terms
from .vector_walks import VECTOR_FLAGS, VECTOR_SPOT_CHECKS, Chunked, Interleaved, VectorWalk

_OPERANDS = {"axpy": "xy", "scal": "x", "copy": "xy", "swap": "xy"}
_IMPLIED: dict[str, int | str] = {"operation": "axpy"}


def _operation(problem: Problem) -> str:
    return str((_IMPLIED | problem.options)["operation"])


class AxpyCase(BlasCase):
    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return dict.fromkeys(_OPERANDS[_operation(self.problem)], (self.problem.sizes["n"],))

    @property
    def reads_output(self) -> bool:
        return _operation(self.problem) != "copy"

    def results(self, arrays: Arrays) -> Arrays:
        match _operation(self.problem):
            case "axpy":
                return {"y": arrays["y"] + self.alpha * arrays["x"]}
            case "scal":
                return {"x": self.alpha * arrays["x"]}
            case "copy":
                return {"y": arrays["x"]}
        return {"x": arrays["y"], "y": arrays["x"]}


class _AxpyKernel(VectorWalk):
    def plan(self, device: Device, problem: Problem, config: Config) -> Plan:
        operation = _operation(problem)
        operands, scales = _OPERANDS[operation], operation in ("axpy", "scal")
        arguments = (
            Scalar("int64", N),
            *(factors(problem, "alpha") if scales else ()),
            *(argument for name in operands for argument in operand(name, "inc")),
        )
        launches = []
        for names, groups, when in self.walks(device, problem, config, operands):
            source = render("axpy.mako", operation=operation, scales=scales, **names)
            kernel, items = Kernel(f"{operation}_vectors", source), names["group"]
            launches.append(Launch(kernel, (groups * items,), (items,), arguments, when))
        return Plan(tuple(launches))


class InterleavedAxpy(Interleaved, _AxpyKernel):
    pass


class ChunkedAxpy(Chunked, _AxpyKernel):
    pass


class Axpy(BlasRoutine):
    name = "xaxpy"
    summary = "y += alpha x, and with it scal, copy and swap"
    problem_flags = VECTOR_FLAGS
    scalar_flags = (ALPHA,)
    case_type = AxpyCase
    implied_options = _IMPLIED

    def work(self, problem: Problem) -> tuple[int, int]:
        return 3 * problem.sizes["n"], 0

    def call_terms(self, problem: Problem) -> CallTerms:
        return vector_terms("x", N) | vector_terms("y", N, is_output=True)

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        return [
            self.spot_check(problem, [n], {"operation": operation}, offset=offset, step=step)
            for operation in _OPERANDS
            for n, offset, step in VECTOR_SPOT_CHECKS
        ]

    def key_problems(self, device: Device, precision: int) -> list[dict[str, Any]]:
        return [{"n": stream_elements(device, precision)}]


ROUTINES = (Axpy(InterleavedAxpy(), ChunkedAxpy()),)
