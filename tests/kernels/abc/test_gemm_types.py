"""Every combination of types, on any device."""

import dataclasses
import json

import ml_dtypes
import numpy as np
import pytest
from blas_support import GEMM, drawn_for, pattern, problem, start, store, typed_problem
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_check import check
from numpy.testing import assert_array_equal
from process_support import report
from pyopencl.array import to_device

from clgemm_tuner import Database, TunerError, blas
from clgemm_tuner.model.element import ELEMENTS, GEMM_ELEMENTS
from clgemm_tuner.model.number_type import dtype_of

# The later ones are in test_ozaki.py and test_float8.py.
MIXED = [number for number, one in enumerate(GEMM_ELEMENTS[:14]) if one not in ELEMENTS.values()]
PORTABLE = ("packed", "tiled", "direct")


def stored(numbers, dtype):
    if dtype != blas.complex_int8:
        return numbers.astype(dtype)
    return np.stack([numbers.real, numbers.imag], -1).astype(np.int8).view(dtype)[..., 0]


@pytest.mark.parametrize("number", MIXED)
@pytest.mark.parametrize("shape", [(5, 6, 7), (200, 136, 272)])
def test_a_call_gives_numpy_s_product(queue, number, shape):
    element, (a, b) = GEMM_ELEMENTS[number], pattern(*shape)
    if element.is_complex:
        a, b = a + 1j * a[::-1], b - 1j * b[::-1]
    c = to_device(queue, np.ones(shape[:2], element.output))
    operands = (to_device(queue, stored(x, element.dtype)) for x in (a.conj().T.copy(), b))
    blas.gemm(*operands, c, alpha=2, beta=-3, trans_a="C", compute_type=element.compute_type)
    assert c.get().tobytes() == (2 * a @ b - 3).astype(element.output).tobytes()


def draws(kind):
    """On a CPU, which builds slowly, the formulations take turns."""
    return [
        pytest.param(kind, number, variant, marks=[pytest.mark.gpu] * (kind == "gpu"))
        for turn, number in enumerate(MIXED)
        for variant in (PORTABLE if kind == "gpu" else (PORTABLE * 2)[turn % 3 :][:2])
        if GEMM_ELEMENTS[number].a_type != "float"
    ]


@pytest.mark.parametrize(
    ("attached", "number", "variant"), draws("cpu") + draws("gpu"), indirect=["attached"]
)
def test_random_portable_configuration(queue, attached, number, variant):
    device, shape = dataclasses.replace(attached.device, max_group_size=256), typed_problem(number)
    candidate = drawn_for(device, shape, variant, seed=number)
    transposes = {"trans_a": "NT"[number % 2], "trans_b": "NT"[number // 2 % 2]}

    @settings(max_examples=15)
    @given(
        sizes=st.tuples(*[st.integers(1, 40)] * 3),
        scale=st.sampled_from([1, 4]),
        offset=st.integers(0, 3),
        beta=st.sampled_from([0, -3]),
    )
    def is_right(sizes, scale, offset, beta):
        sizes, fields = [size * scale for size in sizes], {"offset": offset * scale, "beta": beta}
        case = GEMM.spot_check(shape, (*sizes, 2), transposes, **fields)
        check(queue, device, candidate, case)
        check(queue, device, candidate, dataclasses.replace(case, exact=False))

    is_right()


@pytest.mark.parametrize(
    ("dtype", "options", "result"),
    [
        (np.int8, {}, np.int32),
        (np.int8, {"c_type": np.float32}, np.float32),
        (np.float16, {"c_type": "FP32"}, np.float32),
        (ml_dtypes.bfloat16, {}, ml_dtypes.bfloat16),
        (blas.complex_int8, {}, np.complex64),
    ],
)
def test_the_type_of_a_new_result(cpu, dtype, options, result):
    a, b = pattern(5, 6, 7)
    product = blas.gemm(stored(a, dtype), stored(b, dtype), **options)
    assert product.dtype == result
    assert_array_equal(product.astype(np.complex64), a @ b)


@pytest.mark.parametrize("number", [1, 7, 10])
def test_views_with_no_stride_of_1(queue, number):
    element, (a, b) = GEMM_ELEMENTS[number], pattern(10, 9, 14)
    a, c = np.stack([a, -a]), np.ones((2, 10, 27), element.output)
    on_a, on_b, on_c = (
        to_device(queue, x) for x in (stored(a, element.dtype), stored(b, element.dtype), c)
    )
    blas.gemm(on_a[:, ::-2, ::2], on_b[::2, ::-1], on_c[:, 1::2, ::3], beta=2)
    c[:, 1::2, ::3] = a[:, ::-2, ::2] @ b[::2, ::-1] + 2
    assert on_c.get().tobytes() == c.tobytes()


def test_an_input_that_starts_inside_an_element_of_the_output_is_refused(cpu):
    memory = np.zeros(32, np.int32)
    a = memory.view(np.int8)[61:77].reshape(4, 4)
    with pytest.raises(ValueError, match="c overlaps a"):
        blas.gemm(a, a.copy(), memory[:16].reshape(4, 4))


def test_a_factor_may_be_a_bfloat16(cpu):
    a = np.full((2, 2), 3, ml_dtypes.bfloat16)
    assert (blas.gemm(a, a, alpha=a[0, 0]) == 54).all()


@pytest.mark.parametrize("a_type", ["half", "bfloat16", "int8", "complex_int8"])
def test_the_command_s_usual_types_are_those_of_a_call(cpu, a_type):
    store(cpu.device, problem(a_type=a_type), start(cpu.device, "direct"))
    a = np.zeros((64, 64), dtype_of(a_type))
    assert blas.explain("gemm", a, a).match == "exact"


@pytest.mark.parametrize(
    "flags",
    [
        {"precision": 64, "c_type": "float"},
        {"precision": 16, "compute_type": "tf32"},
        {"precision": 3232, "a_type": "int8"},
        {"a_type": "int32"},
    ],
)
def test_types_that_contradict_each_other_are_refused(flags):
    with pytest.raises(TunerError, match=r"gemm cannot|contradicts precision"):
        problem(**flags)


@pytest.mark.parametrize("size", [3, 128])
def test_int32_is_exact_beyond_a_float_s_digits_and_wraps(attached, size):
    a, b = np.full((size, 2049), -127, np.int8), np.full((2049, size), 127, np.int8)
    assert (blas.gemm(a, b) == -127 * 127 * 2049).all()
    assert (blas.gemm(a, b, alpha=100) == -127 * 127 * 2049 * 100 + (1 << 32)).all()


def test_bfloat16_rounds_to_even_and_keeps_nan(attached):
    a = np.array([[256, 1], [258, 1], [np.nan, 0], [-np.inf, 0]], ml_dtypes.bfloat16)
    product = blas.gemm(a, np.ones((2, 1), a.dtype))
    assert_array_equal(product.astype(np.float32).ravel(), [256, 260, np.nan, -np.inf])


@pytest.mark.parametrize(
    ("dtypes", "options", "words"),
    [
        ((np.int8, np.float16), {}, "the same type"),
        ((np.int8,) * 3, {}, "int32 or float"),
        ((np.float64,) * 2, {"compute_type": "tf32"}, "give compute_type double or split"),
        ((np.float32,) * 2, {"compute_type": "fast"}, "tf32, split"),
        ((np.int8,) * 2, {"alpha": 0.5}, "cannot be scaled by 0.5"),
        ((np.float16,) * 3, {"c_type": "float"}, "leave c_type out"),
    ],
)
def test_a_combination_that_does_not_exist_is_refused(cpu, dtypes, options, words):
    with pytest.raises((TypeError, ValueError, TunerError), match=words):
        blas.gemm(*(np.ones((2, 2), dtype) for dtype in dtypes), **options)


def test_a_mixed_type_is_tuned_stored_and_found(attached, folder):
    sizes, types = {"m": 70, "n": 50, "k": 90}, {"a_type": "int8", "c_type": "int32"}
    flags = ("-m", 70, "-n", 50, "-k", 90, "--a-type", "INT8")
    best = report("xgemm", *flags, "--c-type", "i32", "--variant", "direct", "--trials", 2)["best"]
    (entry,) = json.loads(next(folder.glob("*.json")).read_text())["entries"]
    assert entry["options"].items() >= (types | {"compute_type": "int32"}).items()
    answer = Database().lookup(attached.device.name, "xgemm", **sizes, **types)
    assert (answer.match, answer.parameters) == ("exact", best["parameters"])
    assert report("query", "xgemm", *flags, "--c-type", "float")["match"] == "nearest"
    assert Database().lookup(attached.handle, "xgemm", **sizes).match == "default"


@pytest.mark.parametrize("compute_type", ["split", "tf32"])
def test_plain_single_never_takes_another_compute_type_s_winner(cpu, compute_type):
    store(cpu.device, problem(compute_type=compute_type), start(cpu.device, "direct"))
    flags = {"m": 64, "n": 64, "k": 64}
    assert Database().lookup(cpu.handle, "xgemm", **flags, compute_type=compute_type).entry
    assert Database().lookup(cpu.handle, "xgemm", **flags).match == "default"
