"""A call whose launches have no events still has one event, which ends when the call does."""

import time

import numpy as np
import pyopencl as cl
import pytest
from blas_support import pattern, problem, start, store, with_split
from numpy.testing import assert_array_equal
from pyopencl.array import to_device

from clgemm_tuner import blas
from clgemm_tuner.runtime import eventless
from clgemm_tuner.runtime.devices import open_queue
from clgemm_tuner.runtime.ordering import is_pending

SIDE = {"cpu": 700, "gpu": 6000}  # a product that lasts for milliseconds


@pytest.fixture
def queue(attached, monkeypatch):
    """A queue that is treated as one of NVIDIA's, and has no earlier calls."""
    monkeypatch.setattr(eventless, "_PLATFORMS", [attached.handle.platform.name])
    return open_queue(attached.handle)


@pytest.fixture
def long_call(attached, queue):
    """A function that starts a product, and returns its output, in which all is 0 until then."""
    side = SIDE[attached.device.kind]
    ones = to_device(queue, np.ones((side, side), np.float32))
    outputs = [to_device(queue, np.zeros(ones.shape, np.float32)) for _ in range(2)]
    blas.gemm(ones, ones).finish()
    queue.finish()
    return lambda **keywords: blas.gemm(ones, ones, outputs.pop(), **keywords)


def ends_within(event, seconds):
    deadline = time.monotonic() + seconds
    while is_pending(event) and time.monotonic() < deadline:
        time.sleep(0.001)
    return not is_pending(event)


def last_element(queue, array, wait_for=None):
    value = np.zeros(1, np.float32)
    cl.enqueue_copy(queue, value, array.data, src_offset=array.nbytes - 4, wait_for=wait_for)
    return value[0]


def test_another_queue_that_waits_for_the_event_sees_the_result(queue, long_call):
    other, c = cl.CommandQueue(queue.context), long_call()
    assert c.events[-1].command_type != cl.command_type.NDRANGE_KERNEL
    assert last_element(other, c, c.events) == len(c)


@pytest.mark.parametrize("wait", [cl.Event.wait, lambda event: ends_within(event, 20)])
def test_the_result_is_there_when_the_event_has_ended(queue, long_call, wait):
    other, c = cl.CommandQueue(queue.context), long_call()
    wait(c.events[-1])
    assert not is_pending(c.events[-1]) and last_element(other, c) == len(c)


def test_the_event_ends_while_a_later_call_is_held_back(queue, long_call):
    gate, first = cl.UserEvent(queue.context), long_call()
    second = long_call(wait_for=[gate])
    has_ended, is_held = ends_within(first.events[-1], 20), is_pending(second.events[-1])
    gate.set_status(cl.command_execution_status.COMPLETE)
    assert has_ended and is_held and last_element(queue, second) == len(second)


def test_both_launches_of_a_split_run(attached, queue, launched):
    a, b = pattern(20, 30, 900)
    store(attached.device, problem(30, 20, 900), with_split(start(attached.device, "direct"), 3))
    assert_array_equal(blas.gemm(to_device(queue, a), to_device(queue, b)).get(), a @ b)
    assert [name for name, _ in launched] == ["gemm_direct", "gemm_join"]


def test_a_profiling_queue_keeps_the_kernels_event(attached, queue):
    profiling = cl.CommandQueue(
        queue.context, properties=cl.command_queue_properties.PROFILING_ENABLE
    )
    x = blas.scal(to_device(profiling, np.ones(9, np.float32)), alpha=2)
    assert x.events[-1].command_type == cl.command_type.NDRANGE_KERNEL and x.get()[8] == 2
