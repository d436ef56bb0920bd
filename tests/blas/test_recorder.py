"""Tests of recording a program's calls with `CLGEMM_TUNER_RECORD`."""

import os
import signal
import sys
import textwrap

import numpy as np
import pytest
from process_support import begin, finish

from clgemm_tuner import blas
from clgemm_tuner.blas import record_file, recorder
from clgemm_tuner.interop.shapes import problem_of
from clgemm_tuner.interop.workloads.workload_file import read_workload
from clgemm_tuner.model.element import GEMM_ELEMENTS

PRELUDE = """\
import multiprocessing, os, signal, threading, time
import numpy as np
from clgemm_tuner import blas

def work(calls):
    for _ in range(calls):
        blas.scal(np.ones(8, np.float32))

if __name__ == "__main__":
"""


@pytest.fixture
def record(tmp_path):
    return tmp_path / "calls.csv"


@pytest.fixture
def start(cpu, tmp_path, monkeypatch):
    """Return a function that starts a program which records to the relative path `calls.csv`."""
    monkeypatch.chdir(tmp_path)

    def started(body):
        script = PRELUDE + textwrap.indent(textwrap.dedent(body), "    ")
        (path := tmp_path / f"program{len(script)}.py").write_text(script)
        return begin(path, command=[sys.executable], CLGEMM_TUNER_RECORD="calls.csv")

    return started


def succeed(*processes):
    for finished in map(finish, processes):
        assert finished.returncode == 0, finished.stderr


def counts(record):
    return [shape.count for shape in read_workload(record).shapes]


def test_a_programs_calls_are_a_workload(start, record):
    body = """
        a, b = np.ones((5, 7), np.float32), np.ones((7, 3), np.float32)
        c = blas.gemm(a, b)
        os.chdir("..")
        blas.gemm(a, b, c, beta=2)
        blas.gemm(a, b)
        blas.gemm(a[:2], b)
        blas.gemm(a[:0], b)
        blas.explain("gemm", a, b)
        work(2)
    """
    succeed(start(body))
    assert [(x.problem, x.beta, x.count) for x in read_workload(record).shapes] == [
        (problem_of("xgemm", {"m": 3, "n": 5, "k": 7}), 1, 3),
        (problem_of("xgemm", {"m": 3, "n": 2, "k": 7}), 0, 1),
        (problem_of("xaxpy", {"n": 8}), 0, 2),
    ]
    assert len(record.read_text().splitlines()) == 4


def test_every_kind_of_problem_is_read_back(record):
    sizes = {"m": 2, "n": 3, "k": 4, "batch": 5, "trans_a": "C"}
    problems = [problem_of("xgemm", sizes | one.names | {"bias": True}) for one in GEMM_ELEMENTS]
    problems.append(problem_of("xgemm", {"a_type": "half", "bias": "float", "activation": "gelu"}))
    problems.append(problem_of("xgemv", {"trans_a": "C", "precision": 6464}))
    problems += [problem_of(name, {"precision": 16}) for name in ("xdot", "xger", "transpose")]
    for problem in reversed(problems):  # so that columns are added to the file
        record_file.add_calls(record, {record_file.kind_of(problem, None): 1})
    assert [shape.problem for shape in read_workload(record).shapes] == problems[::-1]


def test_threads_and_programs_add_to_one_file(start, record):
    body = """
        threads = [threading.Thread(target=work, args=[100]) for _ in range(4)]
        for thread in threads:
            thread.start()
    """
    succeed(start(body), start("work(7)"))
    assert counts(record) == [407]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_that_are_terminated_have_been_counted(start, record, method):
    body = f"""
        with multiprocessing.get_context("{method}").Pool(2) as pool:
            pool.map(work, [10] * 4)
    """
    succeed(start(body))
    assert counts(record) == [40]


def test_a_child_counts_its_own_calls_only_and_all_of_them(start, record):
    """This uses no device, because OpenCL does not survive a fork."""
    body = """
        from types import SimpleNamespace
        from clgemm_tuner.blas import level1, recorder
        from clgemm_tuner.interop.shapes import problem_of

        recorder._UNBUFFERED_CALLS_IN_CHILD = 5
        call = SimpleNamespace(problem=problem_of("xaxpy", {}), operation=level1._axpy.operation)
        call.repeats = []
        count = recorder.recorded(call, lambda queue: None)
        [*map(count, range(100))]
        if not os.fork():
            [*map(count, range(3))]
            os._exit(0)
        os.wait()
        forking = multiprocessing.get_context("fork")
        forking.Process(target=lambda: [*map(count, range(20))]).start()
    """
    succeed(start(body))
    assert counts(record) == [123]


def test_a_killed_program_keeps_all_but_its_last_second(start, record):
    body = """
        work(50)
        time.sleep(1.1)
        work(4)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    assert finish(start(body)).returncode == -signal.SIGKILL
    assert 51 <= counts(record)[0] <= 54


@pytest.mark.parametrize(
    ("name", "length"), [("notes.csv", 101), ("missing/calls.csv", 102), ("pipe", 103)]
)
def test_an_unusable_file_causes_one_warning(cpu, tmp_path, monkeypatch, name, length):
    (tmp_path / "notes.csv").write_text("m,n,k\n1,2,3\n")
    os.mkfifo(tmp_path / "pipe")
    monkeypatch.setenv(recorder.VARIABLE, os.fspath(tmp_path / name))
    monkeypatch.setattr(recorder, "_WRITE_EVERY_S", 0)
    x = np.ones(length, np.float32)  # a call that is new to this process
    with pytest.warns(UserWarning, match="not being recorded") as warned:
        for _ in range(3):
            blas.scal(x, alpha=2)
    assert sum(name in str(one.message) for one in warned) == 1 and (x == 8).all()
    assert (tmp_path / "notes.csv").read_text() == "m,n,k\n1,2,3\n"
    assert (tmp_path / "pipe").is_fifo()


def test_nothing_is_wrapped_unless_calls_are_recorded(monkeypatch):
    monkeypatch.delenv(recorder.VARIABLE, raising=False)
    assert recorder.recorded(None, len) is len
