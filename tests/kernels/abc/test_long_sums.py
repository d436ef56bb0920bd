"""A long sum of floats stays accurate, whichever kernel is stored for it."""

import numpy as np
import pytest
from blas_support import GEMM, problem, start, store, with_split
from pyopencl.array import to_device

from clgemm_tuner import blas
from clgemm_tuner.model.expression import evaluate
from clgemm_tuner.runtime.features import probed

TERMS = 1_200_000


def test_more_ones_than_a_float_can_count(queue):
    ones = to_device(queue, np.ones(1 << 25, np.float32))
    row = ones.reshape(1, -1)
    assert blas.gemm(row, row, trans_b="T").get() == 1 << 25
    assert blas.gemv(row, ones).get() == blas.dot(ones, ones).get() == 1 << 25


@pytest.mark.parametrize(
    "variant", sorted(GEMM.variants.keys() - {"tiny", "unpacked", "vnni", "amx", "ozaki", "plain"})
)
def test_gemm_with_any_variant_and_no_split(attached, variant):
    device = probed(attached.handle)
    is_narrow = GEMM.variants[variant].uses_tensor_cores
    if not GEMM.variants[variant].runs_on(device):
        assert GEMM.variants[variant].needs
        return
    if variant == "matrix" and not any(name.endswith("_half") for name in device.features):
        return
    x = np.random.default_rng(0).uniform(1, 2, (TERMS, 3)).astype("f2" if is_narrow else "f4")
    x[:, 0] = 0.1
    precision = 16 if is_narrow else 32
    shape = problem(3, 3, TERMS, precision=precision, c_type="float", trans_b="T")
    tile = {"block_m": 32, "block_n": 32, "item_m": 4, "item_n": 4} if variant == "tiled" else {}
    store(device, shape, with_split(start(device, variant, precision, **tile), 1))
    assert blas.explain(blas.gemm, x.T, x, c_type="float").variant == variant
    exact = x.T.astype(float) @ x.astype(float)
    assert np.abs(blas.gemm(x.T, x, c_type="float") / exact - 1).max() < 1e-4


@pytest.mark.parametrize(
    ("sizes", "precision", "parts"),
    [
        ((8192, 8192, 16384), 32, 1),
        ((4096, 4096, 1 << 17), 16, 1),
        ((1, 1, 1 << 19), 16, 32),
        ((64, 64, 1 << 30), 64, 1),
        ((64, 64, 1 << 20), 32, 256),
        ((4096, 4096, 1 << 20), 32, 16),
    ],
)
def test_only_sums_that_need_it_are_cut(cpu, sizes, precision, parts):
    shape, config = problem(*sizes, precision=precision), start(cpu.device, "direct").parameters
    partials = GEMM.variants["direct"].partials(cpu.device, shape, config | {"split_k": 1})
    assert evaluate(partials.parts, shape.sizes) == parts
