"""Copies between views on the device, in the types and dimensions that `omatcopy` lacks."""

from collections.abc import Sequence
from typing import Any

from clgemm_tuner.blas.operands import view_of
from clgemm_tuner.model.expression import round_up
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Plan, Scalar
from clgemm_tuner.model.template import render
from clgemm_tuner.runtime.bound_plan import BoundPlan, Signature

_GROUP = 64


def restride(source: Any, target: Any, queue: Any, wait_for: Sequence[Any] | None) -> Any:
    """Returns `target`, which has the shape and type of `source`."""
    views = {"from": view_of("the source", source), "to": view_of("the target", target)}
    whole, group = views["to"], min(_GROUP, queue.device.max_work_group_size)
    if not whole.size:
        return target
    arguments: list[Buffer | Scalar] = [Scalar("int64", whole.size)]
    for name, view in views.items():
        arguments += [Buffer(name), Scalar("int64", view.offset)]
    for axis in zip(whole.shape, views["from"].strides, whole.strides, strict=True):
        arguments += [Scalar("int64", number) for number in axis]
    text = render("restride.mako", size=source.dtype.itemsize, axes=len(whole.shape))
    kernel = Kernel("restride", text)
    plan = Plan((Launch(kernel, (round_up(whole.size, group),), (group,), tuple(arguments)),))
    waits = [*source.events, *target.events, *(wait_for or ())]
    target.events[:] = BoundPlan(queue, plan, {}, Signature(list(views))).enqueue(
        queue, [source.base_data, target.base_data], (), waits
    )
    queue.flush()
    return target
