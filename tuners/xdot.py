"""The XY routine xᵀy. Its winners also serve dotc, nrm2, asum and iamax."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clgemm_tuner.model.call_terms import CallTerms
from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, Expression, maximum, minimum
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Plan, Scalar, Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config
from clgemm_tuner.model.view import View

from .blas_call import N, counts, element_of, input_operand
from .blas_case import Arrays, BlasCase
from .blas_routine import BlasRoutine
from .device_fit import group_size, native_width, stream_elements
from .operand_terms import vector_terms
from .vector_walks import VECTOR_FLAGS, VECTOR_SPOT_CHECKS, Chunked, Interleaved, VectorWalk

_OPERANDS = {"dot": "xy", "asum": "x", "nrm2": "x", "iamax": "x"}
_IMPLIED: dict[str, int | str] = {"operation": "dot"}
_PARTIAL_BYTES = 32  # four doubles
_SMALL_SUM = 100
_EXTREMES = {"huge": 1, "tiny": -1}


def _operation(problem: Problem) -> str:
    return str((_IMPLIED | problem.options)["operation"])


class DotCase(BlasCase):
    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        vectors = dict.fromkeys(_OPERANDS[_operation(self.problem)], (self.terms,))
        return {**vectors, "result": ()}

    @property
    def views(self) -> dict[str, View]:
        return super().views | {"result": View((), ())}

    @property
    def terms(self) -> int:
        return self.problem.sizes["n"]

    @property
    def largest(self) -> float:
        return _SMALL_SUM

    @property
    def relative_bound(self) -> float:
        if _operation(self.problem) == "nrm2":  # OpenCL allows sqrt an error of three units
            return 4 * float(np.finfo(self.dtype("result")).eps)
        return super().relative_bound

    def dtype(self, name: str) -> np.dtype[Any]:
        element, operation = element_of(self.problem), _operation(self.problem)
        if name != "result" or operation == "dot":
            return element.dtype
        return np.dtype(np.int64) if operation == "iamax" else element.part_dtype

    def adjust(self, arrays: Arrays) -> None:
        operation, x = _operation(self.problem), arrays["x"]
        if operation == "iamax":  # two largest, far from the start
            x[len(x) * 2 // 3 :][:1], x[-1:] = 5, -5
        elif self.special in _EXTREMES:
            x *= self._magnitude
        elif operation == "asum":  # else it overflows half
            x *= 2**-10
        elif operation == "dot" and element_of(self.problem).is_narrowed:
            # Half would round a term away from a large sum, so some terms change sides.
            terms = x.astype(float) * arrays["y"]
            excess = terms.sum() - _SMALL_SUM
            alike = np.flatnonzero(terms * excess > 0)
            enough = np.searchsorted(np.cumsum(np.abs(terms[alike])), abs(excess) / 2)
            x[alike[:enough]] *= -1

    def results(self, arrays: Arrays) -> Arrays:
        x, operation = arrays["x"], _operation(self.problem)
        if operation == "dot":
            return {"result": np.dot(x, arrays["y"])}
        if operation == "nrm2":
            scale = self._magnitude
            return {"result": np.linalg.norm(np.abs(x.astype(complex)) / scale) * np.asarray(scale)}
        sizes = np.abs(x.real) + np.abs(x.imag)
        first = np.nanargmax(sizes) if len(x) else 0
        return {"result": np.asarray(first if operation == "iamax" else sizes.sum(dtype=float))}

    @property
    def _magnitude(self) -> float:
        """Of x. For an extreme one, the squares are out of the type's range."""
        exponent = np.finfo(self.dtype("x")).maxexp * 5 // 8
        return float(2.0 ** (exponent * _EXTREMES.get(self.special, 0)))


class _DotKernel(VectorWalk):
    def plan(self, device: Device, problem: Problem, config: Config) -> Plan:
        most = max(min(256, device.local_bytes // _PARTIAL_BYTES - 1), 1)
        operation, items = _operation(problem), 1 if device.is_cpu else group_size(device, most)
        operands, outputs = _OPERANDS[operation], (Buffer("result"), Buffer("partials"))
        inputs = (argument for name in operands for argument in input_operand(name, "inc"))
        arguments = (Scalar("int64", N), *inputs, *outputs)
        launches, groups_that_run = [], []
        for names, walking, when in self.walks(device, problem, config, operands):
            groups = maximum(walking, 1)  # the sum of nothing is written too
            source = render("reduce.mako", operation=operation, **names)
            kernel, size = Kernel(f"{operation}_vectors", source), names["group"]
            launches.append(Launch(kernel, (groups * size,), (size,), arguments, when))
            groups_that_run.append(groups * when)

        groups = groups_that_run[0] + groups_that_run[1]
        element = element_of(problem)
        source = render("reduce_finish.mako", element=element, operation=operation, group=items)
        finish, several = Kernel(f"{operation}_finish", source), groups >= 2
        launches.append(Launch(finish, (items,), (items,), (*counts(groups), *outputs), several))
        return Plan(tuple(launches), (Scratch("partials", groups * several * _PARTIAL_BYTES),))


class InterleavedDot(Interleaved, _DotKernel):
    """Each group costs a join, so there are only `split` for each compute unit."""

    def space(self, device: Device, problem: Problem) -> Space:
        parameters = super().space(device, problem).parameters | {"split": (2, 8, 32)}
        room = device.local_bytes // _PARTIAL_BYTES
        return Space(
            parameters, {"the partial results fit local memory": lambda group: group < room}
        )

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        usual = {"width": native_width(device, problem), "work": 4}
        shapes = ((256, 8), (1024, 32), (64, 32))
        return [usual | {"group": group_size(device, x), "split": split} for x, split in shapes]

    def groups(self, device: Device, config: Config, tile: int) -> Expression:
        most = device.compute_units * int(config["split"])
        return minimum(super().groups(device, config, tile), most)


class ChunkedDot(Chunked, _DotKernel):
    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        """A GPU comes to it only if its local memory holds no group's partial results."""
        return True


class Dot(BlasRoutine):
    name = "xdot"
    summary = "the dot product, and with it nrm2, asum and iamax"
    problem_flags = VECTOR_FLAGS
    case_type = DotCase
    implied_options = _IMPLIED

    def work(self, problem: Problem) -> tuple[int, int]:
        return 2 * problem.sizes["n"], 0

    def call_terms(self, problem: Problem) -> CallTerms:
        return vector_terms("x", N, may_conjugate=True) | vector_terms("y", N, may_conjugate=True)

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        return [
            self.spot_check(
                problem, [n], {"operation": name}, offset=at, step=step, conjugated="x" * (at % 2)
            )
            for name in _OPERANDS
            for n, at, step in (*VECTOR_SPOT_CHECKS, (0, 0, 1))
        ]

    def special_checks(self, problem: Problem) -> Sequence[Case]:
        norm = {"operation": "nrm2"}
        extremes = (self.spot_check(problem, [333], norm, special=one) for one in _EXTREMES)
        return [*super().special_checks(problem), *extremes]

    def key_problems(self, device: Device, precision: int) -> list[dict[str, Any]]:
        return [{"n": stream_elements(device, precision)}]


ROUTINES = (Dot(InterleavedDot(), ChunkedDot()),)
