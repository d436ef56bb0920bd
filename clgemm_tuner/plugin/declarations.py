"""Checks what a formulation declares, before any of it reaches a search or a file."""

import re
from collections.abc import Collection

from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag, one_of
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.space import Space, require_listable
from clgemm_tuner.plugin.formulation import Formulation

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
# A template, a constraint or a table of trials has another use for these.
_RESERVED = ("device", "options", "variant", "status", "time_ms", "log")


def taken_options(
    formulation: Formulation, routine: LibraryRoutine
) -> dict[str, Collection[object]]:
    """The values that it takes, of each option that a problem may have."""
    usual = routine.read_problem({})
    taken: dict[str, Collection[object]] = {
        name: [value] for name, value in (usual.options | dict(routine.implied_options)).items()
    }
    flags = {
        one.name: one for one in routine.problem_flags if not one.most and one.name != "layout"
    }
    for name in routine.implied_options:
        met = (case.problem.options.get(name) for case in routine.spot_checks(usual))
        flags[name] = Flag(name, None, one_of(*dict.fromkeys(filter(None, met))), "")
    for name, values in formulation.options.items():
        if name not in {*taken, *flags}:
            known = ", ".join(dict.fromkeys([*taken, *flags]))
            raise _unsound(formulation, f"has the option {name!r}", f"{routine.name} has {known}")
        if not isinstance(values, list | tuple | set | range):
            raise _unsound(formulation, f"has {values!r} for {name}", "give a list of values")
        taken[name] = [flags[name].read(one) if name in flags else one for one in values]
    return taken


def require_sound_space(formulation: Formulation, routine: LibraryRoutine) -> None:
    for name in (formulation.name, *formulation.parameters):
        if not _NAME.fullmatch(name):
            raise _unsound(formulation, f"has the name {name!r}", "use letters, digits and _")
    reserved = {*_RESERVED, *routine.implied_options, *(x.name for x in routine.problem_flags)}
    require_listable([len(values) for values in formulation.parameters.values()])
    for name, values in formulation.parameters.items():
        if name in reserved:
            raise _unsound(formulation, f"has a parameter called {name}", "that name is taken")
        is_plain = not isinstance(values, str) and {*map(type, values)} <= {int, float, str}
        if not is_plain or not 0 < len(values) == len(set(values)):
            mend = "give a list of different ints, floats or strings"
            raise _unsound(formulation, f"has other values for {name}", mend)
    for start in formulation.starts:
        if undeclared := Space(formulation.parameters, {}).undeclared(start):
            raise _unsound(formulation, "has a start outside its parameters", undeclared)


def _unsound(formulation: Formulation, fault: str, mend: str) -> UsageError:
    return UsageError(f"the formulation {formulation.name} {fault}; {mend}")
