"""Tests of what workers and waits need on Windows, as far as any system can show it."""

import _thread
import os
import signal
import threading
import time

import pytest

from clgemm_tuner.tuning.evaluator import Evaluator, Resources
from clgemm_tuner.tuning.executor import LocalExecutor
from clgemm_tuner.tuning.workers.process import cause_of_death


def reads_from_nothing(queue):
    return os.path.samestat(os.fstat(0), os.stat(os.devnull))


def test_a_workers_requests_do_not_come_through_its_standard_input(cpu):
    with LocalExecutor(cpu, Resources(1, 60, 1)) as executor:
        assert executor.run(Evaluator.inspect, reads_from_nothing)


@pytest.mark.parametrize(
    "wait",
    [lambda executor, job: executor.run(job), lambda one, job: one.wait([one.submit(job)])],
    ids=["run", "wait"],
)
def test_ctrl_c_ends_a_wait_that_no_signal_wakes(cpu, wait, request):
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # ignored in the background
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    released = threading.Event()

    def interrupting(evaluator):
        time.sleep(0.1)
        _thread.interrupt_main()  # this only sets Python's flag, as Ctrl-C does on Windows
        released.wait(20)

    with LocalExecutor(cpu, Resources(1, 60, 1)) as executor:
        began = time.monotonic()
        with pytest.raises(KeyboardInterrupt):
            wait(executor, interrupting)
        released.set()
        assert time.monotonic() - began < 10


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (-signal.SIGSEGV, "died (Segmentation fault)"),
        (0xC0000005, "died (Access violation)"),
        (0xE06D7363, "died (exception 0xE06D7363)"),
        (1, "exited with status 1"),
    ],
)
def test_a_crash_is_named_on_any_system(code, words):
    assert cause_of_death(code) == words
