"""Works out which calls the flags of `check` ask for."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from clgemm_tuner import catalog
from clgemm_tuner.cli import routine_flags
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag, read_flags
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.workload import Shape
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.selection import Selection

if TYPE_CHECKING:
    from clgemm_tuner.diagnostics.checking.driver_check import Coverage

_USUAL_PRECISION = 32


def _flags_of(routine: LibraryRoutine) -> dict[str, Flag]:
    flags = (*routine.problem_flags, *routine.scalar_flags)
    return {flag.name: flag for flag in flags if flag.name != routine_flags.PRECISIONS.name}


def problem_flags() -> list[Flag]:
    """Return the problem flags of all the routines, without their defaults, which differ."""
    routines = sorted(catalog.routines().values(), key=lambda one: -len(one.problem_flags))
    flags: dict[str, Flag] = {}
    for name, flag in (item for routine in routines for item in _flags_of(routine).items()):
        flags.setdefault(name, replace(flag, default=None))
    return list(flags.values())


def coverage_of(
    selection: Selection, given: Mapping[str, Any], database: DatabaseFolder, device: Device
) -> "Coverage":
    """Return what is to be checked. `given` has the problem flags that the user typed."""
    from clgemm_tuner.diagnostics.checking.driver_check import Coverage  # loads OpenCL

    if given:
        routines = [catalog.routine(one) for one in selection.routines or catalog.routines()]
        shapes = _shapes(
            [x for x in routines if given.keys() <= _flags_of(x).keys()], selection, given
        )
        return Coverage((), (), shapes)
    usual = routine_flags.usual_problems(selection)
    # The user's entry hides a shipped one.
    entries = {one.problem: one for one in reversed(database.entries(device)) if not one.kernel}
    return Coverage(
        usual, [one for one in reversed(entries.values()) if selection.holds(one.problem)]
    )


def _shapes(
    routines: list[LibraryRoutine], selection: Selection, given: Mapping[str, Any]
) -> list[Shape]:
    if not routines:
        raise UsageError(f"none of those routines takes {' and '.join(given)}; leave one out")
    shapes = []
    for routine in routines:
        for precision in selection.precisions or [_USUAL_PRECISION]:
            problem = routine.read_problem({**given, "precision": precision})
            scalars = read_flags(routine.scalar_flags, given)
            alpha_and_beta = {name: x for name, x in scalars.items() if name in ("alpha", "beta")}
            shapes.append(Shape(problem, **alpha_and_beta))
    return shapes
