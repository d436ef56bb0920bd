"""What a worker process does: builds, checks and times candidates on one device."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from clgemm_tuner.model.case import Case, RepeatingCase
from clgemm_tuner.model.errors import TunerError
from clgemm_tuner.model.plan import Kernel, Plan
from clgemm_tuner.model.trial import CandidateFailure, Status
from clgemm_tuner.model.verification import Accuracy
from clgemm_tuner.model.workload import Timing
from clgemm_tuner.runtime.bound_plan import BoundPlan
from clgemm_tuner.runtime.devices import (
    Attached,
    cannot_build,
    choose_device,
    fault_in_process,
    probe,
)
from clgemm_tuner.runtime.features import probed
from clgemm_tuner.runtime.programs import build_anew
from clgemm_tuner.tuning.bench import Bench
from clgemm_tuner.tuning.guarded_buffer import POISON, GuardedBuffer
from clgemm_tuner.tuning.head_start import HeadStart
from clgemm_tuner.tuning.repeating_bench import RepeatingBench
from clgemm_tuner.tuning.rig import Rig

_BEYOND_LIMITS = (cl.status_code.INVALID_WORK_GROUP_SIZE, cl.status_code.INVALID_WORK_ITEM_SIZE)
_NEEDS_NO_WARM_UP_MS = 100
_MEANINGS = {
    cl.status_code.INVALID_KERNEL_NAME: "the source has no kernel of that name",
    cl.status_code.INVALID_ARG_INDEX: "the kernel takes fewer arguments than it was given",
    cl.status_code.INVALID_KERNEL_ARGS: "the kernel takes more arguments than it was given",
    cl.status_code.INVALID_ARG_SIZE: "an argument has the wrong size, such as np.int64 for an int",
}


@dataclass
class _Call:
    bench: Rig
    bound: BoundPlan
    scratch: dict[str, GuardedBuffer] = field(default_factory=dict)

    def sample(self) -> float:
        return self.bench.sample(self.bound, self.scratch)

    def make_scratch(self) -> None:
        for name, size in self.bound.scratch_bytes.items():
            if name not in self.scratch:
                self.scratch[name] = GuardedBuffer(self.bench.queue, size, POISON)


class Station:
    """A candidate is built into a numbered slot, so that finalists can take turns."""

    def find(self) -> Attached | TunerError:
        """The default device, if it works."""
        try:
            attached = choose_device()
        except TunerError as error:
            return error
        if log := fault_in_process(attached):
            return cannot_build(attached, log)
        return replace(attached, device=probed(attached.handle), handle=None)

    def open(self, indices: tuple[int, int]) -> None:
        with _failing_as(Status.BUILD_ERROR):
            attached = choose_device(*indices)
            profiling = cl.command_queue_properties.PROFILING_ENABLE
            self._queue = cl.CommandQueue(cl.Context([attached.handle]), properties=profiling)
            # This also wakes the compiler, which is no candidate's time.
            probe(self._queue)
        self._device = attached.device
        self._benches: dict[str, Rig] = {}
        self._slots: dict[int, list[_Call]] = {}

    def survey(self, look: Callable[..., Any], *arguments: Any) -> Any:
        """What a function of the queue finds, where the tuner's process must not look itself."""
        return look(self._queue, *arguments)

    def load(self, key: str, case: Case) -> None:
        with _failing_as(Status.LAUNCH_ERROR):
            if isinstance(case, RepeatingCase):
                self._benches[key] = RepeatingBench(self._queue, case)
            else:
                self._benches[key] = Bench(self._queue, case)

    def drop(self, key: str) -> None:
        del self._benches[key]

    def unload(self) -> None:
        self._benches, self._slots = {}, {}

    def compile(self, kernel: Kernel) -> None:
        """For the cache on disk, from which another worker then loads it."""
        with _failing_as(Status.BUILD_ERROR):
            build_anew(self._queue.context, self._queue.device, kernel)

    def build(self, slot: int, plan: Plan, case_keys: Sequence[str]) -> None:
        calls = self._slots[slot] = []
        for bench in (self._benches[key] for key in case_keys):
            with _failing_as(Status.BUILD_ERROR):
                calls.append(_Call(bench, bench.bind(plan)))
                if excess := self._excess(calls[-1].bound):
                    raise CandidateFailure(Status.REJECTED, excess)

    def check(self, slot: int) -> None:
        with _failing_as(Status.LAUNCH_ERROR):
            for call in reversed(self._slots[slot]):  # the timed one last, which warms it up
                call.make_scratch()
                call.bench.check(call.bound, call.scratch)

    def measure(self, slot: int, runs: int, slow_ms: float, seconds: float) -> list[float]:
        """Up to `runs` samples: fewer when `seconds` run out, and one if it is over `slow_ms`."""
        call, stop_at = self._slots[slot][0], time.monotonic() + seconds
        with _failing_as(Status.LAUNCH_ERROR):
            settled_at, first = time.monotonic() + call.bound.settling_seconds, call.sample()
            while time.monotonic() < settled_at:
                call.sample()
            samples = [first if first > _NEEDS_NO_WARM_UP_MS else call.sample()]
            if min(first, samples[0]) <= slow_ms:
                while len(samples) < runs and time.monotonic() + samples[-1] / 1e3 < stop_at:
                    samples.append(call.sample())
        return samples

    def burst(self, slot: int, timing: Timing, by_the_device: bool) -> tuple[list[float], float]:
        """As `Rig.burst`. Of its two times, `by_the_device` says which must be true."""
        call = self._slots[slot][0]
        with _failing_as(Status.LAUNCH_ERROR):
            call.make_scratch()
            head_start = self._head_start if by_the_device and not self._device.is_cpu else None
            return call.bench.burst(call.bound, call.scratch, timing, head_start)

    def dump(self, slot: int, path: Path) -> None:
        """Saves the operands as the last check left them."""
        np.savez(path, **self._host_bench(slot).contents())

    def accuracy(self, slot: int) -> Accuracy:
        """Of one more call."""
        with _failing_as(Status.LAUNCH_ERROR):
            self._slots[slot][0].make_scratch()
            self._slots[slot][0].sample()
            return self._host_bench(slot).accuracy()

    @functools.cached_property
    def _head_start(self) -> HeadStart:
        return HeadStart(self._queue)

    def _host_bench(self, slot: int) -> Bench:
        bench = self._slots[slot][0].bench
        assert isinstance(bench, Bench)
        return bench

    def _excess(self, bound: BoundPlan) -> str | None:
        """Found before the launch, since some drivers abort rather than refuse."""
        device = self._device
        if max(bound.scratch_bytes.values(), default=0) > device.max_buffer_bytes:
            return f"its scratch is over the largest buffer, {device.max_buffer_bytes} bytes"
        for launch in bound.launches:
            group = launch.local_size or ()
            if not device.holds_group(*group):
                return f"a group of {group} is over the limit of {device.max_group_size} items"
            if any(whole % part for whole, part in zip(launch.global_size, group, strict=False)):
                return f"groups of {group} do not divide the global size {launch.global_size}"
            query = cl.kernel_work_group_info.LOCAL_MEM_SIZE
            used = launch.kernel.get_work_group_info(query, self._queue.device)
            limit = max(device.local_bytes, launch.local_limit)
            if (local := max(used, launch.local_argument_bytes)) > limit:
                return f"{local} bytes of local memory are over the limit of {limit}"
        return None


@contextlib.contextmanager
def _failing_as(status: Status) -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        if error.code in _BEYOND_LIMITS:
            raise CandidateFailure(Status.REJECTED, str(error)) from None
        # After a failed launch, every later one in the context may fail too.
        spoiled = error.code != cl.status_code.BUILD_PROGRAM_FAILURE
        log = f"{_MEANINGS[error.code]}: {error}" if error.code in _MEANINGS else str(error)
        raise CandidateFailure(status, log, spoiled) from None
