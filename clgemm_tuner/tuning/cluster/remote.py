"""The code that runs in a Dask worker. It gives jobs to a local executor, one for each run."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

from distributed import get_worker

from clgemm_tuner.model.errors import DeviceError, TunerError
from clgemm_tuner.model.trial import CandidateFailure
from clgemm_tuner.runtime.devices import AttachedDevice
from clgemm_tuner.tuning.evaluator import Evaluator, Resources
from clgemm_tuner.tuning.executor import LocalExecutor

_IDLE_S = 60  # after which a run's processes end, since its client may be lost


@dataclass(frozen=True)
class Assignment:
    """The device that a Dask worker is to use for a run, and how."""

    attached: AttachedDevice
    resources: Resources


@dataclass(frozen=True)
class Reply:
    address: str
    build_seconds: float
    value: Any = None
    error: TunerError | CandidateFailure | None = None


class _RunState:
    def __init__(self, assignment: Assignment) -> None:
        self.executor = LocalExecutor(assignment.attached, assignment.resources)
        self.jobs = 0  # that are under way
        self.expiry: threading.Timer | None = None
        self._validate, self._validating = assignment.resources.validate, threading.Lock()

    def run(self, job: Callable[[Evaluator], Any]) -> Any:
        try:
            with self._validating:
                if self._validate:
                    self.executor.run(self._validate)
                    self._validate = None
            return self.executor.run(job)
        except OSError as error:  # as when its disk is full
            raise DeviceError(f"a Dask worker failed ({error}); fix its machine") from None


_RUNS: dict[tuple[str, str], _RunState] = {}  # by run and worker, which may share a process
_CHANGING = threading.Lock()


def serve(
    run: str, assignments: Mapping[str, Assignment], job: Callable[[Evaluator], Any]
) -> Reply | None:
    """Run a job. Return None if it was cancelled."""
    address = get_worker().address
    with _in_use((run, address), assignments[address]) as state:
        try:
            value = state.run(job)
            return Reply(address, state.executor.build_seconds, value)
        except (TunerError, CandidateFailure) as error:
            return Reply(address, state.executor.build_seconds, error=error)
        except CancelledError:
            return None
        except RuntimeError:  # a closed executor takes no job
            if _RUNS.get((run, address)) is state:
                raise
            return None


# Dask passes `dask_worker` to the next two.


async def restart(run: str, keep_workers: int | None, dask_worker: Any) -> None:
    """Cancel the run's jobs. Unless `keep_workers` is None, also end all its other processes."""
    if state := _RUNS.get((run, dask_worker.address)):
        if keep_workers is None:
            await asyncio.to_thread(state.executor.cancel)
        else:
            await asyncio.to_thread(state.executor.restart, keep_workers)


async def close(run: str, dask_worker: Any) -> None:
    with _CHANGING:
        state = _RUNS.pop((run, dask_worker.address), None)
    if state:
        await asyncio.to_thread(state.executor.close)


@contextlib.contextmanager
def _in_use(key: tuple[str, str], assignment: Assignment) -> Iterator[_RunState]:
    with _CHANGING:
        state = _RUNS[key] = _RUNS.get(key) or _RunState(assignment)
        state.jobs += 1
        if state.expiry:
            state.expiry.cancel()
    try:
        yield state
    finally:
        with _CHANGING:
            state.jobs -= 1
            if not state.jobs:
                state.expiry = threading.Timer(_IDLE_S, _expire, (key, state))
                state.expiry.daemon = True
                state.expiry.start()


def _expire(key: tuple[str, str], state: _RunState) -> None:
    with _CHANGING:
        if state.jobs:
            return
        if _RUNS.get(key) is state:
            del _RUNS[key]
    state.executor.close()
