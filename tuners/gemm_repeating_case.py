"""A GEMM too large for NumPy to check in good time."""

import functools
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.case import Operand, RepeatingCase
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.view import View

from .gemm_call import along_k
from .gemm_case import GemmCase

# Four times a prime, and another for each operand: whole words, which no stride falls in step with.
_PERIODS = {"a": 4 * 65_521, "b": 4 * 65_519, "bias": 4 * 65_497, "c": 4 * 65_479}
_MOST_LINES = 8  # of a sample, each way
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
        """Where a few matrices, rows and columns meet: the last, and some at random."""
        views, random, k = self.views, np.random.default_rng(including), self.terms
        c, count = views["c"], min(max(_SAMPLED_ELEMENTS // max(k, 1), 2), _MOST_LINES)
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
    """A size of 1 is broadcast."""
    matrices, rows, columns = (
        np.minimum(one, size - 1) * step
        for one, size, step in zip(lines, view.shape, view.strides, strict=True)
    )
    return np.asarray(view.offset + matrices[:, None, None] + rows[:, None] + columns)
