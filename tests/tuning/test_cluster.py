"""Tuning through a Dask scheduler, whose workers run real OpenCL on a CPU."""

import contextlib
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from loopback_cluster import Cluster, helpers_of
from process_support import NO_DRIVER, begin, finish, report, wait_until
from trouble import journal_rows, tune_trouble

from clgemm_tuner import Database, TunerError, tune, tune_kernel
from clgemm_tuner.cli.main import main

# Many runs, so that a trial lasts long enough to be cut short even if its kernel is cached.
AXPY = ("xaxpy", "-n", 2**22, "--variant", "chunked", "--runs", 200, "--jobs", 1, "--fraction", 4)
PLAIN = ""
OTHER_VERSION = "import clgemm_tuner; clgemm_tuner.__version__ = '0.0.1'"
NO_PACKAGE = "import sys; sys.modules['clgemm_tuner'] = None"
HIDES_DRIVERS = f"import os; os.environ.update({NO_DRIVER})"
THE_FIRST_DISK_IS_FULL = """
import contextlib, filelock, os
def acquire(lock, *limits, acquire=filelock.FileLock.acquire, **more):
    with contextlib.suppress(FileExistsError):
        os.symlink(str(os.getpid()), "first")
    if os.readlink("first") == str(os.getpid()):
        raise OSError(28, "No space left")
    return acquire(lock, *limits, **more)
filelock.FileLock.acquire = acquire
"""


@pytest.fixture
def cluster(cpu, tmp_path):
    with contextlib.closing(Cluster(tmp_path)) as cluster:
        yield cluster


@pytest.mark.slow
def test_a_search_outlives_a_worker_and_then_its_client(cluster, cpu, folder, tmp_path):
    theirs = tmp_path / "their database"
    workers = cluster.add_workers(PLAIN, PLAIN, CLGEMM_TUNER_DATABASE=str(theirs))
    command = (*AXPY, "--scheduler", cluster.address)
    client = begin(*command, **NO_DRIVER)
    wait_until(lambda: journal_rows(folder) and any(map(helpers_of, workers)))
    (serving,) = filter(helpers_of, workers)
    for helper in helpers_of(serving):
        helper.terminate()  # as a batch system does before it kills
    time.sleep(0.3)
    serving.kill()
    count = len(journal_rows(folder))
    wait_until(lambda: len(journal_rows(folder)) >= count + 3)  # its trial among them
    client.kill()
    finish(client)

    before, said = journal_rows(folder), report(*command, **NO_DRIVER)
    assert list(said["trials"]) == ["ok"] and said["trials"]["ok"] > said["reused"] == len(before)
    assert said["device_count"] == 1 and [x["best"] for x in said["searches"]] == [said["best"]]
    entry = Database().lookup(cpu.device.name, "xaxpy", n=2**22)
    assert (entry.match, entry.parameters) == ("exact", said["best"]["parameters"])
    assert not theirs.exists()


@pytest.mark.alone
@pytest.mark.slow
def test_a_hang_and_a_crash_leave_the_worker_and_none_of_its_processes(cluster):
    (worker,) = cluster.add_workers(PLAIN)
    _, seen = tune_trouble(4, hangs=2, crashes=3, timeout=3, scheduler=cluster.address)
    assert seen == ["ok", "timeout", "crash", "ok"]
    assert worker.poll() is None and not helpers_of(worker)


def test_workers_that_cannot_serve_are_named(cluster, caplog, monkeypatch):
    def refusal():
        with pytest.raises(TunerError) as caught:
            tune_trouble(1, scheduler=cluster.address)
        return str(caught.value)

    with monkeypatch.context() as patch:
        patch.setattr("clgemm_tuner.tuning.cluster.members.FOR_A_WORKER_S", 0.2)
        assert f"start one for each device, with `dask worker {cluster.address}`" in refusal()
    cluster.add_workers(OTHER_VERSION)
    assert "it has version 0.0.1 of clgemm_tuner" in refusal()
    cluster.add_workers(NO_PACKAGE, HIDES_DRIVERS, PLAIN)
    monkeypatch.setattr("clgemm_tuner.tuning.cluster.members._FOR_A_STRAGGLER_S", 200)
    assert tune_trouble(1, scheduler=cluster.address)[1] == ["ok"]
    for cause in ("version 0.0.1", "of clgemm_tuner there", "no OpenCL driver offers a device"):
        assert cause in caplog.text


@pytest.mark.slow
def test_a_run_goes_on_with_a_new_worker_and_ends_with_the_scheduler(cluster, folder):
    (first,) = cluster.add_workers(PLAIN)
    with ThreadPoolExecutor() as threads:
        run = threads.submit(tune_trouble, 1000, scheduler=cluster.address, jobs=1)
        try:
            wait_until(lambda: journal_rows(folder))
            first.kill()
            first.wait()
            cluster.add_workers(PLAIN)
            count = len(journal_rows(folder))
            wait_until(lambda: len(journal_rows(folder)) > count or run.done())
        finally:
            cluster.scheduler.kill()
        with pytest.raises(TunerError, match="no longer answers"):
            run.result(100)
    assert len(journal_rows(folder)) > count


def test_a_run_ends_when_no_worker_is_left(cluster, folder, monkeypatch):
    monkeypatch.setattr("clgemm_tuner.tuning.cluster.executor.FOR_A_WORKER_S", 0.5)
    (worker,) = cluster.add_workers(PLAIN)
    with ThreadPoolExecutor() as threads:
        run = threads.submit(tune_trouble, 1000, scheduler=cluster.address, jobs=1)
        wait_until(lambda: journal_rows(folder) or run.done())
        worker.kill()
        with pytest.raises(TunerError, match=r"no Dask worker with .* is left"):
            run.result(100)


@pytest.mark.alone
@pytest.mark.slow
def test_a_stopped_worker_that_holds_the_lock_ends_the_run_with_a_reason(
    cpu, tmp_path, monkeypatch
):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL", "3s")
    with contextlib.closing(Cluster(tmp_path)) as cluster, ThreadPoolExecutor() as threads:
        workers, began = cluster.add_workers(PLAIN, PLAIN), time.monotonic()
        run = threads.submit(
            tune_trouble, 9, hangs=3, budget=25, scheduler=cluster.address, strategy="full", jobs=1
        )
        # The hang keeps the lock held.
        wait_until(lambda: len(journal_rows(tmp_path / "database")) == 2)
        time.sleep(1)
        next(filter(helpers_of, workers)).suspend()
        with pytest.raises(TunerError, match="another process held the lock"):
            run.result(100)
        assert time.monotonic() - began < 25 * 1.2


def test_a_scheduler_that_does_not_answer(monkeypatch, folder):
    monkeypatch.setattr("clgemm_tuner.tuning.cluster.connection._TO_CONNECT_S", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(TunerError, match="no Dask scheduler answers at"):
            tune("xaxpy", scheduler="tcp://{}:{}".format(*deaf.getsockname()))
    assert not folder.exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--scheduler", "127.0.0.1"], "missing port number"),
        (["--scheduler", "127.0.0.1:70000"], "no such port"),
        (["--scheduler", "http://127.0.0.1:1"], "such as tcp://"),
        (["--scheduler", "tls://127.0.0.1:1"], "needs a certificate"),
        (["--scheduler", "127.0.0.1:1", "--device", "0"], "CLGEMM_TUNER_DEVICE"),
        (["--device", "every"], "give all"),
    ],
)
def test_a_wrong_call(flags, words, capsys):
    assert main(["xaxpy", *flags]) == 2 and words in capsys.readouterr().err


def test_a_worker_whose_machine_fails_gives_way_to_one_that_stood_by(cluster, caplog, monkeypatch):
    monkeypatch.setattr("clgemm_tuner.tuning.cluster.members._FOR_A_STRAGGLER_S", 200)
    cluster.add_workers(THE_FIRST_DISK_IS_FULL, THE_FIRST_DISK_IS_FULL)
    assert tune_trouble(2, scheduler=cluster.address)[1] == ["ok", "ok"]
    assert caplog.text.count("No space left") == 1


@pytest.mark.slow
def test_a_workload(cluster, cpu, tmp_path, capsys):
    cluster.add_workers(PLAIN, flags=())  # with its nanny
    file = tmp_path / "shapes.log"
    file.write_text("hipblaslt-bench -m 8 -n 8 -k 8 -r f32_r --requested_solution 3\n")
    assert main(["workload", str(file), "--scheduler", cluster.address, "--json"]) == 0
    (shape,) = json.loads(capsys.readouterr().out)["shapes"]
    entry = Database().lookup(cpu.device.name, "xgemm", m=8, n=8, k=8)
    assert (entry.match, entry.variant) == ("exact", shape["best"]["variant"])


@pytest.mark.alone
@pytest.mark.slow
def test_a_bring_up_by_a_caller_with_no_driver(cluster, cpu, tmp_path):
    cluster.add_workers(PLAIN)
    flags = ("--routine", "xaxpy", "--precision", 32, "--budget", 24, "--output", tmp_path / "up")
    said = report("bringup", *flags, "--scheduler", cluster.address, **NO_DRIVER)
    (entry,) = said["entries"]
    assert entry["checked"] and said["probes"]["copy_gbps"] > 0 and not said["faults"]
    answer = Database(tmp_path / "up").lookup(cpu.device.name, "xaxpy", n=entry["problem"]["n"])
    assert (answer.match, answer.parameters) == ("exact", entry["parameters"])


@pytest.mark.slow
def test_a_users_kernel_is_checked_by_its_function_and_stored(cluster, cpu):
    cluster.add_workers(PLAIN)
    result = tune_kernel(
        "__kernel void k(__global int* y) { *y = VALUE; }",
        "k",
        arguments=[np.zeros(1, np.int32)],
        parameters={"VALUE": [1, 2]},
        global_size=1,
        expected={0: lambda y: y == 2},
        store="two",
        scheduler=cluster.address,
        jobs=1,
    )
    assert sorted(result.trials.status) == ["ok", "wrong"]
    assert Database().lookup(cpu.handle, "two").parameters == {"VALUE": 2}
