"""A cluster's devices of one kind, as one site. Each errand is a Dask task."""

import contextlib
import functools
import logging
import threading
import time
import uuid
from collections.abc import Container, Iterable
from concurrent.futures import Future, InvalidStateError
from contextlib import AbstractContextManager
from typing import Any

from clgemm_tuner.model.errors import ClusterError, DeviceError, TunerError
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.runtime.devices import Attached
from clgemm_tuner.tuning.cluster.berths import Berth, berths_for
from clgemm_tuner.tuning.cluster.link import Unanswered
from clgemm_tuner.tuning.cluster.post import Reply, dismiss, serve
from clgemm_tuner.tuning.cluster.rack_runner import RackRunner
from clgemm_tuner.tuning.cluster.roster import FOR_A_WORKER_S, Roster
from clgemm_tuner.tuning.request import Request, Requests
from clgemm_tuner.tuning.runners.forge import Builds
from clgemm_tuner.tuning.runners.runner import Runner
from clgemm_tuner.tuning.runners.site import Errand, MakeRunner, Needs, Product, Site
from clgemm_tuner.tuning.runners.workshop import Workshop

_POLL_S = 0.2
_MOST_TRIES, _TIMEOUTS_BEFORE_A_NOTICE = 3, 2
_LOG = logging.getLogger("clgemm_tuner")


class Rack(Site):
    """Of the devices that are like `model`."""

    def __init__(self, roster: Roster, model: Attached, needs: Needs) -> None:
        self._roster, self._model, self._needs = roster, model, needs
        self.timeout_s = needs.timeout_s
        self._run = uuid.uuid4().hex  # the name under which workers keep its processes
        self._started: set[Future[Any]] = set()
        self._has_left_work = False
        self._build_seconds = self._heard_at = 0.0
        self._suspects: set[str] = set()

    @property
    def jobs(self) -> int:
        return min((one.needs.jobs or 1 for one in self._berths().values()), default=1)

    @property
    def build_seconds(self) -> float:
        return self._build_seconds

    def capacity(self) -> tuple[int, int]:
        """How many errands it can run at once, and how many candidates keep each busy."""
        berths = self._berths().values()
        batch = min(((one.needs.jobs or 1) // one.lanes for one in berths), default=1)
        return max(sum(one.lanes for one in berths), 1), batch

    def start(self, errand: Errand[Product]) -> Future[Product]:
        """The future can be cancelled until it is done."""
        future = Future[Product]()
        self._started.add(future)
        future.add_done_callback(self._forget)
        threading.Thread(target=self._fulfil, args=(errand, future), daemon=True).start()
        return future

    def exclusive(self) -> AbstractContextManager[None]:
        return contextlib.nullcontext()

    def run(self, errand: Errand[Product]) -> Product:
        future = self.start(errand)
        try:
            return future.result()
        finally:
            future.cancel()

    def runner(self, requests: Requests, make: MakeRunner) -> Runner:
        return RackRunner(self, requests, make)

    def examine(self, request: Request) -> Future[None]:
        return self.start(functools.partial(_examine, request))

    def foresee(self, kernels: Iterable[Kernel]) -> Builds:
        return ()

    def wind_down(self) -> None:
        if self._has_left_work:
            self.restart()

    def restart(self) -> None:
        for future in list(self._started):
            future.cancel()
        ended, self._run, self._has_left_work = self._run, uuid.uuid4().hex, False
        with contextlib.suppress(ClusterError):
            self._roster.link.tell(dismiss, ended, workers=self._roster.members())

    def close(self) -> None:
        self.restart()

    def _forget(self, future: Future[Any]) -> None:
        self._started.discard(future)
        self._has_left_work |= future.cancelled()

    def _berths(self, without: Container[str] = ()) -> dict[str, Berth]:
        members = {x: one for x, one in self._roster.members().items() if x not in without}
        return berths_for(members, self._model, self._needs)

    def _fulfil(self, errand: Errand[Product], future: Future[Product]) -> None:
        with contextlib.suppress(InvalidStateError):  # it was cancelled
            try:
                future.set_result(self._product(errand, future))
            except Exception as error:
                future.set_exception(error)

    def _product(self, errand: Errand[Any], future: Future[Any]) -> Any:
        """What fails on one worker is tried on others, since the fault may be that one's."""
        failures: dict[str, TunerError] = {}
        run, until = self._run, time.monotonic() + FOR_A_WORKER_S
        while not future.cancelled():
            berths = self._berths(without=failures)
            its_own = [one for one in failures.values() if not isinstance(one, DeviceError)]
            if len(its_own) == _MOST_TRIES or (failures and not berths):
                raise [*its_own, *failures.values()][0]
            if berths:
                reply = self._reply(functools.partial(serve, run, berths, errand), berths, future)
                until = time.monotonic() + FOR_A_WORKER_S
                if reply and isinstance(reply.error, TunerError):
                    failures[reply.address] = reply.error
                elif reply:
                    return self._accepted(reply, failures)
            elif time.monotonic() < until or self._roster.is_enrolling:
                time.sleep(_POLL_S)
            else:
                raise ClusterError(
                    f"no Dask worker with {self._model.device.name} is left; "
                    "start one, and run the same command to resume"
                )
        return None

    def _reply(self, task: Any, berths: dict[str, Berth], future: Future[Any]) -> Reply | None:
        """None if all of those workers have gone. Others may have come since."""
        began = time.monotonic()

        def goes_on() -> bool:
            now = time.monotonic()
            if now - max(began, self._heard_at) > self.timeout_s * _TIMEOUTS_BEFORE_A_NOTICE:
                self._heard_at = now
                _LOG.warning("waiting for Dask's workers, which are paused or have other work")
            return not self._roster.members().keys().isdisjoint(berths)

        try:
            reply: Reply | None = self._roster.link.call(task, berths, goes_on, future)
        except Unanswered:
            return None
        self._heard_at = time.monotonic()
        return reply

    def _accepted(self, reply: Reply, failures: dict[str, TunerError]) -> Any:
        for address in failures.keys() & self._roster.members().keys():
            # Memory may have been short only for a moment.
            if isinstance(failures[address], DeviceError) or address in self._suspects:
                self._roster.strike(address, failures[address])
            self._suspects.add(address)
        self._build_seconds = reply.build_seconds or self._build_seconds
        if reply.error:
            raise reply.error
        return reply.product


def _examine(request: Request, workshop: Workshop) -> None:
    workshop.examine(request).result()
