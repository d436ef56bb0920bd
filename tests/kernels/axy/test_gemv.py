"""GEMV searches all its variants, and each of them keeps a long sum accurate."""

import numpy as np
import pytest
from blas_support import problem_of, start, store, view_of
from process_support import run
from pyopencl.array import to_device

from clgemm_tuner import blas, catalog

M, N = 130, 70
TERMS = 1_200_000
TENTH = float(np.float32(0.1))  # equal terms all err in one direction


def test_gemv_searches_and_reports_each_variation(attached):
    finished = run("xgemv", "-m", M, "-n", N, "--fraction", 1000)
    assert finished.returncode == 0, finished.stderr
    lines = finished.stdout.split("The best of each variant in the search:\n")[1].splitlines()[:3]
    assert {line.split("GFLOPS  ")[1].split()[0] for line in lines} == {
        "general",
        "columns",
        "rows",
    }
    assert all(" ms, " in line and " GB/s, " in line for line in lines)
    a, x = np.ones((M, N), np.float32, "F"), np.ones(N, np.float32)
    assert (blas.explain("gemv", a, x).match, blas.explain("gemv", a.T, a[:, 0]).match) == (
        "exact",
        "default",
    )


@pytest.mark.parametrize("variant", catalog.routine("xgemv").variants)
def test_gemv_with_any_variant(queue, attached, variant):
    rows, tenths = 9, to_device(queue, np.full(TERMS + 9, TENTH, np.float32))
    a, x = view_of(queue, tenths, (rows, TERMS), (1, 1), 0), tenths[:TERMS]
    entry = start(attached.device, variant, routine="xgemv", split=1)
    store(attached.device, problem_of("xgemv", m=rows, n=TERMS), entry)
    assert blas.explain(blas.gemv, a, x).variant == variant
    assert blas.gemv(a, x).get() == pytest.approx([TERMS * TENTH**2] * rows, rel=1e-4)
