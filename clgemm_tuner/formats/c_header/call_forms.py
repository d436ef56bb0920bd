"""The calls that a header answers, and the fields in which a C program describes them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from clgemm_tuner import catalog
from clgemm_tuner.model.expression import Expression, Integer
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.store.selection import Selection

_NOT_IN_C = ("layout",)  # a problem is column-major


@dataclass(frozen=True)
class Form:
    """A routine with its types, transposes and epilogue."""

    routine: LibraryRoutine
    spelt: Mapping[str, int | str]
    problem: Problem  # without sizes


@dataclass(frozen=True)
class CallFields:
    """They are those of all routines, so that a program compiles against any export."""

    sizes: Mapping[str, int]  # what each starts as; in the order in which `near` multiplies
    options: Mapping[str, int | str | None]
    places: Sequence[str]


def call_fields() -> CallFields:
    sizes, options, named = {}, {}, set[str]()
    for routine in catalog.routines().values():
        for flag in routine.problem_flags:
            if flag.most:
                sizes[flag.name] = int(flag.default == 1)
            elif flag.name not in _NOT_IN_C:
                options[flag.name] = flag.default
        for term in routine.call_terms(routine.usual_problems()[0]).values.values():
            named.update(_names_in(term))
    return CallFields(dict(sorted(sizes.items())), options, sorted(named - sizes.keys()))


def forms_for(tuned: Iterable[Problem], selection: Selection) -> list[Form]:
    """The usual types, and any other type or epilogue that was tuned, with every transpose."""
    usual = (one for routine in catalog.routines().values() for one in routine.usual_problems())
    forms = {}
    for problem in filter(selection.holds, dict.fromkeys(x.sizeless for x in (*usual, *tuned))):
        routine = catalog.routine(problem.routine)
        for spelt in routine.spellings(problem):
            meant = routine.read_problem(spelt).sizeless
            forms[Problem.of(routine.name, {}, spelt)] = Form(routine, spelt, meant)
    return list(forms.values())


def _names_in(term: Integer) -> Iterator[str]:
    if isinstance(term, Expression):
        yield from () if term.operands else [term.name]
        for operand in term.operands:
            yield from _names_in(operand)
