"""Runs a search over recorded times, with no device."""

from collections.abc import Callable

from clgemm_tuner.model.trial import Candidate, Trial
from clgemm_tuner.tuning.searches.search import Search


def replay(search: Search, recorded: Callable[[Candidate], Trial], batch: int = 1) -> list[Trial]:
    """Return the search's trials. It chooses `batch` candidates before it learns their times."""
    trials = []
    while candidates := search.ask(batch):
        for trial in map(recorded, candidates):
            search.tell(trial)
            trials.append(trial)
    return trials
