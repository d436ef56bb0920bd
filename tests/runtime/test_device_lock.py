"""The lock that keeps other work off a device while a kernel is timed."""

import os
import sys
import tempfile
import threading
import time

import pytest
from process_support import begin, finish, run, wait_until

from clgemm_tuner.runtime import device_lock
from clgemm_tuner.runtime.device_lock import DeviceLock

HOLD = """
import sys
from clgemm_tuner.runtime.device_lock import DeviceLock
with DeviceLock("test", lambda _: None).exclusive():
    print("held", flush=True)
    __import__("time").sleep(300)
"""


def give_up(_):
    raise TimeoutError


def test_it_holds_across_temporary_folders_and_ends_with_its_process(tmp_path):
    holder = begin(command=(sys.executable, "-c", HOLD), TMPDIR=str(tmp_path))
    assert holder.stdout.readline() == "held\n"
    with pytest.raises(TimeoutError), DeviceLock("test", give_up).shared():
        pass
    with DeviceLock("another device", give_up).exclusive():
        holder.kill()
    finish(holder)
    with DeviceLock("test", give_up).exclusive():
        pass


USERS = """
import os, time
from clgemm_tuner.runtime.device_lock import DeviceLock
with DeviceLock("root's", print).shared():  # other users may be unable to import what this needs
    import encodings.ascii, fcntl
os.umask(0o077)
for user in (1001, 1002, 1001):
    if os.fork():
        time.sleep(0.3)
        continue
    os.setuid(user)
    with DeviceLock("test", lambda _: None).exclusive():
        print("in", user, flush=True)
        time.sleep(0.5)
        print("out", user, flush=True)
    os._exit(0)
for _ in range(3):
    assert os.wait()[1] == 0
"""


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="needs to act as other users")
def test_users_take_turns_in_a_folder_like_tmp():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o1777)
        finished = run(command=(sys.executable, "-c", USERS), CLGEMM_TUNER_LOCKS=folder)
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.split()[::2] == ["in", "out"] * 3


def test_checks_share_it_and_a_timing_has_it_alone():
    lock, inside, seen = DeviceLock("test", give_up), [], set()

    def work(name, hold):
        for _ in range(20):
            with hold():
                inside.append(name)
                time.sleep(0.002)
                seen.add(tuple(sorted(inside)))
                inside.remove(name)

    jobs = [("check", lock.shared)] * 3 + [("time", lock.exclusive)] * 2
    threads = [threading.Thread(target=work, args=job) for job in jobs]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert {one for one in seen if "time" in one} == {("time",)} and max(map(len, seen)) > 1


def test_a_long_timing_lets_a_waiting_tuner_in(monkeypatch):
    monkeypatch.setattr(device_lock, "_FAIR_SHARE_S", 0)
    first, second, turns = *(DeviceLock("test", lambda _: None) for _ in range(2)), []

    def wait():
        with second.exclusive():
            turns.append("second")

    with first.exclusive():
        (thread := threading.Thread(target=wait)).start()
        wait_until(lambda: first.let_others_in() or turns, seconds=20)
    thread.join()
    assert turns == ["second"]


def test_a_folder_that_cannot_hold_the_lock_is_named(cpu, tmp_path):
    (tmp_path / "file").touch()
    finished = run(
        "xaxpy", "-n", 64, "--trials", 1, CLGEMM_TUNER_LOCKS=str(tmp_path / "file/locks")
    )
    assert finished.returncode == 1 and "set CLGEMM_TUNER_LOCKS to a folder" in finished.stderr
    assert "Traceback" not in finished.stderr
