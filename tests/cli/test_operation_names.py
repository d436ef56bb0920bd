"""Tests that an operation's name is accepted wherever a routine's is."""

import json
import shlex

import pytest
from blas_support import problem_of, start, store

from clgemm_tuner import Database, catalog
from clgemm_tuner.cli.main import main
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry, KernelFacts
from clgemm_tuner.model.own_kernel import own_problem
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.database import DatabaseFolder

ACME = Device("Acme")


def printed(capsys, *words):
    assert main(list(map(str, words))) == 0
    return capsys.readouterr().out


def test_no_two_routines_claim_one_operation():
    claimed = [name for one in catalog.routines().values() for name in one.operations]
    assert len(claimed) == len(set(claimed))
    assert all(catalog.routine(name).name == name for name in catalog.routines())


@pytest.mark.parametrize("name", catalog.operations())
def test_every_operation_can_be_queried(capsys, name):
    document = json.loads(printed(capsys, "query", name, "--device", "Acme", "--json"))
    assert document["problem"]["routine"] == catalog.operations()[name][0]
    assert document["variant"] == Database().lookup("Acme", name).variant


def test_an_operation_gets_the_entry_that_it_shares(capsys):
    winner = start(ACME, "interleaved", routine="xaxpy", work=8)
    store(ACME, problem_of("xaxpy", n=5000), winner)
    for name in ("scal", "XSCAL", "xcopy"):
        answer = Database().lookup(ACME, name, n=5000)
        assert (answer.match, answer.candidate) == ("exact", winner)
    said = printed(capsys, "query", "swap", "-n", 5000, "--device", "Acme")
    assert said.startswith("swap runs as xaxpy 5000")
    assert "xaxpy" in printed(
        capsys, "db", "list", "--routine", "scal", "--device", "Acme", "--json"
    )
    assert catalog.routine("copy").name == "copy"


def test_tuning_an_operation_says_whose_entry_it_tunes(capsys, cpu):
    said = printed(capsys, "scal", "-n", 500, "--trials", 1)
    assert "scal shares the entries of xaxpy" in said
    assert Database().lookup(cpu.handle, "xaxpy", n=500).match == "exact"


def test_a_stored_kernel_keeps_a_name_that_is_also_an_operation(capsys):
    own, facts = Candidate.of("reduce", {"WGS": 64}), KernelFacts("0" * 64, 64)
    entry = Entry(own_problem("asum", {"n": 9}), own, 1.0, "", "2026-01-01", kernel=facts)
    DatabaseFolder().store(ACME, entry)
    store(ACME, problem_of("xdot", n=9), start(ACME, "interleaved", routine="xdot"))
    assert Database().lookup(ACME, "asum", n=9).parameters == {"WGS": 64}
    assert "WGS=64" in printed(capsys, "query", "asum", "-n", 9, "--device", "Acme")
    assert Database().lookup(ACME, "xasum", n=9).variant == "interleaved"
    printed(capsys, "db", "remove", "--routine", "asum")
    assert [one.problem.routine for one in DatabaseFolder().own_entries(ACME)] == ["xdot"]


@pytest.mark.parametrize(
    ("word", "advice"),
    [("sgemm", "did you mean gemm?"), ("bring-up", "did you mean bringup?"), ("zzz", "--help`")],
)
def test_an_unknown_command_gets_short_advice(word, advice, capsys):
    assert main([word]) == 2
    assert capsys.readouterr().err.strip().endswith(advice)


def test_the_command_that_a_query_prints_keeps_its_database(cpu, tmp_path, capsys):
    assert main(["query", "xaxpy", "--database", str(tmp_path / "my winners")]) == 0
    command = capsys.readouterr().out.partition("tune it:")[2]
    assert shlex.split(command)[-2:] == ["--database", str(tmp_path / "my winners")]
