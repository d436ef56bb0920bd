"""The forms of call that a header supports, and the fields of the `clgt_call` structure."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from clgemm_tuner import catalog
from clgemm_tuner.model.expression import Expression, Integer
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.store.selection import Selection

_NOT_IN_C = ("layout",)  # a problem is column-major


@dataclass(frozen=True)
class CallForm:
    """A routine with one combination of types, transposes and epilogue."""

    routine: LibraryRoutine
    options_given: Mapping[str, int | str]  # the options as a caller gives them
    problem: Problem  # normalised, and without sizes


@dataclass(frozen=True)
class CallFields:
    """The fields of `clgt_call`.

    They cover all routines, so that a program compiles against any export.
    """

    sizes: Mapping[str, int]  # their initial values, in the order that `nearest_entries` multiplies
    options: Mapping[str, int | str | None]
    layout: Sequence[str]  # offsets, leading dimensions, increments and strides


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


def forms_for(tuned: Iterable[Problem], selection: Selection) -> list[CallForm]:
    """Return the usual types and any other tuned type or epilogue, each with every transpose."""
    usual = (one for routine in catalog.routines().values() for one in routine.usual_problems())
    forms = {}
    for problem in filter(selection.holds, dict.fromkeys(x.sizeless for x in (*usual, *tuned))):
        routine = catalog.routine(problem.routine)
        for options_given in routine.option_combinations(problem):
            normalised = routine.read_problem(options_given).sizeless
            forms[Problem.of(routine.name, {}, options_given)] = CallForm(
                routine, options_given, normalised
            )
    return list(forms.values())


def _names_in(term: Integer) -> Iterator[str]:
    """Yield the names of the variables in an expression."""
    if isinstance(term, Expression):
        yield from () if term.operands else [term.name]
        for operand in term.operands:
            yield from _names_in(operand)
