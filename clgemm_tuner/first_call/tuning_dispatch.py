"""Decides whether a call races before it is launched, and which kernel it then gets."""

import functools
import time
from collections.abc import Mapping, Sequence
from typing import Any

import pyopencl as cl

from clgemm_tuner.first_call.entrants import Entrants
from clgemm_tuner.first_call.keeping import keep
from clgemm_tuner.first_call.notices import LOG, warn
from clgemm_tuner.first_call.pin import Pin
from clgemm_tuner.first_call.race import Race
from clgemm_tuner.first_call.stand_ins import Extent, StandIns
from clgemm_tuner.first_call.switch import is_switched_on
from clgemm_tuner.first_call.waiting import is_pending, turn_to_race, unfinished_work
from clgemm_tuner.model.errors import DeviceError
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.runtime.bound_plan import BoundPlan, Signature
from clgemm_tuner.runtime.dispatch import Dispatch
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.device_file import DeviceFile

_MOST_WAITS = 4  # for a turn
# What races gave that the database does not hold: a winner, or None if there was none.
_UNSTORED: dict[tuple[Any, ...], Candidate | None] = {}


class TuningDispatch(Dispatch):
    """Where `bound_plan` gives None, the call goes to `tune`.

    A call that does less than its problem says, as with an alpha of 0, has no `extents`, and never
    races.
    """

    def __init__(
        self,
        queue: Any,
        problem: Problem,
        values: Mapping[str, int],
        form: Mapping[str, str],
        signature: Signature,
        extents: Sequence[Extent],
    ) -> None:
        super().__init__(queue, problem, values, form, signature)
        self._extents = extents
        self._stopgap: tuple[BoundPlan, Any] | None = None  # and the event that it lasts until

    def tune(
        self, queue: Any, buffers: Sequence[Any], factors: tuple[Any, ...], events: Sequence[Any]
    ) -> BoundPlan:
        """Blocks until the kernel is settled. It launches nothing on the caller's outputs."""
        if (stopgap := self._stopgap) and is_pending(stopgap[1]):
            return stopgap[0]
        if unfinished := unfinished_work(queue, events, is_patient=stopgap is None):
            LOG.info("not yet tuning %s: its operands are not ready", self._title)
            self._stopgap = stopgap = self._untimed(queue, DatabaseFolder().files()), unfinished
            return stopgap[0]
        waits = 0
        while self._wants_race():  # again, if no pinned kernel works
            with turn_to_race(DatabaseFolder().folder, self.device, self._wants_race) as has_turn:
                if has_turn:
                    self._race(queue, buffers, factors)
                elif self._wants_race():
                    self._stop_waiting(at_once=(waits := waits + 1) >= _MOST_WAITS)
        self.forget()
        return self.bound_plan(queue) or self._untimed(queue, DatabaseFolder().files())

    def caveat(self) -> str | None:
        """Why the database's answer may not be what runs."""
        if pin := self._entrants().pin:
            return f"a call follows {pin} instead"
        return (
            "the first call will race the pool, and store the winner"
            if self._wants_race()
            else None
        )

    def _settings(self) -> object:
        return DatabaseFolder().folder, Pin.from_environment(self._routine), self._is_on(None)

    def _choose(self, queue: Any, files: list[DeviceFile]) -> BoundPlan | None:
        if not self._wants_race(files):
            bound = self._untimed(queue, files)
            if not self._wants_race(files):  # as it does, once a pinned kernel has failed to build
                return bound
        return None

    def _is_on(self, pin: Pin | None) -> bool:
        return is_switched_on(usually=pin is not None or self._routine.tunes_at_first_call)

    @property
    def _title(self) -> str:
        return f"{self._routine.describe(self._problem)} on {self.device.name}"

    def _entrants(self, files: list[DeviceFile] | None = None) -> Entrants:
        return Entrants(self.question(), DatabaseFolder().files() if files is None else files)

    def _key(self, entrants: Entrants) -> tuple[Any, ...]:
        return DatabaseFolder().folder, self.device, self._problem, entrants.pin

    def _wants_race(self, files: list[DeviceFile] | None = None) -> bool:
        if not (self._extents and self._is_on(Pin.from_environment(self._routine))):
            return False
        entrants = self._entrants(files)
        if self._key(entrants) in _UNSTORED or not self._is_on(entrants.pin):
            return False
        return entrants.exact not in entrants.pinned if entrants.pin else entrants.exact is None

    def _stop_waiting(self, at_once: bool) -> None:
        """Else the many ranks of one job, each with its own size, would all race in a row."""
        if (entrants := self._entrants()).has_twin:
            LOG.info("not tuning %s: others are racing, and a near winner serves", self._title)
        elif at_once:
            warn(f"going on without tuning {self._title}: other races take too long")
        else:
            return
        _UNSTORED[self._key(entrants)] = None

    def _untimed(self, queue: Any, files: list[DeviceFile]) -> BoundPlan:
        """The best choice that takes no race."""
        entrants = self._entrants(files)
        won, pinned = _UNSTORED.get(self._key(entrants)), entrants.pinned
        if pinned:
            chosen = next((one for one in (entrants.exact, won) if one in pinned), pinned[0])
            LOG.info("running %s for %s, under %s", chosen, self._title, entrants.pin)
            try:
                return self.bind_candidate(queue, chosen)
            except cl.Error as error:
                entrants.refuse_pin(f"{chosen} does not build\n{error}")
        elif won and not entrants.exact and not self.question().misfit(self.device, won):
            return self.bind_candidate(queue, won)
        return self._bind(queue, files)

    def _race(self, queue: Any, buffers: Sequence[Any], factors: tuple[Any, ...]) -> None:
        began, entrants = time.monotonic(), self._entrants()
        LOG.info("tuning %s at its first call", self._title)
        try:
            profiling = cl.command_queue_properties.PROFILING_ENABLE
            own = cl.CommandQueue(queue.context, queue.device, profiling)
            bind = functools.partial(self.bind_candidate, own)
            race = Race(own, bind, StandIns(own, self._extents, buffers), factors, began)
            race.trust_first_of(entrants.ranked)
            race.admit(entrants.field)
            if not (race.admitted or entrants.pin):
                race.admit(entrants.ranked)  # even what does not suit the device
            is_timed = not entrants.pin or (race.admitted and entrants.field[1:])
            winner = race.winner() if is_timed else None
        except (cl.Error, MemoryError, DeviceError) as error:
            _UNSTORED[self._key(entrants)] = None
            warn(f"going on without tuning {self._title}: {error}")
            return
        if not race.admitted:
            first = race.failures[entrants.field[0]]
            entrants.refuse_pin(f"no such kernel works; the first is {first.status}: {first.log}")
            return
        chosen = winner.candidate if winner else race.admitted[0]
        LOG.info("chose %s, in %.1f s", chosen, time.monotonic() - began)
        if entrants.pin:  # an experiment must not outlast its pin
            LOG.info("not stored, under %s", entrants.pin)
        if entrants.pin or not (winner and keep(self.question(), winner, race)):
            _UNSTORED[self._key(entrants)] = chosen
