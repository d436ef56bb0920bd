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
from clgemm_tuner.store.database import Database
from clgemm_tuner.store.device_file import DeviceFile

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
        if unfinished := unfinished_work(queue, events):
            LOG.info("not yet tuning %s: its operands are not ready", self._title)
            self._stopgap = stopgap = self._untimed(queue, Database().files()), unfinished
            return stopgap[0]
        while self._wants_race():  # again, if no pinned kernel works
            with turn_to_race(Database().folder, self.device, self._wants_race) as has_turn:
                if has_turn:
                    self._race(queue, buffers, factors)
                elif self._wants_race():
                    warn(f"going on without tuning {self._title}: other races take too long")
                    _UNSTORED[self._key(self._entrants())] = None
        self.forget()
        return self.bound_plan(queue) or self._untimed(queue, Database().files())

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
        return Database().folder, Pin.from_environment(self._routine), self._is_on

    def _choose(self, queue: Any, files: list[DeviceFile]) -> BoundPlan | None:
        if not self._wants_race(files):
            bound = self._untimed(queue, files)
            if not self._wants_race(files):  # as it does, once a pinned kernel has failed to build
                return bound
        return None

    @property
    def _is_on(self) -> bool:
        is_pinned = Pin.from_environment(self._routine) is not None
        return is_switched_on(usually=is_pinned or self._routine.tunes_at_first_call)

    @property
    def _title(self) -> str:
        return f"{self._routine.describe(self._problem)} on {self.device.name}"

    def _entrants(self, files: list[DeviceFile] | None = None) -> Entrants:
        return Entrants(self.question(), Database().files() if files is None else files)

    def _key(self, entrants: Entrants) -> tuple[Any, ...]:
        return Database().folder, self.device, self._problem, entrants.pin

    def _wants_race(self, files: list[DeviceFile] | None = None) -> bool:
        if not (self._extents and self._is_on):
            return False
        entrants = self._entrants(files)
        if self._key(entrants) in _UNSTORED:
            return False
        if pin := entrants.pin:
            is_open = not pin.is_whole and len(entrants.pinned) > 1
            return is_open and entrants.exact not in entrants.pinned
        return entrants.exact is None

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
        began, entrants, question = time.monotonic(), self._entrants(), self.question()
        LOG.info("tuning %s at its first call", self._title)
        try:
            profiling = cl.command_queue_properties.PROFILING_ENABLE
            own = cl.CommandQueue(queue.context, queue.device, profiling)
            self._bind(own, [])  # passes over a default that this driver cannot build
            entrants, bind = self._entrants(), functools.partial(self.bind_candidate, own)
            race = Race(own, bind, StandIns(own, self._extents, buffers), factors)
            trials = race.run(question.default(), entrants.field, began)
        except (cl.Error, MemoryError, DeviceError) as error:
            _UNSTORED[self._key(entrants)] = None
            warn(f"going on without tuning {self._title}: {error}")
            return
        winner = min(trials, key=lambda trial: trial.time_ms)
        if not winner.ok:
            entrants.refuse_pin(f"no such kernel works; the first is {winner.status}: {winner.log}")
            return
        LOG.info("chose %s, in %.1f s", winner.candidate, time.monotonic() - began)
        if entrants.pin:  # an experiment must not outlast its pin
            LOG.info("not stored, under %s", entrants.pin)
        if entrants.pin or not keep(question, winner, trials):
            _UNSTORED[self._key(entrants)] = winner.candidate
