"""Batches of any dimensions, `matmul`, and vector routines on arrays of any shape."""

import numpy as np
import pytest
from blas_reference import integers
from blas_support import view_of
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, mutually_broadcastable_shapes
from numpy.testing import assert_array_equal
from pyopencl.array import to_device

from clgemm_tuner import autotune, blas
from clgemm_tuner.model.view import View


@st.composite
def strided(draw, queue, shape, steps=(1, 1, 1, -1, 2)):
    """A flat array on the host, a view of it with its axes in any order, and both on the device."""
    order = draw(st.permutations(range(len(shape))))
    strides, offset, size = [0] * len(shape), draw(st.integers(0, 3)), 1
    for axis in order:
        step = draw(st.sampled_from(steps))
        strides[axis] = step * size
        offset += max(shape[axis] - 1, 0) * size * (step < 0)
        size *= max(shape[axis], 1) * abs(step)
    flat = integers((size + 3,), np.float32, draw(st.integers(0, 9)))
    host, copy = View(shape, tuple(strides), offset).of(flat), to_device(queue, flat)
    return flat, host, copy, view_of(queue, copy, shape, strides, offset)


def test_matmul_follows_numpy(queue):
    @settings(max_examples=60)
    @given(
        st.data(),
        mutually_broadcastable_shapes(signature=np.matmul.signature, max_dims=3, max_side=4),
    )
    def agrees(data, shapes):
        (_, a, _, on_a), (_, b, _, on_b), (flat, out, copy, on_out) = (
            data.draw(strided(queue, shape)) for shape in (*shapes.input_shapes, shapes[1])
        )
        np.matmul(a, b, out=out)
        assert_array_equal(blas.matmul(a, b), out, strict=True)
        assert_array_equal(blas.matmul(on_a, on_b).get(), out, strict=True)
        assert blas.matmul(on_a, on_b, on_out) is on_out
        queue.finish()
        assert_array_equal(copy.get(), flat)

    agrees()


@pytest.mark.parametrize(
    ("a", "b"), [((0, 3, 2, 4), (3, 4, 5)), ((2, 3, 2, 0), (2, 1, 0, 5)), ((0,), (0,))]
)
def test_empty_products(attached, a, b):
    a, b = np.ones(a, np.float32), np.ones(b, np.float32)
    assert_array_equal(blas.matmul(a, b), a @ b, strict=True)


@pytest.mark.parametrize(
    ("attached", "dtype", "tokens", "depth"),
    [
        ("cpu", np.float32, 9, 8),
        pytest.param("gpu", np.float32, 67, 24, marks=pytest.mark.gpu),
        pytest.param("gpu", np.float16, 512, 64, marks=pytest.mark.gpu),
        pytest.param("gpu", np.float16, 131, 20, marks=pytest.mark.gpu),
    ],
    indirect=["attached"],
)
@pytest.mark.parametrize("key_heads", [5, 1])
def test_attention_needs_no_copy(queue, launched, dtype, tokens, depth, key_heads):
    shapes = [(3, tokens, heads, depth) for heads in (5, key_heads, key_heads, 5)]
    hosts = [integers(shape, dtype, seed) for seed, shape in enumerate(shapes)]
    copies = [to_device(queue, host) for host in hosts]
    q, k, v, out = (one.transpose((0, 2, 1, 3)) for one in copies)
    scores = blas.gemm(q, k, trans_b="T", alpha=0.5)
    assert len(scores.events) == 1  # the next call drops it if it is complete
    blas.matmul(scores, v, out)
    assert len(out.events) == 1
    assert all(name.startswith("gemm_") for name, _ in launched)
    told = str(blas.explain(blas.matmul, scores, v, out))
    assert "batch 5" in told and "repeats: 3" in told and "copied" not in told
    q, k, v, _ = (one.transpose(0, 2, 1, 3).astype(np.float32) for one in hosts)
    expected = (q @ k.swapaxes(2, 3) / 2 @ v).astype(dtype)
    assert_array_equal(copies[-1].get().transpose(0, 2, 1, 3), expected)


def test_dimensions_are_merged_where_the_strides_allow(queue):
    a = to_device(queue, np.ones((2, 3, 4, 6, 6), np.float32))
    for x, y, words in (
        (a, a, "batch 24"),
        (a, a[0, 0, 0], "batch 24"),
        (a, a[:, :, :1], "batch 6"),
        (a, a[0], "batch 12"),
    ):
        told = str(blas.explain("matmul", x, y))
        assert words in told and ("repeats" in told) == (words != "batch 24")
    turned = a.transpose((2, 0, 1, 3, 4))
    out = to_device(queue, a.get()).transpose((2, 0, 1, 3, 4))
    assert "batch 24" in str(blas.explain("matmul", turned, turned, out))


def test_small_matrices_are_copied_rather_than_repeated_very_often(queue, launched):
    a, b = integers((17, 1, 17, 1, 2, 3), np.float32), integers((17, 1, 17, 3, 2), np.float32)
    out = to_device(queue, np.zeros((17, 17, 17, 17, 2, 2), np.float32))
    blas.matmul(to_device(queue, a), b, out.transpose((1, 0, 2, 3, 4, 5)))
    assert_array_equal(out.get().swapaxes(0, 1), a @ b)
    assert len(launched) == 3  # the copy of a, the product, and the copy to out


@pytest.mark.parametrize("bias_shape", [(7,), (3, 1, 7), (2, 1, 5, 1)])
def test_gemm_with_a_bias_and_scalars_on_the_device(queue, bias_shape):
    shapes = (2, 1, 5, 3), (3, 3, 7), (2, 3, 5, 7), bias_shape
    a, b, c, bias = (integers(shape, np.float32, seed) for seed, shape in enumerate(shapes))
    for value in (2, 0):
        alpha = to_device(queue, np.array(value, np.float32))
        result = blas.gemm(a, b, c.copy(), alpha=alpha, beta=3, bias=bias)
        assert_array_equal(result, value * a @ b + 3 * c + bias)


def test_omatcopy(queue):
    host = integers((2, 5, 3, 7), np.float32)
    a = to_device(queue, host).transpose((0, 2, 1, 3))
    assert_array_equal(blas.omatcopy(a, alpha=2).get(), 2 * host.transpose(0, 2, 1, 3))
    assert_array_equal(blas.omatcopy(a, trans="T").get(), host.transpose(0, 2, 3, 1))


@pytest.mark.slow
def test_first_call_tuning_with_repeats(queue):
    host = integers((2, 50, 3, 70), np.float32)
    a = to_device(queue, host).transpose((0, 2, 1, 3))
    with autotune():
        assert_array_equal(blas.omatcopy(a).get(), host.transpose(0, 2, 1, 3))
    assert blas.explain("omatcopy", a).match == "exact"


def test_vector_routines_pair_equal_indices(queue):
    @settings(max_examples=40)
    @given(st.data(), array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4))
    def agrees(data, shape):
        (x_flat, x, x_copy, on_x), (y_flat, y, y_copy, on_y) = (
            data.draw(strided(queue, shape, steps=(1,) * 6 + (-1, 2))) for _ in range(2)
        )
        assert blas.dot(on_x, on_y).get() == blas.dot(x, y) == (x * y).sum()
        assert blas.iamax(on_x).get() == blas.iamax(x) == (np.abs(x).argmax() if x.size else 0)
        expected = x.copy(), y + 2 * x
        for first, second in ((on_x, on_y), (x, y)):
            assert blas.axpy(first, second, alpha=2) is second
            blas.swap(first, second)
        assert_array_equal((y, x), expected)
        queue.finish()
        assert_array_equal(x_copy.get(), x_flat)
        assert_array_equal(y_copy.get(), y_flat)

    agrees()


def test_arrays_in_the_same_order_are_not_copied(queue):
    def pair(order):
        return [to_device(queue, np.ones((2, 3, 4), np.float32, order)) for _ in range(2)]

    (c, other_c), (f, other_f) = pair("C"), pair("F")
    for x, y in (
        (c, other_c),
        (f, other_f),
        (c.transpose((1, 0, 2)), other_c.transpose((1, 0, 2))),
    ):
        assert "copied" not in str(blas.explain("axpy", x, y))
    assert "copied:  x " in str(blas.explain("axpy", f, c))
    assert "copied:  x " in str(blas.explain("iamax", f))
