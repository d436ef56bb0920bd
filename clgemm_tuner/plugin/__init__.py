"""What a vendor needs to add a formulation of a routine, from a package or folder of their own."""

from clgemm_tuner.plugin.formulation import Formulation, Launch, Scratch

__all__ = ["Formulation", "Launch", "Scratch"]
