"""Numbers a problem's candidates, as hipBLASLt numbers solutions and cuBLAS algorithms."""

from collections.abc import Iterable
from dataclasses import dataclass

from clgemm_tuner.model.candidates import candidate_list
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.model.workload import SolutionChoice
from clgemm_tuner.store.candidates import known_entries, likely_candidates
from clgemm_tuner.store.fallback import EntryLookup
from clgemm_tuner.store.sources import Sources

KINDS = ("algo", "tensor_algo")  # without and with tensor cores
_LIKELY_COST_RATIO = 1.8


@dataclass(frozen=True)
class Algorithm:
    """A candidate with the number by which `profile` knows it."""

    kind: str
    number: int | None
    candidate: Candidate

    def __str__(self) -> str:
        return self.kind if self.number is None else f"{self.kind} {self.number}"


def algorithms(
    routine: LibraryRoutine, device: Device, problem: Problem, entries: Iterable[Entry]
) -> list[Algorithm]:
    """Return the problem's candidates, numbered separately for each of `KINDS`."""
    candidates, numbered = candidate_list(routine, device, problem, entries), []
    for is_tensor, kind in enumerate(KINDS):
        own = (x for x in candidates if routine.variants[x.variant].uses_tensor_cores == is_tensor)
        numbered += [Algorithm(kind, number, one) for number, one in enumerate(own)]
    return numbered


def solutions(lookup: EntryLookup, sources: Sources) -> list[Candidate]:
    """Return the candidates in the order of their solution indices."""
    entries = known_entries(lookup, sources)
    return candidate_list(lookup.routine, lookup.device, lookup.problem, entries)


def solution_index(numbered: list[Candidate], candidate: Candidate) -> int:
    """Return a candidate's index among `solutions`, whatever its split-K, or -1 if it has none."""
    if candidate in numbered:
        return numbered.index(candidate)
    alike = (_with_split(one, 1) == _with_split(candidate, 1) for one in numbered)
    return next((index for index, is_it in enumerate(alike) if is_it), -1)


def selected_solutions(
    lookup: EntryLookup, sources: Sources, selection: SolutionChoice, only_likely: bool = False
) -> list[Candidate]:
    """Return the candidates that a shape's selection asks for, once for each of its splits.

    With `only_likely`, "all" leaves out those whose predicted time is long. Raise UsageError for
    an index that cannot run.
    """
    if selection.method == "index":
        chosen = [_solution_at(lookup, solutions(lookup, sources), selection.index)]
    elif selection.method == "heuristic":
        chosen = likely_candidates(lookup, sources)[: selection.count]
    elif only_likely:
        chosen = likely_candidates(lookup, sources, _LIKELY_COST_RATIO)
    else:
        chosen = likely_candidates(lookup, sources)
    return list(dict.fromkeys(_with_split(x, parts) for x in chosen for parts in selection.splits))


def _solution_at(lookup: EntryLookup, numbered: list[Candidate], index: int) -> Candidate:
    if index >= len(numbered):
        last = len(numbered) - 1
        raise UsageError(f"there is no solution {index}; give an index from 0 to {last}")
    if misfit := lookup.why_unusable(lookup.device, numbered[index]):
        raise UsageError(f"solution {index} cannot run, since {misfit}; give another index")
    return numbered[index]


def _with_split(candidate: Candidate, parts: int) -> Candidate:
    if not parts or "split_k" not in candidate.parameters:
        return candidate
    return Candidate.of(candidate.variant, candidate.parameters | {"split_k": parts})
