"""A case that is judged by the user's relative error instead of its own bound."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from clgemm_tuner.model.case import Case, Operand
from clgemm_tuner.model.digest import digest


class ThresholdCase(Case):
    """Applies a relative threshold to the results of another case. Integers must be exact."""

    def __init__(self, inner: Case, threshold: float) -> None:
        self.problem, self._inner, self._threshold = inner.problem, inner, threshold

    @property
    def key(self) -> str:
        return digest(self._inner.key, self._threshold)

    @property
    def values(self) -> Mapping[str, Any]:
        return self._inner.values

    @property
    def buffer_bytes(self) -> tuple[int, ...]:
        return self._inner.buffer_bytes

    @property
    def description(self) -> str:
        return f"a threshold of {self._threshold:g}"

    def operands(self) -> dict[str, Operand]:
        return {name: self._judged(one) for name, one in self._inner.operands().items()}

    def _judged(self, operand: Operand) -> Operand:
        if operand.expected is None or operand.expected.dtype.kind == "i":
            return operand
        # A result near 0 comes from terms that cancel, so it may err as far as a typical one.
        typical = float(np.abs(operand.expected).astype(np.float32).mean())
        return dataclasses.replace(operand, atol=self._threshold * typical, rtol=self._threshold)
