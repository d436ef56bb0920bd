"""Tests that run on Windows Python, with a CPU as the only device. `.ci/check-windows` starts them.

NATIVE_BUILD names the folder with the DLLs and saxpy.exe.
"""

import ctypes
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import platformdirs
import pytest
from trouble import journal_rows, tune_trouble

from clgemm_tuner import blas
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store import sharing
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.tuning.clblast import binding

BUILD = Path(os.environ["NATIVE_BUILD"])
SHARED = Device("shared")
PATIENCE_S = 300  # other work may share the machine
kernel32 = ctypes.WinDLL("kernel32")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Return the database, whose name has a space and letters that are not in the code page."""
    monkeypatch.setenv("CLGEMM_TUNER_DATABASE", str(path := tmp_path / "my données 数据"))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(Path(__file__).parent), *sys.path]))
    monkeypatch.chdir(tmp_path)
    return path


def begin(*command, **variables):
    """Start a program with a console of its own, so that its Ctrl-C reaches no test."""
    return subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="replace",
        env=os.environ | variables,
        creationflags=subprocess.CREATE_NO_WINDOW,
    )


def finish(process, status=0):
    output, errors = process.communicate(timeout=PATIENCE_S)
    assert process.returncode == status, output + errors
    return output, errors


def wait_until(condition):
    gives_up_at = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < gives_up_at
        time.sleep(0.1)


def python_processes():
    """Return the ids of the processes that run python.exe, apart from this one."""
    listed = subprocess.run(
        ["wmic", "process", "get", "name,processid"], capture_output=True, check=True
    ).stdout.replace(b"\0", b"")
    rows = (row.split() for row in listed.splitlines())
    found = {int(row[1]) for row in rows if row[:1] == [b"python.exe"]}
    found.remove(os.getpid())
    return found


def test_blas_gives_numpys_results():
    draw = np.random.default_rng(0)
    a, b = draw.random((70, 50), np.float32), draw.random((50, 90), np.float32)
    z = draw.random(1000) + 1j * draw.random(1000)
    np.testing.assert_allclose(blas.gemm(a, b), a @ b, rtol=1e-5)
    np.testing.assert_allclose(blas.gemv(a, b[:, 0]), a @ b[:, 0], rtol=1e-5)
    np.testing.assert_allclose(blas.nrm2(z), np.linalg.norm(z), rtol=1e-12)


def test_a_hang_and_a_crash_cost_one_trial_each_and_are_not_repeated():
    before, flags = python_processes(), {"hangs": 2, "crashes": 3, "timeout": 10, "jobs": 1}
    result, seen = tune_trouble(4, **flags)
    assert seen == ["ok", "timeout", "crash", "ok"]
    assert "Access violation" in result.trials.set_index("ID").log[3]
    assert python_processes() <= before
    assert tune_trouble(4, **flags)[0].reused == 4


def test_a_hang_leaves_no_worker_behind_in_a_virtual_environment():
    """Its python.exe is only a launcher, which starts the real one."""
    finish(begin(sys.executable, "-m", "venv", "--without-pip", "environment"))
    script = "import trouble; print(*trouble.tune_trouble(2, hangs=2, timeout=10, jobs=1)[1])"
    before, launcher = python_processes(), os.path.abspath("environment/Scripts/python.exe")
    assert finish(begin(launcher, "-c", script))[0].split() == ["ok", "timeout"]
    wait_until(lambda: python_processes() <= before)


def test_ctrl_c_ends_a_hang_at_once_and_is_not_recorded_as_a_crash(folder):
    script = """
import ctypes, os, pathlib, threading, time, trouble
def press():
    while not pathlib.Path("press").exists():
        time.sleep(0.1)
    ctypes.windll.kernel32.GenerateConsoleCtrlEvent(0, 0)
threading.Thread(target=press, daemon=True).start()
try:
    trouble.tune_trouble(2, hangs=2, jobs=1, timeout=3600, strategy="full")
except KeyboardInterrupt as interrupt:
    print(interrupt)
"""
    tuner = begin(sys.executable, "-c", script)
    wait_until(lambda: journal_rows(folder))
    time.sleep(1)
    Path("press").touch()
    assert "the best so far is" in finish(tuner)[0] and len(journal_rows(folder)) == 1


def test_a_worker_gets_no_ctrl_c_and_ends_with_its_parent_even_if_it_is_stuck():
    script = """
import signal, time, test_windows
from clgemm_tuner.tuning.workers.process import ChildProcess
from clgemm_tuner.tuning.workers.timeouts import Timeouts
child = ChildProcess()
child.call("open", (0, 0), timeouts=Timeouts(3600))
pressed = []
signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
test_windows.kernel32.GenerateConsoleCtrlEvent(0, 0)
test_windows.wait_until(lambda: pressed)
time.sleep(0.5)
child.call("inspect", test_windows.hold_the_interpreter, timeouts=Timeouts(3600))
"""
    before, parent = python_processes(), begin(sys.executable, "-c", script)
    wait_until(lambda: Path("holding").exists() or parent.poll() is not None)
    assert len(python_processes() - before) == 2, finish(parent)
    parent.kill()
    wait_until(lambda: python_processes() <= before)


def hold_the_interpreter(queue):
    """Hang as a driver may, in a worker whose standard input can be asked about."""
    kernel32.GetStdHandle.restype = ctypes.c_void_p
    assert kernel32.GetFileType(ctypes.c_void_p(kernel32.GetStdHandle(-10))) == 2  # not a pipe
    Path("holding").touch()
    ctypes.PyDLL("kernel32").Sleep(3_600_000)


def store(n, variant="any"):
    problem = Problem.of("xaxpy", {"n": n}, {"precision": 32})
    DatabaseFolder().store(SHARED, Entry(problem, Candidate(variant, ()), 1, "", ""))


def stored():
    entries = DatabaseFolder().entries(SHARED)
    return {entry.problem.sizes["n"]: entry.candidate.variant for entry in entries}


def test_a_writer_waits_for_a_reader_that_has_the_file_open(tmp_path):
    store(1)
    reader, other = DatabaseFolder().path(SHARED).open("rb"), tmp_path / "other"
    other.touch()
    with pytest.raises(PermissionError):
        other.replace(reader.name)
    threading.Timer(0.5, reader.close).start()
    store(2)
    assert reader.closed and stored().keys() == {1, 2}


def test_a_reader_sees_each_entry_of_two_writers_and_a_change_that_keeps_the_size():
    script = "import test_windows as t; [t.store(n, 'old') for n in range({}, 41, 2)]"
    writers, seen = [begin(sys.executable, "-c", script.format(first)) for first in (1, 2)], {}
    while any(writer.poll() is None for writer in writers):
        earlier, seen = seen, stored()
        assert earlier.keys() <= seen.keys()
        time.sleep(0.002)
    assert [finish(writer) for writer in writers] == [("", "")] * 2
    assert stored().keys() == set(range(1, 41))
    path = DatabaseFolder().path(SHARED)
    path.write_bytes(path.read_bytes().replace(b'"old"', b'"new"'))
    assert set(stored().values()) == {"new"}


def test_a_killed_run_resumes_and_its_winner_runs_from_python_and_from_c(folder):
    flags = ("-n", "5000", "--precision", "32", "--trials", "6", "--jobs", "1", "--json")
    tuner = begin(*(command := (sys.executable, "-m", "clgemm_tuner", "xaxpy", *flags)))
    wait_until(lambda: journal_rows(folder) or tuner.poll() is not None)
    tuner.kill()
    finish(tuner, 1)
    finished = journal_rows(folder)
    assert json.loads(finish(begin(*command))[0])["trials"] == {"ok": 6}
    assert finished and set(finished) <= set(journal_rows(folder))
    x = np.ones(5000, np.float32)
    assert "exact" in str(blas.explain(blas.axpy, x, x.copy()))

    record, settings = folder / "calls.csv", {"CLGEMM_TUNER_LOG": "1"}
    with sharing.locked(folder / "calls.csv.lock", 0):
        program = begin(BUILD / "saxpy.exe", CLGEMM_TUNER_RECORD=str(record), **settings)
        assert "match exact" in program.stderr.readline()
        time.sleep(1)
        assert not record.exists()
    assert finish(program)[0].splitlines() == ["CLBlastSaxpy is right", "cblas_saxpy is right"]
    header, row = record.read_bytes().splitlines()
    assert header.startswith(b"routine,") and row.startswith(b"xaxpy,") and row.endswith(b",2")
    assert list(platformdirs.user_cache_path("clgemm_tuner", appauthor=False).glob("native-*"))

    # Without the variable, both look in the same folder. This run has its programs from the cache.
    del os.environ["CLGEMM_TUNER_DATABASE"]
    shutil.copytree(folder, DatabaseFolder().folder, dirs_exist_ok=True)
    assert "match exact" in finish(begin(BUILD / "saxpy.exe", **settings))[1]
    (plans,) = DatabaseFolder().folder.glob("*.plans")
    let_everybody_write(plans)
    assert "other users may write it" in finish(begin(BUILD / "saxpy.exe"))[1]


def let_everybody_write(path):
    security, advapi32 = ctypes.c_void_p(), ctypes.windll.advapi32
    parse = advapi32.ConvertStringSecurityDescriptorToSecurityDescriptorW
    assert parse("D:(A;;FA;;;WD)", 1, ctypes.byref(security), None)
    assert advapi32.SetFileSecurityW(str(path), 4, security)  # DACL_SECURITY_INFORMATION


def test_clblast_is_looked_for_on_path_and_our_own_is_told_from_it(monkeypatch):
    monkeypatch.setenv("PATH", str(BUILD), prepend=os.pathsep)
    with pytest.raises(binding.NativeLibraryFound, match=r"^clblast\.dll$"):
        binding.library_file()
    monkeypatch.setattr(binding, "_library", lambda: ctypes.CDLL(str(BUILD / "clblast.dll")))
    assert binding.library_file().samefile(BUILD / "clblast.dll")
