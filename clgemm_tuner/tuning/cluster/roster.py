"""Which of a cluster's workers serve which device. Workers may come and go."""

import functools
import logging
import os
import pkgutil
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import clgemm_tuner
from clgemm_tuner.model.errors import ClusterError, TunerError
from clgemm_tuner.model.printable import printable
from clgemm_tuner.runtime.devices import Attached
from clgemm_tuner.tuning.cluster.link import Link, Unanswered
from clgemm_tuner.tuning.runners.crew import usable_cores

FOR_A_WORKER_S = 30  # when there is none
_FOR_AN_ANSWER_S = 150  # its threads may be busy, and its driver slow to start
_FOR_A_STRAGGLER_S = 20  # once another has answered
_STAYS_TRUE_S, _POLL_S = 0.5, 0.05
_ITS_VERSION = functools.partial(pkgutil.resolve_name, "clgemm_tuner:__version__")
_LOG = logging.getLogger("clgemm_tuner")


@dataclass(frozen=True)
class Member:
    attached: Attached
    host: str
    host_cores: int
    cores: int  # that it may use
    threads: int  # for its tasks


class Roster:
    """A new worker calls `find` for its device."""

    def __init__(self, link: Link, find: Callable[[], Attached]) -> None:
        self.link, self._find = link, find
        self._threads: dict[str, int] = {}
        self._asked: set[str] = set()
        self._members: dict[str, Member] = {}
        self._refusals: dict[str, TunerError] = {}
        self._looking, self._stale_at = threading.Lock(), 0.0
        self._has_begun = False

    def members(self) -> dict[str, Member]:
        """By address. Raises ClusterError if the scheduler is lost."""
        with self._looking:
            if time.monotonic() >= self._stale_at:
                self._threads = self.link.threads()
                self._stale_at = time.monotonic() + _STAYS_TRUE_S
                for address in self._threads.keys() - self._asked:
                    self._asked.add(address)
                    asking = (address, self._threads[address])
                    threading.Thread(target=self._enrol, args=asking, daemon=True).start()
        present = (one for one in sorted(self._threads) if one not in self._refusals)
        return {one: self._members[one] for one in present if one in self._members}

    @property
    def is_enrolling(self) -> bool:
        return any(x not in self._members and x not in self._refusals for x in self._threads)

    def call_the_roll(self) -> dict[str, Member]:
        """Raises ClusterError if no worker can be used."""
        began = time.monotonic()
        if not (self.members() or self._threads):
            _LOG.warning("waiting up to %d s for a worker at %s", FOR_A_WORKER_S, self.link.address)
        while not (self.members() or self._threads) and time.monotonic() < began + FOR_A_WORKER_S:
            time.sleep(_POLL_S)
        while not self.members() and self.is_enrolling:
            time.sleep(_POLL_S)
        until = time.monotonic() + _FOR_A_STRAGGLER_S
        while self.members() and self.is_enrolling and time.monotonic() < until:
            time.sleep(_POLL_S)
        self._has_begun, refusals = True, sorted(self._refusals.items())
        if members := self.members():
            for address, error in refusals:
                self.strike(address, error)
            return members
        if refusals:
            address, error = refusals[0]
            which = f"none of the {len(refusals)} Dask workers can be used, such as"
            which = which if refusals[1:] else "the only Dask worker cannot be used,"
            raise ClusterError(f"{which} {address}: {error}", error.log)
        raise ClusterError(
            f"the Dask scheduler has no worker; start one for each device, "
            f"with `dask worker {self.link.address}`"
        )

    def strike(self, address: str, error: TunerError) -> None:
        self._refusals[address] = error
        if self._has_begun:
            _LOG.warning("%s", printable(f"going on without the Dask worker {address}: {error}"))

    def _enrol(self, address: str, threads: int) -> None:
        until, ours = time.monotonic() + _FOR_AN_ANSWER_S, clgemm_tuner.__version__

        def goes_on() -> bool:
            return address in self._threads and time.monotonic() < until

        try:
            if (theirs := self.link.call(_ITS_VERSION, [address], goes_on)) != ours:
                raise ClusterError(
                    f"it has version {theirs} of clgemm_tuner, and this is {ours}; "
                    "install the same on both"
                )
            introduce = functools.partial(_introduce, self._find, threads)
            self._members[address] = self.link.call(introduce, [address], goes_on)
        except Unanswered:
            if time.monotonic() >= until:
                silence = f"it ran no task in {_FOR_AN_ANSWER_S} s; free its threads, or restart it"
                self.strike(address, ClusterError(silence))
        except TunerError as error:
            self.strike(address, error)
        except Exception as error:  # whatever a broken installation raises
            mend = f"install version {ours} of clgemm_tuner there"
            self.strike(address, ClusterError(f"{error}; {mend}"))


def _introduce(find: Callable[[], Attached], threads: int) -> Member:
    return Member(find(), socket.gethostname(), os.cpu_count() or 1, usable_cores(), threads)
