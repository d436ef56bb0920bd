"""The XY routine xᵀy. dotc, nrm2, asum and iamax also run its winners."""

from collections.abc import Sequence

import numpy as np

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, Expression, maximum, minimum
from clgemm_tuner.model.interface import REAL_PART, Intent, Interface, OperandSpec
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Plan, Scalar, Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import N, element_of, ints, operand_arguments
from ..common.case import Arrays, BlasCase
from ..common.device_limits import group_size, native_width
from .vector import Chunked, Interleaved, VectorRoutine, VectorVariant

_RESULT_TYPES = {"dot": "", "asum": REAL_PART, "nrm2": REAL_PART, "iamax": "int64"}
_IMPLIED: dict[str, int | str] = {"operation": "dot"}
_PARTIAL_BYTES = 32  # four doubles
_SMALL_SUM = 100
_EXTREMES = {"huge": 1, "tiny": -1}


def _operation(problem: Problem) -> str:
    return str((_IMPLIED | problem.options)["operation"])


class DotCase(BlasCase):
    @staticmethod
    def declare(problem: Problem) -> Interface:
        operation = _operation(problem)
        return Interface(
            *(OperandSpec(x, (N,), conjugable=True) for x in ("xy" if operation == "dot" else "x")),
            OperandSpec("result", (), Intent.OUT, type=_RESULT_TYPES[operation]),
        )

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

    def adjust(self, arrays: Arrays) -> None:
        operation, x = _operation(self.problem), arrays["x"]
        if operation == "iamax":  # two equal maxima, far from the start
            x[len(x) * 2 // 3 :][:1], x[-1:] = 5, -5
        elif self.special in _EXTREMES:
            x *= self._magnitude
        elif operation == "asum":  # the sum would otherwise overflow in half precision
            x *= 2**-10
        elif operation == "dot" and element_of(self.problem).is_narrowed:
            # Rounding a large sum to half could hide a term, so flip some signs to keep it small.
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
        largest = np.argmax if x.dtype.kind == "c" else np.nanargmax  # for complex, NaN wins
        first = largest(sizes) if len(x) else 0
        return {"result": np.asarray(first if operation == "iamax" else sizes.sum(dtype=float))}

    @property
    def _magnitude(self) -> float:
        """The scale of x. In an extreme case, the squares are outside the type's range."""
        exponent = np.finfo(self.dtype("x")).maxexp * 5 // 8
        return float(2.0 ** (exponent * _EXTREMES.get(self.special, 0)))


class _DotKernel(VectorVariant):
    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        # The second launch's work-groups are no larger than the first's, and so fit where those do.
        fitting = device.local_bytes // _PARTIAL_BYTES - 1
        most = max(min(256, fitting, int(config.get("group", 256))), 1)
        operation, items = _operation(problem), 1 if device.is_cpu else group_size(device, most)
        *inputs, _ = DotCase.declare(problem).operands.values()
        operands, outputs = "".join(x.name for x in inputs), (Buffer("result"), Buffer("partials"))
        arguments = (Scalar("int64", N), *operand_arguments(inputs), *outputs)
        launches, groups_that_run = [], []
        for names, walking, when in self.kernel_forms(device, problem, config, operands):
            groups = maximum(walking, 1)  # an empty vector also has a result to write
            source = render("xy/reduce.mako", operation=operation, **names)
            kernel, size = Kernel(f"{operation}_vectors", source), names["group"]
            launches.append(Launch(kernel, (groups * size,), (size,), arguments, when))
            groups_that_run.append(groups * when)

        groups = groups_that_run[0] + groups_that_run[1]
        element = element_of(problem)
        source = render("xy/reduce_finish.mako", element=element, operation=operation, group=items)
        finish, several = Kernel(f"{operation}_finish", source), groups >= 2
        launches.append(Launch(finish, (items,), (items,), (*ints(groups), *outputs), several))
        return Plan(tuple(launches), (Scratch("partials", groups * several * _PARTIAL_BYTES),))


class InterleavedDot(Interleaved, _DotKernel):
    """Each work-group ends with a reduction, so there are only `split` for each compute unit."""

    def space(self, device: Device, problem: Problem) -> Space:
        parameters = super().space(device, problem).parameters | {"split": (2, 8, 32)}
        room = device.local_bytes // _PARTIAL_BYTES
        return Space(
            parameters, {"the partial results fit local memory": lambda group: group < room}
        )

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        usual = {"width": native_width(device, problem), "work": 4}
        shapes = ((256, 8), (1024, 32), (64, 32))
        return [usual | {"group": group_size(device, x), "split": split} for x, split in shapes]

    def groups(self, device: Device, config: Config, tile: int) -> Expression:
        most = device.compute_units * int(config["split"])
        return minimum(super().groups(device, config, tile), most)


class ChunkedDot(Chunked, _DotKernel):
    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        """Return True. A GPU gets this far only if no work-group's partial results fit."""
        return True


class Dot(VectorRoutine):
    name = "xdot"
    summary = "the dot product, whose winner also serves nrm2, asum and iamax"
    case_type = DotCase
    implied_options = _IMPLIED
    operations = tuple(_RESULT_TYPES)

    def special_checks(self, problem: Problem) -> Sequence[Case]:
        norm = {"operation": "nrm2"}
        extremes = (self.spot_check(problem, [333], norm, special=one) for one in _EXTREMES)
        return [*super().special_checks(problem), *extremes]


ROUTINES = (Dot(InterleavedDot(), ChunkedDot()),)
