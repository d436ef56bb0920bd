"""Routines on vectors: axpy, dot, and those that use their winners."""
