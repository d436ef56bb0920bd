"""Decides whether a call races before it is launched, and what becomes of the winner."""

import functools
import logging
import time
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import pyopencl as cl

from clgemm_tuner.first_call.pin import Pin
from clgemm_tuner.first_call.race import Race
from clgemm_tuner.first_call.stand_ins import Extent, StandIns
from clgemm_tuner.first_call.switch import is_switched_on
from clgemm_tuner.first_call.waiting import is_pending, turn_to_race, unfinished_work
from clgemm_tuner.model.entry import Entry, entry_for
from clgemm_tuner.model.errors import DatabaseError, DeviceError, UsageError
from clgemm_tuner.model.pool import likeliest_first, pooled
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate, Status, Trial
from clgemm_tuner.runtime.bound_plan import BoundPlan, Signature
from clgemm_tuner.runtime.dispatch import Dispatch
from clgemm_tuner.store.database import Database
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.kinship import sources_for
from clgemm_tuner.store.vetting import objection

_NEIGHBOURS = 3  # whose winners go first
_LOG = logging.getLogger("clgemm_tuner")
# What races gave that the database does not hold: a winner, or None if there was none.
_UNSTORED: dict[tuple[Any, ...], Candidate | None] = {}
_REFUSED: set[tuple[Any, ...]] = set()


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
        self._meanwhile: tuple[Any, BoundPlan] | None = None  # and the event that it lasts until

    def tune(
        self, queue: Any, buffers: Sequence[Any], factors: tuple[Any, ...], events: Sequence[Any]
    ) -> BoundPlan:
        """Blocks until the kernel is settled. It launches nothing on the caller's outputs."""
        if (meanwhile := self._meanwhile) and is_pending(meanwhile[0]):
            return meanwhile[1]
        if unfinished := unfinished_work(queue, events):
            _LOG.info("not yet tuning %s: its operands are not ready", self._title)
            self._meanwhile = meanwhile = unfinished, self._untimed(queue, Database().files())
            return meanwhile[1]

        def is_needed() -> bool:
            return self._wants_race(Database().files())

        while is_needed():  # again, if no pinned kernel works
            with turn_to_race(Database().folder, self.device, is_needed) as has_turn:
                if has_turn:
                    self._race(queue, buffers, factors)
                elif is_needed():
                    _LOG.info("not tuning %s: other races took too long", self._title)
                    _UNSTORED[self._key] = None
        self.forget()
        return self.bound_plan(queue) or self._untimed(queue, Database().files())

    def caveat(self) -> str | None:
        """Why the database's answer may not be what runs."""
        if pin := self._pin:
            return f"a call follows {pin} instead, if it can"
        if self._wants_race(Database().files()):
            return "the first call will race the pool, and store the winner"
        return None

    def _settings(self) -> object:
        return Database().folder, self._pin, self._is_on

    def _choose(self, queue: Any, files: list[DeviceFile]) -> BoundPlan | None:
        return None if self._wants_race(files) else self._untimed(queue, files)

    @property
    def _pin(self) -> Pin | None:
        pin = Pin.from_environment(self._routine)
        return None if (self.device, self._problem.sizeless, pin) in _REFUSED else pin

    @property
    def _is_on(self) -> bool:
        is_pinned = Pin.from_environment(self._routine) is not None
        return is_switched_on(usually=is_pinned or self._routine.tunes_at_first_call)

    @property
    def _key(self) -> tuple[Any, ...]:
        return Database().folder, self.device, self._problem, self._pin

    @property
    def _title(self) -> str:
        return f"{self._routine.describe(self._problem)} on {self.device.name}"

    def _wants_race(self, files: list[DeviceFile]) -> bool:
        pinned, pin = self._pinned(files), self._pin
        if not (self._extents and self._is_on) or self._key in _UNSTORED:
            return False
        exact = self._exact(files)
        return not (pin.is_whole or exact in pinned or not pinned[1:]) if pin else not exact

    def _untimed(self, queue: Any, files: list[DeviceFile]) -> BoundPlan:
        """The best choice that takes no race."""
        pinned, won = self._pinned(files), _UNSTORED.get(self._key)
        if pinned:
            chosen = next((one for one in (self._exact(files), won) if one in pinned), pinned[0])
            try:
                bound = self.bind_candidate(queue, chosen)
            except cl.Error as error:
                self._refuse_pin(f"{chosen} does not build\n{error}")
                return self._untimed(queue, files)
            _LOG.info("running %s for %s, under %s", chosen, self._title, self._pin)
            return bound
        if won and not self._exact(files) and self._fits(won):
            return self.bind_candidate(queue, won)
        return self._bind(queue, files)

    def _exact(self, files: Sequence[DeviceFile]) -> Candidate | None:
        """An entry that suits only other calls of the problem counts; an outdated one does not."""
        entries = self.question().exact_entries(sources_for(self.device, files))
        return next((x.candidate for x in entries if not objection(self.device, x)), None)

    def _fits(self, candidate: Candidate) -> bool:
        return not self.question().misfit(self.device, candidate)

    def _pool(self, files: list[DeviceFile], with_unsuited: bool) -> list[Candidate]:
        routine, device, problem = self._routine, self.device, self._problem
        sources, question = sources_for(device, files), self.question()
        near = [entry.candidate for entry in question.winners(sources, _NEIGHBOURS)]
        rest = [
            one
            for one in pooled(routine, device, problem, sources.entries)
            if self._fits(one)
            and (with_unsuited or routine.variants[one.variant].suits(device, problem))
        ]
        ranked = likeliest_first(routine, device, problem, rest)
        return list(dict.fromkeys([question.default(), *near, *ranked]))

    def _pinned(self, files: list[DeviceFile]) -> list[Candidate]:
        """Empty with no pin, or with one that cannot be honoured."""
        if (pin := self._pin) is None:
            return []
        try:
            pool = self._pool(files, with_unsuited=True)
            return pin.narrow(self.device, self._problem, self._values, pool)
        except UsageError as error:
            self._refuse_pin(str(error))
            return []

    def _refuse_pin(self, reason: str) -> None:
        pin = self._pin
        _REFUSED.add((self.device, self._problem.sizeless, pin))
        _warn(f"ignoring {pin} for {self._routine.describe(self._problem)}: {reason}")

    def _race(self, queue: Any, buffers: Sequence[Any], factors: tuple[Any, ...]) -> None:
        began, files = time.monotonic(), Database().files()
        pinned = self._pinned(files)
        _LOG.info("tuning %s at its first call", self._title)
        try:
            profiling = cl.command_queue_properties.PROFILING_ENABLE
            own = cl.CommandQueue(queue.context, queue.device, profiling)
            self._bind(own, [])  # passes over a default that this driver cannot build
            bind = functools.partial(self.bind_candidate, own)
            race = Race(own, bind, StandIns(own, self._extents, buffers), factors)
            field = pinned or self._pool(files, with_unsuited=False)
            trials = race.run(self.question().default(), field, began)
        except (cl.Error, MemoryError, DeviceError) as error:
            _UNSTORED[self._key] = None
            _warn(f"going on without tuning {self._title}: {error}")
            return
        winner = min(trials, key=lambda trial: trial.time_ms)
        if not winner.ok:
            self._refuse_pin(f"no such kernel works; the first is {winner.status}: {winner.log}")
            return
        _LOG.info("chose %s, in %.1f s", winner.candidate, time.monotonic() - began)
        if pinned or not self._store(winner, trials):  # an experiment must not outlast its pin
            _UNSTORED[self._key] = winner.candidate

    def _store(self, winner: Trial, trials: Sequence[Trial]) -> bool:
        statuses = [trial.status for trial in trials]
        if statuses.count(Status.OK) == 1 and Status.WRONG in statuses:
            _warn(
                f"no other kernel agrees with the default for {self._title}, so nothing is stored; "
                "tune that problem, which checks each against NumPy"
            )
            return False
        entry, database = entry_for(self._problem, winner, self.device.driver), Database()

        def unless_tuned_meanwhile(present: DeviceFile) -> tuple[Any, list[Entry]]:
            return self.device, [] if self._exact([present]) else [entry]

        try:
            database.revise(self.device, unless_tuned_meanwhile)
        except DatabaseError as error:
            _warn(f"the winner for {self._title} will be lost when this process ends: {error}")
            return False
        _LOG.info("stored in %s", database.path(self.device))
        return self._exact(database.files()) is not None


def _warn(message: str) -> None:
    _LOG.info("%s", message)
    warnings.warn(message, stacklevel=1)
