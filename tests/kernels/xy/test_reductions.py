"""A long reduction of floats stays accurate, whichever kernel is stored for it."""

import numpy as np
import pytest
from blas_support import problem_of, start, store
from pyopencl.array import to_device

from clgemm_tuner import blas

TERMS = 1_200_000
TENTH = float(np.float32(0.1))  # equal terms all err in one direction


@pytest.mark.parametrize("step", [1, -1])
def test_reductions_with_one_accumulator(queue, attached, step):
    x = to_device(queue, np.full(TERMS, TENTH, np.float32))[::step]
    entry = start(attached.device, "chunked", routine="xdot", work=1)
    store(attached.device, problem_of("xdot", n=TERMS), entry)
    results = [float(one.get()) for one in (blas.dot(x, x), blas.asum(x), blas.nrm2(x))]
    assert results == pytest.approx([TERMS * TENTH**2, TERMS * TENTH, TERMS**0.5 * TENTH], rel=1e-4)
