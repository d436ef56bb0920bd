"""Builds a plan's kernels, sets their arguments and enqueues them, for the tuner and for `blas`."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from clgemm_tuner.model.device_scalars import DeviceScalar, with_device_scalars
from clgemm_tuner.model.expression import Expression, evaluate
from clgemm_tuner.model.plan import Buffer, Launch, Local, Plan, Sampler
from clgemm_tuner.runtime import eventless
from clgemm_tuner.runtime.programs import build


class Signature(NamedTuple):
    """The names of the buffers and scalars that each call passes, in the order it passes them."""

    buffers: Sequence[str]
    scalars: Sequence[str] = ()
    # These scalars are read from the buffers of the same names, and what is passed is ignored.
    on_device: Sequence[DeviceScalar] = ()


class BoundLaunch:
    """One kernel launch, with its NDRange and its constant arguments set.

    A buffer argument that is not in the signature is set to NULL.
    """

    def __init__(
        self, queue: Any, launch: Launch, values: Mapping[str, Any], signature: Signature
    ) -> None:
        program = build(queue.context, queue.device, launch.kernel)
        self.kernel = cl.Kernel(program, launch.kernel.name)
        self.global_size = tuple(int(evaluate(extent, values)) for extent in launch.global_size)
        group = tuple(int(evaluate(extent, values)) for extent in launch.local_size or ())
        self.local_size = group or None
        self.local_argument_bytes, self.local_limit = 0, launch.kernel.local_limit
        # The arguments that each call sets: the kernel's argument index, then the index in the
        # signature.
        self.buffers: list[tuple[int, int]] = []
        self.scalars: list[tuple[int, int, Callable[[Any], Any]]] = []
        self._samplers: list[Any] = []
        for position, argument in enumerate(launch.arguments):
            if isinstance(argument, Buffer):
                if argument.name in signature.buffers:
                    self.buffers.append((position, signature.buffers.index(argument.name)))
                else:
                    self.kernel.set_arg(position, None)
            elif isinstance(argument, Local):
                size = evaluate(argument.size, values)
                self.local_argument_bytes += size
                self.kernel.set_arg(position, cl.LocalMemory(size))
            elif isinstance(argument, Sampler):
                # A kernel does not keep its arguments alive.
                self._samplers.append(cl.Sampler(queue.context, *astuple(argument)))
                self.kernel.set_arg(position, self._samplers[-1])
            elif isinstance(argument.value, bytes):
                self.kernel.set_arg(position, argument.value)
            elif (
                isinstance(argument.value, Expression) and argument.value.name in signature.scalars
            ):
                index = signature.scalars.index(argument.value.name)
                self.scalars.append((position, index, _converter(argument.dtype)))
            else:
                scalar = np.dtype(argument.dtype).type(evaluate(argument.value, values))
                self.kernel.set_arg(position, scalar)

    @functools.cached_property
    def without_event(self) -> Callable[[int], int]:
        return eventless.launcher(self.kernel, self.global_size, self.local_size)


def _converter(dtype: str) -> Callable[[Any], Any]:
    """Return the function that converts a call's scalar to a kernel argument of this type."""
    return _int32_scalar if dtype == "int32" else np.dtype(dtype).type


def _int32_scalar(scalar: Any) -> Any:
    if not -(1 << 31) <= scalar < 1 << 31 or scalar % 1:
        raise ValueError(
            f"int32 results cannot be scaled by {scalar}; "
            "give a whole number that fits in 32 bits, or a floating-point c"
        )
    return np.int32(scalar)


class BoundPlan:
    """A plan whose kernels are built and whose sizes are filled in.

    The arguments in the signature are passed with each call. All others are set once, from
    `values`. Kernel arguments are shared state, so only one thread at a time may call `enqueue`.
    """

    def __init__(
        self, queue: Any, plan: Plan, values: Mapping[str, Any], signature: Signature
    ) -> None:
        sizes = {one.name: int(evaluate(one.size, values)) for one in plan.scratch}
        self.scratch_bytes = {name: size for name, size in sizes.items() if size}
        with_scratch = signature._replace(buffers=[*signature.buffers, *self.scratch_bytes])
        launches = [with_device_scalars(x, signature.on_device) for x in plan.launches_for(values)]
        self.launches = [BoundLaunch(queue, x, values, with_scratch) for x in launches]
        self._scalars: tuple[Any, ...] = (None,)
        self._identities: tuple[object, ...] = ()
        self.refused: BoundLaunch | None = None  # the last launch that the driver refused

    def enqueue(
        self,
        queue: Any,
        buffers: Sequence[Any],
        scalars: tuple[Any, ...] = (),
        wait_for: Sequence[Any] | None = None,
        identities: tuple[object, ...] = (),
        is_eventless: bool = False,
    ) -> list[Any]:
        """Enqueue the launches, and return an event for each.

        Each launch waits for the one before it, so the last event marks the end of the call.
        `buffers` holds the signature's buffers, followed by one for each item of `scratch_bytes`.
        `identities` identifies the leading buffers. If it is the same as in the previous call,
        those arguments are not set again. With `is_eventless`, which needs an in-order queue, only
        the last event is sure to be there, and it may be that of a barrier.
        """
        # Compare by identity, since equal numbers such as 0.0 and -0.0 can give different results.
        # A call has at most two scalars.
        previous = self._scalars
        if scalars and (scalars[0] is not previous[0] or scalars[-1] is not previous[-1]):
            self._set_scalars(scalars)
        kept = len(identities) if identities == self._identities else 0
        events, event, self._identities = [], None, ()
        for launch in self.launches:
            kernel = launch.kernel
            if kept < len(buffers):
                for position, index in launch.buffers:
                    if index >= kept:
                        kernel.set_arg(position, buffers[index])
            # If the driver refuses a launch, PyOpenCL repeats it and raises the error.
            if is_eventless and not wait_for and not launch.without_event(queue.int_ptr):
                event = None
                continue
            try:
                event = cl.enqueue_nd_range_kernel(
                    queue, kernel, launch.global_size, launch.local_size, None, wait_for
                )
            except cl.Error:
                self.refused = launch
                raise
            events.append(event)
            wait_for = None if is_eventless else (event,)
        if is_eventless and event is None:
            events.append(cl.enqueue_barrier(queue))
        self._identities = identities
        return events

    def _set_scalars(self, scalars: tuple[Any, ...]) -> None:
        self._scalars = (None,)
        for launch in self.launches:
            for position, index, convert in launch.scalars:
                launch.kernel.set_arg(position, convert(scalars[index]))
        self._scalars = scalars
