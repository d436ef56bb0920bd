"""Tests that calls which share memory run in order on any queue, and that others do not wait."""

import contextlib
import time

import numpy as np
import pyopencl as cl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pyopencl.array import Array, to_device
from pyopencl.tools import ImmediateAllocator, MemoryPool

from clgemm_tuner import blas
from clgemm_tuner.runtime import call_queue, scratch
from clgemm_tuner.runtime.devices import open_queue
from clgemm_tuner.runtime.ordering import is_pending

OUT_OF_ORDER = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
N = 300_000  # a dot product of this length needs scratch


@pytest.fixture(params=["two queues", "out of order"])
def queues(request, queue):
    if request.param == "two queues":
        return queue, cl.CommandQueue(queue.context)
    return (cl.CommandQueue(queue.context, properties=OUT_OF_ORDER),) * 2


@contextlib.contextmanager
def held_back(queue):
    """Yield a `wait_for` list that completes 0.1 s after the block, so others can overtake."""
    gate = cl.UserEvent(queue.context)
    try:
        yield [gate]
        time.sleep(0.1)
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)


def ones(queue, **keywords):
    return to_device(queue, np.ones(N, np.float32), **keywords)


def warm_up(queue):
    blas.dot(blas.scal(ones(queue)), blas.copy(ones(queue), ones(queue))).get()


def test_a_write_waits_for_an_earlier_read(queues):
    (first, second), x = queues, ones(queues[0])
    warm_up(first)
    with held_back(first) as gate:
        total = blas.dot(x, x, wait_for=gate)
        for _ in range(300):  # so that the record of calls is pruned
            blas.nrm2(x[:4])
        blas.scal(x, alpha=2, queue=second)
    assert (total.get(), x.get()[0]) == (N, 2)


def test_a_block_from_a_pool_is_not_written_while_an_earlier_call_reads_it(queues):
    first, second = queues
    pool = MemoryPool(ImmediateAllocator(first))
    a = to_device(first, np.ones((64, 64), np.float32), allocator=pool)
    x = to_device(first, np.ones(64, np.float32))
    blas.gemv(blas.gemm(a, a), x).get()
    with held_back(first) as gate:
        square = blas.gemm(a, a)
        y, block = blas.gemv(square, x, wait_for=gate), square.base_data.int_ptr
        del square
        later = blas.gemm(a, a, alpha=5, queue=second)
    assert later.base_data.int_ptr == block
    assert (set(y.get()), set(later.get().flat)) == ({64**2}, {5 * 64})


def test_a_sub_buffer_is_ordered_with_its_parent(queues):
    (first, second), whole = queues, ones(queues[0])
    part = Array(first, 1024, np.float32, data=whole.base_data.get_sub_region(4096, 4096))
    with held_back(first) as gate:
        blas.scal(whole, alpha=3, wait_for=gate)
        total = blas.asum(part, queue=second)
    assert total.get() == 3 * 1024


def test_unrelated_calls_and_shared_reads_do_not_wait(queues):
    first, second = queues
    if first.device.type & cl.device_type.GPU and first is second:
        pytest.skip("needs a driver that really runs a queue out of order")
    shared, x, y = ones(first), ones(first), ones(second)
    warm_up(first)
    with held_back(first) as gate:
        late = blas.dot(shared, x, wait_for=gate)
        early, deadline = blas.dot(shared, y, queue=second), time.monotonic() + 20
        while is_pending(early.events[0]) and time.monotonic() < deadline:
            time.sleep(0.01)
        assert not is_pending(early.events[0]) and is_pending(late.events[0])
    assert early.get() == late.get() == N


def test_the_queue_of_an_operands_pending_event_is_flushed(queue, monkeypatch):
    x, other, flushed = ones(queue), cl.CommandQueue(queue.context), []
    flush = cl.CommandQueue.flush
    monkeypatch.setattr(cl.CommandQueue, "flush", lambda one: flushed.append(one) or flush(one))
    with held_back(queue) as gate:
        x.add_event(cl.enqueue_fill_buffer(queue, x.data, np.float32(2), 0, x.nbytes, gate))
        total = blas.asum(x, queue=other)
        assert queue in flushed
    assert total.get() == 2 * N


def test_calls_on_any_queues_give_the_result_of_running_them_in_sequence(queue):
    context = queue.context
    queues = [queue, cl.CommandQueue(context), cl.CommandQueue(context, properties=OUT_OF_ORDER)]
    spans = [(0, 1024), (1024, 2048), (2048, 3072), (3072, 4096)]
    span, step = st.sampled_from(spans), st.sampled_from(["axpy", "copy", "swap"])

    @settings(max_examples=25)
    @given(st.lists(st.tuples(step, span, span, st.sampled_from(queues)), max_size=12))
    def agrees(steps):
        host = np.arange(4096, dtype=np.float32) % 5
        whole = to_device(queue, host)

        def view(start, end):  # with no list of events in common
            return Array(queue, end - start, np.float32, data=whole.base_data, offset=4 * start)

        gate = cl.UserEvent(context)
        for number, (name, one, other, its_queue) in enumerate(steps):
            wait_for = [gate] * (number == 0)
            getattr(blas, name)(view(*one), view(*other), queue=its_queue, wait_for=wait_for)
            x, y = host[slice(*one)], host[slice(*other)]
            results = {"axpy": (x, x + y), "copy": (x, x), "swap": (y, x)}[name]
            x[:], y[:] = np.array(results)
        gate.set_status(cl.command_execution_status.COMPLETE)
        for one in queues:
            one.finish()
        assert_array_equal(whole.get(), host)

    agrees()


def test_calls_that_must_share_scratch_avoid_that_of_a_stalled_call(cpu, monkeypatch):
    monkeypatch.setattr(scratch, "_MAX_SETS", 2)
    queue = open_queue(cpu.handle, OUT_OF_ORDER)
    x = ones(queue)
    warm_up(queue)
    with held_back(queue) as gate:
        late = blas.dot(x, x, wait_for=gate)
        results, deadline = [blas.dot(x, x) for _ in range(50)], time.monotonic() + 20
        while any(is_pending(one.events[0]) for one in results):
            assert time.monotonic() < deadline
    assert {float(one.get()) for one in (late, *results)} == {N}


def test_a_repeated_call_keeps_one_event_and_is_still_waited_for(queue):
    x, y, other = ones(queue), ones(queue), cl.CommandQueue(queue.context)
    warm_up(queue)
    blas.axpy(x, y).finish()
    blas.clear_cache()
    with held_back(queue) as gate:
        for _ in range(20):
            blas.axpy(x, y, wait_for=gate)
        assert len(call_queue._ORDERS[queue.context.int_ptr].unindexed) == 1
        blas.scal(x, alpha=0, queue=other)
    assert (y.get() == 22).all()
