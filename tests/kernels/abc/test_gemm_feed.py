"""The kernels that pad, turn and split operands are plain OpenCL, so any device can check them."""

import dataclasses

import ml_dtypes
import numpy as np
import pyopencl as cl
import pytest
from blas_support import GEMM, problem, typed_problem
from clgemm_tuner.tuners.abc.inputs import VectorInputs
from clgemm_tuner.tuners.abc.output import Output
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal
from pyopencl.array import Array, to_device

from clgemm_tuner.model.element import GEMM_ELEMENTS
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.runtime.bound_plan import BoundPlan, Signature


def copy_of_a(queue, feed, values, flat, dtype):
    """None if it is read in place."""
    plan = feed.plan(Output(problem()), [])
    bound = BoundPlan(queue, Plan(plan.launches[:1], plan.scratch[:1]), values, Signature(["a"]))
    if not bound.launches:
        return None
    source = to_device(queue, flat)
    copy = Array(queue, bound.scratch_bytes["a_copy"] + 64, np.uint8).fill(0xEE)
    cl.wait_for_events(bound.enqueue(queue, [source.data, copy.data]))
    assert (copy[-64:].get() == 0xEE).all()
    return copy[:-64].get().view(dtype)


@pytest.mark.parametrize(
    ("number", "turned"), [(1, True), (5, True), (8, True), (1, False), (2, False), (9, False)]
)
def test_a_copy_has_whole_vectors_filled_up_with_zeros(queue, number, turned):
    shape, dtype = typed_problem(number), GEMM_ELEMENTS[number].dtype
    lanes = 16 // dtype.itemsize

    @settings(max_examples=40)
    @given(
        sizes=st.tuples(st.integers(1, 40), st.integers(1, 40), st.integers(1, 2)),
        scale=st.sampled_from([1, 4, 16, 33]),
        offset=st.integers(0, 2),
        gap=st.integers(0, 2),
    )
    def is_right(sizes, scale, offset, gap):
        m, k, batch = sizes[0] * scale, sizes[1] * scale, sizes[2]
        case = GEMM.spot_check(shape, (m, 1, k, batch), {}, offset=offset * scale, gap=gap * scale)
        flat = dataclasses.replace(case, exact=False).operands()["a"].initial
        copy = copy_of_a(queue, VectorInputs(shape, turned), case.values, flat, dtype)
        if copy is None:
            assert not turned and not any(x % lanes for x in (m, case.offset, case.gap))
            return
        matrices = case.views["a"].of(flat)
        columns = matrices if turned else matrices.swapaxes(1, 2)
        whole = 8 * lanes if columns.shape[2] > 63 * lanes else lanes
        padded = np.pad(columns, [(0, 0), (0, 0), (0, -columns.shape[2] % whole)])
        assert_array_equal(copy, padded.ravel())

    is_right()


def split(queue, numbers):
    shape = problem(len(numbers), 1, 1, compute_type="split")
    feed, values = VectorInputs(shape, planes=3), GEMM.dense_values(shape)
    planes = copy_of_a(queue, feed, values, numbers, ml_dtypes.bfloat16).reshape(3, -1)
    return planes[:, : len(numbers)].astype(np.float64)


def test_three_parts_sum_to_the_float(queue):
    largest = float(np.finfo(np.float32).max)
    magnitudes = st.floats(2.0**-110, largest, width=32) | st.sampled_from([0, largest])

    @given(arrays.arrays(np.float32, st.integers(1, 40), elements=magnitudes), st.booleans())
    def is_exact(numbers, negated):
        numbers = -numbers if negated else numbers
        parts = split(queue, numbers)
        assert_array_equal(parts.sum(axis=0), numbers)
        assert (np.abs(parts[1:]) <= np.abs(parts[:-1]) / 128).all()

    is_exact()


def test_what_is_not_finite_goes_to_the_last_part(queue):
    numbers = np.array([np.inf, -np.inf, np.nan], np.float32)
    assert_array_equal(split(queue, numbers), [[1, -1, 1], [0, 0, 0], numbers])
