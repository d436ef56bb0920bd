"""Runs a call that the launcher does not know: checks it, and copies what kernels cannot take."""

import functools
from typing import Any

import numpy as np
from pyopencl.array import Array, to_device

from clgemm_tuner.blas.call import Call
from clgemm_tuner.blas.launcher import Launcher, make_launcher
from clgemm_tuner.blas.matrix_operations import OMATCOPY
from clgemm_tuner.blas.operation import Operation
from clgemm_tuner.blas.restride import restride
from clgemm_tuner.model.element import ELEMENTS

Items = tuple[Any, ...]


@functools.cache
def launcher(operation: Operation) -> Launcher:
    return make_launcher(operation, functools.partial(_check_and_launch, operation))


def _check_and_launch(
    operation: Operation, operands: Items, factors: Items, options: Items, queue: Any, wait_for: Any
) -> Any:
    call, wait_for = Call(operation, operands, factors, options, queue), list(wait_for or ())
    arrays = {name: _addressable(call, name, wait_for) for name in call.operands}
    arguments = (*map(arrays.get, operation.operands), *call.factors, *options)
    result = launcher(operation)(*arguments, call.queue, wait_for, checked=call)

    for name in call.copied.keys() & call.outputs:
        if isinstance(given := call.operands[name], Array):
            _copy(arrays[name], given, call.queue, None)
        else:
            given[...] = arrays[name].get(call.queue)
    results = result if call.outputs[1:] else (result,)
    results = tuple(_returned(call, *pair) for pair in zip(call.outputs, results, strict=True))
    return results if call.outputs[1:] else results[0]


def _returned(call: Call, name: str, result: Any) -> Any:
    if name in call.operands:
        return call.operands[name]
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
    if source.ndim > 3 or all(source.dtype != element.dtype for element in ELEMENTS.values()):
        return restride(source, target, queue, wait_for)
    return launcher(OMATCOPY)(source, target, 1, "N", queue, wait_for)
