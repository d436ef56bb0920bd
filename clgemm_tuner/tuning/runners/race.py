"""Finalists that take turns on one device."""

import functools
import math
import statistics
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace

from clgemm_tuner.model.trial import Candidate, CandidateFailure, Status, Trial
from clgemm_tuner.runtime.timing import interleave
from clgemm_tuner.tuning.request import Parcel
from clgemm_tuner.tuning.runners.patience import Patience
from clgemm_tuner.tuning.runners.runner import Enough
from clgemm_tuner.tuning.runners.timekeeper import Staging
from clgemm_tuner.tuning.runners.worker import Worker
from clgemm_tuner.tuning.runners.workshop import Workshop

_SAMPLE_MS, _MOST_CALLS = 0.5, 5  # a quick call's sample is the median of a burst


@dataclass
class Race(ABC):
    """An errand. It starts again without whoever has failed."""

    parcel: Parcel
    enough: Enough
    _running: Candidate = field(init=False)

    def __call__(self, workshop: Workshop) -> list[Trial]:
        entrants, failures = list(self.parcel), list[Trial]()
        while entrants:
            try:
                with workshop.exclusive():
                    return self._once(entrants, workshop) + failures
            except CandidateFailure as failure:
                failures.append(failure.trial(self._running))
                entrants.remove(self._running)
        return failures

    @abstractmethod
    def _once(self, entrants: Sequence[Candidate], workshop: Workshop) -> list[Trial]:
        """Keeps `_running` up to date."""


@dataclass
class RaceOfCalls(Race):
    """All in one worker, and so on the same memory, but for those that need a new one."""

    timeout_s: float

    def _once(self, entrants: Sequence[Candidate], workshop: Workshop) -> list[Trial]:
        def sample(candidate: Candidate) -> float:
            self._running, (worker, slot) = candidate, places[candidate]
            return float(worker.call("measure", slot, 1, math.inf, 0, patience=patience)[0])

        def release(host: Future[Worker]) -> None:
            if not host.exception():
                crew.release(host.result())

        patience, crew, requests = Patience(self.timeout_s), workshop.crew, {}
        for self._running in entrants:
            requests[self._running] = self.parcel.request(self._running)
        sharing = [one for one in entrants if not requests[one].plan.needs_new_process]
        hosts = {
            one: crew.prepare(requests[one], check=True, patience=patience)
            for one in entrants
            if one not in sharing[1:]
        }
        places: dict[Candidate, tuple[Worker, int]] = {}
        try:
            for self._running in entrants:
                if self._running in hosts:
                    places[self._running] = hosts[self._running].result(), 0
                else:
                    worker, slot = places[sharing[0]][0], sharing.index(self._running)
                    crew.build(worker, slot, requests[self._running], check=True, patience=patience)
                    places[self._running] = worker, slot
            timers = {one: functools.partial(sample, one) for one in entrants}
            samples = interleave(timers, self.enough)
        finally:
            for host in hosts.values():
                host.add_done_callback(release)
        return [Trial(one, Status.OK, tuple(samples[one])) for one in entrants]


@dataclass
class RaceOfBursts(Race):
    """In the timekeeper. `known` are the search's sound trials of the entrants."""

    staging: Staging
    known: Sequence[Trial]

    def _once(self, entrants: Sequence[Candidate], workshop: Workshop) -> list[Trial]:
        known = [trial for trial in self.known if trial.candidate in entrants]
        best_ms = min((trial.time_ms for trial in known), default=math.inf)
        calls = min(max(int(_SAMPLE_MS / best_ms), 1), _MOST_CALLS)
        timing = replace(self.staging.timing, cold=int(calls > 1), timed=calls)

        def sample(slot: int) -> float:
            self._running = entrants[slot]
            return statistics.median(workshop.timekeeper.burst(slot, timing)[0])

        for slot, self._running in enumerate(entrants):
            workshop.timekeeper.enter(self.staging, slot, self.parcel.request(self._running))
        if len(entrants) == len(known) == 1:  # it has no rival to be timed against
            return known
        timers = {one: functools.partial(sample, slot) for slot, one in enumerate(entrants)}
        samples = interleave(timers, self.enough)
        return [Trial(one, Status.OK, tuple(samples[one])) for one in entrants]
