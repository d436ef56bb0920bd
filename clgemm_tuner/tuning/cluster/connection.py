"""The connection to a Dask scheduler."""

import contextlib
import logging
import operator
import pickle
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from typing import Any, Self

import dask
from distributed import CancelledError, Client, KilledWorker, LocalCluster, Security
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError, get_address_host_port
from distributed.utils import silence_logging_cmgr
from toolz import compose

from clgemm_tuner.model.errors import ClusterError, UsageError

_TO_CONNECT_S, _TO_ANSWER_S, _TO_PASS_ON_S = 10, 30, 10
_POLL_S = 2
_LARGE_TASKS = {"distributed.admin.large-graph-warning-threshold": "1TB"}  # a user's own arrays
_THIS_MACHINE = "127.0.0.1:0"
# A scheduler unpickles its tasks. Wrapped in this, they do not need the package there.
_UNPACK_AND_CALL = compose(pickle.dumps, operator.call, pickle.loads)


class NoReplyError(Exception):
    """No worker will run the task, or it is no longer wanted."""


class Connection:
    """A Dask client, with the few operations that the tuner needs."""

    def __init__(self, client: Any) -> None:
        self._client, self.address = client, str(client.scheduler.address)
        self._is_lost = False

    @classmethod
    @contextlib.contextmanager
    def to(cls, address: str) -> Iterator[Self]:
        _require_usable(address)
        try:
            client = Client(address, timeout=_TO_CONNECT_S, set_as_default=False)
        except (OSError, RuntimeError) as error:
            raise ClusterError(
                f"no Dask scheduler answers at {address}; "
                "start one with `dask scheduler`, and give the address that it prints",
                log=str(error),
            ) from None
        # It logs a lost scheduler as a traceback.
        with silence_logging_cmgr(logging.CRITICAL), dask.config.set(_LARGE_TASKS):
            try:
                yield cls(client)
            finally:
                with contextlib.suppress(OSError):
                    client.close(timeout=_TO_PASS_ON_S)

    @classmethod
    @contextlib.contextmanager
    def within_this_process(cls, workers: int, threads: int) -> Iterator[Self]:
        """Start a cluster in this process. Its workers are named 0, 1 and so on."""
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            processes=False,
            memory_limit=0,
            silence_logs=logging.CRITICAL,
            dashboard_address=_THIS_MACHINE,
            worker_dashboard_address=_THIS_MACHINE,
            scheduler_kwargs={"dashboard": False},
        )
        with (
            cluster,
            dask.config.set(_LARGE_TASKS),
            Client(cluster, set_as_default=False) as client,
        ):
            yield cls(client)

    def threads(self) -> dict[str, int]:
        """Return the number of threads of each worker, by its address."""
        if not self._is_lost and self._client.status == "running":
            with contextlib.suppress(OSError):
                return dict(self._client.nthreads(callback_timeout=_TO_ANSWER_S))
        self._is_lost = True
        raise ClusterError(
            f"the Dask scheduler at {self.address} no longer answers; "
            "start it again, and run the same command to resume"
        )

    def call(
        self,
        function: Callable[[], Any],
        workers: Collection[str],
        keeps_waiting: Callable[[], bool],
        purpose: Future[Any] | None = None,
    ) -> Any:
        """Call a function on whichever of `workers` Dask picks, and on another if that one is lost.

        Raise NoReplyError once `keeps_waiting()` is false, or the future `purpose` is cancelled.
        """
        task = None
        try:
            if self._client.status == "running":
                task = self._client.submit(
                    _UNPACK_AND_CALL, pickle.dumps(function), workers=list(workers), pure=False
                )
            if task and purpose:
                purpose.add_done_callback(lambda one: one.cancelled() and task.cancel())
            while task and keeps_waiting():
                with contextlib.suppress(TimeoutError):
                    return pickle.loads(task.result(timeout=_POLL_S))
        except (CancelledError, ClosedClientError, CommClosedError):
            pass
        except KilledWorker:
            raise ClusterError(
                "one Dask worker after another died under the same task; "
                "fix what their logs show, and run the same command to resume"
            ) from None
        finally:
            if task:
                task.release()
        raise NoReplyError

    def broadcast(
        self, function: Callable[..., Any], *arguments: Any, workers: Collection[str]
    ) -> None:
        """Call a function on each worker, ahead of its tasks. Ignore any that do not answer."""
        if workers and not self._is_lost and self._client.status == "running":
            with contextlib.suppress(OSError):
                self._client.run(
                    function,
                    *arguments,
                    workers=list(workers),
                    on_error="ignore",
                    callback_timeout=_TO_PASS_ON_S,
                )


def _require_usable(address: str) -> None:
    """Refuse a bad address first, since a client that fails on one delays the process's exit."""
    try:
        if not 0 < get_address_host_port(address)[1] < 1 << 16:
            raise ValueError("no such port")
    except (ValueError, Warning) as error:
        raise UsageError(
            f"scheduler cannot be {address!r} ({error}): give an address as `dask scheduler` "
            "prints it, such as tcp://node1:8786"
        ) from None
    try:
        context = Security().get_connection_args("client")["ssl_context"]
    except OSError as error:
        raise UsageError(f"Dask's TLS files cannot be read ({error}); fix its settings") from None
    if address.startswith(("tls:", "wss:")) and not context:
        raise UsageError(f"{address} needs a certificate; set Dask's distributed.comm.tls")
