"""Runs a call: at once if its like has been checked before, else after checks and copies."""

import operator
from collections.abc import Hashable
from typing import Any

import numpy as np
from pyopencl.array import Array, to_device

from clgemm_tuner.blas.call import Call
from clgemm_tuner.blas.matrix_operations import OMATCOPY
from clgemm_tuner.blas.operands import read_factors
from clgemm_tuner.blas.operation import Operation
from clgemm_tuner.blas.prepared import Prepared

Items = tuple[Any, ...]
_MOST_PREPARED = 1024
_PREPARED: dict[Hashable, Prepared] = {}
_layout_of = operator.attrgetter("shape", "strides", "offset", "dtype", "context.int_ptr")


def perform(
    operation: Operation, operands: Items, factors: Items, options: Items, queue: Any, wait_for: Any
) -> Any:
    """Returns the last output."""
    try:
        for factor in factors:
            if type(factor) is not float and type(factor) is not int:
                factors = read_factors(operation.factors, factors, operands[0].dtype.kind == "c")
                break
        key = _key(operation, operands, factors, options, queue or operands[0].queue)
        prepared = _PREPARED.get(key)
    except (AttributeError, TypeError):  # NumPy operands, or a wrong call
        prepared = None
    if prepared is None:
        return _perform_checked(
            Call(operation, operands, factors, options, queue), options, wait_for
        )
    return prepared.launch(operands, factors, wait_for)


def _key(
    operation: Operation, arrays: Items, factors: Items, options: Items, queue: Any
) -> Hashable:
    return (operation, options, queue.int_ptr, *map(bool, factors), *map(_layout_of, arrays))


def _perform_checked(call: Call, options: Items, wait_for: Any) -> Any:
    wait_for = list(wait_for or ())
    arrays = {name: _addressable(call, name, wait_for) for name in call.operands}
    operands = tuple(arrays.values())
    key = _key(call.operation, operands, call.factors, options, call.queue)
    if len(_PREPARED) >= _MOST_PREPARED:
        _PREPARED.clear()
    prepared = _PREPARED.get(key) or _PREPARED.setdefault(key, Prepared(call))
    result = prepared.launch(operands, call.factors, wait_for)

    for name in call.copied.keys() & call.outputs:
        if isinstance(given := call.operands[name], Array):
            _copy(arrays[name], given, call.queue, None)
        else:
            given[...] = arrays[name].get(call.queue)
    if call.outputs[-1] in call.operands:
        return call.operands[call.outputs[-1]]
    if any(isinstance(one, Array) for one in call.operands.values()):
        return result
    on_host = result.get(call.queue)
    return on_host if on_host.ndim else on_host[()]


def _addressable(call: Call, name: str, wait_for: Any) -> Any:
    """The operand itself if kernels can take it, else a dense copy on the device."""
    operand, order = call.operands[name], call.copied.get(name)
    if order is None:
        return operand
    if name in call.outputs and not call.reads_output:
        return Array(call.queue, operand.shape, operand.dtype, order)
    if isinstance(operand, Array):
        dense = Array(call.queue, operand.shape, operand.dtype, order)
        return _copy(operand, dense, call.queue, wait_for)
    return to_device(call.queue, np.asarray(operand, order=order))


def _copy(source: Any, target: Any, queue: Any, wait_for: Any) -> Any:
    return perform(OMATCOPY, (source, target), (1,), ("N",), queue, wait_for)
