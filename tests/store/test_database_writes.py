"""Tests that an entry which was reported as stored survives whatever happens to its writer."""

import json
import os
import sys

import pytest
from process_support import begin, finish

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.database import DatabaseFolder

# This script prints each size once it is stored. It does not load OpenCL, so it can fork.
WRITER = """
import itertools, os, random, resource, signal, sys, time, filelock
from clgemm_tuner import Database, TunerError
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.database import DatabaseFolder

def write(sizes, folder=None):
    for n in sizes:
        problem = Problem.of("xaxpy", {"n": n}, {"precision": 32})
        entry = Entry(problem, Candidate("any", ()), 1, "", "")
        DatabaseFolder(folder).store(Device("shared"), entry)
        os.write(1, b"%d\\n" % n)

def refusal(*arguments):
    try:
        write(*arguments)
    except TunerError as error:
        print(error, file=sys.stderr)
"""


def begin_writer(script):
    return begin(command=(sys.executable, "-c", WRITER + script), PYTHONDONTWRITEBYTECODE="1")


def reported(finished):
    return set(map(int, finished.stdout.split()))


def stored():
    return {entry.problem.sizes["n"] for entry in DatabaseFolder().entries(Device("shared"))}


def test_no_entry_is_lost_when_a_writer_is_killed_200_times():
    script = """
write([1])
draw = random.Random(0)
for turn in range(1, 201):
    if not (writer := os.fork()):
        write(itertools.count(1000 * turn))
    time.sleep(0.5 if turn == 100 else draw.uniform(0, 0.02))  # a busy machine stores some too
    os.kill(writer, signal.SIGKILL)
    assert os.waitpid(writer, 0)[1] == signal.SIGKILL
write([2])
"""
    finished = finish(begin_writer(script))
    assert finished.stderr == "" and {1, 2} < reported(finished) <= stored()
    assert len(list(DatabaseFolder().folder.iterdir())) == 2  # the file and its lock


def test_no_entry_is_lost_with_eight_concurrent_writers():
    script = """
for first in range(1, 9):
    if not os.fork():
        write(range(first, 201, 8))
        os._exit(0)
"""
    finished = finish(begin_writer(script))
    assert finished.stderr == "" and reported(finished) == stored() == set(range(1, 201))


@pytest.mark.parametrize(
    ("filling", "words"),
    [
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))", "File too large"),
        ("os.fsync = lambda _: os.write(os.open('/dev/full', os.O_WRONLY), b'x')", "No space"),
    ],
    ids=["partway", "at the end"],
)
def test_a_full_disk_is_reported_and_loses_no_entry(folder, filling, words):
    finished = finish(begin_writer(f"write([1, 2]); {filling}; refusal(range(3, 100))"))
    assert f"cannot write the database in {folder}: {words}" in finished.stderr
    assert {1, 2} <= reported(finished) == stored() and not list(folder.glob("*.draft"))


def test_a_read_only_folder_answers_and_refuses_to_store(folder):
    script = f"""
write([1])
Database().lookup("x", "xaxpy")
os.chdir({os.fspath(folder)!r})
os.chmod(".", 0o555)
if not os.geteuid():  # root may write anywhere
    os.setuid(65534)
refusal([2], ".")
assert Database(".").lookup("shared", "xaxpy", n=1).skipped
"""
    finished = finish(begin_writer(script))
    folder.chmod(0o755)
    assert finished.returncode == 0 and "Permission denied" in finished.stderr, finished.stderr
    assert reported(finished) == stored() == {1}


def test_keys_outside_the_schema_survive_a_rewrite():
    database, device = DatabaseFolder(), Device("shared")

    def store(n, variant):
        shape = Problem.of("xaxpy", {"n": n}, {"precision": 32})
        database.store(device, Entry(shape, Candidate(variant, ()), 1, "", ""))

    store(1, "kept")
    store(2, "beaten")
    document = json.loads(database.path(device).read_text())
    for part in (document, document["device"], *document["entries"]):
        part["note"] = {"rack": 10**30}
    database.path(device).write_text(json.dumps(document))
    store(2, "winner")
    document = json.loads(database.path(device).read_text())
    notes = [part.get("note") for part in (document, document["device"], *document["entries"])]
    assert notes == [{"rack": 10**30}] * 3 + [None]
