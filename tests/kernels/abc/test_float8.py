"""GEMM on fp8 inputs, and the scales of A and B."""

import dataclasses
import itertools

import ml_dtypes
import numpy as np
import pytest
from blas_support import GEMM, drawn_for, pattern, problem, require_feature, start, store
from kernel_check import check
from numpy.testing import assert_array_equal
from pyopencl.array import to_device

from clgemm_tuner import Database, TunerError, blas
from clgemm_tuner.model.number_type import FLOAT8, dtype_of
from clgemm_tuner.model.trial import Candidate

E4M3, E5M2 = map(dtype_of, FLOAT8)
PORTABLE = ("packed", "skinny", "unpacked", "tiled", "sliced", "tiny", "direct")


def powers(*shape):
    """Scales that keep every product exact."""
    return np.ldexp(np.float32(-1), np.random.default_rng(shape).integers(-3, 3, shape, np.int32))


@pytest.mark.parametrize("dtypes", [(E4M3, E5M2), (E5M2, E4M3)])
def test_every_pair_of_numbers_is_multiplied_exactly(attached, dtypes):
    a, b = (np.arange(256, dtype=np.uint8).view(dtype) for dtype in dtypes)
    product = blas.gemm(a[:, None], b[None, :])
    assert product.dtype == np.float32
    with np.errstate(invalid="ignore"):
        assert_array_equal(product, np.outer(a.astype(np.float32), b.astype(np.float32)))


@pytest.mark.parametrize(
    ("attached", "variant", "seed"),
    [("cpu", name, seed) for seed, name in enumerate(PORTABLE)]
    + [
        pytest.param("gpu", name, seed, marks=pytest.mark.gpu)
        for name, seeds in (("wgmma", 12), ("tiled", 1), ("sliced", 1), ("direct", 1))
        for seed in range(seeds)
    ],
    indirect=["attached"],
)
def test_a_random_configuration_with_two_types_and_scales(queue, attached, variant, seed):
    device = dataclasses.replace(attached.device, max_group_size=256)
    device = require_feature(attached, variant) if variant == "wgmma" else device
    types = dict(zip(("a_type", "b_type"), FLOAT8[:: seed % 2 or -1], strict=True))
    scales = {"scale_a": "vector", "scale_b": ("vector", "scalar")[seed % 4 == 3]}
    c_type, trans_a = ("float", "half", "bfloat16")[seed % 3], "NT"[seed // 2 % 2]
    shape = problem(**types, **scales, c_type=c_type, trans_a=trans_a, bias=True)
    candidate, launched = drawn_for(device, shape, variant, seed), []
    for sizes, offset in (((32, 16, 32, 3), 0), ((27, 13, 30, 2), 1), ((304, 272, 1040, 1), 16)):
        case = GEMM.spot_check(shape, sizes, {}, beta=3, offset=offset)
        if not GEMM.why_unusable(device, case.problem, candidate, case.values):
            check(queue, device, candidate, case)
            launched += check(queue, device, candidate, dataclasses.replace(case, exact=False))
    assert launched


@pytest.mark.parametrize("order", "CF")
def test_scales_follow_the_rows_of_a_and_the_columns_of_b(queue, order):
    (a, b), rows, columns = pattern(40, 40, 24), powers(40, 1), powers(40)
    on_a, on_b = (to_device(queue, x.astype(y, order)) for x, y in ((a, E4M3), (b, E5M2)))
    on_device = [to_device(queue, x) for x in (rows, columns, np.array(4, np.float32))]
    for of_a, of_b in ((0, 1), (2, 1), (0, None)):
        scales = [None if x is None else on_device[x] for x in (of_a, of_b)]
        left, right = (1 if x is None else x.get() for x in scales)
        product = blas.gemm(on_a, on_b, scale_a=scales[0], scale_b=scales[1], c_type="bfloat16")
        assert_array_equal(product.get(), ((left * a) @ (b * right)).astype(ml_dtypes.bfloat16))


def test_scales_apply_before_beta_the_bias_and_the_activation(attached):
    a, b = (x.astype(np.int8) for x in pattern(2 * 3 * 9, 7, 11))
    a, rows, columns, bias = a.reshape(2, 3, 9, 11), powers(3, 9, 1), powers(2, 1, 1, 14), powers(7)
    c = np.ones((2, 3, 9, 7), np.float32)
    expected = np.maximum(2 * rows * (a @ b.astype(int)) * columns[..., ::2] - 3 + bias, 0)
    scales = {"scale_a": rows, "scale_b": columns[..., ::2]}
    blas.gemm(a, b, c, alpha=2, beta=-3, bias=bias, activation="relu", **scales)
    assert_array_equal(c, expected)


def test_with_an_alpha_of_0_no_scale_matters(attached):
    a, c, scale = np.ones((9, 9), E4M3), np.ones((9, 9), np.float32), np.full(9, np.nan, np.float32)
    assert (blas.gemm(a, a, c, alpha=0, beta=2, scale_b=scale) == 2).all()


def test_a_scale_that_is_a_number_needs_no_other_kernel(queue):
    a, b = pattern(5, 6, 7)
    operands, scales = (
        (a.astype(E4M3), b.astype(E4M3)),
        {"scale_a": np.array(0.5), "scale_b": E5M2.type(8)},
    )
    assert_array_equal(blas.gemm(*operands, alpha=3, **scales), 12 * a @ b)
    assert "scale" not in repr(blas.explain("gemm", *operands, **scales))
    alpha = to_device(queue, np.array(3, np.float32))
    assert_array_equal(blas.gemm(*operands, alpha=alpha, **scales), 12 * a @ b)


@pytest.mark.parametrize(
    ("dtypes", "options", "words"),
    [
        ((E4M3, E4M3), {"scale_a": powers(4)}, r"scale_a has the shape \(4,\); give .* \(m, 1\)"),
        ((E4M3, E4M3), {"scale_b": powers(4, 1)}, r"give a scalar or \(n,\)"),
        ((E4M3, E4M3), {"scale_b": powers(3)}, "does not broadcast"),
        ((E4M3, E4M3), {"scale_b": np.ones(4)}, "scale_b is float64; give it as float32"),
        ((E4M3, E4M3), {"scale_b": "1"}, "scale_b is a str"),
        ((E4M3, E4M3), {"c_type": E4M3}, "give c_type float or half or bfloat16"),
        ((E4M3, np.float16), {}, "the same type"),
        ((np.int8, np.int8), {"scale_b": powers(4)}, "only sums in float"),
    ],
)
def test_a_wrong_call_is_refused(cpu, dtypes, options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        blas.gemm(*(np.ones((4, 4), dtype) for dtype in dtypes), **options)


def test_a_row_major_problem_swaps_the_types_and_the_scales():
    by_rows = problem(3, 5, layout="row", a_type="fp8", b_type="bf8", scale_a="vector")
    assert by_rows == problem(5, 3, a_type="e5m2", b_type="e4m3", scale_b=2)
    with pytest.raises(TunerError, match="cannot multiply a_type half with b_type e4m3"):
        problem(a_type="half", b_type="e4m3")


def test_all_pairings_share_a_winner(cpu):
    store(cpu.device, problem(a_type="e4m3", b_type="e5m2"), start(cpu.device, "direct"), 1e-6)
    for a_type, b_type in itertools.product(FLOAT8, repeat=2):
        flags = dict.fromkeys("mnk", 64) | {"a_type": a_type, "b_type": b_type, "scale_a": 1}
        answer = Database().lookup(cpu.handle, "xgemm", **flags)
        assert answer.entry or answer.skipped


@pytest.mark.gpu
@pytest.mark.parametrize("attached", ["gpu"], indirect=True)
def test_the_tensor_cores_sums_are_promoted(attached):
    """In about 14 bits, a sum of these would stop growing."""
    device, k = require_feature(attached, "wgmma"), 1 << 16
    a = np.random.default_rng(0).uniform(1, 2, (256, k)).astype(E4M3)
    shape = problem(256, 256, k, a_type="e4m3", trans_a="T")
    config = drawn_for(device, shape, "wgmma", 0).parameters | {"split_k": 1}
    store(device, shape, Candidate.of("wgmma", config))
    assert blas.explain("gemm", a, a.T).parameters == config
    assert abs(blas.gemm(a, a.T) / (a.astype(float) @ a.T.astype(float)) - 1).max() < 2e-3
