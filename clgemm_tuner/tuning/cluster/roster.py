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
from clgemm_tuner.runtime.devices import Attached
from clgemm_tuner.tuning.cluster.link import Link, Unanswered
from clgemm_tuner.tuning.runners.crew import usable_cores

FOR_A_WORKER_S = 30  # when there is none
_FOR_AN_ANSWER_S = 150  # its threads may be busy, and its driver slow to start
_FOR_A_STRAGGLER_S, _SHARE_FOR_A_STRAGGLER = 20, 0.1  # once another has answered
_STAYS_TRUE_S, _POLL_S = 0.5, 0.05
_ITS_VERSION = functools.partial(pkgutil.resolve_name, "clgemm_tuner:__version__")
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_LOG = logging.getLogger("clgemm_tuner")


@dataclass(frozen=True)
class Member:
    attached: Attached
    host: str
    host_cores: int
    cores: int  # that it may use
    threads: int  # for its tasks

    @property
    def place(self) -> tuple[object, ...]:
        """The same for workers that serve one device."""
        return self.host, self.attached.hardware, self.attached.likeness


class Roster:
    """A new worker calls `find` for its device."""

    def __init__(self, link: Link, find: Callable[[], Attached]) -> None:
        self.link, self._find = link, find
        self._threads: dict[str, int] = {}
        self._asked: dict[str, object] = {}  # a token, since a new worker may take an old address
        self._members: dict[str, Member] = {}
        self._refusals: dict[str, TunerError] = {}
        self._looking, self._stale_at = threading.Lock(), 0.0
        self._kinds: set[object] = set()  # that answered the roll call

    def members(self) -> dict[str, Member]:
        """By address, in the order that they came. Raises ClusterError if the scheduler is lost."""
        with self._looking:
            if time.monotonic() >= self._stale_at:
                self._note_the_present(self.link.threads())
                self._stale_at = time.monotonic() + _STAYS_TRUE_S
        return {x: one for x, one in self._members.copy().items() if x not in self._refusals}

    @property
    def is_enrolling(self) -> bool:
        return any(x not in self._members and x not in self._refusals for x in self._threads)

    def call_the_roll(self, budget_s: float = math.inf) -> dict[str, Member]:
        """Raises ClusterError if no worker can be used."""
        began = time.monotonic()
        if not (self.members() or self._threads):
            _LOG.warning("waiting up to %d s for a worker at %s", FOR_A_WORKER_S, self.link.address)
        while not (self.members() or self._threads) and time.monotonic() < began + FOR_A_WORKER_S:
            time.sleep(_POLL_S)
        while not self.members() and self.is_enrolling:
            time.sleep(_POLL_S)
        until = time.monotonic() + min(_FOR_A_STRAGGLER_S, budget_s * _SHARE_FOR_A_STRAGGLER)
        while self.members() and self.is_enrolling and time.monotonic() < until:
            time.sleep(_POLL_S)
        refusals = sorted(self._refusals.items())
        if members := self.members():
            self._kinds = {one.attached.likeness for one in members.values()}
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
        if self._kinds:
            _LOG.warning("%s", printable(f"going on without the Dask worker {address}: {error}"))

    def _note_the_present(self, threads: dict[str, int]) -> None:
        self._threads = threads
        for record in (self._asked, self._members, self._refusals):
            for address in record.copy().keys() - threads.keys():
                record.pop(address, None)
        for address in threads.keys() - self._asked.keys():
            self._asked[address] = token = object()
            asking = (address, threads[address], token)
            threading.Thread(target=self._enrol, args=asking, daemon=True).start()

    def _enrol(self, address: str, threads: int, token: object) -> None:
        until, ours = time.monotonic() + _FOR_AN_ANSWER_S, clgemm_tuner.__version__

        def goes_on() -> bool:
            return self._asked.get(address) is token and time.monotonic() < until

        try:
            if (theirs := self.link.call(_ITS_VERSION, [address], goes_on)) != ours:
                raise ClusterError(
                    f"it has version {theirs} of clgemm_tuner, and this is {ours}; "
                    "install the same on both"
                )
            introduce = functools.partial(_introduce, self._find, threads)
            member = self.link.call(introduce, [address], goes_on)
            if self._kinds and member.attached.likeness not in self._kinds:
                raise ClusterError("its kind of device came too late; run the command again")
            self._members[address] = member
        except Unanswered:
            if time.monotonic() >= until:
                silence = f"it ran no task in {_FOR_AN_ANSWER_S} s; free its threads, or restart it"
                self.strike(address, ClusterError(silence))
            elif self._asked.get(address) is token:  # to be asked again
                self._asked.pop(address, None)
        except TunerError as error:
            self.strike(address, error)
        except Exception as error:  # whatever a broken installation raises
            mend = f"install version {ours} of clgemm_tuner there"
            self.strike(address, ClusterError(f"{error}; {mend}"))


def _introduce(find: Callable[[], Attached], threads: int) -> Member:
    # Unlike a name, this is the same in a machine's containers, and in no other machine.
    host = _BOOT_ID.read_text() if _BOOT_ID.exists() else socket.gethostname()
    return Member(find(), host, os.cpu_count() or 1, usable_cores(), threads)
