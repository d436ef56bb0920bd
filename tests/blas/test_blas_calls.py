"""What every routine does alike: special values, events, refusals, and `explain`."""

import shlex
import threading
import warnings

import numpy as np
import pyopencl as cl
import pytest
from blas_reference import REFERENCES, assert_agrees, expected_of, integers, operands_of
from blas_support import problem_of, require_precision, start, store
from numpy.testing import assert_array_equal
from pyopencl.array import to_device
from pyopencl.tools import ImmediateAllocator, MemoryPool

from clgemm_tuner import blas
from clgemm_tuner.cli.main import main
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.runtime.devices import open_queue
from clgemm_tuner.store.database import DatabaseFolder

every_routine = pytest.mark.parametrize("name", REFERENCES)


@pytest.mark.parametrize("precision", [16, 32, 6464])
def test_nrm2_neither_overflows_nor_underflows(attached, precision):
    require_precision(attached.device, precision)
    dtype = ELEMENTS[precision].dtype
    limits = np.finfo(dtype)
    for unit in (float(limits.max) / 256, float(limits.tiny), 1.0):
        x = np.tile(np.array([3 * unit, -4 * unit], dtype), 100)
        assert blas.nrm2(x) == pytest.approx(50 * unit, rel=20 * float(limits.eps), abs=0)
    assert blas.nrm2(np.array([limits.tiny, 1, limits.max / 2], dtype)) == pytest.approx(
        limits.max / 2
    )
    assert blas.nrm2(np.array([1, np.inf, -np.inf], dtype)) == np.inf
    for other in (limits.tiny, 1, np.inf):
        assert np.isnan(blas.nrm2(np.array([other, np.nan], dtype)))


def test_iamax_takes_the_first_largest_and_nan_only_as_element_0(attached):
    x = np.zeros(300_001, np.float32)
    assert blas.iamax(x) == 0
    x[[7, 200_000, 200_001, 300_000]] = np.nan, -5, 5, 5
    assert blas.iamax(x) == 200_000
    x[[0, 9]] = np.nan, np.inf
    assert (blas.iamax(x), blas.iamax(x[1:])) == (0, 8)
    assert blas.iamax(np.complex64([5, 3 - 3j])) == 1 and blas.asum(np.complex64([3 - 4j])) == 7


def test_scal_by_0_keeps_nan_and_a_factor_of_1_keeps_infinity(attached):
    assert_array_equal(blas.scal(np.float32([np.nan, np.inf, 2]), alpha=0), [np.nan, np.nan, 0])
    a = np.full((2, 2), np.inf, np.complex64)
    assert_array_equal(blas.omatcopy(a), a)
    assert_array_equal(blas.gemm(a[:, :0], a[:0], a.copy(), beta=1), a)


def test_a_sum_is_the_same_in_every_run(queue):
    a = to_device(queue, np.random.default_rng(0).standard_normal((3, 1_000_003), np.float32))
    for call in (lambda: blas.dot(a[0], a[1]), lambda: blas.gemv(a, a[0]), lambda: blas.nrm2(a[2])):
        assert len({call().get().tobytes() for _ in range(20)}) == 1


def test_the_results_kind_type_and_order_follow_the_operands(queue):
    a, b, _ = operands_of("gemm", 5, 6, 7)
    assert isinstance(blas.gemm(a, b), np.ndarray) and blas.gemm(a, b).flags.c_contiguous
    assert blas.gemm(np.asfortranarray(a), np.asfortranarray(b)).flags.f_contiguous
    assert blas.omatcopy(a, trans="T").flags.c_contiguous
    assert_array_equal(blas.gemm(to_device(queue, a), b).get(), a @ b)
    x = integers((9,), np.complex64)
    kinds = [type(blas.dot(x, x)), type(blas.nrm2(x)), type(blas.asum(x)), type(blas.iamax(x))]
    assert kinds == [np.complex64, np.float32, np.float32, np.int64]


def test_a_new_result_comes_from_the_operands_allocator(queue):
    pool = MemoryPool(ImmediateAllocator(queue))
    x = to_device(queue, np.ones(9, np.float32), allocator=pool)
    result = blas.dot(x, blas.axpy(x, x.copy()))
    assert (result.get(), result.queue, pool.active_blocks) == (18, queue, 2)


def test_a_batch_larger_than_a_gpus_grid_is_high(queue):
    a, b = integers((70_001, 2, 3), np.float32), integers((3, 2), np.float32, 1)
    assert_array_equal(blas.gemm(to_device(queue, a), b).get(), a @ b)


@every_routine
@pytest.mark.parametrize("through", ["events", "wait_for"])
def test_a_call_waits_for_its_events_and_never_blocks(queue, name, through):
    hosts, routine = operands_of(name, 40, 40, 40), getattr(blas, name)
    routine(*(to_device(queue, host) for host in hosts))
    arrays = [to_device(queue, np.zeros_like(host)).with_queue(None) for host in hosts]
    sources = [to_device(queue, host) for host in hosts]
    gate, filler = cl.UserEvent(queue.context), cl.CommandQueue(queue.context)
    release = threading.Timer(30, gate.set_status, [cl.command_execution_status.COMPLETE])
    release.start()
    try:
        fills = [
            cl.enqueue_copy(filler, array.data, source.data, wait_for=[gate])
            for array, source in zip(arrays, sources, strict=True)
        ]
        filler.flush()
        for array, fill in zip(arrays, fills, strict=True):
            array.events += [fill] * (through == "events")
        for _ in range(15):
            returned = routine(*arrays, queue=queue, wait_for=fills * (through == "wait_for"))
        assert release.is_alive()
        output = returned[0] if name == "swap" else returned
        assert [event.command_execution_status > 0 for event in output.events] == [True]
    finally:
        release.cancel()
        gate.set_status(cl.command_execution_status.COMPLETE)
    for _ in range(15):
        expected = expected_of(name, hosts)
        hosts = [expected.get(position, host) for position, host in enumerate(hosts)]
    for position, value in expected.items():
        assert_agrees(name, (returned if position is None else arrays[position]).get(queue), value)


@pytest.mark.parametrize(("name", "sizes"), [("gemm", (60, 60, 60)), ("dot", (600, 600, 0))])
def test_calls_on_an_out_of_order_queue_share_scratch_safely(cpu, name, sizes):
    disorder = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    queue = open_queue(cpu.handle, disorder)
    a, b = operands_of(name, *sizes)[:2]
    operands = [(to_device(queue, a * t), to_device(queue, b)) for t in range(40)]
    results = [getattr(blas, name)(*pair) for pair in operands]
    assert_array_equal([c.get() for c in results], [t * a @ b for t in range(40)])


@every_routine
def test_explain_names_the_command_whose_entry_the_call_then_launches(
    queue, attached, launched, capsys, name
):
    arrays = [to_device(queue, host) for host in operands_of(name, 35, 70, 48)]
    routine, tuner = getattr(blas, name), REFERENCES[name].tuner
    before = blas.explain(routine, *arrays)
    assert before.match == "default" and before.command in str(before) and not launched
    routine(*arrays)

    words = shlex.split(before.command)
    assert words[:4] == ["python", "-m", "clgemm_tuner", tuner]
    flags = {
        x.strip("-").replace("-", "_"): y for x, y in zip(words[4::2], words[5::2], strict=True)
    }
    variant, changes = {
        "xgemm": ("direct", {"group_m": 2, "group_n": 1}),
        "xgemv": ("general", {}),
        "xaxpy": ("interleaved", {"group": 64}),
        "xdot": ("interleaved", {"group": 64}),
    }.get(tuner, ("tiles", {"group": 64}))
    entry = start(attached.device, variant, routine=tuner, **changes)
    store(attached.device, problem_of(tuner, **flags), entry)
    after = blas.explain(name, *arrays)
    assert (after.match, after.variant, after.parameters) == ("exact", variant, entry.parameters)
    assert main(["query", *words[3:]]) == 0 and f"kernel:  {entry}" in capsys.readouterr().out
    count = len(launched)
    routine(*arrays)
    queue.finish()  # so that a fault in it is this test's
    assert launched[count] != launched[0]


@pytest.mark.parametrize(
    ("name", "shapes", "keywords", "command"),
    [
        ("gemm", [(35, 2048), (2048, 700)], {}, "xgemm --precision 32 -m 700 -n 35 -k 2048"),
        ("gemm", [(9, 3, 4), (3, 5)], {"trans_a": "T"}, "-m 5 -n 4 -k 3 --trans-b T --batch 9"),
        ("gemv", [(3, 4), (4,)], {}, "xgemv --precision 32 -m 4 -n 3 --trans-a T"),
        ("omatcopy", [(3, 4)], {"trans": "T"}, "transpose --precision 32 -m 4 -n 3"),
    ],
)
def test_c_order_is_the_transposed_problem(attached, name, shapes, keywords, command):
    operands = [np.ones(shape, np.float32) for shape in shapes]
    assert command in blas.explain(name, *operands, **keywords).command


def test_a_damaged_database_costs_a_warning(attached, folder):
    folder.mkdir()
    DatabaseFolder().path(attached.device).write_text('{"format_version": 1, "entr')
    a, b, _ = operands_of("gemm", 5, 6, 9)
    with pytest.warns(UserWarning, match="is damaged"):
        assert_array_equal(blas.gemm(a, b), a @ b)


@every_routine
def test_an_ordinary_call_warns_of_nothing(attached, name):
    hosts = operands_of(name, 300, 301, 302)
    expected = expected_of(name, hosts)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        returned = getattr(blas, name)(*hosts)
    for position, value in expected.items():
        assert_agrees(name, returned if position is None else hosts[position], value)


@pytest.mark.parametrize("precision", [3232, 6464])
def test_complex_iamax_takes_nan_then_infinity_and_survives_overflow(attached, precision):
    require_precision(attached.device, precision)
    dtype = ELEMENTS[precision].dtype
    huge = float(np.finfo(dtype).max)
    ascending = [5, huge, complex(0.6 * huge, 0.6 * huge), complex(0.9 * huge, -0.9 * huge)]
    ascending += [complex(1, -np.inf), complex(np.inf, np.nan)]
    assert blas.iamax(np.array([1, np.nan, 5], dtype)) == 1
    random = np.random.default_rng(0)
    for count in range(1, len(ascending) + 1):
        x = np.ones(300_001, dtype)
        places = random.choice(len(x), (count, 2), replace=False)
        x[places] = np.array(ascending[:count], dtype)[:, None]
        assert blas.iamax(x) == places[-1].min()


def spellings_of_one_token(x, w):
    return [
        ((x, w), {"trans_b": "T"}),
        ((x, w.T), {}),
        ((x.T.copy(), w), {"trans_a": "T", "trans_b": "T"}),
        ((w, x), {"trans_b": "T"}),
        ((w, x.T.copy()), {}),
    ]


def test_a_dimension_of_1_gives_one_problem_however_it_is_spelt(attached):
    x, w = integers((1, 256), np.float32), integers((512, 256), np.float32, 1)
    for operands, options in spellings_of_one_token(x, w):
        command = blas.explain(blas.gemm, *operands, **options).command
        assert "-m 512 -n 1 -k 256 --trans-a T" in command and "--trans-b" not in command
        assert_array_equal(blas.gemm(*operands, **options).ravel(), w @ x[0])


@pytest.mark.parametrize(
    "flags",
    [
        {"m": 512, "n": 1, "trans_a": "T", "trans_b": "T"},
        {"m": 1, "n": 512},
        {"m": 1, "n": 512, "trans_a": "T"},
    ],
)
def test_an_entry_tuned_under_another_spelling_serves(attached, launched, flags):
    x, w = integers((1, 256), np.float32), integers((512, 256), np.float32, 1)
    entry = start(attached.device, "direct", group_m=2, group_n=1)
    store(attached.device, problem_of("xgemm", k=256, **flags), entry)
    for operands, options in spellings_of_one_token(x, w):
        assert blas.explain(blas.gemm, *operands, **options).match == "exact"
        assert_array_equal(blas.gemm(*operands, **options).ravel(), w @ x[0])
    assert set(launched) == {("gemm_direct", (2, 1, 1))}
