"""Large calls, which are made and compared on the device, and the copies that calls rotate over."""

import dataclasses
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest
from blas_support import GEMM, problem, problem_of, start, typed_problem
from clgemm_tuner.tuners.abc.cases import RepeatingGemmCase
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from clgemm_tuner.model.plan import Buffer, Kernel, Launch
from clgemm_tuner.model.trial import CandidateFailure
from clgemm_tuner.model.workload import Shape
from clgemm_tuner.runtime.event_timer import event_time_ms
from clgemm_tuner.runtime.timing import Timer
from clgemm_tuner.tuning.operands.guarded_buffer import GuardedBuffer
from clgemm_tuner.tuning.operands.host import HostOperands
from clgemm_tuner.tuning.operands.patterns import PatternOperands
from clgemm_tuner.tuning.operands.rotation import RotatingCopies

# Its A and its C are longer than their patterns.
SHAPE = Shape(problem(701, 403, 390), beta=1)


def plan_of(device, fault=None):
    """`fault` names the operand in which the kernel spoils one element, after its work."""
    plan = GEMM.plan(device, SHAPE.problem, start(device, "direct"))
    plan = plan.for_call(GEMM.cases_of(SHAPE)[0].values)
    (launch,) = plan.launches
    if not fault:
        return plan
    kernel = Kernel("spoil", "__kernel void spoil(__global float* x) { x[123457] += 1; }")
    spoil = Launch(kernel, (1,), (1,), (Buffer(fault),))
    return dataclasses.replace(plan, launches=(launch, spoil))


def operands_of(queue, reference):
    operands = PatternOperands(queue, GEMM.repeating_case(SHAPE, True, reference))
    operands.upload()
    return operands


@pytest.mark.parametrize(("fault", "words"), [("c", "element 123457"), ("a", "changed its input")])
def test_one_wrong_element_is_found_without_numpy(queue, attached, monkeypatch, fault, words):
    monkeypatch.setattr(RepeatingGemmCase, "operands", None)
    operands = operands_of(queue, plan_of(attached.device))
    operands.check(operands.bind(plan_of(attached.device)), {})
    with pytest.raises(CandidateFailure, match=words):
        operands.check(operands.bind(plan_of(attached.device, fault)), {})


def test_a_reference_that_is_wrong_in_one_element_gives_way_to_numpy(queue, attached):
    right, wrong = plan_of(attached.device), plan_of(attached.device, "c")
    operands = operands_of(queue, wrong)
    operands.check(operands.bind(right), {})
    with pytest.raises(CandidateFailure, match="element 123457"):
        operands.check(operands.bind(wrong), {})


def test_a_reference_that_does_nothing_is_never_trusted(queue, attached):
    (launch,) = (plan := plan_of(attached.device)).launches
    idle = dataclasses.replace(launch, global_size=launch.local_size)  # but for one group
    operands = operands_of(queue, idle := dataclasses.replace(plan, launches=(idle,)))
    with pytest.raises(CandidateFailure, match="in c, element"):
        operands.check(operands.bind(idle), {})


@settings(max_examples=40)
@given(
    number=st.integers(0, 11),
    sizes=st.tuples(*[st.integers(1, 40)] * 3),
    batch=st.integers(1, 3),
    transposes=st.tuples(*[st.sampled_from("NTC")] * 2),
    bias=st.booleans(),
    gap=st.integers(0, 2),
    including=st.integers(0, 5000),
)
def test_a_sample_agrees_with_the_whole(number, sizes, batch, transposes, bias, gap, including):
    m, n, k = sizes
    flags = dict(zip(("trans_a", "trans_b"), transposes, strict=True), m=m, n=n, k=k, batch=batch)
    places = (("c", m + gap, (m + gap) * n + gap),)
    shape = Shape(typed_problem(number, bias=bias, **flags), beta=1, places=places)
    case = GEMM.repeating_case(shape, True, None)
    indices, sample = case.sample(including)
    assert_array_equal(case.operands()["c"].expected[indices], sample.expected)
    assert case.views["c"].end - 1 in indices


@pytest.mark.parametrize(("wanted", "count"), [(0, 1), (12_287, 1), (12_290, 2), (122_870, 10)])
def test_a_rotation_has_as_many_whole_copies_as_fill_its_bytes(queue, wanted, count):
    arrays = [np.arange(size, dtype=np.uint8) for size in (8191, 4096)]
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    rotation = RotatingCopies(
        queue, [cl.Buffer(queue.context, flags, hostbuf=x) for x in arrays], wanted
    )
    taken = [rotation.take() for _ in range(count + 1)]
    assert len({buffers[0].int_ptr for buffers in taken}) == count
    for buffers in taken:
        for buffer, array in zip(buffers, arrays, strict=True):
            cl.enqueue_copy(queue, contents := np.empty_like(array), buffer)
            assert_array_equal(contents, array)


def test_the_time_that_a_gpu_is_kept_busy_grows_with_the_launches_to_be_queued(queue, monkeypatch):
    monkeypatch.setattr(cl, "device_type", SimpleNamespace(CPU=0))  # a CPU would get none
    profiling = cl.command_queue_properties.PROFILING_ENABLE
    timer = Timer(timed := cl.CommandQueue(queue.context, properties=profiling))
    events = [timer.keep_busy(launches) for launches in (1, 1, 1, 1000)]
    timed.finish()
    *short, long = (event_time_ms([one]) for one in events)
    assert long > 10 * min(short) > 0


def test_a_large_buffer_is_filled_to_its_end_by_copies(queue, monkeypatch):
    def short_fill(queue, buffer, byte, offset, size, whole=cl.enqueue_fill_buffer):
        assert offset + size <= 3000
        return whole(queue, buffer, byte, offset, size)

    monkeypatch.setattr("clgemm_tuner.runtime.filling._MAX_FILL_BYTES", 3000)
    monkeypatch.setattr(cl, "enqueue_fill_buffer", short_fill)
    buffer = GuardedBuffer(queue, 10_001, 0x42)
    buffer.write()
    assert buffer.guards_hold() and set(buffer.read(np.zeros(10_001, np.uint8))) == {0x42}


@pytest.mark.gpu
@pytest.mark.parametrize("attached", ["gpu"], indirect=True)
def test_the_guards_of_a_buffer_beyond_32_bits_hold(queue):
    if queue.device.max_mem_alloc_size < 6 << 30:
        pytest.skip("needs a buffer of 5 GiB")
    buffer = GuardedBuffer(queue, 5 << 30, 0x43)
    buffer.write()
    assert buffer.guards_hold()


def test_dumped_fp8_operands_have_a_type_that_numpy_can_load(queue):
    shape = Shape(problem_of("xgemm", m=8, n=8, k=8, precision="e5m2"))
    (operands := HostOperands(queue, GEMM.cases_of(shape)[0])).upload()
    assert operands.contents()["a"].dtype == np.float32
