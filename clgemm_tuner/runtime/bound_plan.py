"""A plan with its kernels built and its sizes filled in. The tuner and `blas` both launch this."""

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from clgemm_tuner.model.expression import Expression, evaluate
from clgemm_tuner.model.plan import Buffer, Launch, Local, Plan
from clgemm_tuner.runtime.programs import build


class BoundLaunch:
    def __init__(
        self, queue: Any, launch: Launch, values: Mapping[str, Any], unused: Collection[str]
    ) -> None:
        """The `unused` buffers are null."""
        program = build(queue.context, queue.device, launch.kernel)
        self.kernel = cl.Kernel(program, launch.kernel.name)
        self.global_size = tuple(evaluate(extent, values) for extent in launch.global_size)
        group = tuple(int(evaluate(extent, values)) for extent in launch.local_size or ())
        self.local_size = group or None
        self.local_argument_bytes = 0
        self.buffers: list[tuple[int, str]] = []
        self.factors: list[tuple[int, str, Callable[[Any], Any]]] = []
        for position, argument in enumerate(launch.arguments):
            if isinstance(argument, Buffer) and argument.name in unused:
                self.kernel.set_arg(position, None)
            elif isinstance(argument, Buffer):
                self.buffers.append((position, argument.name))
            elif isinstance(argument, Local):
                size = evaluate(argument.size, values)
                self.local_argument_bytes += size
                self.kernel.set_arg(position, cl.LocalMemory(size))
            elif isinstance(argument.value, bytes):
                self.kernel.set_arg(position, argument.value)
            elif isinstance(argument.value, Expression) and np.dtype(argument.dtype).kind in "fc":
                self.factors.append((position, argument.value.name, np.dtype(argument.dtype).type))
            else:
                scalar = np.dtype(argument.dtype).type(evaluate(argument.value, values))
                self.kernel.set_arg(position, scalar)


class BoundPlan:
    """Integer arguments are set once. Buffers, and factors such as alpha, come with each call."""

    def __init__(self, queue: Any, plan: Plan, values: Mapping[str, Any]) -> None:
        sizes = {one.name: int(evaluate(one.size, values)) for one in plan.scratch}
        self.scratch_bytes = {name: size for name, size in sizes.items() if size}
        unused = sizes.keys() - self.scratch_bytes.keys()
        self.launches = [BoundLaunch(queue, x, values, unused) for x in plan.launches_for(values)]
        self._factors: dict[str, Any] | None = None
        self._lock = threading.Lock()  # a kernel's arguments are shared state

    def enqueue(
        self,
        queue: Any,
        buffers: Mapping[str, Any],
        factors: dict[str, Any],
        wait_for: Sequence[Any] | None = None,
    ) -> list[Any]:
        """One event for each launch. Each waits for the one before, so the last covers the call."""
        events = []
        with self._lock:
            if factors != self._factors:
                self._set_factors(factors)
            for launch in self.launches:
                kernel = launch.kernel
                for position, name in launch.buffers:
                    kernel.set_arg(position, buffers[name])
                event = cl.enqueue_nd_range_kernel(
                    queue, kernel, launch.global_size, launch.local_size, None, wait_for
                )
                events.append(event)
                wait_for = (event,)
        return events

    def _set_factors(self, factors: dict[str, Any]) -> None:
        self._factors = None
        for launch in self.launches:
            for position, name, convert in launch.factors:
                launch.kernel.set_arg(position, convert(factors[name]))
        self._factors = factors
