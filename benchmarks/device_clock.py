"""Measures the time that an NVIDIA GPU spends on a call, however slowly the host issues it.

A spinning kernel keeps the GPU busy while a burst of calls is queued, and the burst is then timed
on the GPU. A call's time therefore includes all its launches and the gaps between them, in both
OpenCL and CUDA.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl

_SHORTEST_HOLD_S, _LONGEST_HOLD_S = 1e-3, 0.5
_CYCLES_PER_SECOND = 2e9
_SOURCE = """
__kernel void stamp(__global ulong* stamps, const int index, const ulong wait_ns) {
  ulong first, now;
  __asm__ volatile("mov.u64 %0, %%globaltimer;" : "=l"(first));
  now = first;
  for (int turn = 0; turn < 1 << 26 && now - first < wait_ns; turn++)
    __asm__ volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  stamps[index] = now;
}"""


class DeviceClock(ABC):
    def seconds(self, enqueue: Callable[[], object], calls: int) -> float:
        """Return the mean time of a call, in a burst of `calls`."""
        hold_s = max(_SHORTEST_HOLD_S, calls * 50e-6)
        while hold_s <= _LONGEST_HOLD_S:
            began = time.perf_counter()
            self._hold(hold_s)
            for _ in range(calls):
                enqueue()
            self._stop()
            was_in_time, seconds = time.perf_counter() - began < hold_s, self._elapsed()
            if was_in_time:
                return seconds / calls
            hold_s *= 3
        raise RuntimeError("the calls block the host, so they cannot be queued ahead")

    @abstractmethod
    def _hold(self, seconds: float) -> None: ...

    @abstractmethod
    def _stop(self) -> None: ...

    @abstractmethod
    def _elapsed(self) -> float: ...


class OpenClClock(DeviceClock):
    def __init__(self, queue: Any) -> None:
        self._queue, self._stamp = queue, cl.Program(queue.context, _SOURCE).build().stamp
        self._stamps = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 16)

    def _hold(self, seconds: float, index: int = 0) -> None:
        self._stamp(
            self._queue, (1,), (1,), self._stamps, np.int32(index), np.uint64(seconds * 1e9)
        )
        self._queue.flush()

    def _stop(self) -> None:
        self._hold(0, index=1)

    def _elapsed(self) -> float:
        stamps = np.empty(2, np.int64)
        cl.enqueue_copy(self._queue, stamps, self._stamps)
        return float(stamps[1] - stamps[0]) / 1e9


class CudaClock(DeviceClock):
    def __init__(self) -> None:
        import torch

        self._cuda = torch.cuda
        self._first, self._last = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def _hold(self, seconds: float) -> None:
        self._cuda._sleep(int(seconds * _CYCLES_PER_SECOND))
        self._first.record()

    def _stop(self) -> None:
        self._last.record()

    def _elapsed(self) -> float:
        self._last.synchronize()
        return self._first.elapsed_time(self._last) / 1e3
