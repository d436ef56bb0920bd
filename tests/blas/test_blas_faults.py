"""Kinds of fault that other BLAS libraries have shipped, in each routine that could have them."""

import dataclasses
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pyopencl as cl
import pytest
from blas_reference import REFERENCES, assert_agrees, expected_of, operands_of
from blas_support import problem_of, start, store, view_of
from numpy.testing import assert_array_equal
from process_support import ROOT, run
from pyopencl.array import Array, to_device

from clgemm_tuner import blas
from clgemm_tuner.runtime.devices import open_queue

every_routine = pytest.mark.parametrize("name", REFERENCES)
WITH_MATRICES = ["gemm", "gemv", "ger", "gerc", "omatcopy"]


def full(queue, shape, value, dtype=np.float32):
    return to_device(queue, np.full(shape, value, dtype))


def assert_outputs(name, returned, read, hosts, **keywords):
    """`read(position)` is what an operand holds now."""
    for position, expected in expected_of(name, hosts, **keywords).items():
        assert_agrees(name, returned.get() if position is None else read(position), expected)


def test_axpy_stops_at_the_end(queue, attached, launched):
    if attached.device.max_group_size >= 64:
        config = start(attached.device, "interleaved", routine="xaxpy", width=4, work=1, group=64)
        store(attached.device, problem_of("xaxpy", n=144), config)
    x, y = full(queue, 2048, 1), full(queue, 2048, 7)
    blas.axpy(x[:144], y[:144], alpha=2)
    assert_array_equal(y.get(), [9] * 144 + [7] * 1904)
    assert launched == [("axpy_vectors", (64,))]


@every_routine
@pytest.mark.parametrize("size", [2, 144])
def test_offsets_and_leading_dimensions_and_nothing_past_the_end(queue, name, size):
    hosts = operands_of(name, size, size, size)
    layouts = [(x.shape, (size + 1, 1)[-x.ndim :], 3 + 2 * i) for i, x in enumerate(hosts)]

    def flat(position, contents):
        shape, strides, offset = layouts[position]
        whole = np.full(2048 + 2 * size * size, -1, np.float32)
        np.ndarray(shape, whole.dtype, whole, 4 * offset, [4 * x for x in strides])[...] = contents
        return whole

    flats = [to_device(queue, flat(position, host)) for position, host in enumerate(hosts)]
    views = [view_of(queue, one, *layout) for one, layout in zip(flats, layouts, strict=True)]
    returned, expected = getattr(blas, name)(*views), expected_of(name, hosts)
    if None in expected:
        assert_agrees(name, returned.get(), expected[None])
    for position, host in enumerate(hosts):
        assert_array_equal(flats[position].get(), flat(position, expected.get(position, host)))


@pytest.mark.parametrize("columns", [64, 63])
@pytest.mark.parametrize("order", "CF")
def test_no_fast_path_drops_the_conjugate(attached, columns, order):
    a = np.asarray(np.arange(64)[:, None] + (np.arange(columns) + 1) * 1j, np.complex64, order)
    x, eye = a[:, 1].copy(), np.eye(64, dtype=np.complex64)
    for result_order in "CF":
        empty = np.empty((columns, 64), a.dtype, result_order)
        assert_array_equal(blas.omatcopy(a, empty, trans="C"), a.conj().T)
        assert_array_equal(blas.gemm(a, eye, 0 * empty, trans_a="C"), a.conj().T)
        assert_array_equal(
            blas.gemm(eye[:columns, :columns], a, 0 * empty, trans_b="C"), a.conj().T
        )
        assert_array_equal(blas.gerc(a[1], x, 0 * empty), np.outer(a[1], x.conj()))
    assert_array_equal(blas.gemv(a, x, trans="C"), a.conj().T @ x)
    assert blas.dotc(a[2], a[3]) == np.vdot(a[2], a[3]) != blas.dot(a[2], a[3])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.complex64])
def test_an_output_that_is_not_scaled_is_never_read(queue, dtype):
    ones, vector = full(queue, (16, 16), 1, dtype), full(queue, 16, 1, dtype)
    assert (blas.gemm(ones, ones, full(queue, (16, 16), np.nan, dtype)).get() == 16).all()
    for trans in "NT":
        assert (
            blas.gemv(ones, vector, full(queue, 16, np.nan, dtype), trans=trans).get() == 16
        ).all()
        assert (
            blas.omatcopy(ones, full(queue, (16, 16), np.nan, dtype), trans=trans).get() == 1
        ).all()
    assert (blas.copy(vector, full(queue, 16, np.nan, dtype)).get() == 1).all()


def test_without_a_product_the_inputs_are_never_read(queue):
    nans, nan = full(queue, (4, 4), np.nan), full(queue, 4, np.nan)
    none, empty = full(queue, (4, 0), 0), full(queue, 0, 0)
    for result in (
        blas.gemm(none, none, full(queue, (4, 4), 2), beta=3, trans_b="T"),
        blas.gemm(nans, nans, full(queue, (4, 4), 2), alpha=0, beta=3),
        blas.gemv(none, empty, full(queue, 4, 2), beta=3),
        blas.gemv(nans, nan, full(queue, 4, 2), alpha=0, beta=3),
        blas.axpy(nan, full(queue, 4, 6), alpha=0),
        blas.ger(nan, nan, full(queue, (4, 4), 6), alpha=0),
    ):
        assert (result.get() == 6).all()
    assert (blas.omatcopy(nans, alpha=0).get() == 0).all()


@every_routine
@pytest.mark.parametrize("sizes", [(0, 3, 2), (3, 0, 2), (0, 0, 0)])
def test_empty_operands(queue, name, sizes):
    hosts = operands_of(name, *sizes)
    arrays = [to_device(queue, host) for host in hosts]
    returned = getattr(blas, name)(*arrays)
    assert_outputs(name, returned, lambda position: arrays[position].get(), hosts)


@every_routine
def test_elements_2_to_the_30_apart(queue, attached, name):
    """Each operand's first axis is spread out in turn."""
    apart = 1 << 30
    if attached.device.max_buffer_bytes < 4 * (2 * apart + 4):
        apart = 1 << 20  # no such view can exist on this device
    hosts = operands_of(name, 3, 3 if name in WITH_MATRICES else 1, 3)
    flat = Array(queue, 2 * apart + 4, np.float32)
    for spread, host in enumerate(hosts):
        rows = host.reshape(3, -1).copy()
        for index, row in enumerate(rows):
            cl.enqueue_copy(queue, flat.data, row, dst_offset=4 * index * apart)
        arrays = [to_device(queue, one) for one in hosts]
        arrays[spread] = view_of(queue, flat, host.shape, (apart, 1)[: host.ndim], 0)
        returned = getattr(blas, name)(*arrays)
        for index, row in enumerate(rows):
            cl.enqueue_copy(queue, row, flat.data, src_offset=4 * index * apart)
        now = [rows.reshape(host.shape) if i == spread else x.get() for i, x in enumerate(arrays)]
        assert_outputs(name, returned, now.__getitem__, hosts)


@pytest.mark.parametrize("name", WITH_MATRICES)
@pytest.mark.parametrize("orders", ["CFC", "FCF", "FFC", "CCF"])
def test_c_and_fortran_order_in_one_call(queue, name, orders):
    hosts = operands_of(name, 5, 6, 7)
    arrays = [to_device(queue, np.asarray(x, order=y)) for x, y in zip(hosts, orders, strict=False)]
    assert_outputs(name, getattr(blas, name)(*arrays), lambda i: arrays[i].get(), hosts)


def test_half_is_summed_in_float(attached):
    ones = np.ones((4, 4096), np.float16)
    for a in (ones, np.asfortranarray(ones)):
        assert (blas.gemv(a, ones[0]) == 4096).all()
    assert (blas.dot(ones[0], ones[1]), blas.asum(ones[0]), blas.nrm2(ones[0])) == (4096, 4096, 64)
    # On the way it passes half's largest number.
    swing = np.repeat(np.float16([[64, -64]] * 40), [2048, 2047], axis=1)
    assert (blas.gemm(swing, np.ones((4095, 40), np.float16)) == 64).all()
    assert (blas.gemm(ones, ones, trans_b="T") == 4096).all()


@every_routine
def test_the_event_covers_the_whole_call(queue, name):
    hosts = operands_of(name, *((130, 293, 237) if name == "gemm" else (130, 4001, 0)))
    arrays, second = [to_device(queue, host) for host in hosts], cl.CommandQueue(queue.context)
    returned = getattr(blas, name)(*arrays)
    for position, expected in expected_of(name, hosts).items():
        output = returned if position is None else arrays[position]
        result = np.empty(output.shape, output.dtype)
        assert len(output.events) == 1
        cl.enqueue_copy(second, result, output.data, wait_for=output.events)
        assert_agrees(name, result, expected)


@pytest.mark.parametrize("contexts", ["one", "one each"])
def test_threads_with_cold_caches(attached, contexts):
    shared, line = open_queue(attached.handle), threading.Barrier(8)

    def work(t):
        queue = shared if contexts == "one" else open_queue(attached.handle)
        a, b, x = full(queue, (33, 33), t + 1), full(queue, (33, 33), 1), full(queue, 33, 1)
        long, ones = full(queue, 330_000, t + 1), full(queue, 330_000, 1)
        line.wait()
        results = []
        for _ in range(10):
            results += [blas.gemm(a, b), blas.gemv(b, x, alpha=t + 1), blas.dot(a[0], x)]
            results += [blas.omatcopy(a, alpha=33), blas.scal(full(queue, 9, 33), alpha=t + 1)]
            results += [blas.ger(x, a[0], full(queue, (33, 33), 0), alpha=33)]
            assert blas.dot(long, ones).get() == 330_000 * (t + 1)
        return {value for result in results for value in result.get().flat}

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(work, range(8))) == [{33 * (t + 1)} for t in range(8)]


@pytest.mark.parametrize("name", ["gemm", "gemm packed", "gemv", "dot"])
def test_a_long_sum_queued_often_needs_little_memory(queue, attached, name):
    if name == "gemm packed":
        shape = problem_of("xgemm", m=3, n=3, k=1_000_000)
        store(attached.device, shape, start(attached.device, "packed"))
    ones = full(queue, (3, 1_000_000), 1)
    call = {
        "gemm": lambda: blas.gemm(ones, ones, trans_b="T"),
        "gemv": lambda: blas.gemv(ones, ones[0]),
        "dot": lambda: blas.dot(ones[0], ones[1]),
    }[name.split()[0]]
    call().finish()
    before = psutil.Process().memory_info().rss
    results = [call() for _ in range(20)]
    assert all((result.get() == 1_000_000).all() for result in results)
    assert psutil.Process().memory_info().rss - before < 200e6


@pytest.mark.parametrize("limit", [1, 12, 16])
@pytest.mark.slow
def test_a_device_with_small_groups(pocl, limit):
    """As the CPU that it is, and posing as a GPU, whose kernels do use groups."""
    script = f"""if True:
        import dataclasses, sys; sys.path.insert(0, {str(ROOT / "tests/support")!r})
        from blas_reference import *
        from blas_support import pattern
        from clgemm_tuner import blas, tune
        from clgemm_tuner.runtime import dispatch
        a, b = pattern(3, 1000, 2048)
        assert (blas.gemm(a, b) == a @ b).all()
        result = tune("xgemm", m=1000, n=3, k=2048, variant="direct", fraction=1000)
        assert (blas.gemm(a, b) == a @ b).all()
        print(result.device.max_group_size, *set(result.trials.status))
        for kind, size in (("cpu", 300), ("gpu", 301)):
            dispatch.described_for = lambda *_: dataclasses.replace(result.device, kind=kind)
            for name in ("axpy", "dot", "gemv", "ger", "omatcopy"):
                keywords = dict(trans="T") if name == "omatcopy" else dict()
                hosts = operands_of(name, size, 1000, 0, **keywords)
                (expected,) = expected_of(name, hosts, **keywords).values()
                assert_agrees(name, getattr(blas, name)(*hosts, **keywords), expected)
    """
    finished = run(command=(sys.executable, "-c", script), POCL_MAX_WORK_GROUP_SIZE=str(limit))
    assert (finished.returncode, finished.stdout) == (0, f"{limit} ok\n"), finished.stderr


@pytest.mark.parametrize(("name", "tuner"), [("gemm", "xgemm"), ("omatcopy", "transpose")])
def test_an_entry_that_needs_more_local_memory_is_skipped(attached, monkeypatch, name, tuner):
    """As one from a larger device of the same name would."""
    store(
        attached.device,
        problem_of(tuner, m=64, n=64, k=64),
        start(attached.device, "tiled", routine=tuner),
    )
    small = dataclasses.replace(attached.device, local_bytes=8 << 10)
    monkeypatch.setattr("clgemm_tuner.runtime.dispatch.described_for", lambda *_: small)
    keywords = {"trans": "T"} if name == "omatcopy" else {}
    hosts = operands_of(name, 64, 64, 64)
    told = blas.explain(name, *hosts, **keywords)
    assert told.match == "default" and "skipped: your entry" in str(told)
    assert "local memory" in str(told)
    (expected,) = expected_of(name, hosts, **keywords).values()
    assert_agrees(name, getattr(blas, name)(*hosts, **keywords), expected)
