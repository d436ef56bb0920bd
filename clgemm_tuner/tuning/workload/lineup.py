"""Which of the pool a shape runs, the likeliest winner first."""

import math

from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.pool import pooled
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.kinship import Sources
from clgemm_tuner.tuning.workload.shape_subject import ShapeSubject

_NEIGHBOURS = 3  # whose winners are likely
_LIKELY_COST = 1.6  # times the least


class Lineup:
    def __init__(self, subject: ShapeSubject, sources: Sources) -> None:
        self._subject, self._near = subject, subject.question.winners(sources, _NEIGHBOURS)
        entries = sources.entries + self._near
        self.pool = pooled(subject.routine, subject.device, subject.problem, entries)

    def selected(self, only_likely: bool = False) -> list[Candidate]:
        """What the shape's selection asks for. Raises UsageError if that is nothing."""
        selection = self._subject.shape.selection
        if selection.method == "index":
            chosen = [self._numbered(selection.index)]
        elif selection.method == "heuristic":
            chosen = self._ranked(only_likely=False)[: selection.count]
        else:
            chosen = self._ranked(only_likely)
        split = (_with_split(one, parts) for one in chosen for parts in selection.splits)
        return list(dict.fromkeys(split))

    def index_of(self, candidate: Candidate) -> int:
        """Its number in the pool, whatever split it was given; -1 if it has none."""
        if candidate in self.pool:
            return self.pool.index(candidate)
        alike = (_with_split(one, 1) == _with_split(candidate, 1) for one in self.pool)
        return next((index for index, is_it in enumerate(alike) if is_it), -1)

    def _numbered(self, index: int) -> Candidate:
        subject = self._subject
        if index >= len(self.pool):
            raise UsageError(
                f"there is no solution {index}; give an index from 0 to {len(self.pool) - 1}"
            )
        candidate = self.pool[index]
        if misfit := subject.routine.misfit(
            subject.device, subject.problem, candidate, subject.values
        ):
            raise UsageError(f"solution {index} cannot run, since {misfit}; give another index")
        return candidate

    def _ranked(self, only_likely: bool) -> list[Candidate]:
        """What the runtime would launch, the default, the neighbours' winners, and the rest."""
        subject = self._subject
        likely = [entry.candidate for entry in self._near]
        likely.insert(1, subject.default)
        rest = sorted(self.pool, key=subject.rough_cost)
        least = next(filter(None, map(subject.rough_cost, rest)), math.inf)
        bound = least * _LIKELY_COST if only_likely else math.inf
        return list(dict.fromkeys(likely + [x for x in rest if subject.rough_cost(x) < bound]))


def _with_split(candidate: Candidate, parts: int) -> Candidate:
    if not parts or "split_k" not in candidate.parameters:
        return candidate
    return Candidate.of(candidate.variant, candidate.parameters | {"split_k": parts})
