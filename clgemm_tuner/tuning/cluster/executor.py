"""Runs jobs on a Dask cluster's devices of one kind. Each job is a Dask task."""

import contextlib
import functools
import logging
import math
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from dataclasses import replace
from typing import Any, TypeVar

from distributed import get_worker

from clgemm_tuner.model.errors import ClusterError, DeviceError, TunerError
from clgemm_tuner.runtime.devices import AttachedDevice
from clgemm_tuner.tuning.cluster import remote
from clgemm_tuner.tuning.cluster.connection import Connection, NoReplyError
from clgemm_tuner.tuning.cluster.members import FOR_A_WORKER_S, Members
from clgemm_tuner.tuning.cluster.remote import Assignment, Reply
from clgemm_tuner.tuning.device_groups import DeviceGroup, by_kind
from clgemm_tuner.tuning.evaluator import Evaluator, Resources
from clgemm_tuner.tuning.executor import Executor
from clgemm_tuner.tuning.workers.pool import default_jobs, usable_cores
from clgemm_tuner.tuning.workers.worker import default_device

T = TypeVar("T")
_POLL_S = 0.2
_MOST_TRIES, _TIMEOUTS_BEFORE_A_NOTICE = 3, 2
_LOG = logging.getLogger("clgemm_tuner")


class DaskExecutor(Executor):
    """Uses the members whose devices are of the same kind as `model`."""

    def __init__(self, members: Members, model: AttachedDevice, resources: Resources) -> None:
        super().__init__(resources)
        self._members, self._model = members, model
        self._run = uuid.uuid4().hex  # the name under which Dask's workers keep its processes
        self._build_seconds = self._heard_at = 0.0
        self._suspects: set[str] = set()

    @property
    def slots(self) -> int:
        return max(sum(one.resources.jobs or 1 for one in self._assignments().values()), 1)

    @property
    def jobs(self) -> int:
        return min((one.resources.jobs or 1 for one in self._assignments().values()), default=1)

    @property
    def build_seconds(self) -> float:
        return self._build_seconds

    def cancel(self, keep_built: bool = False) -> None:
        self._cancel_and_call(remote.restart, None)

    def restart(self, keep_workers: int = 0) -> None:
        self._cancel_and_call(remote.restart, keep_workers)

    def close(self) -> None:
        self._cancel_and_call(remote.close)

    def _cancel_and_call(self, function: Callable[..., Any], *arguments: Any) -> None:
        for future in self._pending.copy():
            future.cancel()
        with contextlib.suppress(ClusterError):
            workers = self._members.current()
            self._members.connection.broadcast(function, self._run, *arguments, workers=workers)

    def _assignments(self, without: Container[str] = ()) -> dict[str, Assignment]:
        """Share the run between the workers. If several serve one device, only the first does."""
        serving: dict[object, str] = {}
        members, model, resources = self._members.current(), self._model, self.resources
        for address, member in members.items():
            if address not in without and member.attached.kind_key == model.kind_key:
                serving.setdefault(member.place, address)
        on_its_host, assignments = Counter(members[one].host for one in serving.values()), {}
        for address in serving.values():
            member, trials = members[address], math.ceil(resources.trials / len(serving))
            cores = max(min(member.cores, member.host_cores // on_its_host[member.host]), 1)
            usual = default_jobs(model.device, resources.footprint or 0, trials, cores)
            jobs = min(resources.jobs or usual, member.threads)
            attached = replace(member.attached, device=model.device)
            assignments[address] = Assignment(attached, replace(resources, jobs=jobs))
        return assignments

    def _start(self, job: Callable[..., T], arguments: Any, keywords: Any) -> Future[T]:
        future = Future[T]()  # it is never marked as running, so it can always be cancelled

        def complete() -> None:
            with contextlib.suppress(InvalidStateError):  # it was cancelled
                try:
                    bound = functools.partial(_call, job, arguments, keywords)
                    future.set_result(self._result(bound, future))
                except Exception as error:
                    future.set_exception(error)

        threading.Thread(target=complete, daemon=True).start()
        return future

    def _result(self, job: Callable[[Evaluator], Any], future: Future[Any]) -> Any:
        """Run a job. If it fails on one worker, try others, since that one may be at fault."""
        failures: dict[str, TunerError] = {}
        until = time.monotonic() + FOR_A_WORKER_S
        while not future.cancelled():
            assignments = self._assignments(without=failures)
            of_the_job = [one for one in failures.values() if not isinstance(one, DeviceError)]
            if len(of_the_job) == _MOST_TRIES or (failures and not assignments):
                raise [*of_the_job, *failures.values()][0]
            if assignments:
                reply = self._reply(job, assignments, future)
                until = time.monotonic() + FOR_A_WORKER_S
                if reply and isinstance(reply.error, TunerError):
                    failures[reply.address] = reply.error
                elif reply:
                    return self._accept(reply, failures)
            elif time.monotonic() < until or self._members.has_newcomers:
                time.sleep(_POLL_S)
            else:
                raise ClusterError(
                    f"no Dask worker with {self._model.device.name} is left; "
                    "start one, and run the same command to resume"
                )
        return None

    def _reply(
        self, job: Any, assignments: dict[str, Assignment], future: Future[Any]
    ) -> Reply | None:
        """Return a worker's reply, or None if all of these workers have gone."""
        began = time.monotonic()

        def keeps_waiting() -> bool:
            now, longest = time.monotonic(), self.resources.timeout_s * _TIMEOUTS_BEFORE_A_NOTICE
            if now - max(began, self._heard_at) > longest:
                self._heard_at = now
                _LOG.warning("waiting for Dask's workers, which are paused or have other work")
            return not self._members.current().keys().isdisjoint(assignments)

        task = functools.partial(remote.serve, self._run, assignments, job)
        try:
            reply: Reply | None = self._members.connection.call(
                task, assignments, keeps_waiting, future
            )
        except NoReplyError:
            return None
        self._heard_at = time.monotonic()
        return reply

    def _accept(self, reply: Reply, failures: dict[str, TunerError]) -> Any:
        """Return the reply's value, and exclude the workers that failed where this one did not."""
        for address in failures.keys() & self._members.current().keys():
            # Memory may have been short only for a moment, so other errors are forgiven once.
            if isinstance(failures[address], DeviceError) or address in self._suspects:
                self._members.exclude(address, failures[address])
            self._suspects.add(address)
        self._build_seconds = reply.build_seconds or self._build_seconds
        if reply.error:
            raise reply.error
        return reply.value


@contextlib.contextmanager
def groups_at(address: str, budget_s: float) -> Iterator[list[DeviceGroup]]:
    """Connect to a scheduler, each of whose workers serves its default device."""
    with Connection.to(address) as connection:
        yield groups_of(Members(connection, default_device), budget_s)


@contextlib.contextmanager
def local_group(alike: Sequence[AttachedDevice]) -> Iterator[DeviceGroup]:
    """Start a cluster for devices of this machine. The first one's features stand for all."""
    sendable = [replace(one, device=alike[0].device, handle=None) for one in alike]
    with Connection.within_this_process(len(alike), usable_cores()) as connection:
        (group,) = groups_of(Members(connection, functools.partial(_by_name, sendable)))
        yield group


def groups_of(members: Members, budget_s: float = math.inf) -> list[DeviceGroup]:
    devices = {one.place: one.attached for one in members.wait_for_workers(budget_s).values()}
    groups = []
    for alike in by_kind(devices.values()):
        model = min(alike, key=lambda one: one.device.max_buffer_bytes)
        executor = functools.partial(DaskExecutor, members, model)
        groups.append(DeviceGroup(model, len(alike), executor))
    return groups


def _by_name(devices: Sequence[AttachedDevice]) -> AttachedDevice:
    return devices[int(get_worker().name)]


def _call(job: Callable[..., T], arguments: Any, keywords: Any, evaluator: Evaluator) -> T:
    return job(evaluator, *arguments, **keywords)
