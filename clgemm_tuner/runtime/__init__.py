"""Finds devices, builds programs, and runs and times plans."""

from clgemm_tuner.runtime.pocl_threads import pin_if_harmless

# On import, since a program lists its devices itself, before its first call to `blas`.
pin_if_harmless()
