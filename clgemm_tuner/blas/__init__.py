"""BLAS routines on PyOpenCL and NumPy arrays, which launch the database's winners.

On PyOpenCL arrays a call does not block. It runs on `queue`, else on an operand's, waits for
`wait_for` and its operands' events, and adds one event to its output. NumPy operands are copied
over, and the result comes back as NumPy.
"""

from clgemm_tuner.blas.explanation import explain
from clgemm_tuner.blas.routines import (
    asum,
    axpy,
    copy,
    dot,
    dotc,
    gemm,
    gemv,
    ger,
    gerc,
    iamax,
    nrm2,
    omatcopy,
    scal,
    swap,
)
from clgemm_tuner.model.number_type import COMPLEX_INT8 as complex_int8

__all__ = [
    "asum",
    "axpy",
    "complex_int8",
    "copy",
    "dot",
    "dotc",
    "explain",
    "gemm",
    "gemv",
    "ger",
    "gerc",
    "iamax",
    "nrm2",
    "omatcopy",
    "scal",
    "swap",
]
