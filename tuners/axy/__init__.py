"""Routines on a matrix and vectors: gemv and ger."""
