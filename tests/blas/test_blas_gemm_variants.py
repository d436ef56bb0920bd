"""GEMM's corners, with each of its portable variants stored."""

import numpy as np
import pyopencl as cl
import pytest
from blas_support import pattern, portable_variants, problem, start, store, view_of
from numpy.testing import assert_array_equal
from pyopencl.array import Array, to_device

from clgemm_tuner import blas


@pytest.mark.parametrize("variant", portable_variants("xgemm"))
class TestWithEachVariantStored:
    @pytest.fixture
    def use(self, attached, variant, launched):
        if variant == "unpacked" and not attached.device.is_cpu:
            pytest.skip("needs a CPU")
        yield lambda m, n, k: store(
            attached.device, problem(n, m, k), start(attached.device, variant)
        )
        assert {name for name, _ in launched} == {f"gemm_{variant}"}

    def test_offsets_and_leading_dimensions(self, queue, use):
        use(2, 2, 2)
        flats = [np.full(16, -1, np.float32) for _ in range(3)]
        flats[0][[3, 4, 6, 7]], flats[1][[5, 6, 8, 9]] = (1, 2, 3, 4), (5, 6, 7, 8)
        copies = [to_device(queue, flat) for flat in flats]
        blas.gemm(
            *(
                view_of(queue, x, (2, 2), (3, 1), at)
                for x, at in zip(copies, (3, 5, 7), strict=True)
            )
        )
        flats[2][[7, 8, 10, 11]] = 19, 22, 43, 50
        assert_array_equal([copy.get() for copy in copies], flats)

    def test_beta_0_never_reads_the_output(self, queue, use):
        use(16, 16, 16)
        ones, c = (to_device(queue, np.full((16, 16), x, np.float32)) for x in (1, np.nan))
        assert (blas.gemm(ones, ones, c).get() == 16).all()

    @pytest.mark.parametrize(("k", "alpha"), [(0, 1), (5, 0)])
    def test_without_a_product_the_output_is_scaled(self, queue, use, k, alpha):
        use(4, 3, k or 1)
        a, b = (to_device(queue, np.full(shape, np.nan, np.float32)) for shape in ((4, k), (k, 3)))
        c = to_device(queue, np.full((4, 3), 2, np.float32))
        assert (blas.gemm(a, b, c, alpha=alpha, beta=3).get() == 6).all()

    def test_infinity_and_nan_stay_in_their_own_rows(self, attached, use):
        use(9, 10, 11)
        a, b = np.ones((9, 11), np.float32), np.ones((11, 10), np.float32)
        a[8, 10], a[0, 0] = np.inf, np.nan
        assert_array_equal(blas.gemm(a, b), a.sum(axis=1, keepdims=True).repeat(10, axis=1))

    def test_the_event_covers_the_whole_call(self, queue, use, variant):
        sizes = (30, 29, 23) if variant == "tiny" else (130, 293, 237)
        use(*sizes)
        a, b = pattern(*sizes)
        c, result = blas.gemm(to_device(queue, a), to_device(queue, b)), np.empty_like(a @ b)
        cl.enqueue_copy(cl.CommandQueue(queue.context), result, c.data, wait_for=c.events)
        assert_array_equal(result, a @ b)

    def test_lines_2_to_the_30_elements_apart(self, queue, attached, use):
        apart = 1 << 30
        use(3, 4, 4)
        if attached.device.max_buffer_bytes < 4 * (2 * apart + 4):
            apart = 1 << 20  # no such view can exist on this device
        a, b = pattern(3, 4, 4)
        flat = Array(queue, 2 * apart + 4, np.float32)
        for row in range(3):
            cl.enqueue_copy(queue, flat.data, a[row], dst_offset=4 * row * apart)
        spread = view_of(queue, flat, (3, 4), (apart, 1), 0)
        assert_array_equal(blas.gemm(spread, to_device(queue, b)).get(), a @ b)
