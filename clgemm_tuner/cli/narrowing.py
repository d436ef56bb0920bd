"""`--routine` and `--precision`, where a command would else take them all."""

from clgemm_tuner import catalog
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag, each, one_of
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.store.selection import Selection

ROUTINES = Flag("routine", None, each(one_of(*catalog.routines())), "routines, such as xgemm")
PRECISIONS = Flag("precision", None, each(one_of(*ELEMENTS)), "of 16, 32, 64, 3232 and 6464")
NAMES = (ROUTINES.name, PRECISIONS.name)


def usual_problems(selection: Selection) -> list[Problem]:
    """One of each routine and precision. Raises UsageError if there is none."""
    routines = (catalog.routine(one) for one in selection.routines or catalog.routines())
    usual = [x for one in routines for x in one.usual_problems() if selection.holds(x)]
    if not usual:
        raise UsageError("none of those routines has those precisions; leave out --precision")
    return usual
