"""Runs the calls of the public routines.

Checking a call and choosing its kernel takes far longer than enqueuing it. So a `Launcher` does
that once for each combination of layouts, types and options, and keeps the result as a
`PreparedCall`. Later calls with the same combination only look it up and enqueue it. NumPy operands
and views that the kernels cannot address are checked at every call, and copied to dense arrays.

`Launcher.launch`, `_call_key` and `PreparedCall.launch` run at every call, and take a few
microseconds in all. They use plain loops, since each comprehension or helper would add to that.
"""

import contextlib
import functools
import weakref
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from pyopencl.array import Array, empty_like, to_device

from clgemm_tuner.blas.caches import call_cache
from clgemm_tuner.blas.call import Call
from clgemm_tuner.blas.matrix_operations import OMATCOPY
from clgemm_tuner.blas.operands import read_events
from clgemm_tuner.blas.operation import Operation
from clgemm_tuner.blas.overlap import refuse_overlap
from clgemm_tuner.blas.recorder import recorded
from clgemm_tuner.blas.restride import restride
from clgemm_tuner.blas.zeroing import Zeroing
from clgemm_tuner.first_call.tuning_dispatch import TuningDispatch
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.runtime.call_queue import CallQueue, LaunchRefused, unfinished
from clgemm_tuner.runtime.ordering import LOCATION_ATTRIBUTE, BufferLocation, location_of

Arguments = tuple[Any, ...]
Scalar: TypeAlias = complex | Array  # alpha or beta; an array has no dimensions
Events = Sequence[Any] | None
_MAX_PREPARED_CALLS = 256  # for each routine
_MAX_ARRAY_SETS = 64  # a solver uses a few sets of vectors in turn
_MANY_OPERANDS = 7  # from here on, reading their layouts would cost more than the launch
_SCALAR_OF_TRIALS = 1  # first-call tuning uses it in place of a scalar that is on the device
# A look-up raises one of these for a new kind of call, NumPy operands or invalid arguments.
_NOT_PREPARED = (LookupError, AttributeError, TypeError, ValueError)


class PreparedCall:
    """What all calls with the same key share: a checked layout, a queue and a choice of kernel."""

    def __init__(self, call: Call, dispatch: TuningDispatch) -> None:
        self._operation, self._names, self._dispatch = call.operation, call.array_names, dispatch
        is_counted = dispatch is call.dispatch
        self._bound_plan = (
            recorded(call, dispatch.bound_plan) if is_counted else dispatch.bound_plan
        )
        self._queue = call.queue  # while it lives, no other queue can get the address in the key
        self._call_queue = CallQueue(call.queue)
        self._has_work, self._accesses = call.launches, call.accesses
        # The tuples of locations, or of addresses, that are known not to overlap.
        self._known_disjoint: set[tuple[object, ...]] = set()
        # These arrays have no memory. `empty_like` is ten times as fast as Array's constructor.
        self._templates = [
            Array(call.queue, shape, dtype, call.order, data=object())
            for shape, dtype in call.new_outputs.values()
        ]
        self._zeroings = [
            (position, Zeroing(call.queue, self._templates[position]))
            for position, name in enumerate(call.new_outputs)
            if name in call.partly_written and self._templates[position].size
        ]

    def launch(
        self, inputs: Arguments, outputs: Arguments, scalars: Arguments, wait_for: Any
    ) -> Any:
        """Enqueue the call on device arrays, and return its output, or a tuple of its outputs."""
        queue = self._queue
        waits = [] if wait_for is None else read_events(wait_for, queue)
        if makes_outputs := outputs[-1] is None:
            outputs = ()
            for template in self._templates:
                outputs += (empty_like(template, queue, inputs[0].allocator),)
            for position, zeroing in self._zeroings:
                zeroing.launch(outputs[position])
        buffers, location_list = [], []
        for array in inputs + outputs:
            buffers.append(buffer := array.base_data)
            location_list.append(getattr(buffer, LOCATION_ATTRIBUTE, None) or location_of(buffer))
            if array.events:
                waits += array.events
        locations = tuple(location_list)
        if not makes_outputs and locations not in self._known_disjoint:
            self._require_no_overlap(inputs + outputs, locations)

        if self._has_work:
            bound = self._bound_plan(queue)
            while True:
                if bound is None:
                    bound = self._dispatch.tune(queue, buffers, scalars, unfinished(waits))
                try:
                    event = self._call_queue.enqueue(
                        bound, inputs, buffers, self._accesses, locations, scalars, waits
                    )
                    break
                except LaunchRefused as refused:
                    bound = self._dispatch.after_refusal(queue, bound, refused.error)
            # `Array.add_event` would block the host once a dozen calls were queued.
            for output in outputs:
                events = output.events
                if not events or (len(events) == 1 and events[0] in waits):
                    events[:] = (event,)
                else:
                    _replace_events(events, waits, event)
        return outputs if len(outputs) > 1 else outputs[0]

    def _require_no_overlap(
        self, operands: Sequence[Any], locations: tuple[BufferLocation, ...]
    ) -> None:
        """Raise ValueError if an output overlaps another operand.

        The full check is slow, so it is skipped for new buffer objects at known addresses.
        """
        addresses = tuple((location.allocation, location.offset) for location in locations)
        are_distinct = len({location.allocation for location in locations}) == len(locations)
        if not are_distinct and addresses not in self._known_disjoint:
            refuse_overlap(self._operation, dict(zip(self._names, operands, strict=True)))
        if len(self._known_disjoint) >= _MAX_ARRAY_SETS:
            self._known_disjoint.clear()
        self._known_disjoint |= {locations, addresses}


class _DeviceScalarCall(PreparedCall):
    """A call whose alpha or beta is on the device. Those arrays count as its last inputs."""

    def __init__(self, call: Call) -> None:
        super().__init__(call, call.dispatch)
        self._without_alpha = call.without_alpha and PreparedCall(call, call.without_alpha)

    def launch(
        self, inputs: Arguments, outputs: Arguments, scalars: Arguments, wait_for: Any
    ) -> Any:
        numbers: Arguments = ()
        for scalar in scalars:
            if isinstance(scalar, Array):
                inputs, scalar = (*inputs, scalar), _SCALAR_OF_TRIALS
            numbers += (scalar,)
        result = super().launch(inputs, outputs, numbers, wait_for)
        if self._without_alpha:
            outputs = result if len(outputs) > 1 else (result,)
            self._without_alpha.launch(inputs, outputs, numbers, None)
        return result


class Explaining(Exception):
    """`explain` passes this as the queue. The launcher sets `call`, and raises it at once."""

    call: Call

    def __init__(self, queue: Any) -> None:
        self.given_queue = queue


class Launcher:
    """Runs the calls of one operation. `launcher` returns the instance that they all share."""

    def __init__(self, operation: Operation) -> None:
        self.operation = operation
        self._prepared: dict[Arguments, PreparedCall] = call_cache()

    def launch(
        self,
        inputs: Arguments,
        outputs: Arguments,
        scalars: Arguments,
        options: Arguments,
        queue: Any,
        wait_for: Any,
    ) -> Any:
        """Run a call, and return its output, or a tuple of its outputs.

        The tuples are in the order that the operation declares. If the outputs are None, the call
        makes new arrays for them.
        """
        try:
            prepared = self._prepared[_call_key(inputs, outputs, scalars, options, queue)]
        except _NOT_PREPARED:
            pass
        else:
            return prepared.launch(inputs, outputs, scalars, wait_for)
        if isinstance(queue, Explaining):
            queue.call = Call(self.operation, inputs + outputs, scalars, options, queue.given_queue)
            raise queue
        call = Call(self.operation, inputs + outputs, scalars, options, queue)
        return self._copy_and_launch(call, options, wait_for)

    def _copy_and_launch(self, call: Call, options: Arguments, wait_for: Any) -> Any:
        wait_for = [] if wait_for is None else read_events(wait_for, call.queue)
        arrays = {name: _on_device(call, name, wait_for) for name in call.operands}
        inputs = tuple(array for name, array in arrays.items() if name not in call.outputs)
        outputs = tuple(map(arrays.get, call.outputs))
        key = _call_key(inputs, outputs, call.scalars, options, call.queue)
        if (prepared := self._prepared.get(key)) is None:
            if len(self._prepared) >= _MAX_PREPARED_CALLS:
                self._prepared.clear()
            has_arrays = bool(call.device_scalars)
            prepared = _DeviceScalarCall(call) if has_arrays else PreparedCall(call, call.dispatch)
            self._prepared[key] = prepared
        result = prepared.launch(inputs, outputs, call.scalars, wait_for)
        if len(outputs) == 1:
            return _copy_back(call, call.outputs[0], result)
        return tuple(_copy_back(call, *pair) for pair in zip(call.outputs, result, strict=True))


class _ManyOperandLauncher(Launcher):
    """Recognises a call by the identities of its arrays, for as long as they all live.

    It serves only operations without scalars and options.
    """

    def __init__(self, operation: Operation) -> None:
        super().__init__(operation)
        self._by_identity: dict[Arguments, tuple[PreparedCall, list[Any]]] = call_cache()

    def launch(
        self,
        inputs: Arguments,
        outputs: Arguments,
        scalars: Arguments,
        options: Arguments,
        queue: Any,
        wait_for: Any,
    ) -> Any:
        try:
            key = (
                *map(id, inputs + outputs),
                (inputs[0].queue if queue is None else queue).int_ptr,
            )
            prepared, _ = self._by_identity.get(key) or self._remember(key, inputs, outputs, queue)
        except _NOT_PREPARED:
            pass
        else:
            return prepared.launch(inputs, outputs, scalars, wait_for)
        return super().launch(inputs, outputs, scalars, options, queue, wait_for)

    def _remember(
        self, key: Arguments, inputs: Arguments, outputs: Arguments, queue: Any
    ) -> tuple[PreparedCall, list[Any]]:
        prepared = self._prepared[_call_key(inputs, outputs, (), (), queue)]
        if len(self._by_identity) >= _MAX_ARRAY_SETS:
            self._by_identity.clear()
        forget = functools.partial(self._by_identity.pop, key)
        references = [weakref.ref(x, forget) for x in inputs + outputs if x is not None]
        self._by_identity[key] = known = prepared, references
        return known


@functools.cache
def launcher(operation: Operation) -> Launcher:
    if len(operation.operands) >= _MANY_OPERANDS and not (operation.scalars or operation.options):
        return _ManyOperandLauncher(operation)
    return Launcher(operation)


def _call_key(
    inputs: Arguments, outputs: Arguments, scalars: Arguments, options: Arguments, queue: Any
) -> Arguments:
    """Return everything that the checks and the choice of a kernel depend on.

    Each tuple holds the one before it, which is faster than joining them.
    """
    arrays = inputs if outputs[-1] is None else inputs + outputs
    key: Arguments = (arrays[0].queue if queue is None else queue).int_ptr, options
    for x in arrays:
        key = key, x.shape, x.strides, x.offset, x.dtype, x.context.int_ptr
    for scalar in scalars:
        kind = type(scalar)
        if kind is int or kind is float or not isinstance(scalar, Array):  # isinstance is slow
            key = key, kind, not scalar
        else:
            key = key, scalar.shape, scalar.offset, scalar.dtype, scalar.context.int_ptr
    return key


def _on_device(call: Call, name: str, wait_for: Sequence[Any]) -> Any:
    """Return the operand if the kernels can address it, or else a dense copy on the device."""
    operand = call.operands[name]
    if name not in call.copied:
        return operand
    shape, order = call.copied[name]
    if name in call.outputs and not (call.reads_output or name in call.partly_written):
        return Array(call.queue, shape, operand.dtype, order)
    if isinstance(operand, Array):
        return _copy(operand, Array(call.queue, shape, operand.dtype, order), call.queue, wait_for)
    whole = operand if operand.shape == shape else np.broadcast_to(operand, shape)
    return to_device(call.queue, np.asarray(whole, order=order))


def _copy_back(call: Call, name: str, result: Any) -> Any:
    """Return an output as the caller gets it: in the caller's own array, if there is one.

    A new output is a NumPy array or scalar if all the operands are NumPy arrays.
    """
    if (given := call.operands.get(name)) is None:
        if any(isinstance(one, Array) for one in call.operands.values()):
            return result
        on_host = result.get(call.queue)
        return on_host if on_host.ndim else on_host[()]
    if not isinstance(given, Array):
        given[...] = result.get(call.queue)
    elif name in call.copied:
        _copy(result, given, call.queue, None)
    return given


def _copy(source: Any, target: Any, queue: Any, wait_for: Sequence[Any] | None) -> Any:
    if target.ndim not in (2, 3) or all(
        source.dtype != element.dtype for element in ELEMENTS.values()
    ):
        return restride(source, target, queue, wait_for)
    return launcher(OMATCOPY).launch((source,), (target,), (1,), ("N",), queue, wait_for)


def _replace_events(events: list[Any], waited_for: list[Any], event: Any) -> None:
    """Edit an array's events in place, so that one that another thread adds meanwhile stays."""
    if event not in events:
        events.append(event)
    for earlier in waited_for:
        with contextlib.suppress(ValueError):
            events.remove(earlier)
