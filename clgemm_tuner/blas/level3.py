"""Matrix times matrix."""

import numbers
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from pyopencl.array import Array

from clgemm_tuner.blas import strided
from clgemm_tuner.blas.gemm_layout import is_transposed, lay_out, result_shape
from clgemm_tuner.blas.operands import common_element, common_queue, on_device, supersede_events
from clgemm_tuner.blas.view import View
from clgemm_tuner.runtime.dispatch import Dispatch
from clgemm_tuner.runtime.scratch import enqueue_with_scratch

_MOST_PREPARED = 1024


def gemm(
    a: Any,
    b: Any,
    c: Any = None,
    *,
    alpha: float = 1,
    beta: float = 0,
    trans_a: str = "N",
    trans_b: str = "N",
    queue: Any = None,
    wait_for: Sequence[Any] | None = None,
) -> Any:
    """Returns `c = alpha * op(a) @ op(b) + beta * c`, in a new array if `c` is not given.

    On PyOpenCL arrays it does not block: it waits for `wait_for` and its operands' events, and
    adds one to `c`. NumPy operands are copied over, and the result comes back as NumPy.
    """
    if type(alpha) not in (int, float) or type(beta) not in (int, float):
        alpha, beta = _real("alpha", alpha), _real("beta", beta)
    if c is None and beta != 0:
        raise ValueError("beta is not 0, so there must be a c to scale; pass c")
    factors = {"alpha": alpha, "beta": beta}
    waits = () if wait_for is None else wait_for

    if isinstance(a, Array) and isinstance(b, Array) and isinstance(c, Array):
        on = queue or a.queue or b.queue or c.queue
        known = on and _PREPARED.get(_signature(a, b, c, trans_a, trans_b, alpha, on))
        if known:  # all has been checked before
            return known.launch(a, b, c, factors, on, waits)

    operands = {"a": a, "b": b} if c is None else {"a": a, "b": b, "c": c}
    element = common_element(operands)
    shape = result_shape(operands, trans_a, trans_b)
    if isinstance(c, np.ndarray) and not c.flags.writeable:
        raise ValueError("c is read-only; pass an array that can be written")
    queue = common_queue(operands, queue)
    order = "F" if _is_only_fortran(a) and _is_only_fortran(b) else "C"
    if isinstance(c, Array):
        result = c
    elif beta == 0:
        result = Array(queue, shape, element.dtype, order if c is None else _order_of(c))
    else:
        result = on_device(c, queue)
    if result.size:
        left, right = on_device(a, queue), on_device(b, queue)
        _multiply(left, right, result, trans_a, trans_b, factors, queue, waits)

    if isinstance(c, np.ndarray):
        c[...] = result.get(queue)
        return c
    return result if any(isinstance(one, Array) for one in operands.values()) else result.get(queue)


def _multiply(
    a: Any,
    b: Any,
    c: Any,
    trans_a: str,
    trans_b: str,
    factors: dict[str, Any],
    queue: Any,
    wait_for: Sequence[Any],
) -> None:
    signature = _signature(a, b, c, trans_a, trans_b, factors["alpha"], queue)
    if known := _PREPARED.get(signature):
        known.launch(a, b, c, factors, queue, wait_for)
        return
    if View.of("c", c).repeats_elements:
        raise ValueError("the strides of c put several elements in one place; pass a copy")
    _refuse_overlap(a, b, c)
    named = {"a": a, "b": b, "c": c}
    dense = [strided.addressable(name, one, queue, wait_for) for name, one in named.items()]
    if any(copy is not one for copy, one in zip(dense, named.values(), strict=True)):
        _multiply(dense[0], dense[1], dense[2], trans_a, trans_b, factors, queue, wait_for)
        if dense[2] is not c:
            strided.copy_into(c, dense[2], queue)
        return
    if len(_PREPARED) >= _MOST_PREPARED:
        _PREPARED.clear()
    prepared = _Prepared(a, b, c, trans_a, trans_b, factors["alpha"] != 0, queue)
    _PREPARED.setdefault(signature, prepared).launch(a, b, c, factors, queue, wait_for)


class _Prepared:
    """What calls of one signature have in common, so that a repeated one costs little."""

    def __init__(
        self, a: Any, b: Any, c: Any, trans_a: str, trans_b: str, with_product: bool, queue: Any
    ) -> None:
        left, right = View.of("a", a), View.of("b", b)
        layout = lay_out(
            common_element({"c": c}).precision,
            left.transposed if is_transposed("trans_a", trans_a) else left,
            right.transposed if is_transposed("trans_b", trans_b) else right,
            View.of("c", c),
            with_product,
        )
        self._swapped = layout.swapped
        self._dispatch = Dispatch(queue, layout.problem, layout.values)
        self._queue = queue  # while it lives, no other queue takes its address

    def launch(
        self, a: Any, b: Any, c: Any, factors: dict[str, Any], queue: Any, wait_for: Sequence[Any]
    ) -> Any:
        first, second, output = a.base_data, b.base_data, c.base_data
        if output == first or output == second:  # noqa: SIM109 (a tuple is slower)
            _refuse_overlap(a, b, c)
        if self._swapped:
            first, second = second, first
        earlier = c.events[:]
        event = enqueue_with_scratch(
            self._dispatch.bound_plan(queue),
            queue,
            {"a": first, "b": second, "c": output},
            factors,
            [*wait_for, *a.events, *b.events, *earlier],
        )
        queue.flush()  # else another queue could wait for the event for ever
        supersede_events(c, earlier, event)
        return c


_PREPARED: dict[Hashable, _Prepared] = {}


def _signature(
    a: Any, b: Any, c: Any, trans_a: str, trans_b: str, alpha: float, queue: Any
) -> Hashable:
    return (
        (a.shape, a.strides, a.offset, a.dtype, a.context.int_ptr),
        (b.shape, b.strides, b.offset, b.dtype, b.context.int_ptr),
        (c.shape, c.strides, c.offset, c.dtype, c.context.int_ptr),
        (trans_a, trans_b, alpha == 0, queue.int_ptr),
    )


def _refuse_overlap(a: Any, b: Any, c: Any) -> None:
    for name, one in (("a", a), ("b", b)):
        if one.size and one.base_data == c.base_data:  # noqa: SIM102
            if View.of(name, one).overlaps(View.of("c", c)):
                raise ValueError(f"c overlaps {name}, which BLAS forbids; pass a copy of {name}")


def _real(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} is a {type(value).__name__}; give a real number")
    return float(value)


def _is_only_fortran(array: Any) -> bool:
    return bool(array.flags.f_contiguous and not array.flags.c_contiguous)


def _order_of(array: Any) -> str:
    return "F" if _is_only_fortran(array) else "C"
