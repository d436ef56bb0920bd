"""Decides whether a call is tuned before it is launched, and which kernel it then gets."""

import functools
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyopencl as cl

from clgemm_tuner.first_call.candidates import CallCandidates
from clgemm_tuner.first_call.pin import Pin
from clgemm_tuner.first_call.stand_ins import Extent, StandIns
from clgemm_tuner.first_call.switch import LOG, is_switched_on, warn
from clgemm_tuner.first_call.trials import CallTrials
from clgemm_tuner.first_call.waiting import device_to_itself, unfinished_work
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry, entry_for
from clgemm_tuner.model.errors import DatabaseError, DeviceError
from clgemm_tuner.model.problem import Options, Problem
from clgemm_tuner.model.trial import Candidate, Status, Trial
from clgemm_tuner.runtime.bound_plan import BoundPlan, Signature
from clgemm_tuner.runtime.dispatch import Dispatch
from clgemm_tuner.runtime.ordering import is_pending
from clgemm_tuner.runtime.timing import timing_name
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.device_file import DeviceFile

_MOST_WAITS = 4  # for the device's lock
# The results that are not in the database: a winner, or None if there was none.
_UNSTORED: dict[tuple[Any, ...], Candidate | None] = {}


class TuningDispatch(Dispatch):
    """A dispatch whose `bound_plan` returns None when the caller must call `tune` first.

    A call that does less than its problem says, as with an alpha of 0, has no `extents`, and is
    never tuned.
    """

    def __init__(
        self,
        queue: Any,
        problem: Problem,
        values: Mapping[str, int],
        form: Options,
        signature: Signature,
        equivalents: Sequence[Dispatch],
        repeats: Sequence[Mapping[str, int]],
        extents: Sequence[Extent],
    ) -> None:
        super().__init__(queue, problem, values, form, signature, equivalents, repeats)
        self._extents = extents
        self._interim: tuple[BoundPlan, Any] | None = None  # used until that event has ended

    def tune(
        self, queue: Any, buffers: Sequence[Any], scalars: tuple[Any, ...], events: Sequence[Any]
    ) -> BoundPlan:
        """Choose the kernel, blocking if need be. Nothing is launched on the caller's outputs."""
        if (interim := self._interim) and is_pending(interim[1]):
            return interim[0]
        if unfinished := unfinished_work(queue, events, is_patient=interim is None):
            LOG.info("not yet tuning %s: its operands are not ready", self._title)
            self._interim = interim = self._untimed(queue, DatabaseFolder().files()), unfinished
            return interim[0]
        waits = 0
        while self._wants_tuning():  # again, if no pinned kernel works
            with device_to_itself(queue.device, self._wants_tuning) as has_device:
                if has_device:
                    self._tune_now(queue, buffers, scalars)
                elif self._wants_tuning():
                    self._stop_waiting(at_once=(waits := waits + 1) >= _MOST_WAITS)
        self.forget()
        return self.bound_plan(queue) or self._untimed(queue, DatabaseFolder().files())

    def caveat(self) -> str | None:
        """Return why the database's answer may not be what runs, if there is a reason."""
        if pin := self._candidates_of_call().pin:
            return f"a call follows {pin} instead"
        if self._wants_tuning():
            return "the first call will time the candidates, and store the winner"
        return None

    def _settings(self) -> object:
        return DatabaseFolder().folder, Pin.from_environment(self._routine), self._is_on(None)

    def _choose(self, queue: Any, files: list[DeviceFile]) -> BoundPlan | None:
        if not self._wants_tuning(files):
            bound = self._untimed(queue, files)
            # If a pinned kernel has just failed to build, its pin is ignored and tuning may be due.
            if not self._wants_tuning(files):
                return bound
        return None

    def _note_refusal(self, queue: Any, bound: BoundPlan, error: Any) -> None:
        self._interim = None
        if (candidates := self._candidates_of_call()).pin:
            candidates.refuse_pin(f"its kernel does not launch\n{error}")
        super()._note_refusal(queue, bound, error)

    def _is_on(self, pin: Pin | None) -> bool:
        return is_switched_on(usually=pin is not None or self._routine.tunes_at_first_call)

    @property
    def _title(self) -> str:
        return f"{self._routine.describe(self.problem)} on {self.device.name}"

    def _candidates_of_call(self, files: list[DeviceFile] | None = None) -> CallCandidates:
        return CallCandidates(self.lookup(), DatabaseFolder().files() if files is None else files)

    def _key(self, candidates: CallCandidates) -> tuple[Any, ...]:
        return DatabaseFolder().folder, self.device, self.problem, candidates.pin

    def _wants_tuning(self, files: list[DeviceFile] | None = None) -> bool:
        if not (self._extents and self._is_on(Pin.from_environment(self._routine))):
            return False
        candidates = self._candidates_of_call(files)
        if self._key(candidates) in _UNSTORED or not self._is_on(candidates.pin):
            return False
        if candidates.pin:
            return candidates.exact not in candidates.pinned
        if candidates.exact or self.tuned_equivalent(files):
            return False
        return self._routine.tunes_at_first_call or not candidates.has_tuned_leader

    def _stop_waiting(self, at_once: bool) -> None:
        """Give up tuning if a nearby entry serves, or with `at_once` in any case.

        Otherwise the processes of one job, each with its own size, would all wait for the device.
        """
        if (candidates := self._candidates_of_call()).has_close_entry:
            LOG.info("not tuning %s: the device is busy, and a nearby entry serves", self._title)
        elif at_once:
            warn(f"going on without tuning {self._title}: other tuning keeps the device busy")
        else:
            return
        _UNSTORED[self._key(candidates)] = None

    def _untimed(self, queue: Any, files: list[DeviceFile]) -> BoundPlan:
        """Return the best choice that needs no timing."""
        candidates = self._candidates_of_call(files)
        won, pinned = _UNSTORED.get(self._key(candidates)), candidates.pinned
        if pinned:
            chosen = next((one for one in (candidates.exact, won) if one in pinned), pinned[0])
            LOG.info("running %s for %s, under %s", chosen, self._title, candidates.pin)
            try:
                return self.bind_candidate(queue, chosen)
            except cl.Error as error:
                candidates.refuse_pin(f"{chosen} does not build\n{error}")
        elif (
            won
            and not candidates.exact
            and not self.lookup().why_unusable(self._limited_device, won)
        ):
            return self.bind_candidate(queue, won)
        return self._bind(queue, files)

    def _tune_now(self, queue: Any, buffers: Sequence[Any], scalars: tuple[Any, ...]) -> None:
        began, candidates = time.monotonic(), self._candidates_of_call()
        pin, to_try = candidates.pin, candidates.to_try
        LOG.info("tuning %s at its first call", self._title)
        try:
            profiling = cl.command_queue_properties.PROFILING_ENABLE
            own = cl.CommandQueue(queue.context, queue.device, profiling)
            # The trials run the problem once, with the scalars that the host has.
            signature = self._signature._replace(on_device=())
            plain = Dispatch(own, self.problem, self._values, self._form, signature)
            bind = functools.partial(plain.bind_candidate, own)
            trials = CallTrials(own, bind, StandIns(own, self._extents, buffers), scalars, began)
            trials.choose_reference(candidates.runnable)
            trials.check(to_try)
            if not (trials.passed or pin):
                trials.check(candidates.runnable)  # even variants that do not suit the device
            is_timed = not pin or (trials.passed and to_try[1:])
            winner = trials.winner() if is_timed else None
        except (cl.Error, MemoryError, DeviceError) as error:
            _UNSTORED[self._key(candidates)] = None
            warn(f"going on without tuning {self._title}: {error}")
            return
        if not trials.passed:
            first = trials.failures[to_try[0]]
            candidates.refuse_pin(f"no such kernel works; the first is {first.status}: {first.log}")
            return
        chosen = winner.candidate if winner else trials.passed[0]
        LOG.info("chose %s, in %.1f s", chosen, time.monotonic() - began)
        if pin:  # a stored winner would still run after the pin is removed
            LOG.info("not stored, under %s", pin)
        if pin or not (winner and self._store(winner, trials)):
            _UNSTORED[self._key(candidates)] = chosen

    def _store(self, winner: Trial, trials: CallTrials) -> bool:
        """Store a winner that can be trusted. Return whether the problem now has an exact entry."""
        device, database = self.device, DatabaseFolder()
        title = self._routine.describe(self.problem)
        statuses = {one.status for one in trials.failures.values()}
        if len(trials.passed) == 1 and Status.WRONG in statuses:
            warn(
                f"no other kernel agrees with the default for {title}, so none is stored; "
                "tune that problem with its command, which checks each kernel against NumPy"
            )
            return False

        def unless_tuned_meanwhile(present: DeviceFile) -> tuple[Device, list[Entry]]:
            entry = entry_for(self.problem, winner, device.driver, timing_name())
            # The features are probed only for a routine that uses one, but other entries need them.
            recorded = replace(device, features=device.features or present.device.features)
            return recorded, [] if self._candidates_of_call([present]).exact else [entry]

        try:
            database.revise(device, unless_tuned_meanwhile)
            LOG.info("stored in %s", database.path(device))
        except DatabaseError as error:
            warn(f"the winner for {title} will be lost when this process ends: {error}")
            return False
        return self._candidates_of_call().exact is not None
