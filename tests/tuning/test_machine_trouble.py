"""A full disk or a broken driver is an error, and is never recorded against a kernel."""

import contextlib
import json

import driver_faults as faults
import pytest
from blas_support import problem_of, start, store
from process_support import report, run
from trouble import journal_rows, tune_trouble

from clgemm_tuner.diagnostics.checking.probes import Half, OneLine
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.tuning.evaluator import Evaluator, Resources
from clgemm_tuner.tuning.executor import LocalExecutor
from clgemm_tuner.tuning.workers.timeouts import Timeouts
from clgemm_tuner.tuning.workers.worker import Worker

AXPY = ("xaxpy", "-n", 4096, "--trials", 3, "--jobs", 1)


@pytest.fixture
def entries(pocl, folder):
    for n in (4096, pocl.device.stream_bytes // 4):
        store(pocl.device, problem_of("xaxpy", n=n), start(pocl.device, "chunked", routine="xaxpy"))
    (file,) = folder.glob("*.json")
    return lambda: json.loads(file.read_text())["entries"]


@pytest.mark.parametrize(
    "command", [AXPY, ("bringup", "--routine", "xaxpy", "--precision", 32, "--budget", 20)]
)
@pytest.mark.slow
def test_a_disk_that_fills_is_named_and_costs_no_entry(entries, folder, tmp_path, command):
    before, cache = entries(), tmp_path / "cache"
    (tmp_path / "disk").mkdir()
    cache.symlink_to(tmp_path / "disk")
    filling = {"DRIVER_DISK_FILLS_AT": "axpy_vectors", "POCL_CACHE_DIR": str(cache)}
    output = ("--output", tmp_path / "output") * (command[0] == "bringup")
    finished = run(*command, *output, **filling, **faults.environment())
    assert finished.returncode == 1 and f"cannot write to its folder {cache}" in finished.stderr
    assert entries() == before and not journal_rows(folder)


@pytest.fixture
def fail_once(tmp_path, monkeypatch):
    """Return a function that sets a fault for new workers. Its file exists once it has happened."""

    def set_fault(fault):
        monkeypatch.syspath_prepend(faults.FOLDER)
        monkeypatch.setenv("DRIVER_FAULTS", json.dumps([fault]))
        monkeypatch.setenv("DRIVER_FAULTS_ONCE", str(tmp_path / "happened"))
        return tmp_path / "happened"

    return set_fault


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (faults.refuses("HANGS"), "ok"),
        (faults.exits("HANGS"), "ok"),
        (faults.dies_at_the_launch("HANGS", "SIGABRT"), "ok"),  # as PoCL does if it cannot link
        (faults.dies_at_the_launch("HANGS", "SIGSEGV"), "crash"),
    ],
    ids=["build error", "exit in the build", "abort at the launch", "segmentation fault"],
)
def test_a_single_failure_counts_only_if_the_kernel_ran(pocl, fail_once, fault, status):
    happened = fail_once(fault)
    assert tune_trouble(2, jobs=1)[1] == [status, "ok"]
    assert happened.exists()


def test_a_worker_that_is_restarted_keeps_its_other_kernels(pocl, fail_once):
    happened = fail_once(faults.exits("// another"))
    worker, timeouts, request = Worker(pocl), Timeouts(60), OneLine().request
    try:
        worker.open()
        worker.load(request.cases[0], 60, contextlib.nullcontext())
        worker.build(0, request.plan, request.cases, timeouts)
        worker.call("compile", Kernel("k", "__kernel void k() {} // another"), timeouts=timeouts)
        worker.call("check", 0, timeouts=timeouts)
    finally:
        worker.kill()
    assert happened.exists()


@pytest.mark.alone
def test_a_build_that_timed_out_once_is_tried_again_by_the_final_checks(pocl, fail_once):
    fail_once(faults.stalls("probe_half"))
    request = Half(1).request
    with LocalExecutor(pocl, Resources(1, timeout_s=3)) as executor:
        assert not executor.run(Evaluator.compile, *request.kernels)
        assert executor.run(Evaluator.check, request) is None


@pytest.mark.slow
def test_a_driver_that_stops_working_leaves_no_failure_in_the_journal(entries, folder):
    # Only the kernel with which a worker starts still builds, as it would from a cache.
    before, broken = entries(), faults.refuses(r"\A(?!.*x\[0\] = 42;)")
    finished = run(*AXPY, **faults.environment(broken))
    assert finished.returncode == 1 and "has stopped working" in finished.stderr
    assert entries() == before and not journal_rows(folder)
    assert report(*AXPY)["trials"] == {"ok": 3}


@pytest.mark.parametrize("command", [("devices",), AXPY])
def test_a_home_folder_that_cannot_be_written_is_named(pocl, tmp_path, monkeypatch, command):
    for name in ("POCL_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CLGEMM_TUNER_DEVICE", "")
    (tmp_path / "home").touch()
    finished = run(*command, HOME=str(tmp_path / "home"))
    if finished.returncode:  # else another driver has a device
        assert f"its folder {tmp_path / 'home' / '.cache' / 'pocl'}" in finished.stderr
    assert "no OpenCL driver" not in finished.stderr


# Our code gets a TypeError when it makes a buffer, except in the probes of a device's features.
BROKEN_BUFFERS = """
import sys, pyopencl
def buffer(*given, real=pyopencl.Buffer, **keywords):
    is_probe = sys._getframe(1).f_code.co_filename.endswith("features.py")
    return (real if is_probe else None)(*given, **keywords)
pyopencl.Buffer = buffer
"""


def test_a_failure_of_our_own_is_not_blamed_on_the_compiler(cpu, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(BROKEN_BUFFERS)
    path = faults.environment()["PYTHONPATH"].replace(faults.FOLDER, str(tmp_path))
    listed = run("devices", PYTHONPATH=path).stdout
    assert "TypeError" in listed and "the compiler FAILS" not in listed
    finished = run("check", "--output", tmp_path / "check", PYTHONPATH=path)
    assert "no kernel's fault" in finished.stderr and not list(tmp_path.glob("check/*/*"))


@pytest.mark.slow
def test_a_reproducer_that_does_not_fail_is_not_reported(cpu, tmp_path):
    only_in_check = {"DRIVER_FAULTS_NEED": "clgemm_tuner"}
    faulty = faults.environment(faults.refuses("void axpy_vectors")) | only_in_check
    flags = ("--routine", "xaxpy", "--precision", 32, "-n", 64, "--output", tmp_path, "--json")
    finished = run("check", *flags, **faulty)
    (fault,) = json.loads(finished.stdout)["faults"]
    assert finished.returncode == 1 and fault["reproducer"] is None
    assert "does not fail on its own" in finished.stderr and not list(tmp_path.glob("*/*/*.cl"))
