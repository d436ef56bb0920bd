"""Tests of what `blas` caches between calls, and of its use in a forked process."""

import gc
import sys

import numpy as np
import pyopencl as cl
import pytest
from blas_support import pattern
from numpy.testing import assert_array_equal
from process_support import run
from pyopencl.array import Array, to_device

from clgemm_tuner import blas, helmholtz
from clgemm_tuner.runtime import call_queue
from clgemm_tuner.runtime.devices import open_queue

FORKING = """
import multiprocessing, numpy as np, pyopencl as cl
from clgemm_tuner import blas
def work(_):
    return float(blas.gemm(np.ones((9, 9)), np.ones((9, 9)))[0, 0])
{before}
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(work, [0]).get(60))
"""


@pytest.mark.parametrize("before", ["work(0)", "cl.create_some_context(interactive=False)", ""])
def test_a_fork_after_the_driver_has_started_is_refused(pocl, before):
    if sys.platform != "linux":
        pytest.skip("needs fork")
    finished = run("-c", FORKING.format(before=before), command=[sys.executable])
    assert "spawn" in finished.stderr if before else finished.stdout == "9.0\n", finished.stderr


def test_clear_cache_frees_every_context(attached, monkeypatch):
    monkeypatch.setenv("CLGEMM_TUNER_AUTOTUNE", "0")
    contexts = []
    for _ in range(2):
        queue = open_queue(attached.handle)
        x, u, d = (
            to_device(queue, np.ones(shape, np.float32)) for shape in (400_000, (2,) * 4, (2, 2))
        )
        assert blas.dot(x, x).get() == 400_000
        for _ in range(2):
            helmholtz.apply(u, d, d, d, u, [u] * 6).finish()
        queue.finish()
        contexts.append(cl.Context.from_int_ptr(queue.context.int_ptr))
    del queue, x, u, d
    assert all(context.reference_count > 1 for context in contexts)
    blas.clear_cache()
    gc.collect()
    assert [context.reference_count for context in contexts] == [1, 1]
    assert blas.asum(np.ones(3, np.float32)) == 3


def test_scratch_has_one_limit_for_all_the_queues_of_a_device(cpu, monkeypatch):
    queue, (a, b) = open_queue(cpu.handle), pattern(200, 200, 300)
    left, right = to_device(queue, a), to_device(queue, b)
    blas.clear_cache()
    blas.gemm(left, right).finish()
    scratch = call_queue._SCRATCH[cpu.handle.int_ptr]
    monkeypatch.setattr(scratch, "_limit", 3 * (one_call := scratch._size))
    gate = cl.UserEvent(queue.context)
    queues = [cl.CommandQueue(queue.context) for _ in range(10)]
    results = [blas.gemm(left, right, queue=one, wait_for=[gate]) for one in queues]
    users = len(scratch.by_user)
    gate.set_status(cl.command_execution_status.COMPLETE)
    assert users == 3 and scratch._size == 3 * one_call
    assert_array_equal([one.get() for one in results], [a @ b] * 10)


def test_overlap_is_found_in_buffers_that_reuse_freed_handles(queue):
    parent = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4 * 4096)

    def copy(source, target):
        regions = (parent.get_sub_region(4096 * start, 8192) for start in (source, target))
        blas.copy(*(Array(queue, 2048, np.float32, data=one) for one in regions)).finish()

    for _ in range(4):
        copy(0, 2)
    with pytest.raises(ValueError, match="overlaps"):
        copy(0, 1)


def test_a_scalar_of_minus_0_is_not_mistaken_for_the_0_before_it(queue):
    x = [blas.scal(to_device(queue, np.ones(5, np.float32)), alpha=zero) for zero in (0.0, -0.0)]
    assert [bool(np.signbit(one.get()).all()) for one in x] == [False, True]
