"""A bring-up's one line of progress. Its bar is the budget."""

from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.survey import Survey
from clgemm_tuner.model.trial import Trial
from clgemm_tuner.report.facts import headline
from clgemm_tuner.tuning.progress import Progress, clock_text


class Display:
    def __init__(self, progress: Progress, began: float, budget_s: float) -> None:
        self._progress, self._began, self._budget_s = progress, began, budget_s
        self._trials = self._failures = 0

    def probing(self, subject: str) -> None:
        self._show(f"probing {subject}")

    def surveyed(self, survey: Survey) -> None:
        self._progress.say(headline(survey))

    def tuning(self, problem: Problem, trial: Trial, entries: int, targets: int) -> None:
        self._trials += 1
        self._failures += trial.status.is_fault
        failed = f" ({self._failures:,} failed)" * bool(self._failures)
        self._show(
            f"{entries}/{targets} entries, {self._trials:,} tried{failed}, {problem.routine}"
        )

    def checking(self, share: float) -> None:
        self._show(f"checking what is stored, {share:.0%}")

    def _show(self, text: str) -> None:
        def state(now: float) -> tuple[float, str]:
            spent = min(now - self._began, self._budget_s)
            return spent / self._budget_s, f"{clock_text(self._budget_s - spent)} left, {text}"

        self._progress.show(state)
