"""Answers from the journal what it can, and records the rest the moment it finishes."""

from collections import deque
from collections.abc import Callable

from clgemm_tuner.model.trial import Candidate, Trial
from clgemm_tuner.store.journal import Effort, Journal
from clgemm_tuner.tuning.runners.runner import Runner
from clgemm_tuner.tuning.subject import Subject

_MOST_RECALLED = 300


class Journaled(Runner):
    def __init__(
        self, inner: Runner, journal: Journal, subject: Subject, effort: Effort, fresh: bool
    ) -> None:
        self._inner, self._journal, self._subject = inner, journal, subject
        self._effort, self._fresh = effort, fresh
        self._reused: deque[Trial] = deque()
        self._path_name: str | None = None

    def follow_path(self, name: str) -> list[Candidate]:
        """What the search of this name has asked for before. What it asks from now is added."""
        if self._fresh:
            self._journal.forget_path(name)
        self._path_name = name
        return self._journal.path_of(name)

    def recall(self, wanted: Callable[[Candidate], bool]) -> list[Trial]:
        """The latest recorded trials of those candidates that are wanted."""
        candidates = dict.fromkeys(self._journal.candidates(_MOST_RECALLED))
        return [trial for one in candidates if wanted(one) and (trial := self._recorded(one))]

    def wanted(self) -> int:
        return 0 if self._reused else self._inner.wanted()

    def submit(self, candidate: Candidate) -> None:
        if self._path_name:
            self._journal.extend_path(self._path_name, candidate)
        if trial := self._recorded(candidate):
            self._reused.append(trial)
        else:
            self._inner.submit(candidate)

    def collect(self, deadline: float, slow_ms: float) -> Trial | None:
        if self._reused:
            return self._reused.popleft()
        if trial := self._inner.collect(deadline, slow_ms):
            self.record(trial)
        return trial

    def has_finished_one(self) -> bool:
        return self._inner.has_finished_one()

    def _recorded(self, candidate: Candidate) -> Trial | None:
        if self._fresh:
            return None
        return self._journal.find(candidate, self._subject.plan_key(candidate), self._effort)

    def record(self, trial: Trial) -> None:
        self._journal.record(trial, self._subject.plan_key(trial.candidate), self._effort)
