"""Which of a cluster's workers serve which device. Workers may come and go."""

import functools
import logging
import math
import os
import pkgutil
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import clgemm_tuner
from clgemm_tuner.model.errors import ClusterError, TunerError
from clgemm_tuner.model.printable import printable
from clgemm_tuner.runtime.devices import AttachedDevice
from clgemm_tuner.tuning.cluster.connection import Connection, NoReplyError
from clgemm_tuner.tuning.workers.pool import usable_cores

FOR_A_WORKER_S = 30  # when there is none
_FOR_AN_ANSWER_S = 150  # its threads may be busy, and its driver slow to start
_FOR_A_STRAGGLER_S, _SHARE_FOR_A_STRAGGLER = 20, 0.1  # once another has answered
_STAYS_TRUE_S, _POLL_S = 0.5, 0.05
_ITS_VERSION = functools.partial(pkgutil.resolve_name, "clgemm_tuner:__version__")
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_LOG = logging.getLogger("clgemm_tuner")


@dataclass(frozen=True)
class Member:
    """A Dask worker with a working device."""

    attached: AttachedDevice
    host: str
    host_cores: int
    cores: int  # that it may use
    threads: int  # for its tasks

    @property
    def place(self) -> tuple[object, ...]:
        """A key that is the same for workers that serve the same device."""
        return self.host, self.attached.hardware, self.attached.kind_key


class Members:
    """The usable workers of a cluster. A new worker calls `find` to get its device."""

    def __init__(self, connection: Connection, find: Callable[[], AttachedDevice]) -> None:
        self.connection, self._find = connection, find
        self._threads: dict[str, int] = {}
        self._asked: dict[str, object] = {}  # a token, since a new worker may take an old address
        self._members: dict[str, Member] = {}
        self._refusals: dict[str, TunerError] = {}
        self._looking, self._stale_at = threading.Lock(), 0.0
        self._kinds: set[object] = set()  # of device, at the start of the run

    def current(self) -> dict[str, Member]:
        """Return the members by address. Raise ClusterError if the scheduler is lost."""
        with self._looking:
            if time.monotonic() >= self._stale_at:
                self._update(self.connection.threads())
                self._stale_at = time.monotonic() + _STAYS_TRUE_S
        return {x: one for x, one in self._members.copy().items() if x not in self._refusals}

    @property
    def has_newcomers(self) -> bool:
        """Whether a worker has yet to say which device it has."""
        return any(x not in self._members and x not in self._refusals for x in self._threads)

    def wait_for_workers(self, budget_s: float = math.inf) -> dict[str, Member]:
        """Return the members once they have answered. Raise ClusterError if none is usable."""
        began = time.monotonic()
        if not (self.current() or self._threads):
            _LOG.warning(
                "waiting up to %d s for a worker at %s", FOR_A_WORKER_S, self.connection.address
            )
        while not (self.current() or self._threads) and time.monotonic() < began + FOR_A_WORKER_S:
            time.sleep(_POLL_S)
        while not self.current() and self.has_newcomers:
            time.sleep(_POLL_S)
        until = time.monotonic() + min(_FOR_A_STRAGGLER_S, budget_s * _SHARE_FOR_A_STRAGGLER)
        while self.current() and self.has_newcomers and time.monotonic() < until:
            time.sleep(_POLL_S)
        refusals = sorted(self._refusals.items())
        if members := self.current():
            self._kinds = {one.attached.kind_key for one in members.values()}
            for address, error in refusals:
                self.exclude(address, error)
            return members
        if refusals:
            address, error = refusals[0]
            which = f"none of the {len(refusals)} Dask workers can be used, such as"
            which = which if refusals[1:] else "the only Dask worker cannot be used,"
            raise ClusterError(f"{which} {address}: {error}", error.log)
        raise ClusterError(
            f"the Dask scheduler has no worker; start one for each device, "
            f"with `dask worker {self.connection.address}`"
        )

    def exclude(self, address: str, error: TunerError) -> None:
        self._refusals[address] = error
        if self._kinds:
            _LOG.warning("%s", printable(f"going on without the Dask worker {address}: {error}"))

    def _update(self, threads: dict[str, int]) -> None:
        self._threads = threads
        for record in (self._asked, self._members, self._refusals):
            for address in record.copy().keys() - threads.keys():
                record.pop(address, None)
        for address in threads.keys() - self._asked.keys():
            self._asked[address] = token = object()
            asking = (address, threads[address], token)
            threading.Thread(target=self._admit, args=asking, daemon=True).start()

    def _admit(self, address: str, threads: int, token: object) -> None:
        until, ours = time.monotonic() + _FOR_AN_ANSWER_S, clgemm_tuner.__version__

        def keeps_waiting() -> bool:
            return self._asked.get(address) is token and time.monotonic() < until

        try:
            if (theirs := self.connection.call(_ITS_VERSION, [address], keeps_waiting)) != ours:
                raise ClusterError(
                    f"it has version {theirs} of clgemm_tuner, and this is {ours}; "
                    "install the same on both"
                )
            introduce = functools.partial(_introduce, self._find, threads)
            member = self.connection.call(introduce, [address], keeps_waiting)
            if self._kinds and member.attached.kind_key not in self._kinds:
                raise ClusterError("its kind of device came too late; run the command again")
            self._members[address] = member
        except NoReplyError:
            if time.monotonic() >= until:
                silence = f"it ran no task in {_FOR_AN_ANSWER_S} s; free its threads, or restart it"
                self.exclude(address, ClusterError(silence))
            elif self._asked.get(address) is token:  # to be asked again
                self._asked.pop(address, None)
        except TunerError as error:
            self.exclude(address, error)
        except Exception as error:  # whatever a broken installation raises
            advice = f"install version {ours} of clgemm_tuner there"
            self.exclude(address, ClusterError(f"{error}; {advice}"))


def _introduce(find: Callable[[], AttachedDevice], threads: int) -> Member:
    # Unlike a name, this is the same in a machine's containers, and in no other machine.
    host = _BOOT_ID.read_text() if _BOOT_ID.exists() else socket.gethostname()
    return Member(find(), host, os.cpu_count() or 1, usable_cores(), threads)
