"""The classes with which a vendor adds a variant to a routine, from their own package or folder."""

from clgemm_tuner.model.plan import Scratch
from clgemm_tuner.plugin.formulation import Formulation
from clgemm_tuner.plugin.formulation import TemplateLaunch as Launch

__all__ = ["Formulation", "Launch", "Scratch"]
