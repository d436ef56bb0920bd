"""The XY routine xᵀy. The other reductions of vectors also run its winners."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, Expression, all_of, equal, maximum, minimum
from clgemm_tuner.model.interface import REAL_PART, Intent, Interface, OperandSpec
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Plan, Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Candidate, Config

from ..common.arguments import N, element_of, ints, layout_value, longs, operand, operand_arguments
from ..common.case import Arrays
from ..common.device_limits import group_size, native_width
from .vector import Chunked, Interleaved, VectorCase, VectorRoutine, VectorVariant, implied_options

# For each search, whether it compares magnitudes, and whether it finds the least.
_SEARCHES = {"iamax": (1, 0), "iamin": (1, 1), "imax": (0, 0), "imin": (0, 1)}
_RESULT_TYPES = {"dot": "", "asum": REAL_PART, "nrm2": REAL_PART, "sum": ""}
_RESULT_TYPES |= dict.fromkeys(_SEARCHES, "int64")
_IMPLIED = implied_options("dot")
_PARTIAL_BYTES = 32  # four doubles
_SMALL_SUM = 100
_EXTREMES = {"huge": 1, "tiny": -1}


def _operation(problem: Problem) -> str:
    return str((_IMPLIED | problem.options)["operation"])


def _search(problem: Problem) -> tuple[int, int]:
    """Return a row of `_SEARCHES`. As in CLBlast, complex numbers compare by their magnitudes."""
    is_absolute, is_least = _SEARCHES[_operation(problem)]
    return is_absolute | element_of(problem).is_complex, is_least


class DotCase(VectorCase):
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
        if operation in _SEARCHES:  # two equal extremes, far from the start
            is_absolute, is_least = _search(self.problem)
            extreme = (0.25 if is_absolute else -5) if is_least else 5
            x[len(x) * 2 // 3 :][:1], x[-1:] = extreme, -extreme if is_absolute else extreme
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
        if operation == "sum":
            return {"result": np.asarray(x.sum(dtype=np.result_type(x, float)))}
        sizes = np.abs(x.real) + np.abs(x.imag)
        if operation == "asum":
            return {"result": np.asarray(sizes.sum(dtype=float))}
        is_absolute, is_least = _search(self.problem)
        keys = (sizes if is_absolute else x) * (-1 if is_least else 1)
        if not len(x) or np.isnan(keys[0]):
            return {"result": np.asarray(0)}
        nan_wins = x.dtype.kind == "c" and not is_least
        return {"result": np.asarray((np.argmax if nan_wins else np.nanargmax)(keys))}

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
        operands = "".join(x.name for x in inputs)
        outputs = (*operand("result"), Buffer("partials"))
        arguments = (*longs(N), *operand_arguments(inputs), *outputs)
        element, is_keyed = element_of(problem), False
        if operation in _SEARCHES:  # all share a kernel, but for the largest complex number
            is_absolute, is_least = _search(problem)
            is_keyed = bool(is_least or not element.is_complex)
            operation = "iamin" if is_least and element.is_complex else "iamax"
            arguments += ints(is_absolute, is_least) if is_keyed else ()
        reduction = {"operation": operation, "is_keyed": is_keyed}
        launches, groups_that_run = [], []
        for names, walking, when in self.kernel_forms(device, problem, config, operands):
            groups = maximum(walking, 1)  # an empty vector also has a result to write
            source = render("xy/reduce.mako", **reduction, **names)
            kernel, size = Kernel(f"{operation}_vectors", source), names["group"]
            launches.append(Launch(kernel, (groups * size,), (size,), arguments, when))
            groups_that_run.append(groups * when)

        groups = groups_that_run[0] + groups_that_run[1]
        source = render("xy/reduce_finish.mako", element=element, group=items, **reduction)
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
    summary = "the dot product"
    case_type = DotCase
    implied_options = _IMPLIED
    operations = tuple(_RESULT_TYPES)
    strided_operations = ("dot", "iamax")

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        checks = list(super().spot_checks(problem))
        if element_of(problem).is_narrowed:
            types = {"operation": "dot", "a_type": "bfloat16", "c_type": "float"}
            checks += self.checks_with_vectors(problem, types)
        return checks

    def why_unusable(
        self, device: Device, problem: Problem, candidate: Candidate, values: Mapping[str, Any]
    ) -> str | None:
        if self._is_plugin(candidate) and values.get("result_offset"):
            return "a plugin's kernel writes its result only at the start of a buffer"
        return super().why_unusable(device, problem, candidate, values)

    def usable_when(self, device: Device, problem: Problem, candidate: Candidate) -> Condition:
        is_placed = not self._is_plugin(candidate) or equal(layout_value("result", "offset"), 0)
        return all_of([super().usable_when(device, problem, candidate), is_placed])

    def _is_plugin(self, candidate: Candidate) -> bool:
        return candidate.variant in self.variants and self.variants[candidate.variant].is_plugin

    def special_checks(self, problem: Problem) -> Sequence[Case]:
        norm = {"operation": "nrm2"}
        extremes = (self.spot_check(problem, [333], norm, special=one) for one in _EXTREMES)
        return [*super().special_checks(problem), *extremes]


ROUTINES = (Dot(InterleavedDot(), ChunkedDot()),)
