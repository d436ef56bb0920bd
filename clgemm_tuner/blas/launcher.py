"""Launches a call whose like has been checked before.

The function is written out for each routine, since loops over the operands would make a small call
half as dear again.
"""

import functools
from collections.abc import Callable
from typing import Any

import pyopencl as cl
from mako.template import Template
from pyopencl.array import Array, empty_like

from clgemm_tuner.blas.call import Call
from clgemm_tuner.blas.operation import Operation
from clgemm_tuner.blas.overlap import refuse_overlap
from clgemm_tuner.blas.recorder import recorded
from clgemm_tuner.blas.shortcuts import SameArrays, pending_events
from clgemm_tuner.runtime.scratch import enqueue_with_scratch

Launcher = Callable[..., Any]
_MOST_PREPARED = 256  # of each routine
_MOST_APART = 16  # a solver takes a few sets of vectors in turn
_TEMPLATE = """\
<%
  inputs, output, results = operands[: -len(outputs)], outputs[-1], ", ".join(outputs)
  def each(pattern, names):
      return "".join(pattern.replace("@", name) + ", " for name in names)
  has_many = len(operands) > 6
  layout = "@.shape, @.strides, @.offset, @.dtype, @.context.int_ptr"
%>
def launch(${each("@", operands + factors + options)}queue, wait_for, checked=None):
    try:
        settings = (
            ${each("type(@), type(@) is not Array and not @", factors)}${each("@", options)}
            (queue or ${operands[0]}.queue).int_ptr,
        )
% if has_many:
        arrays = (${each("id(@)", operands)}settings)
        prepared, _ = same_arrays.known.get(arrays, (None, None))
        if prepared is None:
% endif
${"    " * has_many}        key = (  # all that the checks and the layout depend on
                ${each(layout, inputs)}
                None if ${output} is None else (${each(layout, outputs)}),
                settings,
            )
${"    " * has_many}        prepared = known.get(key)
% if has_many:
            if prepared is not None and checked is None:
                same_arrays.remember(arrays, prepared, (${each("@", operands)}))
% endif
    except (AttributeError, TypeError, ValueError):  # NumPy operands, or a wrong call
        prepared = None
    if prepared is None:
        if checked is None:
            operands, factors = (${each("@", operands)}), (${each("@", factors)})
            return check(operands, factors, (${each("@", options)}), queue, wait_for)
        if len(known) >= most:
            known.clear()
        prepared = known[key] = Prepared(checked)

    is_new = ${output} is None
    if is_new:
% for name in outputs:
        ${name} = empty_like(prepared.model, allocator=${operands[0]}.allocator)
% endfor
    ${each("@_data", operands)} = ${each("@.base_data", operands)}
% if operands[1:]:
    identities = ${each("id(@_data)", operands)}
    if identities not in prepared.apart and not is_new:
        refuse_overlap(operation, (${each("@", operands)}))
        prepared.remember_apart(identities)
% endif
    if not prepared.launches:
        return ${results}

% for name in outputs:
    ${name}_earlier = ${name}.events[:]
% endfor
% if has_many:
    waits = [${each("*@.events", inputs)}]
    if len(waits) > ${len(outputs)}:  # more than those of the fields, which are often new
        waits = pending_events((${each("@", inputs)}))
    waits += {${each("*@_earlier", outputs)}}
% else:
    waits = ${" + ".join(f"{x}_earlier" if x in outputs else f"{x}.events" for x in operands)}
% endif
    if wait_for is not None:
        waits = [*waits, *wait_for]
    queue, factors = prepared.queue, (${each("@", factors)})
    if (bound := prepared.bound_plan(queue)) is None:
        bound = prepared.tune(queue, [${each("@_data", operands)}], factors, waits)
    if bound.sole_launch:  # `bound.enqueue` with its loops written out
        kernel, global_size, local_size, ${each("@_at", operands)} = bound.sole_launch
        with bound.lock:
            if factors != bound.factors:
                bound.set_factors(factors)
% for name in operands:
            kernel.set_arg(${name}_at, ${name}_data)
% endfor
            event = cl.enqueue_nd_range_kernel(queue, kernel, global_size, local_size, None, waits)
    else:
        event = enqueue_with_scratch(bound, queue, [${each("@_data", operands)}], factors, waits)
    queue.flush()  # else another queue could wait for the event for ever

    # `Array.add_event` would block the host once a dozen calls were queued.
% for name in outputs:
    if ${name}.events == ${name}_earlier:
        ${name}.events[:] = (event,)
    elif event not in ${name}.events:  # another thread has added one, which must stay
        ${name}.events.append(event)
% endfor
    return ${results}
"""


class Prepared:
    """What calls with one key have in common."""

    def __init__(self, call: Call) -> None:
        self.bound_plan, self.launches = recorded(call, call.dispatch.bound_plan), call.launches
        self.queue = call.queue  # while it lives, no other queue takes its address
        self.tune = call.dispatch.tune
        self.apart: set[tuple[int, ...]] = set()  # buffers that were found not to overlap
        # A new output's, with no memory: `empty_like` takes a tenth of the constructor's time.
        dtype = call.operation.output_dtype(call.element)
        self.model = Array(call.queue, call.shape, dtype, call.order, data=object())

    def remember_apart(self, identities: tuple[int, ...]) -> None:
        if len(self.apart) >= _MOST_APART:
            self.apart.clear()
        self.apart.add(identities)


def make_launcher(operation: Operation, check: Callable[..., Any]) -> Launcher:
    """The launcher takes the operands, factors and options in a row, then `queue` and `wait_for`.

    Outputs of None are made, and several come back as a tuple. A call of a new kind goes to
    `check`, with those three as tuples; that must bring it back with its `Call` as `checked`.
    """
    source = _template().render(
        operands=operation.operands,
        outputs=operation.output_names,
        factors=operation.factors,
        options=operation.options,
    )
    names: dict[str, Any] = {
        helper.__name__: helper
        for helper in (Array, Prepared, empty_like, enqueue_with_scratch, refuse_overlap)
    }
    names |= {"pending_events": pending_events, "same_arrays": SameArrays()}
    names |= {"cl": cl, "operation": operation, "check": check, "known": {}, "most": _MOST_PREPARED}
    exec(compile(source, f"<the launcher of {operation.name}>", "exec"), names)
    launcher: Launcher = names["launch"]
    return launcher


@functools.cache
def _template() -> Any:
    return Template(_TEMPLATE, strict_undefined=True)
