"""Collects what the database and the journal have on a user's own kernels."""

from collections.abc import Sequence
from dataclasses import dataclass

from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Trial, trade_offs
from clgemm_tuner.store.history import History


@dataclass(frozen=True)
class KernelRun:
    """One problem of a user's kernel, with the trials of its latest source and arguments."""

    problem: Problem
    entry: Entry | None
    trials: Sequence[Trial]

    @property
    def working(self) -> list[Trial]:
        """The trials that succeeded, the fastest first."""
        return sorted((one for one in self.trials if one.ok), key=lambda one: one.time_ms)

    @property
    def first_failures(self) -> list[Trial]:
        """One trial for each way of failing."""
        return list({one.status: one for one in reversed(self.trials) if not one.ok}.values())

    @property
    def trade_offs(self) -> list[Trial]:
        return trade_offs(self.trials)


def kernel_runs(entries: Sequence[Entry], history: History) -> list[KernelRun]:
    """Return a run for each problem that has trials or an entry under the history's driver."""
    own = (one for one in reversed(entries) if one.kernel and one.driver == history.driver)
    stored, trials = {one.problem: one for one in own}, history.kernel_trials
    return [
        KernelRun(problem, stored.get(problem), trials.get(problem, ()))
        for problem in sorted({*stored, *trials}, key=Problem.order)
    ]
