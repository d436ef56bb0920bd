"""Tests of replacing a file, with the refusals of Windows simulated."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store import replacement
from clgemm_tuner.store.database import DatabaseFolder

DEVICE = Device("shared")


def store(variant):
    problem = Problem.of("xaxpy", {"n": 1}, {"precision": 32})
    DatabaseFolder().store(DEVICE, Entry(problem, Candidate(variant, ()), 1, "", ""))


def stored():
    return [entry.candidate.variant for entry in DatabaseFolder().entries(DEVICE)]


@pytest.fixture
def refuse(monkeypatch):
    """Return a function that makes a method of Path fail so many times, as for an open file."""

    def refuse(method, times, on_windows=True):
        original, left = getattr(Path, method), iter(range(times))

        def refusing(path, *arguments):
            if next(left, None) is not None:
                raise PermissionError(13, "Access is denied", str(path))
            return original(path, *arguments)

        monkeypatch.setattr(replacement, "_OPEN_FILES_BLOCK", on_windows)
        monkeypatch.setattr(Path, method, refusing)

    return refuse


@pytest.mark.parametrize("method", ["replace", "read_bytes"])
def test_a_file_that_is_briefly_in_use_is_waited_for(refuse, method):
    store("old")
    refuse(method, 3)
    store("new")
    assert stored() == ["new"]


@pytest.mark.parametrize(
    ("on_windows", "times", "words"),
    [(True, 1000, "open in another program"), (False, 1, "Access is denied")],
)
def test_a_lasting_refusal_keeps_the_old_file_and_leaves_no_draft(
    refuse, tmp_path, on_windows, times, words
):
    (path := tmp_path / "file").write_text("old")
    refuse("replace", times, on_windows)
    with pytest.raises(PermissionError, match=words), replacement.replacing(path, wait_s=0.02) as x:
        x.write_text("new")
    assert path.read_text() == "old" and not list(tmp_path.glob("*.draft"))


def test_writers_without_a_lock_do_not_share_a_draft(tmp_path):
    path = tmp_path / "file"
    with replacement.replacing(path) as first:
        first.write_text("first")
        with replacement.replacing(path) as second:
            second.write_text("second")
        assert path.read_text() == "second"
    assert path.read_text() == "first"


def test_an_edit_that_keeps_the_size_is_noticed_where_ctime_is_the_time_of_creation(monkeypatch):
    def stat(path, original=os.stat, **settings):
        found = original(path, **settings)
        kept = {name: getattr(found, name) for name in dir(found) if name.startswith("st_")}
        return SimpleNamespace(**kept | {"st_ctime_ns": 1})

    store("old")
    monkeypatch.setattr(os, "stat", stat)
    assert stored() == ["old"]
    path = DatabaseFolder().path(DEVICE)
    later = path.stat().st_mtime_ns + 10**9
    path.write_bytes(path.read_bytes().replace(b'"old"', b'"new"'))
    os.utime(path, ns=(later, later))
    assert stored() == ["new"]
