"""`--routine` and `--precision`, where a command would else take them all."""

from clgemm_tuner import catalog
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.flag import Flag, each, one_of

ROUTINES = Flag("routine", None, each(one_of(*catalog.routines())), "routines, such as xgemm")
PRECISIONS = Flag("precision", None, each(one_of(*ELEMENTS)), "of 16, 32, 64, 3232 and 6464")
NAMES = (ROUTINES.name, PRECISIONS.name)
