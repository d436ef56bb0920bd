"""Tests of several users tuning in one database folder."""

import json
import os
import sys
import tempfile
from pathlib import Path

import pytest
from process_support import run

# This script starts as root, with the strictest umask. Each user acts in a separate process.
USERS = """
import contextlib, os, sys, time, traceback, filelock, sqlite3
from pathlib import Path
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate, Status, Trial
from clgemm_tuner.store import sharing
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.journal import Effort, Journal, Setting

folder, device, effort = Path(sys.argv[1]), Device("shared"), Effort(1, 1)
database = DatabaseFolder(folder)
os.umask(0o077)

def problem(n):
    return Problem.of("xaxpy", {"n": n}, {"precision": 32})

def tune(n, winner):
    database.require_writable(device)
    with contextlib.closing(Journal(folder, Setting("key", device, "{}"))) as journal:
        journal.record(Trial(Candidate(winner, ()), Status.OK, (1,)), "plan", effort)
        assert journal.find(Candidate("first", ()), "plan", effort)
    database.store(device, Entry(problem(n), Candidate(winner, ()), 1, "", ""))

def turn(user, work):
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
        return
    try:
        os.setgid(user), os.setuid(user)
        work()
        entries = database.entries(device)
        print(*(f"{x.problem.sizes['n']}={x.candidate.variant}" for x in entries), flush=True)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)

def finds_the_lock_taken():
    with contextlib.suppress(TimeoutError), sharing.locked(next(folder.glob(".*.lock")), 0):
        raise AssertionError("two users hold the lock")

tune(1, "first")
database.path(device).with_suffix(".json.draft").touch()  # as after a crash
turn(60001, lambda: tune(2, "second"))
turn(60002, lambda: tune(1, "third"))
turn(0, lambda: tune(2, "root"))
turn(60001, lambda: database.withdraw(device, [problem(1)]))
with sharing.locked(next(folder.glob(".*.lock")), 0):
    turn(60001, finds_the_lock_taken)
turn(60002, lambda: tune(3, "fourth"))
turn(60003, lambda: database.withdraw(device, [problem(2)], from_every_file=True))
turn(60001, lambda: None)
"""


@pytest.mark.parametrize("mode", [0o777, 0o1777], ids=["open", "sticky"])
def test_each_user_sees_and_replaces_the_winners_of_the_others(mode):
    if sys.platform != "linux" or os.geteuid():
        pytest.skip("needs root, to become other users")
    with tempfile.TemporaryDirectory(dir="/tmp") as name:  # pytest's folders are private
        Path(name).chmod(mode)
        finished = run(name, command=(sys.executable, "-c", USERS))
        assert finished.returncode == 0, finished.stderr
        assert finished.stdout.splitlines() == [
            "1=first 2=second",
            "1=third 2=second",
            "1=third 2=root",
            "2=root",
            "2=root",
            "2=root 3=fourth",
            "3=fourth",
            "3=fourth",
        ]
        files = [json.loads(path.read_text()) for path in Path(name).glob("*.json")]
        assert any("supersedes" in file for file in files) == (mode == 0o1777)
