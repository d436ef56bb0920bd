"""When Python writes compiled plans. `tests/native/` has the library read them."""

import json
import os
import stat
from dataclasses import replace
from unittest import mock

import pytest
from blas_support import GEMM, problem, start, store
from made_up_devices import AVX2, RADEON

from clgemm_tuner import catalog
from clgemm_tuner.cli.main import main
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.compiled.forms import forms_served_by
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.tuning.winner_store import WinnerStore

DIRECT = start(AVX2, "direct")


def plans_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.plans")}


def test_a_winner_is_compiled_beside_its_device_file(folder):
    previous = os.umask(0)
    try:
        store(AVX2, problem(), DIRECT)
    finally:
        os.umask(previous)
    path = DatabaseFolder().path(AVX2).with_suffix(".plans")
    assert b"void gemm_direct(" in path.read_bytes()
    assert not path.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    DatabaseFolder().withdraw(AVX2, [problem()])
    assert not plans_in(folder)


def test_only_a_new_winner_is_rendered(folder, monkeypatch):
    store(AVX2, problem(), DIRECT)
    with monkeypatch.context() as patch:
        patch.setattr(GEMM.variants["direct"], "plan_for", None)
        store(AVX2, problem(m=99), DIRECT)
        store(AVX2, problem(m=7), start(AVX2, "packed"))
    reused = plans_in(folder)
    assert main(["db", "compile"]) == 0
    assert plans_in(folder) == reused


@pytest.mark.parametrize("is_own_write", [False, True])
@pytest.mark.parametrize("mode", [0o644, 0o666])
def test_plans_that_others_may_have_written_are_not_reused(folder, monkeypatch, mode, is_own_write):
    store(AVX2, problem(), DIRECT)
    if not is_own_write:
        monkeypatch.setattr("clgemm_tuner.store.compiled.plans_file._WRITTEN", {})
    next(folder.glob("*.plans")).chmod(mode)
    variant = GEMM.variants["direct"]
    monkeypatch.setattr(variant, "plan_for", spy := mock.Mock(wraps=variant.plan_for))
    store(AVX2, problem(m=99), DIRECT)
    assert spy.called == (mode == 0o666 and not is_own_write)


def test_a_run_compiles_the_entries_that_it_finds(folder):
    store(AVX2, problem(), DIRECT)
    before, (path,) = plans_in(folder), folder.glob("*.plans")
    hidden = path.rename(path.with_name(f"._{path.name}"))  # as macOS leaves in archives
    WinnerStore(DatabaseFolder(), AVX2)
    assert plans_in(folder) == before | {hidden.name: before[path.name]}


def test_a_winner_survives_its_plugin_being_absent_or_another_one_failing(folder, monkeypatch):
    store(AVX2, problem(), DIRECT)
    packed = start(AVX2, "packed")
    monkeypatch.setattr(GEMM, "variants", {"packed": GEMM.variants["packed"]})
    monkeypatch.setattr(GEMM.variants["packed"], "plan_for", mock.Mock(side_effect=UsageError("x")))
    with pytest.warns(UserWarning, match="will not run packed"):
        store(AVX2, problem(m=7), packed)
    (contents,) = plans_in(folder).values()
    assert b"void gemm_direct(" in contents


def test_an_export_of_the_library_overwrites_no_other_project(tmp_path, capsys):
    (tmp_path / "CMakeLists.txt").write_text("mine")
    assert main(["db", "export", "--format", "library", "--output", str(tmp_path)]) == 2
    assert "has other files" in capsys.readouterr().err
    assert (tmp_path / "CMakeLists.txt").read_text() == "mine"


def test_a_parameter_from_a_file_never_reaches_the_source(folder):
    name = next(iter(DIRECT.parameters))
    store(AVX2, problem(), Candidate.of("direct", DIRECT.parameters | {name: "1; planted()"}))
    store(AVX2, problem(m=8), Candidate.of("planted", {}))
    assert not plans_in(folder)


def test_a_merge_copies_no_plans_and_keeps_existing_ones_current(folder, tmp_path, capsys):
    source = DatabaseFolder(tmp_path / "source")
    for device in (AVX2, RADEON):
        store(device, problem(m=8), start(device, "direct"))
        source.store(device, replace(DatabaseFolder().entries(device)[0], problem=problem(m=9)))
    for path in source.folder.glob("*.plans"):
        path.write_bytes(path.read_bytes() + b"planted")
    next(folder.glob("*gfx1030*.plans")).unlink()
    before = plans_in(folder)
    assert main(["db", "merge", str(source.folder)]) == 0
    merged = plans_in(folder)
    assert merged.keys() == before.keys() and merged != before

    (folder / "gone-0123abcd.plans").write_bytes(b"")
    capsys.readouterr()
    assert main(["db", "compile", "--json"]) == 0
    compiled = plans_in(folder)
    assert [one["entries"] for one in json.loads(capsys.readouterr().out)] == [2, 2]
    assert len(compiled) == 2 and merged.items() <= compiled.items()
    assert not any(b"planted" in contents for contents in compiled.values())


def test_a_winner_is_stored_even_if_its_plans_cannot_be(folder):
    DatabaseFolder().path(AVX2).with_suffix(".plans").mkdir(parents=True)
    with pytest.warns(UserWarning, match="the native library will not use"):
        store(AVX2, problem(), DIRECT)
    assert DatabaseFolder().entries(AVX2)[0].candidate == DIRECT


@pytest.mark.slow
@pytest.mark.parametrize("precision", [32, 3232])
def test_a_winner_is_compiled_for_every_call_that_another_routine_makes(precision):
    for routine in catalog.routines().values():
        for usual in (x for x in routine.usual_problems() if x.options["precision"] == precision):
            for given in routine.option_combinations(usual):
                for called in catalog.called_problems(routine.read_problem(given).sizeless):
                    stored = called.without_options("triangle")
                    assert called in forms_served_by(stored), f"{routine.name} calls {called}"
