"""BLAS routines on PyOpenCL and NumPy arrays, which launch the database's winners."""

from clgemm_tuner.blas.level3 import gemm

__all__ = ["gemm"]
