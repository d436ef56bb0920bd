"""The calls on which a GEMM is checked."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.case import Case, Operand, RepeatingCase
from clgemm_tuner.model.interface import Intent, Interface, OperandSpec
from clgemm_tuner.model.number_type import limits
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.view import View

from ..common.arguments import BATCH, K, M, N, element_of, trans_of
from ..common.case import Arrays, BlasCase
from .conditions import IS_TRIANGULAR, TRIANGLE, along_k
from .epilogue import Epilogue
from .moduli import FIRST_PLANE, PLANE_MODULI

_SLOPES = {"gelu": 1.13, "silu": 1.1}  # the largest slope of each activation that is rounded
_ACTIVATION_ROUNDINGS = 32
_SCALED_LINES = {"scale_a": M, "scale_b": N}


@dataclass(frozen=True)
class GemmCase(BlasCase):
    bias_along: str = "m"
    places: tuple[tuple[str, int, int], ...] = ()  # a matrix's name, leading dimension and stride

    @staticmethod
    def declare(problem: Problem) -> Interface:
        epilogue, b_type = Epilogue.of(problem), str(problem.options.get("b_type", ""))
        bias = OperandSpec("bias", (BATCH, M, N), type=epilogue.bias, broadcast=True)
        b = OperandSpec("b", (BATCH, K, N), trans=trans_of(problem, "b"), conjugable=True)
        return Interface(
            OperandSpec("a", (BATCH, M, K), trans=trans_of(problem, "a"), conjugable=True),
            replace(b, type=b_type),
            *([bias] if bias.type else []),
            *(
                OperandSpec(name, (BATCH, _SCALED_LINES[name], 1), type="float", broadcast=True)
                for name in epilogue.scales
            ),
            OperandSpec("c", (BATCH, M, N), Intent.INOUT),
            scalars=("alpha", "beta"),
            zeroed_without_alpha="k",
        )

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        shapes = super().shapes
        if "bias" in shapes:
            _, m, n = shapes["bias"]
            shapes["bias"] = (1, m, 1) if self.bias_along == "m" else (1, 1, n)
        return shapes | {
            x: (1, 1, 1) for x, kind in self._epilogue.scales.items() if kind == "scalar"
        }

    @property
    def views(self) -> dict[str, View]:
        placed = {x: View(self.shapes[x], (stride, 1, ld)) for x, ld, stride in self.places}
        return super().views | placed

    @property
    def values(self) -> dict[str, Any]:
        whole = {IS_TRIANGULAR.name: 0} if TRIANGLE in self.problem.options else {}
        planes = {FIRST_PLANE.name: 0} if self._epilogue.reduced else {}
        return super().values | whole | planes | ({"bias_inc": 0} if self.bias_along == "n" else {})

    @property
    def terms(self) -> int:
        return self.problem.sizes["k"]

    @property
    def bound(self) -> float:
        element, scales = element_of(self.problem), self._epilogue.scales
        bound: float = super().bound * self.scale ** len(scales)
        if self._epilogue.bias and not self.exact:
            bound += 4 * element.roundoff * self.largest
        if slope := _SLOPES.get(self._epilogue.activation):
            bound = slope * bound + _ACTIVATION_ROUNDINGS * element.roundoff
        return bound

    @property
    def relative_bound(self) -> float:
        if self._epilogue.activation not in _SLOPES:
            return super().relative_bound
        element = element_of(self.problem)
        return max(float(limits(element.output).eps), _ACTIVATION_ROUNDINGS * element.roundoff)

    def simplified(self, tuned: Problem) -> Iterator[Case]:
        """Also yield the call with parts of its epilogue left out."""
        yield from super().simplified(tuned)
        bias, activation = self._epilogue.bias, self._epilogue.activation
        for smaller in (
            Epilogue(bias, "relu"),
            Epilogue(bias),
            Epilogue("", "gelu"),
            Epilogue("", "relu"),
        ):
            if bias and activation:
                other = replace(self, problem=smaller.applied_to(self.problem))
                yield from (other, *BlasCase.simplified(other, tuned))

    def results(self, arrays: Arrays) -> Arrays:
        (a_along_k, b_along_k), a, b = along_k(self.problem), arrays["a"], arrays["b"]
        # Compute Bᵀ Aᵀ, whose transpose is column-major.
        left, right = b.swapaxes(1, 2) if b_along_k else b, a if a_along_k else a.swapaxes(1, 2)
        product = (left @ right).swapaxes(1, 2)
        product *= self.alpha
        for name in self._epilogue.scales:
            product *= arrays[name] if name == "scale_a" else arrays[name].swapaxes(1, 2)
        if self.beta:
            product += self.beta * arrays["c"]
        if self._epilogue.bias:
            product += arrays["bias"]
        if self._epilogue.reduced:
            moduli = np.reshape(PLANE_MODULI[: len(product)], (-1, 1, 1))
            product = (product + moduli // 2) % moduli - moduli // 2
        return {"c": _activated(product, self._epilogue.activation)}

    @property
    def _epilogue(self) -> Epilogue:
        return Epilogue.of(self.problem)


def _activated(x: NDArray[Any], activation: str) -> NDArray[Any]:
    if activation == "gelu":
        with np.errstate(over="ignore"):
            x *= (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))) / 2
    if activation == "silu":
        with np.errstate(over="ignore"):
            x /= 1 + np.exp(-x)
    return np.maximum(x, 0) if activation == "relu" else x


class LoneTermCase(GemmCase):
    """Each result is one product, which catches a kernel that drops its inputs' last digits."""

    @property
    def terms(self) -> int:
        return 1

    def adjust(self, arrays: Arrays) -> None:
        (b,) = arrays["b"] if along_k(self.problem)[1] else arrays["b"].swapaxes(1, 2)
        steps, columns = np.indices(b.shape)
        b[steps != columns * 7 % len(b)] = 0


# Each operand has its own period. It is four times a prime, so that it is whole words and is not a
# multiple of any likely stride.
_PERIODS = {"a": 4 * 65_521, "b": 4 * 65_519, "bias": 4 * 65_497, "c": 4 * 65_479}
_PERIODS |= {"scale_a": 4 * 65_449, "scale_b": 4 * 65_447}
_MAX_LINES = 8  # rows, and columns, in a sample
_SAMPLED_ELEMENTS = 1 << 20


@dataclass(frozen=True)
class RepeatingGemmCase(GemmCase, RepeatingCase):
    trusted: Plan | None = field(default=None, repr=False)

    @property
    def reference(self) -> Plan | None:
        return self.trusted

    def patterns(self) -> dict[str, NDArray[Any]]:
        return self._patterns

    def operands(self) -> dict[str, Operand]:
        views = self.views
        buffers = {x: np.resize(pattern, views[x].end) for x, pattern in self._patterns.items()}
        expected = buffers["c"].copy()
        views["c"].of(expected)[...] = self._result({x: views[x].of(buffers[x]) for x in views})
        inputs = {name: Operand(buffer, read_only=True) for name, buffer in buffers.items()}
        return inputs | {"c": self._output(buffers["c"], expected)}

    def sample(self, including: int = 0) -> tuple[NDArray[Any], Operand]:
        """Return the elements where a few matrices, rows and columns meet.

        These are the last one, that of the element `including`, and some at random.
        """
        views, random, k = self.views, np.random.default_rng(including), self.terms
        c, count = views["c"], min(max(_SAMPLED_ELEMENTS // max(k, 1), 2), _MAX_LINES)
        matrix, within = divmod(including, c.stride or c.end)
        column, row = divmod(within, c.ld or c.end)
        matrices, rows, columns = (
            np.unique([min(own, size - 1), size - 1, *random.integers(size, size=most - 2)])
            for own, size, most in zip(
                (matrix, row, column), c.shape, (2, count, count), strict=True
            )
        )
        steps, (a_along_k, b_along_k) = np.arange(k), along_k(self.problem)
        lines = {
            "a": (steps, rows) if a_along_k else (rows, steps),
            "b": (steps, columns) if b_along_k else (columns, steps),
            "scale_a": (rows, np.arange(1)),
            "scale_b": (columns, np.arange(1)),
        }
        indices = {
            name: _indices(view, matrices, *lines.get(name, (rows, columns)))
            for name, view in views.items()
        }
        arrays = {name: self._patterns[name][x % _PERIODS[name]] for name, x in indices.items()}
        expected = self._result(arrays).astype(self.dtype("c"))
        return indices["c"].ravel(), self._output(arrays["c"].ravel(), expected.ravel())

    def _result(self, arrays: dict[str, NDArray[Any]]) -> NDArray[Any]:
        return self.results({name: self._as_read(name, x) for name, x in arrays.items()})["c"]

    @functools.cached_property
    def _patterns(self) -> dict[str, NDArray[Any]]:
        random = np.random.default_rng(0)
        patterns = {name: self._unwritten(name, _PERIODS[name]) for name in self.views}
        for pattern in list(patterns.values())[: None if self.reads_output else -1]:
            self._fill(pattern, random)
        return patterns


def _indices(view: View, *lines: NDArray[Any]) -> NDArray[Any]:
    """Return the buffer indices of these matrices, rows and columns. A size of 1 is broadcast."""
    matrices, rows, columns = (
        np.minimum(one, size - 1) * step
        for one, size, step in zip(lines, view.shape, view.strides, strict=True)
    )
    return np.asarray(view.offset + matrices[:, None, None] + rows[:, None] + columns)
