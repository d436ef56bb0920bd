"""CLBlast's interface, in what CLBlast's own test programs do not cover."""

import csv
import ctypes
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pytest
import scipy.linalg.blas
from blas_support import pattern, problem, start, store, with_split
from hypothesis import given, settings
from hypothesis import strategies as st
from native_support import (
    COLUMN,
    DIAG,
    LETTERS,
    ONE,
    PROGRAMS,
    ROW,
    TRANS,
    UPLO,
    ZERO,
    Clblast,
    linked_to_clblast,
    logged,
    run_program,
    scalar,
    sgemm,
)
from process_support import run, wait_until

from benchmarks.c_libraries import indices_for_c
from clgemm_tuner import blas
from clgemm_tuner.interop.workloads.workload_file import read_workload
from clgemm_tuner.runtime.devices import open_queue
from clgemm_tuner.runtime.features import probed

pytestmark = pytest.mark.slow
N, T = TRANS["N"], TRANS["T"]


def with_scratch(attached, m, n, k):
    """Store a winner for the row-major product that needs scratch and several launches."""
    device = probed(attached.handle)
    winner = with_split(start(device, "packed" if device.is_cpu else "tiled"), 2)
    store(device, problem(n, m, k), winner)


def exported(path):
    listed = subprocess.run(["nm", "-D", "--defined-only", path], capture_output=True, text=True)
    return {line.split()[-1] for line in listed.stdout.splitlines()}


def test_it_exports_clblasts_interface_and_nothing_else(native, tmp_path):
    program = linked_to_clblast(PROGRAMS / "templates.cpp", tmp_path)
    libraries = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    real, ours = exported(re.search(r"\S+/libclblast\S+", libraries)[0]), native / "libclblast.so.1"
    templates = {
        x for x in real if re.match(r"_ZN7clblast\d+[A-Za-z0-9]+I\w+EENS_10StatusCodeE(?!ED)", x)
    }
    public = {x for x in real if x.startswith("CLBlast")} | templates
    assert {x for x in public if "TunerAPI" not in x and "Dispatch" not in x} <= exported(ours)
    assert exported(ours) - real == {"clgemm_tuner_version"}
    needed = subprocess.run(["ldd", ours], capture_output=True, text=True).stdout
    assert set(re.findall(r"(lib\w+)\S* =>", needed)) <= {"libOpenCL", "libm", "libc", "libpthread"}


def test_a_program_in_cpp_runs_unchanged(native, attached, tmp_path):
    program = linked_to_clblast(PROGRAMS / "templates.cpp", tmp_path)
    settings = {"LD_LIBRARY_PATH": native, "CLGEMM_TUNER_LOG": 1}
    finished = run_program(program, *indices_for_c(attached), folder=tmp_path, **settings)
    assert finished.stdout == "0 0 0 0: (-44,8)\n", finished.stderr
    assert logged(finished, attached) == {"xgemm"}
    assert re.fullmatch(r"clgemm_tuner: xgemm .*precision=3232.* match default\n", finished.stderr)


def test_the_tuner_does_not_take_it_for_clblast(native, cpu):
    finished = run("xgemm", "--library", "clblast", LD_LIBRARY_PATH=str(native))
    assert finished.returncode == 1 and "this package's own libclblast" in finished.stderr


def test_bad_calls_get_clblasts_status_codes(clblast):
    big, small, null = *(clblast.upload(np.ones(n, np.float32)) for n in (64, 3)), None
    gemm = {"layout": COLUMN, "trans_a": N, "trans_b": N, "m": 4, "n": 5, "k": 6, "alpha": ONE}
    gemm |= {"a": big, "a_offset": 0, "a_ld": 4, "b": big, "b_offset": 0, "b_ld": 6, "beta": ZERO}
    gemm |= {"c": big, "c_offset": 0, "c_ld": 4}
    for change, status in (
        *(({size: 0}, -1017) for size in "mnk"),
        ({"m": 2**64 - 1}, -1017),
        ({"a_ld": 3}, -1016),
        ({"b_ld": 5}, -1015),
        ({"c_ld": 3}, -1014),
        ({"layout": ROW}, -1016),  # the caller's A, although the kernels take it as B
        ({"layout": ROW, "a_ld": 6, "b_ld": 5}, -1014),
        ({"a_offset": 41}, -1011),
        ({"a_offset": 2**64 - 1}, -1011),
        ({"b_ld": 2**62}, -1010),
        ({"c": small, "b": small}, -1010),
        ({"c": small}, -1009),
        ({"a": null}, -1022),
        ({"trans_b": 7}, -30),
    ):
        assert clblast.status("Sgemm", *(gemm | change).values()) == status, change
    geometry = (151, 2, 4, 4, 3, 3, 0, 0)
    for name, arguments, status in (
        ("Saxpy", (4, ONE, big, 0, 0, big, 0, 1), -1013),
        ("Saxpy", (4, ONE, big, 0, 1, small, 0, 1), -1007),
        ("Sger", (COLUMN, 4, 4, ONE, small, 0, 1, big, 0, 1, small, 0, 4), -1011),
        ("Sdot", (4, small, 3, big, 0, 1, big, 0, 1), -2042),
        ("iSamax", (0, small, 0, big, 0, 1), -1017),
        ("iSamax", (4, small, 3, big, 0, 1), -2042),
        ("Sspr", (COLUMN, UPLO["L"], 3, ONE, big, 0, 1, small, 0), -1011),
        ("Sim2col", (*geometry, 0, 1, 1, 1, big, 0, big, 0), -1017),
        ("Sim2col", (*geometry, 1, 1, 1, 1, big, 0, big, 0), -1010),
        ("SaxpyBatched", (4, null, big, null, 1, big, null, 1, 0), -2049),
    ):
        assert clblast.status(name, *arguments) == status, name
    assert (clblast.download(big, np.float32) == 1).all()


@pytest.mark.parametrize("dtype", [np.float16, np.complex64])
def test_gemm_in_any_layout_touches_only_its_result(clblast, dtype):
    @settings(max_examples=40)
    @given(
        sizes=st.tuples(*[st.sampled_from([1, 1, 2, 7, 33])] * 3),
        letters=st.tuples(*[st.sampled_from("NTC")] * 2),
        is_row_major=st.booleans(),
        gaps=st.tuples(*[st.sampled_from([0, 0, 3])] * 3),
        scalars=st.sampled_from([(2, 0), (2, 3), (0, 3)]),
    )
    def right(sizes, letters, is_row_major, gaps, scalars):
        (alpha, beta), twist = scalars, 1 + 1j if dtype is np.complex64 else 1
        a, b = (one * dtype(twist) for one in pattern(*sizes, dtype))
        c = np.full(sizes[:2], 2 if beta else np.nan, dtype)
        expected = alpha * (a @ b) + beta * 2
        stored = [
            (x if letter == "N" else x.T if letter == "T" else x.conj().T)
            * (1 if alpha else np.nan)
            for x, letter in zip((a, b), letters, strict=True)
        ]

        def placed(matrix, gap):
            lines = np.pad(
                matrix if is_row_major else matrix.T, ((1, 1), (0, gap)), constant_values=-1
            )
            return lines.astype(dtype).ravel(), lines.shape[1]

        (a, a_ld), (b, b_ld), (c, c_ld) = map(placed, (*stored, c), gaps)
        result = clblast.upload(c)
        clblast(
            f"{LETTERS[np.dtype(dtype).name]}gemm",
            *(ROW if is_row_major else COLUMN, *map(TRANS.get, letters), *sizes),
            *(scalar(alpha, dtype), clblast.upload(a), a_ld, a_ld, clblast.upload(b), b_ld, b_ld),
            *(scalar(beta, dtype), result, c_ld, c_ld),
        )
        assert np.array_equal(clblast.download(result, dtype), placed(expected, gaps[2])[0])

    right()


def test_a_row_and_a_column_are_one_problem(clblast, monkeypatch, capfd):
    monkeypatch.setenv("CLGEMM_TUNER_LOG", "1")
    x, w, y = (clblast.upload(np.ones(n, np.float32)) for n in (256, 512 * 256, 512))
    clblast("Sgemm", ROW, N, T, 1, 512, 256, ONE, x, 0, 256, w, 0, 256, ZERO, y, 0, 512)
    clblast("Sgemm", COLUMN, N, N, 1, 512, 256, ONE, x, 0, 1, w, 0, 256, ZERO, y, 0, 1)
    (line,) = capfd.readouterr().err.splitlines()
    assert "k=256 m=512 n=1 precision=32 trans_a=T trans_b=N" in line


def test_the_routines_that_clblast_only_declares(clblast):
    x, y = (np.array(one, np.float32) for one in ([1, 2, 3], [4, 5, 6]))
    numbers = clblast.upload(np.array([-1, 3, 4, -1, -1], np.float32))
    clblast("Srotg", *(part for at in (1, 2, 3, 4) for part in (numbers, at)))
    assert np.allclose(clblast.download(numbers, np.float32), [-1, 5, 1 / 0.6, 0.6, 0.8])

    numbers = clblast.upload(np.array([2, 3, -2, 1, *[9] * 6], np.float32))
    clblast("Srotmg", *(part for at in range(5) for part in (numbers, at)))
    got, param = clblast.download(numbers, np.float32), scipy.linalg.blas.srotmg(2, 3, -2, 1)
    assert np.allclose(got[4:], [*param, 9]) and np.allclose(got[:4], [16 / 11, 24 / 11, -2.75, 1])

    for name, last, expected in (
        ("Srot", map(ctypes.c_float, (0.6, 0.8)), scipy.linalg.blas.srot(x, y, 0.6, 0.8)),
        ("Srotm", (numbers, 4), scipy.linalg.blas.srotm(x, y, param)),
    ):
        both = clblast.upload(np.concatenate([x, y]))
        clblast(name, 3, both, 0, 1, both, 3, 1, *last)
        assert np.allclose(clblast.download(both, np.float32), np.concatenate(expected))

    lower = np.array([[2, 0, 0], [1j, 1, 0], [0, 3, 1j]], np.complex64)
    letters, solution = (ROW, UPLO["L"], TRANS["C"], DIAG["N"]), np.array([1, 2j, 3], np.complex64)
    band, packed = [np.nan, 2, 1j, 1, 3, 1j], lower[np.tril_indices(3)]
    for name, sizes, a, ld in (("Ctbsv", (3, 1), band, (2,)), ("Ctpsv", (3,), packed, ())):
        matrix, right = clblast.upload(np.complex64(a)), clblast.upload(lower.conj().T @ solution)
        clblast(name, *letters, *sizes, matrix, 0, *ld, right, 0, 1)
        assert np.allclose(clblast.download(right, np.complex64), solution)


def test_the_results_of_reductions_have_clblasts_types(clblast):
    x = clblast.upload(np.array([9, 3, 9, -7, 9, 5, 9, -1], np.float32))
    for name, index in (("iSamax", 1), ("iSamin", 3), ("iSmax", 2), ("iSmin", 1)):
        result = clblast.upload(np.full(3, 77, np.uint32))
        clblast(name, 4, result, 1, x, 1, 2)
        assert clblast.download(result, np.uint32).tolist() == [77, index, 77], name
    z = clblast.upload(np.array([3 + 4j, -12j], np.complex64))
    for name, value in (("Scnrm2", 13 + 8j), ("Scasum", 19 + 8j), ("Scsum", 3 - 8j)):
        result = clblast.upload(np.full(2, 8j, np.complex64))
        clblast(name, 2, result, 1, z, 0, 1)
        assert np.allclose(clblast.download(result, np.complex64), [8j, value]), name


def test_a_batch_with_offsets_in_half(clblast):
    x, y = (clblast.upload(np.arange(8, dtype=np.float16)) for _ in "xy")
    alphas, offsets = np.array([2, -0.5], np.float16), np.array([[4, 0], [0, 5]], np.uintp)
    clblast("HaxpyBatched", 3, alphas, x, offsets[0], 1, y, offsets[1], 1, 2)
    assert clblast.download(y, np.float16).tolist() == [8, 11, 14, 3, 4, 5, 5.5, 6]


def test_a_call_that_launches_nothing_has_an_event(clblast):
    x, y = (clblast.upload(np.full(4, value, np.float32)) for value in (np.nan, 7))
    clblast("Saxpy", 4, ZERO, x, 0, 1, y, 0, 1).wait()
    assert (clblast.download(y, np.float32) == 7).all()


@pytest.mark.parametrize("is_in_order", [True, False])
def test_the_event_covers_every_launch(clblast, attached, is_in_order):
    with_scratch(attached, 130, 293, 237)
    flag = 0 if is_in_order else cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    queue, (a, b) = cl.CommandQueue(clblast.queue.context, properties=flag), pattern(130, 293, 237)
    calls = [sgemm(clblast, a * turn, b, queue) for turn in range(6)]
    for turn, (c, event) in enumerate(calls):
        event.wait()
        assert np.array_equal(clblast.download(c, np.float32), (turn * a @ b).ravel())


def test_a_stalled_queue_does_not_hold_up_another(clblast, attached):
    with_scratch(attached, 130, 293, 237)
    context, (a, b) = clblast.queue.context, pattern(130, 293, 237)
    stalled, gate = cl.CommandQueue(context), cl.UserEvent(context)
    cl.enqueue_barrier(stalled, wait_for=[gate])
    first, _ = sgemm(clblast, a, b, stalled)
    second, _ = sgemm(clblast, 2 * a, b)
    try:
        assert np.array_equal(clblast.download(second, np.float32), (2 * a @ b).ravel())
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    assert np.array_equal(clblast.download(first, np.float32, stalled), (a @ b).ravel())


@pytest.mark.parametrize("shares_context", [True, False])
def test_threads_that_also_clear_the_cache(clblast, native, attached, shares_context):
    def work(t):
        queue = cl.CommandQueue(clblast.queue.context) if shares_context else None
        own = Clblast(native, queue or open_queue(attached.handle))
        for turn in range(6):
            c, _ = sgemm(own, *(np.full((33, 33), x, np.float32) for x in (t + 1, 1)))
            if t == turn:
                own.clear()
            assert (own.download(c, np.float32) == 33 * (t + 1)).all()

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(8)))


def test_clearing_the_cache_releases_the_context(native, pocl):
    with_scratch(pocl, 130, 293, 237)
    own = Clblast(native, open_queue(pocl.handle))
    own.clear()
    own.queue.finish()
    context = own.queue.context
    before = context.reference_count
    sgemm(own, *pattern(130, 293, 237))[1].wait()
    assert context.reference_count > before
    own.clear()
    wait_until(lambda: context.reference_count == before, 10)


def test_old_contexts_are_released_as_new_ones_come(native, attached):
    """An unmodified program never clears the cache, and a GPU has room for few contexts."""
    with_scratch(attached, 130, 293, 237)
    a, b = pattern(130, 293, 237)
    users = [Clblast(native, open_queue(attached.handle)) for _ in range(7)]

    def multiply(own):
        assert np.array_equal(own.download(sgemm(own, a, b)[0], np.float32), (a @ b).ravel())

    def kept():
        return [x.queue.context.reference_count > y for x, y in zip(users, before, strict=True)]

    users[0].clear()
    before = [one.queue.context.reference_count for one in users]
    for own in (*users[:6], users[0]):
        multiply(own)
    time.sleep(1.1)  # after which a context counts as idle
    multiply(users[6])
    wait_until(lambda: kept() == [True, False, False, False, True, True, True], 10)
    multiply(users[1])
    users[0].clear()


def test_c_and_python_record_in_one_file(clblast, monkeypatch, tmp_path):
    monkeypatch.setenv("CLGEMM_TUNER_RECORD", str(path := tmp_path / "calls.csv"))
    a, b = pattern(3, 5, 4)
    blas.gemm(a, b)  # a process writes its first call at once
    x = clblast.upload(np.ones(16, np.float32))
    for _ in range(3):
        sgemm(clblast, a, b)
        clblast("Sscal", 16, ONE, x, 0, 1)
    clblast("Sspr", COLUMN, UPLO["U"], 2, ONE, x, 0, 1, x, 8)
    clblast.clear()
    rows = [{x: y for x, y in row.items() if y} for row in csv.DictReader(path.open())]
    sizes = {"m": "5", "n": "3", "k": "4", "batch": "1", "trans_a": "N", "trans_b": "N"}
    assert rows == [
        {"routine": "xgemm", **sizes, "precision": "32", "beta": "0", "count": "4"},
        {"routine": "xaxpy", "n": "16", "precision": "32", "count": "3"},
        {"routine": "xsyr", "n": "2", "precision": "32", "uplo": "U", "count": "1"},
    ]
    assert len(read_workload(path).shapes) == 3


@pytest.mark.parametrize("contents", ["my notes\n", "m,n,k\n1,2,3\n", "\0\0"])
def test_another_file_is_never_recorded_over(clblast, monkeypatch, tmp_path, capfd, contents):
    monkeypatch.setenv("CLGEMM_TUNER_RECORD", str(path := tmp_path / "notes.csv"))
    path.write_text(contents)
    for _ in range(2):
        sgemm(clblast, *pattern(3, 5, 4))
    clblast.clear()
    assert path.read_text() == contents
    assert capfd.readouterr().err.count("something other than a record of calls") == 1
