"""Alpha and beta may be arrays on the device, which no call reads back."""

import inspect

import ml_dtypes
import numpy as np
import pyopencl as cl
import pytest
from blas_reference import expected_of, integers, operands_of
from blas_support import GEMM, drawn_for, pattern, problem, store, with_split
from numpy.testing import assert_allclose, assert_array_equal
from pyopencl.array import Array, to_device

from clgemm_tuner import autotune, blas
from clgemm_tuner.model.device_scalars import DeviceScalar
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.expression import Expression
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Plan, Scalar
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.runtime.bound_plan import BoundPlan, Signature
from clgemm_tuner.runtime.features import probed

slow, gpu = pytest.mark.slow, pytest.mark.gpu


def on_device(queue, value, dtype=np.float32):
    """A view with an offset, between values that would spoil the result."""
    return to_device(queue, np.array([77, 77, 77, value, 77], dtype))[3]


def nan_like(queue, *hosts):
    return [to_device(queue, np.full_like(host, np.nan)) for host in hosts]


@pytest.mark.parametrize(
    ("name", "dtype", "scalar_type"),
    [
        ("axpy", np.float16, np.float16),
        ("scal", np.complex128, np.float64),
        ("gemv", np.complex64, np.complex64),
        ("ger", np.float16, np.float32),
        ("omatcopy", np.float64, np.float64),
        ("gemm", np.float32, np.float32),
    ],
)
def test_the_result_is_that_of_numbers(queue, monkeypatch, name, dtype, scalar_type):
    hosts, routine = operands_of(name, 37, 21, 19, dtype), getattr(blas, name)
    names = ("alpha", "beta")[: 1 + name.startswith("gem")]
    values = [(-2, 3), (0, 2), (2, 0), (0, 0), *[(1j, 1 - 2j)] * (scalar_type is np.complex64)]
    for pair in values:
        numbers = dict(zip(names, pair, strict=False))
        ((position, expected),) = expected_of(name, hosts, **numbers).items()
        arrays = [to_device(queue, host) for host in hosts]
        # Whatever BLAS does not read is NaN.
        if not numbers["alpha"]:
            arrays[:position] = nan_like(queue, *hosts[:position])
        if name == "omatcopy" or numbers.get("beta") == 0:
            arrays[position:] = nan_like(queue, hosts[position])
        scalars = {key: on_device(queue, value, scalar_type) for key, value in numbers.items()}
        with monkeypatch.context() as patch:
            patch.setattr(Array, "get", None)
            result = routine(*arrays, **scalars)
        assert len(result.events) == 1
        assert_array_equal(result.get(), expected.astype(dtype))


def test_a_number_beside_an_array_and_numpy_operands(queue):
    a, b = pattern(37, 21, 19)
    c, two = integers((37, 21), np.float32), on_device(queue, 2)
    assert_array_equal(blas.gemm(a, b, alpha=two), 2 * a @ b)
    for beta in (3, -1):
        assert_array_equal(blas.gemm(a, b, c.copy(), alpha=two, beta=beta), 2 * a @ b + beta * c)
    assert_array_equal(blas.gemm(a * np.nan, b, c.copy(), alpha=0, beta=two), 2 * c)


def test_a_repeated_call_sees_each_view_and_each_new_value(queue):
    values = to_device(queue, np.array([2, 0, 3], np.float32))
    x, y = (to_device(queue, np.full(9, value, np.float32)) for value in (1, 0))
    for _ in range(2):
        for index in range(3):
            blas.axpy(x, y, alpha=values[index])
        blas.scal(values, alpha=10)
    assert_array_equal(y.get(), np.full(9, 55))


def test_calls_on_other_queues_take_effect_in_order(queue):
    writer, later = (cl.CommandQueue(queue.context, queue.device) for _ in range(2))
    values, x = (to_device(queue, np.ones(4, np.float32)) for _ in range(2))
    # This view shares no events with `values`, so only its memory orders the calls.
    alpha = Array(queue, (), np.float32, data=values.base_data, offset=8)
    for gate in (None, cl.UserEvent(queue.context)):  # the first round builds the kernels
        try:
            blas.scal(values, alpha=3, queue=writer, wait_for=gate and [gate])
            blas.scal(x, alpha=alpha)
            blas.scal(values, alpha=2, queue=later)
        finally:
            if gate:
                gate.set_status(cl.command_execution_status.COMPLETE)
    assert_array_equal(x.get(), np.full(4, 3 * 18))


@pytest.mark.parametrize(
    ("dtype", "scalar_type"),
    [(np.int8, np.int32), pytest.param(ml_dtypes.bfloat16, ml_dtypes.bfloat16, marks=slow)],
)
def test_the_other_types_of_gemm(queue, dtype, scalar_type):
    a, b = pattern(9, 7, 5)
    result = blas.gemm(a.astype(dtype), b.astype(dtype), alpha=on_device(queue, -3, scalar_type))
    assert_array_equal(result.astype(np.float32), -3 * a @ b)


@pytest.mark.parametrize(
    ("attached", "variant", "parts"),
    [("cpu", "direct", 3)]
    + [pytest.param("cpu", name, 1, marks=slow) for name in ("packed", "sliced", "tiny")]
    + [
        pytest.param("gpu", name, parts, marks=gpu)
        for name in ("wgmma", "mma", "staged", "tiled", "thin")
        for parts in (1, 3, *[-1] * (name in ("wgmma", "mma", "staged")))
    ],
    indirect=["attached"],
)
def test_a_stored_kernel_with_split_k_and_an_epilogue(queue, attached, variant, parts):
    device, dtype = (
        probed(attached.handle),
        np.float32 if variant in ("staged", "tiny") else np.float16,
    )
    if not GEMM.variants[variant].runs_on(device):
        pytest.skip(f"needs {GEMM.variants[variant].needs}")
    m, n, k = (16, 8, 24) if variant == "tiny" else (264, 8 if variant == "thin" else 136, 1024)
    shape = problem(m, n, k, precision=np.dtype(dtype).name, bias=True, activation="relu")
    starts = GEMM.variants[variant].starting_configs(device, shape)
    space = GEMM.variants[variant].space(device, shape)
    valid = [Candidate.of(variant, one) for one in starts if not space.violation(one)]
    chosen = valid[-1] if valid else drawn_for(device, shape, variant, seed=0)
    store(device, shape, with_split(chosen, parts) if parts != 1 else chosen)
    a, b = (np.asfortranarray(one) for one in pattern(m, n, k, dtype))
    c, bias = np.asfortranarray(integers((m, n), dtype)), integers((m, 1), dtype)
    for alpha, beta in ((2, -1), (0, 3), (-1, 0)):
        arrays = (a if alpha else a * np.nan, b, c.copy("F") if beta else c * np.nan)
        scalars = {"alpha": on_device(queue, alpha, dtype), "beta": on_device(queue, beta)}
        keywords = {"bias": bias, "activation": "relu", **scalars}
        assert blas.explain("gemm", *arrays, **keywords).variant == variant
        expected = np.maximum(alpha * a.astype(np.float32) @ b + beta * c + bias, 0)
        assert_array_equal(blas.gemm(*arrays, **keywords), expected.astype(dtype))


@slow
def test_first_call_tuning_stores_a_winner(queue):
    x, y = (to_device(queue, integers((500,), np.float32, seed)) for seed in range(2))
    expected, alpha = y.get() + 3 * x.get(), on_device(queue, 3)
    with autotune():
        blas.axpy(x, y, alpha=alpha)
    assert_array_equal(y.get(), expected)
    assert blas.explain("axpy", x, y, alpha=alpha).match == "exact"


def test_a_wrong_scalar_is_refused_even_after_a_right_one(queue, launched):
    a, x = to_device(queue, np.ones((4, 4), np.float32)), to_device(queue, np.ones(4, np.float32))
    blas.scal(x, alpha=on_device(queue, 1))
    launched.clear()
    stranger = cl.CommandQueue(cl.Context([queue.device]))
    for alpha, error, words in (
        (on_device(queue, 1, np.float64), TypeError, "alpha is float64; give it as float32"),
        (on_device(queue, 1, np.complex64), TypeError, "alpha is complex"),
        (a[0, 3:], TypeError, r"alpha is an array of the shape \(1,\)"),
        (on_device(stranger, 1), ValueError, "alpha belongs to another context"),
        (x[3], ValueError, "x overlaps alpha"),
    ):
        with pytest.raises(error, match=words):
            blas.scal(x, alpha=alpha)
    with pytest.raises(ValueError, match="beta is on the device, so there must be a y"):
        blas.gemv(a, x, beta=x[0])
    narrow = np.ones((4, 4), ml_dtypes.float8_e4m3fn)
    with pytest.raises(TypeError, match="alpha is float8_e4m3fn; give it as float32"):
        blas.gemm(narrow, narrow, alpha=on_device(queue, 1, narrow.dtype))
    assert not launched


def test_a_scalar_may_lie_beside_the_output(queue):
    x = to_device(queue, np.arange(2, 6, dtype=np.float32))
    blas.scal(x[1:], alpha=x[0])
    assert_array_equal(x.get(), [2, 6, 8, 10])


def run_own_kernel(queue, source):
    alpha = Scalar("float32", Expression("alpha"))
    launch = Launch(Kernel("own", source), (1,), (1,), (alpha, Buffer("out"), alpha))
    signature = Signature(["alpha", "out"], ["alpha"], [DeviceScalar("alpha", "half", 6)])
    scalar, out = on_device(queue, 3, np.float16), to_device(queue, np.zeros(1, np.float32))
    bound = BoundPlan(queue, Plan((launch,)), {}, signature)
    bound.enqueue(queue, [scalar.base_data, out.data], (0,))
    return out.get()[0]


def test_a_plugins_kernel_may_be_written_in_any_style(queue):
    source = """// void own(int decoy) {
        static float not_own(float x) { return 2 * x; }
        __kernel void __attribute__((reqd_work_group_size(1, 1, 1)))
        own (float first /* this is alpha, (really) */, __global float* out, // and so is
             const float __attribute__((unused, aligned(4))) last)
        { first += 1; *out = first * not_own(last); }"""
    assert run_own_kernel(queue, source) == 24
    hidden = "#define ALL float a, __global float* b, float c\n__kernel void own(ALL) {}"
    with pytest.raises(UsageError, match="give alpha as a number"):
        run_own_kernel(queue, hidden)


N, PACKED, BAND = (6,), (21,), (3, 6)
SQUARE, WIDE = (6, 6), (2, 1, 6, 5)
# The operands' shapes, for each routine that the first test leaves out.
OTHERS = {
    "had": (N, N, N),
    "gerc": (N, N, SQUARE),
    "gbmv": (BAND, N, N),
    "symv hemv": (SQUARE, N, N),
    "spmv hpmv": (PACKED, N, N),
    "sbmv hbmv": (BAND, N, N),
    "syr her": (N, SQUARE),
    "spr hpr": (N, PACKED),
    "syr2 her2": (N, N, SQUARE),
    "spr2 hpr2": (N, N, PACKED),
    "symm hemm": ((3, 6, 6), WIDE, (2, 3, 6, 5)),
    "syrk herk": ((6, 5), SQUARE),
    "syr2k her2k": ((6, 5), (6, 5), SQUARE),
    "trmm trsm": ((3, 6, 6), (2, 3, 6, 5)),
}


@slow
@pytest.mark.parametrize(("name", "shapes"), [(x, y) for z, y in OTHERS.items() for x in z.split()])
def test_every_other_routine_does_what_it_does_with_numbers(queue, name, shapes):
    routine, keywords = getattr(blas, name), {"m": 6, "kl": 1, "ku": 1} if name == "gbmv" else {}
    names = [x for x in ("alpha", "beta") if x in inspect.signature(routine).parameters]
    real = {"her": "alpha", "hpr": "alpha", "herk": "alpha beta", "her2k": "beta"}.get(name, "")
    hosts = [integers(shape, np.complex64, seed) + 9 for seed, shape in enumerate(shapes)]
    for pair in ((2 - 1j, 3 + 2j), (0j, 2 + 0j), (-2 + 0j, 0j)):
        numbers = {x: y.real if x in real else y for x, y in zip(names, pair, strict=False)}
        inputs = [one if numbers["alpha"] else one * np.nan for one in hosts[:-1]]
        output = hosts[-1] * np.nan if numbers.get("beta") == 0 else hosts[-1]
        types = {x: np.float32 if x in real else np.complex64 for x in numbers}
        scalars = {x: on_device(queue, value, types[x]) for x, value in numbers.items()}
        expected = routine(*inputs, output.copy(), **keywords, **numbers)
        assert np.isfinite(expected[..., -1:, 0] if expected.ndim > 1 else expected).all()
        assert_allclose(routine(*inputs, output.copy(), **keywords, **scalars), expected, rtol=1e-5)
    for scalar in real.split():
        for wrong in (1j, on_device(queue, 1, np.complex64)):
            with pytest.raises(
                TypeError, match=f"{scalar} is complex but this routine needs a real"
            ):
                routine(*hosts, **{scalar: wrong})
