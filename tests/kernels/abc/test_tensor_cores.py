"""The formulations in PTX, on a GPU that has them."""

import dataclasses
import itertools

import numpy as np
import pytest
from blas_support import GEMM, drawn_for, problem, require_feature, store, typed_problem, with_split
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_check import check
from numpy.testing import assert_array_equal

from clgemm_tuner import blas
from clgemm_tuner.model.trial import Candidate

pytestmark = [pytest.mark.gpu, pytest.mark.parametrize("attached", ["gpu"], indirect=True)]
TYPES = {"wgmma": (1, 2, 3, 4, 10, 11, 12, 13), "mma": (1, 2, 3, 4, 6, 9, 10, 11), "staged": (5, 8)}
TYPES["wgmma"] += (17, 21, 25, 27)  # each pairing of fp8
TYPES["thin"] = (1, 2, 3, 4, 10, 11)


@pytest.mark.parametrize("transposes", ["NN", "NT", "TN", "TT"])
@pytest.mark.parametrize(("variant", "number"), [(x, y) for x in TYPES for y in TYPES[x]])
def test_random_configuration(queue, attached, variant, number, transposes):
    device = require_feature(attached, GEMM.variants[variant].needs)
    shape = typed_problem(number, trans_a=transposes[0], trans_b=transposes[1])
    candidate = drawn_for(device, shape, variant, seed=f"{number}{transposes}")
    fewest_terms = 256 if number == 13 else 0

    @settings(max_examples=12)
    @given(
        sizes=st.tuples(*[st.integers(1, 36)] * 3),
        scale=st.sampled_from([1, 7, 16]),
        batch=st.sampled_from([1, 3]),
        offset=st.integers(0, 2),
        beta=st.sampled_from([0, -3]),
        conjugated=st.sampled_from(["", "a", "b", "ab"]),
    )
    def is_right(sizes, scale, batch, offset, beta, conjugated):
        m, n, k = (size * scale for size in sizes)
        fields = {"offset": offset * scale, "gap": offset * scale}
        fields |= {"beta": beta, "conjugated": conjugated}
        case = GEMM.spot_check(shape, (m, n, k + fewest_terms, batch), {}, **fields)
        assert f"gemm_{variant}" in check(queue, device, candidate, case)

    is_right()
    many_tiles = GEMM.spot_check(shape, (48, 32, 400, 420), {}, beta=2)
    check(queue, device, candidate, dataclasses.replace(many_tiles, exact=False))


@pytest.mark.parametrize("transposes", ["NN", "NT", "TN"])
@pytest.mark.parametrize(
    ("variant", "number"),
    [("wgmma", x) for x in (1, 2, 13, 22)]
    + [("mma", x) for x in (2, 6, 9)]
    + [("staged", 5), ("staged", 8)],
)
def test_stream_k(queue, attached, variant, number, transposes):
    """With few units, a small product has whole waves too."""
    whole = require_feature(attached, GEMM.variants[variant].needs)
    bias = {"bias": True} if transposes == "NT" else {}
    shape = typed_problem(number, trans_a=transposes[0], trans_b=transposes[1], **bias)
    candidate = with_split(drawn_for(whole, shape, variant, seed=f"{number}{transposes}"), -1)
    streamed = 0
    for units, sizes in itertools.product(
        (whole.compute_units, 5), [(272, 144, 2000, 1), (397, 531, 1263, 1), (40, 24, 5000, 7)]
    ):
        device = dataclasses.replace(whole, compute_units=units)
        case = GEMM.spot_check(shape, sizes, {}, beta=3)
        check(queue, device, candidate, case)
        launches = GEMM.plan(device, shape, candidate).launches_for(case.values)
        streamed += "take_flag" in launches[-1].kernel.source
    assert streamed >= 3


@pytest.mark.parametrize(("transposes", "split_k"), [("NT", 1), ("NN", -1), ("TN", 2)])
def test_complex_products_by_parts(queue, attached, transposes, split_k):
    device = require_feature(attached, "cp_async")
    shape = typed_problem(8, trans_a=transposes[0], trans_b=transposes[1])
    config = drawn_for(device, shape, "staged", seed=transposes).parameters
    candidate = Candidate.of("staged", config | {"sweep": "by_parts", "split_k": split_k})
    for sizes, conjugated in itertools.product([(398, 530, 1263, 1), (6, 4, 3, 3)], ["", "a"]):
        case = GEMM.spot_check(shape, sizes, {}, beta=3, conjugated=conjugated)
        assert "gemm_staged" in check(queue, device, candidate, case)


@pytest.mark.parametrize(("variant", "dtype"), [("wgmma", "f2"), ("mma", "f8"), ("staged", "f4")])
def test_stream_k_gives_the_same_bits_every_time(attached, variant, dtype):
    device = require_feature(attached, GEMM.variants[variant].needs)
    a, b = normal(700, 3000, seed=0).astype(dtype), normal(3000, 700, seed=1).astype(dtype)
    shape = problem(700, 700, 3000, a_type=a.dtype)
    config = GEMM.variants[variant].starting_configs(device, shape)[0] | {"split_k": -1}
    store(device, shape, Candidate.of(variant, config))
    assert blas.explain("gemm", a, b).parameters == config
    first = blas.gemm(a, b)
    assert np.abs(first - a.astype("f8") @ b.astype("f8")).max() < 0.2
    for _ in range(20):
        blas.gemm(-a, b)  # leaves other sums in the scratch
        assert_array_equal(blas.gemm(a, b), first)


@pytest.mark.parametrize(("variant", "number"), [("mma", 2), ("mma", 6), ("staged", 5)])
def test_only_a_large_product_is_padded(queue, attached, variant, number):
    device = require_feature(attached, GEMM.variants[variant].needs)
    shape = typed_problem(number, trans_a="T")
    candidate = with_split(drawn_for(device, shape, variant, seed=number), 1)
    small, large = (GEMM.spot_check(shape, (x, x, 577, 1), {}) for x in (77, 2051))
    assert check(queue, device, candidate, small) == [f"gemm_{variant}"]
    assert len(check(queue, device, candidate, large)) == 3


@pytest.mark.parametrize(("dtype", "variant"), [("f2", "wgmma"), ("i1", "wgmma"), ("f8", "mma")])
def test_a_batch_larger_than_the_grid_is_high(attached, launched, dtype, variant):
    device = require_feature(attached, variant)
    a, b = np.random.default_rng(0).integers(-3, 4, (2, 70_001, 17, 17)).astype(dtype)
    shape = problem(17, 17, 17, batch=len(a), a_type=a.dtype)
    store(
        device,
        shape,
        Candidate.of(variant, GEMM.variants[variant].starting_configs(device, shape)[-1]),
    )
    assert_array_equal(blas.gemm(a, b), a.astype("f4") @ b.astype("f4"))
    assert f"gemm_{variant}" in dict(launched)


@pytest.fixture
def split(attached, launched, monkeypatch):
    require_feature(attached, "wgmma")

    def product(a, b):
        launched.clear()
        with monkeypatch.context() as pinned:  # a small product would be quicker in floats
            pinned.setenv("CLGEMM_TUNER_AUTOTUNE", "0")
            pinned.setenv("CLGEMM_TUNER_XGEMM_VARIANT", "wgmma")
            result = blas.gemm(a, b, compute_type="split")
        assert "gemm_wgmma" in dict(launched)
        return result

    return product


def normal(*shape, seed):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def test_plain_single_stays_off_the_tensor_cores(attached, launched):
    blas.gemm(normal(2048, 512, seed=0), normal(512, 2048, seed=1))
    assert dict(launched).keys() & {"gemm_staged", "gemm_tiled"}


def test_a_lone_matrix_is_broadcast_against_a_batch(split):
    a, b = np.round(normal(5, 130, 300, seed=0) * 9), np.round(normal(300, 70, seed=1) * 9)
    assert_array_equal(split(a, b), a @ b)
    assert_array_equal(split(b.T, a.swapaxes(1, 2)), b.T @ a.swapaxes(1, 2))


@pytest.mark.parametrize("k", [256, 1000, 8192])
@pytest.mark.parametrize(
    ("of_a", "of_b", "spread", "signed"),
    [
        *((0, 0, spread, True) for spread in (0, 4, 15, 40)),
        *((*exponents, 2, True) for exponents in ((100, -100), (-50, -50), (55, 55), (-95, 60))),
        (0, 0, 0, False),
    ],
)
def test_split_errs_no_more_than_floats(split, k, of_a, of_b, spread, signed):
    """The peer is the chain of multiply-adds that cuBLAS runs too."""
    random = np.random.default_rng(k)
    a, b = (
        np.ldexp(normal(*shape, seed=seed), random.integers(-spread, spread + 1, shape) + exponent)
        for seed, (shape, exponent) in enumerate((((1024, k), of_a), ((k, 1024), of_b)))
    )
    a, b = (a, b) if signed else (np.abs(a), np.abs(b))
    exact = a.astype(float) @ b.astype(float)
    ours, floats = (np.linalg.norm(product(a, b) - exact) for product in (split, blas.gemm))
    # Where one term outweighs the rest, floats round about once. Cutting costs twice that.
    assert ours <= max(floats, 2**-23 * np.linalg.norm(exact) if spread == 40 else 0)


def test_split_gives_infinities_and_nan_where_floats_do(split):
    a, b = np.round(normal(128, 256, seed=0) * 2), np.round(normal(256, 128, seed=1) * 2)
    a[0, 0], a[1, 5], a[2, 9], a[3, 3:5], b[0, 7] = np.inf, -np.inf, np.nan, np.inf, -np.inf
    with np.errstate(invalid="ignore"):
        assert_array_equal(split(a, b), (a[:, :, None] * b).sum(axis=1))


def test_split_keeps_tiny_operands_to_a_step_of_2_to_the_minus_133(split):
    tiny = np.ldexp(normal(128, 256, seed=0), np.arange(-150, -22, dtype=np.int32)[:, None])
    scaled = split(tiny, np.eye(256, dtype=np.float32) * 2**100).astype(float) / 2.0**100
    assert np.abs(scaled - tiny).max() <= 2.0**-134
    assert_array_equal(scaled[np.abs(tiny) >= 2.0**-110], tiny[np.abs(tiny) >= 2.0**-110])
