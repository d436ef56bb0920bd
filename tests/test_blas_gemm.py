import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pyopencl as cl
import pytest
from gemm_support import GEMM, pattern, problem, start, store
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pyopencl.array import Array, to_device

from clgemm_tuner import Database, blas
from clgemm_tuner.blas.view import View
from clgemm_tuner.runtime.bound_plan import BoundPlan


def view_of(queue, flat, shape, strides, offset):
    """Strides and the offset are in elements."""
    size = flat.dtype.itemsize
    places = {"strides": tuple(x * size for x in strides), "offset": offset * size}
    return Array(queue, shape, flat.dtype, data=flat.base_data, **places)


@pytest.fixture
def launched(monkeypatch):
    """The name and group size of each kernel that a plan launches."""
    seen, enqueue = [], BoundPlan.enqueue

    def spy(self, *arguments):
        seen.extend((one.kernel.function_name, one.local_size) for one in self.launches)
        return enqueue(self, *arguments)

    monkeypatch.setattr(BoundPlan, "enqueue", spy)
    return seen


SLICES = st.sampled_from([(0, 1), (3, 1), (1, 2), (0, -1)])  # start and step


@st.composite
def host_view(draw, rows, columns, dtype):
    """A whole array, and the index that makes it a `rows` by `columns` view."""
    index, shape = [], []
    for extent in (rows, columns):
        first, step = draw(SLICES)
        shape.append(first + extent * abs(step))
        index.append(slice(first, None, step) if step > 0 else slice(None, None, -1))
    values = np.random.default_rng(draw(st.integers(0, 9))).integers(-3, 4, shape)
    return values.astype(dtype, order=draw(st.sampled_from("CF"))), tuple(index)


def test_any_views_give_numpys_result(queue, attached):
    doubles = [np.float64] * ("cl_khr_fp64" in attached.device.extensions)

    @settings(max_examples=150)
    @given(st.data())
    def agrees(data):
        m, n, k = (data.draw(st.sampled_from([1, 2, 7, 40, 67])) for _ in range(3))
        dtype = data.draw(st.sampled_from([np.float32, *doubles]))
        trans_a, trans_b = (data.draw(st.sampled_from("NTC")) for _ in range(2))
        alpha, beta = (data.draw(st.sampled_from([0, 1, -2.0, np.float32(0.5)])) for _ in range(2))
        shapes = (
            (m, k)[:: 1 if trans_a == "N" else -1],
            (k, n)[:: 1 if trans_b == "N" else -1],
            (m, n),
        )
        wholes, indices = zip(
            *(data.draw(host_view(*shape, dtype)) for shape in shapes), strict=True
        )
        a, b, c = (whole[index] for whole, index in zip(wholes, indices, strict=True))
        expected = wholes[2].copy()
        product = (a if trans_a == "N" else a.T) @ (b if trans_b == "N" else b.T)
        expected[indices[2]] = alpha * product + beta * c
        options = {"alpha": alpha, "beta": beta, "trans_a": trans_a, "trans_b": trans_b}

        copies = [to_device(queue, whole) for whole in wholes]
        views = [copy[index] for copy, index in zip(copies, indices, strict=True)]
        assert blas.gemm(*views, **options) is views[2]
        assert_array_equal(copies[2].get(), expected)
        assert blas.gemm(a, b, c, **options) is c
        assert_array_equal(wholes[2], expected)

    agrees()


@pytest.mark.parametrize("variant", GEMM.variants)
class TestWithEachVariantStored:
    @pytest.fixture
    def use(self, attached, variant, launched):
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
        use(4, 3, 1)
        a, b = (to_device(queue, np.full(shape, np.nan, np.float32)) for shape in ((4, k), (k, 3)))
        c = to_device(queue, np.full((4, 3), 2, np.float32))
        assert (blas.gemm(a, b, c, alpha=alpha, beta=3).get() == 6).all()

    def test_infinity_and_nan_stay_in_their_own_rows(self, attached, use):
        use(9, 10, 11)
        a, b = np.ones((9, 11), np.float32), np.ones((11, 10), np.float32)
        a[8, 10], a[0, 0] = np.inf, np.nan
        assert_array_equal(blas.gemm(a, b), a.sum(axis=1, keepdims=True).repeat(10, axis=1))

    def test_the_event_covers_the_whole_call(self, queue, use):
        use(130, 293, 237)
        a, b = pattern(130, 293, 237)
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


@pytest.mark.parametrize("variant", [None, "packed"])
def test_a_long_sum_queued_often_needs_little_memory(queue, attached, variant):
    if variant:
        store(attached.device, problem(3, 3, 1_000_000), start(attached.device, variant))
    ones = to_device(queue, np.ones((3, 1_000_000), np.float32))
    blas.gemm(ones, ones, trans_b="T").finish()
    before = psutil.Process().memory_info().rss
    results = [blas.gemm(ones, ones, trans_b="T") for _ in range(20)]
    assert all((result.get() == 1_000_000).all() for result in results)
    assert psutil.Process().memory_info().rss - before < 200e6


def test_a_size_past_the_kernels_indices_is_refused(queue):
    one = to_device(queue, np.ones(1, np.float32))
    row = view_of(queue, one, (1, (1 << 30) + 1), ((1 << 30) + 1, 1), 0)
    with pytest.raises(ValueError, match="k cannot be 1073741825"):
        blas.gemm(row, row, trans_b="T")


def test_an_empty_result_launches_nothing(attached, launched):
    assert blas.gemm(np.ones((0, 3)), np.ones((3, 4))).shape == (0, 4)
    assert not launched


def test_the_results_kind_and_order_follow_the_operands(queue):
    a, b = pattern(5, 6, 7)
    assert isinstance(blas.gemm(a, b), np.ndarray) and blas.gemm(a, b).flags.c_contiguous
    assert blas.gemm(np.asfortranarray(a), np.asfortranarray(b)).flags.f_contiguous
    assert_array_equal(blas.gemm(to_device(queue, a), b).get(), a @ b)


def test_a_call_waits_for_its_events_and_never_blocks(queue):
    a, b = (to_device(queue, x) for x in pattern(40, 40, 40))
    c = blas.gemm(a, b)
    expected, gate = c.get(), cl.UserEvent(queue.context)
    release = threading.Timer(20, gate.set_status, [cl.command_execution_status.COMPLETE])
    release.start()
    try:
        a.events.append(gate)
        for _ in range(30):
            blas.gemm(a, b, c, beta=1)
        assert release.is_alive()
        assert [event.command_execution_status > 0 for event in c.events] == [True]
    finally:
        release.cancel()
        gate.set_status(cl.command_execution_status.COMPLETE)
    assert_array_equal(c.get(), 31 * expected)


@pytest.mark.parametrize("contexts", ["one", "one each"])
def test_threads_with_cold_caches(attached, contexts):
    shared, line = cl.CommandQueue(cl.Context([attached.handle])), threading.Barrier(8)

    def multiply(t):
        queue = shared if contexts == "one" else cl.CommandQueue(cl.Context([attached.handle]))
        a, b = (to_device(queue, np.full((33, 33), x, np.float32)) for x in (t + 1, 1))
        line.wait()
        results = [blas.gemm(a, b, alpha=t + 1) for _ in range(20)]
        return {x for result in results for x in result.get().flat}

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(multiply, range(8))) == [{33 * (t + 1) ** 2} for t in range(8)]


def test_calls_on_an_out_of_order_queue_share_scratch_safely(cpu):
    disorder = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    queue = cl.CommandQueue(cl.Context([cpu.handle]), properties=disorder)
    a, b = pattern(60, 60, 60)
    operands = [(to_device(queue, a * t), to_device(queue, b)) for t in range(40)]
    results = [blas.gemm(*pair) for pair in operands]
    assert_array_equal([c.get() for c in results], [t * a @ b for t in range(40)])


def test_a_row_major_call_launches_the_transposed_problems_entry_at_once(queue, attached, launched):
    a, b = (to_device(queue, x) for x in pattern(35, 700, 48))
    c = blas.gemm(a, b)
    for sizes, group_m in (((35, 700, 48), 2), ((700, 35, 48), 8)):
        entry = start(attached.device, "direct", group_m=group_m, group_n=1)
        store(attached.device, problem(*sizes), entry)
    blas.gemm(a, b, c)
    assert launched[0] != launched[1] == ("gemm_direct", (8,))


def test_a_damaged_database_costs_a_warning(attached, folder):
    folder.mkdir()
    Database().path(attached.device).write_text('{"format_version": 1, "entr')
    a, b = pattern(5, 6, 7)
    with pytest.warns(UserWarning, match="is damaged"):
        assert_array_equal(blas.gemm(a, b), a @ b)


def test_an_ordinary_call_warns_of_nothing(attached):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        a, b = pattern(300, 301, 302)
        assert_array_equal(blas.gemm(a, b), a @ b)


def test_disjoint_blocks_of_one_matrix_may_be_operands_but_overlapping_ones_not(queue):
    host = pattern(8, 8, 8)[0]
    whole = to_device(queue, host)
    blas.gemm(whole[4:, :4], whole[:4, 4:], whole[4:, 4:], alpha=-1, beta=1)
    host[4:, 4:] -= host[4:, :4] @ host[:4, 4:]
    assert_array_equal(whole.get(), host)
    square = whole.copy()
    blas.gemm(whole, whole, square)
    for c, a in ((whole, whole), (whole[3:7, 3:7], whole[:4, :4])):
        with pytest.raises(ValueError, match="c overlaps a"):
            blas.gemm(a, a, c)


@given(*[st.integers(1, 5)] * 2, *[st.integers(-6, 6)] * 2)
def test_a_view_knows_when_it_repeats_elements(rows, columns, down, across):
    places = {i * down + j * across for i in range(rows) for j in range(columns)}
    assert View(rows, columns, down, across, 0).repeats_elements == (len(places) < rows * columns)


SQUARE = np.ones((2, 2), np.float32)


@pytest.mark.parametrize(
    ("operands", "options", "error", "words"),
    [
        ((SQUARE, np.ones((3, 2), np.float32)), {}, ValueError, "do not match"),
        ((SQUARE, SQUARE, np.ones((2, 3), np.float32)), {}, ValueError, "c has the shape"),
        ((SQUARE, SQUARE[0]), {}, ValueError, "give a matrix"),
        ((SQUARE, SQUARE.astype(float)), {}, TypeError, "b is float64"),
        ((SQUARE.astype(int),) * 2, {}, TypeError, "all float32 or all float64"),
        ((SQUARE, [[1, 2], [3, 4]]), {}, TypeError, "b is a list"),
        ((SQUARE, SQUARE), {"trans_a": "X"}, ValueError, "trans_a cannot be 'X'"),
        ((SQUARE, SQUARE), {"beta": 1}, ValueError, "pass c"),
        ((SQUARE, SQUARE), {"alpha": 1j}, TypeError, "real number"),
        ((SQUARE, SQUARE, np.broadcast_to(SQUARE, (2, 2))), {}, ValueError, "read-only"),
    ],
)
def test_a_bad_call_raises_before_any_launch(launched, operands, options, error, words):
    with pytest.raises(error, match=words):
        blas.gemm(*operands, **options)
    assert not launched


def test_operands_of_two_contexts_are_refused(queue):
    stranger = to_device(cl.CommandQueue(cl.Context([queue.device])), SQUARE)
    with pytest.raises(ValueError, match="b belongs to another context"):
        blas.gemm(to_device(queue, SQUARE), stranger)
