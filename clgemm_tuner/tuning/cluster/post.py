"""What a Dask worker does: runs errands in a workshop, which it keeps for the run's next ones."""

import asyncio
import contextlib
import math
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from distributed import get_worker

from clgemm_tuner.model.errors import DeviceError, TunerError
from clgemm_tuner.model.trial import CandidateFailure
from clgemm_tuner.tuning.cluster.berths import Berth
from clgemm_tuner.tuning.runners.device_lock import DeviceLock
from clgemm_tuner.tuning.runners.site import Errand
from clgemm_tuner.tuning.runners.workshop import Workshop

_IDLE_S = 60  # then its processes end, since their client may be lost


@dataclass(frozen=True)
class Reply:
    address: str
    build_seconds: float
    product: Any = None
    error: TunerError | CandidateFailure | None = None


class _HeedfulLock(DeviceLock):
    """Dask lets a cancelled task run on. This keeps such a one off the device."""

    def acquire(self, deadline: float = math.inf) -> bool:
        has_it = super().acquire(deadline)
        if _is_recalled():
            raise RuntimeError("the task was cancelled")
        return has_it


class _Post:
    def __init__(self, berth: Berth) -> None:
        self.workshop = Workshop(berth.attached, berth.needs)
        self.workshop.lock = _HeedfulLock(berth.attached)
        self.lanes = threading.Semaphore(berth.lanes)
        self.errands = 0
        self.expiry: threading.Timer | None = None
        self._vetting, self._being_vetted = berth.needs.vetting, threading.Lock()

    def run(self, errand: Errand[Any]) -> Any:
        with self._being_vetted:
            if self._vetting:
                self._vetting(self.workshop)
                self._vetting = None
        try:
            return errand(self.workshop)
        except OSError as error:  # as when its disk is full
            raise DeviceError(f"a Dask worker failed ({error}); mend its machine") from None


_POSTS: dict[tuple[str, str], _Post] = {}  # by run and worker, since workers may share a process
_CHANGING = threading.Lock()


def serve(run: str, berths: Mapping[str, Berth], errand: Errand[Any]) -> Reply | None:
    """None if nobody waits for it any more."""
    address = get_worker().address
    with _occupied((run, address), berths[address]) as post, post.lanes:
        workshop = post.workshop
        try:
            product = post.run(errand)
            return Reply(address, workshop.build_seconds, product)
        except (TunerError, CandidateFailure) as error:
            return Reply(address, workshop.build_seconds, error=error)
        except RuntimeError:  # of the lock, or of a closed workshop's threads
            if _POSTS.get((run, address)) is post and not _is_recalled():
                raise
            return None
        finally:
            workshop.lock.release(wholly=True)


async def dismiss(run: str, dask_worker: Any) -> None:
    """Ends the run's processes there. Dask fills in the worker."""
    with _CHANGING:
        post = _POSTS.pop((run, dask_worker.address), None)
    if post:
        await asyncio.to_thread(post.workshop.close)


def _is_recalled() -> bool:
    worker = get_worker()
    return bool(worker.state.tasks[worker.get_current_task()].state == "cancelled")


@contextlib.contextmanager
def _occupied(key: tuple[str, str], berth: Berth) -> Iterator[_Post]:
    with _CHANGING:
        post = _POSTS[key] = _POSTS.get(key) or _Post(berth)
        post.errands += 1
        if post.expiry:
            post.expiry.cancel()
    try:
        yield post
    finally:
        with _CHANGING:
            post.errands -= 1
            if not post.errands:
                post.expiry = threading.Timer(_IDLE_S, _expire, (key, post))
                post.expiry.daemon = True
                post.expiry.start()


def _expire(key: tuple[str, str], post: _Post) -> None:
    with _CHANGING:
        if post.errands:
            return
        if _POSTS.get(key) is post:
            del _POSTS[key]
    post.workshop.close()
