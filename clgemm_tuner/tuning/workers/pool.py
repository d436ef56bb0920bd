"""Lends worker processes to threads, and replaces those that are lost."""

import contextlib
import os
import threading
from collections import Counter
from collections.abc import Collection, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor

from clgemm_tuner.model.device import Device
from clgemm_tuner.runtime.devices import AttachedDevice
from clgemm_tuner.tuning.workers.worker import Worker

CaseKeys = tuple[str, ...]  # these name the operands that a worker holds
_BUILDS_IN_A_LIFE = 200  # compilers leak memory
_TRIALS_WORTH_A_WORKER = 16
_WORKER_OVERHEAD = 256 << 20  # a context and a compiler
_MOST_MEMORY = 8 << 30
_HOST_COPIES = 2


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def workers_that_fit(device: Device, footprint: int) -> float:
    """Return how many workers there is memory for, if each holds so many bytes of operands."""
    room = min(device.global_bytes // 2, _MOST_MEMORY)
    return room / (footprint * _HOST_COPIES + _WORKER_OVERHEAD)


def default_jobs(device: Device, footprint: int, trials: int, cores: int | None = None) -> int:
    """Return as many workers as the cores, the memory and the number of trials justify."""
    cores = cores or usable_cores()
    if not device.is_cpu and cores > 2:
        cores -= 1  # the timing needs one
    worthwhile = max(min(trials, 2), trials // _TRIALS_WORTH_A_WORKER)
    return max(1, min(cores, int(workers_that_fit(device, footprint)), worthwhile))


class WorkerPool:
    """Up to `size` workers. Each keeps one problem's operands, and gets that problem's work.

    A thread calls `begin_job` before it borrows any. After `cancel`, threads whose jobs began
    earlier get CancelledError.
    """

    def __init__(self, attached: AttachedDevice, size: int) -> None:
        self.size, self._attached = size, attached
        self._changed, self._thread = threading.Condition(), threading.local()
        self._idle: list[Worker] = []  # the least recently used first
        self._busy: set[Worker] = set()
        self._operands: dict[Worker, CaseKeys] = {}
        self._wanted = Counter[CaseKeys]()
        self._cancellations = 0

    def begin_job(self, cancellations: int) -> None:
        """Note that this thread's job was submitted when `cancellations` had this value."""
        self._thread.cancellations = cancellations

    @property
    def cancellations(self) -> int:
        return self._cancellations

    def raise_if_cancelled(self) -> None:
        if self._thread.cancellations != self._cancellations:
            raise CancelledError

    @contextlib.contextmanager
    def keep_loaded(self, operands: CaseKeys) -> Iterator[None]:
        """Keep these operands loaded during the block, if they are."""
        with self._changed:
            self._wanted[operands] += 1
        try:
            yield
        finally:
            with self._changed:
                self._wanted -= Counter([operands])

    @contextlib.contextmanager
    def borrow(
        self, operands: CaseKeys = (), copies: int = 1, new: bool = False
    ) -> Iterator[Worker]:
        """Lend a worker. With `operands`, it holds those or is emptied for them.

        At most `copies` workers hold the same operands. A `new` worker has run nothing before.
        """
        with self._changed:
            while not (worker := self._take(operands, copies, new)):
                self._changed.wait()
            previous = self._operands.get(worker, ())
            if operands:
                self._operands[worker] = operands
        try:
            if operands and previous != operands:
                worker.drop(previous)
                self._free_unwanted_operands()
            yield worker
        finally:
            self._give_back(worker)

    def holders(self, operands: CaseKeys) -> int:
        """Return the number of workers that hold these operands."""
        with self._changed:
            return sum(held == operands for held in self._operands.values())

    def shrink(self) -> bool:
        """Make do with fewer workers, if there are others. Return whether there are."""
        with self._changed:
            others = len(self._idle) + len(self._busy)
            if can_shrink := self.size > 1 and others > 0:
                self.size = min(self.size - 1, others)
            return can_shrink

    def cancel(self, spare: Collection[Worker] = ()) -> None:
        """End the jobs that are under way, by killing the busy workers that are not spared."""
        with self._changed:
            self._cancellations += 1
            doomed = self._busy.difference(spare)
            self._changed.notify_all()
        _kill_all(doomed)

    def end_idle(self, keep: int = 0) -> None:
        """End all idle workers but the `keep` that were used last."""
        with self._changed:
            count = max(len(self._idle) - keep, 0)
            doomed, self._idle = self._idle[:count], self._idle[count:]
            for worker in doomed:
                self._operands.pop(worker, None)
        _kill_all(doomed)

    def _take(self, operands: CaseKeys, copies: int, new: bool) -> Worker | None:
        self.raise_if_cancelled()
        # One that died while it was idle must not look like a candidate's crash.
        for dead in [one for one in self._idle if not one.alive]:
            self._idle.remove(dead)
            self._operands.pop(dead, None)
            dead.kill()
        worker = Worker(self._attached) if new else self._choose(operands, copies)
        if worker:
            self._busy.add(worker)
            self._idle = [one for one in self._idle if one is not worker]
        return worker

    def _choose(self, operands: CaseKeys, copies: int) -> Worker | None:
        """Return the worker that costs the least loading, or None if the caller should wait."""
        held = {worker: self._operands.get(worker) for worker in self._idle}
        empty = [one for one, keys in held.items() if keys is None]
        unwanted = [one for one, keys in held.items() if keys and not self._wanted[keys]]
        if operands:
            if ready := [one for one, keys in held.items() if keys == operands]:
                return ready[-1]
            if self.holders(operands) >= copies:
                return None
        if free := (unwanted + empty if operands else empty + unwanted):
            return free[0]
        if len(self._idle) + len(self._busy) < self.size:
            return Worker(self._attached)
        return next(iter(self._idle), None)

    def _free_unwanted_operands(self) -> None:
        while True:
            with self._changed:
                held = ((one, self._operands.get(one)) for one in self._idle)
                worker = next((one for one, keys in held if keys and not self._wanted[keys]), None)
                if worker is None:
                    return
                self._idle.remove(worker)
                self._busy.add(worker)
                keys = self._operands.pop(worker)
            try:
                worker.drop(keys, with_rotation=True)
            finally:
                self._give_back(worker)

    def _give_back(self, worker: Worker) -> None:
        if not (is_usable := worker.alive and worker.builds < _BUILDS_IN_A_LIFE):
            worker.kill()
        with self._changed:
            self._busy.discard(worker)
            if is_usable:
                self._idle.append(worker)
            else:
                self._operands.pop(worker, None)
            self._changed.notify_all()


def _kill_all(workers: Collection[Worker]) -> None:
    """Kill workers in parallel, since a GPU's driver takes a while to release each."""
    with ThreadPoolExecutor(len(workers) or 1) as threads:
        list(threads.map(Worker.kill, workers))
