"""Routines on three matrices: GEMM and its variants."""
