"""Where a GEMM's main kernel leaves its sums, and the arguments that `gemm_shared.mako` declares.

With split-K it leaves each part's sums in the scratch, and a second launch adds them in order.
"""

from typing import Any

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import Element
from clgemm_tuner.model.expression import (
    Condition,
    Expression,
    Integer,
    ceil_div,
    maximum,
    minimum,
    round_up,
)
from clgemm_tuner.model.number_type import name_of
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Scalar, Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.template import render

from .blas_call import (
    BATCH,
    Arguments,
    K,
    M,
    N,
    counts,
    element_of,
    factors,
    input_operand,
    operand,
)
from .device_fit import group_size
from .gemm_call import VECTOR_BYTES, holds_vectors, is_readable
from .gemm_epilogue import Epilogue

_MOST_PARTIAL_BYTES = 64 << 20
_PADDED_ROWS = 4  # the widest vector in which a kernel stores
_JOIN_ITEMS = 128


class Output:
    """C itself, through the epilogue."""

    parts: Integer = 1

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.element, self._epilogue = element_of(problem), Epilogue.of(problem)

    @property
    def names(self) -> dict[str, Any]:
        """For the template."""
        return {"element": self.element, "epilogue": self._epilogue, "in_parts": False}

    def holds_vectors(self, width: int) -> Condition:
        return holds_vectors("c", M, width)

    def suits_the_copy_engine(self) -> Condition:
        return is_readable("c", M, self.element.output.itemsize)

    def arguments(self, a: Arguments = (), b: Arguments = ()) -> Arguments:
        """`a` and `b` stand in for the caller's operands."""
        a, b = a or input_operand("a", "ld", "stride"), b or input_operand("b", "ld", "stride")
        return (*counts(M, N, K), *self.factors, *a, *b, *self.destination)

    @property
    def factors(self) -> Arguments:
        return factors(self._problem, "alpha", "beta")

    @property
    def destination(self) -> Arguments:
        bias = operand("bias", "inc", "ld", "stride") if self._epilogue.bias else ()
        return (*operand("c", "ld", "stride"), *bias)


class Partials(Output):
    """The sums of up to `wanted` parts of k, each but the last a multiple of `step` long.

    There are fewer where k is short, or where they would take too much memory.
    """

    def __init__(self, device: Device, problem: Problem, wanted: Integer, step: int) -> None:
        super().__init__(problem)
        self._device, self._whole = device, Output(problem)
        sums_type = name_of(self.element.computed) or ""
        self.element = Element(self.element.a_type, sums_type, self.element.compute_type)
        self._ld = round_up(M, _PADDED_ROWS)
        self._each = self._ld * N * BATCH
        room = minimum(_MOST_PARTIAL_BYTES, device.max_buffer_bytes) // self.element.computed_size
        most = maximum(minimum(wanted, room // maximum(self._each, 1)), 1)
        self._share = round_up(ceil_div(maximum(K, 1), most), step)
        self.parts: Expression = ceil_div(K, self._share)

    @property
    def names(self) -> dict[str, Any]:
        return {"element": self.element, "epilogue": Epilogue(), "in_parts": True}

    def holds_vectors(self, width: int) -> Condition:
        return True

    def suits_the_copy_engine(self) -> Condition:
        return True

    @property
    def factors(self) -> Arguments:
        return tuple(Scalar(self.element.computed.name, value) for value in (1, 0))

    @property
    def destination(self) -> Arguments:
        places = (Scalar("int64", one) for one in (0, self._ld, self._ld * N, self._each))
        return (Buffer("partials"), *places, *counts(self._share, self.parts))

    @property
    def scratch(self) -> Scratch:
        return Scratch("partials", self._each * self.parts * self.element.computed_size)

    def join(self) -> Launch:
        width = VECTOR_BYTES // self.element.computed_size
        items, whole = group_size(self._device, _JOIN_ITEMS), self._whole
        source = render("gemm_join.mako", width=width, items=items, **whole.names)
        sizes = counts(M, N, self._ld, self._each, self.parts)
        arguments = (*sizes, *whole.factors, Buffer("partials"), *whole.destination)
        extents = (round_up(ceil_div(M, width) * N, items), BATCH)
        return Launch(Kernel("gemm_join", source), extents, (items, 1), arguments)
