"""Split double and complex GEMM, from int8 products."""

import dataclasses
import itertools
import math

import numpy as np
import pytest
from blas_support import GEMM, drawn_for, problem, require_feature, require_precision, start, store
from clgemm_tuner.tuners.abc.epilogue import RESIDUE_TYPES
from clgemm_tuner.tuners.abc.moduli import LONGEST_SUM, PLANE_MODULI, TYPES, Level, Reciprocal
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_check import check, plan_of
from made_up_devices import H200
from numpy.testing import assert_array_equal
from pyopencl.array import to_device

from clgemm_tuner import Database, blas
from clgemm_tuner.model.element import Element
from clgemm_tuner.model.number_type import dtype_of
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate

M, N, K = 72, 40, 520
LEVELS = [level for name in TYPES for level in Level.all_for(Element(name, name, "split"))]


@pytest.fixture
def split(attached, launched, monkeypatch):
    """A small product would run plain double unless the variant were pinned."""
    require_precision(attached.device, 64)

    def product(*operands, **options):
        with monkeypatch.context() as pinned:
            pinned.setenv("CLGEMM_TUNER_XGEMM_VARIANT", "ozaki")
            pinned.setenv("CLGEMM_TUNER_XGEMM_SET", "block=128")
            launched.clear()
            result = blas.gemm(*operands, compute_type="split", **options)
        assert "ozaki_finish" in dict(launched)
        return result

    return product


def normal(dtype, *shape, seed=0):
    real, imaginary = np.random.default_rng([seed, *shape]).standard_normal((2, *shape))
    return (real + 1j * imaginary if dtype.kind == "c" else real).astype(dtype)


def errors(product, a, b):
    """The error of each real number, in roundoffs of the sum of its terms' magnitudes."""
    if np.finfo(np.longdouble).nmant < 63:
        pytest.skip("needs extended precision for the reference")
    wide = np.promote_types(a.dtype, np.longdouble)
    a, b, roundoff = a.astype(wide), b.astype(wide), np.finfo(a.dtype).eps / 2
    (p, q), (r, s) = ((abs(x.real), abs(x.imag)) for x in (a, b))
    wrong, sums = product - a @ b, np.stack([p @ r + q @ s, p @ s + q @ r])
    return abs(np.stack([wrong.real, wrong.imag])) / np.where(sums, sums * roundoff, 1)


def spread(x, sigma):
    return (x * np.exp(sigma * normal(np.dtype(float), *x.shape, seed=1))).astype(x.dtype)


def graded(x, decades, axis):
    scales = np.expand_dims(np.logspace(-decades, decades, x.shape[axis]), 1 - axis)
    return (x * scales).astype(x.dtype)


def with_zeros(x, share):
    return x * (np.random.default_rng(2).random(x.shape) >= share)


def with_zero_line(x):
    return x * (np.arange(len(x)) != 3)[:, None]


# Each makes A and B from normal data and the type's range, in decades.
FOR_RESIDUES = {
    "normal": lambda a, b, top: (a, b),
    "positive": lambda a, b, top: (a + 5 * a.flat[0], b + 5 * b.flat[0]),
    "a little spread": lambda a, b, top: (spread(a, 1), spread(b, 1)),
    "more spread": lambda a, b, top: (spread(a, 1.5), spread(b, 1.5)),
    "graded lines": lambda a, b, top: (graded(a, top // 2, 0), graded(b, top // 2, 1)),
    "huge and tiny": lambda a, b, top: (a * 10.0**top, b * 10.0**-top),
    "tiny and huge": lambda a, b, top: (a * 10.0**-top, b * 10.0**top),
    "some zeros": lambda a, b, top: (with_zeros(a, 0.2), with_zeros(b, 0.2)),
    "zero lines": lambda a, b, top: (with_zero_line(a), with_zero_line(b.T).T),
}
FOR_PLAIN = {
    "much spread": lambda a, b, top: (spread(a, 5), spread(b, 5)),
    "graded terms": lambda a, b, top: (graded(a, top, 1), graded(b, -top, 0)),
    "one large term": lambda a, b, top: (
        a * np.where(np.arange(K) == 7, 1e12, 1).astype(a.dtype),
        b * np.where(np.arange(K) == 7, 1e-12, 1).astype(b.dtype)[:, None],
    ),
    "cancelling": lambda a, b, top: (
        np.where(
            np.arange(K) < K - 2, a[:, np.arange(K) // 2] * (-1) ** np.arange(K), 1e-20
        ).astype(a.dtype),
        np.ones_like(b),
    ),
    "identity": lambda a, b, top: (spread(a, 0.5), np.eye(K, N, dtype=b.dtype)),
    "triangular": lambda a, b, top: (np.tril(a), b),
}


def operands(name, kind):
    dtype = dtype_of(name)
    top = np.finfo(dtype).maxexp * 3 // 10 - 7  # 300 for double
    return (FOR_RESIDUES | FOR_PLAIN)[kind](normal(dtype, M, K), normal(dtype, K, N), top)


@pytest.mark.parametrize("name", TYPES)
def test_it_is_more_accurate_than_the_plain_product_or_is_that(split, name):
    for kind in FOR_RESIDUES:
        a, b = operands(name, kind)
        ours, plain = (errors(product(a, b), a, b) for product in (split, blas.gemm))
        assert ours.max() <= 1.5, kind  # of which 1 is the rounding of the result
        assert np.linalg.norm(ours) <= np.linalg.norm(plain) / 2, kind
    for kind in FOR_PLAIN:
        a, b = operands(name, kind)
        assert_array_equal(split(a, b), blas.gemm(a, b), kind)


@pytest.mark.parametrize("name", TYPES)
def test_the_errors_of_equal_elements_do_not_add_up(split, name):
    """These are standardised features of two values, times positive weights."""
    random, dtype = np.random.default_rng(0), dtype_of(name)
    features = random.random((8, 1 << 14)) < 0.3
    a = (features - features.mean(1, keepdims=True)) / features.std(1, keepdims=True)
    a, b = (x * normal(dtype, 1) for x in (a, random.uniform(1, 2, (1 << 14, 8))))
    a, b = a.astype(dtype), b.astype(dtype)
    assert errors(split(a, b), a, b).max() < 0.2


def test_tiny_imaginary_parts_keep_their_digits(split):
    a, b = (x.real + 1e-30j * x.imag for x in operands("complex_double", "normal"))
    assert errors(split(a, b), a, b).max() <= math.sqrt(K)


@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
def test_a_special_value_reaches_only_its_own_results(split, special):
    """A has two blocks of rows, and only the second runs the plain product."""
    a, b = normal(np.dtype(float), 200, K), normal(np.dtype(float), K, N)
    clean, b[5, 3] = split(a, b * (np.arange(K * N).reshape(K, N) != 5 * N + 3)), 0
    a[150, 5] = special
    with np.errstate(invalid="ignore"):
        assert_array_equal((result := split(a, b))[150], special * b[5])
    assert_array_equal(result[:128], clean[:128])
    assert np.isfinite(np.delete(result, 150, 0)).all()


def test_results_overflow_and_underflow_as_they_should(split):
    a, b = np.ones((M, K)), np.ones((K, N))
    exponents = np.linspace(-1074, 1023, M).astype(int), np.linspace(-1000, 1023, N).astype(int)
    for first in (0, 3):  # with subnormal rows, and without
        rows, columns = np.ldexp(a, exponents[0][:, None])[first:], np.ldexp(b, exponents[1])
        sums = np.add.outer(*exponents)[first:]
        with np.errstate(over="ignore"):
            expected = np.ldexp(np.where(sums < -1074, 0.0, K) if first == 0 else float(K), sums)
        assert_array_equal(split(rows, columns), expected)


def test_the_largest_products_of_a_level_are_exact(split):
    """Parallel lines whose norms are just below a power of two come closest to the limit."""
    digits = np.round(np.linspace(2**20, 2**21, M))
    a = np.outer(digits, np.ones(K))
    assert_array_equal(split(a, -a.T), -K * np.outer(digits, digits))


@pytest.mark.filterwarnings("ignore:ignoring CLGEMM_TUNER")  # in the plan for an alpha of 0
def test_it_takes_a_batch_a_bias_and_scalars_on_the_device(split, queue):
    a, b, c, bias = (
        np.round(9 * normal(np.dtype(float), *shape))
        for shape in ((2, 150, 300), (300, 140), (2, 150, 140), (140,))
    )
    a[1, 140:] *= np.eye(10, 300)  # so that one block runs the plain product
    alpha, beta = (to_device(queue, np.array(x)) for x in (2.0, -3.0))
    expected = np.maximum(2 * a @ b - 3 * c + bias, 0)
    assert_array_equal(
        split(a, b, c, alpha=alpha, beta=beta, bias=bias, activation="relu"), expected
    )


@pytest.mark.parametrize("name", TYPES)
def test_any_layout_is_right(queue, attached, name):
    require_precision(attached.device, 64)
    shape, candidate = (
        problem(a_type=name, compute_type="split"),
        Candidate.of("ozaki", {"block": 128}),
    )

    @settings(max_examples=8)
    @given(
        sizes=st.tuples(*[st.sampled_from([40, 67, 129, 300])] * 3),
        transposes=st.sampled_from(["NN", "TT"] if name == "double" else ["NT"]),
        offset=st.integers(0, 3),
        beta=st.sampled_from([0, -3]),
        conjugated=st.sampled_from(["", "a", "b"]),
    )
    def is_right(sizes, transposes, offset, beta, conjugated):
        fields = {"offset": offset, "gap": offset, "beta": beta, "conjugated": conjugated}
        letters = dict(zip(("trans_a", "trans_b"), transposes, strict=True))
        case = GEMM.spot_check(shape, (*sizes, 2), letters, **fields)
        assert "ozaki_finish" in check(queue, attached.device, candidate, case)

    is_right()


@pytest.mark.parametrize(
    ("attached", "variant", "seed"),
    [("cpu", name, 0) for name in ("packed", "tiled")]
    + [
        pytest.param("gpu", name, seed, marks=pytest.mark.gpu)
        for name in ("wgmma", "mma", "thin", "sliced")
        for seed in range(3)
    ],
    indirect=["attached"],
)
def test_an_int8_kernel_stores_residues(queue, attached, variant, seed):
    needs = GEMM.variants[variant].needs
    device = require_feature(attached, needs) if needs else attached.device
    device = dataclasses.replace(device, max_group_size=min(device.max_group_size, 512))
    options = RESIDUE_TYPES.options | {"reduced": 1, "trans_a": "T", "trans_b": "N"}
    candidate = drawn_for(device, problem(a_type="int8"), variant, seed)
    for sizes in ((320, 132, 640, 18), (67, 9, 128, 2)):
        case = GEMM.spot_check(Problem.of("xgemm", {}, options), sizes, {}, beta=1)
        check(queue, device, candidate, dataclasses.replace(case, exact=False))


def test_the_moduli_are_coprime_and_their_weights_rebuild_a_number():
    for level in LEVELS:
        assert all(math.gcd(*pair) == 1 for pair in itertools.combinations(level.moduli, 2))
        for modulus in level.moduli:
            weight = level.weights(modulus)[0] * (1 + level.is_complex)
            assert [weight % x for x in level.moduli] == [x == modulus for x in level.moduli]
            assert sum(map(int, level.limbs(weight))) == weight


def test_the_longest_sums_are_reduced_to_int8():
    largest = LONGEST_SUM * 128**2 + 128
    sums = np.concatenate([np.arange(600) - largest, largest - np.arange(600)])
    for one in map(Reciprocal, PLANE_MODULI):
        quotients = sums * one.factor + (1 << one.shift - 1) >> one.shift
        assert one.factor < 2**31
        assert_array_equal(quotients, (sums + one.modulus // 2) // one.modulus)


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("gibibytes", [1, 80])
def test_the_scratch_is_bounded(cpu, name, gibibytes):
    limits = {"global_bytes": gibibytes << 30, "max_buffer_bytes": gibibytes << 28}
    device = dataclasses.replace(cpu.device, **limits)
    shape = problem(9000, 5000, 70_000, a_type=name, compute_type="split")
    candidate, values = Candidate.of("ozaki", {"block": 16384}), GEMM.dense_values(shape)
    scratch = plan_of(device, candidate, shape, values).for_call(values).scratch
    assert (
        sum(one.size for one in scratch if "residues" in one.name) <= device.global_bytes * 3 / 16
    )


@pytest.mark.parametrize("name", TYPES)
def test_it_runs_only_if_it_is_asked_for_and_faster(cpu, name):
    def variant(device, size, **flags):
        sizes = dict.fromkeys("mnk", size)
        return Database().lookup(device, "xgemm", **sizes, a_type=name, **flags).variant

    assert variant(H200, 8192, compute_type="split") == "ozaki"
    assert variant(H200, 256, compute_type="split") == "plain"
    assert variant(H200, 8192) != "ozaki"
    assert variant(cpu.handle, 8192, compute_type="split") == "plain"


def test_otherwise_the_plain_winner_runs(cpu, launched):
    require_precision(cpu.device, 64)
    store(cpu.device, problem(precision=64), start(cpu.device, "direct", 64))
    a = np.round(9 * normal(np.dtype(float), 64, 64))
    assert_array_equal(blas.gemm(a, a, compute_type="split"), a @ a)
    assert list(dict(launched)) == ["gemm_direct"]
