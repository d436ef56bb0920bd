"""Copies between strided views on the device, for the types and ranks that `omatcopy` lacks."""

from collections.abc import Sequence
from typing import Any

from clgemm_tuner.blas.operands import view_of
from clgemm_tuner.model.expression import round_up
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Plan, Scalar
from clgemm_tuner.model.template import render
from clgemm_tuner.runtime.bound_plan import BoundPlan, Signature
from clgemm_tuner.runtime.call_queue import CallQueue
from clgemm_tuner.runtime.ordering import Access, location_of

_SIZE_MULTIPLE = 64  # of the global size, so that the driver can choose a good local size


def restride(source: Any, target: Any, queue: Any, wait_for: Sequence[Any] | None) -> Any:
    """Copy `source` to `target`, which has the same type, with broadcasting. Return `target`."""
    whole = view_of("the target", target)
    views = {"from": view_of("the source", source).broadcast(whole.shape), "to": whole}
    if not whole.size:
        return target
    arguments: list[Buffer | Scalar] = [Scalar("int64", whole.size)]
    for name, view in views.items():
        arguments += [Buffer(name), Scalar("int64", view.offset)]
    for axis in zip(whole.shape, views["from"].strides, whole.strides, strict=True):
        arguments += [Scalar("int64", number) for number in axis]
    text = render("common/restride.mako", size=source.dtype.itemsize, axes=len(whole.shape))
    kernel = Kernel("restride", text)
    plan = Plan((Launch(kernel, (round_up(whole.size, _SIZE_MULTIPLE),), None, tuple(arguments)),))
    bound, calls = BoundPlan(queue, plan, {}, Signature(list(views))), CallQueue(queue)
    buffers, size = [source.base_data, target.base_data], source.dtype.itemsize
    accesses = [Access(x.start * size, x.end * size, name == "to") for name, x in views.items()]
    waits = [*source.events, *target.events, *(wait_for or ())]
    locations = tuple(map(location_of, buffers))
    target.events[:] = [calls.enqueue(bound, [source], buffers, accesses, locations, (), waits)]
    return target
