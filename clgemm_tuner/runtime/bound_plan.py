"""A plan with its kernels built and its sizes filled in. The tuner and `blas` both launch this."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from clgemm_tuner.model.expression import Expression, evaluate
from clgemm_tuner.model.plan import Buffer, Launch, Local, Plan
from clgemm_tuner.runtime.programs import build
from clgemm_tuner.runtime.timing import time_call


class Signature(NamedTuple):
    """The names of what comes with each call, in the order in which it comes."""

    buffers: Sequence[str]
    factors: Sequence[str] = ()


class BoundLaunch:
    def __init__(
        self, queue: Any, launch: Launch, values: Mapping[str, Any], signature: Signature
    ) -> None:
        """A buffer that the signature lacks is null."""
        program = build(queue.context, queue.device, launch.kernel)
        self.kernel = cl.Kernel(program, launch.kernel.name)
        self.global_size = tuple(int(evaluate(extent, values)) for extent in launch.global_size)
        group = tuple(int(evaluate(extent, values)) for extent in launch.local_size or ())
        self.local_size = group or None
        self.local_argument_bytes, self.local_limit = 0, launch.kernel.local_limit
        # Each argument's position, and where a call has it.
        self.buffers: list[tuple[int, int]] = []
        self.factors: list[tuple[int, int, Callable[[Any], Any]]] = []
        for position, argument in enumerate(launch.arguments):
            if isinstance(argument, Buffer):
                self.kernel.set_arg(position, None)
                if argument.name in signature.buffers:
                    self.buffers.append((position, signature.buffers.index(argument.name)))
            elif isinstance(argument, Local):
                size = evaluate(argument.size, values)
                self.local_argument_bytes += size
                self.kernel.set_arg(position, cl.LocalMemory(size))
            elif isinstance(argument.value, bytes):
                self.kernel.set_arg(position, argument.value)
            elif (
                isinstance(argument.value, Expression) and argument.value.name in signature.factors
            ):
                index = signature.factors.index(argument.value.name)
                self.factors.append((position, index, _converter(argument.dtype)))
            else:
                scalar = np.dtype(argument.dtype).type(evaluate(argument.value, values))
                self.kernel.set_arg(position, scalar)


def _converter(dtype: str) -> Callable[[Any], Any]:
    return _whole_factor if dtype == "int32" else np.dtype(dtype).type


def _whole_factor(factor: Any) -> Any:
    if not -(1 << 31) <= factor < 1 << 31 or factor % 1:
        raise ValueError(
            f"a factor of {factor} cannot scale int32; give a whole one of 32 bits, or a float c"
        )
    return np.int32(factor)


class BoundPlan:
    """Arguments are set once, from `values`, but for those of the signature."""

    settling_seconds = 0.0  # of calls before a timed one

    def __init__(
        self, queue: Any, plan: Plan, values: Mapping[str, Any], signature: Signature
    ) -> None:
        sizes = {one.name: int(evaluate(one.size, values)) for one in plan.scratch}
        self.scratch_bytes = {name: size for name, size in sizes.items() if size}
        whole = signature._replace(buffers=[*signature.buffers, *self.scratch_bytes])
        self.launches = [BoundLaunch(queue, x, values, whole) for x in plan.launches_for(values)]
        self.factors: tuple[Any, ...] | None = None
        self.lock = threading.Lock()  # a kernel's arguments are shared state
        # If one launch with no scratch is all: its kernel, its sizes, and each buffer's position.
        self.sole_launch: tuple[Any, ...] = ()
        if len(self.launches) == 1 and not self.scratch_bytes:
            only = self.launches[0]
            positions = [position for position, _ in sorted(only.buffers, key=lambda x: x[1])]
            self.sole_launch = (only.kernel, only.global_size, only.local_size, *positions)

    def enqueue(
        self,
        queue: Any,
        buffers: Sequence[Any],
        factors: tuple[Any, ...] = (),
        wait_for: Sequence[Any] | None = None,
    ) -> list[Any]:
        """One event for each launch. Each waits for the one before, so the last covers the call.

        `buffers` are those of the signature, and then those of `scratch_bytes`.
        """
        events = []
        with self.lock:
            if factors != self.factors:
                self.set_factors(factors)
            for launch in self.launches:
                kernel = launch.kernel
                for position, index in launch.buffers:
                    kernel.set_arg(position, buffers[index])
                event = cl.enqueue_nd_range_kernel(
                    queue, kernel, launch.global_size, launch.local_size, None, wait_for
                )
                events.append(event)
                wait_for = (event,)
        return events

    def time(self, queue: Any, buffers: Sequence[Any], factors: tuple[Any, ...] = ()) -> float:
        """The milliseconds of one call, on a queue that is idle and profiling."""
        return time_call(lambda: self.enqueue(queue, buffers, factors))

    def set_factors(self, factors: tuple[Any, ...]) -> None:
        """The caller holds `lock`."""
        self.factors = None
        for launch in self.launches:
            for position, index, convert in launch.factors:
                launch.kernel.set_arg(position, convert(factors[index]))
        self.factors = factors
