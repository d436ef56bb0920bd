"""What calls with the same layout have in common, so that a repeated one costs little."""

from collections.abc import Sequence
from typing import Any

from pyopencl.array import Array, empty_like

from clgemm_tuner.blas.call import Call
from clgemm_tuner.blas.overlap import refuse_overlap
from clgemm_tuner.runtime.scratch import enqueue_with_scratch


class Prepared:
    def __init__(self, call: Call) -> None:
        self._operation, self._dispatch = call.operation, call.dispatch
        self._queue = call.queue  # while it lives, no other queue takes its address
        self._launches, self._outputs = call.launches, -call.operation.outputs
        self._names = [call.layout.renamed.get(name, name) for name in call.operation.operands]
        dtype = call.operation.output_dtype(call.element)
        # A model with no memory, since `empty_like` takes a tenth of the constructor's time.
        self._new_output = Array(call.queue, call.shape, dtype, call.order, data=object())
        self._factors: tuple[tuple[Any, ...], dict[str, Any]] = ((), {})  # the last, and by name
        self._apart: list[int] = []  # the last buffers that were found not to overlap

    def launch(self, operands: Sequence[Any], factors: tuple[Any, ...], wait_for: Any) -> Any:
        """Returns the last output, which is a new array if `operands` lack it."""
        queue, is_new = self._queue, len(operands) < len(self._names)
        if is_new:
            output = empty_like(self._new_output, allocator=operands[0].allocator)
            operands = (*operands, output)
        if not self._launches:
            return operands[-1]
        buffers, identities, waits = {}, [], [] if wait_for is None else [*wait_for]
        for name, operand in zip(self._names, operands):  # noqa: B905 (`strict` is slow)
            buffers[name] = buffer = operand.base_data
            identities.append(id(buffer))
            waits += operand.events
        if identities != self._apart and not is_new:
            refuse_overlap(self._operation, operands)
            self._apart = identities
        last, named = self._factors
        if factors != last:
            named = dict(zip(self._operation.factors, factors, strict=True))
            self._factors = factors, named

        event = enqueue_with_scratch(self._dispatch.bound_plan(queue), queue, buffers, named, waits)
        queue.flush()  # else another queue could wait for the event for ever
        for output in operands[self._outputs :]:
            _supersede(output.events, waits, event)
        return output


def _supersede(events: list[Any], waited_for: list[Any], event: Any) -> None:
    """Makes `event` the one that readers wait for, and keeps any that another thread just added.

    `Array.add_event` would block the host once a dozen calls were queued.
    """
    events.append(event)
    for earlier in waited_for:
        try:  # noqa: SIM105 (`suppress` is slow)
            events.remove(earlier)
        except ValueError:
            pass
